//! Requests that were sent, or may have been, without this store's knowledge: by another owner, or
//! by the store itself after the backup that it was restored from. They are looked for, not sent.

use std::{collections::HashSet, time::Duration};

use super::{
    gap::Finding,
    machine::{Decision, Machine, Read},
    wait::Wait,
};
use crate::{
    Activity, Attempt, Boundary, Fate, JournalPosition, Outcome, Reason, limits, route::Route,
};

/// A turn that runs this soon after a restore may be older than it, and keep a steer back.
const KEPT_BACK: Duration = Duration::from_secs(3600);

const FOUND: &str = "the host has it, from after the backup was made";
const QUEUED: &str = "it may have been sent after the backup was made";
const SAME_TEXT: &str = "a message with this text was sent after the backup was made, and the \
                         host stores no id to tell whose it is";
const UNREAD: &str = "the messages since the backup was made cannot all be read, so this \
                      request may be among them";

impl Machine<'_> {
    /// Where to read from, if this exchange must not begin before the gap of a restore is read.
    pub fn unread_gap(&self) -> Option<Boundary> {
        let from = self.memory.gap.as_ref()?.unread_from.clone();
        from.filter(|_| self.exchange.frozen.adoption.is_none())
    }

    fn finding(&self) -> Finding {
        let Some(gap) = &self.memory.gap else { return Finding::Absent };
        gap.find(self.possible_ids(), &self.exchange.frozen.request)
    }

    /// Every id that an attempt of this exchange can have had, newest first.
    fn possible_ids(&self) -> impl Iterator<Item = String> {
        (1..=limits::ATTEMPTS).rev().map(|number| self.attempt_id(number))
    }

    /// A request that nobody vouched for becomes known by the id that the host has stored with it.
    pub fn learn_stored_id(&mut self, read: &Read) {
        if self.exchange.unvouched().is_none() {
            return;
        }
        let stored = read.observation.messages().filter_map(|it| it.client_id.as_ref());
        let stored: HashSet<_> = stored.collect();
        let found = self.possible_ids().find(|id| stored.contains(id));
        if let (Some(id), Some(attempt)) = (found, self.exchange.current_mut()) {
            (attempt.id, attempt.stores_id) = (id, true);
        }
    }

    /// For a recovered lane: what kept this request back no longer keeps another back.
    pub fn waive_gap(&mut self) {
        let (frozen, unvouched) = (&self.exchange.frozen, self.exchange.unvouched().is_some());
        // One that the backup held unfinished was kept back by that alone.
        let gap =
            self.memory.gap.as_mut().filter(|gap| unvouched && gap.restored <= frozen.created);
        if let Some(gap) = gap {
            gap.waive(&frozen.request);
            self.effects.memory_changed = true;
        }
    }

    /// Whether the store may have sent it before a restore, as far as is known yet.
    pub fn may_be_forgotten(&self) -> bool {
        self.exchange.attempts.is_empty()
            && self.exchange.frozen.adoption.is_none()
            && !matches!(self.finding(), Finding::Absent)
    }

    /// Records the send that was made without this store, if there was or may have been one.
    /// `None` if the exchange may read now: for that send, or else for the gap.
    pub fn inherit(&mut self) -> Option<Decision> {
        if let Some(adoption) = self.exchange.frozen.adoption.clone() {
            let outcome =
                if adoption.acknowledged { Outcome::Acknowledged } else { Outcome::Unknown };
            self.adopt(adoption.client_id, adoption.boundary, outcome, "another owner's word");
            return None;
        }
        match self.finding() {
            Finding::Sent(id, boundary) => {
                self.exchange.never_send();
                self.adopt(Some(id), Some(boundary), Outcome::Unknown, FOUND);
            }
            Finding::SameText => return Some(self.adopt_in_doubt(SAME_TEXT)),
            Finding::Absent | Finding::Unread if self.exchange.restored => {
                self.adopt(None, self.ledger().last_sent(), Outcome::Unknown, QUEUED);
            }
            Finding::Absent | Finding::Unread => {}
        }
        None
    }

    /// Takes in a read of the conversation from `from` on, which was made for the gap.
    pub fn read_gap(&mut self, read: &Read, from: &Boundary) -> Decision {
        let (now, observation) = (self.context.now, read.observation);
        let unlabelled = |it: &Route| it.can_send && !it.stores_attempt_id;
        let by_text = !read.reader.stores_attempt_id || self.context.routes.iter().any(unlabelled);
        let gap = self.memory.gap.as_mut().filter(|gap| gap.unread_from.as_ref() == Some(from));
        // Another exchange's read came first.
        let Some(gap) = gap else { return Wait::FreshRead.into() };
        self.effects.memory_changed = true;
        if !observation.boundary_seen && *from != Boundary::Start {
            gap.unread_from = Some(Boundary::Start);
            return Wait::FreshRead.into();
        }

        let whole = gap.record(from, observation, by_text);
        // A host that is not idle may have a message of ours queued, even if all its turns are over.
        let running = observation.turns.last().filter(|turn| turn.ended().is_none());
        let is_recent = now.since(gap.restored) < KEPT_BACK;
        if whole && (observation.activity == Activity::Idle || !is_recent) {
            gap.unread_from = None;
        }
        if !matches!(self.finding(), Finding::Unread) {
            self.note(Some(read), Reason::Restored.code());
            self.progress.watch.proven();
            return Wait::FreshRead.into();
        }

        if let Some(stop) = observation.stop() {
            Wait::Proof(stop.clone()).into()
        } else if whole {
            self.await_older_turn(read, running.map(|turn| turn.id.clone())).into()
        } else if self.progress.watch.lacking_for(now) < self.context.grace {
            Wait::AnotherReader(read.reader.carrier.clone(), Reason::Restored.because(UNREAD))
                .into()
        } else {
            self.adopt_in_doubt(UNREAD)
        }
    }

    /// Only the end of a turn shows all the steers that its host has kept back.
    fn await_older_turn(&mut self, read: &Read, turn: Option<String>) -> Wait {
        Wait::Turn(if self.exchange.is_steer() {
            self.exchange.turn = self.exchange.turn.take().or(turn);
            Reason::TargetBusy.because(
                "this turn may be older than the restore of the store, and its host may still \
                 keep this very steer back, so it is not steered",
            )
        } else if read.observation.activity == Activity::Paused {
            Reason::Paused.into()
        } else {
            Reason::TargetBusy.into()
        })
    }

    fn adopt_in_doubt(&mut self, why: &str) -> Decision {
        self.exchange.never_send();
        self.adopt(None, None, Outcome::Unknown, why);
        Wait::Person(Reason::Restored.because(why)).into()
    }

    /// `stored_id` is what the host stores with the message, if that is known.
    fn adopt(
        &mut self,
        stored_id: Option<String>,
        boundary: Option<Boundary>,
        outcome: Outcome,
        proof: &str,
    ) {
        self.exchange.add_attempt(Attempt {
            stores_id: stored_id.is_some(),
            id: stored_id.unwrap_or_else(|| self.attempt_id(self.exchange.attempts.len() + 1)),
            order: self.ledger().next_order(),
            carrier: None,
            journal: JournalPosition::default(),
            at: self.context.now,
            boundary,
            boundary_confirmed: false,
            boundary_reader: None,
            turn: None,
            resend: false,
            host_trims: false,
            rivalled: false,
            fate: Some(Fate { outcome, obstacle: None, proof: proof.into() }),
            seen: None,
        });
        self.progress.watch.read_at_once(self.context.now);
    }
}
