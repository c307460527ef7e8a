//! One conversation with everything around it: orchestrators, the coordinator's store, a network,
//! two carriers and the host. Only the [`Lane`] is real. It is a value, so it can be searched.

mod action;
mod carrier;
mod host;
mod judge;
mod network;
mod order;
mod script;

use std::{sync::Arc, time::Duration};

use relay_rules::{Context, Effects, Event, Exchange, Lane, Memory, Reason, Time};

pub use self::{
    action::{Action, Mishap},
    carrier::{NATIVE, PAGE},
    host::{Author, Move, Other},
    judge::Promise,
    order::{Order, TEXT},
    script::{AtCall, DONE, Outcome, Tamper, one},
};
use self::{carrier::Carrier, host::Host, judge::Judge, network::Flight};

pub const TARGET: &str = "test:1";
/// So small that a few exchanges overflow it.
pub const LEDGER_CAPACITY: usize = 3;
pub const GRACE: Duration = Duration::from_millis(400);
/// Troubles last either well within the grace period, or well beyond it.
pub const BRIEF: Duration = Duration::from_millis(150);
pub const LONG: Duration = Duration::from_millis(1_000);

#[derive(Clone, Debug, Hash)]
pub struct World {
    pub now: Time,
    pub orders: Arc<[Order]>,
    pub host: Host,
    pub carriers: [Carrier; 2],
    /// Until then, every carrier meets this instead of the conversation.
    pub wall: Option<(Time, Reason)>,
    /// The model does nothing before this.
    pub thinking_until: Time,
    /// By order, for those that were started.
    pub store: Vec<Exchange>,
    pub memory: Memory,
    pub lane: Lane,
    backup: Arc<(Vec<Exchange>, Memory)>,
    restored: Option<Time>,
    flights: Vec<Flight>,
    /// Gives journal ids and positions, none of them twice.
    counter: u64,
    last_trouble: Time,
    pub judge: Judge,
}

impl World {
    pub fn new(orders: impl Into<Arc<[Order]>>) -> Self {
        let mut host = Host::default();
        host.say(Author::Stranger, TEXT);
        host.act(Move::Answer);
        Self {
            now: Time(0),
            orders: orders.into(),
            host,
            carriers: [NATIVE, PAGE].map(|index| Carrier { index, ..Carrier::default() }),
            wall: None,
            thinking_until: Time(0),
            store: Vec::new(),
            memory: Memory::default(),
            lane: Lane::new(Memory::default()),
            backup: Arc::default(),
            restored: None,
            flights: Vec::new(),
            counter: 0,
            last_trouble: Time(0),
            judge: Judge::default(),
        }
    }

    fn start(&mut self) {
        let index = self.store.len();
        let mut exchange = Exchange::new(self.orders[index].freeze(index, self.now));
        exchange.sequence = index as u64 + 1;
        self.store.push(exchange.clone());
        self.load(vec![exchange]);
    }

    /// Everything that was not stored is gone, but the calls that had left are still on their way.
    fn restart(&mut self) {
        self.abandon_calls(|_| true);
        self.lane = Lane::new(self.memory.clone());
        self.load(self.store.iter().filter(|it| it.ending.is_none()).cloned().collect());
    }

    /// The old coordinator is gone, and this takes long enough for its calls to be gone too.
    fn restore(&mut self) {
        (self.flights, self.lane) = (Vec::new(), Lane::new(Memory::default()));
        self.pass_time(self.now + LONG);
        (self.store, self.memory) = (*self.backup).clone();
        self.store.iter_mut().filter(|it| it.ending.is_none()).for_each(Exchange::restore);
        (self.restored, self.last_trouble) = (Some(self.now), self.now);
        self.judge.note_restore(self.store.len(), self.host.version);
        self.restart();
    }

    fn load(&mut self, exchanges: Vec<Exchange>) {
        let effects = self.think(|lane, context, effects| lane.load(exchanges, context, effects));
        self.commit(effects);
    }

    pub fn step(&mut self, event: Event) {
        let effects = self.think(|lane, context, effects| lane.step(event, context, effects));
        self.commit(effects);
    }

    fn think(&mut self, act: impl FnOnce(&mut Lane, &Context, &mut Effects)) -> Effects {
        let routes = &self.carriers.each_ref().map(Carrier::route);
        let mut effects = Effects::default();
        let (now, restored) = (self.now, self.restored);
        let context = Context {
            now,
            grace: GRACE,
            store: "store",
            restored,
            routes,
            ledger_capacity: LEDGER_CAPACITY,
        };
        act(&mut self.lane, &context, &mut effects);
        effects
    }

    fn commit(&mut self, effects: Effects) {
        self.abandon_calls(|call| effects.dropped.contains(&call.id));
        if effects.memory_changed {
            self.memory = self.lane.memory().clone();
        }
        let finished = effects.finished.into_iter().map(|it| (it.exchange, it.reply));
        for (exchange, reply) in effects.changed.into_iter().map(|it| (it, None)).chain(finished) {
            self.judge_stored(&exchange, reply.as_deref());
            let index = exchange.sequence as usize - 1;
            self.store[index] = exchange;
        }
        for call in effects.calls {
            self.judge_call(&call);
            self.dispatch(call, true);
        }
    }

    fn index_of(&self, key: &relay_rules::Key) -> usize {
        self.store.iter().position(|it| it.key() == key).expect("a started exchange")
    }

    /// The next time at which anything happens by itself.
    fn next_time(&self) -> Option<Time> {
        let carriers = self.carriers.iter();
        let troubles = carriers.flat_map(|it| [it.down_until, it.stale.as_ref().map(|it| it.0)]);
        let others = [
            self.lane.alarm(),
            self.wall.map(|(until, _)| until),
            self.host.pending.first().map(|pending| pending.at),
            Some(self.thinking_until).filter(|until| self.now < *until),
        ];
        troubles.chain(others).flatten().chain(self.deadlines()).min()
    }

    fn pass_time(&mut self, until: Time) {
        self.now = self.now.max(until);
        let now = self.now;
        self.host.show_pending(now);
        self.wall.take_if(|(until, _)| *until <= now);
        for index in [NATIVE, PAGE] {
            let carrier = &mut self.carriers[index];
            carrier.stale.take_if(|(until, _)| *until <= now);
            let back = carrier.down_until.take_if(|until| *until <= now).is_some();
            if back && std::mem::take(&mut carrier.suspected) {
                self.step(Event::RoutesChanged);
            }
        }
        if self.lane.alarm().is_some_and(|alarm| alarm <= now) {
            self.step(Event::Alarm);
        }
    }

    fn count(&mut self) -> u64 {
        self.counter += 1;
        self.counter
    }
}
