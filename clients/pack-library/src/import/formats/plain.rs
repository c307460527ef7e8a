//! Lists of messages: OpenAI's `role` and `content`, ShareGPT's `from` and `value`, Context
//! Relay's `role` and `text`.

use super::injected::{ACKNOWLEDGEMENT, not_typed};
use super::transcript::{
    INJECTED, REASONING, TOOL_TRAFFIC, Transcript, parts, speaker, spoken_parts,
};
use crate::import::Report;
use crate::import::json::{Json, Lenient};
use crate::{History, Message, Result, Role};

const SPEAKER: &[&str] = &["role", "from", "sender", "speaker"];

pub fn is_message(value: &Json) -> bool {
    value.any(SPEAKER).as_str().is_some()
}

pub fn read(conversation: &Json, messages: &Json, report: &mut Report) -> Result<History> {
    let id = conversation.any(&["threadId", "id", "conversation_id"]);
    let mut transcript = Transcript::titled(id, conversation.get("title"));
    transcript.history.source_uri = conversation.any(&["sourceUri", "source_uri"]).name();
    for message in messages.items() {
        add(&mut transcript, message, report)?;
    }
    Ok(transcript.history)
}

pub fn add(transcript: &mut Transcript, message: &Json, report: &mut Report) -> Result<()> {
    let content = message.any(&["text", "content", "value", "parts"]);
    let text = spoken_parts(content, report).join("\n");
    let calls = parts(message.any(&["tool_calls", "function_call"]));
    calls.iter().for_each(|_| report.skip(TOOL_TRAFFIC));
    if message.any(&["reasoning_content", "reasoning"]).name().is_some() {
        report.skip(REASONING);
    }
    if text.is_empty() && !calls.is_empty() {
        return Ok(());
    }
    let role = speaker(message.any(SPEAKER), report);
    let follows_context =
        transcript.history.messages.last().is_some_and(|it| it.hidden && it.role == Role::User);
    let not_dialogue = match role {
        _ if text.is_empty() => None,
        Role::Tool => Some(TOOL_TRAFFIC),
        _ if message.get("hidden").is_true() => Some(INJECTED),
        Role::User => not_typed(&text),
        Role::Assistant if follows_context && text.starts_with(ACKNOWLEDGEMENT) => Some(INJECTED),
        _ => None,
    };
    not_dialogue.inspect(|reason| report.skip(reason));
    let source_kind = message.get("sourceKind").as_str().and_then(|kind| kind.parse().ok());
    let message = Message {
        thread_id: message.get("threadId").name(),
        turn_id: message.get("turnId").name(),
        message_id: message.any(&["messageId", "id"]).name(),
        role,
        text,
        timestamp: message.any(&["timestamp", "createdAt", "created_at"]).time(),
        source_uri: message.get("sourceUri").name(),
        source_kind: source_kind.unwrap_or_default(),
        hidden: not_dialogue.is_some(),
        ..Message::default()
    };
    transcript.push_parts(message, content, report)
}
