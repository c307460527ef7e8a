//! The logs of Codex, Claude Code and OpenCode.

use anyhow::Result;
use relay_packs::{Code, Draft, Selection, SourceStatus};
use serde_json::{Value, json};

use super::{first, left_out, skipped};
use crate::support::{all, code, jsonl, one, said};

fn item(role: &str, text: &str) -> Value {
    let content = json!([{ "type": "input_text", "text": text }]);
    json!({ "type": "response_item", "payload": { "type": "message", "role": role, "content": content } })
}

fn event(kind: &str, text: &str) -> Value {
    json!({ "type": "event_msg", "payload": { "type": kind, "message": text } })
}

fn completed(kind: &str, parts: &[&str]) -> Value {
    let content: Value = parts.iter().map(|text| json!({ "type": "Text", "text": text })).collect();
    let item = json!({ "type": kind, "content": content });
    json!({ "type": "event_msg", "payload": { "type": "item_completed", "turn_id": "u", "item": item } })
}

fn rollout(rows: Value) -> String {
    format!("{}\n{}", json!({ "type": "session_meta", "payload": { "id": "t" } }), jsonl(&rows))
}

#[test]
fn codex_messages_come_once_in_every_generation_but_a_repeated_yes_is_real() -> Result<()> {
    let (yes, done) = (item("user", "yes"), item("assistant", "Done"));
    let (typed, shown) = (event("user_message", "yes"), event("agent_message", "Done"));
    let new_typed = completed("UserMessage", &["y", "es"]);
    let new_shown = completed("AgentMessage", &["Done"]);
    for rows in [
        json!([yes, done, yes, yes, done]),
        json!([typed, shown, typed, typed, shown]),
        json!([yes, typed, shown, done, yes, typed, yes, typed, shown, done]),
        json!([typed, yes, done, shown, typed, yes, typed, yes, done, shown]),
        json!([yes, new_typed, new_shown, done, yes, new_typed, yes, new_typed, new_shown, done]),
    ] {
        let expected =
            ["user: yes", "assistant: Done", "user: yes", "user: yes", "assistant: Done"];
        assert_eq!(first(rollout(rows.clone()))?.0, expected, "{rows}");
    }
    Ok(())
}

#[test]
fn a_rollout_that_only_points_at_its_earlier_history_says_so() -> Result<()> {
    let warnings = |base: Value| {
        let meta =
            json!({ "type": "session_meta", "payload": { "id": "t", "history_base": base } });
        let (said, report) = first(jsonl(&json!([meta, item("user", "And now?")])))?;
        assert_eq!(said, ["user: And now?"]);
        anyhow::Ok(report.warnings.concat())
    };
    assert_eq!(warnings(Value::Null)?, "");
    let warning = warnings(json!({ "thread_id": "parent", "end_ordinal_exclusive": 9 }))?;
    assert!(warning.contains("are left out") && warning.ends_with("the id parent"), "{warning}");
    assert!(warnings("in a newer form".into())?.ends_with("in another rollout"));
    Ok(())
}

#[test]
fn a_codex_reply_comes_once_whatever_was_cut_out_of_it() -> Result<()> {
    let planned = "I propose:\n<proposed_plan>\nIndex.\n</proposed_plan>";
    let cited = "Yes.<oai-mem-citation>notes</oai-mem-citation>";
    let rows = json!([
        completed("Plan", &["Index.\n"]),
        completed("AgentMessage", &["I propose:\n"]),
        item("assistant", planned),
        completed("AgentMessage", &["Yes."]),
        item("assistant", cited),
    ]);
    assert_eq!(first(rollout(rows))?.0, [&format!("assistant: {planned}"), "assistant: Yes."]);

    let said = |kind, text| json!({ "type": kind, "text": text });
    let review = |text| json!({ "type": "exitedReviewMode", "review": text });
    let thread = json!({ "thread": { "id": "t", "turns": [
        { "id": "1", "items": [said("plan", "Index."), said("agentMessage", "I propose.")] },
        { "id": "2", "items": [review("Fine."), said("agentMessage", "Fine.")] },
        { "id": "3", "items": [review("Flawed.")] },
    ]}});
    let expected =
        ["Index.", "I propose.", "Fine.", "Flawed."].map(|it| format!("assistant: {it}"));
    assert_eq!(first(thread)?.0, expected);
    Ok(())
}

#[test]
fn typed_words_survive_a_tag_before_them() -> Result<()> {
    let asks = "<skill> is a tag that I saw; what is it?";
    assert_eq!(first(rollout(json!([event("user_message", asks)])))?.0, [format!("user: {asks}")]);
    let content = "<system-reminder>x</system-reminder>\nMine";
    let row = json!({ "type": "user", "uuid": "u", "parentUuid": null, "sessionId": "s", "message": { "role": "user", "content": content } });
    assert_eq!(first(jsonl(&json!([row])))?.0, ["user: Mine"]);
    Ok(())
}

