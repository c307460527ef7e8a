//! Every run of the world with at most `DEPARTURES` (2 by default) steps that are not the usual one.

use std::{env, thread};

use relay_rules::Resend;
use stateright::{Checker, Model, Property};

use crate::world::{Action, LEDGER_CAPACITY, NATIVE, Order, PAGE, Promise, World};

struct Search {
    orders: Vec<Order>,
    departures: u8,
    faults: fn(&World) -> Vec<Action>,
}

#[derive(Clone, Debug, Hash)]
#[expect(clippy::derived_hash_with_manual_eq, reason = "both cover every field")]
struct State {
    world: World,
    departures_left: u8,
    at_rest: bool,
}

/// The search goes by hashes. This only serves to print a path.
impl PartialEq for State {
    fn eq(&self, other: &Self) -> bool {
        format!("{self:?}") == format!("{other:?}")
    }
}

#[derive(Clone, Debug, PartialEq)]
enum Step {
    Usual(Action),
    Depart(Action),
    /// Faults end here.
    Settle,
}

macro_rules! kept {
    ($($promise:ident),*) => {
        vec![$(Property::always(stringify!($promise), |_, state: &State| {
            state.world.judge.broken.is_none_or(|(broken, _)| broken != Promise::$promise)
        })),*]
    };
}

impl Model for Search {
    type State = State;
    type Action = Step;

    fn init_states(&self) -> Vec<State> {
        let world = World::new(self.orders.clone());
        vec![State { world, departures_left: self.departures, at_rest: false }]
    }

    fn actions(&self, state: &State, steps: &mut Vec<Step>) {
        if state.at_rest || state.world.judge.broken.is_some() {
            return;
        }
        // A world that never rests is cut off by the clock, and then fails to settle.
        let usual = state.world.usual().filter(|_| state.world.now.0 < 60_000);
        steps.push(usual.filter(|_| state.departures_left > 0).map_or(Step::Settle, Step::Usual));
        if state.departures_left > 0 {
            steps.extend((self.faults)(&state.world).into_iter().map(Step::Depart));
        }
    }

    fn next_state(&self, state: &State, step: Step) -> Option<State> {
        let mut next = state.clone();
        match step {
            Step::Usual(action) => next.world.apply(action),
            Step::Depart(action) => {
                next.departures_left -= 1;
                next.world.apply(action);
            }
            Step::Settle => {
                next.at_rest = true;
                next.world.settle();
            }
        }
        Some(next)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        let mut properties = kept![
            Once,
            Recorded,
            InTurn,
            NoSendAfterStop,
            AllowedCarrier,
            RightBinding,
            NotSentIsTrue,
            OneReceipt,
            Settles
        ];
        properties.push(Property::sometimes("uncertain at rest", |_, state: &State| {
            let mut exchanges = state.world.store.iter();
            state.at_rest && exchanges.any(|it| it.state() == relay_rules::State::Uncertain)
        }));
        properties
    }
}

fn check(orders: &[Order]) {
    let departures = env::var("DEPARTURES").map_or(2, |count| count.parse().expect("a number"));
    explore(Search { orders: orders.into(), departures, faults: World::departures });
}

fn explore(search: Search) {
    let (departures, threads) =
        (search.departures, thread::available_parallelism().map_or(1, usize::from));
    let checker = search.checker().threads(threads).spawn_dfs().join();
    for (name, path) in checker.discoveries() {
        let broken = path.last_state().world.judge.broken;
        assert_eq!(broken, None, "{name}: {:?}", path.into_actions());
    }
    checker.assert_properties();
    println!("{} states with up to {departures} departures", checker.unique_state_count());
}

#[test]
fn two_callers_with_one_text_and_both_carriers() {
    check(&[Order::message(), Order::message()]);
}

#[test]
fn two_callers_with_one_text_on_a_page() {
    check(&[Order::message().via(PAGE), Order::message().via(PAGE)]);
}

#[test]
fn one_caller_steers_the_others_turn() {
    check(&[Order::message(), Order::steer()]);
}

#[test]
fn one_carrier_reads_and_the_other_sends() {
    let (reader, sender) = (Some(NATIVE), Some(PAGE));
    check(&[Order { reader, sender, resend: Resend::Once, ..Order::message() }]);
}

/// It takes three faults to bind an old message: two old views, and a send that goes unchecked.
#[test]
fn more_exchanges_with_one_text_than_the_ledger_holds_on_a_stale_page() {
    let orders = vec![Order::message().via(PAGE); LEDGER_CAPACITY + 1];
    explore(Search { orders, departures: 3, faults: World::stale_page_faults });
}
