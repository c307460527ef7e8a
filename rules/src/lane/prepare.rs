//! From the head of the lane to a recorded attempt.

use super::{
    Operation,
    driver::{Driver, Inspection, Read},
};
use crate::{
    Activity, Attempt, Boundary, Cause, Digest, JournalPosition, Reason, Severity, Time,
    reply::SteerClaim,
    route::{self, Need, Route},
};

/// Where an attempt is to go.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Plan {
    pub boundary: Boundary,
    pub turn: Option<String>,
    pub resend: bool,
    /// The newest message that someone said to the model.
    pub last_request: Option<String>,
}

impl Plan {
    pub fn message(boundary: Boundary, read: &Read) -> Self {
        let last_request = read.observation.last_request().map(|message| message.id.clone());
        Self { boundary, turn: None, resend: false, last_request }
    }

    /// Whether the conversation has not gone on since an attempt was made at `boundary`.
    fn is_still_at(&self, boundary: &Boundary) -> bool {
        self.boundary == *boundary || self.last_request.as_deref() == Some(boundary.id())
    }
}

impl<'a> Driver<'a> {
    /// For an exchange with no live attempt: whether it may read now. If not, it waits or fails.
    pub fn may_begin(&mut self) -> bool {
        let (now, inherited) = (self.context.now, self.exchange.is_inherited());
        let deadline = if inherited { Time(u64::MAX) } else { self.exchange.frozen.send_by };
        if let (Some(stop), false) = (self.exchange.stop.clone(), inherited) {
            self.fail(stop);
        } else if deadline <= now {
            let detail = format!("the send-by time passed while {}", self.exchange.standing);
            self.fail(Reason::SendByPassed.because(detail));
        } else if let (Some(id), false) = (&self.neighbours.original, inherited) {
            let detail = format!("the same text is still unfinished under the id {id}");
            self.fail(Reason::AlreadyAsked.because(detail));
        } else if !self.neighbours.leads {
            self.park(Reason::Queued, deadline);
        } else if self.neighbours.in_flight {
            self.park(Reason::MutationInFlight, deadline);
        } else if inherited || self.may_be_forgotten() {
            self.inherit();
            return true;
        } else if now < self.memory.quiet_until {
            self.park(Reason::MutationInFlight, deadline.min(self.memory.quiet_until));
        } else {
            if self.exchange.blocked_by.take().is_some() {
                self.exchange.standing = Reason::Queued.into();
            }
            return true;
        }
        false
    }

    fn park(&mut self, reason: Reason, until: Time) {
        if self.exchange.is_steer() && self.exchange.turn.is_none() {
            self.exchange.turn = self.neighbours.steered_turn.clone();
        }
        self.stand_behind(reason);
        self.exchange.waiting = None;
        self.run.inspection = Inspection::None;
        self.run.passed_readers.clear();
        self.run.alarm = Some(until);
        self.read_now();
    }

    /// Decides from a read of the conversation's end whether to send.
    pub fn prepare(&mut self, read: &Read) {
        let observation = read.observation;
        // A draft or a missing composer is a sender's concern, and this reader may not be it.
        let obstacle = observation.obstacle.clone().filter(|cause| {
            !matches!(cause.reason, Reason::DraftPresent | Reason::CarrierIncapable)
        });
        let readiness = &self.exchange.frozen.binding.readiness;
        let unready = readiness.check(&read.reader.carrier, observation).err();
        if let Some(cause) = observation.stop().cloned().or(obstacle).or(unready) {
            return self.obstructed(read, cause);
        }

        let plan = match observation.activity {
            _ if self.exchange.is_steer() => self.plan_steer(read),
            Activity::Idle => self.plan_message(read),
            Activity::Generating => return self.await_turn(read, Reason::TargetBusy),
            Activity::Paused => return self.await_turn(read, Reason::Paused),
            Activity::Unknown => Err(Reason::ActivityUnknown.into()),
        };
        match plan {
            // Read again, now holding the target, so that the attempt itself has little to do.
            Ok(Plan { turn, .. }) if turn != self.exchange.turn => {
                self.exchange.turn = turn;
                self.run.passed_readers.clear();
                self.read_now();
            }
            Ok(plan) => {
                self.note(read, "boundary");
                self.send(plan, Some(read));
            }
            Err(cause) if cause.reason == Reason::BoundaryMoved => {
                self.note(read, cause.reason.code());
                self.fail(cause);
            }
            Err(cause) => self.obstructed(read, cause),
        }
    }

    fn plan_message(&self, read: &Read) -> Result<Plan, Cause> {
        let boundary = self.checked(read, read.observation.end())?;
        if self.exchange.frozen.pin.as_ref().is_some_and(|pin| *pin != boundary) {
            return Err(Reason::BoundaryMoved.into());
        }
        Ok(Plan::message(boundary, read))
    }

    fn plan_steer(&self, read: &Read) -> Result<Plan, Cause> {
        let observation = read.observation;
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
        Ok(Plan { turn, ..Plan::message(self.checked(read, boundary)?, read) })
    }

