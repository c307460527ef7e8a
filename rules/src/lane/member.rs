//! An exchange in a lane, with what is known of it only while the process lives.

use std::time::Duration;

use super::{Call, Memory, finish::Verdict, lock, prepare::Plan, wait::Watch};
use crate::{Cause, Exchange, State, Time, TurnEnd, pace};

const LONGEST_SEAL_GAP: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Member {
    pub exchange: Exchange,
    pub progress: Progress,
}

/// None of this is stored. Losing it costs a read, and no more.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Progress {
    pub phase: Phase,
    /// The one call that is out.
    pub call: Option<Call>,
    pub timer: Option<Timer>,
    pub watch: Watch,
    /// The carriers that could not send in this round, and why.
    pub passed_senders: Vec<(String, Cause)>,
    /// It is to be abandoned, unless the inspection under way resolves its doubt.
    pub recovering: bool,
}

/// [`Lane`](super::Lane) walks through these.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) enum Phase {
    #[default]
    Queued,
    Preparing,
    CheckingSender(Plan),
    Submitting,
    Following {
        seal: Option<SealRetry>,
        /// The turn that the last read showed to have ended without a reply.
        unanswered: Option<(String, TurnEnd)>,
    },
    Cancelling {
        seal: Option<SealRetry>,
        /// It is to end even if its attempt cannot be sealed.
        abandon: bool,
    },
    Releasing(Verdict),
    Ended(Verdict),
}

/// What an exchange with no call out waits for. [`Member::alarm`] says when each runs out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Timer {
    SendBy,
    /// The grace period of an earlier attempt that was given up, and may still land.
    QuietPeriod,
    NextRead,
    SealRetry,
}

/// Sealing has failed since `since`, and is tried again at `at`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct SealRetry {
    since: Time,
    pub at: Time,
}

/// The rest of the lane, as one exchange sees it.
#[derive(Clone, Copy)]
pub(super) struct Others<'a> {
    pub earlier: &'a [Member],
    pub later: &'a [Member],
}

impl Member {
    pub fn resume(exchange: Exchange) -> Self {
        let (phase, watch) = (Phase::of(&exchange), Watch::resume(&exchange));
        Self { exchange, progress: Progress { phase, watch, ..Progress::default() } }
    }

    pub fn alarm(&self, memory: &Memory) -> Option<Time> {
        match self.progress.timer? {
            Timer::SendBy => Some(self.exchange.send_by()),
            Timer::QuietPeriod => Some(self.exchange.send_by().min(memory.quiet_until)),
            Timer::NextRead => Some(self.progress.watch.due()),
            Timer::SealRetry => self.progress.phase.seal_retry().map(|retry| retry.at),
        }
    }

    /// Whether someone who asked for an inspection or a cancellation should go on waiting for it.
    pub fn is_working(&self) -> bool {
        let Progress { phase, call, watch, recovering, .. } = &self.progress;
        match phase {
            Phase::Releasing(_) | Phase::Ended(_) => true,
            Phase::Cancelling { .. } => call.is_some(),
            _ => *recovering || watch.is_inspecting(),
        }
    }

    /// Whether it is queued, or follows a running turn, and its record says all that matters of it.
    pub fn is_as_stored(&self) -> bool {
        matches!(self.exchange.state(), State::Queued | State::Awaiting)
            && self.progress.phase == Phase::of(&self.exchange)
            && !self.progress.watch.lacks_proof()
            && !self.is_working()
    }

    fn has_verdict(&self) -> bool {
        matches!(self.progress.phase, Phase::Releasing(_) | Phase::Ended(_))
    }
}

impl Phase {
    /// The phase that an exchange is in by its record alone.
    pub fn of(exchange: &Exchange) -> Self {
        match exchange.current() {
            _ if exchange.cancelling => Self::Cancelling { seal: None, abandon: false },
            Some(_) => Self::Following { seal: None, unanswered: None },
            None => Self::Queued,
        }
    }

    pub fn seal_retry(&self) -> Option<SealRetry> {
        match self {
            Self::Following { seal, .. } | Self::Cancelling { seal, .. } => *seal,
            _ => None,
        }
    }

    /// Makes any seal that is waiting for its retry due at once.
    pub fn retry_seal(mut self, now: Time) -> Self {
        if let Self::Following { seal: Some(seal), .. }
        | Self::Cancelling { seal: Some(seal), .. } = &mut self
        {
            seal.at = now;
        }
        self
    }
}

impl SealRetry {
    pub fn after_failure(earlier: Option<Self>, now: Time) -> Self {
        let since = earlier.map_or(now, |retry| retry.since);
        Self { since, at: now + pace::patience(now.since(since), LONGEST_SEAL_GAP) }
    }
}

impl<'a> Others<'a> {
    pub fn exchanges(self) -> impl Iterator<Item = &'a Exchange> {
        self.members().map(|member| &member.exchange)
    }

    pub fn let_lead(self, exchange: &Exchange) -> bool {
        lock::leads(exchange, self.earlier.iter().map(|member| &member.exchange))
    }

    /// The one whose attempt has not been seen yet.
    pub fn in_flight(self) -> Option<&'a Exchange> {
        self.exchanges().find(|exchange| exchange.is_in_flight())
    }

    /// An earlier exchange of the same caller with the same bytes.
    pub fn original_of(self, exchange: &Exchange) -> Option<&'a Exchange> {
        let (caller, content) = (&exchange.key().caller, exchange.frozen.content());
        let mut earlier = self.earlier.iter().map(|member| &member.exchange);
        earlier.find(|it| it.key().caller == *caller && it.frozen.content() == content)
    }

    pub fn any_releasing(self) -> bool {
        self.members().any(Member::has_verdict)
    }

    /// One that still needs its carriers to hold the target.
    pub fn next_holder(self) -> Option<&'a Exchange> {
        let going_on = self.members().filter(|member| !member.has_verdict());
        going_on.map(|member| &member.exchange).find(|it| !it.lapsed && !it.holders.is_empty())
    }

    fn members(self) -> impl Iterator<Item = &'a Member> {
        self.earlier.iter().chain(self.later)
    }
}
