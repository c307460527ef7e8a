//! Checkpoint schedules: durable intents to ask a worker for progress, or to correct it.
//!
//! A schedule sends nothing itself. It names an exchange to start, and is told how that went.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{
    Activity, Boundary, Cause, Delivery, Digest, Exchange, Observation, Reason, Role, State,
    SteerReason, Target, TextForm, Time, limits, pace,
};

pub const DEFAULT_TEXT: &str = "\
Checkpoint. Report briefly, then carry on with the task until it is complete. Do not stop or wait \
for an answer.
1. Commits since your last report
2. What is finished
3. What you are working on now
4. What remains
5. Blockers
6. Contracts (interfaces, formats, promises) that you added or changed";

const KEPT_CHECKPOINTS: usize = 50;
const WAITING_CORRECTIONS: usize = 100;
const CORRECTION_KEYS: usize = 10_000;
const LONGEST_RETRY_GAP: Duration = Duration::from_secs(300);
const LONGEST_REPORT_GAP: Duration = Duration::from_secs(30);
/// How long a report is kept open for a host that cannot be reached.
const LONGEST_OUTAGE: Duration = Duration::from_secs(86_400);
/// A worker that is still busy this long after a checkpoint is doing more than reporting.
const REPORTING_TIME: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    pub text: String,
    pub interval_min: Duration,
    pub interval_max: Duration,
    pub floor: Duration,
    pub keep_prodding: bool,
    pub end: Time,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Schedule {
    pub binding: String,
    pub target: Target,
    pub caller: String,
    pub settings: Settings,
    pub revision: u64,
    pub phase: Phase,
    pub next_due: Time,
    pub routine_waiting: bool,
    /// The texts that wait to go out, oldest first.
    pub corrections: Vec<String>,
    /// What last kept an intent from going out.
    pub reason: Option<Reason>,
    pub checkpoints: Vec<Checkpoint>,
    created: Time,
    correction_keys: BTreeMap<String, Digest>,
    /// The latest time at which the last routine checkpoint can have gone out.
    last_routine: Option<Time>,
    tries: u64,
    flight: Option<Flight>,
    /// Since when intents have been held up, and when to look again.
    retry: Option<(Time, Time)>,
    next_report: Time,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Running,
    /// Until a request other than this one appears, or the worker keeps going.
    Resting {
        last_request: Option<String>,
    },
    Ended,
}

/// An intent on its way. It is stored before its exchange is started, so the id is used once.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Flight {
    pub exchange_id: String,
    pub reason: SteerReason,
    pub text: String,
    /// Where an idle target ended, for an ordinary message; `None` for a steer.
    pub pin: Option<Boundary>,
    pub at: Time,
    last_request: Option<String>,
}

/// An intent that went out, or may have.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub number: u64,
    pub reason: SteerReason,
    pub exchange_id: String,
    pub steered: bool,
    pub delivery: Delivery,
    pub at: Time,
    pub message_id: Option<String>,
    pub report: Vec<Line>,
    pub report_complete: bool,
}

/// One of the assistant's messages in a report.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Line {
    pub id: String,
    pub turn_id: String,
    pub text: String,
    pub form: TextForm,
    pub commentary: bool,
    pub cut_off: bool,
}

/// What to do next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// Start this exchange, wait until [`has_left`] holds, and call [`Schedule::landed`].
    Send(Flight),
    /// Read the last turn, and call [`Schedule::looked`].
    Look,
    /// Read after this message, and call [`Schedule::reported`].
    Report {
        after: String,
    },
    Sleep(Time),
    Done,
}

/// Whether a flight's exchange has got far enough for the schedule to go on.
pub fn has_left(exchange: &Exchange) -> bool {
    !matches!(exchange.state(), State::Queued | State::Sending)
}

impl Schedule {
    pub fn new(
        binding: String,
        target: Target,
        caller: String,
        settings: Settings,
        now: Time,
    ) -> Self {
        let mut schedule = Self {
            binding,
            target,
            caller,
            settings,
            revision: 0,
            phase: Phase::Running,
            next_due: now,
            routine_waiting: false,
            corrections: Vec::new(),
            reason: None,
            checkpoints: Vec::new(),
            created: now,
            correction_keys: BTreeMap::new(),
            last_routine: None,
            tries: 0,
            flight: None,
            retry: None,
            next_report: now,
        };
        schedule.next_due = now + schedule.interval(now);
        schedule
    }

    /// Starting again with the same times leaves the next checkpoint where it is.
    pub fn restart(&mut self, settings: Settings, now: Time) {
        let times = |it: &Settings| (it.interval_min, it.interval_max);
        let keeps_time = self.phase != Phase::Ended && times(&self.settings) == times(&settings);
        if settings.keep_prodding {
            self.phase = Phase::Running;
        }
        self.settings = settings;
        if !keeps_time {
            (self.phase, self.next_due) = (Phase::Running, now + self.interval(now));
        }
    }

