//! A headless run: one `claude -p --resume` for one message.
//!
//! It reads the message from a file and writes its events to a file, so it needs nothing more of the
//! carrier. Those hold conversation text, so they are erased once [`Run`] has what matters of them.

use std::{
    fs::File,
    io,
    path::Path,
    time::{Duration, Instant},
};

use relay_carrier::Action;
use relay_claude::{Json, Tail, items, name};
use relay_private_server::PrivateServer;
use relay_service::if_found;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{kept, registry::Identity};
use crate::{images, private::unix_millis};

pub const FLAGS: [&str; 5] = [
    "--print",
    "--verbose",
    "--input-format=stream-json",
    "--output-format=stream-json",
    "--include-partial-messages",
];

const RECORD: &str = "run.json";

/// How long a process takes at most to exit after its result, unless a background command keeps it.
const TIME_TO_EXIT: Duration = Duration::from_secs(5);

/// What is known of the newest run in a session. It holds no conversation text.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    /// The uuid of its message, and so the id of its turn.
    pub attempt: String,
    /// What it was asked to run with.
    pub mode: String,
    pub model: Option<String>,
    /// The MCP servers that it should have, until it has listed its own.
    pub servers: Vec<String>,
    pub notes: Vec<String>,
    /// It has read the message.
    pub has_begun: bool,
    /// The mode that it reported for itself.
    pub actual_mode: Option<String>,
    /// The uuid of the newest record of the model's that it reported before its result.
    pub last_answer: Option<String>,
    /// Whether its result says that the turn ran to its end. `success` alone does not.
    pub completed: Option<bool>,
    pub was_denied: bool,
    /// When it last wrote before its turn was over, in Unix milliseconds.
    pub active_at: u64,
    /// Nothing more is to be learned of it.
    pub is_over: bool,
    /// The processes that opened the session during its turn, and so lack that turn.
    pub visitors: Vec<Identity>,
    /// What it said if it did not begin.
    #[serde(skip)]
    pub complaint: String,
}

/// The folder of a session's runs, in Relay's home.
pub fn server(home: &Path, session: &str) -> PrivateServer {
    PrivateServer::new(home, &format!("claude-{session}"))
}

pub fn session_of(server: &PrivateServer) -> Option<&str> {
    server.dir().file_name()?.to_str()?.strip_prefix("claude-")
}

/// Without `client_composed`, Claude Code would run `/command` and send the file of `@name`.
pub fn input(attempt: &str, Action { text, attachments, .. }: &Action) -> String {
    let blocks = attachments.iter().map(|image| {
        let (media_type, data) = (&image.media_type, images::base64(image));
        json!({"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}})
    });
    let content: Value = match attachments.is_empty() {
        true => text.as_str().into(),
        false => blocks.chain([json!({"type": "text", "text": text})]).collect(),
    };
    let message = json!({"role": "user", "content": content});
    let line =
        json!({"type": "user", "uuid": attempt, "client_composed": true, "message": message});
    format!("{line}\n")
}

/// Waits for a run whose turn is over to exit, so that it is not taken for one that is working.
pub async fn let_exit(server: &PrivateServer) {
    let began = Instant::now();
    while began.elapsed() < TIME_TO_EXIT
        && server.is_alive().unwrap_or(false)
        && Run::load(server).is_ok_and(|run| run.is_some_and(|run| run.is_over))
    {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

impl Run {
    pub fn load(server: &PrivateServer) -> io::Result<Option<Self>> {
        kept::read(server, RECORD)
    }

    pub fn save(&self, server: &PrivateServer) -> io::Result<()> {
        kept::write(server, RECORD, self)
    }

    /// Takes in the events that the run has added to its log.
    pub fn catch_up(&mut self, server: &PrivateServer, tail: &mut Tail) -> io::Result<()> {
        let Some(log) = if_found(File::open(server.log()))? else { return Ok(()) };
        self.active_at = unix_millis(log.metadata()?.modified()?);
        tail.read(&log, |line| match line {
            Ok(event) => self.add(event),
            Err(text) if !self.has_begun && self.complaint.is_empty() => {
                self.complaint = format!("{:.300}", String::from_utf8_lossy(text).trim());
            }
            Err(_) => {}
        })
        .map(drop)
    }

    fn add(&mut self, event: &Json) {
        let text = |key| name(event.get(key));
        let is_ours = |id: &Json| id.as_str() == Some(&self.attempt);
        match (text("type").unwrap_or_default(), text("subtype")) {
            _ if self.completed.is_some() => {}
            ("command_lifecycle", _) => self.has_begun = true,
            ("system", Some("init")) => {
                self.has_begun = true;
                self.actual_mode = Some(text("permissionMode").unwrap_or_default().to_owned());
                if let Some((asked, actual)) = self.model.take().zip(text("model"))
                    && asked != actual
                {
                    self.notes.push(format!(
                        "Claude Code ran the turn on {actual:.80}, not on the session's {asked:.80}."
                    ));
                }
                let listed = items(event.get("mcp_servers"));
                let mut lacking = std::mem::take(&mut self.servers);
                lacking
                    .retain(|server| listed.iter().all(|it| name(it.get("name")) != Some(server)));
                if !lacking.is_empty() {
                    self.notes.push(format!(
                        "The turn went without these MCP servers of the session: {:.200}. Bind with \
                         `--option tools=all` to grant all that are configured.",
                        lacking.join(", ")
                    ));
                }
            }
            // A sub-agent's denial is not in the session's transcript.
            ("system", Some("permission_denied")) => self.was_denied = true,
            ("assistant", _) if event.get("parent_tool_use_id").is_null() => {
                self.last_answer = text("uuid").map(String::from);
            }
            ("result", _) if items(event.get("user_message_uuids")).iter().any(is_ours) => {
                let is_error = event.get("is_error").as_bool() != Some(false);
                self.completed = Some(!is_error && text("terminal_reason") == Some("completed"));
                self.was_denied |= !items(event.get("permission_denials")).is_empty();
            }
            _ => {}
        }
    }
}
