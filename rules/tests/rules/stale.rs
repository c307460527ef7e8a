//! A stale read puts the boundary before older messages, which must not pass for the request.
//!
//! In each case the carrier dies before its own check can notice, so nothing is sent.

use relay_rules::{
    Adoption,
    Delivery::*,
    Reason::*,
    State::{Completed, Failed, Uncertain},
};

use crate::world::{
    Action::*, DONE, LEDGER_CAPACITY, LONG, Mishap, Move, NATIVE, Order, PAGE, World,
};

fn has_ended(order: usize) -> impl Fn(&World) -> bool {
    move |world| world.store.get(order).is_some_and(|it| it.ending.is_some())
}

#[test]
fn a_finished_exchanges_request_is_not_taken_for_a_later_one() {
    let mut world = World::new(vec![Order::message(); 2]);
    let old = world.host.turns.clone();
    world.until(has_ended(0)).carriers[NATIVE].stale = Some((world.now + LONG, old));
    assert_eq!(world.mishap(Mishap::DiesBefore).end(1), (Uncertain, Unknown, RequestNotSeen, 0));
}

#[test]
fn adopting_any_number_of_older_messages_does_not_make_the_lane_forget_its_own() {
    let own = Order { text: "own", ..Order::message() };
    let adopted = Order { adoption: Some(Adoption::default()), ..Order::message() };
    let mut world = World::new([vec![own.clone()], vec![adopted; 9], vec![own]].concat());
    let old = world.host.turns.clone();
    world.until(has_ended(9)).carriers[NATIVE].stale = Some((world.now + LONG, old));
    assert_eq!(world.mishap(Mishap::DiesBefore).end(10), (Uncertain, Unknown, RequestNotSeen, 0));
}

#[test]
fn a_reverted_request_that_a_page_still_shows_is_not_taken_for_a_later_one() {
    let mut world = World::new(vec![Order::message(); 3]);
    let old = world.until(has_ended(0)).host.turns.clone();
    world.until(has_ended(1)).then(Revert).then(Revert);
    world.carriers[PAGE].stale = Some((world.now + LONG, old));
    assert_eq!(world.mishap(Mishap::DiesBefore).end(2), (Uncertain, Unknown, RequestNotSeen, 0));
}

#[test]
fn an_adopted_request_is_not_taken_for_a_later_one() {
    let own = Order { text: "own", ..Order::message() };
    let mut world = World::new([Order { adoption: Some(Adoption::default()), ..own.clone() }, own]);
    let old = world.host.turns.clone();
    world.then(Stranger("own")).until(has_ended(0));
    world.carriers[NATIVE].stale = Some((world.now + LONG, old));
    assert_eq!(world.mishap(Mishap::DiesBefore).end(1), (Uncertain, Unknown, RequestNotSeen, 0));
}

#[test]
fn a_lapsed_steer_does_not_take_an_earlier_steers_message() {
    let steer = Order::steer().via(PAGE);
    let mut world = World::new([steer.clone(), steer]);
    let old = world.then(Stranger("hi")).host.turns.clone();
    world.until(has_ended(0)).carriers[PAGE].stale = Some((world.now + LONG, old));
    world.thinking_until = world.now + LONG * 2;
    world.mishap(Mishap::DiesBefore).wait(LONG * 20);
    assert!(world.store[1].lapsed);
    assert_eq!(world.then(Inspect(1)).end(1), (Uncertain, Unknown, RequestNotSeen, 0));
}

#[test]
fn a_steer_waits_until_the_page_shows_the_one_before_it() {
    let steer = Order::steer().via(PAGE);
    let mut world = World::new([steer.clone(), steer]);
    let old = world.then(Stranger("hi")).host.turns.clone();
    world.until(has_ended(0)).carriers[PAGE].stale = Some((world.now + LONG, old));
    world.thinking_until = world.now + LONG * 2;
    assert_eq!(
        world.wait(LONG / 2).outcome(1),
        (relay_rules::State::Queued, Pending, BoundaryNotSeen, 0)
    );
    assert_eq!(world.at_submit(Serve).end(1), (Completed, Delivered, SteerSeen, 1));
}