    pub fn correct(&mut self, key: &str, text: String) -> Result<(), Cause> {
        let digest = Digest::of(&text);
        match self.correction_keys.get(key) {
            Some(known) if *known == digest => return Ok(()),
            Some(_) => return Err(Reason::IdConflict.because(format!("key {key} has other text"))),
            None if self.phase == Phase::Ended => return Err(Reason::ScheduleNotFound.into()),
            None => {}
        }
        if self.corrections.len() >= WAITING_CORRECTIONS
            || self.correction_keys.len() >= CORRECTION_KEYS
        {
            return Err(Reason::LaneFull.because(format!(
                "a schedule takes {CORRECTION_KEYS} corrections, and {WAITING_CORRECTIONS} at a time"
            )));
        }
        self.correction_keys.insert(key.to_owned(), digest);
        self.corrections.push(text);
        self.retry = None;
        Ok(())
    }

    /// Ends the routine checkpoints. Corrections still go out.
    pub fn stop(&mut self) {
        (self.phase, self.routine_waiting) = (Phase::Ended, false);
    }

    /// Ends it altogether, as nothing may be sent for it any more.
    pub fn abort(&mut self, reason: Reason) {
        self.stop();
        (self.flight, self.reason) = (None, Some(reason));
        self.corrections.clear();
        self.checkpoints.iter_mut().for_each(|checkpoint| checkpoint.report_complete = true);
    }

    pub fn is_done(&self) -> bool {
        self.phase == Phase::Ended
            && self.flight.is_none()
            && self.corrections.is_empty()
            && self.open_report().is_none()
    }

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

    /// Takes a read of what follows the message `after`, or the reason why there is none.
    pub fn reported(&mut self, after: &str, seen: Result<&Observation, Reason>, now: Time) {
        let overdue = self.settings.interval_max.max(LONGEST_RETRY_GAP);
        let is_it = |it: &&mut Checkpoint| it.message_id.as_deref() == Some(after);
        let Some(checkpoint) = self.checkpoints.iter_mut().find(is_it) else { return };
        // A report that will never be whole must not keep later ones waiting.
        let patience = match seen {
            Ok(seen) if seen.boundary_seen && !seen.cut_off => {
                (checkpoint.report, checkpoint.report_complete) = report(seen);
                if seen.activity == Activity::Unknown { overdue } else { Duration::MAX }
            }
            Ok(_) | Err(Reason::BoundaryNotSeen | Reason::TargetNotFound) => overdue,
            Err(_) => overdue.max(LONGEST_OUTAGE),
        };
        checkpoint.report_complete |= now.since(checkpoint.at) > patience;
        self.next_report = match checkpoint.report_complete {
            true => now,
            false => now + pace::patience(now.since(checkpoint.at), LONGEST_REPORT_GAP),
        };
    }

    fn open_report(&self) -> Option<&Checkpoint> {
        self.checkpoints.iter().find(|it| it.message_id.is_some() && !it.report_complete)
    }

    /// The intent provably did not go out, so it is kept.
    fn held_up(&mut self, reason: Reason, now: Time) {
        let since = self.retry.map_or(now, |(since, _)| since);
        let gap = pace::patience(now.since(since), LONGEST_RETRY_GAP).max(Duration::from_secs(1));
        (self.retry, self.reason) = (Some((since, now + gap)), Some(reason));
    }

    fn interval(&self, now: Time) -> Duration {
        let Settings { interval_min, interval_max, .. } = self.settings;
        let spread = interval_max.saturating_sub(interval_min).as_millis() as u64;
        let jitter =
            Digest::of_parts(&[&self.binding, &now.0.to_string()]).below(spread.saturating_add(1));
        interval_min.saturating_add(Duration::from_millis(jitter))
    }
}

/// The assistant's messages up to the next request, and whether there will be no more of them.
fn report(seen: &Observation) -> (Vec<Line>, bool) {
    let (mut lines, mut room) = (Vec::new(), limits::CHECKPOINT_BYTES);
    for turn in &seen.turns {
        for message in &turn.messages {
            if message.is_request() {
                return (lines, !message.provisional);
            }
            if message.role == Role::Assistant && room > 0 {
                let text = &message.text[..message.text.floor_char_boundary(room)];
                room = room.saturating_sub(message.text.len());
                lines.push(Line {
                    id: message.id.clone(),
                    turn_id: turn.id.clone(),
                    text: text.to_owned(),
                    form: message.form,
                    commentary: message.commentary,
                    cut_off: message.cut_off || text.len() < message.text.len(),
                });
            }
        }
        if turn.ended().is_some() {
            return (lines, true);
        }
    }
    (lines, false)
}