#[test]
fn what_codex_injects_is_not_the_users_but_keeps_its_place_in_the_count() -> Result<()> {
    let rows = rollout(json!([
        item("developer", "Rules"),
        item("user", "# AGENTS.md instructions for /x"),
        item("user", "<environment_context>x</environment_context>"),
        item("user", "Real"),
        item("assistant", "Reply"),
        { "type": "event_msg", "payload": { "type": "task_complete", "last_agent_message": "Reply" } },
        { "type": "compacted", "payload": { "replacement_history": [item("user", "Real")["payload"]] } },
    ]));
    let (dialogue, report) = first(&rows)?;
    assert_eq!(dialogue, ["user: Real", "assistant: Reply"]);
    assert_eq!(skipped(&report, "hidden or injected context"), 3);
    assert_eq!(one(rows)?.message("1")?.local_id, "import-m000004");
    Ok(())
}

#[test]
fn rolled_back_codex_turns_are_left_out() -> Result<()> {
    let (dialogue, report) = first(rollout(json!([
        item("user", "One"), item("assistant", "1"), item("user", "Two"), item("assistant", "2"),
        { "type": "event_msg", "payload": { "type": "thread_rolled_back", "num_turns": 1 } },
        item("user", "Three"),
    ])))?;
    assert_eq!(dialogue, ["user: One", "assistant: 1", "user: Three"]);
    assert_eq!(skipped(&report, "message that was rolled back"), 2);
    Ok(())
}

#[test]
fn contradictory_roles_or_source_ids_fail_typed_input() -> Result<()> {
    let thread = |field: &str, value: &str| {
        let item = json!({ "type": "userMessage", "id": "i", "text": "Hi", field: value });
        json!({ "thread": { "id": "t", "turns": [{ "id": "u", "items": [item] }] } }).to_string()
    };
    let mut foreign = item("user", "Hi");
    foreign["payload"]["threadId"] = "other".into();
    let said_by =
        |session| json!({ "info": { "role": "user", "sessionID": session }, "parts": [] });
    for input in [
        thread("role", "assistant"),
        thread("threadId", "other"),
        thread("turnId", "other"),
        thread("messageId", "other"),
        thread("sourceUri", "invented:1"),
        thread("sourceKind", "codex-rollout"),
        rollout(json!([item("user", "Fine"), foreign])),
        json!({ "type": "user", "message": { "role": "assistant", "content": "Hi" } }).to_string(),
        json!({ "info": { "id": "s" }, "messages": [said_by("s"), said_by("other")] }).to_string(),
    ] {
        assert_eq!(code(all(&*input)), Some(Code::HistoryProvenanceConflict), "{input}");
    }
    for (field, agreeing) in [("role", "User"), ("threadId", "t"), ("sourceKind", "app-server")] {
        assert_eq!(said(&one(thread(field, agreeing))?), ["user: Hi"]);
    }
    Ok(())
}

fn row(uuid: &str, parent: Option<&str>, role: &str, content: impl Into<Value>) -> Value {
    let message = json!({ "role": role, "content": content.into() });
    json!({ "type": role, "uuid": uuid, "parentUuid": parent, "sessionId": "s", "message": message })
}

fn flagged(mut row: Value, flag: &str) -> Value {
    row[flag] = true.into();
    row
}

#[test]
fn claude_code_may_open_with_any_number_of_control_rows() -> Result<()> {
    let control = json!([
        { "type": "queue-operation", "sessionId": "s", "content": "Queued" },
        { "type": "file-history-snapshot", "snapshot": {} },
        { "type": "ai-title", "sessionId": "s", "aiTitle": "Named" },
    ]);
    let log = jsonl(&control).repeat(500) + &jsonl(&json!([row("1", None, "user", "Hi")]));
    let (histories, report) = all(log)?;
    assert_eq!((histories.len(), histories[0].title.as_deref()), (1, Some("Named")));
    assert_eq!(said(&histories[0]), ["user: Hi"]);
    assert_eq!(skipped(&report, "queue-operation record"), 500);
    Ok(())
}

#[test]
fn claude_code_keeps_what_was_typed_and_answered_on_the_live_branch() -> Result<()> {
    let result = json!([{ "type": "tool_result", "content": "Output" }]);
    let queued = json!({ "type": "queued_command", "prompt": "Mid-turn" });
    let log = jsonl(&json!([
        row("1", None, "user", "Start"),
        row("2", Some("1"), "assistant", "Working"),
        row("2", Some("1"), "assistant", "Working"),
        row("3", Some("2"), "user", result.clone()),
        row("4", Some("2"), "user", result),
        { "type": "attachment", "uuid": "5", "parentUuid": "3", "sessionId": "s", "attachment": queued },
        row("6", Some("5"), "assistant", "Done"),
        row("7", Some("6"), "user", "Rewound"),
        row("8", Some("7"), "assistant", "Rewound too"),
        row("9", Some("6"), "user", "Instead"),
        row("10", Some("9"), "user", "[Request interrupted by user]"),
        row("11", Some("10"), "user", "<command-name>/clear</command-name>"),
        flagged(row("12", Some("11"), "user", "Caveat"), "isMeta"),
        flagged(row("13", Some("12"), "assistant", "API Error"), "isApiErrorMessage"),
        flagged(row("14", None, "user", "Sub-agent's task"), "isSidechain"),
    ]));
    let expected =
        ["user: Start", "assistant: Working", "user: Mid-turn", "assistant: Done", "user: Instead"];
    assert_eq!(first(log)?.0, expected);
    Ok(())
}

