//! An OpenCode session: an export of either version, or version 1's list of messages.

use super::transcript::{
    INJECTED, MEDIA, ROLLED_BACK, TOOL_TRAFFIC, Transcript, conflict, speaker, spoken_parts,
};
use crate::import::Report;
use crate::import::json::{Json, Lenient};
use crate::{History, Message, Result, Role};

/// In version 1's form.
pub fn is_message(value: &Json) -> bool {
    value.get("info").is_object() && value.get("parts").is_array()
}

pub fn is_export(value: &Json) -> bool {
    let is_row = |row: &Json| value.get("info").is_object() && row.get("role").is_null();
    value.get("messages").items().first().is_some_and(|it| is_message(it) || is_row(it))
}

pub fn read(export: &Json, report: &mut Report) -> Result<History> {
    let info = export.get("info");
    let mut transcript = Transcript::of("opencode", info.get("id"), info.get("title"));
    // After an undo the messages stay stored until the next prompt.
    let (undone_from, mut standing) = (info.get("revert").get("messageID").name(), None);
    for message in export.get("messages").items() {
        let id = message.get("id").name().or(message.get("info").get("id").name());
        if undone_from.is_some() && id == undone_from {
            standing = Some(transcript.history.messages.len());
        }
        match is_message(message) {
            true => add(&mut transcript, message, report)?,
            false => add_row(&mut transcript, message, report)?,
        }
    }
    let messages = &mut transcript.history.messages;
    let undone = standing.map_or(&mut [][..], |standing| &mut messages[standing..]);
    for message in undone.iter_mut().filter(|message| !message.hidden) {
        message.hidden = true;
        report.skip(ROLLED_BACK);
    }
    Ok(transcript.history)
}

/// Adds one of version 1's messages.
pub fn add(transcript: &mut Transcript, message: &Json, report: &mut Report) -> Result<()> {
    let (info, parts) = (message.get("info"), message.get("parts"));
    let history = &mut transcript.history;
    if let Some(session) = info.get("sessionID").name() {
        if *history.id.get_or_insert_with(|| session.clone()) != session {
            return Err(conflict("sessionID", report));
        }
        history.source_uri.get_or_insert_with(|| format!("opencode:{session}"));
    }
    if info.get("summary").is_true() {
        report.skip(INJECTED);
        return Ok(());
    }
    let message = said(info, speaker(info.get("role"), report), parts, report);
    transcript.push_parts(message, parts, report)
}

/// Adds one of version 2's rows.
fn add_row(transcript: &mut Transcript, row: &Json, report: &mut Report) -> Result<()> {
    let (role, content) = match row.get("type").keyword().as_str() {
        "user" => (Role::User, row.get("text")),
        "assistant" => (Role::Assistant, row.get("content")),
        other => {
            match other {
                "synthetic" | "system" | "skill" | "compaction" => report.skip(INJECTED),
                "shell" => report.skip(TOOL_TRAFFIC),
                kind => report.skip_type(kind),
            }
            return Ok(());
        }
    };
    row.get("files").items().iter().for_each(|_| report.skip(MEDIA));
    let message = said(row, role, content, report);
    transcript.push_parts(message, content, report)
}

fn said(about: &Json, role: Role, content: &Json, report: &mut Report) -> Message {
    Message {
        message_id: about.get("id").name(),
        role,
        text: spoken_parts(content, report).join("\n"),
        timestamp: about.get("time").get("created").time(),
        ..Message::default()
    }
}
