//! When the conversation is read.

use std::{sync::Arc, time::Duration};

use relay_rules::{Context, Effects, Event, Operation, Reason, State};

use crate::world::{
    Action::*, BRIEF, DONE, GRACE, LEDGER_CAPACITY, LONG, Mishap, Move, NATIVE, Order, PAGE, World,
};

const HOUR: Duration = Duration::from_secs(3_600);

fn thinking(carrier: usize) -> World {
    let mut world = World::new(vec![Order::message().via(carrier); 3]);
    world.thinking_until = world.now + HOUR * 9;
    world.until(|world| world.store.first().is_some_and(|it| it.state() == State::Awaiting));
    world
}

fn reads(world: &World, carrier: usize) -> usize {
    world.carriers[carrier].journal.issued.len()
}

#[test]
fn with_events_there_is_only_a_rare_safety_read() {
    let mut world = thinking(NATIVE);
    let before = reads(&world, NATIVE);
    assert_eq!(reads(world.wait(HOUR), NATIVE) - before, 12);
    let call = world.calls().next().unwrap();
    assert!(matches!(call.operation, Operation::Observe { wait: Some(_), .. }));
}

#[test]
fn a_carrier_that_returns_early_with_nothing_new_causes_no_spin() {
    let mut world = thinking(NATIVE);
    world.then(Serve(0));
    assert_eq!(world.calls().count(), 0);
    assert!(world.lane.alarm().is_some_and(|alarm| alarm > world.now));
}

#[test]
fn a_lane_may_be_unloaded_only_while_its_turn_runs_and_nothing_else_goes_on() {
    let mut world = thinking(NATIVE);
    assert!(world.lane.only_awaits_a_reply());
    let key = world.store[0].key().clone();
    world.step(Event::Inspect(key));
    assert!(!world.lane.only_awaits_a_reply());

    let mut world = World::new(vec![Order::message().via(NATIVE)]);
    assert!(!world.until_submit().lane.only_awaits_a_reply());

    // The grace period for a carrier that is away would begin anew.
    let mut world = thinking(NATIVE);
    let call = world.calls().next().unwrap().id;
    world.step(Event::Answered(call, Err(Reason::CarrierUnavailable.into())));
    assert!(!world.lane.only_awaits_a_reply());
}

#[test]
fn without_events_the_planned_check_is_stored_and_survives_a_restart() {
    let mut world = thinking(PAGE);
    let waiting = world.wait(HOUR / 6).store[0].waiting.clone().unwrap();
    assert!(waiting.why.contains("no earlier reply") && waiting.estimate.unwrap().samples == 0);

    let before = reads(&world, PAGE);
    assert_eq!(world.then(Crash).lane.alarm(), Some(waiting.next_check));
    let left = waiting.next_check.since(world.now);
    assert_eq!(reads(world.wait(left - Duration::from_millis(1)), PAGE), before);
    assert_eq!(reads(world.wait(Duration::from_millis(1)), PAGE), before + 1);
}

#[test]
fn an_early_alarm_leaves_nothing_to_store_or_to_call() {
    let (mut world, mut effects) = (thinking(PAGE), Effects::default());
    let context = Context {
        now: world.now,
        grace: GRACE,
        store: "store",
        restored: None,
        routes: &[],
        ledger_capacity: LEDGER_CAPACITY,
    };
    world.lane.step(Event::Alarm, &context, &mut effects);
    assert!(effects.calls.is_empty() && effects.changed.is_empty() && !effects.memory_changed);
}

#[test]
fn time_asleep_does_not_count_against_the_grace_period() {
    let asleep = GRACE * 100;
    let mut world = World::new([Order::message()]);
    world.mishap(Mishap::Lags(asleep + BRIEF)).now = world.now + asleep;
    world.lane.skip(asleep, world.now);
    assert_eq!(world.clone().wait(BRIEF / 2).outcome(0).0, State::Sending);

    world.host.pending.clear();
    assert_eq!(world.wait(GRACE).outcome(0).0, State::Uncertain, "time awake still counts");
}

#[test]
fn inspecting_makes_a_read_due_and_lasts_until_it_is_made() {
    for carrier in [NATIVE, PAGE] {
        let mut world = thinking(carrier);
        let before = reads(&world, carrier);
        assert!(world.then(Inspect(0)).lane.is_working_on(&Order::key(0)));
        assert!(!world.then(Serve(0)).lane.is_working_on(&Order::key(0)));
        assert_eq!(reads(&world, carrier), before + 1);

        // A read that was already on its way may show what was there before the inspection.
        world.then(Inspect(0)).then(DelayAnswer(0)).then(Inspect(0)).then(Serve(0));
        assert!(world.lane.is_working_on(&Order::key(0)));
        assert!(!world.then(Inspect(1)).lane.is_working_on(&Order::key(1)), "it is only queued");
    }
}

