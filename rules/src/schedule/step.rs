//! A schedule's next move: when to look, what to send, and what follows from a send.

use std::time::Duration;

use super::{Checkpoint, Flight, LONGEST_RETRY_GAP, Phase, Schedule};
use crate::{
    Activity, Cause, Delivery, Digest, Exchange, Observation, Reason, State, SteerReason, Time,
    pace,
};

const KEPT_CHECKPOINTS: usize = 50;
/// A worker that is still busy this long after a checkpoint is doing more than reporting.
const REPORTING_TIME: Duration = Duration::from_secs(60);

/// What to do next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// Start this exchange, wait until [`has_left`] holds, and call [`Schedule::landed`].
    Send(Flight),
    /// Read the last turn, and call [`Schedule::looked`].
    Look,
    /// Read after this message, and call [`Schedule::reported`].
    Report { after: String },
    /// Nothing is due before this time.
    Sleep(Time),
    /// Nothing will ever be due.
    Done,
}

/// Whether a flight's exchange has got far enough for the schedule to go on.
pub fn has_left(exchange: &Exchange) -> bool {
    !matches!(exchange.state(), State::Queued | State::Sending)
}

impl Schedule {
    pub fn next(&mut self, now: Time) -> Step {
        if self.settings.end <= now {
            self.stop();
        }
        if self.phase != Phase::Ended && self.next_due <= now {
            // However many fell due during an outage, they are one intent.
            self.routine_waiting = true;
            self.next_due = now + self.interval(now);
        }
        if let Some(flight) = &self.flight {
            return Step::Send(flight.clone());
        }
        let wanted = self.routine_waiting || !self.corrections.is_empty();
        let look = wanted.then(|| self.retry.map_or(now, |(_, at)| at));
        let report = self.open_report().and_then(|checkpoint| checkpoint.message_id.clone());
        if look.is_some_and(|at| at <= now) {
            return Step::Look;
        }
        if let Some(after) = report.clone().filter(|_| self.next_report <= now) {
            return Step::Report { after };
        }
        let due = (self.phase != Phase::Ended).then(|| self.next_due.min(self.settings.end));
        let times = [look, due, report.map(|_| self.next_report)];
        times.into_iter().flatten().min().map_or(Step::Done, Step::Sleep)
    }

    pub fn looked(&mut self, seen: Result<&Observation, Reason>, now: Time) {
        let seen = match seen.map(|seen| (seen, seen.stop())) {
            Ok((seen, None)) => seen,
            Ok((_, Some(&Cause { reason, .. }))) | Err(reason) => return self.held_up(reason, now),
        };
        let last_request = seen.last_request().map(|message| message.id.clone());
        let since_routine = self.last_routine.map_or(Duration::MAX, |at| now.since(at));
        if let Phase::Resting { last_request: rested_at } = &self.phase {
            let working = seen.activity == Activity::Generating && since_routine >= REPORTING_TIME;
            if working || *rested_at != last_request {
                self.phase = Phase::Running;
            } else {
                self.routine_waiting = false;
            }
        }

        let (reason, text) = match self.corrections.first() {
            Some(text) => (SteerReason::Corrective, text.clone()),
            None if self.routine_waiting && now < self.settings.end => {
                (SteerReason::Checkpoint, self.settings.text.clone())
            }
            None => return self.retry = None,
        };
        let pin = match (seen.activity, seen.end()) {
            // A look takes no lock, without which a dead turn cannot be told from a running one.
            // The lane takes it, and sends only if the target is idle and still ends here.
            (Activity::Idle | Activity::Unknown, Some(end)) => Some(end),
            (Activity::Generating, _) => None,
            (Activity::Paused, _) => return self.held_up(Reason::Paused, now),
            _ => return self.held_up(Reason::ActivityUnknown, now),
        };
        let floor_left = self.settings.floor.saturating_sub(since_routine);
        if pin.is_none() && reason == SteerReason::Checkpoint && !floor_left.is_zero() {
            // Looking sooner than the floor finds a target that has gone idle meanwhile.
            self.held_up(Reason::TargetBusy, now);
            self.retry = self.retry.map(|(since, at)| (since, at.min(now + floor_left)));
            return;
        }
        self.tries += 1;
        let run = Digest::of_parts(&[&self.binding, &self.created.0.to_string()]).short();
        let exchange_id = format!("checkpoint:{run:.12}:{}", self.tries);
        self.flight = Some(Flight { exchange_id, reason, text, pin, at: now, last_request });
    }

    /// Takes the flight's exchange, or the reason why it was refused before it was frozen.
    pub fn landed(&mut self, exchange: Result<&Exchange, Reason>, now: Time) {
        let Some(flight) = self.flight.take() else { return };
        let exchange = match exchange {
            Ok(exchange) if exchange.delivery() != Delivery::NotSent => exchange,
            Ok(exchange) => return self.held_up(exchange.standing.reason, now),
            Err(reason) => return self.held_up(reason, now),
        };
        let message_id = exchange.sighting().map(|seen| seen.message_id.clone());
        match flight.reason {
            SteerReason::Corrective => {
                drop(self.corrections.drain(..1.min(self.corrections.len())))
            }
            SteerReason::Checkpoint => {
                (self.routine_waiting, self.last_routine) = (false, Some(now));
                if flight.pin.is_some()
                    && !self.settings.keep_prodding
                    && self.phase != Phase::Ended
                {
                    let last_request = message_id.clone().or(flight.last_request);
                    self.phase = Phase::Resting { last_request };
                }
            }
        }
        (self.retry, self.reason, self.next_report) = (None, None, now);
        let number = self.checkpoints.last().map_or(1, |last| last.number + 1);
        self.checkpoints.drain(..(self.checkpoints.len() + 1).saturating_sub(KEPT_CHECKPOINTS));
        self.checkpoints.push(Checkpoint {
            number,
            reason: flight.reason,
            exchange_id: flight.exchange_id,
            steered: flight.pin.is_none(),
            delivery: exchange.delivery(),
            at: flight.at,
            message_id,
            report: Vec::new(),
            report_complete: false,
            pruned: false,
        });
    }

    /// Catches up with the exchange of a checkpoint that had not been seen when it landed.
    pub fn refresh(&mut self, exchange: &Exchange) {
        let id = &exchange.key().id;
        if let Some(checkpoint) = self.checkpoints.iter_mut().find(|it| it.exchange_id == *id) {
            checkpoint.delivery = exchange.delivery();
            checkpoint.message_id = exchange.sighting().map(|seen| seen.message_id.clone());
        }
    }

    /// The intent provably did not go out, so it is kept.
    fn held_up(&mut self, reason: Reason, now: Time) {
        let since = self.retry.map_or(now, |(since, _)| since);
        let gap = pace::patience(now.since(since), LONGEST_RETRY_GAP).max(Duration::from_secs(1));
        (self.retry, self.reason) = (Some((since, now + gap)), Some(reason));
    }
}
