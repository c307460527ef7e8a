//! A thread's events as live text.

use relay_carrier::Live;
use serde_json::Value;

use super::item::{Body, Item, Phase};
use crate::tool_line;

pub fn hear(live: &Live, method: &str, params: &Value) {
    match method {
        "item/agentMessage/delta" | "item/plan/delta" => {
            if let Some((id, more)) = params["itemId"].as_str().zip(params["delta"].as_str()) {
                live.append(id, more);
            }
        }
        "item/started" | "item/completed" if params["item"]["type"] != "userMessage" => {
            write(live, &params["item"]);
        }
        _ => {}
    }
}

fn write(live: &Live, json: &Value) {
    let Item { id, body, .. } = json.clone().into();
    match body {
        Body::Output { text, phase } => {
            live.set(&id, &text);
            if phase == Phase::Commentary {
                live.mark_commentary(&id);
            }
        }
        Body::Tool => live.tool(&id, &summary(json)),
        Body::Input { .. } | Body::Reasoning | Body::PersonsCommand | Body::Other => {}
    }
}

fn summary(item: &Value) -> String {
    let tool = match item["type"].as_str().unwrap_or_default() {
        "commandExecution" => "run",
        "fileChange" => "edit",
        "webSearch" => "search",
        kind => item["tool"].as_str().unwrap_or(kind),
    };
    // The first action has a command without the shell that Codex wraps it in.
    let actions = item["commandActions"].as_array().filter(|all| all.len() == 1);
    let places =
        [actions.map_or(item, |all| &all[0]), item, &item["changes"][0], &item["arguments"]];
    tool_line::of(tool, |name| places.iter().find_map(|place| place[name].as_str()))
}
