//! What an agent reports that its `read_thread` tool returned.

use anyhow::{Result, ensure};
use relay_carrier_native::fuzz::agent;
use relay_proto::carrier::{Activity, TurnEnd, Witness};
use serde_json::Value;

use super::codex;
use crate::{
    Target, pieces, rows,
    turns::{self, Words},
};

pub const READS: Target = Target {
    name: "agent-reads",
    seeds: || rows::seeds(include_str!("../../seeds/agent-reads.jsonl")),
    check,
};

const WORDS: Words = Words { separator: "\n", ..codex::WORDS };
const TARGET: &str = "chatgpt:c1";

fn check(input: &[u8]) -> Result<bool> {
    let Some(seen) = agent::read(&String::from_utf8_lossy(input), TARGET) else { return Ok(false) };
    ensure!(
        seen.turns.iter().all(|it| it.witness() == Witness::Agent),
        "it is only an agent's word"
    );
    let is_over = seen.turns.last().is_some_and(|turn| turn.end() != TurnEnd::Unspecified);
    ensure!(is_over == (seen.activity() == Activity::Idle), "{seen:?} is at odds with itself");

    // The checks cannot see into a result that stands in a string.
    let mut result = rows::parse(input);
    result.retain(|json| json.is_object() && json["content"].is_null());
    let read = |result: &[Value]| Some(agent::read(&result.first()?.to_string(), TARGET)?.turns);
    turns::check(&result, &WORDS, &mut pieces::random(input), read)?;
    Ok(true)
}
