//! The conversation as a run of snapshots has shown it. Nothing here does I/O or reads a clock.
//!
//! The page mounts only some of its turns, and can look finished before it is. So turns are
//! remembered once seen, and one is over only when it has shown its end, unchanged, for a while.

mod report;
mod source;
#[cfg(test)]
mod tests;
mod turn;

use std::mem;

use tokio::time::Instant;

use self::turn::Turn;
use crate::chatgpt::page::{Exchange, Notice, Snapshot};

/// Far more than the page mounts.
const MAX_TURNS: usize = 500;

/// The part of a conversation to report.
#[derive(Clone, Debug)]
pub(crate) enum Window {
    /// What follows this message, or the very start.
    After(Option<String>),
    Last(u32),
}

#[derive(Default)]
pub(crate) struct Transcript {
    turns: Vec<Turn>,
    /// The newest snapshot, less its exchanges.
    page: Snapshot,
    /// The message after which we are sending, in the tab that is attached.
    sending_after: Option<String>,
}

impl Transcript {
    pub fn is_empty(&self) -> bool {
        self.turns.is_empty()
    }

    /// The messages from which the next snapshot must read, to cover `window` and to join on to
    /// what is remembered.
    pub fn anchors<'a>(&'a self, window: &'a Window) -> Vec<&'a str> {
        let boundary = match window {
            Window::After(boundary) => Some(boundary.as_deref().unwrap_or_default()),
            Window::Last(_) => None,
        };
        let newest = self.turns.iter().rev().find(|turn| !turn.is_provisional());
        boundary.into_iter().chain(newest.map(|turn| turn.shown.id.as_str())).collect()
    }

    /// Forgets the unmounted turns at the end, which another tab need not have.
    pub fn change_tab(&mut self) {
        self.sending_after = None;
        for turn in &mut self.turns {
            turn.expected = false;
        }
    }

    /// The next turn follows `boundary` directly, even if the page never shows the two together.
    pub fn expect_turn_after(&mut self, boundary: Option<String>) {
        self.sending_after = boundary;
    }

    pub fn absorb(&mut self, mut snapshot: Snapshot, now: Instant) {
        let mut shown = mem::take(&mut snapshot.exchanges);
        if let Some(first) = shown.first_mut() {
            first.after_gap = !snapshot.shows_start;
        }
        self.merge(shown, snapshot.hides_end, now);
        let waits = matches!(snapshot.notice, Some(Notice::Consent | Notice::Choice));
        let count = self.turns.len();
        for (n, turn) in self.turns.iter_mut().enumerate().filter(|(_, turn)| turn.mounted) {
            let newest = n + 1 == count;
            let stop = snapshot.stop && !snapshot.hides_end;
            turn.settle(newest, newest && (stop || waits), &snapshot, now);
        }
        self.page = snapshot;
    }

    /// When a turn that looks finished will have stood still for long enough.
    pub fn settles_at(&self) -> Option<Instant> {
        self.turns.iter().filter(|turn| turn.mounted).filter_map(Turn::settles_at).min()
    }

    /// Absence never means deletion: a remembered turn goes only when another stands in its place.
    fn merge(&mut self, mut shown: Vec<Exchange>, hides_end: bool, now: Instant) {
        let mut old = mem::take(&mut self.turns);
        old.retain(|turn| !turn.is_provisional() || shown.iter().any(|same| turn.is(same)));
        old.iter_mut().for_each(|turn| turn.mounted = false);
        let connects = shown.iter().any(|exchange| old.iter().any(|turn| turn.is(exchange)));
        if hides_end && !connects && !old.is_empty() {
            // The user has scrolled far back, to turns that cannot be placed.
            self.turns = old;
            return;
        }
        let sent =
            self.sending_after.as_ref().zip(old.last()).is_some_and(|(id, end)| end.holds(id));
        if let ([ours], true) = (shown.as_mut_slice(), sent && !connects) {
            ours.after_gap = false;
            self.turns.append(&mut old);
        }
        let mut same_branch = false;
        for exchange in shown {
            let Some(at) = old.iter().position(|turn| turn.is(&exchange)) else {
                self.turns.push(Turn::new(exchange, now));
                same_branch = false;
                continue;
            };
            let mut skipped: Vec<_> = old.drain(..=at).collect();
            let Some(mut turn) = skipped.pop() else { continue };
            // What led up to a message never changes, even where it now looks like the first.
            if exchange.after_gap || self.turns.is_empty() {
                self.turns.append(&mut skipped);
            }
            same_branch = turn.update(exchange, now);
            self.turns.push(turn);
        }
        if same_branch {
            self.turns.extend(old.into_iter().filter(|turn| turn.expected));
        }
        if let Some(excess @ 1..) = self.turns.len().checked_sub(MAX_TURNS) {
            self.turns.drain(..excess);
            self.turns[0].shown.after_gap = true;
        }
    }
}
