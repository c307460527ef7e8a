//! Random walks through two worlds: the conversation that is asked, and the asker's. Between them
//! stand two coordinators, which act on old readings and die between any two steps.

use std::collections::{HashMap, HashSet};

use fastrand::Rng;
use relay_rules::{
    Exchange, Resend, State, Target,
    wake_up::{Links, News, Quoted, ReplyTo, WakeUp, compose},
};

use crate::{
    simulation::seeds,
    world::{Action, Order, World},
};

const STEPS: usize = 200;

struct Pair {
    asked: World,
    asker: World,
    /// The store's ids: for each wake-up's caller and id, its order in the asker's world.
    frozen: HashMap<(String, String), usize>,
    /// The exchange that each coordinator has read last.
    readings: [Option<Exchange>; 2],
}

impl Pair {
    fn new(questions: usize) -> Self {
        let target = Target::parse("test:asker").unwrap();
        let reply_to = Some(ReplyTo { binding: "asker".into(), target });
        let question =
            Order { links: Links::of_request("x", reply_to, &[]).unwrap(), ..Order::message() };
        let (asked, asker) = (World::new(vec![question; questions]), World::new([]));
        Self { asked, asker, frozen: HashMap::new(), readings: [None, None] }
    }

    fn order_of(&self, first: &Exchange, news: News) -> Option<usize> {
        self.frozen.get(&(first.key().caller.clone(), news.id(&first.key().id))).copied()
    }

    /// Starts whatever wake-up the reading calls for, and then records that unless it `dies`.
    fn act_on(&mut self, mut first: Exchange, dies: bool) {
        let news = first.news();
        if let Some(news) = news.filter(|news| self.order_of(&first, *news).is_none()) {
            let id = (first.key().caller.clone(), news.id(&first.key().id));
            self.frozen.insert(id, self.asker.orders.len());
            let text = compose(&first, &Quoted::default(), |_| true).leak();
            let links = Links::of_wake_up(&first);
            let order = Order { text, resend: Resend::Never, links, ..Order::message() };
            self.asker.orders = self.asker.orders.iter().cloned().chain([order]).collect();
            self.asker.apply(Action::Start);
        }
        let stored = &mut self.asked.store[first.sequence as usize - 1];
        if first.ending.is_some() && stored.owes_wake_up() && !dies {
            first.settle_wake_up(news.map(drop).ok_or(first.standing.clone()));
            *stored = first;
        }
    }

    fn step(&mut self, rng: &mut Rng) {
        let coordinator = rng.usize(..2);
        match rng.u8(..8) {
            0 => self.readings[coordinator] = rng.choice(&self.asked.store).cloned(),
            1 => self.readings[coordinator]
                .take()
                .into_iter()
                .for_each(|it| self.act_on(it, rng.bool())),
            2..6 => stir(&mut self.asked, rng),
            _ => stir(&mut self.asker, rng),
        }
    }
}

/// The two worlds would share one backup, so restoring is left to the tests of the real store.
fn stir(world: &mut World, rng: &mut Rng) {
    let mut departures = if rng.f32() < 0.2 { world.departures() } else { Vec::new() };
    departures.retain(|it| !matches!(it, Action::Restore | Action::RestoreElsewhere));
    rng.choice(departures).or(world.usual()).into_iter().for_each(|action| world.apply(action));
}

#[test]
fn every_outcome_is_delivered_once_and_no_cancelled_one() {
    let mut told = HashSet::new();
    for seed in seeds() {
        let rng = &mut Rng::with_seed(seed);
        let mut pair = Pair::new(rng.usize(1..4));
        (0..STEPS).for_each(|_| pair.step(rng));
        pair.asked.settle();
        pair.asked.store.clone().into_iter().for_each(|first| pair.act_on(first, false));
        pair.asker.settle();
        let seed = format!("SEEDS={seed}..{}", seed + 1);
        assert_eq!([pair.asked.judge.broken, pair.asker.judge.broken], [None; 2], "{seed}");

        for first in &pair.asked.store {
            let [doubt, outcome] = [News::Doubt, News::Outcome].map(|it| pair.order_of(first, it));
            let is_due = matches!(first.state(), State::Completed | State::Failed);
            assert_eq!(outcome.is_some(), is_due, "{seed}");
            assert_eq!(first.wake_up == Some(WakeUp::Started), is_due, "{seed}");
            assert_eq!(first.owes_wake_up(), first.ending.is_none(), "{seed}");
            let needs_a_person = first.state() == State::Uncertain && !first.cancelling;
            assert!(doubt.is_some() || !needs_a_person, "{seed}");
            for (order, state) in [(doubt, State::Uncertain), (outcome, first.state())] {
                let Some(sends) = order.map(|order| pair.asker.judge.sends_of(order)) else {
                    continue;
                };
                assert!(
                    sends == 1 || sends == 0 && pair.asker.judge.harmed,
                    "{seed}: {sends} sends"
                );
                told.extend((sends == 1).then_some(state));
            }
        }
    }
    let all = [State::Completed, State::Failed, State::Uncertain];
    assert!(seeds().count() < 1_000 || told == all.into(), "{told:?}");
}
