//! The Codex desktop app's two tools on a replica conversation, in the shapes that others report.

use anyhow::{Result, bail};
use relay_tests::replica::{Chat, Item, Kind, Turn};
use serde_json::{Value, json};

use crate::agent::Agent;

pub const READ: &str = "read_thread";
pub const SEND: &str = "send_message_to_thread";

/// Makes the call that `operation` names, and returns the tool's own JSON.
pub fn perform(chat: &Chat, operation: &Value) -> Value {
    let arguments = &operation["arguments"];
    assert_eq!(arguments["threadId"], chat.id());
    if operation["tool"] == SEND {
        chat.take(&uuid::Uuid::new_v4().to_string(), arguments["prompt"].as_str().unwrap());
        return json!({ "threadId": chat.id() });
    }
    assert_eq!(operation["tool"], READ);
    let number = |key: &str| arguments[key].as_u64().unwrap() as usize;
    let (limit, characters) = (number("turnLimit"), number("maxOutputCharsPerItem"));
    assert!((1..=10).contains(&limit) && characters <= 20_000, "{arguments}");
    let item = |Item { id, kind, text }: &Item| {
        let text = format!("{text:.characters$}");
        match kind {
            Kind::User => {
                json!({ "type": "userMessage", "id": id, "content": [{ "type": "text", "text": text }] })
            }
            _ => json!({ "type": "agentMessage", "id": id, "text": text }),
        }
    };
    let turn = |turn: &Turn| {
        let status = if turn.running { "inProgress" } else { "completed" };
        let items: Vec<_> = turn.items.iter().map(item).collect();
        json!({ "id": turn.id, "status": status, "error": null, "items": items })
    };
    let turns = chat.turns();
    let status = if turns.iter().any(|turn| turn.running) { "active" } else { "idle" };
    json!({
        "thread": { "id": chat.id(), "kind": "chatgpt", "status": { "type": status } },
        "page": { "order": "newest_first", "hasMore": turns.len() > limit },
        "turns": turns.iter().rev().take(limit).map(turn).collect::<Vec<_>>(),
    })
}

/// Reports `result` as an agent gets it: inside an MCP text block.
pub async fn report(agent: &mut Agent, operation: &Value, result: Value) -> Result<Value> {
    let result = json!({ "content": [{ "type": "text", "text": result.to_string() }] });
    agent
        .call("relay_host_report", json!({ "ticket": operation["ticket"], "result": result }))
        .await
}

/// Does what Relay says, as a faithful agent would, until `enough` holds of what it says.
pub async fn obey(
    agent: &mut Agent,
    chat: &Chat,
    mut standing: Value,
    enough: impl Fn(&Value) -> bool,
) -> Result<Value> {
    for _ in 0..200 {
        let operation = &standing["operation"];
        if enough(&standing) {
            return Ok(standing);
        } else if operation.is_null() {
            break;
        }
        standing = report(agent, operation, perform(chat, operation)).await?;
    }
    bail!("the agent got no further than {standing:#}")
}

pub fn is_completed(standing: &Value) -> bool {
    standing["exchange"]["state"] == "completed"
}

pub fn is_send(standing: &Value) -> bool {
    standing["operation"]["tool"] == SEND
}

/// How often the site has taken `text`, by whichever way.
pub fn copies(chat: &Chat, text: &str) -> usize {
    let items = chat.turns().into_iter().flat_map(|turn| turn.items);
    items.filter(|item| item.kind == Kind::User && item.text == text).count()
}
