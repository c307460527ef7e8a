//! The unfinished exchanges of one target, and every decision about them.
//!
//! This file decides whose turn it is. A [`Driver`] then moves one exchange: `prepare` up to its
//! attempt, `follow` from there to a verdict, and `finish` from the verdict to the receipt.
//! Where a request was sent without this store, `inherit` takes the place of `prepare`.

mod driver;
mod fate;
mod finish;
mod follow;
mod gap;
mod inherit;
mod io;
mod memory;
mod prepare;
mod wait;

use std::time::Duration;

use self::driver::{Driver, Inspection, Neighbours, Run};
pub use self::{
    io::{Answer, Call, CallId, Context, Effects, Event, Finished, Operation, Seal, Wait},
    memory::Memory,
};
use crate::{Attempt, Digest, Exchange, Key, State, Time};

/// A first-in, first-out queue, which steers skip.
///
/// Feed it with [`Lane::step`]. Store what the effects name before making a
/// [`Operation::Submit`] call; the other calls change no conversation and need not wait. If
/// storing fails, drop the lane and load it again: it recovers from that as from a crash.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Lane {
    memory: Memory,
    entries: Vec<Entry>,
    last_call: CallId,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Entry {
    exchange: Exchange,
    run: Run,
}

/// The exchange that the rest of a lane waits for.
#[derive(Clone, Debug)]
pub struct Hold {
    pub exchange: Exchange,
    pub waiting: usize,
    /// Names this very hold, and changes when the holder moves on.
    pub token: String,
}

impl Lane {
    /// An empty lane. Its exchanges come in through [`Lane::load`], oldest first.
    pub fn new(memory: Memory) -> Self {
        Self { memory, entries: Vec::new(), last_call: CallId::default() }
    }

    /// Takes in stored exchanges together, so that none acts before all are known.
    pub fn load(&mut self, exchanges: Vec<Exchange>, context: &Context, effects: &mut Effects) {
        if let (Some(restored), Some(first)) = (context.restored, exchanges.first()) {
            effects.memory_changed |= self.memory.open_gap(restored, &first.frozen.binding);
        }
        let entry = |exchange| Entry { run: Run::resume(&exchange), exchange };
        self.entries.extend(exchanges.into_iter().map(entry));
        self.advance(context, effects);
    }

    pub fn step(&mut self, event: Event, context: &Context, effects: &mut Effects) {
        match event {
            Event::Answered(id, answer) => {
                let awaits = |it: &Entry| it.run.call.as_ref().is_some_and(|call| call.id == id);
                if let Some(index) = self.entries.iter().position(awaits) {
                    self.drive(index, context, effects, |driver| driver.on_answer(answer));
                }
            }
            Event::Inspect(key) => {
                if let Some(index) = self.position(&key) {
                    self.drive(index, context, effects, |driver| driver.inspect());
                }
            }
            Event::Cancel { key, abandon } => {
                if let Some(index) = self.position(&key) {
                    self.drive(index, context, effects, |driver| driver.cancel(abandon));
                }
            }
            Event::Recover { token } => {
                let hold = self.hold().filter(|hold| hold.token == token);
                if let Some(index) = hold.and_then(|hold| self.position(hold.exchange.key())) {
                    self.drive(index, context, effects, |driver| driver.recover());
                }
            }
            Event::RoutesChanged => {
                for index in 0..self.entries.len() {
                    if self.entries[index].run.lacking_since.is_some() {
                        self.drive(index, context, effects, |driver| driver.wake());
                    }
                }
            }
            Event::Alarm => {}
        }
        self.advance(context, effects);
    }

    /// Says that the coordinator did not run for this long, which no grace period is to count.
    pub fn skip(&mut self, asleep: Duration, now: Time) {
        self.entries.iter_mut().for_each(|entry| entry.run.skip(asleep, now));
    }

