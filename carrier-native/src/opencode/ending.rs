//! How a turn ended, in the words that both versions share.

use relay_proto::carrier::{Obstacle, ObstacleCode, TurnEnd};

/// A timeout, and the faults of a provider's servers that a second try may not meet.
pub const PASSING_STATUSES: [u16; 6] = [408, 500, 502, 503, 504, 529];

pub const FILTERED: &str = "the model provider's content filter blocked the reply";
pub const CALL_FAILED: &str = "the model call failed; OpenCode shows the error";

pub const LOGIN_REFUSED: &str =
    "the model provider refused OpenCode's credentials; run `opencode auth login`";
pub const LIMIT_REACHED: &str = "the model provider's rate or usage limit was reached";

/// The proof that an answer lacks if some of it comes from a stream that was cut.
pub const CUT_STREAM: &str =
    "that no text is missing where the model provider's stream ended early";

#[derive(Default)]
pub struct Ending {
    pub end: TurnEnd,
    pub failure: Option<Obstacle>,
    pub is_passing: bool,
}

impl From<TurnEnd> for Ending {
    fn from(end: TurnEnd) -> Self {
        Self { end, ..Self::default() }
    }
}

impl Ending {
    pub fn failed(code: ObstacleCode, detail: impl Into<String>) -> Self {
        Self { failure: Some(Obstacle::new(code, detail)), ..TurnEnd::Failed.into() }
    }

    /// The provider's error is told in our own words, since its own may quote a key or the request.
    pub fn of_provider(
        code: ObstacleCode,
        what: &str,
        status: Option<u16>,
        is_passing: bool,
    ) -> Self {
        let status = status.map(|status| format!(" (HTTP {status})")).unwrap_or_default();
        Self { is_passing, ..Self::failed(code, format!("{what}{status}")) }
    }

    pub fn refused() -> Self {
        let detail = "a person refused the permission or the question that OpenCode asked for";
        Self { end: TurnEnd::Interrupted, ..Self::failed(ObstacleCode::Denied, detail) }
    }
}
