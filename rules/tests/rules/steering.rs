//! Messages for a running turn.

use relay_rules::{
    Boundary, Delivery::*, Generation, Observation, Operation, Reason::*, Resend, State::*, Turn,
    TurnEnd, Witness,
};

use crate::world::{
    Action::*, AtCall, BRIEF, DONE, GRACE, LONG, Mishap, Move, NATIVE, Order, PAGE, World,
};

const SEEN: (relay_rules::State, relay_rules::Delivery, relay_rules::Reason, usize) =
    (Completed, Delivered, SteerSeen, 1);

/// An exchange's turn is running, and a steer for it is about to arrive.
fn steering(carrier: usize, more: &[Order]) -> World {
    let message = Order { resend: Resend::Once, ..Order::message().via(carrier) };
    let mut world = World::new([&[message, Order::steer().via(carrier)], more].concat());
    world.at_submit(Serve).until_submit();
    world
}

#[test]
fn a_steered_exchange_completes_and_lists_the_steer() {
    for carrier in [NATIVE, PAGE] {
        let mut world = steering(carrier, &[Order::steer().via(carrier)]);
        assert_eq!([world.end(0), world.end(1), world.end(2)], [DONE, SEEN, SEEN]);
        let listed: Vec<_> = world.store[0].steers.iter().map(|it| it.key.clone()).collect();
        assert_eq!(listed, [Order::key(1), Order::key(2)]);
        assert!(!world.carriers[carrier].holds);
    }
}

#[test]
fn a_steer_that_ends_prompts_a_read_only_if_its_turn_has_yet_to_list_it() {
    let waiting_read = |world: &World| world.calls().find(|it| it.key == Order::key(0)).cloned();
    for (submit, is_read_anew) in [(DelayAnswer as AtCall, true), (Serve, false)] {
        let mut world = steering(NATIVE, &[]);
        let steers_call = |world: &World| world.calls().position(|it| it.key == Order::key(1));
        world.then(Think).at_submit(submit).until(|it| it.usual() == steers_call(it).map(Serve));
        let before = waiting_read(&world);
        world.until(|world| world.store[1].ending.is_some());
        assert_eq!(waiting_read(&world) != before, is_read_anew);
        assert_eq!(world.wait(BRIEF).store[0].steers.len(), 1);
    }

    let mut world = steering(NATIVE, &[]);
    let before = waiting_read(&world);
    assert_eq!(world.mishap(Mishap::Refused(SteerRefused)).outcome(1).0, Failed);
    assert_eq!(waiting_read(&world), before);
}

#[test]
fn a_steer_leaves_the_hold_to_the_exchange_that_still_needs_it() {
    let mut world = steering(NATIVE, &[]);
    assert_eq!(world.then(Think).wait(BRIEF).outcome(1), SEEN);
    assert!(world.carriers[NATIVE].holds);
    assert_eq!(world.store[0].holders, ["native"]);
}

#[test]
fn a_hold_passes_only_to_an_exchange_that_holds_the_target_too() {
    let mut world = World::new([Order::message().via(NATIVE), Order::steer().via(PAGE)]);
    assert_eq!(world.then(Think).wait(BRIEF).outcome(1), SEEN);
    assert_eq!(world.store[0].holders, ["native", "page"]);
    assert_eq!(world.end(0), DONE);
    assert!(world.carriers.iter().all(|carrier| !carrier.holds));

    let mut world = World::new([Order::message(), Order::message()]);
    assert!(
        !world.until(|it| it.store.iter().any(|it| it.ending.is_some())).carriers[NATIVE].holds
    );
}

#[test]
fn a_steers_boundary_is_the_last_request_and_not_an_answer_that_it_may_drop() {
    let mut world = World::new([Order::steer()]);
    world.then(Stranger("hi")).then(Model(Move::Draft)).until_submit();
    let request = world.host.turns[1].said[0].id.clone();
    assert_eq!(world.store[0].attempts[0].boundary, Some(Boundary::After(request)));
}

#[test]
fn only_the_hosts_word_ends_a_turn_while_a_steer_is_in_flight() {
    for (carrier, state) in [(NATIVE, Completed), (PAGE, Awaiting)] {
        let mut world = steering(carrier, &[]);
        world.mishap(Mishap::Lost).then(Model(Move::Answer)).then(Inspect(0));
        assert_eq!(world.wait(BRIEF).outcome(0).0, state);
        assert_eq!(world.end(0), DONE);
    }
}

