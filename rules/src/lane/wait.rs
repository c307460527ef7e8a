//! Every way of saying "not yet": when to read next, and when waiting turns into doubt.

use std::{mem, time::Duration};

use super::{
    LongPoll, lock,
    machine::{Machine, Read},
    member::{SealRetry, Timer},
};
use crate::{
    Activity, Cause, Exchange, Observation, Reason, Severity, State, Time, Waiting,
    pace::{self, Estimate, LONGEST_GAP, Pace},
    route::{self, Need, Route},
};

/// The longest gap between reads while something is wrong.
const LONGEST_RETRY_GAP: Duration = Duration::from_secs(30);
/// Lets a host that records an end before its cause catch up.
const CONFIRMATION_GAP: Duration = Duration::from_millis(100);
/// After this a lapsed steer is looked for only on request, as each read covers all since it.
const LAPSED_WATCH: Duration = Duration::from_secs(3600);
const YEAR: Duration = Duration::from_secs(365 * 86_400);

const PUSHED: &str = "changes are pushed; this is a safety read";

/// What an exchange waits for.
pub(super) enum Wait {
    /// Its place in the lane, until this timer runs out at the latest.
    Lane(Reason, Timer),
    /// A steer of ours that is in flight, and may explain how the turn ended.
    Steer,
    /// The end of a running turn. All is as it should be.
    Turn(Cause),
    /// The message that the host may just have taken. Its grace period begins.
    Arrival,
    /// A proof that this read lacks. Another reader, or a later read, may have it.
    Proof(Cause),
    /// Likewise, for an unseen steer whose turn is over. Once it is uncertain, the lane goes on.
    LateSteer(Cause),
    /// A person, since waiting alone will bring no proof. It is uncertain at once.
    Person(Cause),
    /// A read by another carrier, since this one could not help.
    AnotherReader(String, Cause),
    /// A carrier that can read at all.
    AnyReader,
    /// A seal that failed for this cause, and that a cancellation needs.
    Seal(Cause),
    /// A second read, before a bad end is believed.
    Confirmation,
    /// Better luck, after a gap that grows for as long as nothing gets any further.
    Retry(&'static str),
    /// Only a fresh read, which is made at once.
    FreshRead,
}

/// When an exchange reads next, and through which carrier.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Watch {
    /// When to read next; with a cursor, how long that read may wait.
    due: Time,
    /// A carrier, and what it gave to wait on.
    cursor: Option<(String, String)>,
    /// The readers that could not help in this round, and why.
    passed: Vec<(String, Cause)>,
    inspection: Inspection,
    /// What the last read showed: the activity, what a person is asked, the length of the answer.
    observed: Option<(Time, Activity)>,
    pending_prompt: String,
    written: usize,
    lacking_since: Option<Time>,
    busy_since: Option<Time>,
    unsettled_since: Option<Time>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
enum Inspection {
    #[default]
    None,
    Wanted,
    Reading,
}

pub(super) struct NextRead {
    pub carrier: String,
    pub long_poll: Option<LongPoll>,
}

impl Watch {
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

    pub fn due(&self) -> Time {
        self.due
    }

    pub fn can_read(&self, now: Time) -> bool {
        self.due <= now || self.cursor.is_some() || self.is_trying_readers()
    }

    pub fn is_trying_readers(&self) -> bool {
        !self.passed.is_empty()
    }

    pub fn lacks_proof(&self) -> bool {
        self.lacking_since.is_some()
    }

    pub fn is_inspecting(&self) -> bool {
        self.inspection != Inspection::None
    }

    pub fn inspect(&mut self) {
        self.inspection = Inspection::Wanted;
    }

    /// Makes the next read due now.
    pub fn hurry(&mut self, now: Time) {
        (self.due, self.cursor) = (now, None);
    }

    /// Likewise, and from the first reader again.
    pub fn read_at_once(&mut self, now: Time) {
        self.passed.clear();
        self.hurry(now);
    }

    pub fn begin_attempt(&mut self, now: Time) {
        self.busy_since = None;
        self.read_at_once(now);
    }

