//! From a plan to an attempt, and what follows from the carrier's word on it.

use std::mem;

use super::{
    machine::{Decision, Machine, Read},
    prepare::Plan,
    wait::Wait,
};
use crate::{
    Attempt, Cause, Digest, Fate, JournalPosition, Outcome, Reason, Severity, limits,
    route::{self, Need, Route},
};

impl<'a> Machine<'a> {
    /// Picks the sender. One that did not just answer is asked first whether it is there, as an
    /// attempt put to an absent carrier could be neither sent nor sealed.
    pub fn send(&mut self, plan: Plan, read: Option<&Read>) -> Decision {
        let Some(sender) = self.next_sender() else { return self.no_sender() };
        match read.filter(|read| read.reader.carrier == sender.carrier) {
            Some(read) => self.attempt(plan, sender, read.journal.clone()),
            None => Decision::CheckSender(sender.carrier.clone(), plan),
        }
    }

    pub fn on_described(
        &mut self,
        plan: Plan,
        carrier: &str,
        journal: Result<JournalPosition, Cause>,
    ) -> Decision {
        match (journal, self.context.route(carrier)) {
            (Err(cause), _) => self.pass_sender(carrier, cause),
            (Ok(journal), Some(sender)) if !self.progress.recovering => {
                self.attempt(plan, sender, journal)
            }
            (Ok(_), _) => Wait::FreshRead.into(),
        }
    }

    pub fn on_fate(&mut self, fate: Fate) -> Decision {
        let carrier = self.exchange.record_fate(fate.clone());
        // Acknowledged is not delivered, and unknown is not undelivered: either way, look.
        let (Some(carrier), Outcome::NotAccepted) = (carrier, fate.outcome) else {
            return Wait::Arrival.into();
        };

        // Recovering a lane must not lead to a send.
        self.exchange.cancelling |= mem::take(&mut self.progress.recovering);
        let cause = fate.obstacle.unwrap_or_else(|| Reason::HostError.because(fate.proof));
        self.exchange.standing = cause.clone();
        let attempts = &self.exchange.attempts;
        let counted = attempts.iter().filter(|attempt| counts_against_limit(attempt)).count();
        if cause.reason.severity() == Severity::Stop {
            // It was recorded with the fate, as the exchange's stop.
            Wait::FreshRead.into()
        } else if counted >= limits::TURNED_DOWN || attempts.len() >= limits::ATTEMPTS {
            let detail = format!("{} attempts were turned down; the last: {cause}", attempts.len());
            self.stop(Reason::TooManyAttempts.because(detail))
        } else if is_bad_timing(cause.reason) {
            Wait::Retry("the conversation changed just before the send").into()
        } else {
            self.pass_sender(&carrier, cause)
        }
    }

    /// The same after a restore, so that a forgotten attempt can be found at the host.
    pub fn attempt_id(&self, number: usize) -> String {
        let key = self.exchange.key();
        Digest::of_parts(&[self.context.store, &key.caller, &key.id, &number.to_string()]).short()
    }

    fn next_sender(&self) -> Option<&'a Route> {
        let (passed, senders) = (&self.progress.passed_senders, &self.exchange.frozen.senders);
        let need = if self.exchange.is_steer() { Need::Steer } else { Need::Send };
        let mut candidates = route::candidates(self.context.routes, need, senders).into_iter();
        // A carrier that was away when the request was frozen has not been checked for these.
        let carries =
            |it: &Route| it.carries_attachments(&self.exchange.frozen.attachments).is_ok();
        candidates.find(|route| passed.iter().all(|it| it.0 != route.carrier) && carries(route))
    }

    fn pass_sender(&mut self, carrier: &str, cause: Cause) -> Decision {
        self.exchange.standing = cause.clone();
        self.progress.passed_senders.push((carrier.to_owned(), cause));
        if self.next_sender().is_some() { Wait::FreshRead.into() } else { self.no_sender() }
    }

    fn no_sender(&mut self) -> Decision {
        let tried = mem::take(&mut self.progress.passed_senders);
        let mut senders = self.exchange.frozen.senders.iter();
        let cause = if tried.is_empty() && senders.all(|it| self.context.route(it).is_some()) {
            Reason::CarrierIncapable.into()
        } else {
            route::most_telling(tried.into_iter().map(|(_, cause)| cause))
        };
        if cause.reason.severity() != Severity::Passing {
            return self.stop(cause);
        }
        self.exchange.standing = cause;
        Wait::Retry("no carrier could send just now").into()
    }

    /// Ends its sending. It then fails, unless an earlier attempt is still to be followed.
    fn stop(&mut self, cause: Cause) -> Decision {
        self.exchange.stop.get_or_insert(cause);
        Wait::FreshRead.into()
    }

    /// The only place where an attempt is made.
    fn attempt(&mut self, plan: Plan, sender: &Route, journal: JournalPosition) -> Decision {
        let (now, frozen) = (self.context.now, &self.exchange.frozen);
        // The lane may have moved on while the read was out.
        let is_quiet = self.others.in_flight().is_none() && self.memory.quiet_until <= now;
        if !is_quiet || frozen.send_by <= now {
            return Wait::Retry("another send may be in flight").into();
        }
        // Once the conversation has gone on, a rival has either landed or lost its place.
        let ledger = self.ledger();
        let rivalled = ledger.rivals_of(&frozen.request).any(|rival| plan.is_still_at(rival));
        if rivalled && !sender.stores_attempt_id {
            let detail = "an earlier attempt with the same text was never seen, and may still land";
            return self.stop(Reason::RivalClaimant.because(detail));
        }
        let is_stale =
            plan.turn.as_ref().is_some_and(|turn| ledger.shows_to_be_stale(&plan.requests, turn));
        if is_stale && !sender.stores_attempt_id {
            self.exchange.standing = Reason::BoundaryNotSeen.into();
            return Wait::Retry("the read lacks an earlier steer of this turn").into();
        }
        let attempt = Attempt {
            id: self.attempt_id(self.exchange.attempts.len() + 1),
            order: ledger.next_order(),
            carrier: Some(sender.carrier.clone()),
            journal,
            at: now,
            boundary_confirmed: ledger.confirms(&plan.requests, self.memory.gap.as_ref()),
            boundary_reader: Some(plan.reader),
            boundary: Some(plan.boundary),
            turn: plan.turn,
            resend: plan.resend,
            stores_id: sender.stores_attempt_id,
            host_trims: sender.trims_edges,
            rivalled: rivalled || is_stale,
            fate: None,
            seen: None,
        };
        Decision::Submit(sender.carrier.clone(), Box::new(attempt))
    }
}

fn is_bad_timing(reason: Reason) -> bool {
    matches!(reason, Reason::TargetBusy | Reason::BoundaryMoved | Reason::Sealed)
}

fn counts_against_limit(attempt: &Attempt) -> bool {
    let obstacle = attempt.fate.as_ref().and_then(|fate| fate.obstacle.as_ref());
    attempt.is_refused() && !obstacle.is_some_and(|cause| is_bad_timing(cause.reason))
}