#[test]
fn a_stranger_cannot_pass_for_a_steer() {
    for carrier in [NATIVE, PAGE] {
        let mut world = steering(carrier, &[]);
        world.then(Think).wait(BRIEF).then(Stranger("go left"));
        assert_eq!(world.end(0).2, Interleaved);
    }
    let mut world = steering(NATIVE, &[]);
    assert_eq!(world.mishap(Mishap::Lost).then(Stranger("go left")).end(0).2, Interleaved);
    let mut world = steering(PAGE, &[]);
    world.mishap(Mishap::Refused(SteerRefused)).then(Stranger("go left"));
    assert_eq!([world.end(0).2, world.end(1).2], [Interleaved, SteerRefused]);
}

#[test]
fn a_steer_never_opens_a_turn_or_reaches_the_next() {
    let refused = (Failed, NotSent, NotGenerating, 0);
    let mut world = World::new([Order::steer()]);
    assert!(!world.then(Start).then(Serve(0)).carriers[NATIVE].holds);
    assert_eq!(world.end(0), refused);

    let mut world = steering(NATIVE, &[Order::steer()]);
    world.mishap(Mishap::Lost).until_answer().then(Model(Move::End(TurnEnd::Interrupted)));
    assert_eq!(world.then(Stranger("hi")).then(Think).end(2), refused);
    assert_eq!(steering(NATIVE, &[]).then(Model(Move::Answer)).end(1), refused);

    // It keeps its turn while it waits out the grace period of the steer before it.
    let mut world = steering(NATIVE, &[Order::steer()]);
    world.mishap(Mishap::Lost).until_answer().then(Cancel(1)).then(Think).wait(BRIEF);
    assert_eq!(world.then(Model(Move::Answer)).then(Stranger("hi")).end(2), refused);

    let mut world = steering(NATIVE, &[]);
    world.at_submit(DelayCall).then(Model(Move::Answer)).then(Stranger("hi")).then(Think);
    assert_eq!(world.end(1), refused);
}

#[test]
fn a_steer_skips_the_queue_but_not_a_send_in_flight() {
    let mut world = World::new([Order::message(), Order::message(), Order::steer()]);
    world.settle();
    assert_eq!(world.judge.sends, [0, 2, 1]);

    let mut world = World::new([Order::message(), Order::steer()]);
    world.mishap(Mishap::Lost).then(Stranger("hi")).then(Think).wait(BRIEF);
    assert_eq!(world.outcome(1).2, MutationInFlight);

    // Both have read, and only one may go.
    let mut world = World::new([Order::steer(), Order::message()]);
    world.then(Start).then(Start).then(DelayAnswer(1)).then(Stranger("hi")).then(Serve(0));
    world.then(Serve(1)).then(Serve(0));
    assert_eq!([world.store[0].attempts.len(), world.store[1].attempts.len()], [1, 0]);
}

#[test]
fn an_unseen_steer_is_waited_for_until_its_turn_ends_and_never_repeated() {
    let mut world = steering(NATIVE, &[Order::message()]);
    world.mishap(Mishap::Lost).then(Think).wait(GRACE * 2);
    assert_eq!(world.outcome(1).0, relay_rules::State::Sending);
    world.then(Model(Move::End(TurnEnd::Interrupted)));
    assert_eq!(world.end(1), (Uncertain, Acknowledged, RequestNotSeen, 1));
    assert_eq!(world.end(0), (Failed, Delivered, Interrupted, 1), "a steered turn is not resent");
    assert_eq!(world.end(2), DONE, "the lane goes on");

    let mut world = steering(NATIVE, &[]);
    world.mishap(Mishap::Lags(LONG - BRIEF)).then(Think);
    assert_eq!([world.end(0), world.end(1)], [DONE, SEEN]);

    let mut world = steering(NATIVE, &[]);
    world.mishap(Mishap::DiesBefore).then(Think).wait(GRACE * 2);
    assert_eq!(world.outcome(1).0, Uncertain, "nothing was acknowledged");
    assert!(!world.store[1].lapsed);
}

#[test]
fn an_unseen_steer_lapses_though_another_turn_is_running() {
    let mut world = steering(NATIVE, &[]);
    world.mishap(Mishap::Lost).then(Model(Move::Answer)).then(Stranger("hi")).then(Think);
    assert!(world.wait(GRACE * 2).store[1].lapsed);
}

#[test]
fn a_reply_that_waits_for_an_uncertain_steer_names_it() {
    let mut world = World::new([Order::message().via(PAGE), Order::steer().via(NATIVE)]);
    world.at_submit(Serve).mishap(Mishap::Lost).tamper(NATIVE, |seen| seen.boundary_seen = false);
    assert_eq!(world.end(0), (Awaiting, Delivered, LaneBlocked, 1));
    assert_eq!(world.store[0].blocked_by, Some(Order::key(1).id));
    assert_eq!(world.outcome(1), (Uncertain, Acknowledged, BoundaryNotSeen, 1));
    let mut away = world.clone();
    away.then(Outage(PAGE, LONG * 20)).then(Cancel(1)).then(Inspect(0)).wait(LONG);
    assert_eq!((away.outcome(0).2, &away.store[0].blocked_by), (CarrierUnavailable, &None));
    assert_eq!(world.then(Cancel(1)).end(0), DONE);
}

