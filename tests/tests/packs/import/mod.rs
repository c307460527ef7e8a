//! The importers, on cases written from what users of other importers report.

mod agents;
mod documents;
mod exports;
mod files;
mod gemini;
mod injected;
mod transcripts;

use anyhow::Result;
use relay_packs::import::{Format, Report};
use serde_json::{Value, json};

use crate::support::{all, jsonl, said};

/// The format and the dialogue of a file's first conversation, with the report.
fn first(input: impl ToString) -> Result<(Vec<String>, Report)> {
    let (histories, report) = all(input.to_string())?;
    Ok((said(&histories[0]), report))
}

fn skipped(report: &Report, reason: &str) -> usize {
    report.skipped.iter().filter(|kind| kind.reason == reason).map(|kind| kind.count).sum()
}

/// Everything that was left out, as `count × reason`.
fn left_out(report: &Report) -> Vec<String> {
    report.skipped.iter().map(|kind| format!("{} × {}", kind.count, kind.reason)).collect()
}

/// A ChatGPT conversation of one branch. Each message is `[role, content, further fields]`.
fn chatgpt(id: &str, messages: &[Value]) -> Value {
    let mut mapping = json!({ "n0": { "parent": null, "message": null } });
    for (at, message) in (1..).zip(messages) {
        let content = match &message[1] {
            Value::String(text) => json!({ "content_type": "text", "parts": [text] }),
            content => content.clone(),
        };
        let mut fields = message[2].clone();
        (fields["author"], fields["content"]) = (json!({ "role": message[0] }), content);
        mapping[format!("n{at}")] = json!({ "parent": format!("n{}", at - 1), "message": fields });
    }
    json!({ "id": id, "current_node": format!("n{}", messages.len()), "mapping": mapping })
}

/// "Hi 😀" and "你好" in every format, with the two roles spelled by `case`.
pub fn greetings(case: fn(&str) -> String) -> Vec<(Format, String)> {
    let (user, human, assistant) = (case("user"), case("human"), case("assistant"));
    let (hi, hello) = ("Hi 😀", "你好");
    let list = json!([{ "role": user, "content": hi }, { "role": assistant, "content": hello }]);
    let turns = json!([{ "from": human, "value": hi }, { "from": case("gpt"), "value": hello }]);
    let claude = json!([{ "sender": human, "text": hi }, { "sender": assistant, "text": hello }]);
    let export = chatgpt("c", &[json!([user, hi]), json!([assistant, hello])]);
    let parts = |text| json!([{ "type": "text", "text": text }]);
    let item = |role, text| json!({ "type": "message", "role": role, "content": parts(text) });
    let row = |role, text| json!({ "type": role, "sessionId": "s", "message": item(role, text) });
    let envelope = |payload| json!({ "type": "response_item", "payload": payload });
    let pretty = |value: Value| format!("{value:#}\n");
    vec![
        (Format::Messages, pretty(list.clone())),
        (Format::Messages, pretty(json!({ "messages": list }))),
        (Format::Messages, jsonl(&list)),
        (Format::Messages, jsonl(&json!([{ "messages": list }]))),
        (Format::Sharegpt, pretty(json!([{ "conversations": turns }]))),
        (Format::Sharegpt, jsonl(&json!([{ "id": "x", "conversations": turns }]))),
        (Format::Chatgpt, pretty(json!([export]))),
        (Format::Chatgpt, pretty(json!({ "conversations": [export], "more": [1] }))),
        (Format::Chatgpt, export.to_string()),
        (Format::ClaudeAi, pretty(json!([{ "uuid": "c", "chat_messages": claude }]))),
        (Format::ClaudeCode, jsonl(&json!([row(&user, hi), row(&assistant, hello)]))),
        (
            Format::CodexRollout,
            jsonl(&json!([envelope(item(&user, hi)), envelope(item(&assistant, hello))])),
        ),
        (
            Format::CodexRollout,
            jsonl(&json!([
                { "id": "t", "timestamp": "2025-08-01T00:00:00Z" },
                { "record_type": "state" },
                item(&user, hi),
                item(&assistant, hello),
            ])),
        ),
        (
            Format::CodexThread,
            pretty(json!({ "thread": { "id": "t", "turns": [{ "id": "1", "items": [
                { "type": "userMessage", "content": parts(hi) },
                { "type": "agentMessage", "text": hello },
            ]}]}})),
        ),
        (
            Format::Opencode,
            pretty(json!({ "info": { "id": "s" }, "messages": [
                { "info": { "role": user }, "parts": parts(hi) },
                { "info": { "role": assistant }, "parts": parts(hello) },
            ]})),
        ),
        (
            Format::Opencode,
            pretty(json!({ "info": { "id": "s" }, "messages": [
                { "type": user, "text": hi },
                { "type": assistant, "content": parts(hello) },
            ]})),
        ),
        (
            Format::GeminiCli,
            jsonl(&json!([
                { "sessionId": "s", "projectHash": "p" },
                { "id": "1", "type": user, "content": [{ "text": hi }] },
                { "id": "2", "type": case("gemini"), "content": hello },
            ])),
        ),
        (Format::Transcript, format!("## {user}\n{hi}\n## {assistant}\n{hello}\n")),
    ]
}
