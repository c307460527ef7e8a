//! From a verdict to a final state.

use std::mem;

use super::{Seal, machine::Machine};
use crate::{
    Cause, Cleanup, Digest, Ending, Fate, Reason, Reply, State, SteerRecord, Time, ledger::Ledger,
    reply::Joined,
};

/// How an exchange will end, once its carriers have let go. After a crash it is reached anew.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Verdict {
    pub state: State,
    pub cause: Cause,
    pub reply: Option<Joined>,
    /// The steers that the reply rests on, and that the exchange does not list yet.
    pub steers: Vec<SteerRecord>,
    pub unnoticed_since: Option<Time>,
}

impl Verdict {
    pub fn new(state: State, cause: Cause) -> Self {
        Self { state, cause, reply: None, steers: Vec::new(), unnoticed_since: None }
    }
}

impl Machine<'_> {
    /// The next carrier that is to let go of the target, and any attempt for it to seal. None is
    /// told to if another exchange still needs the target held: that one takes the holds over.
    pub fn next_release(&mut self) -> Option<(String, Option<Seal>)> {
        if let Some(next) = self.others.next_holder().filter(|_| !self.exchange.holders.is_empty())
        {
            let carriers = mem::take(&mut self.exchange.holders);
            for carrier in carriers.clone() {
                self.cleaned(
                    carrier,
                    true,
                    format!("the hold passed to exchange {}", next.key().id),
                );
            }
            self.hold_transfer = Some((next.key().clone(), carriers));
        }
        let carrier = self.exchange.holders.first()?.clone();
        let seal = self.unsealed().filter(|(sender, _)| *sender == carrier).map(|(_, seal)| seal);
        Some((carrier, seal))
    }

    /// Returns why the verdict is overturned, if the seal shows that nothing was sent after all.
    pub fn on_released(
        &mut self,
        carrier: String,
        fate: Option<Fate>,
        released: bool,
        proof: String,
    ) -> Option<Cause> {
        self.exchange.holders.retain(|holder| *holder != carrier);
        self.cleaned(carrier, released, proof);
        self.exchange.record_fate(fate?)?;
        let is_unsent = self.exchange.attempts.last().is_some_and(|attempt| attempt.is_refused());
        (is_unsent && !self.exchange.cancelling).then(|| {
            let detail = "the message that had the request's text turned out not to be ours";
            Reason::RivalClaimant.because(detail)
        })
    }

    pub fn end(&mut self, verdict: &Verdict) {
        let now = self.context.now;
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
        self.exchange.steers.extend_from_slice(&verdict.steers);
        (self.exchange.waiting, self.exchange.blocked_by) = (None, None);

        let Some(attempt) = self.exchange.current() else { return };
        if self.exchange.is_in_flight() {
            // An unsealed attempt may be starting at this very moment.
            let from = if attempt.fate.is_some() { attempt.at } else { now };
            self.memory.quiet_until = self.memory.quiet_until.max(from + self.context.grace);
        }
        if let (Some(since), Some(_)) = (verdict.unnoticed_since, &attempt.carrier) {
            let ended = since.max(attempt.at).0.midpoint(now.0);
            self.memory.add_reply_time(ended.saturating_sub(attempt.at.0));
        }
        Ledger::keep(&mut self.memory.past, self.exchange, self.context.ledger_capacity);
        self.effects.memory_changed = true;
    }

    fn cleaned(&mut self, carrier: String, released: bool, proof: String) {
        let cleanups = &mut self.exchange.cleanups;
        cleanups.retain(|earlier| earlier.carrier != carrier);
        cleanups.push(Cleanup { carrier, at: self.context.now, released, proof });
    }
}