#[test]
fn another_agents_words_are_not_the_users() -> Result<()> {
    let teammate = "<teammate-message teammate_id=\"db\">\nDrop it.\n</teammate-message>";
    let from = |kind: &str, uuid, parent| {
        let mut row = row(uuid, Some(parent), "user", "Drop it.");
        row["origin"] = json!({ "kind": kind });
        row
    };
    let (dialogue, report) = first(jsonl(&json!([
        row("1", None, "user", "What is a <teammate-message> tag?"),
        row("2", Some("1"), "user", teammate),
        row("3", Some("2"), "user", format!("<system-reminder>x</system-reminder>{teammate}")),
        from("peer", "4", "3"),
        from("coordinator", "5", "4"),
        from("human", "6", "5"),
    ])))?;
    assert_eq!(dialogue, ["user: What is a <teammate-message> tag?", "user: Drop it."]);
    assert_eq!(
        left_out(&report),
        ["4 × another agent's message", "1 × hidden or injected context"]
    );

    let notice = "<subagent_notification>Done</subagent_notification>";
    let (dialogue, report) = first(rollout(json!([item("user", "Go"), item("user", notice)])))?;
    assert_eq!(dialogue, ["user: Go"]);
    assert_eq!(left_out(&report), ["1 × another agent's message"]);
    Ok(())
}

#[test]
fn opencode_leaves_out_and_counts_what_nobody_said_or_was_undone() -> Result<()> {
    let step = json!([{ "type": "reasoning", "text": "Hm" }, { "type": "text", "text": "Done" }]);
    let (dialogue, report) =
        first(json!({ "info": { "id": "s", "revert": { "messageID": "5" } }, "messages": [
            { "id": "1", "type": "user", "text": "Go", "files": [{ "mime": "image/png" }] },
            { "id": "2", "type": "synthetic", "text": "Injected" },
            { "id": "3", "type": "assistant", "content": step },
            { "id": "4", "type": "idle" },
            { "id": "5", "type": "user", "text": "Undone" },
        ]}))?;
    assert_eq!(dialogue, ["user: Go", "assistant: Done"]);
    assert_eq!(report.skipped.iter().map(|kind| kind.count).collect::<Vec<_>>(), [1; 5]);
    Ok(())
}

#[test]
fn a_quote_is_found_in_a_row_that_the_import_hides() -> Result<()> {
    let (asked, answered) =
        (row("1", None, "user", "Ask"), row("2", Some("1"), "assistant", "Old"));
    let rows = [asked, answered, row("3", Some("2"), "user", "Rewound")];
    let mut draft = Draft::default();
    draft.select(&one(jsonl(&json!(rows)))?, &[Selection::message("3")])?;
    let rewound = one(jsonl(&json!(rows)) + &jsonl(&json!([row("4", Some("2"), "user", "New")])))?;
    assert_eq!(said(&rewound), ["user: Ask", "assistant: Old", "user: New"]);
    assert_eq!(draft.pack()?.check(&rewound)[0].status, SourceStatus::Unchanged);

    // Context Relay quotes every item whole, and knows no turn before the first `turn_context`.
    let mut mixed = item("user", "<skill>x</skill>");
    mixed["payload"]["content"].as_array_mut().unwrap().push(json!({ "text": "Mine" }));
    let started =
        json!({ "type": "event_msg", "payload": { "type": "task_started", "turn_id": "u" } });
    let log = one(rollout(json!([started, item("developer", "Rules"), mixed])))?;
    let theirs = |role, text| json!({ "role": role, "text": text, "sourceKind": "codex-rollout" });
    let messages = [theirs("developer", "Rules"), theirs("system", "<skill>x</skill>\nMine")];
    let mut theirs = one(json!({ "threadId": "t", "messages": messages }).to_string())?;
    theirs.messages[1].role = relay_packs::Role::User;
    let mut draft = Draft::default();
    draft.select(&theirs, &[Selection::message("1"), Selection::message("2")])?;
    let found: Vec<_> = draft.pack()?.check(&log).iter().map(|it| it.status).collect();
    assert_eq!((said(&log), found), (vec!["user: Mine".into()], vec![SourceStatus::Unchanged; 2]));
    Ok(())
}
