//! The attempts of one lane, and the one answer to "whose message is this?".
//!
//! Where a host stores an attempt's id with its message, the id answers. Elsewhere there is only
//! text, and text can mislead in two ways: a stale read can put an attempt's boundary before an
//! older message with the same text, and an attempt that was given up can land late. The ledger
//! holds what it takes to rule both out, and [`Ledger::assign`] binds nothing where it cannot.

mod assign;
#[cfg(test)]
mod tests;

pub(crate) use self::assign::{Assignment, Found, Match};
use crate::{Attempt, Boundary, Cause, Exchange, Fingerprint, Gap, Grade, Key, Outcome, Reason};

/// What the ledger knows of one attempt that may have reached the host.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LedgerEntry {
    /// See [`Attempt::order`].
    pub order: u64,
    pub key: Key,
    pub attempt_id: String,
    pub purpose: Purpose,
    pub request: Fingerprint,
    pub boundary: Option<Boundary>,
    pub stores_id: bool,
    pub host_trims: bool,
    pub by_text: ByText,
    /// Set if the boundary is not confirmed: the carrier that showed the conversation ending
    /// there. Another may still show what followed it earlier and was reverted since.
    pub text_reader: Option<String>,
    /// The carrier has not yet said whether it sent anything.
    pub unanswered: bool,
    pub seen: Option<Seen>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Purpose {
    /// The lane sent it to open a turn.
    Message,
    /// The lane sent it into this running turn.
    Steer(String),
    /// Someone else sent it, so it may stand anywhere among the lane's own messages.
    Adopted,
}

/// Which message can be bound to an attempt on the strength of its text alone.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ByText {
    /// The only one after the boundary that has the text.
    Any,
    /// The very next one after the boundary. The lane went on without this attempt, so a later
    /// copy of its text is another's.
    Next,
    /// None, for this cause.
    Never(Cause),
}

/// The message that an earlier read bound to an attempt.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Seen {
    pub message_id: String,
    /// It carried the attempt's id, so no later read can show it to be another's.
    pub by_id: bool,
}

/// The attempts that still matter, oldest first.
#[derive(Debug)]
pub(crate) struct Ledger {
    entries: Vec<LedgerEntry>,
    /// At its capacity it drops attempts that still matter. All those have a lower order than this.
    whole_from: u64,
}

impl LedgerEntry {
    pub(crate) fn all_of(exchange: &Exchange) -> impl Iterator<Item = Self> {
        let attempts = exchange.attempts.iter().filter(|attempt| !attempt.is_refused());
        attempts.map(|attempt| Self {
            order: attempt.order,
            key: exchange.key().clone(),
            attempt_id: attempt.id.clone(),
            purpose: match (&attempt.carrier, &attempt.turn) {
                (None, _) => Purpose::Adopted,
                (Some(_), None) => Purpose::Message,
                (Some(_), Some(turn)) => Purpose::Steer(turn.clone()),
            },
            request: exchange.frozen.request.clone(),
            boundary: attempt.boundary.clone(),
            stores_id: attempt.stores_id,
            host_trims: attempt.host_trims,
            by_text: ByText::of(exchange, attempt),
            text_reader: attempt.boundary_reader.clone().filter(|_| !attempt.boundary_confirmed),
            unanswered: attempt.fate.is_none(),
            seen: attempt.seen.as_ref().map(|seen| Seen {
                message_id: seen.message_id.clone(),
                by_id: seen.grade == Grade::ClientId,
            }),
        })
    }

    fn is_own(&self) -> bool {
        self.purpose != Purpose::Adopted
    }

    /// Hosts take messages in order, so all that was sent before such a one has landed or is lost.
    fn is_own_and_seen(&self) -> bool {
        self.is_own() && self.seen.is_some()
    }

    fn is_among(&self, message_ids: &[String]) -> bool {
        self.seen.as_ref().is_some_and(|seen| message_ids.contains(&seen.message_id))
    }

    fn opened_a_turn(&self) -> bool {
        self.purpose == Purpose::Message && self.seen.is_some()
    }
}

impl ByText {
    fn of(exchange: &Exchange, attempt: &Attempt) -> Self {
        let confirmed =
            attempt.boundary_confirmed || attempt.outcome() == Some(Outcome::Acknowledged);
        let went_on = exchange.lapsed || exchange.ending.is_some();
        if attempt.carrier.is_none() && exchange.frozen.adoption.is_some() {
            Self::Any
        } else if attempt.carrier.is_none() {
            // Only its id ties a send that a restore has forgotten to its message.
            Self::Never(exchange.unvouched().unwrap_or(Reason::RequestNotSeen.into()))
        } else if exchange.restored {
            Self::Never(Reason::RivalClaimant.because(
                "a message has the request's text, but the store was restored from a backup, so \
                 that message may be a later send that the store has forgotten",
            ))
        } else if attempt.rivalled {
            Self::Never(Reason::RivalClaimant.into())
        } else if !confirmed {
            Self::Never(Reason::BoundaryNotSeen.because(
                "a message has the request's text, but nothing confirms where the conversation \
                 ended at the attempt, so that message may be an older one",
            ))
        } else if went_on {
            Self::Next
        } else {
            Self::Any
        }
    }
}