    /// A proof has turned up, so whatever is lacking next gets a grace period of its own.
    pub fn proven(&mut self) {
        self.lacking_since = None;
    }

    /// How long a proof has been lacking, which counts from now if none was.
    pub fn lacking_for(&mut self, now: Time) -> Duration {
        now.since(*self.lacking_since.get_or_insert(now))
    }

    /// Takes a span in which nothing could be read out of the time that a proof has been lacking.
    pub fn skip(&mut self, asleep: Duration, now: Time) {
        self.lacking_since = self.lacking_since.map(|since| now.min(since + asleep));
    }

    /// Takes in a read, and returns the time of the one before it.
    pub fn record(&mut self, observation: &Observation, now: Time) -> Option<Time> {
        self.pending_prompt.clone_from(&observation.pending_prompt);
        self.observed.replace((now, observation.activity)).map(|(at, _)| at)
    }
}

impl<'a> Machine<'a> {
    /// Chooses the carrier of the read that is due. `None` if there is no reader left.
    pub fn begin_read(&mut self) -> Option<NextRead> {
        let (now, due) = (self.context.now, self.progress.watch.due);
        let next = match self.progress.watch.cursor.take().filter(|_| now < due) {
            Some((carrier, cursor)) => {
                NextRead { carrier, long_poll: Some(LongPoll { cursor, at_most: due.since(now) }) }
            }
            None => NextRead { carrier: self.next_reader()?.carrier.clone(), long_poll: None },
        };
        if self.progress.watch.inspection == Inspection::Wanted {
            self.progress.watch.inspection = Inspection::Reading;
        }
        Some(next)
    }

    /// Says why the exchange waits, and plans its next read, no later than any retry of its `seal`.
    /// It fails if nothing was sent and no reader is fit for the conversation.
    pub fn wait(
        &mut self,
        wait: Wait,
        read: Option<&Read>,
        seal: Option<SealRetry>,
    ) -> Result<(), Cause> {
        let now = self.context.now;
        let stop = read.and_then(|read| read.observation.stop());
        let pause = match wait {
            Wait::Lane(reason, timer) => {
                self.exchange.waiting = None;
                self.progress.watch.inspection = Inspection::None;
                self.progress.timer = Some(timer);
                self.name_blocker(reason);
                return self.wait(Wait::FreshRead, None, None);
            }
            Wait::Steer => {
                self.name_blocker(Reason::MutationInFlight);
                self.backoff("a steer is in flight")
            }
            // A limit on further messages does not stop a reply that is being written.
            Wait::Turn(cause) => match stop.filter(|stop| stop.reason != Reason::RateLimited) {
                Some(stop) => return self.wait(Wait::Person(stop.clone()), read, seal),
                None => self.turn_runs(cause, read),
            },
            Wait::Arrival => {
                self.progress.watch.lacking_since = Some(now);
                return self.wait(Wait::FreshRead, None, None);
            }
            // A denial is never gone round, so no other reader is asked.
            Wait::Proof(cause) if cause.reason.severity() == Severity::Stop => {
                self.note(read, cause.reason.code());
                self.exchange.stop.get_or_insert(cause.clone());
                if self.exchange.current().is_none() {
                    return self.wait(Wait::FreshRead, None, None);
                }
                // A notice of a rate limit is known to appear over a send that worked.
                let is_hopeless = cause.reason != Reason::RateLimited;
                self.proof_lacks(cause, is_hopeless, read)
            }
            Wait::Proof(cause) => {
                if cause.reason != Reason::RequestNotSeen {
                    self.note(read, cause.reason.code());
                }
                let carrier = read.map(|read| read.reader.carrier.clone()).unwrap_or_default();
                let Some(pause) = self.pass_reader(carrier, cause, read)? else { return Ok(()) };
                pause
            }
            Wait::LateSteer(cause) => {
                self.wait(Wait::Proof(cause), read, seal)?;
                self.exchange.lapsed |= self.exchange.doubt;
                return Ok(());
            }
            Wait::Person(cause) => {
                self.note(read, cause.reason.code());
                self.proof_lacks(cause, true, read)
            }
            Wait::AnotherReader(carrier, cause) => {
                let Some(pause) = self.pass_reader(carrier, cause, None)? else { return Ok(()) };
                pause
            }
            Wait::AnyReader => self.end_round(None)?,
            Wait::Seal(cause) => {
                self.grace_left(false);
                let detail = format!("the open attempt could not be sealed: {cause}");
                self.exchange.standing = Reason::CancelPending.because(detail);
                return Ok(());
            }
            // An inspection waits for that read too.
            Wait::Confirmation => {
                self.progress.watch.read_at_once(now + CONFIRMATION_GAP);
                return Ok(());
            }
            Wait::Retry(why) => self.backoff(why),
            Wait::FreshRead => {
                self.progress.watch.read_at_once(now);
                return Ok(());
            }
        };
        self.plan_read(pause, seal);
        Ok(())
    }

