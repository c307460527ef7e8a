//! One try at physically sending.

use serde::{Deserialize, Serialize};

use crate::{Boundary, Cause, Generation, Time};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Attempt {
    pub id: String,
    /// `None` when another owner made it.
    pub carrier: Option<String>,
    /// Where that carrier's journal stood just before.
    pub journal: JournalPosition,
    pub at: Time,
    /// Unknown only when adopted.
    pub boundary: Option<Boundary>,
    /// For a steer, the turn that it is meant for.
    pub turn: Option<String>,
    pub resend: bool,
    /// The host stores `id` with the message.
    pub stores_id: bool,
    pub host_trims: bool,
    /// An unresolved attempt has the same text, so text alone proves nothing.
    pub rivalled: bool,
    /// Messages known to be older. One that shows after the boundary proves a stale read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<String>,
    /// The boundaries of unresolved attempts with the same text. The same holds of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rivals: Vec<Boundary>,
    /// For a lapsed steer, the boundary of the next attempt with the same text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Boundary>,
    /// `None` until the carrier answers or the attempt is sealed.
    pub fate: Option<Fate>,
    pub seen: Option<Sighting>,
}

/// How far a carrier's journal has durably got.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct JournalPosition {
    pub id: String,
    pub sequence: u64,
}

/// A carrier's final word on an attempt.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fate {
    pub outcome: Outcome,
    pub obstacle: Option<Cause>,
    pub proof: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Acknowledged,
    NotAccepted,
    Unknown,
}

/// The attempt's message, as it was first seen.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Sighting {
    pub message_id: String,
    pub carrier: String,
    pub grade: Grade,
    pub host_trimmed: bool,
    pub generation: Option<Generation>,
}

/// How a request was recognised.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grade {
    ClientId,
    ExactText,
    RenderedText,
}

impl Attempt {
    pub fn outcome(&self) -> Option<Outcome> {
        self.fate.as_ref().map(|fate| fate.outcome)
    }

    /// The host provably took nothing.
    pub fn is_refused(&self) -> bool {
        self.outcome() == Some(Outcome::NotAccepted)
    }
}