#[test]
fn earlier_replies_inform_the_estimate() {
    let mut world = thinking(PAGE);
    world.thinking_until = world.now + HOUR / 6;
    world.until(|world| world.store[0].ending.is_some()).thinking_until = world.now + HOUR;
    assert_eq!(world.wait(HOUR / 12).outcome(0), DONE);
    let estimate = world.store[1].waiting.as_ref().unwrap().estimate.unwrap();
    let expected_in = estimate.expected.since(world.now).as_secs();
    assert!(estimate.samples == 1 && (200..400).contains(&expected_in), "{expected_in}");
}

/// For how long the one call that is out waits for a change.
fn waits(world: &World) -> Option<Duration> {
    match &world.calls().next().unwrap().operation {
        Operation::Observe { wait, .. } => wait.as_ref().map(|wait| wait.at_most),
        other => panic!("{other:?}"),
    }
}

#[test]
fn with_events_a_change_or_a_missing_proof_is_followed_by_another_wait() {
    let mut world = thinking(NATIVE);
    assert_eq!(waits(world.then(Model(Move::Comment)).then(Serve(0))), Some(HOUR / 12));
    assert_eq!(waits(world.then(Revert).wait(LONG)), Some(HOUR / 12));
    assert_eq!(waits(thinking(NATIVE).then(Crash)), None, "a restart may have missed a change");
}

#[test]
fn a_read_that_a_seal_has_delayed_does_not_wait() {
    let mut world = World::new([Order { sender: Some(PAGE), ..Order::message().via(NATIVE) }]);
    world.until_submit().then(Outage(PAGE, LONG));
    world.until_call(|it| matches!(it, Operation::Observe { wait: Some(_), .. }));
    world.until_call(|it| matches!(it, Operation::Seal { .. }));
    assert_eq!(waits(world.then(Serve(0))), None);
    assert_eq!(world.end(0), DONE);
}

#[test]
fn only_an_answer_that_has_grown_is_taken_to_be_near_its_end() {
    let near = |world: &mut World| {
        let waiting = &world.then(Inspect(0)).then(Serve(0)).store[0].waiting;
        waiting.as_ref().unwrap().why.contains("its end is near")
    };
    let mut world = thinking(PAGE);
    assert!(near(world.then(Model(Move::Draft))));
    assert!(!near(&mut world));
}

#[test]
fn with_no_reader_an_inspection_ends_and_the_last_observation_stands() {
    let mut world = thinking(PAGE);
    let observed = |world: &World| world.store[0].waiting.as_ref().unwrap().observed.unwrap();
    let last = observed(&world);
    Arc::make_mut(&mut world.store[0].frozen).readers = vec!["absent".into()];
    assert!(!world.then(Crash).then(Inspect(0)).lane.is_working_on(&Order::key(0)));
    assert_eq!(observed(&world), last);
}

#[test]
fn only_a_lapsed_steer_is_no_longer_looked_for_after_an_hour() {
    for (order, looked_for) in [(Order::steer(), false), (Order::message(), true)] {
        let mut world = World::new([order.via(NATIVE)]);
        world.then(Stranger("hi")).mishap(Mishap::Lost).wait(HOUR);
        assert_eq!(world.calls().count(), 1);
        let before = reads(world.wait(HOUR / 6), NATIVE);
        assert_eq!(reads(world.wait(HOUR), NATIVE) > before, looked_for);
        assert!(looked_for || world.lane.alarm() > Some(world.now + HOUR * 24 * 30));
    }
}

#[test]
fn a_seal_that_falls_due_waits_until_every_reader_has_been_tried() {
    let mut world = World::new([Order { sender: Some(PAGE), ..Order::message() }]);
    world.until_submit().then(Outage(PAGE, LONG * 9));
    world.until_call(|it| matches!(it, Operation::Seal { .. })).then(Serve(0));
    let call = world.then(Stall).then(Serve(0)).calls().next().unwrap();
    assert!(call.carrier == "page" && matches!(call.operation, Operation::Observe { .. }));
}

#[test]
fn a_turn_that_gets_in_before_a_send_is_timed_from_its_own_start() {
    let mut world = World::new([Order::message().via(PAGE)]);
    world.then(Stranger("hi")).thinking_until = world.now + HOUR / 6;
    world.until_submit().then(Stranger("hi")).then(Think).wait(BRIEF);
    let why = &world.store[0].waiting.as_ref().unwrap().why;
    assert!(why.starts_with("0 s in"), "{why}");
}

#[test]
fn without_events_an_unseen_message_is_looked_for_during_the_grace_period() {
    let mut world = World::new([Order::message().via(PAGE)]);
    world.mishap(Mishap::Lags(BRIEF)).wait(GRACE - Duration::from_millis(1));
    assert!(world.store[0].sighting().is_some());
}
