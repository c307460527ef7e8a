//! Sending a message to an open session, through the inbox of its process.

use std::{
    path::Path,
    time::{Duration, SystemTime},
};

use relay_carrier::Record;
use relay_proto::carrier::{Fate, Obstacle};
use sha2::{Digest, Sha256};
use tokio::{
    io::AsyncWriteExt,
    net::UnixStream,
    time::{sleep, timeout},
};

use super::{
    cannot,
    inbox::{self, Posted, Status},
    registry::Process,
    session::Session,
    shared::Shared,
    way::{Attempt, Way, busy, unknown},
};
use crate::private::unix_millis;

/// How long a message is looked for in the process's queue, and how long writing it may take.
const TIME_TO_QUEUE: Duration = Duration::from_secs(5);

/// How much of the pause before a message one attempt sits out. A cancellation waits for it.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// An error means that nothing was given to Claude Code.
pub async fn send(
    session: &Shared,
    home: &Path,
    attempt: &Attempt,
    process: &Process,
    record: &Record,
) -> Result<Fate, Obstacle> {
    let (socket, text) = (inbox::socket(process)?, &attempt.action.text);
    let outbox = session.with(|session| Ok(session.outbox.clone())).await?;
    let (last, digest) = (outbox.get(), hex::encode(Sha256::digest(text)));
    if let Some(last) = &last {
        sit_out(last.pause_before(process.identity(), &digest, now()), session, attempt, process)
            .await?;
    }
    let posted = Posted {
        attempt: attempt.id.clone(),
        is_steer: attempt.is_steer(),
        process: process.identity(),
        reply_to: socket.with_file_name(reply_name(home, attempt.session_id())),
        digest,
        at: now(),
        rested_at: inbox::rested_at(last.as_ref(), now()),
        status: Status::Passed,
        is_released: false,
    };
    let line = inbox::line(attempt.session_id(), &posted, text)?;
    let connected = UnixStream::connect(socket).await;
    let mut stream = connected.map_err(cannot("reach the session's inbox socket"))?;
    let note = move |session: &mut Session| {
        session.listen(&posted.reply_to).map_err(cannot("listen beside the inbox socket"))?;
        session.outbox.put(posted).map_err(cannot("record the message"))?;
        Ok(session.transcript.queued)
    };
    let queued = session.with(note).await?;
    let give_up = || outbox.update(&attempt.id, |posted| posted.is_released = true).ok();
    if let Err(obstacle) = record.write().await {
        give_up();
        return Err(obstacle);
    }

    let write = async {
        stream.write_all(line.as_bytes()).await?;
        stream.shutdown().await
    };
    if let Err(cause) = timeout(TIME_TO_QUEUE, write).await.unwrap_or_else(|it| Err(it.into())) {
        return Ok(unknown(cannot("write to the session's inbox socket")(cause)));
    }
    let news = move |session: &Session| match session.unseen() {
        Some(posted) if posted.status != Status::Passed => Some(posted.status),
        Some(_) if session.transcript.queued == queued => None,
        _ => Some(Status::Passed),
    };
    let status = session.until(TIME_TO_QUEUE, news, Option::is_some).await.unwrap_or_default();
    Ok(match status.and_then(Status::obstacle) {
        Some(obstacle) => {
            give_up();
            Fate::not_accepted(obstacle, "Claude Code reported that it will not deliver it")
        }
        None => Fate::acknowledged("the message was written to the session's inbox"),
    })
}

/// Waits, and then checks that the attempt still has its place in the same process.
async fn sit_out(
    pause: Duration,
    session: &Shared,
    attempt: &Attempt,
    process: &Process,
) -> Result<(), Obstacle> {
    if pause.is_zero() {
        return Ok(());
    }
    sleep(pause.min(LONGEST_PAUSE)).await;
    if pause > LONGEST_PAUSE {
        return Err(busy("Claude Code would drop a text that repeats the last one this soon"));
    }
    match attempt.way(session).await? {
        Way::Inbox(still) if still.identity() == process.identity() => Ok(()),
        _ => Err(busy("the session has just been closed")),
    }
}

fn now() -> u64 {
    unix_millis(SystemTime::now())
}

/// The same after a restart, so that a later report still arrives. It is short, as a socket's whole
/// path must be.
fn reply_name(home: &Path, session: &str) -> String {
    let digest = Sha256::digest(format!("{}\n{session}", home.display()));
    format!("relay-{}.sock", hex::encode(&digest[..5]))
}