    /// Says that it waits for another exchange: by name if that is uncertain, or else for `reason`.
    fn name_blocker(&mut self, reason: Reason) {
        let blocker = lock::blocker(self.others.exchanges()).filter(|_| !self.exchange.doubt);
        self.exchange.standing = match &blocker {
            Some(id) => {
                Reason::LaneBlocked.because(format!("it waits behind uncertain exchange {id}"))
            }
            None => reason.into(),
        };
        self.exchange.blocked_by = blocker;
    }

    fn backoff(&mut self, why: &str) -> Pause {
        let lasted = self.progress.watch.lacking_for(self.context.now);
        Pause::new(pace::patience(lasted, LONGEST_RETRY_GAP), why, None)
    }

    fn turn_runs(&mut self, cause: Cause, read: Option<&Read>) -> Pause {
        let (now, watch) = (self.context.now, &mut self.progress.watch);
        self.exchange.stand_firm(cause);
        watch.proven();
        let Some(read) = read.filter(|read| read.observation.cursor.is_none()) else {
            watch.unsettled_since = None;
            return Pause::new(LONGEST_GAP, PUSHED, read);
        };

        let began = self.exchange.current().map(|attempt| attempt.at);
        let elapsed = now.since(began.unwrap_or_else(|| *watch.busy_since.get_or_insert(now)));
        let answer = read.observation.messages().next_back().filter(|it| it.is_answer());
        let written = answer.map_or(0, |answer| answer.text.len());
        let progressing = written > mem::replace(&mut watch.written, written);
        let pace = Pace { reply_millis: &self.memory.reply_millis };
        let gap = pace.gap(elapsed, progressing);
        if read.reader.gets_events && self.exchange.needs_hold() {
            let lasted = now.since(*watch.unsettled_since.get_or_insert(now));
            return Pause::new(pace::patience(lasted, gap), "the read had not settled", None);
        }
        let estimate = pace.estimate(now, elapsed);
        let why = match (progressing, estimate.samples) {
            (true, _) => "the answer is being written, so its end is near".to_owned(),
            (false, 0) => format!("{} s in, with no earlier reply to judge by", elapsed.as_secs()),
            (false, n) => format!("{} s in, judged by {n} earlier replies", elapsed.as_secs()),
        };
        Pause { estimate: Some(estimate), ..Pause::new(gap, &why, None) }
    }

    fn next_reader(&self) -> Option<&'a Route> {
        let passed = &self.progress.watch.passed;
        let readers = &self.exchange.frozen.readers;
        let mut candidates =
            route::candidates(self.context.routes, Need::Observe, readers).into_iter();
        candidates.find(|route| passed.iter().all(|it| it.0 != route.carrier))
    }

    /// `None` if another reader is left, which is then asked at once.
    fn pass_reader(
        &mut self,
        carrier: String,
        cause: Cause,
        read: Option<&Read>,
    ) -> Result<Option<Pause>, Cause> {
        // A carrier that takes back what it showed is not to be outvoted by one that lags.
        let is_settled = cause.reason == Reason::RequestVanished;
        self.progress.watch.passed.push((carrier, cause));
        self.progress.watch.hurry(self.context.now);
        (is_settled || self.next_reader().is_none()).then(|| self.end_round(read)).transpose()
    }

