//! How to wait, and when waiting turns into doubt.

use std::time::Duration;

use super::driver::{Driver, Inspection, Read};
use crate::{
    Cause, Reason, Severity, Time, Waiting,
    pace::{self, Estimate, LONGEST_GAP, Pace},
    route,
};

/// The longest gap between reads while something is wrong.
const LONGEST_RETRY_GAP: Duration = Duration::from_secs(30);
/// Lets a host that records an end before its cause catch up.
const CONFIRMATION_GAP: Duration = Duration::from_millis(100);
/// After this a lapsed steer is looked for only on request, as each read covers all since it.
const LAPSED_WATCH: Duration = Duration::from_secs(3600);

const PUSHED: &str = "changes are pushed; this is a safety read";

impl Driver<'_> {
    /// A turn is running, and all is as it should be.
    pub fn await_turn(&mut self, read: &Read, reason: Reason) {
        // A limit on further messages does not stop a reply that is being written.
        if let Some(stop) = read.observation.stop().filter(|it| it.reason != Reason::RateLimited) {
            return self.doubt(read, stop.clone());
        }
        let now = self.context.now;
        self.exchange.standing = reason.into();
        (self.exchange.doubt, self.run.lacking_since) = (false, None);
        self.run.passed_readers.clear();
        if read.observation.cursor.is_some() {
            self.run.unsettled_since = None;
            return self.rest(LONGEST_GAP, PUSHED, Some(read), None);
        }

        let began = self.exchange.current().map(|attempt| attempt.at);
        let elapsed = now.since(began.unwrap_or_else(|| *self.run.busy_since.get_or_insert(now)));
        let answer = read.observation.messages().next_back().filter(|it| it.is_answer());
        let written = answer.map_or(0, |answer| answer.text.len());
        let progressing = written > std::mem::replace(&mut self.run.written, written);
        let pace = Pace { reply_millis: &self.memory.reply_millis };
        let gap = pace.gap(elapsed, progressing);
        if read.reader.gets_events && self.needs_hold() {
            let lasted = now.since(*self.run.unsettled_since.get_or_insert(now));
            return self.rest(pace::patience(lasted, gap), "the read had not settled", None, None);
        }
        let estimate = pace.estimate(now, elapsed);
        let why = match (progressing, estimate.samples) {
            (true, _) => "the answer is being written, so its end is near".to_owned(),
            (false, 0) => format!("{} s in, with no earlier reply to judge by", elapsed.as_secs()),
            (false, n) => format!("{} s in, judged by {n} earlier replies", elapsed.as_secs()),
        };
        self.rest(gap, &why, None, Some(estimate));
    }

    /// The read lacks a proof. Whatever stood in its way is the better explanation.
    pub fn lack(&mut self, read: &Read, cause: Cause) {
        let refused = self.exchange.current().and_then(|it| it.fate.as_ref()?.obstacle.clone());
        let refused = refused.filter(|it| it.reason.severity() == Severity::Stop);
        let refused = refused.filter(|_| cause.reason == Reason::RequestNotSeen);
        self.obstructed(read, read.observation.stop().cloned().or(refused).unwrap_or(cause));
    }

    /// Another reader may do better, unless `cause` is a stop: a denial is never gone round.
    pub fn obstructed(&mut self, read: &Read, cause: Cause) {
        if cause.reason.severity() != Severity::Stop {
            if cause.reason != Reason::RequestNotSeen {
                self.note(read, cause.reason.code());
            }
            return self.pass_over(&read.reader.carrier, cause, Some(read));
        }
        self.note(read, cause.reason.code());
        self.exchange.stop.get_or_insert(cause.clone());
        self.run.passed_readers.clear();
        if self.exchange.current().is_none() {
            self.read_now();
        } else if cause.reason == Reason::RateLimited {
            // Such a notice is known to appear over a send that worked.
            self.endure(cause, Some(read));
        } else {
            self.doubt(read, cause);
        }
    }

    pub fn pass_over(&mut self, carrier: &str, cause: Cause, read: Option<&Read>) {
        // A carrier that takes back what it showed is not to be outvoted by one that lags.
        let settled = cause.reason == Reason::RequestVanished;
        self.run.passed_readers.push((carrier.to_owned(), cause));
        self.read_now();
        if settled || self.next_reader().is_none() {
            self.end_round(read);
        }
    }

    /// Every reader has been tried. `read` is what the last of them saw, if anything.
    pub fn end_round(&mut self, read: Option<&Read>) {
        let passed = std::mem::take(&mut self.run.passed_readers);
        // One reader's events say nothing of what another would show.
        let read = read.filter(|_| passed.len() == 1);
        let cause = route::most_telling(passed.into_iter().map(|(_, cause)| cause));
        if self.exchange.current().is_none() && cause.reason.severity() == Severity::Unfit {
            return self.fail(cause);
        }
        self.endure(cause, read);
    }

    /// Waits with a proof lacking. Past the grace period, a live attempt is uncertain.
    fn endure(&mut self, cause: Cause, read: Option<&Read>) {
        let now = self.context.now;
        let lasted = now.since(*self.run.lacking_since.get_or_insert(now));
        let grace_left = self.context.grace.saturating_sub(lasted);
        self.exchange.doubt |= self.exchange.current().is_some() && grace_left.is_zero();
        self.exchange.blocked_by = None;
        self.exchange.standing = match cause.reason {
            Reason::RequestNotSeen if !self.exchange.doubt => Reason::Sending.into(),
            _ => cause,
        };

        let pushed = read.is_some_and(|read| read.observation.cursor.is_some());
        let (gap, why) = match pushed {
            true => (LONGEST_GAP, PUSHED),
            false => {
                (pace::patience(lasted, LONGEST_RETRY_GAP), "judged by how long this has lasted")
            }
        };
        if self.exchange.current().is_some() && !self.exchange.doubt && grace_left < gap {
            self.rest(grace_left, "the grace period ends then", read, None);
        } else if self.exchange.lapsed && lasted > LAPSED_WATCH {
            let year = Duration::from_secs(365 * 86_400);
            self.rest(year, "its turn is long over; inspect it to look again", None, None);
        } else {
            self.rest(gap, why, read, None);
        }
    }

    /// The outcome cannot be proved, and waiting alone will not change that.
    pub fn doubt(&mut self, read: &Read, cause: Cause) {
        self.note(read, cause.reason.code());
        self.exchange.doubt = true;
        self.run.passed_readers.clear();
        self.endure(cause, Some(read));
    }

    /// Says that it waits for another exchange: by name if that is uncertain, or else for `reason`.
    pub fn stand_behind(&mut self, reason: Reason) {
        self.exchange.blocked_by = self.neighbours.blocker.clone().filter(|_| !self.exchange.doubt);
        self.exchange.standing = match &self.exchange.blocked_by {
            Some(id) => {
                Reason::LaneBlocked.because(format!("it waits behind uncertain exchange {id}"))
            }
            None => reason.into(),
        };
    }

    /// Reads again after a gap that grows for as long as nothing gets any further.
    pub fn pause(&mut self, why: &str) {
        let now = self.context.now;
        let lasted = now.since(*self.run.lacking_since.get_or_insert(now));
        self.run.passed_readers.clear();
        self.rest(pace::patience(lasted, LONGEST_RETRY_GAP), why, None, None);
    }

    /// Reads a second time before believing a bad end. An inspection waits for that read too.
    pub fn confirm(&mut self) {
        self.run.passed_readers.clear();
        (self.run.due, self.run.cursor) = (self.context.now + CONFIRMATION_GAP, None);
    }

    /// Plans the next read, which waits on the cursor of `read` if there is one.
    fn rest(&mut self, gap: Duration, why: &str, read: Option<&Read>, estimate: Option<Estimate>) {
        let mut due = self.context.now + gap;
        let limit: Option<Time> = match self.exchange.current() {
            None => Some(self.exchange.frozen.send_by),
            Some(_) => self.run.sealing.map(|(_, retry)| retry),
        };
        due = due.min(limit.unwrap_or(due));
        self.run.due = due;
        self.run.cursor =
            read.and_then(|it| Some((it.reader.carrier.clone(), it.observation.cursor.clone()?)));
        let (observed, why) = (self.run.observed, why.to_owned());
        let prompt = self.run.pending_prompt.clone();
        self.exchange.waiting = Some(Waiting { observed, next_check: due, why, estimate, prompt });
        match self.run.inspection {
            // The read that led here began before the inspection was asked for.
            Inspection::Wanted if self.next_reader().is_some() => self.read_now(),
            _ => self.run.inspection = Inspection::None,
        }
    }
}
