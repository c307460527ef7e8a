//! One remembered turn, and the proof that it is over.

use std::{collections::HashMap, time::Duration};

use tokio::time::Instant;

use crate::chatgpt::page::{Exchange, Kind, Message, Mode, Snapshot};

/// How long an ordinary reply must show its end, unchanged.
const QUIET: Duration = Duration::from_millis(300);
/// For every other reply. Work and Pro turns have been seen to look complete for 1.9 s and then go on.
const LONG_QUIET: Duration = Duration::from_secs(3);
/// A hidden tab gets about one timer and one frame a second, so it shows things that much later.
const HIDDEN_LAG: Duration = Duration::from_secs(1);

pub(super) struct Turn {
    pub shown: Exchange,
    /// It was in the newest snapshot.
    pub mounted: bool,
    /// The tab that is attached has shown it, so it is there even while unmounted.
    pub expected: bool,
    /// It was seen running, and may be running still.
    pub ran: bool,
    /// The page could draw when it settled, so the rendering was not merely stale.
    pub painted: bool,
    /// What each message's Copy button gave, once tried: `None` for nothing of use.
    pub copies: HashMap<String, Option<String>>,
    /// What Copy gave for the reply when that did not bear out a hidden tab's rendering. It must
    /// give the same again after the tab has had time to catch up.
    pub unconfirmed: Option<Option<String>>,
    progress: Progress,
    /// It has gone back on an end that it showed, or writes commentary.
    wavers: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    /// In one snapshot so far.
    New(Instant),
    /// It shows no end.
    Open,
    /// It shows its end, and is over if nothing changes before `until`.
    Settling { since: Instant, until: Instant },
    /// It has shown its end for long enough.
    Over,
}

impl Turn {
    pub fn new(shown: Exchange, now: Instant) -> Self {
        let (mounted, expected, progress) = (true, true, Progress::New(now));
        let (ran, painted, wavers, copies, unconfirmed) = Default::default();
        Self { shown, mounted, expected, ran, painted, copies, unconfirmed, progress, wavers }
    }

    /// A turn with no lasting id is the same only for as long as it reads the same.
    pub fn is(&self, exchange: &Exchange) -> bool {
        let lasting = |message: &Message| !message.provisional && self.holds(&message.id);
        exchange.messages.iter().any(lasting) || self.shown.messages == exchange.messages
    }

    pub fn holds(&self, id: &str) -> bool {
        self.shown.messages.iter().any(|message| message.id == id)
    }

    pub fn is_provisional(&self) -> bool {
        self.shown.messages.iter().all(|message| message.provisional)
    }

    pub fn is_over(&self) -> bool {
        self.progress == Progress::Over
    }

    pub fn settles_at(&self) -> Option<Instant> {
        if let Progress::Settling { until, .. } = self.progress { Some(until) } else { None }
    }

    /// The last message of the reply, which is the one that its Copy button gives.
    pub fn answer(&self) -> Option<&Message> {
        let mut answers = self.shown.messages.iter().filter(|message| message.kind == Kind::Answer);
        answers.clone().rfind(|message| !message.embedded).or_else(|| answers.next_back())
    }

    /// Takes a newer sight of the same turn, and says whether it is still on the same branch.
    pub fn update(&mut self, mut shown: Exchange, now: Instant) -> bool {
        // The classic layout can unmount a turn's question and leave its reply.
        let first = shown.messages.first().map(|message| &message.id);
        let at = self.shown.messages.iter().position(|message| Some(&message.id) == first);
        if let Some(at @ 1..) = at {
            shown.messages.splice(..0, self.shown.messages[..at].iter().cloned());
            shown.id.clone_from(&self.shown.id);
        }
        shown.after_gap &= self.shown.after_gap;
        self.shown.after_gap = shown.after_gap;
        (self.mounted, self.expected) = (true, true);

        let kept = |answer: &Message| shown.messages.iter().any(|message| message.id == answer.id);
        let same_branch = self.answer().is_none_or(kept);
        // A page that is loaded anew may no longer show that the reply was stopped.
        shown.stopped |= self.shown.stopped && same_branch && !shown.busy;
        // Nor does it know that the end was watched.
        let ended = self.shown.finished && !self.shown.busy;
        shown.watched |= self.shown.watched && same_branch && ended && !shown.busy;
        self.shown.watched = shown.watched;
        if shown != self.shown {
            self.shown = shown;
            self.reopen(now);
        }
        same_branch
    }

    /// Starts the wait for quiet again.
    pub fn reopen(&mut self, now: Instant) {
        let asked = self.shown.messages.iter().filter(|message| message.kind == Kind::User);
        let asked: Vec<_> = asked.map(|message| &message.id).collect();
        self.copies.retain(|id, _| asked.contains(&id));
        self.painted = false;
        if self.progress != Progress::Open {
            self.progress = Progress::Settling { since: now, until: now };
        }
    }

    /// `held_open` is whether the page as a whole says that this turn goes on.
    pub fn settle(&mut self, newest: bool, held_open: bool, page: &Snapshot, now: Instant) {
        let Exchange { finished, busy, failed, worked, ref messages, .. } = self.shown;
        self.ran |= busy || held_open;
        self.wavers |= worked || messages.iter().any(|message| message.kind == Kind::Commentary);
        // A dead stream can go on looking alive under its error.
        if !failed && (!finished || busy || held_open) {
            self.wavers |= matches!(self.progress, Progress::Settling { .. });
            self.reopen(now);
            self.progress = Progress::Open;
            return;
        }
        let since = match self.progress {
            Progress::Over => None,
            Progress::New(_) if !newest => None,
            Progress::New(since) | Progress::Settling { since, .. } => Some(since),
            Progress::Open => Some(now),
        };
        self.progress = match since.map(|since| (since, since + self.quiet(page))) {
            Some((since, until)) if now < until => Progress::Settling { since, until },
            _ => Progress::Over,
        };
        self.painted |= self.is_over() && (page.painting || !newest);
    }

    fn quiet(&self, page: &Snapshot) -> Duration {
        let ordinary = self.shown.ordinary && page.mode == Some(Mode::Chat);
        let doubtful = self.wavers || !ordinary || (page.draft && self.ran);
        let lags = page.hidden && (doubtful || self.unconfirmed.is_some());
        let quiet = if doubtful { LONG_QUIET } else { QUIET };
        if lags { quiet + HIDDEN_LAG } else { quiet }
    }
}
