//! Gemini CLI's sessions.

use anyhow::Result;
use serde_json::{Value, json};

use super::{first, left_out, skipped};
use crate::support::{all, jsonl};

fn said(id: &str, kind: &str, content: impl Into<Value>) -> Value {
    json!({ "id": id, "type": kind, "content": content.into() })
}

#[test]
fn an_old_session_keeps_what_was_typed_and_answered() -> Result<()> {
    let files =
        json!([{ "text": "See @a" }, { "text": "\n--- Content from referenced files ---" }]);
    let session = json!({ "sessionId": "s", "projectHash": "p", "summary": "Named", "messages": [
        said("0", "user", "<session_context>x</session_context>"),
        said("1", "user", files),
        said("2", "info", "Update available."),
        { "id": "3", "type": "gemini", "content": "", "toolCalls": [{}], "thoughts": [{}] },
        said("4", "user", json!([{ "functionResponse": {} }])),
        said("5", "gemini", json!([{ "text": "Hm", "thought": true }, { "text": "Fine." }])),
        { "id": "6", "type": "user", "content": "The long prompt", "displayContent": "/review" },
    ]});
    let (dialogue, report) = first(format!("{session:#}"))?;
    assert_eq!(dialogue, ["user: See @a", "assistant: Fine.", "user: /review"]);
    let counted = [
        "3 × hidden or injected context",
        "1 × info record",
        "2 × reasoning",
        "2 × tool call or result",
    ];
    assert_eq!(left_out(&report), counted);
    let (both, _) = all(format!("{session}\n{}", session.to_string().replace("\"s\"", "\"t\"")))?;
    let sources: Vec<_> = both.iter().map(|it| (it.source_uri.as_deref(), it.label())).collect();
    assert_eq!(sources, ["gemini-cli:s", "gemini-cli:t"].map(|uri| (Some(uri), "Named".into())));
    Ok(())
}

#[test]
fn a_log_is_played_through_its_updates_rewinds_and_checkpoints() -> Result<()> {
    let mut log = jsonl(&json!([
        { "sessionId": "s", "projectHash": "p" },
        said("1", "user", "Ask"),
        said("2", "gemini", ""),
        { "$set": { "lastUpdated": "2026-01-01T00:00:00Z" } },
        said("3", "user", "Regretted"),
        said("2", "gemini", "Whole"),
        said("4", "gemini", "Regretted too"),
        { "$rewindTo": "3" },
        said("5", "user", "Instead"),
    ]));
    let (dialogue, report) = first(&log)?;
    assert_eq!(dialogue, ["user: Ask", "assistant: Whole", "user: Instead"]);
    assert_eq!(skipped(&report, "message that was rolled back"), 2);

    log += &jsonl(&json!([{ "$set": { "messages": [
        said("6", "user", "<state_snapshot>x</state_snapshot>"),
        said("7", "gemini", "Got it. Thanks for the additional context!"),
        said("5", "user", "Instead"),
    ]}}]));
    let (dialogue, report) = first(&log)?;
    assert_eq!(dialogue, ["user: Instead"]);
    assert_eq!(skipped(&report, "message that a summary replaced"), 2);
    Ok(())
}