#[test]
fn a_stale_read_does_not_show_that_a_rival_has_lost_its_place() {
    let own = Order { text: "own", ..Order::message().via(PAGE) };
    let mut world = World::new([own.clone(), own.clone()]);
    let old = world.host.turns.clone();
    world.then(Stranger("hi")).then(Model(Move::Answer));
    world.mishap(Mishap::Lags(LONG)).then(Cancel(0));
    world.carriers[PAGE].stale = Some((world.now + LONG, old));
    assert_eq!(world.mishap(Mishap::DiesBefore).end(1), (Uncertain, Unknown, RivalClaimant, 0));

    // A later message of ours does.
    let mut world = World::new([own.clone(), Order::message(), own]);
    assert_eq!(world.mishap(Mishap::Lost).then(Cancel(0)).end(2), DONE);
}

/// The boundary comes from one old view of the conversation, and the search from a later old view.
#[test]
fn however_old_a_page_is_an_earlier_exchanges_request_is_not_taken() {
    let count = LEDGER_CAPACITY * 4;
    let mut world = World::new(vec![Order::message().via(PAGE); count + 1]);
    let oldest = world.host.turns.clone();
    let old = world.until(has_ended(0)).host.turns.clone();
    world.until(has_ended(count - 1)).carriers[PAGE].stale = Some((world.now + LONG, oldest));
    world.mishap(Mishap::DiesBefore).carriers[PAGE].stale = Some((world.now + LONG * 20, old));
    assert_eq!(world.wait(LONG).outcome(count), (Uncertain, Unknown, BoundaryNotSeen, 0));
}

#[test]
fn a_send_that_was_not_acknowledged_is_bound_only_after_a_confirmed_boundary() {
    for (someone_spoke, outcome) in
        [(false, DONE), (true, (Uncertain, Unknown, BoundaryNotSeen, 1))]
    {
        let mut world = World::new(vec![Order::message().via(PAGE); 2]);
        world.until(has_ended(0));
        if someone_spoke {
            world.then(Stranger("hi")).then(Model(Move::Answer));
        }
        assert_eq!(world.clone().end(1), DONE);
        assert_eq!(world.mishap(Mishap::DiesAfter).end(1), outcome);
    }
}

#[test]
fn a_turn_may_hold_more_steers_than_the_ledger() {
    let steers = vec![Order::steer().via(PAGE); LEDGER_CAPACITY * 3];
    let mut world = World::new([&[Order::message().via(NATIVE)], &steers[..]].concat());
    assert_eq!(world.end(0), DONE);
    assert_eq!(world.store[0].steers.len(), steers.len());
}

#[test]
fn a_rival_that_the_ledger_has_dropped_still_counts() {
    let texts = ["first", "b", "c", "d", "first"];
    let mut world = World::new(texts.map(|text| Order { text, ..Order::message().via(PAGE) }));
    for order in 0..LEDGER_CAPACITY {
        world.mishap(Mishap::Lost).then(Cancel(order));
    }
    assert_eq!(world.end(4), (Failed, NotSent, RivalClaimant, 0));
}

/// The page still shows the first request. The ledger has dropped it, or a restore has lost it.
#[test]
fn only_the_carrier_that_saw_an_unconfirmed_boundary_binds_by_text() {
    for restored in [false, true] {
        let mut world = World::new(vec![Order::message(); 2]);
        let old = world.until(has_ended(0)).host.turns.clone();
        world.until(has_ended(1)).then(Revert).then(Revert);
        if restored {
            world.then(RestoreElsewhere).orders = [Order::steer(), Order::message()].into();
            world.until(has_ended(0));
        } else {
            world.orders = vec![Order::message(); 3].into();
        }
        let last = world.orders.len() - 1;
        world.at_submit(Serve).then(Outage(NATIVE, LONG));
        world.carriers[PAGE].stale = Some((world.now + LONG, old));
        assert_eq!(world.wait(LONG / 2).store[last].standing.reason, BoundaryNotSeen);
        assert_eq!(world.end(last).0, Completed, "once that carrier is back");
    }
}
