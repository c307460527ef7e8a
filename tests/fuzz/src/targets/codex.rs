//! Codex's turns and items, its rollout, and its notifications.

use std::sync::Arc;

use anyhow::{Result, ensure};
use relay_carrier::Live;
use relay_carrier_native::fuzz::codex::{self, Events, Sandbox};
use relay_proto::carrier::{Message, Role, ToolUse, Turn, TurnEnd, Witness};
use serde_json::{Value, json};

use crate::{
    Target, live, pieces, rows,
    runtime::block_on,
    turns::{self, UNKNOWN, Words},
};

pub const TURNS: Target = Target {
    name: "codex-turns",
    seeds: || rows::seeds(include_str!("../../seeds/codex-turns.jsonl")),
    check: turns,
};

pub const ROLLOUT: Target = Target {
    name: "codex-rollout",
    seeds: || rows::seeds(include_str!("../../seeds/codex-rollout.jsonl")),
    check: rollout,
};

pub const EVENTS: Target = Target {
    name: "codex-events",
    seeds: || rows::seeds(include_str!("../../seeds/codex-events.jsonl")),
    check: events,
};

pub const WORDS: Words = Words {
    kinds: &["userMessage", "agentMessage", "plan"],
    endings: &["completed"],
    separator: "",
};

/// The items of a rollout that cannot have had any effect.
const WITHOUT_EFFECT: [&str; 4] = ["message", "agent_message", "reasoning", "compaction"];

fn turns(input: &[u8]) -> Result<bool> {
    let read = |history: &[Value]| codex::turns(&rows::list(history));
    let turns = turns::check(&rows::parse(input), &WORDS, &mut pieces::random(input), read)?;
    let turns = turns.unwrap_or_default();
    ensure!(turns.iter().all(|it| it.tools() != ToolUse::None), "only the rollout can show that");
    Ok(!turns.is_empty())
}

/// The history that a rollout is held against: the turns `u` and `v`, both completed.
fn history() -> Vec<Turn> {
    let turn = |id: &str| {
        let message = |role: Role| Message {
            role: role.into(),
            text: format!("{id} {role:?}"),
            ..Message::default()
        };
        Turn {
            id: id.into(),
            messages: [Role::User, Role::Assistant].map(message).into(),
            end: TurnEnd::Completed.into(),
            witness: Witness::Host.into(),
            ..Turn::default()
        }
    };
    ["u", "v"].map(turn).into()
}

fn rollout(input: &[u8]) -> Result<bool> {
    let texts = |turns: Vec<Turn>| -> Vec<_> {
        turns.into_iter().flat_map(|turn| turn.messages).map(|it| it.text).collect()
    };
    let audited = block_on(codex::audited(history(), input.to_vec()));
    audited.iter().try_for_each(turns::check_end)?;
    ensure!(texts(audited.clone()) == texts(history()), "the messages changed: {audited:?}");

    let mut records = rows::parse(input);
    records.retain(Value::is_object);
    let is_event = |record: &Value, kind: &str| {
        record["type"] == "event_msg" && record["payload"]["type"] == kind
    };
    let is_start = |it: &Value| is_event(it, "task_started") && it["payload"]["turn_id"] == "u";
    let turn = &block_on(codex::audited(history(), rows::lines(&records)))[0];
    // A resend rests on the claim that no tool ran.
    if turn.tools() == ToolUse::None {
        let start = records.iter().rposition(is_start);
        let ends = ["task_started", "task_complete", "turn_aborted"];
        let own = start.map(|start| records[start + 1..].iter());
        let own = own.map(|it| it.take_while(|it| !ends.iter().any(|end| is_event(it, end))));
        let mut items = own.into_iter().flatten().filter(|it| it["type"] == "response_item");
        let is_known =
            |it: &Value| WITHOUT_EFFECT.iter().any(|kind| it["payload"]["type"] == *kind);
        ensure!(start.is_some() && items.all(is_known), "it may have run a tool");
    }

    let sandbox = block_on(codex::sandbox(rows::lines(&records)));
    if let Some(sandbox) = &sandbox {
        let widest = json!({"sandbox": {"type": "dangerFullAccess"}});
        let is_widest = *sandbox == Sandbox::FullAccess;
        ensure!(sandbox.confirm(&widest).is_ok() == is_widest, "{sandbox:?} passes for the widest");
        let unknown = json!({"sandbox": {"type": UNKNOWN}});
        ensure!(sandbox.confirm(&unknown).is_err(), "{sandbox:?} passes for an unknown one");
        let grants = ["disabled", "danger-full-access", "dangerFullAccess"];
        let is_granted = rows::texts(&records, &["type"]).iter().any(|it| grants.contains(it));
        ensure!(!is_widest || is_granted, "full access was made up");
    }
    Ok(sandbox.is_some() || audited[0].missing_proof.is_empty())
}

fn events(input: &[u8]) -> Result<bool> {
    let (messages, live) = (rows::parse(input), Arc::new(Live::default()));
    let events = Events::new(&live);
    let first = events.cursor();
    for message in &messages {
        let (cursor, state) = (events.cursor(), events.state());
        events.hear(message);
        ensure!(
            events.state() == state || events.cursor() != cursor,
            "no waiter hears of {message}"
        );
    }
    live::check(&live, &messages)?;
    Ok(events.cursor() != first)
}
