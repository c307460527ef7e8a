//! Everything that can happen next: the one usual thing, and every departure from it.

use std::{sync::Arc, time::Duration};

use relay_rules::{Event, Operation, Reason, TurnEnd};

use super::{
    Author, BRIEF, GRACE, LONG, Move, NATIVE, Order, Other, PAGE, TEXT, World, carrier::Journal,
};

/// A number is the index of a call on its way, of a carrier, or of an order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    /// The next orchestrator's request is frozen.
    Start,
    /// A call arrives and its answer comes back.
    Serve(usize),
    Model(Move),
    /// Time runs to the next thing that is due.
    Tick,

    DelayAnswer(usize),
    LoseAnswer(usize),
    /// The coordinator hears an error, and the call is still on its way.
    DelayCall(usize),
    /// It is served, and a copy of it is still on its way.
    Repeat(usize),
    Mishap(usize, Mishap),
    Crash,
    /// The coordinator hears the answer and dies before it has stored anything.
    CrashInCommit(usize),
    /// Time passes while nothing else moves.
    Stall,

    Outage(usize, Duration),
    Stale(usize),
    /// That carrier shows only so many of the first turns, as a tab that was left open does.
    Rewind(usize, usize),
    Wipe(usize),
    CopyJournal(usize),
    RollBack(usize),

    Backup,
    /// From the last backup, or from one made when there was no exchange yet.
    Restore,
    /// Likewise, into a home whose carriers have new journals.
    RestoreElsewhere,

    Wall(Reason),
    Think,
    Stranger(&'static str),
    Revert,

    Cancel(usize),
    Abandon(usize),
    Inspect(usize),
    Recover,
}

/// What can go wrong inside a submit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mishap {
    /// The carrier dies between its journal and the host.
    DiesBefore,
    DiesAfter,
    /// It is acknowledged, and never shows.
    Lost,
    Lags(Duration),
    /// A stranger gets in between the carrier's check and its send.
    Raced,
    Refused(Reason),
}

const MISHAPS: [Mishap; 8] = {
    use Mishap::*;
    let (passing, stop) = (Refused(Reason::HostError), Refused(Reason::Denied));
    [DiesBefore, DiesAfter, Lost, Lags(BRIEF), Lags(LONG), Raced, passing, stop]
};

const MOVES: [Move; 14] = {
    use {Move::*, Other::*, TurnEnd::*};
    [
        Answer,
        Comment,
        Draft,
        UseTool,
        AnswerAndGoOn,
        Add(Command),
        Add(NewText),
        Add(NewMark),
        End(Completed),
        End(Failed),
        FailForGood,
        End(Interrupted),
        End(Crashed),
        End(Truncated),
    ]
};

impl Action {
    /// Faults of the coordinator and the network alone, which must not cost any exchange its reply.
    fn is_harmless(self) -> bool {
        use Action::*;
        matches!(self, Start | Serve(_) | Tick | Stall | Think | Inspect(_) | CopyJournal(_))
            || matches!(self, DelayAnswer(_) | LoseAnswer(_) | DelayCall(_) | Repeat(_))
            || matches!(self, Crash | CrashInCommit(_))
            || matches!(self, Model(Move::Answer | Move::Comment | Move::Draft | Move::UseTool))
            || matches!(self, Model(Move::Add(Other::NewMark)) | Backup)
    }
}

impl World {
    /// What happens when nothing goes wrong. `None` once all has come to rest.
    pub fn usual(&self) -> Option<Action> {
        let ready = |wanted: bool, answered: bool| {
            let mut flights = self.flights.iter();
            let fits = |it: &super::Flight| (it.wanted, it.answer.is_some()) == (wanted, answered);
            flights.position(|it| fits(it) && self.is_ready(it)).map(Action::Serve)
        };
        let next = self.orders.get(self.store.len());
        let running = self.host.running().is_some();
        // Long enough for the last trouble to end, and for what follows from that.
        let horizon = self.last_trouble + LONG * 2;
        let due = self.next_time().filter(|time| *time <= horizon || self.unsettled().is_some());
        (next.filter(|order| !order.is_steer()).map(|_| Action::Start))
            .or(ready(true, false))
            .or(next.filter(|_| running).map(|_| Action::Start))
            .or((running && self.thinking_until <= self.now).then_some(Action::Model(Move::Answer)))
            .or(ready(true, true))
            .or(due.map(|_| Action::Tick))
            .or(ready(false, false))
            .or(next.map(|_| Action::Start))
    }

    /// Everything else that could happen now.
    pub fn departures(&self) -> Vec<Action> {
        use Action::*;
        let mut all = Vec::new();
        for (at, flight) in self.flights.iter().enumerate().filter(|(_, it)| self.is_ready(it)) {
            all.push(Serve(at));
            if flight.wanted && flight.answer.is_none() {
                all.extend([DelayAnswer(at), LoseAnswer(at), DelayCall(at), CrashInCommit(at)]);
                if flight.is_submit() {
                    all.push(Repeat(at));
                    all.extend(MISHAPS.map(|mishap| Mishap(at, mishap)));
                }
            }
        }
        all.extend((self.store.len() < self.orders.len()).then_some(Start));
        if !self.store.is_empty() {
            all.extend([Backup, Restore, RestoreElsewhere]);
        }
        let unfinished = (0..self.store.len()).filter(|at| self.store[*at].ending.is_none());
        let unfinished: Vec<_> = unfinished.collect();
        if !unfinished.is_empty() {
            all.extend([Crash, Stall, Wall(Reason::LoginRequired), Stranger("hi"), Stranger(TEXT)]);
            all.extend(unfinished.iter().flat_map(|at| [Cancel(*at), Abandon(*at), Inspect(*at)]));
            all.extend(self.lane.lock().filter(|lock| lock.exchange.doubt).map(|_| Recover));
            all.extend([NATIVE, PAGE].into_iter().flat_map(|at| self.troubles_of(at)));
            match self.host.running() {
                Some(_) => all.extend(MOVES.map(Model).into_iter().chain([Think])),
                None => all.extend((!self.host.turns.is_empty()).then_some(Revert)),
            }
        }
        let usual = self.usual();
        all.retain(|action| Some(*action) != usual);
        all
    }

