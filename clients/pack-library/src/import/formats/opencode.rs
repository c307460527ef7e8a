//! An OpenCode session: the output of `opencode export`, or its server's list of messages.

use super::transcript::{INJECTED, Transcript, conflict, speaker, why_wordless};
use crate::import::Report;
use crate::import::json::Json;
use crate::{History, Message, Result};

pub fn is_message(value: &Json) -> bool {
    value["info"].is_object() && value["parts"].is_list()
}

pub fn read(export: &Json, report: &mut Report) -> Result<History> {
    let mut transcript =
        Transcript::of("opencode", &export["info"]["id"], &export["info"]["title"]);
    for message in export["messages"].items() {
        add(&mut transcript, message, report)?;
    }
    Ok(transcript.history)
}

pub fn add(transcript: &mut Transcript, message: &Json, report: &mut Report) -> Result<()> {
    let (info, parts) = (&message["info"], &message["parts"]);
    let history = &mut transcript.history;
    if let Some(session) = info["sessionID"].name() {
        if *history.id.get_or_insert_with(|| session.clone()) != session {
            return Err(conflict("sessionID", report));
        }
        history.source_uri.get_or_insert_with(|| format!("opencode:{session}"));
    }
    let texts = || parts.items().iter().filter(|part| part["type"].keyword() == "text");
    let said = texts().filter(|part| !part["synthetic"].is_true() && !part["ignored"].is_true());
    let said: Vec<_> = said.filter_map(|part| part["text"].text()).collect();
    if said.is_empty() || info["summary"].is_true() {
        report.skip(if texts().next().is_some() { INJECTED } else { why_wordless(parts) });
        return Ok(());
    }
    let message = Message {
        message_id: info["id"].name(),
        role: speaker(&info["role"], report),
        text: said.join("\n"),
        timestamp: info["time"]["created"].time(),
        ..Message::default()
    };
    transcript.push(message, report).map(drop)
}
