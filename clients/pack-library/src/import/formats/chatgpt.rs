//! One conversation of a ChatGPT export.

use std::collections::{HashMap, HashSet};

use super::branch::{self, Node};
use super::citations;
use super::transcript::{ABANDONED, INJECTED, REASONING, TOOL_TRAFFIC, Transcript, speaker};
use crate::import::Report;
use crate::import::json::{Json, Lenient};
use crate::{History, Message, Result, Role};

pub fn read(conversation: &Json, report: &mut Report) -> Result<History> {
    let id = conversation.any(&["conversation_id", "id"]);
    let mut transcript = Transcript::of("chatgpt", id, conversation.get("title"));
    let entries: Vec<_> = conversation.get("mapping").entries().collect();
    let messages = entries.iter().map(|(_, node)| node.get("message"));
    let mut messages: Vec<_> = messages.map(|it| it.is_object().then_some(it)).collect();
    for at in branch::active(&tree(&entries), conversation.get("current_node").as_str()) {
        let Some(message) = messages[at].take() else { continue };
        let role = speaker(message.get("author").get("role"), report);
        if let Some(reason) = not_dialogue(message, role) {
            report.skip(reason);
            continue;
        }
        let (text, metadata) = (words(message.get("content")), message.get("metadata"));
        let message = Message {
            message_id: message.get("id").name().or_else(|| Some(entries[at].0.to_owned())),
            role,
            text: if role == Role::User { text } else { citations::resolve(text, metadata) },
            timestamp: message.get("create_time").time(),
            ..Message::default()
        };
        transcript.push(message, report)?;
    }
    messages.into_iter().flatten().for_each(|_| report.skip(ABANDONED));
    Ok(transcript.history)
}

/// Exports have lacked the links in either direction, so each fills in for the other.
fn tree<'j>(entries: &[(&'j str, &'j Json)]) -> Vec<Node<'j>> {
    let children = |(id, node): &(&'j str, &'j Json)| {
        let id = *id;
        node.get("children").items().iter().filter_map(move |child| Some((child.as_str()?, id)))
    };
    let listed_by: HashMap<_, _> = entries.iter().flat_map(children).collect();
    let ids: HashSet<_> = entries.iter().map(|(id, _)| *id).collect();
    let node = |(id, node): &(&'j str, &'j Json)| {
        let named = node.get("parent").as_str().filter(|it| ids.contains(it));
        let parent = named.or_else(|| listed_by.get(id).copied());
        Node { id, parent, time: node.get("message").get("create_time").instant() }
    };
    entries.iter().map(node).collect()
}

fn not_dialogue(message: &Json, role: Role) -> Option<&'static str> {
    let hidden = message.get("metadata").get("is_visually_hidden_from_conversation").is_true();
    let for_a_tool = !matches!(message.get("recipient").keyword().as_str(), "" | "all");
    match message.get("content").get("content_type").keyword().as_str() {
        _ if role == Role::Tool || for_a_tool => Some(TOOL_TRAFFIC),
        _ if hidden || matches!(role, Role::System | Role::Developer) => Some(INJECTED),
        "user_editable_context" | "model_editable_context" => Some(INJECTED),
        "thoughts" | "reasoning_recap" => Some(REASONING),
        "execution_output"
        | "tether_quote"
        | "tether_browsing_display"
        | "sonic_webpage"
        | "system_error" => Some(TOOL_TRAFFIC),
        _ => None,
    }
}

/// A voice turn has its words in a transcription part.
fn words(content: &Json) -> String {
    let parts = content.get("parts").items().iter().filter_map(|part| {
        part.as_str()
            .or(part.get("text").as_str())
            .or(part.get("audio_transcription").get("text").as_str())
    });
    let parts = parts.chain(content.get("text").as_str()).filter(|part| !part.is_empty());
    parts.collect::<Vec<_>>().join("\n")
}
