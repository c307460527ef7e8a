//! Checkpoint schedules: durable intents to ask a worker for progress, or to correct it.
//!
//! A schedule sends nothing itself. It names an exchange to start, and is told how that went.
//!
//! This file holds the stored record and a caller's changes to it. `step` decides what goes out
//! and when, and `report` collects what the worker said to it.

mod report;
mod step;

use std::{collections::BTreeMap, time::Duration};

pub use self::step::{Step, has_left};
use crate::{Boundary, Cause, Delivery, Digest, Reason, SteerReason, Target, TextForm, Time};

pub const DEFAULT_TEXT: &str = "\
Checkpoint. Report briefly, then carry on with the task until it is complete. Do not stop or wait \
for an answer.
1. Commits since your last report
2. What is finished
3. What you are working on now
4. What remains
5. Blockers
6. Contracts (interfaces, formats, promises) that you added or changed";

const WAITING_CORRECTIONS: usize = 100;
const CORRECTION_KEYS: usize = 10_000;
const LONGEST_RETRY_GAP: Duration = Duration::from_secs(300);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    pub text: String,
    pub interval_min: Duration,
    pub interval_max: Duration,
    pub floor: Duration,
    pub keep_prodding: bool,
    pub end: Time,
}

#[derive(Clone, Debug, PartialEq, Eq)]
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
    pub created: Time,
    pub correction_keys: BTreeMap<String, Digest>,
    /// The latest time at which the last routine checkpoint can have gone out.
    pub last_routine: Option<Time>,
    pub tries: u64,
    pub flight: Option<Flight>,
    /// Since when intents have been held up, and when to look again.
    pub retry: Option<(Time, Time)>,
    pub next_report: Time,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Routine checkpoints fall due.
    Running,
    /// Until a request other than this one appears, or the worker keeps going.
    Resting { last_request: Option<String> },
    /// No routine checkpoint follows.
    Ended,
}

/// An intent on its way. It is stored before its exchange is started, so the id is used once.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Flight {
    pub exchange_id: String,
    pub reason: SteerReason,
    pub text: String,
    /// Where an idle target ended, for an ordinary message; `None` for a steer.
    pub pin: Option<Boundary>,
    pub at: Time,
    pub last_request: Option<String>,
}

/// An intent that went out, or may have.
#[derive(Clone, Debug, PartialEq, Eq)]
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
    /// Its report was deleted with its exchange.
    pub pruned: bool,
}

/// One of the assistant's messages in a report.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    pub id: String,
    pub turn_id: String,
    pub text: String,
    pub form: TextForm,
    pub commentary: bool,
    pub cut_off: bool,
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

    /// Drops the reports on the exchanges with these ids. If it began by `until` and has nothing
    /// left to send or show, its own text goes too.
    pub fn prune(&mut self, exchange_ids: &[String], until: Time) {
        for it in self.checkpoints.iter_mut().filter(|it| exchange_ids.contains(&it.exchange_id)) {
            (it.report, it.report_complete, it.pruned) = (Vec::new(), true, true);
        }
        if self.is_done() && self.created <= until && self.checkpoints.iter().all(|it| it.pruned) {
            self.settings.text.clear();
        }
    }

    pub fn is_done(&self) -> bool {
        self.phase == Phase::Ended
            && self.flight.is_none()
            && self.corrections.is_empty()
            && self.open_report().is_none()
    }

    fn open_report(&self) -> Option<&Checkpoint> {
        self.checkpoints.iter().find(|it| it.message_id.is_some() && !it.report_complete)
    }

    fn interval(&self, now: Time) -> Duration {
        let Settings { interval_min, interval_max, .. } = self.settings;
        let spread = interval_max.saturating_sub(interval_min).as_millis() as u64;
        let jitter =
            Digest::of_parts(&[&self.binding, &now.0.to_string()]).below(spread.saturating_add(1));
        interval_min.saturating_add(Duration::from_millis(jitter))
    }
}
