//! One exchange's next move.

use std::time::Duration;

use super::{
    Answer, Call, CallId, Context, Effects, Memory, Operation, Seal, Wait, finish::Verdict,
    prepare::Plan,
};
use crate::{
    Activity, Cause, Exchange, JournalPosition, Note, Observation, Reason, Resend, State, Time,
    TurnEnd, Window, limits,
    route::{self, Need, Route},
};

const NOTES: usize = 200;

/// What is known of an exchange only while the process lives. Losing it costs a read, no more.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Run {
    /// The one call that is out.
    pub call: Option<Call>,
    pub alarm: Option<Time>,
    /// When to read next; with a cursor, how long that read may wait.
    pub due: Time,
    /// A carrier, and what it gave to wait on.
    pub cursor: Option<(String, String)>,
    /// The readers that could not help in this round, and why.
    pub passed_readers: Vec<(String, Cause)>,
    pub passed_senders: Vec<(String, Cause)>,
    pub observed: Option<(Time, Activity)>,
    /// What the last read showed a person being asked.
    pub pending_prompt: String,
    pub lacking_since: Option<Time>,
    pub busy_since: Option<Time>,
    pub unsettled_since: Option<Time>,
    /// When sealing first failed, and when to try again.
    pub sealing: Option<(Time, Time)>,
    /// A send that waits to hear whether its sender is there.
    pub plan: Option<Plan>,
    /// The turn that the last read showed to have ended without a reply.
    pub dead_turn: Option<(String, TurnEnd)>,
    /// The length of the answer at the last read.
    pub written: usize,
    pub inspection: Inspection,
    pub abandon: bool,
    /// It is to be abandoned, unless the inspection under way resolves its doubt.
    pub recovering: bool,
    pub verdict: Option<Verdict>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) enum Inspection {
    #[default]
    None,
    Wanted,
    Reading,
}

/// What the rest of the lane means for one exchange.
pub(super) struct Neighbours {
    /// It is this exchange's turn.
    pub leads: bool,
    /// The uncertain exchange that holds the lane.
    pub blocker: Option<String>,
    /// Another's attempt has not been seen yet.
    pub in_flight: bool,
    /// The turn that such an attempt steers.
    pub steered_turn: Option<String>,
    /// The earlier exchange with the same request that this one is to give way to.
    pub original: Option<String>,
    /// Another is letting go of the target.
    pub finishing: bool,
    /// Another that still needs the target held.
    pub heir: Option<String>,
}

pub(super) struct Driver<'a> {
    pub exchange: &'a mut Exchange,
    pub run: &'a mut Run,
    pub memory: &'a mut Memory,
    pub neighbours: Neighbours,
    pub context: &'a Context<'a>,
    pub last_call: &'a mut CallId,
    pub effects: &'a mut Effects,
    /// The holds that pass to the heir.
    pub bequest: Vec<String>,
}

/// An observation with its source.
pub(super) struct Read<'a> {
    pub reader: &'a Route,
    pub observation: &'a Observation,
    pub journal: JournalPosition,
    /// The carrier waited for a change, so this is as fresh as can be.
    pub pushed: bool,
}

impl Run {
    /// A reply that was being polled for keeps its planned check. Anything else is read at once.
    pub fn resume(exchange: &Exchange) -> Self {
        let waiting = exchange.waiting.as_ref();
        let planned = waiting.filter(|it| it.estimate.is_some() && !exchange.cancelling);
        let planned = planned.filter(|_| exchange.state() == State::Awaiting);
        Self {
            due: planned.map_or_else(Time::default, |waiting| waiting.next_check),
            observed: waiting.and_then(|waiting| waiting.observed),
            ..Self::default()
        }
    }

    /// Takes a span in which nothing could be read out of the time that a proof has been lacking.
    pub fn skip(&mut self, asleep: Duration, now: Time) {
        self.lacking_since = self.lacking_since.map(|since| now.min(since + asleep));
    }
}

