//! The hosts that a soak runs against.

mod browser;
mod claude;
mod codex;
mod fast;
mod opencode;
mod opencode2;
pub mod pace;
mod remote;

use std::time::Duration;

use anyhow::{Result, bail};
use relay_sdk::v1::Exchange;
use relay_tests::{
    CarrierProcess, Service, Stack,
    model::{Model, Reply},
};
use serde_json::Value;

pub use self::{
    browser::{DevTools, Extension},
    claude::Claude,
    codex::Codex,
    fast::{Fast, carry},
    opencode::OpenCode,
    opencode2::OpenCode2,
};
use super::{
    actions::{Action, Work},
    judge::{Conversation, Entry, THE_END},
    link::Link,
};

const NO_SHARED_COMPOSER: (Action, &str) =
    (Action::Work(Work::Draft), "Relay does not use the composer that a person types in");

pub trait Host: Sized {
    /// How long to wait for an exchange to end before the next trouble comes anyway.
    const PATIENCE: Duration;
    /// One in this many kills of the carrier falls on the host instead.
    const KILLED_EVERY: usize = 10;
    /// What is never done here, and why. The soak's report lists it.
    const CANNOT: &[(Action, &str)];

    /// Starts the host, and makes the conversations.
    async fn start() -> Result<(Self, Setup)>;

    /// Each conversation, by the host's own record.
    async fn record(&self) -> Result<Vec<Conversation>>;

    /// Has a person send `text`, leave it as a draft, or run it as a command.
    async fn person(&self, work: Work, lane: usize, text: &str) -> Result<()>;

    /// `kill -9`, and a new start.
    async fn kill(&self) -> Result<()> {
        bail!("this host cannot be killed")
    }

    /// The id of the process to pause.
    async fn process(&self) -> Result<u32> {
        bail!("this host cannot be paused")
    }

    /// Does what the remedy of an exchange asks of a person.
    async fn tidy(&self, _lane: usize, _exchange: &Exchange) -> Result<()> {
        Ok(())
    }

    /// Where a caller of `lane` does `work`, if not every conversation allows it.
    fn lane_for(_work: Work, lane: usize) -> usize {
        lane
    }

    fn can(action: Action) -> bool {
        Self::CANNOT.iter().all(|(ruled_out, _)| *ruled_out != action)
    }
}

/// A Relay installation that is set to use a host. None of its services is running yet.
pub struct Setup {
    pub stack: Stack,
    pub carrier: Carrier,
    pub targets: Vec<String>,
    /// A host that is not reached over TCP has none.
    pub to_host: Option<Link>,
}

pub enum Carrier {
    BuiltIn(Service),
    Added(Box<CarrierProcess>),
}

impl Setup {
    fn native(stack: Stack, kind: &str, ids: &[String], to_host: Option<Link>) -> Self {
        let targets = ids.iter().map(|id| format!("{kind}:{id}")).collect();
        Self { stack, carrier: Carrier::BuiltIn(Service::Native), targets, to_host }
    }
}

/// The model's answer to any prompt, in two pieces.
fn answer(prompt: &str) -> Reply {
    let first = Reply::new().stream(&Model::echo(prompt.lines().next().unwrap_or_default()));
    let held_up = match prompt {
        _ if prompt.ends_with(pace::UNTIL_STEERED) => first.wait(&pace::gate(prompt)),
        _ if prompt.ends_with(pace::SLOWLY) => first.sleep(pace::SLOW_PAUSE),
        _ => first,
    };
    held_up.answer(&format!(" {THE_END}"))
}

/// The copies among `sent` that `entries` lack. `sent` has each text with its number of copies.
fn unlisted(entries: &[Entry], sent: impl IntoIterator<Item = (String, usize)>) -> Vec<String> {
    let beyond = |(text, copies): (String, usize)| {
        let listed = entries.iter().filter(|it| it.said() == Some(text.trim())).count();
        vec![text; copies.saturating_sub(listed)]
    };
    std::collections::BTreeMap::from_iter(sent).into_iter().flat_map(beyond).collect()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// A message whose `parts` are texts, and files of the type `file`.
fn said(parts: &Value, file: &str) -> Entry {
    let files = list(parts).filter(|part| part["type"] == file).count();
    Entry::Said { text: list(parts).map(|part| text(&part["text"])).collect(), files }
}

/// The texts among the `parts` of a message of the model's.
fn answered(parts: &Value) -> impl Iterator<Item = Entry> {
    list(parts).filter(|it| it["type"] == "text").map(|it| Entry::Answered(text(&it["text"])))
}
