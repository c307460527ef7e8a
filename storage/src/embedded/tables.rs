//! The layout on disk. Values are our own JSON, so that they outlive redb's encodings.

use redb::{ReadableTable, TableDefinition};
use relay_rules::{Digest, Exchange, State};
use serde::de::DeserializeOwned;

use crate::{Error, Filter};

pub type Json = &'static [u8];

/// `format`, `id` and `epoch`.
pub const META: TableDefinition<&str, Json> = TableDefinition::new("meta");
pub const BINDINGS: TableDefinition<&str, Json> = TableDefinition::new("bindings");
pub const CALLERS: TableDefinition<&str, Json> = TableDefinition::new("callers");
/// By binding.
pub const SCHEDULES: TableDefinition<&str, Json> = TableDefinition::new("schedules");
/// Each target's `Memory`.
pub const LANES: TableDefinition<&str, Json> = TableDefinition::new("lanes");
/// By sequence.
pub const EXCHANGES: TableDefinition<u64, Json> = TableDefinition::new("exchanges");
/// Sequence and `Part` to the exact text.
pub const TEXTS: TableDefinition<(u64, u8), &str> = TableDefinition::new("texts");
/// Caller and id to sequence. Nothing is ever removed from it.
pub const IDS: TableDefinition<(&str, &str), u64> = TableDefinition::new("ids");
/// Target and sequence of each unfinished exchange.
pub const OPEN: TableDefinition<(&str, u64), ()> = TableDefinition::new("open");
/// How many unfinished exchanges each lane, binding and caller has.
pub const COUNTS: TableDefinition<&str, u64> = TableDefinition::new("counts");
/// Facet and sequence, for lists.
pub const FACETS: TableDefinition<(&str, u64), ()> = TableDefinition::new("facets");
/// Finish time and sequence of each exchange that can be pruned.
pub const FINISHED: TableDefinition<(u64, u64), ()> = TableDefinition::new("finished");
/// Sequence to the `Stage` whose files may not be on the disk.
pub const UNSYNCED: TableDefinition<u64, u8> = TableDefinition::new("unsynced");

pub fn get<T: DeserializeOwned>(
    table: &impl ReadableTable<&'static str, Json>,
    key: &str,
) -> Result<Option<T>, Error> {
    Ok(table.get(key)?.map(|json| serde_json::from_slice(json.value())).transpose()?)
}

pub fn exchange(table: &impl ReadableTable<u64, Json>, sequence: u64) -> Result<Exchange, Error> {
    let missing = || Error::Damaged(format!("exchange {sequence} is indexed but missing"));
    Ok(serde_json::from_slice(table.get(sequence)?.ok_or_else(missing)?.value())?)
}

pub fn lane_facet(exchange: &Exchange) -> String {
    format!("lane {}", exchange.target())
}

pub fn binding_facet(name: &str) -> String {
    format!("binding {name}")
}

pub fn caller_facet(name: &str) -> String {
    format!("caller {name}")
}

pub fn annotation_facet(key: &str, value: &str) -> String {
    format!("annotation {}", Digest::of_parts(&[key, value]).short())
}

/// The unfinished states share one, so that an exchange changes facet only once.
pub fn state_facet(state: State) -> &'static str {
    match state {
        State::Completed => "completed",
        State::Failed => "failed",
        State::Cancelled => "cancelled",
        _ => "unfinished",
    }
}

/// Facets that between them hold all that `filter` admits, as few others as can be guessed.
pub fn facets_for(filter: &Filter) -> Vec<String> {
    if let Some((key, value)) = filter.annotations.first_key_value() {
        return vec![annotation_facet(key, value)];
    }
    let mut states: Vec<_> = filter.states.iter().map(|it| state_facet(*it).to_owned()).collect();
    states.sort();
    states.dedup();
    let rare = !states.is_empty() && !filter.states.contains(&State::Completed);
    match (&filter.binding, &filter.caller) {
        _ if rare => states,
        (Some(name), _) => vec![binding_facet(name)],
        (None, Some(name)) => vec![caller_facet(name)],
        (None, None) => [State::Queued, State::Completed, State::Failed, State::Cancelled]
            .map(|state| state_facet(state).to_owned())
            .into(),
    }
}
