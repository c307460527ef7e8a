//! What goes into a lane, and what comes out.

use std::time::Duration;

use crate::{
    Attempt, Cause, Exchange, Fate, JournalPosition, Key, Observation, Time, Window, route::Route,
};

/// The facts that a step may consult.
#[derive(Clone, Copy, Debug)]
pub struct Context<'a> {
    pub now: Time,
    /// How long proof may be lacking before an exchange is uncertain.
    pub grace: Duration,
    /// The store's id, from which attempt ids derive.
    pub store: &'a str,
    /// When the store was made from a backup, if it was.
    pub restored: Option<Time>,
    /// Every known route to this lane's target.
    pub routes: &'a [Route],
    /// [`limits::LEDGER_ENTRIES`](crate::limits::LEDGER_ENTRIES), or fewer to make it overflow.
    pub ledger_capacity: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Event {
    /// A call came back, or failed in a way that proves nothing.
    Answered(CallId, Result<Answer, Cause>),
    /// A caller wants the conversation read now.
    Inspect(Key),
    /// With `abandon`, it ends even if its attempt cannot be sealed.
    Cancel { key: Key, abandon: bool },
    /// Reads for the exchange whose lock this token names, and abandons it if it is still uncertain.
    Recover { token: String },
    /// A carrier came, went or changed what it can do.
    RoutesChanged,
    /// The time from [`Lane::alarm`](super::Lane::alarm) has come.
    Alarm,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallId(pub u64);

/// One call to a carrier. It is made once, and never repeated by whoever makes it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    pub id: CallId,
    pub key: Key,
    pub carrier: String,
    pub operation: Operation,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    /// Reads the conversation. With `hold`, the carrier keeps it until the release.
    Observe { window: Window, hold: bool, wait: Option<LongPoll> },
    /// Finds out whether a sender is there, and where its journal stands.
    Describe,
    /// To be called only once the step's changes are durable.
    Submit(Box<Attempt>),
    /// With `hurry`, someone would rather abandon the attempt than wait for long.
    Seal { seal: Seal, hurry: bool },
    /// Gives the hold back, after sealing the attempt if there is one.
    Release { seal: Option<Seal> },
}

/// Asks a read to wait for a change since the read that gave `cursor`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LongPoll {
    pub cursor: String,
    pub at_most: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Seal {
    pub attempt_id: String,
    pub journal: JournalPosition,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Answer {
    /// To a read.
    Observed(Box<Observation>, JournalPosition),
    /// To a description.
    Described(JournalPosition),
    /// To a submit or a seal.
    Fate(Fate),
    /// To a release. It has a fate if it sealed an attempt.
    Released { fate: Option<Fate>, released: bool, proof: String },
}

/// What steps leave for the runner to do.
#[derive(Debug, Default)]
pub struct Effects {
    pub calls: Vec<Call>,
    /// Calls whose answers are no longer wanted.
    pub dropped: Vec<CallId>,
    /// Unfinished exchanges to store, each once and as it last stood.
    pub changed: Vec<Exchange>,
    /// Exchanges that have left the lane, to store with their receipts.
    pub finished: Vec<Finished>,
    /// [`Lane::memory`](super::Lane::memory) is to be stored with them.
    pub memory_changed: bool,
}

#[derive(Debug)]
pub struct Finished {
    pub exchange: Exchange,
    pub reply: Option<String>,
    /// The earliest time at which a bound reply can have been there unnoticed.
    pub unnoticed_since: Option<Time>,
}

impl<'a> Context<'a> {
    pub(super) fn route(&self, carrier: &str) -> Option<&'a Route> {
        self.routes.iter().find(|route| route.carrier == carrier)
    }
}

impl Effects {
    /// Gives a changed exchange its next revision, and lists it to be stored.
    pub(super) fn record(&mut self, exchange: &mut Exchange) {
        exchange.revision += 1;
        self.changed.retain(|changed| changed.sequence != exchange.sequence);
        self.changed.push(exchange.clone());
    }
}

impl Seal {
    pub(super) fn of(attempt: &Attempt) -> Self {
        Self { attempt_id: attempt.id.clone(), journal: attempt.journal.clone() }
    }
}
