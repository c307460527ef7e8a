//! From a verdict, or a cancellation, to a final state.

use super::{
    Operation,
    driver::{Driver, Inspection},
};
use crate::{Cause, Cleanup, Digest, Ending, Fate, Reason, Reply, State, Time, reply::Joined};

/// How an exchange will end, once its carriers have let go. After a crash it is reached anew.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Verdict {
    pub state: State,
    pub cause: Cause,
    pub reply: Option<Joined>,
    pub unnoticed_since: Option<Time>,
}

impl Verdict {
    pub fn new(state: State, cause: Cause) -> Self {
        Self { state, cause, reply: None, unnoticed_since: None }
    }
}

impl Driver<'_> {
    pub fn decide(&mut self, verdict: Verdict) {
        // Whatever ends it, it must not be called unsent.
        if self.may_be_forgotten() {
            self.exchange.never_send();
        }
        self.run.verdict = Some(verdict);
    }

    pub fn fail(&mut self, cause: Cause) {
        self.decide(Verdict::new(State::Failed, cause));
    }

    pub fn cancel(&mut self, abandon: bool) {
        if self.run.verdict.is_none() {
            self.exchange.cancelling = true;
            self.run.abandon |= abandon;
            self.drop_call();
            self.wake();
        }
    }

    pub fn recover(&mut self) {
        if self.exchange.state() == State::Uncertain {
            self.run.recovering = true;
            self.inspect();
        }
    }

    pub fn conclude_recovery(&mut self) {
        let read = self.run.inspection == Inspection::None || self.exchange.cancelling;
        if read && std::mem::take(&mut self.run.recovering) && self.exchange.doubt {
            self.waive_gap();
            self.cancel(true);
        }
    }

    /// Only a seal can tell whether an attempt that was never answered for has sent anything.
    pub fn go_on_cancelling(&mut self) {
        let retry = self.run.sealing.map_or(self.context.now, |(_, retry)| retry);
        match self.unsealed().filter(|_| self.exchange.is_in_flight()) {
            None => self.decide(Verdict::new(State::Cancelled, Reason::Cancelled.into())),
            Some(_) if self.context.now < retry => self.run.alarm = Some(retry),
            Some((carrier, seal)) => {
                self.call(carrier, Operation::Seal { seal, hurry: self.run.abandon });
            }
        }
    }

    pub fn cancel_without_seal(&mut self, cause: &Cause) {
        let now = self.context.now;
        self.run.inspection = Inspection::None;
        if self.run.abandon {
            return self.decide(Verdict::new(State::Cancelled, Reason::Abandoned.into()));
        }
        let lasted = now.since(*self.run.lacking_since.get_or_insert(now));
        self.exchange.doubt |= lasted >= self.context.grace;
        let detail = format!("the open attempt could not be sealed: {cause}");
        self.exchange.standing = Reason::CancelPending.because(detail);
    }

    /// Releases one holder, and ends the exchange once there is none left.
    pub fn let_go(&mut self) {
        if let Some(heir) = self.neighbours.heir.clone() {
            self.bequest = std::mem::take(&mut self.exchange.holders);
            for carrier in self.bequest.clone() {
                self.cleaned(carrier, true, format!("the hold passed to exchange {heir}"));
            }
        }
        let Some(carrier) = self.exchange.holders.first().cloned() else { return self.end() };
        let seal = self.unsealed().filter(|(sender, _)| *sender == carrier).map(|(_, seal)| seal);
        self.call(carrier, Operation::Release { seal });
    }

    pub fn on_released(&mut self, carrier: String, fate: Option<Fate>, done: bool, proof: String) {
        self.exchange.holders.retain(|holder| *holder != carrier);
        self.cleaned(carrier, done, proof);
        let sealed = fate.and_then(|fate| self.record_fate(fate));
        let refused = self.exchange.attempts.last().is_some_and(|attempt| attempt.is_refused());
        if sealed.is_some() && refused && !self.exchange.cancelling {
            let detail = "the message that had the request's text turned out not to be ours";
            self.fail(Reason::RivalClaimant.because(detail));
        }
    }

    fn cleaned(&mut self, carrier: String, released: bool, proof: String) {
        let cleanups = &mut self.exchange.cleanups;
        cleanups.retain(|earlier| earlier.carrier != carrier);
        cleanups.push(Cleanup { carrier, at: self.context.now, released, proof });
    }

    fn end(&mut self) {
        let Some(verdict) = &self.run.verdict else { return };
        let now = self.context.now;
        if let Some(attempt) = self.exchange.current() {
            if self.exchange.is_in_flight() {
                // An unsealed attempt may be starting at this very moment.
                let from = if attempt.fate.is_some() { attempt.at } else { now };
                self.memory.quiet_until = self.memory.quiet_until.max(from + self.context.grace);
                self.memory.add_rival(self.exchange);
            }
            if let (Some(since), Some(_)) = (verdict.unnoticed_since, &attempt.carrier) {
                let ended = since.max(attempt.at).0.midpoint(now.0);
                self.memory.add_reply_time(ended.saturating_sub(attempt.at.0));
            }
        }
        let reply = verdict.reply.as_ref().and_then(|reply| {
            let (last, earlier) = reply.message_ids.split_last()?;
            Some(Reply {
                message_id: last.clone(),
                earlier_ids: earlier.to_vec(),
                digest: Digest::of(&reply.text),
                form: reply.form,
            })
        });
        self.exchange.ending = Some(Ending { state: verdict.state, at: now, reply });
        self.exchange.standing = verdict.cause.clone();
        (self.exchange.waiting, self.exchange.blocked_by) = (None, None);
    }
}