impl Ledger {
    /// `past` holds the attempts of the exchanges that have ended, as [`Ledger::keep`] left them.
    pub fn new<'a>(
        past: &[LedgerEntry],
        unfinished: impl Iterator<Item = &'a Exchange>,
        capacity: usize,
    ) -> Self {
        let open: Vec<_> = unfinished.flat_map(LedgerEntry::all_of).collect();
        let ended = past.iter().filter(|it| open.iter().all(|open| open.key != it.key));
        let mut entries: Vec<_> = ended.cloned().collect();
        entries.extend(open);
        entries.sort_by_key(|entry| entry.order);
        let oldest_droppable = past.get(1).filter(|_| past.len() >= capacity);
        Self { entries, whole_from: oldest_droppable.map_or(0, |entry| entry.order) }
    }

    /// Adds the attempts of an exchange that has ended to `past`, and drops those that no longer
    /// matter. The newest message that the lane sent and saw is never dropped: a read that shows
    /// it is newer than all that went before.
    pub fn keep(past: &mut Vec<LedgerEntry>, ended: &Exchange, capacity: usize) {
        past.retain(|entry| entry.key != *ended.key());
        past.extend(LedgerEntry::all_of(ended));
        past.sort_by_key(|entry| entry.order);
        past.drain(..past.iter().rposition(LedgerEntry::opened_a_turn).unwrap_or(0));
        while past.len() > capacity {
            let first_is_kept = past.iter().rposition(LedgerEntry::is_own_and_seen) == Some(0);
            past.remove(usize::from(first_is_kept));
        }
    }

    pub fn next_order(&self) -> u64 {
        self.entries.last().map_or(0, |newest| newest.order) + 1
    }

    /// Just after the newest message that the lane sent and saw.
    pub fn last_sent(&self) -> Option<Boundary> {
        let seen = newest_seen(&self.entries).0?.seen.as_ref()?;
        Some(Boundary::After(seen.message_id.clone()))
    }

    /// Whether the lane has tried a steer since it last tried to open a turn.
    pub fn has_steered(&self) -> bool {
        let newest = self.entries.iter().rfind(|entry| entry.is_own());
        newest.is_some_and(|entry| matches!(entry.purpose, Purpose::Steer(_)))
    }

    /// The boundaries of the unseen attempts whose message could yet pass for a new `request`.
    pub fn rivals_of<'a>(&'a self, request: &'a Fingerprint) -> impl Iterator<Item = &'a Boundary> {
        self.rivals_among(&self.entries, request)
    }

    /// Whether a read with these `requests` is newer than every message of the lane that the
    /// ledger has dropped or a restore has lost, so that none can stand after a boundary from it.
    pub fn confirms(&self, requests: &[String], gap: Option<&Gap>) -> bool {
        let newest = newest_seen(&self.entries).0;
        newest.is_none_or(|entry| entry.is_among(requests))
            && self.is_whole_after(newest)
            && gap.is_none_or(|gap| newest.is_some_and(|entry| gap.next_order <= entry.order))
    }

    /// Whether a read of `turn` with these `requests` lacks a steer that was seen in that turn.
    /// The carrier will not notice: of a steer it checks the turn, and not the boundary.
    pub fn shows_to_be_stale(&self, requests: &[String], turn: &str) -> bool {
        newest_seen(&self.entries).0.is_some_and(|entry| {
            entry.purpose == Purpose::Steer(turn.to_owned()) && !entry.is_among(requests)
        })
    }

    /// If some may have been dropped, their texts are unknown, so all that are left count.
    fn rivals_among<'a>(
        &self,
        earlier: &'a [LedgerEntry],
        request: &'a Fingerprint,
    ) -> impl Iterator<Item = &'a Boundary> + use<'a> {
        let (newest, since) = newest_seen(earlier);
        let any_text = !self.is_whole_after(newest);
        let unseen = since.iter().filter(|entry| entry.seen.is_none());
        let alike = unseen.filter(move |entry| any_text || entry.request.resembles(request));
        alike.filter_map(|entry| entry.boundary.as_ref())
    }

    /// Whether it has every attempt that was made after `entry`, or after none.
    fn is_whole_after(&self, entry: Option<&LedgerEntry>) -> bool {
        self.whole_from <= entry.map_or(0, |entry| entry.order)
    }
}

/// The newest entry that the lane sent and saw, and all that follow it.
fn newest_seen(entries: &[LedgerEntry]) -> (Option<&LedgerEntry>, &[LedgerEntry]) {
    match entries.iter().rposition(LedgerEntry::is_own_and_seen) {
        Some(at) => (Some(&entries[at]), &entries[at + 1..]),
        None => (None, entries),
    }
}
