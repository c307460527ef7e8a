//! The unfinished exchanges of one target, and every decision about them.

mod finish;
mod follow;
mod gap;
mod inherit;
mod io;
mod lock;
mod machine;
mod member;
mod memory;
mod prepare;
mod send;
mod wait;

use std::time::Duration;

pub use self::{
    gap::Gap,
    io::{Answer, Call, CallId, Context, Effects, Event, Finished, LongPoll, Operation, Seal},
    lock::Lock,
    memory::Memory,
};
use self::{
    machine::{Input, Machine},
    member::{Member, Others, Phase},
};
use crate::{Exchange, Key, State, Time, ledger::Ledger};

/// A first-in, first-out queue of exchanges, which steers skip.
///
/// Feed it with [`Lane::step`], and send [`Event::Alarm`] at the time that [`Lane::alarm`] names.
/// Store what the effects name before making an [`Operation::Submit`] call; the other calls change
/// no conversation and need not wait. If storing fails, drop the lane and load it again: it
/// recovers from that as from a crash.
///
/// Each exchange is in one phase, and has at most one call out or one timer set:
///
/// 1. **Queued.** It waits for the exchanges before it, and for any send that is in flight.
/// 2. **Preparing.** It reads the end of the conversation until that is idle, and takes its
///    boundary from that read. An adopted or restored request skips to *Following*.
/// 3. **CheckingSender.** If the carrier that is to send did not make that read, it is first asked
///    whether it is there.
/// 4. **Submitting.** The attempt is recorded, and the carrier called. Proof that the host took
///    nothing leads back to *Preparing*, and anything else on to *Following*.
/// 5. **Following.** It seals an attempt that went unanswered, and reads until the request and its
///    whole reply are proven. While a proof is missing for too long, it is *uncertain*. A turn
///    that provably ended unanswered may lead to *CheckingSender* once, for a resend.
/// 6. **Cancelling**, from any phase above. It seals an open attempt, to learn whether it was sent.
/// 7. **Releasing.** It has a verdict, and tells each carrier that holds the target to let go.
/// 8. **Ended.** It leaves the lane in [`Effects::finished`].
///
/// Phases are not stored. After a restart each exchange resumes from its record alone, in *Queued*,
/// *Following* or *Cancelling*, and none of these sends before it has read.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Lane {
    memory: Memory,
    members: Vec<Member>,
    last_call: CallId,
}

impl Lane {
    /// An empty lane. Its exchanges come in through [`Lane::load`], oldest first.
    pub fn new(memory: Memory) -> Self {
        Self { memory, members: Vec::new(), last_call: CallId::default() }
    }

    /// Takes in stored exchanges together, so that none acts before all are known.
    pub fn load(&mut self, exchanges: Vec<Exchange>, context: &Context, effects: &mut Effects) {
        self.members.extend(exchanges.into_iter().map(Member::resume));
        if let (Some(restored), Some(first)) = (context.restored, self.members.first())
            && !self.memory.has_gap_of(restored)
        {
            let ledger = Ledger::new(&self.memory.past, self.exchanges(), context.ledger_capacity);
            self.memory.open_gap(restored, &ledger, &first.exchange.frozen.binding);
            effects.memory_changed = true;
        }
        self.advance(context, effects);
    }

    pub fn step(&mut self, event: Event, context: &Context, effects: &mut Effects) {
        let inputs: Vec<(usize, Input)> = match event {
            Event::Answered(id, answer) => {
                let mut members = self.members.iter_mut().enumerate();
                let asked = members.find_map(|(at, it)| {
                    Some((at, it.progress.call.take_if(|call| call.id == id)?))
                });
                asked.map(|(at, call)| (at, Input::of(call, answer))).into_iter().collect()
            }
            Event::Inspect(key) => self.address(&key, Input::Inspect),
            Event::Cancel { key, abandon } => self.address(&key, Input::Cancel { abandon }),
            Event::Recover { token } => match self.lock().filter(|lock| lock.token == token) {
                Some(lock) => self.address(lock.exchange.key(), Input::Recover),
                None => Vec::new(),
            },
            Event::RoutesChanged => (0..self.members.len())
                .filter(|at| self.members[*at].progress.watch.lacks_proof())
                .map(|at| (at, Input::Wake))
                .collect(),
            Event::Alarm => Vec::new(),
        };
        for (index, input) in inputs {
            self.drive(index, context, effects, |machine| machine.handle(input));
        }
        self.advance(context, effects);
    }

