//! What the stored record of an exchange says.

use relay_rules::{
    Activity, Adoption, Boundary, Delivery::*, Digest, Exchange, Reason::*, State, Target, Time,
    TurnEnd, Witness,
};

use crate::world::{
    Action::*, BRIEF, DONE, Mishap, Move, NATIVE, Order, PAGE, TARGET, TEXT, Tamper, World, one,
};

#[test]
fn only_the_same_target_bytes_and_kind_are_a_repeat() {
    let exchange = Exchange::new(Order::message().freeze(0, Time(0)));
    for (target, text, steer, repeat) in [
        (TARGET, TEXT, false, true),
        ("test:2", TEXT, false, false),
        (TARGET, &format!("{TEXT}\n"), false, false),
        (TARGET, TEXT, true, false),
    ] {
        let target = Target::parse(target).unwrap();
        assert_eq!(exchange.is_repeat(&target, &[Digest::of(text)], steer), repeat);
    }
}

#[test]
fn pruning_drops_the_callers_words_and_keeps_what_tells_a_repeat() {
    let plain = Order::message().freeze(0, Time(0));
    let mut frozen = plain.clone();
    frozen.annotations.insert("task".into(), "private".into());
    frozen.binding.readiness.stated = "private".into();
    let mut exchange = Exchange::new(frozen);
    exchange.prune();
    assert_eq!(exchange, Exchange { pruned: true, revision: 2, ..Exchange::new(plain) });
}

#[test]
fn what_another_may_have_sent_is_unknown_until_it_is_seen() {
    let adoption = Some(Adoption { acknowledged: true, ..Adoption::default() });
    let mut world = World::new([Order { adoption, text: "other", ..Order::message() }]);
    assert_eq!(world.end(0), (State::Uncertain, Unknown, RequestNotSeen, 0));

    // It is cancelled before its turn to be looked for.
    for (restored, delivery, missing) in
        [(false, NotSent, &[][..]), (true, Unknown, &["that the request arrived"])]
    {
        let mut world = World::new([Order::message(), Order::message()]);
        let revision = world.then(Start).then(Start).store[1].revision;
        if restored {
            world.store[1].restore();
            assert_eq!(world.store[1].revision, revision + 1);
        }
        assert_eq!(world.then(Crash).then(Cancel(1)).outcome(1).1, delivery);
        assert_eq!(world.store[1].missing_proof(), missing);
    }
}

#[test]
fn an_attempt_that_a_backup_holds_is_not_bound_by_text_that_a_later_send_could_share() {
    let mut world = World::new([Order::message().via(PAGE)]);
    world.at_submit(Serve).store[0].restore();
    let in_doubt = (State::Uncertain, Unknown, RivalClaimant, 1);
    assert_eq!(world.then(Crash).end(0), in_doubt);
}

#[test]
fn what_a_backup_had_queued_is_looked_for_after_the_last_message_sent() {
    let mut world = World::new([Order::message(), Order::message()]);
    world.until(|world| world.store.first().is_some_and(|it| it.sighting().is_some()));
    world.store[1].restore();
    assert_eq!(world.then(Crash).end(1), (State::Uncertain, Unknown, Restored, 0));
    let request = world.store[0].sighting().unwrap().message_id.clone();
    assert_eq!(world.store[1].attempts[0].boundary, Some(Boundary::After(request)));
}

#[test]
fn a_note_says_whether_it_rests_on_an_agents_word() {
    let mut world = one();
    world.until_answer().then(Model(Move::End(TurnEnd::Completed)));
    world.tamper(NATIVE, |seen| seen.turns[1].witness = Some(Witness::Agent)).then(Serve(0));
    let notes = world.store[0].notes.iter().map(|note| (&*note.outcome, note.agent_reported));
    let expected = [("boundary", false), ("request_seen", false), ("reply_missing", true)];
    assert_eq!(notes.collect::<Vec<_>>(), expected);
}

#[test]
fn notes_leave_out_repeats_and_then_the_middle() {
    let outcomes = |world: &World| -> Vec<_> {
        world.store[0].notes.iter().map(|note| note.outcome.clone()).collect()
    };
    let mut world = World::new([Order::message().via(PAGE)]);
    let unproven: Tamper = |seen| seen.activity = Activity::Unknown;
    world.mishap(Mishap::Lags(BRIEF)).thinking_until = Time(u64::MAX);
    world.until(|world| world.store[0].sighting().is_some());
    world.tamper(PAGE, unproven).then(Inspect(0)).then(Serve(0));
    world.then(Inspect(0)).then(Serve(0));
    assert_eq!(outcomes(&world), ["boundary", "request_seen", "end_unproven"]);
    let unbounded: Tamper = |seen| seen.boundary_seen = false;
    for tamper in [unbounded, unproven].repeat(110) {
        world.tamper(PAGE, tamper).then(Inspect(0)).then(Serve(0));
    }
    world.carriers[PAGE].tamper = None;
    assert_eq!(world.then(Model(Move::Answer)).end(0), DONE);
    let all = outcomes(&world);
    assert_eq!((all.len(), &*all[0], &*all[199]), (200, "boundary", "reply_bound"));
}

#[test]
fn what_a_turn_tells_the_caller_is_kept_once_and_within_bounds() {
    let reads: [Tamper; 3] = [
        |seen| seen.turns[1].notes = vec!["0".into(), "0".into(), "first".into()],
        |seen| seen.turns[1].notes = (0..30).map(|number| number.to_string()).collect(),
        |_| (),
    ];
    let mut world = one();
    world.at_submit(Serve);
    for read in reads {
        world.tamper(NATIVE, read).then(Inspect(0)).then(Serve(0));
    }
    assert_eq!(world.end(0), DONE);
    let notes = &world.store[0].turn_notes;
    assert_eq!((notes[..3].join(" "), notes.len()), ("0 first 1".into(), 20));
}
