//! One conversation of a Claude.ai export.

use super::branch::{self, Node};
use super::documents::{Change, Documents};
use super::transcript::{ABANDONED, MEDIA, Transcript, parts, speaker, spoken};
use crate::import::Report;
use crate::import::json::{Json, Lenient};
use crate::{History, Message, Result};

/// A piece of a message.
enum Piece<'j> {
    Words(&'j str),
    /// By its id. It is shown once the whole message is played.
    Artifact(String),
}

pub fn read(conversation: &Json, report: &mut Report) -> Result<History> {
    let mut transcript =
        Transcript::of("claude-ai", conversation.get("uuid"), conversation.get("name"));
    let all = conversation.get("chat_messages").items();
    let leaf = conversation.get("current_leaf_message_uuid").as_str();
    let mut unread: Vec<_> = all.iter().map(Some).collect();
    let mut artifacts = Documents::default();
    for at in branch::active(&tree(all), leaf) {
        let Some(stored) = unread[at].take() else { continue };
        let message = message(stored, &mut artifacts, report);
        transcript.push_parts(message, content(stored), report)?;
    }
    for stored in unread.into_iter().flatten() {
        let message = message(stored, &mut Documents::default(), &mut Report::default());
        transcript.hide(message, ABANDONED, report)?;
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

fn message(stored: &Json, artifacts: &mut Documents, report: &mut Report) -> Message {
    let mut pieces = pieces(parts(content(stored)), artifacts, report);
    // Text that the user pasted is kept as an attachment.
    for attachment in stored.get("attachments").items() {
        match attachment.get("extracted_content").as_str().filter(|text| !text.is_empty()) {
            Some(pasted) => pieces.push(Piece::Words(pasted)),
            None => report.skip(MEDIA),
        }
    }
    stored.any(&["files", "files_v2"]).items().iter().for_each(|_| report.skip(MEDIA));
    let texts = pieces.into_iter().map(|piece| match piece {
        Piece::Words(words) => words.to_owned(),
        Piece::Artifact(id) => artifacts.show(&id),
    });
    Message {
        message_id: stored.get("uuid").name(),
        role: speaker(stored.get("sender"), report),
        text: texts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n"),
        timestamp: stored.get("created_at").time(),
        ..Message::default()
    }
}

/// The flat `text` may hold placeholders for tool blocks, so it counts only without blocks.
fn content<'j>(message: &'j Json) -> &'j Json<'j> {
    message.get(if message.get("content").items().is_empty() { "text" } else { "content" })
}

fn pieces<'j>(
    blocks: &'j [Json],
    artifacts: &mut Documents,
    report: &mut Report,
) -> Vec<Piece<'j>> {
    let mut pieces = Vec::new();
    for (at, block) in blocks.iter().enumerate() {
        let was_refused = blocks.get(at + 1).is_some_and(|result| result.get("is_error").is_true());
        let is_call = block.get("type").keyword() == "tool_use" && !was_refused;
        match if is_call { artifacts.play_claude(block, report) } else { Change::None } {
            Change::None => pieces.extend(spoken(block, report).map(Piece::Words)),
            Change::Made(id) => {
                pieces.retain(|piece| !matches!(piece, Piece::Artifact(shown) if *shown == id));
                pieces.push(Piece::Artifact(id));
            }
            Change::Failed => {}
        }
    }
    pieces
}
