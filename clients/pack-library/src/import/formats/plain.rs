//! Lists of messages: OpenAI's `role` and `content`, ShareGPT's `from` and `value`, Context
//! Relay's `role` and `text`.

use super::transcript::{TOOL_TRAFFIC, Transcript, speaker, text_parts, why_wordless};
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
    let text = text_parts(content).join("\n");
    if text.is_empty() {
        let calls_tools = !message.any(&["tool_calls", "function_call"]).is_null();
        report.skip(if calls_tools { TOOL_TRAFFIC } else { why_wordless(content) });
        return Ok(());
    }
    let role = speaker(message.any(SPEAKER), report);
    if role == Role::Tool {
        report.skip(TOOL_TRAFFIC);
    }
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
        hidden: role == Role::Tool || message.get("hidden").is_true(),
        ..Message::default()
    };
    transcript.push(message, report).map(drop)
}