impl<'a> Driver<'a> {
    /// Makes the next call, or sets the alarm for it.
    pub fn act(&mut self) {
        self.run.alarm = None;
        self.conclude_recovery();
        if self.run.call.is_some() {
            return;
        }
        if self.run.verdict.is_none() && self.exchange.cancelling {
            self.go_on_cancelling();
        } else if self.run.verdict.is_none() && self.exchange.current().is_none() {
            if self.may_begin() {
                self.look();
            }
        } else if self.run.verdict.is_none() {
            self.look();
        }
        if self.run.verdict.is_some() {
            self.let_go();
        }
    }

    /// Reads when that is due. An attempt that was never answered for is sealed first.
    fn look(&mut self) {
        let now = self.context.now;
        if self.neighbours.finishing {
            return;
        }
        let in_round = !self.run.passed_readers.is_empty();
        if now < self.run.due && self.run.cursor.is_none() && !in_round {
            self.run.alarm = Some(self.run.due);
            return;
        }
        let seal_due = self.run.sealing.is_none_or(|(_, retry)| retry <= now);
        if let (Some((carrier, seal)), true) = (self.unsealed(), seal_due && !in_round) {
            return self.call(carrier, Operation::Seal { seal, hurry: false });
        }

        let (carrier, wait) = match self.run.cursor.take() {
            Some((carrier, cursor)) if now < self.run.due => {
                (carrier, Some(Wait { cursor, at_most: self.run.due.since(now) }))
            }
            _ => match self.next_reader() {
                Some(reader) => (reader.carrier.clone(), None),
                None => {
                    self.end_round(None);
                    let next = if self.run.recovering { now } else { self.run.due };
                    self.run.alarm = Some(next);
                    return;
                }
            },
        };
        if self.run.inspection == Inspection::Wanted {
            self.run.inspection = Inspection::Reading;
        }
        let hold = self.needs_hold();
        if hold {
            self.held_by(&carrier);
        }
        self.call(carrier, Operation::Observe { window: self.window(), hold, wait });
    }

    fn window(&self) -> Window {
        match self.exchange.current().map(|attempt| attempt.boundary.clone()) {
            Some(Some(boundary)) => Window::From(boundary),
            Some(None) => Window::LastTurns(limits::ADOPTION_TURNS),
            // A running turn may have no settled message yet to serve as a steer's boundary.
            None => (self.unread_gap().map(Window::From))
                .unwrap_or(Window::LastTurns(if self.exchange.is_steer() { 2 } else { 1 })),
        }
    }

    /// An exchange that will never send has no business with the host's lock. Nor has a steer
    /// until it has found a running turn, as taking the lock can set one off.
    pub fn needs_hold(&self) -> bool {
        let frozen = &self.exchange.frozen;
        let looking = self.exchange.is_steer() && self.exchange.turn.is_none();
        !looking
            && !self.exchange.lapsed
            && (frozen.adoption.is_none() || frozen.resend == Resend::Once)
    }

    pub fn on_answer(&mut self, answer: Result<Answer, Cause>) {
        let Some(Call { carrier, operation, .. }) = self.run.call.take() else { return };
        match (operation, answer) {
            (
                Operation::Observe { window, wait, .. },
                Ok(Answer::Observed(mut observation, journal)),
            ) => {
                // A carrier that returns early with nothing new would have us spin.
                let early = self.run.due.since(self.context.now).as_secs() > 0;
                let waited_on = wait.as_ref().map(|wait| &wait.cursor);
                if early && waited_on == observation.cursor.as_ref() {
                    observation.cursor = None;
                }
                let known = self.context.routes.iter().find(|route| route.carrier == carrier);
                match known {
                    Some(reader) => {
                        let pushed = wait.is_some();
                        let read = Read { reader, observation: &observation, journal, pushed };
                        self.on_read(&read, &window);
                    }
                    None => self.pass_over(&carrier, Reason::CarrierUnavailable.into(), None),
                }
            }
            (Operation::Describe, Ok(Answer::Described(journal))) => {
                self.on_sender_found(&carrier, journal);
            }
            (Operation::Submit(_) | Operation::Seal { .. }, Ok(Answer::Fate(fate))) => {
                self.on_fate(fate);
            }
            (Operation::Release { .. }, Ok(Answer::Released { fate, released, proof })) => {
                self.on_released(carrier, fate, released, proof);
            }
            (operation, answer) => {
                let cause = answer.err().unwrap_or_else(|| Reason::HostError.into());
                match operation {
                    Operation::Observe { .. } => self.pass_over(&carrier, cause, None),
                    Operation::Describe => self.pass_sender_over(&carrier, cause),
                    Operation::Submit(_) => self.run.lacking_since = Some(self.context.now),
                    Operation::Seal { .. } => self.on_seal_failed(cause),
                    Operation::Release { .. } => {
                        self.on_released(carrier, None, false, cause.detail)
                    }
                }
            }
        }
    }

