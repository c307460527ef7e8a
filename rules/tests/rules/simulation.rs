//! Random walks through the world. `SEEDS=7..8` repeats one; `SEEDS=0..1000000` takes many more.

use std::{collections::HashSet, env, ops::Range};

use fastrand::Rng;
use relay_rules::{Boundary, Reason, Resend};

use crate::world::{Action, NATIVE, Order, PAGE, TEXT, World};

const STEPS: usize = 120;

pub fn seeds() -> Range<u64> {
    let Ok(seeds) = env::var("SEEDS") else { return 0..1_500 };
    let (first, end) = seeds.split_once("..").expect("SEEDS=first..end");
    first.parse().expect("a number")..end.parse().expect("a number")
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn order(rng: &mut Rng) -> Order {
    let carriers = [None, None, Some(NATIVE), Some(PAGE)];
    let base = match rng.u8(..4) {
        0 => Order { text: pick(rng, &[TEXT, "go left", "go left"]), ..Order::steer() },
        _ => Order {
            text: pick(rng, &[TEXT, TEXT, " other\n"]),
            resend: pick(rng, &[Resend::Auto, Resend::Once, Resend::Never]),
            pin: (rng.u8(..8) == 0).then(|| Boundary::After("m2".into())),
            ..Order::message()
        },
    };
    Order { reader: pick(rng, &carriers), sender: pick(rng, &carriers), ..base }
}

fn walk(seed: u64) -> (World, Vec<Action>) {
    let rng = &mut Rng::with_seed(seed);
    let orders: Vec<_> = (0..rng.usize(1..6)).map(|_| order(rng)).collect();
    let mut world = World::new(orders);
    let rate = pick(rng, &[0.05, 0.15, 0.4]);
    // Each walk leaves out some kinds of trouble, so that the rest get to combine.
    let (kinds, mut trail) = (rng.u64(..), Vec::new());
    let is_wanted = |action: &Action| {
        let kind = relay_rules::Digest::of(format!("{action:?}").trim_end_matches(|c| c < 'A'));
        kinds >> kind.below(64) & 1 == 1
    };
    while trail.len() < STEPS && world.judge.broken.is_none() {
        let departures = if rng.f32() < rate { world.departures() } else { Vec::new() };
        let departure = rng.choice(departures.into_iter().filter(is_wanted).collect::<Vec<_>>());
        let Some(action) = departure.or(world.usual()) else { break };
        world.apply(action);
        trail.push(action);
    }
    world.settle();
    (world, trail)
}

#[test]
fn no_walk_breaks_a_promise() {
    let mut reasons = HashSet::new();
    let mut resent = false;
    for seed in seeds() {
        let (world, trail) = walk(seed);
        if let Some(broken) = world.judge.broken {
            panic!("{world:#?}\n{trail:?}\nSEEDS={seed}..{}: {broken:?}", seed + 1);
        }
        reasons.extend(world.store.iter().map(|exchange| exchange.standing.reason));
        resent |= (0..world.store.len()).any(|order| world.judge.sends_of(order) == 2);
    }

    // A simulation that never got anywhere would keep every promise too.
    use Reason::*;
    let wanted = [
        ReplyBound,
        SteerSeen,
        Interleaved,
        RequestNotSeen,
        LaneBlocked,
        Cancelled,
        UnrecognisedItem,
        Restored,
    ];
    assert!(seeds().count() < 1_000 || (resent && wanted.iter().all(|it| reasons.contains(it))));
}
