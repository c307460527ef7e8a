//! How one exchange moves from phase to phase.
//!
//! [`Machine::handle`] is the one match on phase and input, and no other file changes a phase. The
//! other files weigh the evidence, and answer with a [`Decision`].

use std::mem;

use super::{
    Answer, Call, CallId, Context, Effects, Memory, Operation, Seal,
    finish::Verdict,
    member::{Others, Phase, Progress, SealRetry, Timer},
    prepare::Plan,
    wait::{NextRead, Wait},
};
use crate::{
    Attempt, Cause, Exchange, Fate, JournalPosition, Key, Observation, Reason, State, Window,
    ledger::Ledger, route::Route,
};

/// One exchange, with all that its next move may read or change.
pub(super) struct Machine<'a> {
    pub exchange: &'a mut Exchange,
    pub progress: &'a mut Progress,
    pub memory: &'a mut Memory,
    pub others: Others<'a>,
    pub context: &'a Context<'a>,
    pub last_call: &'a mut CallId,
    pub effects: &'a mut Effects,
    /// Another exchange, and the carriers that now hold the target for that one instead.
    pub hold_transfer: Option<(Key, Vec<String>)>,
}

pub(super) enum Input {
    /// It has no call out, and may make its next one.
    Advance,
    /// A read came back.
    Observed(Observed),
    /// A read got no answer.
    ReadFailed { carrier: String, cause: Cause },
    /// The sender said where its journal stands, or could not be asked.
    Described { carrier: String, journal: Result<JournalPosition, Cause> },
    /// The answer to a submit or a seal.
    Fate(Result<Fate, Cause>),
    /// A carrier answered the release of its hold.
    Released { carrier: String, fate: Option<Fate>, released: bool, proof: String },
    /// Something changed that may let a read or a seal succeed.
    Wake,
    /// A caller wants a read now.
    Inspect,
    /// A caller wants one more read, and then its end if it is still uncertain.
    Recover,
    /// A caller gives it up.
    Cancel { abandon: bool },
}

/// A carrier's answer to a read, with what it was asked.
pub(super) struct Observed {
    carrier: String,
    window: Window,
    waited_on: Option<String>,
    observation: Box<Observation>,
    journal: JournalPosition,
}

/// An observation of the right conversation or of none, with its source.
pub(super) struct Read<'a> {
    pub reader: &'a Route,
    pub observation: &'a Observation,
    pub journal: JournalPosition,
    /// The carrier waited for a change, so this is as fresh as can be.
    pub pushed: bool,
}

/// What the evidence calls for.
pub(super) enum Decision {
    Wait(Wait),
    CheckSender(String, Plan),
    Submit(String, Box<Attempt>),
    Finish(Verdict),
}

impl Input {
    /// An answer of the wrong kind counts as a failure of the call.
    pub fn of(call: Call, answer: Result<Answer, Cause>) -> Self {
        let failure = |answer: Result<_, Cause>| answer.err().unwrap_or(Reason::HostError.into());
        let carrier = call.carrier;
        match (call.operation, answer) {
            (
                Operation::Observe { window, wait, .. },
                Ok(Answer::Observed(observation, journal)),
            ) => {
                let waited_on = wait.map(|wait| wait.cursor);
                Self::Observed(Observed { carrier, window, waited_on, observation, journal })
            }
            (Operation::Observe { .. }, other) => {
                Self::ReadFailed { carrier, cause: failure(other) }
            }
            (Operation::Describe, Ok(Answer::Described(journal))) => {
                Self::Described { carrier, journal: Ok(journal) }
            }
            (Operation::Describe, other) => {
                Self::Described { carrier, journal: Err(failure(other)) }
            }
            (Operation::Submit(_) | Operation::Seal { .. }, Ok(Answer::Fate(fate))) => {
                Self::Fate(Ok(fate))
            }
            (Operation::Submit(_) | Operation::Seal { .. }, other) => {
                Self::Fate(Err(failure(other)))
            }
            (Operation::Release { .. }, Ok(Answer::Released { fate, released, proof })) => {
                Self::Released { carrier, fate, released, proof }
            }
            (Operation::Release { .. }, other) => Self::Released {
                carrier,
                fate: None,
                released: false,
                proof: failure(other).detail,
            },
        }
    }
}

impl Decision {
    pub fn fail(cause: Cause) -> Self {
        Self::Finish(Verdict::new(State::Failed, cause))
    }
}

impl From<Wait> for Decision {
    fn from(wait: Wait) -> Self {
        Self::Wait(wait)
    }
}