    /// An unsettled message with our text would come after the boundary, and pass for ours.
    pub fn checked(&self, read: &Read, boundary: Option<Boundary>) -> Result<Boundary, Cause> {
        let boundary = boundary.ok_or(Reason::BoundaryNotSeen)?;
        let mut beyond = read.observation.messages().rev().take_while(|it| it.id != boundary.id());
        if beyond.any(|it| it.is_request() && self.exchange.frozen.request.fits(it, true)) {
            return Err(Reason::BoundaryNotSeen.because("the conversation's end has not settled"));
        }
        Ok(boundary)
    }

    /// Picks the sender. One that did not just answer is asked first whether it is there, as an
    /// attempt put to an absent carrier could be neither sent nor sealed.
    pub fn send(&mut self, plan: Plan, read: Option<&Read>) {
        self.run.passed_readers.clear();
        let Some(sender) = self.next_sender() else { return self.no_sender() };
        match read.filter(|read| read.reader.carrier == sender.carrier) {
            Some(read) => self.attempt(plan, sender, read.journal.clone()),
            None => {
                self.run.plan = Some(plan);
                self.call(sender.carrier.clone(), Operation::Describe);
            }
        }
    }

    fn next_sender(&self) -> Option<&'a Route> {
        let passed = |route: &Route| self.run.passed_senders.iter().any(|it| it.0 == route.carrier);
        let need = if self.exchange.is_steer() { Need::Steer } else { Need::Send };
        let candidates =
            route::candidates(self.context.routes, need, &self.exchange.frozen.senders);
        candidates.into_iter().find(|route| !passed(route))
    }

    pub fn on_sender_found(&mut self, carrier: &str, journal: JournalPosition) {
        let sender = self.context.routes.iter().find(|route| route.carrier == carrier);
        match (self.run.plan.take(), sender) {
            (Some(plan), Some(sender)) if !self.run.recovering => {
                self.attempt(plan, sender, journal)
            }
            _ => self.read_now(),
        }
    }

    pub fn pass_sender_over(&mut self, carrier: &str, cause: Cause) {
        self.run.plan = None;
        self.exchange.standing = cause.clone();
        self.run.passed_senders.push((carrier.to_owned(), cause));
        if self.next_sender().is_some() { self.read_now() } else { self.no_sender() }
    }

    fn no_sender(&mut self) {
        let tried = std::mem::take(&mut self.run.passed_senders);
        let senders = &self.exchange.frozen.senders;
        let is_known = |name: &String| self.context.routes.iter().any(|it| it.carrier == *name);
        let cause = match tried.is_empty() && senders.iter().all(is_known) {
            true => Reason::CarrierIncapable.into(),
            false => route::most_telling(tried.into_iter().map(|(_, cause)| cause)),
        };
        if cause.reason.severity() == Severity::Passing {
            self.exchange.standing = cause;
            self.pause("no carrier could send just now");
        } else {
            self.exchange.stop = Some(cause);
            self.read_now();
        }
    }

    /// The only place where an attempt is made.
    fn attempt(&mut self, plan: Plan, sender: &Route, journal: JournalPosition) {
        let (now, frozen) = (self.context.now, self.exchange.frozen.clone());
        // The lane may have moved on while the read was out.
        if self.neighbours.in_flight || now < self.memory.quiet_until || frozen.send_by <= now {
            return self.pause("another send may be in flight");
        }
        // Once the conversation has gone on, a rival has either landed or lost its place.
        let rivals = self.memory.rivals_of(&frozen.request);
        let rivalled = rivals.iter().any(|boundary| plan.is_still_at(boundary));
        if rivalled && !sender.stores_attempt_id {
            let detail = "an earlier attempt with the same text was never seen, and may still land";
            self.exchange.stop = Some(Reason::RivalClaimant.because(detail));
            return self.read_now();
        }
        let attempt = Attempt {
            id: self.next_attempt_id(),
            carrier: Some(sender.carrier.clone()),
            journal,
            at: now,
            boundary: Some(plan.boundary.clone()),
            turn: plan.turn,
            resend: plan.resend,
            stores_id: sender.stores_attempt_id,
            host_trims: sender.trims_edges,
            rivalled,
            earlier: self.memory.message_ids(),
            rivals,
            until: None,
            fate: None,
            seen: None,
        };
        if self.exchange.is_steer() {
            self.memory.add_steer(SteerClaim {
                key: frozen.key.clone(),
                attempt_id: attempt.id.clone(),
                request: frozen.request.clone(),
                stores_id: attempt.stores_id,
                boundary: plan.boundary,
                message_id: None,
            });
        } else {
            self.memory.steers.clear();
        }
        // Most exchanges make one, and then wait long.
        self.exchange.attempts.reserve_exact(1);
        self.exchange.attempts.push(attempt.clone());
        (self.exchange.standing, self.exchange.waiting) = (Reason::Sending.into(), None);
        (self.exchange.doubt, self.exchange.glimpse) = (false, None);
        (self.run.dead_turn, self.run.sealing, self.run.busy_since) = (None, None, None);
        self.read_now();
        self.held_by(&sender.carrier);
        self.call(sender.carrier.clone(), Operation::Submit(Box::new(attempt)));
    }

    pub fn next_attempt_id(&self) -> String {
        self.attempt_id(self.exchange.attempts.len() + 1)
    }

    /// The same after a restore, so that a forgotten attempt can be found at the host.
    pub fn attempt_id(&self, number: usize) -> String {
        let key = self.exchange.key();
        Digest::of_parts(&[self.context.store, &key.caller, &key.id, &number.to_string()]).short()
    }
}