#[test]
fn a_lapsed_steer_does_not_claim_a_later_copy_of_its_text() {
    let mut world = steering(PAGE, &[]);
    world.mishap(Mishap::Lost).wait(LONG * 20);
    assert!(world.store[1].lapsed);
    world.then(Stranger("hi")).then(Stranger("go left")).then(Inspect(1));
    assert_eq!(world.end(1).0, Uncertain);
}

#[test]
fn a_lapsed_steer_does_not_claim_our_next_message() {
    let mut world = steering(PAGE, &[Order { text: "go left", ..Order::message() }]);
    assert_eq!(world.mishap(Mishap::Lost).end(2), DONE);
    assert_eq!(world.then(Inspect(1)).end(1), (Uncertain, Acknowledged, RequestNotSeen, 1));
}

#[test]
fn an_answer_does_not_show_that_an_unseen_steer_has_lost_its_place() {
    let mut world = steering(PAGE, &[Order { text: "go left", ..Order::message().via(PAGE) }]);
    assert_eq!(world.mishap(Mishap::Lost).end(2), (Failed, NotSent, RivalClaimant, 0));
}

#[test]
fn nothing_is_read_while_a_hold_is_being_given_back() {
    let mut world = World::new([Order::message()]);
    world.until_call(|it| matches!(it, Operation::Release { .. })).orders =
        [Order::message(), Order::steer()].into();
    assert_eq!(world.then(Start).calls().count(), 1);
}

#[test]
fn a_lapsed_steer_that_turned_up_before_our_next_attempt_is_seen() {
    let mut world = steering(PAGE, &[Order::steer().via(NATIVE)]);
    world.mishap(Mishap::Lost).then(Model(Move::Answer)).until(|it| it.store[1].lapsed);
    world.thinking_until = world.now + LONG * 200;
    world.then(Stranger("go left")).then(Start).until_submit();
    assert_eq!(world.store[1].state(), Uncertain);
    assert_eq!([world.then(Inspect(1)).end(1), world.end(2)], [SEEN, SEEN]);
}

/// A stranger's twin passed for our steer, which the seal then showed was never sent.
#[test]
fn a_steer_that_was_never_sent_accounts_for_no_message() {
    let steer = Order { reader: Some(NATIVE), ..Order::steer().via(PAGE) };
    let mut world = World::new([Order::message().via(NATIVE), Order::steer(), steer]);
    world.at_submit(Serve).at_submit(Serve).until_submit();
    world.thinking_until = world.now + LONG * 20;
    world.then(Outage(PAGE, BRIEF)).then(Stranger("go left"));
    world.then(Serve(0)).carriers[PAGE].down_until = None;
    assert_eq!(world.store[0].steers.len(), 1, "until the seal, it may be another's");
    assert_eq!(world.then(Cancel(2)).end(2).1, NotSent);
    assert_eq!(world.end(0).2, Interleaved);
    assert_eq!(
        world.store[0].steers.iter().map(|it| &it.key).collect::<Vec<_>>(),
        [&Order::key(1)]
    );
}

/// As a page shows an interrupting steer: the old turn has no end, and the steer opens a new one.
fn as_restart(seen: &mut Observation) {
    let Some(turn) = seen.turns.last_mut() else { return };
    let Some(at) = turn.messages.iter().position(|it| it.text == "go left") else { return };
    let mut messages = turn.messages.split_off(at);
    messages[0].generation = Some(Generation::Restarted);
    let (end, witness) = (turn.end.take(), turn.witness.take());
    seen.turns.push(Turn { id: "next".into(), messages, end, witness, ..Turn::default() });
}

#[test]
fn a_turn_is_followed_through_the_restart_that_our_steer_caused() {
    let mut world = steering(PAGE, &[]);
    world.then(Model(Move::Draft)).tamper(PAGE, as_restart);
    assert_eq!([world.end(0), world.end(1)], [DONE, SEEN]);
    assert_eq!(world.store[1].sighting().unwrap().generation, Some(Generation::Restarted));

    let mut world = steering(PAGE, &[]);
    world.tamper(PAGE, |seen| {
        as_restart(seen);
        let old = seen.turns.len().saturating_sub(2);
        (seen.turns[old].end, seen.turns[old].witness) =
            (Some(TurnEnd::Failed), Some(Witness::Host));
    });
    assert_eq!(world.end(0).2, TurnFailed, "the host's word for an end stands");
}
