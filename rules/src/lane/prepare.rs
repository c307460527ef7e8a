//! From the queue to a plan: whether it is this exchange's turn, and where its message is to go.

use super::{
    machine::{Decision, Machine, Read},
    member::Timer,
    wait::Wait,
};
use crate::{Activity, Boundary, Cause, Observation, Reason, Window, limits};

/// Where an attempt is to go.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Plan {
    pub boundary: Boundary,
    pub turn: Option<String>,
    pub resend: bool,
    /// The carrier that made the read that the boundary comes from.
    pub reader: String,
    /// The ids of the settled requests in that read.
    pub requests: Vec<String>,
}

impl Plan {
    pub fn message(boundary: Boundary, read: &Read) -> Self {
        let requests = read.observation.messages().filter(|it| it.is_request() && !it.provisional);
        let requests = requests.map(|message| message.id.clone()).collect();
        Self { boundary, turn: None, resend: false, reader: read.reader.carrier.clone(), requests }
    }

    /// Whether nobody has said anything since an attempt was made at `boundary`.
    pub fn is_still_at(&self, boundary: &Boundary) -> bool {
        self.boundary == *boundary || self.requests.last().is_some_and(|id| id == boundary.id())
    }
}

impl Machine<'_> {
    /// For an exchange with no attempt that counts. `None` if it may read now.
    pub fn begin(&mut self) -> Option<Decision> {
        let (now, exchange) = (self.context.now, &mut *self.exchange);
        let inherited = exchange.is_inherited();
        let gives_way = exchange.frozen.unless_already_asked && !inherited;
        if let (Some(stop), false) = (&exchange.stop, inherited) {
            return Some(Decision::fail(stop.clone()));
        }
        if exchange.send_by() <= now {
            let detail = format!("the send-by time passed while {}", exchange.standing);
            return Some(Decision::fail(Reason::SendByPassed.because(detail)));
        }
        if gives_way && let Some(original) = self.others.original_of(exchange) {
            let id = &original.key().id;
            let detail = format!("the same text is still unfinished under the id {id}");
            return Some(Decision::fail(Reason::AlreadyAsked.because(detail)));
        }

        let in_flight = self.others.in_flight();
        let wait = if !self.others.let_lead(exchange) {
            Wait::Lane(Reason::Queued, Timer::SendBy)
        } else if in_flight.is_some() {
            Wait::Lane(Reason::MutationInFlight, Timer::SendBy)
        } else if inherited || self.may_be_forgotten() {
            return self.inherit();
        } else if now < self.memory.quiet_until {
            Wait::Lane(Reason::MutationInFlight, Timer::QuietPeriod)
        } else {
            if self.exchange.blocked_by.take().is_some() {
                self.exchange.standing = Reason::Queued.into();
            }
            return None;
        };
        // A steer that waits behind another is meant for the same turn.
        if self.exchange.is_steer() && self.exchange.turn.is_none() {
            self.exchange.turn = in_flight.and_then(|other| other.current()?.turn.clone());
        }
        Some(wait.into())
    }

    /// The part of the conversation that the next read is to show.
    pub fn window(&self) -> Window {
        match self.exchange.current().map(|attempt| attempt.boundary.clone()) {
            Some(Some(boundary)) => Window::From(boundary),
            Some(None) => Window::LastTurns(limits::ADOPTION_TURNS),
            // A running turn may have no settled message yet to serve as a steer's boundary.
            None => (self.unread_gap().map(Window::From))
                .unwrap_or(Window::LastTurns(if self.exchange.is_steer() { 2 } else { 1 })),
        }
    }

    /// Decides from a read of the conversation's end whether to send.
    pub fn prepare(&mut self, read: &Read) -> Decision {
        let observation = read.observation;
        // A draft or a missing composer is a sender's concern, and this reader may not be it.
        let obstacle = observation.obstacle.clone().filter(|cause| {
            !matches!(cause.reason, Reason::DraftPresent | Reason::CarrierIncapable)
        });
        let readiness = &self.exchange.frozen.binding.readiness;
        let unready = readiness.check(&read.reader.carrier, observation).err();
        if let Some(cause) = observation.stop().cloned().or(obstacle).or(unready) {
            return Wait::Proof(cause).into();
        }

        let plan = match observation.activity {
            _ if self.exchange.is_steer() => self.plan_steer(read),
            Activity::Idle => self.plan_message(read),
            Activity::Generating => return Wait::Turn(Reason::TargetBusy.into()).into(),
            Activity::Paused => return Wait::Turn(Reason::Paused.into()).into(),
            Activity::Unknown => Err(Reason::ActivityUnknown.into()),
        };
        match plan {
            // Read again, now holding the target, so that the attempt itself has little to do.
            Ok(Plan { turn, .. }) if turn != self.exchange.turn => {
                self.exchange.turn = turn;
                Wait::FreshRead.into()
            }
            Ok(plan) => {
                self.note(Some(read), "boundary");
                self.send(plan, Some(read))
            }
            Err(cause) if cause.reason == Reason::BoundaryMoved => {
                self.note(Some(read), cause.reason.code());
                Decision::fail(cause)
            }
            Err(cause) => Wait::Proof(cause).into(),
        }
    }

    fn plan_message(&self, read: &Read) -> Result<Plan, Cause> {
        let boundary = self.settled(read.observation, read.observation.end())?;
        if self.exchange.frozen.pin.as_ref().is_some_and(|pin| *pin != boundary) {
            return Err(Reason::BoundaryMoved.into());
        }
        Ok(Plan::message(boundary, read))
    }

    fn plan_steer(&self, read: &Read) -> Result<Plan, Cause> {
        let observation = read.observation;
        if observation.activity == Activity::Paused {
            let detail = "the turn takes no steer while it waits for a person; `relay read` shows what it asks";
            return Err(Reason::NotGenerating.because(detail));
        }
        let running = observation.turns.last().filter(|turn| turn.ended().is_none());
        let running = running.filter(|_| observation.activity == Activity::Generating);
        let turn = Some(running.ok_or(Reason::NotGenerating)?.id.clone());
        // Words meant for one turn must not reach the next.
        if self.exchange.turn.is_some() && self.exchange.turn != turn {
            return Err(Reason::NotGenerating.because("the turn to steer has ended"));
        }
        // An assistant's message may be dropped by the steer itself, so it is no boundary.
        let request = observation.last_request().map(|it| Boundary::After(it.id.clone()));
        let boundary = request.filter(|_| !observation.cut_off).or_else(|| observation.end());
        Ok(Plan { turn, ..Plan::message(self.settled(observation, boundary)?, read) })
    }

    /// An unsettled message with our text would come after the boundary, and pass for ours.
    pub fn settled(
        &self,
        observation: &Observation,
        boundary: Option<Boundary>,
    ) -> Result<Boundary, Cause> {
        let boundary = boundary.ok_or(Reason::BoundaryNotSeen)?;
        let mut beyond = observation.messages().rev().take_while(|it| it.id != boundary.id());
        if beyond.any(|it| it.is_request() && self.exchange.frozen.request.fits(it, true)) {
            return Err(Reason::BoundaryNotSeen.because("the conversation's end has not settled"));
        }
        Ok(boundary)
    }
}
