//! Calls on their way, and what a carrier does when one arrives.

use relay_rules::{
    Answer, Attempt, Call, Cause, Event, Fate, Observation, Operation, Outcome, Reason, Seal, Time,
    Window,
};

use super::{
    Author, Mishap, NATIVE, World,
    carrier::{NAMES, fate},
    host::Pending,
};

#[derive(Clone, Debug, Hash)]
pub struct Flight {
    pub call: Call,
    /// The coordinator still waits for it.
    pub wanted: bool,
    /// When a read that waits for a change gives up.
    deadline: Time,
    /// It was carried out, and this is on its way back.
    pub answer: Option<Result<Answer, Cause>>,
}

impl Flight {
    pub fn carrier(&self) -> usize {
        NAMES.iter().position(|name| *name == self.call.carrier).expect("a known carrier")
    }

    pub fn is_submit(&self) -> bool {
        matches!(self.call.operation, Operation::Submit(_))
    }

    /// Whether it still matters once nobody waits for it.
    fn has_effect(&self) -> bool {
        self.answer.is_none()
            && !matches!(
                self.call.operation,
                Operation::Observe { .. } | Operation::Describe | Operation::Release { seal: None }
            )
    }
}

impl World {
    pub(super) fn dispatch(&mut self, call: Call, wanted: bool) {
        let deadline = match &call.operation {
            Operation::Observe { wait: Some(wait), .. } => self.now + wait.at_most,
            _ => self.now,
        };
        self.flights.push(Flight { call, wanted, deadline, answer: None });
        self.abandon_calls(|_| false);
    }

    pub(super) fn abandon_calls(&mut self, which: impl Fn(&Call) -> bool) {
        self.flights.iter_mut().for_each(|flight| flight.wanted &= !which(&flight.call));
        self.flights.retain(|flight| flight.wanted || flight.has_effect());
    }

    pub(super) fn deadlines(&self) -> impl Iterator<Item = Time> {
        self.flights.iter().map(|flight| flight.deadline).filter(|deadline| self.now < *deadline)
    }

    pub(super) fn is_ready(&self, flight: &Flight) -> bool {
        let Operation::Observe { wait: Some(wait), .. } = &flight.call.operation else {
            return true;
        };
        flight.answer.is_some()
            || flight.deadline <= self.now
            || self.carriers[flight.carrier()].down_until.is_some()
            || wait.cursor != self.cursor()
    }

    fn cursor(&self) -> String {
        let stale = self.carriers[NATIVE].stale.is_some();
        let tampered = self.carriers[NATIVE].tamper.is_some();
        format!("{} {} {stale} {tampered}", self.host.version, self.wall.is_some())
    }

    pub(super) fn hear(&mut self, flight: &Flight, answer: Result<Answer, Cause>) {
        if flight.wanted {
            self.judge_heard(&flight.call, &answer);
            self.step(Event::Answered(flight.call.id, answer));
        }
    }

    pub(super) fn perform(
        &mut self,
        flight: &Flight,
        mishap: Option<Mishap>,
    ) -> Result<Answer, Cause> {
        if let Some(answer) = &flight.answer {
            return answer.clone();
        }
        let at = flight.carrier();
        if self.carriers[at].down_until.is_some() {
            self.carriers[at].suspected = true;
            return Err(Reason::CarrierUnavailable.into());
        }
        let sequence = self.count();
        self.carriers[at].journal.issued.push(sequence);
        let position = self.carriers[at].journal.position();
        Ok(match &flight.call.operation {
            Operation::Describe => Answer::Described(position),
            Operation::Observe { window, hold, .. } => {
                self.carriers[at].holds |= hold;
                Answer::Observed(Box::new(self.observe(at, window)), position)
            }
            Operation::Submit(attempt) => {
                let order = self.index_of(&flight.call.key);
                Answer::Fate(self.submit(at, order, attempt, mishap)?)
            }
            Operation::Seal { seal, .. } => Answer::Fate(self.seal(at, seal)),
            Operation::Release { seal } => {
                self.carriers[at].holds = false;
                let fate = seal.as_ref().map(|seal| self.seal(at, seal));
                Answer::Released { fate, released: true, proof: String::new() }
            }
        })
    }

    fn observe(&self, at: usize, window: &Window) -> Observation {
        let mut observation = match self.wall {
            Some((_, reason)) => {
                Observation { obstacle: Some(reason.into()), ..Default::default() }
            }
            None => self.carriers[at].show(&self.host.turns, window),
        };
        observation.cursor = (at == NATIVE).then(|| self.cursor());
        self.carriers[at].tamper.inspect(|tamper| tamper(&mut observation));
        observation
    }

    fn seal(&mut self, at: usize, seal: &Seal) -> Fate {
        let never = fate(Outcome::NotAccepted, Some(Reason::Sealed));
        let journal = &mut self.carriers[at].journal;
        journal.enter(&seal.attempt_id, &seal.journal, never.clone()).unwrap_or(never)
    }

    fn submit(
        &mut self,
        at: usize,
        order: usize,
        attempt: &Attempt,
        mishap: Option<Mishap>,
    ) -> Result<Fate, Cause> {
        let begun = fate(Outcome::Unknown, Some(Reason::HostError));
        if let Some(known) = self.carriers[at].journal.enter(&attempt.id, &attempt.journal, begun) {
            return Ok(known);
        }
        self.carriers[at].holds = true;
        let fate = match (mishap, self.refusal(attempt)) {
            (Some(Mishap::DiesBefore), _) => return Err(Reason::CarrierUnavailable.into()),
            (Some(Mishap::Refused(reason)), _) | (_, Some(reason)) => {
                fate(Outcome::NotAccepted, Some(reason))
            }
            (_, None) => {
                self.judge_send(order, attempt);
                self.accept(at, order, attempt, mishap);
                if mishap == Some(Mishap::DiesAfter) {
                    return Err(Reason::CarrierUnavailable.into());
                }
                fate(Outcome::Acknowledged, None)
            }
        };
        self.carriers[at].journal.fates.insert(attempt.id.clone(), fate.clone());
        Ok(fate)
    }

    /// The carrier's own last check.
    fn refusal(&self, attempt: &Attempt) -> Option<Reason> {
        let running = self.host.running().map(|turn| &turn.id);
        match &attempt.turn {
            _ if self.wall.is_some() => self.wall.map(|(_, reason)| reason),
            Some(turn) => (running != Some(turn)).then_some(Reason::NotGenerating),
            None if running.is_some() => Some(Reason::TargetBusy),
            None => (attempt.boundary != Some(self.host.end())).then_some(Reason::BoundaryMoved),
        }
    }

    fn accept(&mut self, at: usize, index: usize, attempt: &Attempt, mishap: Option<Mishap>) {
        let (id, text) = match at {
            NATIVE => (attempt.id.clone(), self.orders[index].text),
            _ => (String::new(), self.orders[index].text.trim()),
        };
        let author = Author::Order { index, attempt: id };
        match mishap {
            Some(Mishap::Lost) => {}
            Some(Mishap::Lags(lag)) => {
                let (text, turn) = (text.into(), attempt.turn.clone());
                self.host.pending.push(Pending { author, text, turn, at: self.now + lag });
            }
            Some(Mishap::Raced) => {
                self.host.say(Author::Stranger, "me first");
                self.host.say(author, text);
            }
            _ => self.host.say(author, text),
        }
    }
}
