//! A thread as Codex's App Server returns it.

use super::transcript::{REASONING, TOOL_TRAFFIC, Transcript, agrees, text_parts};
use crate::import::Report;
use crate::import::json::Json;
use crate::{History, Message, Result, Role, SourceKind};

pub fn read(thread: &Json, uri: &Option<String>, report: &mut Report) -> Result<History> {
    let mut transcript = Transcript::titled(&thread["id"], thread.any(&["name", "preview"]));
    for turn in thread["turns"].items() {
        if !matches!(turn["itemsView"].keyword().as_str(), "" | "full") {
            report.warn("some turns were read without all of their items");
        }
        for item in turn["items"].items() {
            let Some(role) = speaker(item, report) else { continue };
            let message = Message {
                thread_id: thread["id"].name(),
                turn_id: turn["id"].name(),
                message_id: item["id"].name(),
                role,
                text: words(item),
                timestamp: item["timestamp"].time(),
                source_kind: SourceKind::AppServer,
                hidden: role == Role::Tool,
                ..Message::default()
            };
            agrees(item, &message, uri, report)?;
            if transcript.push(message, report)?.is_some() && role == Role::Tool {
                report.skip(TOOL_TRAFFIC);
            }
        }
    }
    Ok(transcript.history)
}

fn speaker(item: &Json, report: &mut Report) -> Option<Role> {
    match item["type"].keyword().as_str() {
        "usermessage" => return Some(Role::User),
        "agentmessage" => return Some(Role::Assistant),
        "commandexecution" | "mcptoolcall" | "dynamictoolcall" | "functioncalloutput" => {
            return Some(Role::Tool);
        }
        "reasoning" => report.skip(REASONING),
        kind => report.skip_type(kind),
    }
    None
}

fn words(item: &Json) -> String {
    let own = item.any(&["contentItems", "text", "content", "aggregatedOutput", "output"]);
    text_parts(if own.exists() { own } else { &item["result"]["content"] }).join("\n")
}
