//! Short ways to build the carrier's answers.

use crate::carrier::{Fate, Observation, Obstacle, ObstacleCode, Outcome};

impl Obstacle {
    pub fn new(code: ObstacleCode, detail: impl Into<String>) -> Self {
        Self { code: code.into(), detail: detail.into() }
    }
}

/// An observation in which nothing could be read.
impl From<Obstacle> for Observation {
    fn from(obstacle: Obstacle) -> Self {
        Self { obstacle: Some(obstacle), ..Self::default() }
    }
}

impl Fate {
    pub fn acknowledged(proof: impl Into<String>) -> Self {
        Self { outcome: Outcome::Acknowledged.into(), obstacle: None, proof: proof.into() }
    }

    /// Lets the coordinator try again, so `proof` must rule out that the host took the text.
    pub fn not_accepted(obstacle: Obstacle, proof: impl Into<String>) -> Self {
        Self { outcome: Outcome::NotAccepted.into(), obstacle: Some(obstacle), proof: proof.into() }
    }

    pub fn unknown(obstacle: Obstacle, proof: impl Into<String>) -> Self {
        Self { outcome: Outcome::Unknown.into(), obstacle: Some(obstacle), proof: proof.into() }
    }
}