    /// Says that the coordinator did not run for this long, which no grace period is to count.
    pub fn skip(&mut self, asleep: Duration, now: Time) {
        self.members.iter_mut().for_each(|member| member.progress.watch.skip(asleep, now));
    }

    pub fn memory(&self) -> &Memory {
        &self.memory
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    pub fn exchange(&self, key: &Key) -> Option<&Exchange> {
        self.exchanges().find(|exchange| exchange.key() == key)
    }

    /// When to send [`Event::Alarm`].
    pub fn alarm(&self) -> Option<Time> {
        self.members.iter().filter_map(|member| member.alarm(&self.memory)).min()
    }

    /// Whether an inspection or a cancellation of `key` is still being carried out.
    pub fn is_working_on(&self, key: &Key) -> bool {
        self.members.iter().any(|member| member.exchange.key() == key && member.is_working())
    }

    /// Whether all is well, and the lane only waits for a turn of its own to end. It can then be
    /// dropped and loaded again at no cost but a read: no grace period would begin anew.
    pub fn only_awaits_a_reply(&self) -> bool {
        self.members.iter().all(Member::is_as_stored)
    }

    pub fn lock(&self) -> Option<Lock> {
        Lock::among(self.exchanges())
    }

    fn exchanges(&self) -> impl Iterator<Item = &Exchange> + Clone {
        self.members.iter().map(|member| &member.exchange)
    }

    fn address(&self, key: &Key, input: Input) -> Vec<(usize, Input)> {
        let index = self.exchanges().position(|exchange| exchange.key() == key);
        index.map(|index| (index, input)).into_iter().collect()
    }

    /// Lets every exchange act until none has anything left to do.
    fn advance(&mut self, context: &Context, effects: &mut Effects) {
        let mut index = 0;
        let mut blocker = lock::blocker(self.exchanges());
        while let Some(member) = self.members.get(index) {
            // A lane can hold a thousand exchanges, and most of them only wait.
            let rests = match member.progress.call {
                Some(_) => !member.progress.recovering,
                None => {
                    member.alarm(&self.memory).is_some_and(|alarm| context.now < alarm)
                        && member.exchange.blocked_by == blocker
                        && !lock::leads(&member.exchange, self.exchanges().take(index))
                }
            };
            if !rests {
                self.drive(index, context, effects, |machine| machine.advance());
            }
            match &mut self.members[index].progress.phase {
                Phase::Ended(verdict) => {
                    let reply = verdict.reply.take().map(|reply| reply.text);
                    let unnoticed_since = verdict.unnoticed_since;
                    let exchange = self.members.remove(index).exchange;
                    effects.changed.retain(|changed| changed.sequence != exchange.sequence);
                    if exchange.is_steer() && exchange.state() == State::Completed {
                        self.show_steer(exchange.key(), context, effects);
                    }
                    effects.finished.push(Finished { exchange, reply, unnoticed_since });
                    (index, blocker) = (0, lock::blocker(self.exchanges()));
                }
                _ => index += 1,
            }
        }
    }

    /// A steer is listed by the exchange whose turn it joined, from a read made after the steer's
    /// carrier has answered. No change in the conversation need prompt that read.
    fn show_steer(&mut self, steer: &Key, context: &Context, effects: &mut Effects) {
        let lacks_it = |it: &Exchange| {
            it.state() == State::Awaiting && it.steers.iter().all(|known| known.key != *steer)
        };
        let found = self.exchanges().position(lacks_it);
        if let Some(index) = found {
            self.drive(index, context, effects, |machine| machine.handle(Input::Wake));
        }
    }

    /// Runs `act` on one exchange, and records whatever it changed.
    fn drive(
        &mut self,
        index: usize,
        context: &Context,
        effects: &mut Effects,
        act: impl FnOnce(&mut Machine),
    ) {
        let (earlier, rest) = self.members.split_at_mut(index);
        let Some((Member { exchange, progress }, later)) = rest.split_first_mut() else { return };
        let before = exchange.clone();
        let mut machine = Machine {
            exchange,
            progress,
            memory: &mut self.memory,
            others: Others { earlier, later },
            context,
            last_call: &mut self.last_call,
            effects,
            hold_transfer: None,
        };
        act(&mut machine);
        let hold_transfer = machine.hold_transfer;

        if self.members[index].exchange != before {
            effects.record(&mut self.members[index].exchange);
        }
        if let Some((key, carriers)) = hold_transfer
            && let Some(taker) = self.members.iter_mut().find(|it| *it.exchange.key() == key)
        {
            carriers.iter().for_each(|carrier| taker.exchange.add_holder(carrier));
            effects.record(&mut taker.exchange);
        }
    }
}