    /// The faults that can make an old message pass for a new one, for long conversations.
    pub fn stale_page_faults(&self) -> Vec<Action> {
        use {self::Mishap::*, Action::*};
        let mut all = self.departures();
        all.retain(|it| matches!(it, Mishap(_, DiesBefore | DiesAfter | Lost) | Cancel(_)));
        let is_read = |it: &super::Flight| matches!(it.call.operation, Operation::Observe { .. });
        if self.flights.iter().any(is_read) {
            all.extend((1..self.host.turns.len()).map(|turns| Rewind(PAGE, turns)));
        }
        all
    }

    /// None for a carrier that nothing has to do with.
    fn troubles_of(&self, at: usize) -> Vec<Action> {
        use Action::*;
        let called = self.flights.iter().any(|flight| flight.carrier() == at);
        if !called && !self.carriers[at].holds {
            return Vec::new();
        }
        let mut all = vec![Outage(at, BRIEF), Outage(at, LONG), Stale(at), Wipe(at), RollBack(at)];
        // The stated limit: a copy made between an attempt's read and its submit cannot be told
        // from a journal that the submit never reached.
        let open = self.flights.iter().any(|flight| flight.is_submit() || flight.answer.is_some());
        all.extend((!open).then_some(CopyJournal(at)));
        all
    }

    pub fn apply(&mut self, action: Action) {
        self.judge.harmed |= !action.is_harmless();
        if !matches!(action, Action::Serve(_) | Action::Tick) {
            self.last_trouble = self.now;
        }
        let (now, gone) = (self.now, || Err(Reason::CarrierUnavailable.into()));
        match action {
            Action::Start => self.start(),
            Action::Serve(at) => self.serve(at, None),
            Action::Model(step) => self.host.act(step),
            Action::Tick => self.pass_time(self.next_time().expect("something that is due")),

            Action::DelayAnswer(at) => {
                self.flights[at].answer = Some(self.perform(&self.flights[at].clone(), None));
            }
            Action::LoseAnswer(at) => {
                let flight = self.flights.remove(at);
                let _ = self.perform(&flight, None);
                self.hear(&flight, gone());
            }
            Action::DelayCall(at) => {
                let flight = self.flights.remove(at);
                self.dispatch(flight.call.clone(), false);
                self.hear(&flight, gone());
            }
            Action::Repeat(at) => {
                self.dispatch(self.flights[at].call.clone(), false);
                self.serve(at, None);
            }
            Action::Mishap(at, mishap) => self.serve(at, Some(mishap)),
            Action::Crash => self.restart(),
            Action::CrashInCommit(at) => self.crash_in_commit(at),
            Action::Stall => self.pass_time(now + GRACE),

            Action::Outage(at, span) => self.carriers[at].down_until = Some(now + span),
            Action::Stale(at) => {
                self.carriers[at].stale = Some((now + LONG, self.host.turns.clone()))
            }
            Action::Rewind(at, turns) => {
                self.carriers[at].stale = Some((now + LONG, self.host.turns[..turns].into()));
            }
            Action::Wipe(at) => {
                self.carriers[at].journal = Journal { id: self.count(), ..Journal::default() };
            }
            Action::CopyJournal(at) => self.carriers[at].copy = self.carriers[at].journal.clone(),
            Action::RollBack(at) => self.carriers[at].journal = self.carriers[at].copy.clone(),

            Action::Backup => self.backup = Arc::new((self.store.clone(), self.memory.clone())),
            Action::Restore => self.restore(),
            Action::RestoreElsewhere => {
                [NATIVE, PAGE].into_iter().for_each(|at| self.apply(Action::Wipe(at)));
                self.restore();
            }

            Action::Wall(reason) => self.wall = Some((now + LONG, reason)),
            Action::Think => self.thinking_until = now + LONG,
            Action::Stranger(text) => self.host.say(Author::Stranger, text),
            Action::Revert => self.host.revert(),

            Action::Cancel(at) => self.step(Event::Cancel { key: Order::key(at), abandon: false }),
            Action::Abandon(at) => self.step(Event::Cancel { key: Order::key(at), abandon: true }),
            Action::Inspect(at) => self.step(Event::Inspect(Order::key(at))),
            Action::Recover => {
                self.judge.waived = self.restored.is_some();
                let token = self.lane.lock().expect("a holder").token;
                self.step(Event::Recover { token });
            }
        }
    }

    fn serve(&mut self, at: usize, mishap: Option<Mishap>) {
        let flight = self.flights.remove(at);
        let answer = self.perform(&flight, mishap);
        self.hear(&flight, answer);
    }

    /// Only a submit waits for the commit, so the step's other calls get out.
    fn crash_in_commit(&mut self, at: usize) {
        let flight = self.flights.remove(at);
        let event = Event::Answered(flight.call.id, self.perform(&flight, None));
        let effects = self.think(|lane, context, effects| lane.step(event, context, effects));
        for call in effects.calls {
            if !matches!(call.operation, Operation::Submit(_)) {
                self.dispatch(call, false);
            }
        }
        self.restart();
    }
}