    /// Every reader has been tried. `read` is what the last of them saw, if anything.
    fn end_round(&mut self, read: Option<&Read>) -> Result<Pause, Cause> {
        let passed = mem::take(&mut self.progress.watch.passed);
        // One reader's events say nothing of what another would show.
        let read = read.filter(|_| passed.len() == 1);
        let cause = route::most_telling(passed.into_iter().map(|(_, cause)| cause));
        if self.exchange.current().is_none() && cause.reason.severity() == Severity::Unfit {
            return Err(cause);
        }
        Ok(self.proof_lacks(cause, false, read))
    }

    fn proof_lacks(&mut self, cause: Cause, is_hopeless: bool, read: Option<&Read>) -> Pause {
        let grace_left = self.grace_left(is_hopeless);
        let lasted = self.progress.watch.lacking_for(self.context.now);
        self.exchange.blocked_by = None;
        self.exchange.standing = match cause.reason {
            Reason::RequestNotSeen if !self.exchange.doubt => Reason::Sending.into(),
            _ => cause,
        };

        let usual = match read.and_then(|read| read.observation.cursor.as_ref()) {
            Some(_) => Pause::new(LONGEST_GAP, PUSHED, read),
            None => self.backoff("judged by how long this has lasted"),
        };
        match grace_left {
            Some(left) if left < usual.gap => Pause::new(left, "the grace period ends then", read),
            _ if self.exchange.lapsed && lasted > LAPSED_WATCH => {
                Pause::new(YEAR, "its turn is long over; inspect it to look again", None)
            }
            _ => usual,
        }
    }

    /// The one place where an exchange becomes uncertain: a proof has been lacking for the grace
    /// period, or waiting for it is hopeless. Returns the time until then, if that is to come.
    fn grace_left(&mut self, is_hopeless: bool) -> Option<Duration> {
        let lasted = self.progress.watch.lacking_for(self.context.now);
        let left = self.context.grace.saturating_sub(lasted);
        self.exchange.current()?;
        self.exchange.doubt |= is_hopeless || left.is_zero();
        Some(left).filter(|_| !self.exchange.doubt)
    }

    fn plan_read(&mut self, pause: Pause, seal: Option<SealRetry>) {
        let Pause { gap, why, cursor, estimate } = pause;
        let latest = match self.exchange.current() {
            None => Some(self.exchange.frozen.send_by),
            Some(_) => seal.map(|retry| retry.at),
        };
        let (now, watch) = (self.context.now, &mut self.progress.watch);
        let due = latest.map_or(now + gap, |latest| latest.min(now + gap));
        (watch.due, watch.cursor) = (due, cursor);
        watch.passed.clear();
        let (observed, prompt) = (watch.observed, watch.pending_prompt.clone());
        self.exchange.waiting = Some(Waiting { observed, next_check: due, why, estimate, prompt });
        // If so, the read that led here began before the inspection was asked for.
        if watch.inspection == Inspection::Wanted && self.next_reader().is_some() {
            self.progress.watch.hurry(now);
        } else {
            self.progress.watch.inspection = Inspection::None;
        }
    }

    /// Adds to the evidence what a read led to.
    pub fn note(&mut self, read: Option<&Read>, outcome: &str) {
        if let Some(read) = read {
            self.exchange.note(&read.reader.carrier, read.observation, outcome, self.context.now);
        }
    }
}

/// The time until the next read.
struct Pause {
    gap: Duration,
    why: String,
    cursor: Option<(String, String)>,
    estimate: Option<Estimate>,
}

impl Pause {
    /// If `read` has a cursor, the pause is a read that waits on it for a change.
    fn new(gap: Duration, why: &str, read: Option<&Read>) -> Self {
        let cursor =
            read.and_then(|it| Some((it.reader.carrier.clone(), it.observation.cursor.clone()?)));
        Self { gap, why: why.to_owned(), cursor, estimate: None }
    }
}