impl Machine<'_> {
    /// Moves on until a call is out, a timer is set, or only another exchange can help.
    pub fn advance(&mut self) {
        loop {
            self.progress.timer = None;
            if self.has_recovered()
                && mem::take(&mut self.progress.recovering)
                && self.exchange.doubt
            {
                self.waive_gap();
                self.handle(Input::Cancel { abandon: true });
            }
            if self.progress.call.is_some() {
                return;
            }
            let before = mem::discriminant(&self.progress.phase);
            self.handle(Input::Advance);
            if mem::discriminant(&self.progress.phase) == before && !self.has_recovered() {
                return;
            }
        }
    }

    pub fn handle(&mut self, input: Input) {
        use Phase::*;
        let now = self.context.now;
        self.progress.phase = match (mem::take(&mut self.progress.phase), input) {
            (Queued | Preparing, Input::Advance) => match self.begin() {
                Some(decision) => self.carry_out(decision, Phase::of(self.exchange), None),
                None if self.exchange.current().is_some() => Phase::of(self.exchange),
                None => self.read(Preparing),
            },
            (phase @ (Preparing | Following { .. }), Input::Observed(observed)) => {
                self.on_observed(phase, observed)
            }
            (phase @ (Preparing | Following { .. }), Input::ReadFailed { carrier, cause }) => {
                self.carry_out(Wait::AnotherReader(carrier, cause).into(), phase, None)
            }

            (CheckingSender(plan), Input::Described { carrier, journal }) => {
                let decision = self.on_described(plan, &carrier, journal);
                self.carry_out(decision, Phase::of(self.exchange), None)
            }

            (Submitting | Following { .. }, Input::Fate(Ok(fate))) => {
                let decision = self.on_fate(fate);
                self.carry_out(decision, Phase::of(self.exchange), None)
            }
            (Submitting, Input::Fate(Err(_))) => {
                self.carry_out(Wait::Arrival.into(), Phase::of(self.exchange), None)
            }

            (phase @ Following { .. }, Input::Advance) => self.read(phase),
            (Following { seal, unanswered }, Input::Fate(Err(_))) => {
                Following { seal: Some(SealRetry::after_failure(seal, now)), unanswered }
            }

            // Only a seal can tell whether an attempt that went unanswered has sent anything.
            (phase @ Cancelling { seal, abandon }, Input::Advance) => {
                match self.unsealed().filter(|_| self.exchange.is_in_flight()) {
                    None => self.finish(Verdict::new(State::Cancelled, Reason::Cancelled.into())),
                    Some(_) if seal.is_some_and(|retry| now < retry.at) => {
                        self.progress.timer = Some(Timer::SealRetry);
                        phase
                    }
                    Some((carrier, seal)) => {
                        self.call(carrier, Operation::Seal { seal, hurry: abandon });
                        phase
                    }
                }
            }
            (phase @ Cancelling { .. }, Input::Fate(Ok(fate))) => {
                self.exchange.record_fate(fate);
                phase
            }
            (Cancelling { abandon: true, .. }, Input::Fate(Err(_))) => {
                self.finish(Verdict::new(State::Cancelled, Reason::Abandoned.into()))
            }
            (Cancelling { seal, abandon }, Input::Fate(Err(cause))) => {
                let seal = Some(SealRetry::after_failure(seal, now));
                self.carry_out(Wait::Seal(cause).into(), Cancelling { seal, abandon }, None)
            }

            (Releasing(verdict), Input::Advance) => match self.next_release() {
                Some((carrier, seal)) => {
                    self.call(carrier, Operation::Release { seal });
                    Releasing(verdict)
                }
                None => {
                    self.end(&verdict);
                    Ended(verdict)
                }
            },
            (Releasing(verdict), Input::Released { carrier, fate, released, proof }) => {
                match self.on_released(carrier, fate, released, proof) {
                    Some(cause) => self.finish(Verdict::new(State::Failed, cause)),
                    None => Releasing(verdict),
                }
            }
            // With a verdict, it is too late for whatever anyone asks.
            (phase @ (Releasing(_) | Ended(_)), _) => phase,

            (phase, Input::Wake) => self.wake(phase),
            (phase, Input::Recover) if self.exchange.state() != State::Uncertain => phase,
            (phase, input @ (Input::Inspect | Input::Recover)) => {
                self.progress.recovering |= matches!(input, Input::Recover);
                self.progress.watch.inspect();
                self.wake(phase)
            }
            (phase, Input::Cancel { abandon }) => {
                let abandon = abandon || matches!(phase, Cancelling { abandon: true, .. });
                self.exchange.cancelling = true;
                self.drop_call();
                self.wake(Cancelling { seal: phase.seal_retry(), abandon })
            }

            // An answer only ever reaches the phase that made its call.
            (
                phase,
                Input::Advance
                | Input::Observed(_)
                | Input::ReadFailed { .. }
                | Input::Described { .. }
                | Input::Fate(_)
                | Input::Released { .. },
            ) => phase,
        };
    }

    /// Returns the next phase, which is `waiting` if the decision is to wait.
    fn carry_out(&mut self, decision: Decision, waiting: Phase, read: Option<&Read>) -> Phase {
        match decision {
            Decision::Wait(wait) => match self.wait(wait, read, waiting.seal_retry()) {
                Ok(()) => waiting,
                Err(cause) => self.finish(Verdict::new(State::Failed, cause)),
            },
            Decision::CheckSender(carrier, plan) => {
                self.progress.watch.read_at_once(self.context.now);
                self.call(carrier, Operation::Describe);
                Phase::CheckingSender(plan)
            }
            Decision::Submit(carrier, attempt) => {
                self.exchange.add_attempt((*attempt).clone());
                self.exchange.add_holder(&carrier);
                self.progress.watch.begin_attempt(self.context.now);
                self.call(carrier, Operation::Submit(attempt));
                Phase::Submitting
            }
            Decision::Finish(verdict) => self.finish(verdict),
        }
    }

    fn finish(&mut self, verdict: Verdict) -> Phase {
        // Whatever ends it, it must not be called unsent.
        if self.may_be_forgotten() {
            self.exchange.never_send();
        }
        self.progress.timer = None;
        Phase::Releasing(verdict)
    }

    /// Reads when that is due. An attempt that went unanswered is sealed first.
    fn read(&mut self, phase: Phase) -> Phase {
        let now = self.context.now;
        // A read could take the hold anew that another exchange is giving up.
        if self.others.any_releasing() {
            return phase;
        }
        if !self.progress.watch.can_read(now) {
            self.progress.timer = Some(Timer::NextRead);
            return phase;
        }
        let may_seal = phase.seal_retry().is_none_or(|retry| retry.at <= now);
        if let Some((carrier, seal)) = self.unsealed()
            && may_seal
            && !self.progress.watch.is_trying_readers()
        {
            self.call(carrier, Operation::Seal { seal, hurry: false });
            return phase;
        }
        let Some(NextRead { carrier, long_poll }) = self.begin_read() else {
            self.progress.timer = Some(Timer::NextRead);
            return self.carry_out(Wait::AnyReader.into(), phase, None);
        };
        let hold = self.exchange.needs_hold();
        if hold {
            self.exchange.add_holder(&carrier);
        }
        self.call(carrier, Operation::Observe { window: self.window(), hold, wait: long_poll });
        phase
    }

    fn on_observed(&mut self, mut phase: Phase, observed: Observed) -> Phase {
        let Observed { carrier, window, waited_on, mut observation, journal } = observed;
        let (now, watch) = (self.context.now, &mut self.progress.watch);
        // A carrier that returns early with nothing new would have us spin.
        if watch.due().since(now).as_secs() > 0 && waited_on == observation.cursor {
            observation.cursor = None;
        }
        let Some(reader) = self.context.route(&carrier) else {
            let wait = Wait::AnotherReader(carrier, Reason::CarrierUnavailable.into());
            return self.carry_out(wait.into(), phase, None);
        };
        let read = Read { reader, observation: &observation, journal, pushed: waited_on.is_some() };
        let decision = match observation.shows(self.exchange.target()) {
            Err(cause) => Wait::Proof(cause).into(),
            Ok(()) => {
                let last_read = watch.record(&observation, now);
                match (&mut phase, window) {
                    (Phase::Following { unanswered, .. }, _) => {
                        self.follow(&read, last_read, unanswered)
                    }
                    (_, Window::From(from)) => self.read_gap(&read, &from),
                    (_, Window::LastTurns(_)) => self.prepare(&read),
                }
            }
        };
        // Reading the gap of a restore can turn up an attempt.
        if phase == Phase::Preparing && self.exchange.current().is_some() {
            phase = Phase::of(self.exchange);
        }
        self.carry_out(decision, phase, Some(&read))
    }

    /// Makes a read or a seal due now, in place of any read that is waiting for a change.
    fn wake(&mut self, phase: Phase) -> Phase {
        let operation = self.progress.call.as_ref().map(|call| &call.operation);
        if matches!(operation, Some(Operation::Observe { wait: Some(_), .. })) {
            self.drop_call();
        }
        self.progress.timer = None;
        self.progress.watch.hurry(self.context.now);
        phase.retry_seal(self.context.now)
    }

    /// Whether the read that `relay lock recover` asked for has been made, or will not be.
    fn has_recovered(&self) -> bool {
        let has_read = !self.progress.watch.is_inspecting() || self.exchange.cancelling;
        self.progress.recovering && has_read
    }

    /// The carrier of an attempt that went unanswered, and how to seal it.
    pub fn unsealed(&self) -> Option<(String, Seal)> {
        let attempt = self.exchange.current().filter(|attempt| attempt.fate.is_none())?;
        Some((attempt.carrier.clone()?, Seal::of(attempt)))
    }

    pub fn ledger(&self) -> Ledger {
        let earlier = self.others.earlier.iter().map(|member| &member.exchange);
        let later = self.others.later.iter().map(|member| &member.exchange);
        let unfinished = earlier.chain([&*self.exchange]).chain(later);
        Ledger::new(&self.memory.past, unfinished, self.context.ledger_capacity)
    }

    fn call(&mut self, carrier: String, operation: Operation) {
        self.last_call.0 += 1;
        let key = self.exchange.key().clone();
        let call = Call { id: *self.last_call, key, carrier, operation };
        self.effects.calls.push(call.clone());
        (self.progress.call, self.progress.timer) = (Some(call), None);
    }

    fn drop_call(&mut self) {
        if let Some(call) = self.progress.call.take() {
            self.effects.calls.retain(|unmade| unmade.id != call.id);
            self.effects.dropped.push(call.id);
        }
    }
}
