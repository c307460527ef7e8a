//! A Claude Code session log.
//!
//! Rows stay in file order. Parallel tool calls fork the chain of parents too, so a branch counts
//! as abandoned only when a later prompt has the same parent as the prompt that began it.

use std::collections::HashMap;

use super::transcript::{
    ABANDONED, INJECTED, TOOL_TRAFFIC, Transcript, conflict, role, starts_with_any, text_parts,
    why_wordless,
};
use crate::import::Report;
use crate::import::json::{Json, Lenient};
use crate::{History, Message, Result, Role};

/// How text begins that has the user's role but is not theirs.
const NOT_TYPED: &[&str] = &[
    "<command-name>",
    "<command-message>",
    "<local-command-",
    "<bash-stdout>",
    "<bash-stderr>",
    "<task-notification>",
    "<system-reminder>",
    "<ide_opened_file>",
    "<ide_selection>",
    "[Request interrupted by user",
];

#[derive(Default)]
pub struct Session {
    transcript: Transcript,
    rows: Vec<Row>,
    by_uuid: HashMap<String, usize>,
    /// For each parent, the row of the latest prompt that follows it.
    prompts: HashMap<String, usize>,
    named_by_user: bool,
}

struct Row {
    parent: Option<usize>,
    message: Option<usize>,
    sidechain: bool,
    abandoned: bool,
}

pub fn claims(row: &Json) -> bool {
    let dialogue = row.get("message").is_object() && role(row.get("type")) != Role::Unknown;
    let control =
        !row.get("sessionId").is_null() && !row.get("type").is_null() && row.get("role").is_null();
    dialogue || control
}

impl Session {
    pub fn add(&mut self, row: &Json, report: &mut Report) -> Result<()> {
        let uuid = row.get("uuid").name();
        if uuid.as_ref().is_some_and(|uuid| self.by_uuid.contains_key(uuid)) {
            report.skip("repeated row");
            return Ok(());
        }
        self.note_session(row);
        let message = match message(row, report)? {
            Some(message) => self.transcript.push(message, report)?,
            None => None,
        };
        let (at, sidechain) = (self.rows.len(), row.get("isSidechain").is_true());
        let parent = row.any(&["parentUuid", "logicalParentUuid"]).name();
        let is_prompt = message.is_some() && role(row.get("type")) == Role::User && !sidechain;
        if let Some(parent) = parent.clone().filter(|_| is_prompt)
            && let Some(earlier) = self.prompts.insert(parent, at)
        {
            self.rows[earlier].abandoned = true;
        }
        let parent = parent.and_then(|parent| self.by_uuid.get(&parent).copied());
        self.rows.push(Row { parent, message, sidechain, abandoned: false });
        self.by_uuid.extend(uuid.map(|uuid| (uuid, at)));
        Ok(())
    }

    fn note_session(&mut self, row: &Json) {
        let history = &mut self.transcript.history;
        if let Some(id) = row.get("sessionId").name().filter(|_| history.id.is_none()) {
            history.source_uri = Some(format!("claude-code:{id}"));
            history.id = Some(id);
        }
        if let Some(title) = row.get("customTitle").name() {
            (history.title, self.named_by_user) = (Some(title), true);
        } else if let Some(title) = row.get("aiTitle").name().filter(|_| !self.named_by_user) {
            history.title = Some(title);
        }
    }

    pub fn finish(mut self, report: &mut Report) -> History {
        let mut history = self.transcript.history;
        // A sub-agent's own log has nothing but sidechain rows.
        let has_main = self.rows.iter().any(|row| row.message.is_some() && !row.sidechain);
        for at in 0..self.rows.len() {
            let Row { parent, message, sidechain, abandoned } = self.rows[at];
            let abandoned = abandoned || parent.is_some_and(|parent| self.rows[parent].abandoned);
            self.rows[at].abandoned = abandoned;
            if let Some(message) = message.filter(|_| abandoned || (sidechain && has_main)) {
                history.messages[message].hidden = true;
                report.skip(if abandoned { ABANDONED } else { "sub-agent's message" });
            }
        }
        history.messages.retain(|message| !message.hidden);
        history
    }
}

/// The row's message, or `None` once it is counted as skipped.
fn message(row: &Json, report: &mut Report) -> Result<Option<Message>> {
    let queued = row.get("attachment").get("type").keyword() == "queued_command";
    let (speaker, content) = match queued {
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
    let mut parts = text_parts(content);
    let wordless = parts.is_empty();
    if speaker == Role::User {
        parts = parts.into_iter().filter_map(typed).collect();
    }
    let machine_made = ["isMeta", "isCompactSummary", "isApiErrorMessage"];
    let reason = if content.items().iter().any(|part| part.get("type").keyword() == "tool_result") {
        TOOL_TRAFFIC
    } else if wordless {
        why_wordless(content)
    } else if parts.is_empty()
        || machine_made.iter().any(|flag| row.get(*flag).is_true())
        || row.get("message").get("model").as_str() == Some("<synthetic>")
    {
        INJECTED
    } else {
        return Ok(Some(Message {
            thread_id: row.get("sessionId").name(),
            message_id: row.get("uuid").name(),
            role: speaker,
            text: parts.join("\n"),
            timestamp: row.get("timestamp").time(),
            ..Message::default()
        }));
    };
    report.skip(reason);
    Ok(None)
}

/// What the user wrote of a part, after any context that was put before it.
fn typed(mut part: &str) -> Option<&str> {
    let after_block = |part: &'_ str| -> Option<usize> {
        let mut tags = ["system-reminder", "ide_opened_file", "ide_selection"].into_iter();
        let tag = tags.find(|tag| starts_with_any(part, &[&format!("<{tag}>")]))?;
        let close = format!("</{tag}>");
        Some(part.find(&close)? + close.len())
    };
    while let Some(end) = after_block(part) {
        part = Some(part[end..].trim_start()).filter(|rest| !rest.is_empty())?;
    }
    (!starts_with_any(part, NOT_TYPED)).then_some(part)
}
