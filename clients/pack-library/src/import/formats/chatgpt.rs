//! One conversation of a ChatGPT export.

use std::collections::{HashMap, HashSet};

use super::branch::{self, Node};
use super::citations;
use super::documents::{Change, Documents};
use super::transcript::{
    ABANDONED, INJECTED, MEDIA, REASONING, TOOL_TRAFFIC, Transcript, role, speaker,
};
use crate::import::Report;
use crate::import::json::{Json, Lenient};
use crate::{History, Message, Result, Role};

/// How a tool's message begins that repeats an app's state as JSON.
const WIDGET_STATE: &str = "The latest state of the widget is:";

pub fn read(conversation: &Json, report: &mut Report) -> Result<History> {
    let id = conversation.any(&["conversation_id", "id"]);
    let mut transcript = Transcript::of("chatgpt", id, conversation.get("title"));
    let entries: Vec<_> = conversation.get("mapping").entries().collect();
    let stored = entries.iter().map(|(node, it)| (*node, it.get("message")));
    let mut unread: Vec<_> = stored.map(|it| it.1.is_object().then_some(it)).collect();
    let (mut canvas, mut reports) = (Documents::default(), HashSet::new());
    for at in branch::active(&tree(&entries), conversation.get("current_node").as_str()) {
        let Some((node, stored)) = unread[at].take() else { continue };
        let role = speaker(stored.get("author").get("role"), report);
        let Some(reason) = not_dialogue(stored, role) else {
            let message = message(node, stored, report);
            transcript.push(message, report)?;
            continue;
        };
        let shown = match played(stored, &mut canvas, report) {
            Change::Made(id) => Some(canvas.show(&id)),
            Change::Failed => continue,
            Change::None => research_report(stored, report).filter(|it| reports.insert(it.clone())),
        };
        let Some(text) = shown else {
            report.skip(reason);
            continue;
        };
        transcript.push(Message { role: Role::Assistant, text, ..placed(node, stored) }, report)?;
    }
    for (node, stored) in unread.into_iter().flatten() {
        match not_dialogue(stored, role(stored.get("author").get("role"))) {
            Some(_) => report.skip(ABANDONED),
            None => {
                let message = message(node, stored, &mut Report::default());
                transcript.hide(message, ABANDONED, report)?;
            }
        }
    }
    Ok(transcript.history)
}

fn placed(node: &str, stored: &Json) -> Message {
    Message {
        message_id: stored.get("id").name().or_else(|| Some(node.to_owned())),
        timestamp: stored.get("create_time").time(),
        ..Message::default()
    }
}

fn message(node: &str, stored: &Json, report: &mut Report) -> Message {
    let (role, metadata) = (role(stored.get("author").get("role")), stored.get("metadata"));
    let (text, wordless) = words(stored.get("content"));
    // An image is both a part and an attachment, and a document is only the latter.
    (0..wordless.max(metadata.get("attachments").items().len())).for_each(|_| report.skip(MEDIA));
    let text = if role == Role::User { text } else { citations::resolve(text, metadata, report) };
    Message { role, text, ..placed(node, stored) }
}

fn played(call: &Json, canvas: &mut Documents, report: &mut Report) -> Change {
    match call.get("recipient").keyword() {
        tool if tool.starts_with("canmore.") => {
            canvas.play_canvas(&tool, &words(call.get("content")).0, report)
        }
        _ => Change::None,
    }
}

/// Deep research runs as an app, whose report stands only in the state of the app's widget. That is
/// an object or JSON text, and has been seen in four places.
fn research_report(stored: &Json, report: &mut Report) -> Option<String> {
    let (metadata, content) = (stored.get("metadata"), stored.get("content"));
    let app = metadata.get("chatgpt_sdk");
    let states = [
        app.get("widget_state"),
        app.get("tool_response_metadata").get("venus_widget_state"),
        metadata.get("venus_widget_state"),
        content.get("parts").items().first().unwrap_or(content.get("text")),
    ];
    (0..).zip(states).find_map(|(place, state)| {
        let json = state.as_str().filter(|it| place < 3 || it.starts_with(WIDGET_STATE));
        let json = json.map(|it| it.trim_start_matches(WIDGET_STATE));
        let parsed: Option<Json> = json.and_then(|json| serde_json::from_str(json).ok());
        let written = parsed.as_ref().unwrap_or(state).get("report_message");
        let text = Some(words(written.get("content")).0).filter(|text| !text.is_empty())?;
        Some(citations::resolve(text, written.get("metadata"), report))
    })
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

/// The text, and how many parts have none. A voice turn has its words in a transcription part.
fn words(content: &Json) -> (String, usize) {
    let parts = content.get("parts").items();
    let texts = parts.iter().filter_map(|part| {
        part.as_str()
            .or(part.get("text").as_str())
            .or(part.get("audio_transcription").get("text").as_str())
    });
    let wordless = parts.len() - texts.clone().count();
    let texts = texts.chain(content.get("text").as_str()).filter(|text| !text.is_empty());
    (texts.collect::<Vec<_>>().join("\n"), wordless)
}
