//! A session, and what waits in its inbox.

use serde::{Deserialize, Serialize};

use super::{Metadata, names::RowKind};
use crate::{
    lenient::lossy,
    wire::{Model, Revert, is_worker_title},
};

#[derive(Debug, Deserialize)]
pub struct Session {
    pub id: String,
    #[serde(default, deserialize_with = "lossy")]
    pub title: String,
    pub location: Location,
    /// Unset while it goes by the configuration.
    pub model: Option<Model>,
    /// Set on a subagent's session.
    #[serde(rename = "parentID")]
    pub parent_id: Option<String>,
    /// Its own rules, beside those of the configuration.
    #[serde(default)]
    permissions: Vec<Rule>,
    time: Time,
    /// Where the user has undone the history to. Later rows stay listed until the next prompt.
    pub revert: Option<Revert>,
}

#[derive(Debug, Deserialize)]
pub struct Location {
    pub directory: String,
}

#[derive(Debug, Deserialize)]
struct Time {
    /// When the last run began, and when the last one ended.
    busy: Option<f64>,
    idle: Option<f64>,
    archived: Option<f64>,
}

#[derive(Debug, Deserialize, PartialEq, Serialize)]
pub(super) struct Rule {
    action: String,
    resource: String,
    effect: String,
}

impl Rule {
    pub(super) fn no_questions() -> Self {
        Self { action: "question".into(), resource: "*".into(), effect: "deny".into() }
    }
}

impl Session {
    pub fn is_archived(&self) -> bool {
        self.time.archived.is_some_and(|time| time > 0.0)
    }

    /// Whether version 2 has ever run it. The history that it copied has no `idle` rows.
    pub fn has_run(&self) -> bool {
        self.time.busy.or(self.time.idle).is_some()
    }

    /// Whether it stands as the loop made it. A person's fork or renamed copy does not.
    pub fn is_loop_worker(&self) -> bool {
        is_worker_title(&self.title) && self.permissions.contains(&Rule::no_questions())
    }
}

/// An input that is stored, and that the model has not been given yet.
#[derive(Debug, Deserialize)]
pub struct Waiting {
    pub id: String,
    #[serde(rename = "type")]
    pub kind: RowKind,
    pub delivery: Delivery,
    #[serde(default)]
    pub payload: Payload,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Payload {
    #[serde(deserialize_with = "lossy")]
    pub text: String,
    pub metadata: Metadata,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Delivery {
    /// After the running turn's answer, with a reply of its own.
    Queue,
    /// After the running step.
    Steer,
}
