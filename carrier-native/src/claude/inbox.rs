//! The inbox socket of a process that has a session open.
//!
//! One line is written to it, and nothing comes back. If the message is held, refused or dropped,
//! Claude Code says so later on a socket of ours. None of these fields is a published contract.

use std::{
    fs, io,
    os::unix::{fs::PermissionsExt, net},
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::Duration,
};

use relay_private_server::PrivateServer;
use relay_proto::carrier::{Obstacle, ObstacleCode};
use relay_service::{if_found, lock};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    net::UnixListener,
    time::timeout,
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    changes::Changes,
    environment, kept,
    registry::{Identity, Process},
};

const PROTOCOL: u64 = 1;

/// Claude Code drops a longer line without a word. It counts in UTF-16 units.
const LONGEST_LINE: usize = 1_048_000;

/// Claude Code puts a backslash into these tags, so that no sender can forge its frames.
const ESCAPED_TAGS: [&str; 3] = ["cross-session-message", "teammate-message", "agent-message"];

/// For this long it drops a text that equals the sender's last.
const REPEAT_PAUSE: Duration = Duration::from_secs(35);

/// It takes some 30 messages of one sender at once, and then one in every 2 seconds. These stay a
/// little below that. The interval is in milliseconds.
const BURST: u64 = 25;
const INTERVAL: u64 = 2100;

const RECORD: &str = "posted.json";

/// The newest message that was written to a session's inbox. It holds no conversation text.
#[derive(Clone, Serialize, Deserialize)]
pub struct Posted {
    pub attempt: String,
    pub is_steer: bool,
    pub process: Identity,
    /// Our socket.
    pub reply_to: PathBuf,
    pub digest: String,
    /// In Unix milliseconds.
    pub at: u64,
    /// When a whole burst of messages would be taken again.
    pub rested_at: u64,
    pub status: Status,
    /// Its exchange has let go of the session.
    pub is_released: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Status {
    /// Nothing was said of it, as is usual, or it is held no longer.
    Passed,
    Held,
    Refused,
    Declined,
    Expired,
    Dropped,
}

impl Posted {
    /// How long to wait at the time `now`, so that a text with this digest is not dropped after
    /// this message, as a repeat or as one too many.
    pub fn pause_before(&self, process: Identity, digest: &str, now: u64) -> Duration {
        // After the clock was set back, the times say nothing.
        if self.process != process || now < self.at {
            return Duration::ZERO;
        }
        let is_repeat = self.digest == digest && self.status != Status::Refused;
        let repeat = REPEAT_PAUSE.saturating_sub(Duration::from_millis(now - self.at));
        let rate =
            Duration::from_millis(self.rested_at.saturating_sub(now + (BURST - 1) * INTERVAL));
        if is_repeat { repeat.max(rate) } else { rate }
    }
}

/// [`Posted::rested_at`] for a message that is written at the time `now`.
pub fn rested_at(last: Option<&Posted>, now: u64) -> u64 {
    last.map_or(now, |last| last.rested_at.clamp(now, now + BURST * INTERVAL)) + INTERVAL
}

impl Status {
    /// Why the message will never be delivered, if it will not.
    pub fn obstacle(self) -> Option<Obstacle> {
        let (code, detail) = match self {
            Self::Passed | Self::Held => return None,
            Self::Refused => (
                ObstacleCode::Denied,
                "Claude Code refuses messages from other sessions; see its setting \
                 `crossSessionInbound`",
            ),
            Self::Declined => {
                (ObstacleCode::Denied, "a person declined the message, so it was not delivered")
            }
            Self::Expired => (
                ObstacleCode::Denied,
                "nobody approved the held message in time, so it was not delivered",
            ),
            Self::Dropped => (
                ObstacleCode::Busy,
                "Claude Code dropped the message undelivered: it was a repeat or one too many, or \
                 the process was ending",
            ),
        };
        Some(Obstacle::new(code, detail))
    }
}

/// The socket of `process`, if it is one that we know how to speak to.
pub fn socket(process: &Process) -> Result<&Path, Obstacle> {
    let Process { pid, version, peer_protocol, messaging_socket_path, .. } = process;
    let detail = match (environment::objection(version), messaging_socket_path) {
        (None, Some(path)) if *peer_protocol == Some(PROTOCOL) => return Ok(path),
        (Some(objection), _) => objection,
        (None, Some(_)) => format!("its inbox does not speak protocol {PROTOCOL}"),
        (None, None) => "it has no inbox socket".to_owned(),
    };
    let detail = format!("the session is open in process {pid}, but {detail}; quit it there");
    Err(Obstacle::new(ObstacleCode::UnsupportedVersion, detail))
}

/// The line that delivers `text`. The priority `next` joins a running turn, and `later` never does.
pub fn line(session: &str, posted: &Posted, text: &str) -> Result<String, Obstacle> {
    let line = json!({
        "type": "user",
        "session_id": session,
        "msg_id": posted.attempt,
        "priority": if posted.is_steer { "next" } else { "later" },
        "from": format!("uds:{}", posted.reply_to.display()),
        "message": {"role": "user", "content": text},
    });
    let line = format!("{line}\n");
    let problem = if line.encode_utf16().count() > LONGEST_LINE {
        "takes at most about a million characters, counted as JSON".to_owned()
    } else if let Some(tag) = escaped_tag(text) {
        format!("would change the tag <{tag}>")
    } else {
        return Ok(line);
    };
    let detail =
        format!("the inbox of an open session {problem}; a closed session takes this text");
    Err(Obstacle::new(ObstacleCode::UnsupportedText, detail))
}

fn escaped_tag(text: &str) -> Option<&'static str> {
    let text = text.to_ascii_lowercase();
    let is_tag = |at| {
        let before = text[..at].trim_end_matches(|c: char| c == '/' || c.is_whitespace());
        before.ends_with(['<', '＜'])
    };
    ESCAPED_TAGS.into_iter().find(|tag| text.match_indices(tag).any(|(at, _)| is_tag(at)))
}

