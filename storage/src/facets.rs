//! The names under which an exchange is counted and listed, the same in every backend.

use relay_rules::{Digest, Exchange, State};

use crate::Filter;

/// How many exchanges one page of a list may look at.
pub const SCAN: usize = 2_000;

pub const OWES_WAKE_UP: &str = "owes a wake-up";

pub fn lane_facet(exchange: &Exchange) -> String {
    format!("lane {}", exchange.target())
}

pub fn binding_facet(name: &str) -> String {
    format!("binding {name}")
}

pub fn caller_facet(name: &str) -> String {
    format!("caller {name}")
}

fn annotation_facet(key: &str, value: &str) -> String {
    format!("annotation {}", Digest::of_parts(&[key, value]).short())
}

pub fn annotation_facets(exchange: &Exchange) -> impl Iterator<Item = String> {
    exchange.frozen.annotations.iter().map(|(key, value)| annotation_facet(key, value))
}

/// Every facet under which the exchange is listed as it stands.
pub fn all_facets(exchange: &Exchange) -> Vec<String> {
    let named = [
        binding_facet(&exchange.frozen.binding.name),
        caller_facet(&exchange.key().caller),
        state_facet(exchange.state()).to_owned(),
    ];
    let owes = exchange.owes_wake_up().then(|| OWES_WAKE_UP.to_owned());
    annotation_facets(exchange).chain(named).chain(owes).collect()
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