    fn on_read(&mut self, read: &Read, window: &Window) {
        if let Err(cause) = read.observation.shows(self.exchange.target()) {
            return self.obstructed(read, cause);
        }
        let previous = self.run.observed.replace((self.context.now, read.observation.activity));
        self.run.pending_prompt.clone_from(&read.observation.pending_prompt);
        if self.exchange.current().is_some() {
            self.follow(read, previous.map(|(at, _)| at));
        } else if let Window::From(from) = window {
            self.read_gap(read, from);
        } else {
            self.prepare(read);
        }
    }

    pub fn inspect(&mut self) {
        if self.run.verdict.is_none() {
            self.run.inspection = Inspection::Wanted;
            self.wake();
        }
    }

    /// Makes a read due now, in place of any that is waiting for a change.
    pub fn wake(&mut self) {
        if let Some(Call { operation: Operation::Observe { wait: Some(_), .. }, .. }) =
            self.run.call
        {
            self.drop_call();
        }
        self.run.sealing = self.run.sealing.map(|(since, _)| (since, self.context.now));
        self.run.alarm = None;
        self.read_now();
    }

    pub fn read_now(&mut self) {
        (self.run.due, self.run.cursor) = (self.context.now, None);
    }

    pub fn next_reader(&self) -> Option<&'a Route> {
        let passed = |route: &Route| self.run.passed_readers.iter().any(|it| it.0 == route.carrier);
        let readers = &self.exchange.frozen.readers;
        let candidates = route::candidates(self.context.routes, Need::Observe, readers);
        candidates.into_iter().find(|route| !passed(route))
    }

    /// The carrier of an attempt that nobody has answered for, and how to seal it.
    pub fn unsealed(&self) -> Option<(String, Seal)> {
        let attempt = self.exchange.current().filter(|attempt| attempt.fate.is_none())?;
        Some((attempt.carrier.clone()?, Seal::of(attempt)))
    }

    pub fn held_by(&mut self, carrier: &str) {
        if !self.exchange.holders.iter().any(|holder| holder == carrier) {
            self.exchange.holders.push(carrier.to_owned());
        }
    }

    pub fn call(&mut self, carrier: String, operation: Operation) {
        self.last_call.0 += 1;
        let key = self.exchange.key().clone();
        let call = Call { id: *self.last_call, key, carrier, operation };
        self.effects.calls.push(call.clone());
        (self.run.call, self.run.alarm) = (Some(call), None);
    }

    pub fn drop_call(&mut self) {
        if let Some(call) = self.run.call.take() {
            self.effects.calls.retain(|unmade| unmade.id != call.id);
            self.effects.dropped.push(call.id);
        }
    }

    /// Adds to the evidence. A finding that only repeats the one before it adds nothing.
    pub fn note(&mut self, read: &Read, outcome: &str) {
        let (notes, carrier) = (&mut self.exchange.notes, &read.reader.carrier);
        let last = notes.iter().rfind(|note| note.carrier == *carrier);
        if last.is_some_and(|note| note.outcome == outcome) {
            return;
        }
        if notes.len() == NOTES {
            notes.remove(NOTES / 2);
        }
        notes.push(Note {
            carrier: carrier.clone(),
            at: self.context.now,
            outcome: outcome.to_owned(),
            agent_reported: read.observation.is_agent_reported(),
        });
    }
}
