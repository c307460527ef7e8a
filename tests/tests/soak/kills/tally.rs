//! What was done in one stage, and how its exchanges ended.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
};

use relay_sdk::v1::{Exchange, ExchangeState};

use super::{actions::Action, judge::Told};

#[derive(Default)]
pub struct Tally {
    done: RefCell<BTreeMap<Action, usize>>,
    broken_links: Cell<usize>,
    /// By id, why each exchange that was given up was uncertain.
    given_up: RefCell<BTreeMap<String, String>>,
}

impl Tally {
    pub fn count(&self, action: Action) {
        *self.done.borrow_mut().entry(action).or_default() += 1;
    }

    pub fn count_broken_link(&self) {
        self.broken_links.update(|count| count + 1);
    }

    pub fn give_up(&self, exchange: &Exchange) {
        let attempt = exchange.transport_evidence.as_ref().and_then(|it| it.attempts.last());
        let cause = format!("{} ({})", exchange.reason, attempt.map_or("", |it| &it.proof));
        self.given_up.borrow_mut().insert(exchange.exchange_id.clone(), cause);
    }

    pub fn kills(&self) -> usize {
        let is_kill = |action: &Action| matches!(action, Action::Trouble(it) if it.is_kill());
        self.done.borrow().iter().filter(|(action, _)| is_kill(action)).map(|it| it.1).sum()
    }

    pub fn describe(&self, victims: &str, told: &[Told]) -> String {
        let (given_up, done) = (self.given_up.borrow(), self.done.borrow());
        let (mut endings, mut causes) = (BTreeMap::new(), BTreeMap::new());
        for Told { ending, .. } in told {
            let (counts, name) = match given_up.get(&ending.exchange_id) {
                Some(cause) if ending.state() == ExchangeState::Cancelled => (&mut causes, cause),
                _ => (&mut endings, &ending.reason),
            };
            *counts.entry(name.clone()).or_default() += 1;
        }
        let uncertain: usize = causes.values().sum();
        let done = done.iter().map(|(action, count)| match action {
            Action::Work(work) => (format!("{work:?}"), *count),
            Action::Trouble(trouble) => (format!("{trouble:?}"), *count),
        });
        format!(
            "{} kills of {victims}, {} cuts and stalls: {} exchanges, {uncertain} uncertain \
             ({:.1}%)\n    done: {}\n    ended: {}\n    uncertain: {}",
            self.kills(),
            self.broken_links.get(),
            told.len(),
            100.0 * uncertain as f64 / told.len() as f64,
            listed(done),
            listed(endings),
            listed(causes),
        )
    }
}

fn listed(counts: impl IntoIterator<Item = (String, usize)>) -> String {
    let counts = Vec::from_iter(counts.into_iter().map(|(name, count)| format!("{count} {name}")));
    if counts.is_empty() { "none".into() } else { counts.join(", ") }
}