    pub fn memory(&self) -> &Memory {
        &self.memory
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn exchange(&self, key: &Key) -> Option<&Exchange> {
        self.position(key).map(|index| &self.entries[index].exchange)
    }

    /// When to send [`Event::Alarm`].
    pub fn alarm(&self) -> Option<Time> {
        self.entries.iter().filter_map(|entry| entry.run.alarm).min()
    }

    /// Whether an inspection or a cancellation of `key` is still being carried out.
    pub fn is_working_on(&self, key: &Key) -> bool {
        self.position(key).is_some_and(|index| {
            let Entry { exchange, run } = &self.entries[index];
            run.inspection != Inspection::None
                || run.recovering
                || run.verdict.is_some()
                || (exchange.cancelling && run.call.is_some())
        })
    }

    /// The hold in a lane of these stored exchanges, for someone who does not run it.
    pub fn hold_among(exchanges: Vec<Exchange>) -> Option<Hold> {
        let entries = exchanges.into_iter().map(|exchange| Entry { exchange, run: Run::default() });
        Self { entries: entries.collect(), ..Self::new(Memory::default()) }.hold()
    }

    pub fn hold(&self) -> Option<Hold> {
        let exchange = self.holder()?.clone();
        let Key { caller, id } = exchange.key();
        let progress = (exchange.sequence, exchange.attempts.len(), exchange.state());
        let progress = format!("{progress:?} {:?}", exchange.delivery());
        let token = Digest::of_parts(&[caller, id, &progress]).short();
        Some(Hold { waiting: self.holding().count() - 1, exchange, token })
    }

    fn position(&self, key: &Key) -> Option<usize> {
        self.entries.iter().position(|entry| entry.exchange.key() == key)
    }

    fn holding(&self) -> impl Iterator<Item = &Exchange> {
        self.entries.iter().map(|entry| &entry.exchange).filter(|exchange| !exchange.lapsed)
    }

    fn holder(&self) -> Option<&Exchange> {
        let mut under_way = self.holding().filter(|exchange| exchange.current().is_some());
        let doubtful = self.holding().find(|exchange| exchange.state() == State::Uncertain);
        doubtful.or_else(|| under_way.next()).or_else(|| self.holding().next())
    }

    /// The first message and the first steer lead; a lapsed steer is on its own.
    fn leads(&self, index: usize) -> bool {
        let exchange = &self.entries[index].exchange;
        exchange.lapsed
            || (self.holding().find(|other| other.is_steer() == exchange.is_steer()))
                .is_some_and(|first| first.sequence == exchange.sequence)
    }

    /// Lets every exchange act until none has anything left to do.
    fn advance(&mut self, context: &Context, effects: &mut Effects) {
        let mut index = 0;
        let mut blocker = self.blocker();
        while let Some(Entry { exchange, run }) = self.entries.get(index) {
            let idle = match run.call {
                Some(_) => !run.recovering,
                None => {
                    run.verdict.is_none()
                        && run.alarm.is_some_and(|alarm| context.now < alarm)
                        && exchange.blocked_by == blocker
                        && !self.leads(index)
                }
            };
            if !idle {
                self.drive(index, context, effects, |driver| driver.act());
            }
            if self.entries[index].exchange.ending.is_some() {
                self.retire(index, effects);
                (index, blocker) = (0, self.blocker());
            } else {
                index += 1;
            }
        }
    }

    fn original_of(&self, index: usize) -> Option<String> {
        let frozen = &self.entries[index].exchange.frozen;
        let earlier = if frozen.unless_already_asked { &self.entries[..index] } else { &[] };
        let mut earlier = earlier.iter().map(|entry| &entry.exchange.frozen);
        let same = earlier.find(|it| {
            it.key.caller == frozen.key.caller && it.request.exact == frozen.request.exact
        });
        same.map(|it| it.key.id.clone())
    }

    fn blocker(&self) -> Option<String> {
        let doubtful = self.holding().find(|exchange| exchange.state() == State::Uncertain);
        doubtful.map(|exchange| exchange.key().id.clone())
    }

    fn retire(&mut self, index: usize, effects: &mut Effects) {
        let Entry { exchange, run } = self.entries.remove(index);
        effects.changed.retain(|changed| changed.sequence != exchange.sequence);
        let verdict = run.verdict.map(|verdict| (verdict.reply, verdict.unnoticed_since));
        let (reply, unnoticed_since) = verdict.unwrap_or_default();
        let reply = reply.map(|reply| reply.text);
        effects.finished.push(Finished { exchange, reply, unnoticed_since });
    }

    /// Runs `act` on one exchange, and records whatever it changed.
    fn drive(
        &mut self,
        index: usize,
        context: &Context,
        effects: &mut Effects,
        act: impl FnOnce(&mut Driver),
    ) {
        let others = || self.entries.iter().enumerate().filter(move |(other, _)| *other != index);
        let heir = others().find(|(_, Entry { exchange, run })| {
            run.verdict.is_none() && !exchange.lapsed && !exchange.holders.is_empty()
        });
        let heir_index = heir.map(|(other, _)| other);
        let neighbours = Neighbours {
            leads: self.leads(index),
            blocker: self.blocker(),
            in_flight: others().any(|(_, other)| other.exchange.is_in_flight()),
            steered_turn: others()
                .filter(|(_, other)| other.exchange.is_in_flight())
                .find_map(|(_, other)| other.exchange.current()?.turn.clone()),
            original: self.original_of(index),
            finishing: others().any(|(_, other)| other.run.verdict.is_some()),
            heir: heir.map(|(_, other)| other.exchange.key().id.clone()),
        };

        let Entry { exchange, run } = &mut self.entries[index];
        let (before, memory_before) = (exchange.clone(), self.memory.clone());
        let mut driver = Driver {
            exchange,
            run,
            memory: &mut self.memory,
            neighbours,
            context,
            last_call: &mut self.last_call,
            effects,
            bequest: Vec::new(),
        };
        act(&mut driver);
        let bequest = driver.bequest;

        effects.memory_changed |= self.memory != memory_before;
        if self.entries[index].exchange != before {
            self.record(index, effects);
        }
        let after = &self.entries[index].exchange;
        if after.attempts.len() > before.attempts.len() {
            self.limit_lapsed_steers(index, effects);
        } else if before.current().is_some() && after.current().is_none() {
            self.unlist_steer(before.key(), effects);
        }
        if let (Some(heir), false) = (heir_index, bequest.is_empty()) {
            let holders = &mut self.entries[heir].exchange.holders;
            let new: Vec<_> = bequest.into_iter().filter(|it| !holders.contains(it)).collect();
            holders.extend(new);
            self.record(heir, effects);
        }
    }

    /// A lapsed steer is still looked for, and must not take the message of a new attempt.
    fn limit_lapsed_steers(&mut self, index: usize, effects: &mut Effects) {
        let sender = &self.entries[index].exchange;
        let Some(Attempt { carrier: Some(_), boundary, .. }) = sender.current() else { return };
        let (boundary, request) = (boundary.clone(), sender.frozen.request.clone());
        for other in 0..self.entries.len() {
            let steer = &mut self.entries[other].exchange;
            let alike = steer.lapsed && steer.frozen.request.resembles(&request);
            if let Some(attempt) = steer.current_mut().filter(|it| alike && it.until.is_none()) {
                attempt.until = boundary.clone();
                self.record(other, effects);
            }
        }
    }

    /// The steer was never sent, so whatever had its text was someone else's.
    fn unlist_steer(&mut self, key: &Key, effects: &mut Effects) {
        for index in 0..self.entries.len() {
            let Entry { exchange, run } = &mut self.entries[index];
            // A verdict keeps the evidence that it rests on.
            let listed = exchange.steers.iter().position(|steer| steer.key == *key);
            if let (Some(at), None) = (listed, &run.verdict) {
                exchange.steers.remove(at);
                self.record(index, effects);
            }
        }
    }

    fn record(&mut self, index: usize, effects: &mut Effects) {
        let exchange = &mut self.entries[index].exchange;
        exchange.revision += 1;
        effects.changed.retain(|changed| changed.sequence != exchange.sequence);
        effects.changed.push(exchange.clone());
    }
}
