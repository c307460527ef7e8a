//! One try at physically sending.

use crate::{Boundary, Cause, Generation, ShownAttachment, Time};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Attempt {
    pub id: String,
    /// Rises with each attempt that its lane makes or adopts.
    pub order: u64,
    /// `None` when another owner made it.
    pub carrier: Option<String>,
    /// Where that carrier's journal stood just before.
    pub journal: JournalPosition,
    pub at: Time,
    /// Unknown only when adopted.
    pub boundary: Option<Boundary>,
    /// The read that gave the boundary showed all that the lane had sent. Otherwise it may have
    /// been stale, and only the carrier's own check before it sends confirms the boundary.
    pub boundary_confirmed: bool,
    /// The carrier that made that read.
    pub boundary_reader: Option<String>,
    /// For a steer, the turn that it is meant for.
    pub turn: Option<String>,
    pub resend: bool,
    /// The host stores `id` with the message.
    pub stores_id: bool,
    pub host_trims: bool,
    /// Another message with the same text may show, so text alone proves nothing.
    pub rivalled: bool,
    /// `None` until the carrier answers or the attempt is sealed.
    pub fate: Option<Fate>,
    pub seen: Option<Sighting>,
}

/// How far a carrier's journal has durably got.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct JournalPosition {
    pub id: String,
    pub sequence: u64,
}

/// A carrier's final word on an attempt.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fate {
    pub outcome: Outcome,
    pub obstacle: Option<Cause>,
    pub proof: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Outcome {
    Acknowledged,
    NotAccepted,
    Unknown,
}

/// The attempt's message, as it was first seen.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sighting {
    pub message_id: String,
    pub carrier: String,
    pub grade: Grade,
    pub host_trimmed: bool,
    /// Names the frame that the host put around the text; empty for none.
    pub frame: String,
    pub generation: Option<Generation>,
    /// No more of them than the request has.
    pub attachments: Vec<ShownAttachment>,
}

/// How a request was recognised.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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
