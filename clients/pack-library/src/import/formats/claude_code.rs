//! A Claude Code session log, less the turns that a rewind or a fork left behind.

use relay_claude::{Class, Record, Sender, Tree, typed};

use super::transcript::{
    ABANDONED, INJECTED, TOOL_TRAFFIC, Transcript, conflict, role, text_parts, why_wordless,
};
use crate::import::Report;
use crate::import::json::{Json, Lenient};
use crate::{History, Message, Result, Role};

#[derive(Default)]
pub struct Session {
    transcript: Transcript,
    tree: Tree,
    /// The turn of each message. A sub-agent's has none.
    turns: Vec<Option<usize>>,
}

pub fn claims(row: &Json) -> bool {
    let dialogue = row.get("message").is_object() && role(row.get("type")) != Role::Unknown;
    let control =
        !row.get("sessionId").is_null() && !row.get("type").is_null() && row.get("role").is_null();
    dialogue || control
}

impl Session {
    pub fn add(&mut self, row: &Json, report: &mut Report) -> Result<()> {
        let record = match role(row.get("type")) {
            Role::User => Record::of_type("user", row),
            Role::Assistant => Record::of_type("assistant", row),
            _ => Record::of(row),
        };
        if self.tree.has(&record) {
            report.skip("repeated row");
            return Ok(());
        }
        let turn = self.tree.add(&record);
        let history = &mut self.transcript.history;
        if let Some(id) = row.get("sessionId").name().filter(|_| history.id.is_none()) {
            history.source_uri = Some(format!("claude-code:{id}"));
            history.id = Some(id);
        }
        if let Some(message) = message(row, &record.class, report)?
            && self.transcript.push(message, report)?.is_some()
        {
            self.turns.push(turn);
        }
        Ok(())
    }

    pub fn finish(self, report: &mut Report) -> History {
        let mut history = self.transcript.history;
        history.title = self.tree.title().map(String::from);
        let live: Vec<_> = self.tree.branch(None).collect();
        // A sub-agent's own log has nothing but its rows.
        let has_main = self.turns.iter().any(Option::is_some);
        let mut turns = self.turns.into_iter();
        history.messages.retain(|_| {
            let reason = match turns.next().flatten() {
                Some(turn) if live.binary_search_by(|it| turn.cmp(it)).is_err() => ABANDONED,
                None if has_main => "sub-agent's message",
                _ => return true,
            };
            report.skip(reason);
            false
        });
        history
    }
}

/// The row's message, or `None` once it is counted as skipped.
fn message(row: &Json, class: &Class, report: &mut Report) -> Result<Option<Message>> {
    let is_queued = matches!(class, Class::Prompt(prompt) if prompt.is_mid_turn);
    let (speaker, content) = match is_queued {
        true => (Role::User, row.get("attachment").get("prompt")),
        false => (role(row.get("type")), row.get("message").get("content")),
    };
    if !matches!(speaker, Role::User | Role::Assistant) {
        report.skip_type(&row.get("type").keyword());
        return Ok(None);
    }
    if !row.get("message").get("role").is_null() && role(row.get("message").get("role")) != speaker
    {
        return Err(conflict("role", report));
    }
    let parts = match class {
        Class::Prompt(prompt) => match prompt.sender {
            Sender::Person => text_parts(content).into_iter().filter_map(typed).collect(),
            Sender::Program | Sender::Peer => prompt.parts.clone(),
            Sender::Host => Vec::new(),
        },
        Class::Reply(_) => text_parts(content),
        _ => Vec::new(),
    };
    if parts.is_empty() {
        report.skip(match class {
            Class::ToolResult { .. } => TOOL_TRAFFIC,
            _ if text_parts(content).is_empty() => why_wordless(content),
            _ => INJECTED,
        });
        return Ok(None);
    }
    Ok(Some(Message {
        thread_id: row.get("sessionId").name(),
        message_id: row.get("uuid").name(),
        role: speaker,
        text: parts.join("\n"),
        timestamp: row.get("timestamp").time(),
        ..Message::default()
    }))
}
