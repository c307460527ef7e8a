//! One conversation of a Claude.ai export.

use super::branch::{self, Node};
use super::transcript::{ABANDONED, Transcript, speaker, text_parts, why_wordless};
use crate::import::Report;
use crate::import::json::{Json, Lenient};
use crate::{History, Message, Result};

pub fn read(conversation: &Json, report: &mut Report) -> Result<History> {
    let mut transcript =
        Transcript::of("claude-ai", conversation.get("uuid"), conversation.get("name"));
    let messages = conversation.get("chat_messages").items();
    let branch =
        branch::active(&tree(messages), conversation.get("current_leaf_message_uuid").as_str());
    (branch.len()..messages.len()).for_each(|_| report.skip(ABANDONED));
    for message in branch.into_iter().map(|at| &messages[at]) {
        let text = words(message);
        if text.is_empty() {
            report.skip(why_wordless(message.get("content")));
            continue;
        }
        let message = Message {
            message_id: message.get("uuid").name(),
            role: speaker(message.get("sender"), report),
            text,
            timestamp: message.get("created_at").time(),
            ..Message::default()
        };
        transcript.push(message, report)?;
    }
    Ok(transcript.history)
}

/// A message without a parent link follows the one before it.
fn tree<'j>(messages: &'j [Json]) -> Vec<Node<'j>> {
    let linked = messages.iter().any(|message| !message.get("parent_message_uuid").is_null());
    let mut previous = None;
    let node = |message: &'j Json| {
        let id = message.get("uuid").as_str().unwrap_or_default();
        let before = previous.replace(id).filter(|_| linked);
        let parent = message.get("parent_message_uuid").as_str().or(before);
        Node { id, parent, time: message.get("created_at").instant() }
    };
    messages.iter().map(node).collect()
}

/// The flat `text` may hold placeholders for tool blocks, so it counts only without blocks. Text
/// that the user pasted is kept as an attachment.
fn words(message: &Json) -> String {
    let blocks = message.get("content");
    let own = text_parts(if blocks.items().is_empty() { message.get("text") } else { blocks });
    let pasted = message.get("attachments").items().iter();
    let parts =
        own.into_iter().chain(pasted.filter_map(|file| file.get("extracted_content").as_str()));
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}
