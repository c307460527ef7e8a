//! A thread as Codex's App Server returns it.

use super::transcript::{REASONING, TOOL_TRAFFIC, Transcript, agrees, spoken_parts};
use crate::import::Report;
use crate::import::json::{Json, Lenient};
use crate::{History, Message, Result, Role, SourceKind};

pub fn read(thread: &Json, uri: &Option<String>, report: &mut Report) -> Result<History> {
    let mut transcript = Transcript::titled(thread.get("id"), thread.any(&["name", "preview"]));
    let mut unnumbered = 0;
    for turn in thread.get("turns").items() {
        if !matches!(turn.get("itemsView").keyword().as_str(), "" | "full") {
            report.warn("some turns were read without all of their items");
        }
        let is_message = |item: &Json| item.get("type").keyword() == "agentmessage";
        let last_message = turn.get("items").items().iter().rposition(is_message);
        for (at, item) in turn.get("items").items().iter().enumerate() {
            let Some(role) = speaker(item, last_message > Some(at), report) else { continue };
            let mut message = Message {
                thread_id: thread.get("id").name(),
                turn_id: turn.get("id").name(),
                message_id: item.get("id").name(),
                role,
                text: words(item, report),
                timestamp: item.get("timestamp").time(),
                source_kind: SourceKind::AppServer,
                hidden: role == Role::Tool,
                ..Message::default()
            };
            // Context Relay skips a plan or a review, so neither takes a place in its numbering.
            if role == Role::Assistant && !is_message(item) {
                unnumbered += 1;
                message.local_id = format!("import-e{unnumbered:06}");
            }
            agrees(item, &message, uri, report)?;
            if transcript.push(message, report)?.is_some() && role == Role::Tool {
                report.skip(TOOL_TRAFFIC);
            }
        }
    }
    Ok(transcript.history)
}

fn speaker(item: &Json, message_follows: bool, report: &mut Report) -> Option<Role> {
    match item.get("type").keyword().as_str() {
        "usermessage" => return Some(Role::User),
        "agentmessage" | "plan" => return Some(Role::Assistant),
        // Codex usually repeats a review in a message.
        "exitedreviewmode" if !message_follows => return Some(Role::Assistant),
        "commandexecution" | "mcptoolcall" | "dynamictoolcall" | "functioncalloutput" => {
            return Some(Role::Tool);
        }
        "reasoning" => report.skip(REASONING),
        kind => report.skip_type(kind),
    }
    None
}

fn words(item: &Json, report: &mut Report) -> String {
    let own =
        item.any(&["contentItems", "text", "content", "aggregatedOutput", "output", "review"]);
    let content = if own.is_null() { item.get("result").get("content") } else { own };
    spoken_parts(content, report).join("\n")
}
