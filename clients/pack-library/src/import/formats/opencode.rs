//! An OpenCode session: the output of `opencode export`, or its server's list of messages.

use super::transcript::{INJECTED, Transcript, conflict, speaker, why_wordless};
use crate::import::Report;
use crate::import::json::{Json, Lenient};
use crate::{History, Message, Result};

pub fn is_message(value: &Json) -> bool {
    value.get("info").is_object() && value.get("parts").is_array()
}

pub fn read(export: &Json, report: &mut Report) -> Result<History> {
    let mut transcript =
        Transcript::of("opencode", export.get("info").get("id"), export.get("info").get("title"));
    for message in export.get("messages").items() {
        add(&mut transcript, message, report)?;
    }
    Ok(transcript.history)
}

pub fn add(transcript: &mut Transcript, message: &Json, report: &mut Report) -> Result<()> {
    let (info, parts) = (message.get("info"), message.get("parts"));
    let history = &mut transcript.history;
    if let Some(session) = info.get("sessionID").name() {
        if *history.id.get_or_insert_with(|| session.clone()) != session {
            return Err(conflict("sessionID", report));
        }
        history.source_uri.get_or_insert_with(|| format!("opencode:{session}"));
    }
    let texts = || parts.items().iter().filter(|part| part.get("type").keyword() == "text");
    let said =
        texts().filter(|part| !part.get("synthetic").is_true() && !part.get("ignored").is_true());
    let said: Vec<_> = said.filter_map(|part| part.get("text").as_str()).collect();
    if said.is_empty() || info.get("summary").is_true() {
        report.skip(if texts().next().is_some() { INJECTED } else { why_wordless(parts) });
        return Ok(());
    }
    let message = Message {
        message_id: info.get("id").name(),
        role: speaker(info.get("role"), report),
        text: said.join("\n"),
        timestamp: info.get("time").get("created").time(),
        ..Message::default()
    };
    transcript.push(message, report).map(drop)
}
