//! Sending a message to a closed session, by starting a headless run.

use std::{io, path::Path, time::Duration};

use relay_carrier::Record;
use relay_private_server::Contact;
use relay_proto::carrier::{Fate, Obstacle, ObstacleCode};
use rustix::process::Pid;

use super::{
    cannot,
    environment::{Program, apply_env_file},
    headless::{self, Run},
    launch::width,
    session::Session,
    shared::Shared,
    way::{Attempt, Way, busy, unknown},
};
use crate::unavailable;

/// How long a run is waited for to begin. Whoever observes next goes on looking.
const TIME_TO_BEGIN: Duration = Duration::from_secs(60);

/// An error means that nothing was given to Claude Code.
pub async fn send(
    session: &Shared,
    home: &Path,
    program: &Program,
    attempt: &Attempt,
    record: &Record,
) -> Result<Fate, Obstacle> {
    let (id, action) = (attempt.session_id(), &attempt.action);
    if action.text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}').is_empty() {
        let detail = "Claude Code does not send text that is only white space";
        return Err(Obstacle::new(ObstacleCode::UnsupportedText, detail));
    }
    let (environment, server) = (program.environment().await?, headless::server(home, id));
    let mut command = program.command(&environment).await?;
    if let Some(file) = &action.env_file {
        apply_env_file(&mut command, &environment, file, &server)?;
    }
    let input = headless::input(&attempt.id, action);
    // Checking the program may have taken a while, and resuming an open session would fork it.
    let Way::Headless = attempt.way(session).await? else {
        return Err(busy("the session has just been opened"));
    };
    let Attempt { id: uuid, grant, .. } = attempt.clone();
    let plan = move |session: &mut Session| {
        let launch = &session.transcript.launch;
        let rights = launch.rights(&grant);
        let (folder, flags) = (launch.folder()?.to_owned(), launch.flags(&rights));
        let run = Run {
            attempt: uuid,
            mode: rights.mode,
            model: launch.model.clone(),
            servers: rights.servers.into_iter().flatten().collect(),
            notes: launch.shortfall(&grant).into_iter().collect(),
            ..Run::default()
        };
        session.unseen().map_or(Ok(()), |posted| session.forget(&posted))?;
        run.save(&session.server).map_err(cannot("record the headless run"))?;
        Ok((run, folder, flags))
    };
    let (run, folder, flags) = session.with(plan).await?;

    command.args(headless::FLAGS).arg(format!("--resume={id}")).args(flags).current_dir(folder);

    let contact = Contact { address: attempt.id.clone(), secret: None };
    let start = async {
        let mut prepared =
            server.prepare_run(&environment, command, contact, input.as_bytes()).await?;
        record.write().await.map_err(|obstacle| io::Error::other(obstacle.detail))?;
        prepared.start()
    };
    let started = start.await;
    let group = started.as_ref().ok().and_then(|it| Pid::from_raw(it.id()?.try_into().ok()?));
    let begin = move |session: &mut Session| {
        session.begin_run(run, group);
        Ok(())
    };
    session.with(begin).await.ok();
    tokio::spawn({
        let session = session.clone();
        async move { session.follow_run().await }
    });
    let exit = match started {
        Ok(mut child) => {
            let changes = session.changes.clone();
            tokio::spawn(async move { child.wait().await.inspect(|_| changes.announce()) })
        }
        // It was started, and only its process id could not be recorded.
        Err(cause) if server.is_alive().unwrap_or(true) => {
            return Ok(unknown(cannot("record the headless run")(cause)));
        }
        Err(cause) => return Err(cannot("start Claude Code")(cause)),
    };

    let begun =
        |it: &Session| it.run.clone().filter(|run| run.actual_mode.is_some() || run.is_over);
    Ok(match session.until(TIME_TO_BEGIN, begun, Option::is_some).await.unwrap_or_default() {
        None => Fate::acknowledged("Claude Code was started, and has not begun the turn yet"),
        Some(Run { mode, actual_mode: Some(actual), .. }) if width(&actual) > width(&mode) => {
            server.end().await.ok();
            let detail =
                format!("Claude Code began in the mode {actual:.40}, not {mode}, and was ended");
            unknown(Obstacle::new(ObstacleCode::SandboxMismatch, detail))
        }
        Some(run) if run.has_begun => Fate::acknowledged("a headless run took the message"),
        // After a signal, its silence proves nothing.
        Some(run) => match exit.await.ok().and_then(|status| status.ok()?.code()) {
            Some(code @ 1..128) => {
                let detail = format!("Claude Code exited with {code}: {}", run.complaint);
                let obstacle = Obstacle::new(ObstacleCode::LoadFailed, detail);
                Fate::not_accepted(obstacle, "it gave up before it read the message")
            }
            _ => unknown(unavailable("Claude Code ended without a word")),
        },
    })
}
