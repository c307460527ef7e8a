//! What follows from a carrier's word on an attempt.

use std::time::Duration;

use super::driver::Driver;
use crate::{Attempt, Cause, Fate, Outcome, Reason, Severity, limits, pace};

const LONGEST_SEAL_GAP: Duration = Duration::from_secs(30);

impl Driver<'_> {
    pub fn on_fate(&mut self, fate: Fate) {
        let Some(carrier) = self.record_fate(fate.clone()) else { return };
        self.run.sealing = None;
        self.read_now();
        if fate.outcome != Outcome::NotAccepted {
            // Acknowledged is not delivered, and unknown is not undelivered: either way, look.
            self.run.lacking_since = Some(self.context.now);
            return;
        }

        // Recovering a lane must not lead to a send.
        self.exchange.cancelling |= std::mem::take(&mut self.run.recovering);
        let cause = fate.obstacle.unwrap_or_else(|| Reason::HostError.because(fate.proof));
        self.exchange.standing = cause.clone();
        let attempts = &self.exchange.attempts;
        let refusals = attempts.iter().filter(|attempt| counts_as_refusal(attempt)).count();
        if cause.reason.severity() == Severity::Stop {
            // Already recorded as the exchange's stop.
        } else if refusals >= limits::REFUSALS || attempts.len() >= limits::ATTEMPTS {
            let detail = format!("{} attempts were turned down; the last: {cause}", attempts.len());
            self.exchange.stop.get_or_insert(Reason::TooManyAttempts.because(detail));
        } else if is_bad_timing(cause.reason) {
            self.pause("the conversation changed just before the send");
        } else {
            self.pass_sender_over(&carrier, cause);
        }
    }

    /// Writes the fate into the open attempt, and returns that attempt's carrier.
    pub fn record_fate(&mut self, fate: Fate) -> Option<String> {
        let attempt = self.exchange.current_mut().filter(|attempt| attempt.fate.is_none())?;
        let stop = fate.obstacle.clone().filter(|cause| cause.reason.severity() == Severity::Stop);
        attempt.fate = Some(fate);
        let carrier = attempt.carrier.clone();
        if attempt.is_refused() {
            // Whatever had its text was someone else's.
            attempt.seen = None;
            self.memory.steers.retain(|claim| claim.attempt_id != attempt.id);
            (self.exchange.doubt, self.exchange.lapsed) = (false, false);
        }
        self.exchange.stop = self.exchange.stop.take().or(stop);
        carrier
    }

    pub fn on_seal_failed(&mut self, cause: Cause) {
        let now = self.context.now;
        let since = self.run.sealing.map_or(now, |(since, _)| since);
        self.run.sealing = Some((since, now + pace::patience(now.since(since), LONGEST_SEAL_GAP)));
        if self.exchange.cancelling {
            self.cancel_without_seal(&cause);
        }
    }
}

fn is_bad_timing(reason: Reason) -> bool {
    matches!(reason, Reason::TargetBusy | Reason::BoundaryMoved | Reason::Sealed)
}

fn counts_as_refusal(attempt: &Attempt) -> bool {
    let obstacle = attempt.fate.as_ref().and_then(|fate| fate.obstacle.as_ref());
    attempt.is_refused() && !obstacle.is_some_and(|cause| is_bad_timing(cause.reason))
}
