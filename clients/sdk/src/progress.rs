//! How far an exchange has got.

use relay_proto::v1::{Exchange, ExchangeState};

/// Whether an exchange is over, or as far as it can get unaided.
pub trait Progress {
    /// Completed, failed or cancelled.
    fn is_final(&self) -> bool;
    /// Final or uncertain: what a caller waits for.
    fn is_settled(&self) -> bool;
    /// What a person is being asked in the host, while the exchange waits for their answer.
    fn pending_prompt(&self) -> Option<&str>;
}

impl Progress for Exchange {
    fn is_final(&self) -> bool {
        use ExchangeState::*;
        matches!(self.state(), Completed | Failed | Cancelled)
    }

    fn is_settled(&self) -> bool {
        self.is_final() || self.state() == ExchangeState::Uncertain
    }

    fn pending_prompt(&self) -> Option<&str> {
        Some(self.waiting.as_ref()?.pending_prompt.as_str()).filter(|prompt| !prompt.is_empty())
    }
}