/// The newest [`Posted`] of a session, kept on the disk so that the next carrier knows it too.
pub struct Outbox {
    server: PrivateServer,
    posted: Mutex<Option<Posted>>,
    changes: Arc<Changes>,
}

#[derive(Deserialize)]
struct Report {
    orig_msg_id: String,
    status: String,
    status_detail: Option<String>,
    /// Several drops in a row are reported together.
    #[serde(default)]
    dropped_msg_ids: Vec<String>,
}

impl Outbox {
    pub fn open(server: PrivateServer, changes: Arc<Changes>) -> Self {
        // Without it a message that is never seen is uncertain, with less of an explanation.
        let posted = Mutex::new(kept::read(&server, RECORD).unwrap_or_default());
        Self { server, posted, changes }
    }

    pub fn get(&self) -> Option<Posted> {
        lock(&self.posted).clone()
    }

    pub fn put(&self, new: Posted) -> io::Result<()> {
        let mut posted = lock(&self.posted);
        kept::write(&self.server, RECORD, &new)?;
        *posted = Some(new);
        Ok(())
    }

    /// Changes the record, if it is still that of `attempt`.
    pub fn update(&self, attempt: &str, change: impl FnOnce(&mut Posted)) -> io::Result<()> {
        let mut posted = lock(&self.posted);
        let Some(posted) = posted.as_mut().filter(|it| it.attempt == attempt) else {
            return Ok(());
        };
        change(posted);
        self.changes.announce();
        kept::write(&self.server, RECORD, posted)
    }

    fn take(&self, report: Report) -> io::Result<()> {
        let status = match (report.status.as_str(), report.status_detail.as_deref()) {
            ("held", _) => Status::Held,
            ("delivered", _) => Status::Passed,
            ("denied", _) => Status::Declined,
            ("expired", Some("refused")) => Status::Refused,
            ("expired", None) => Status::Expired,
            ("dropped", _) => Status::Dropped,
            _ => return Ok(()),
        };
        let mut attempts = report.dropped_msg_ids.iter().chain([&report.orig_msg_id]);
        attempts.try_for_each(|attempt| self.update(attempt, |posted| posted.status = status))
    }
}

/// Our socket, which is removed when this is dropped.
pub struct Reports {
    pub path: PathBuf,
    _listening: AbortOnDropHandle<()>,
}

impl Reports {
    pub fn listen(path: &Path, outbox: Arc<Outbox>) -> io::Result<Self> {
        // A carrier that was killed has left its own behind.
        if_found(fs::remove_file(path))?;
        let listener = net::UnixListener::bind(path)?;
        fs::set_permissions(path, fs::Permissions::from_mode(0o600))?;
        listener.set_nonblocking(true)?;
        let listener = UnixListener::from_std(listener)?;
        let listening = tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let mut lines = BufReader::new(stream.take(64 << 10)).lines();
                while let Ok(Ok(Some(line))) =
                    timeout(Duration::from_secs(2), lines.next_line()).await
                {
                    if let Ok(Err(cause)) = serde_json::from_str(&line).map(|it| outbox.take(it)) {
                        tracing::warn!(%cause, "cannot record the status of a message");
                    }
                }
            }
        });
        Ok(Self { path: path.to_owned(), _listening: AbortOnDropHandle::new(listening) })
    }
}

impl Drop for Reports {
    fn drop(&mut self) {
        fs::remove_file(&self.path).ok();
    }
}
