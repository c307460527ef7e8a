//! When an attempt is made, and when another is.

use relay_rules::{
    Activity, Adoption, Boundary,
    Delivery::*,
    Digest, Event, Grade, Lock, Message, Mode, Operation,
    Reason::*,
    Resend,
    State::{self, Awaiting, Completed, Failed, Uncertain},
    TurnEnd,
};

use crate::world::{
    Action::*, AtCall, Author, BRIEF, DONE, GRACE, LONG, Mishap::*, Move, NATIVE, Order, PAGE,
    TEXT, Tamper, World, one,
};

fn two(order: Order) -> World {
    World::new([order.clone(), order])
}

#[test]
fn a_plain_exchange_leaves_its_evidence_and_holds_nothing() {
    for (carrier, grade) in [(NATIVE, Grade::ClientId), (PAGE, Grade::RenderedText)] {
        let mut world = World::new([Order::message().via(carrier)]);
        assert_eq!(world.then(Start).outcome(0), (State::Queued, Pending, Queued, 0));
        assert_eq!(world.until_submit().outcome(0), (State::Sending, Unknown, Sending, 0));
        assert_eq!(world.then(Serve(0)).outcome(0), (State::Sending, Acknowledged, Sending, 1));
        assert_eq!(world.until_answer().outcome(0), (Awaiting, Delivered, Generating, 1));
        assert_eq!(world.end(0), DONE);

        let exchange = &world.store[0];
        let notes: Vec<_> = exchange.notes.iter().map(|note| &note.outcome).collect();
        assert_eq!(notes, ["boundary", "request_seen", "reply_bound"]);
        assert_eq!(exchange.sighting().unwrap().grade, grade);
        assert_eq!(exchange.attempts[0].boundary, Some(Boundary::After("m2".into())));
        assert!(!exchange.attempts[0].rivalled);
        assert!(exchange.cleanups[0].released && exchange.missing_proof().is_empty());
        assert!(!world.carriers[carrier].holds && exchange.waiting.is_none());
        assert!(world.lane.is_empty() && world.lane.alarm().is_none());
    }
}

#[test]
fn only_an_exchange_that_may_yet_send_holds_the_target() {
    let holds = |world: &World| {
        let call = world.calls().next().unwrap();
        matches!(call.operation, Operation::Observe { hold: true, .. })
    };
    let adopted =
        |resend| Order { adoption: Some(Adoption::default()), resend, ..Order::message() };
    for (order, held) in
        [(Order::message(), true), (adopted(Resend::Once), true), (adopted(Resend::Auto), false)]
    {
        assert_eq!(holds(World::new([order]).then(Start)), held);
    }

    let mut world = World::new([Order::steer()]);
    assert!(!holds(world.then(Stranger("hi")).then(Start)), "it has not found its turn");
    assert!(holds(world.then(Serve(0))));
    world.mishap(Lost).until(|world| world.store[0].lapsed);
    assert!(!holds(world.then(Inspect(0))));
}

#[test]
fn only_proof_that_nothing_was_accepted_allows_another_attempt() {
    let unseen = |delivery, sends| (Uncertain, delivery, RequestNotSeen, sends);
    let table: [(AtCall, _, usize); 11] = [
        (LoseAnswer, DONE, 1),
        (Repeat, DONE, 1),
        (CrashInCommit, DONE, 1),
        (DelayCall, DONE, 2),
        (|_| Crash, DONE, 2),
        (|at| Mishap(at, Refused(TargetBusy)), DONE, 2),
        (|at| Mishap(at, DiesAfter), DONE, 1),
        (|at| Mishap(at, Lags(LONG)), DONE, 1),
        (|at| Mishap(at, DiesBefore), unseen(Unknown, 0), 1),
        (|at| Mishap(at, Lost), unseen(Acknowledged, 1), 1),
        (|_| Wipe(NATIVE), unseen(Unknown, 0), 1),
    ];
    for (row, (trouble, outcome, attempts)) in table.into_iter().enumerate() {
        let mut world = one();
        assert_eq!(world.at_submit(trouble).end(0), outcome, "row {row}");
        assert_eq!(world.store[0].attempts.len(), attempts, "row {row}");
    }
}

/// A release that numbered them otherwise could repeat an id that a journal already has.
#[test]
fn attempt_ids_derive_from_the_store_the_key_and_a_count() {
    let mut world = one();
    world.mishap(Refused(TargetBusy)).until_submit();
    let ids: Vec<_> = world.store[0].attempts.iter().map(|it| it.id.clone()).collect();
    assert_eq!(ids, ["1", "2"].map(|n| Digest::of_parts(&["store", "ann", "x0", n]).short()));

    let mut world = World::new([Order { adoption: Some(Adoption::default()), ..Order::message() }]);
    assert_eq!(world.then(Start).store[0].attempts[0].id, ids[0]);
}

#[test]
fn a_journal_that_forgot_a_send_is_no_proof_against_it() {
    for forget in [Wipe(NATIVE), RollBack(NATIVE)] {
        let mut world = one();
        world.at_submit(|at| Mishap(at, Lost)).then(forget).settle();
        assert_eq!(world.store[0].attempts.len(), 1);

        let mut world = one();
        world.at_submit(LoseAnswer).then(forget).then(Revert);
        assert_eq!(world.end(0), (Uncertain, Unknown, RequestNotSeen, 1));
    }
}

#[test]
fn an_unseen_message_is_uncertain_only_once_the_grace_period_has_passed() {
    for carrier in [NATIVE, PAGE] {
        let mut world = World::new([Order::message().via(carrier)]);
        world.mishap(Lost).wait(GRACE * 99 / 100);
        assert_eq!(world.outcome(0), (State::Sending, Acknowledged, Sending, 1));
        assert!(world.store[0].missing_proof().is_empty());
        assert_eq!(world.wait(GRACE / 100).outcome(0).0, Uncertain);
        assert_eq!(world.store[0].missing_proof(), ["that the request arrived"]);
    }
}

#[test]
fn a_message_waits_for_a_target_that_is_idle() {
    let mut world = one();
    world.then(Stranger("hi")).then(Think).wait(LONG / 2);
    assert_eq!(world.outcome(0), (State::Queued, Pending, TargetBusy, 0));
    assert_eq!(world.end(0), DONE);

    let table: [(Tamper, _); 4] = [
        (|seen| seen.activity = Activity::Paused, Paused),
        (|seen| seen.activity = Activity::Unknown, ActivityUnknown),
        (|seen| seen.cut_off = true, BoundaryNotSeen),
        (
            |seen| seen.turns[0].messages.iter_mut().for_each(|it| it.provisional = true),
            BoundaryNotSeen,
        ),
    ];
    for (tamper, reason) in table {
        let mut world = World::new([Order::message().via(NATIVE)]);
        assert_eq!(
            world.tamper(NATIVE, tamper).wait(LONG).outcome(0),
            (State::Queued, Pending, reason, 0)
        );
        world.carriers[NATIVE].tamper = None;
        assert_eq!(world.end(0), DONE);
    }
}

#[test]
fn a_message_that_the_host_keeps_back_for_a_person_is_paused_and_not_in_doubt() {
    for (runs, expected) in [(false, (State::Sending, Paused)), (true, (Uncertain, RequestNotSeen))]
    {
        let mut world = World::new([Order::message().via(NATIVE)]);
        world.mishap(Lost);
        if runs {
            world.then(Stranger("hi")).then(Think);
        }
        world.tamper(NATIVE, |seen| seen.activity = Activity::Paused).wait(GRACE * 2);
        assert_eq!(world.outcome(0), (expected.0, Acknowledged, expected.1, world.outcome(0).3));

        world.carriers[NATIVE].tamper = None;
        assert_eq!(world.wait(LONG * 2).outcome(0).0, Uncertain);
    }
}

#[test]
fn an_unsettled_message_with_our_text_at_the_end_holds_the_send_back() {
    for (text, sends) in [(TEXT, 0), ("other", 1)] {
        let mut world = World::new([Order { text, ..Order::message().via(PAGE) }]);
        world.tamper(PAGE, |seen| {
            let unsettled = Message { text: TEXT.into(), provisional: true, ..Default::default() };
            seen.turns.last_mut().unwrap().messages.push(unsettled);
        });
        assert_eq!(world.wait(BRIEF).outcome(0).3, sends);
    }
}

#[test]
fn a_pinned_boundary_must_still_be_the_end() {
    let pinned =
        || World::new([Order { pin: Some(Boundary::After("m2".into())), ..Order::message() }]);
    let moved = (Failed, NotSent, BoundaryMoved, 0);
    assert_eq!(pinned().end(0), DONE);
    assert_eq!(pinned().then(Stranger("hi")).end(0), moved);
    assert_eq!(pinned().then(Revert).end(0), moved);
    assert_eq!(pinned().until_submit().then(Stranger("hi")).end(0), moved);
    assert_eq!(one().until_submit().then(Stranger("hi")).end(0), DONE);
    assert_eq!(one().then(Revert).end(0), DONE);
}

#[test]
fn nothing_begins_after_the_send_by_time() {
    let late = (Failed, NotSent, SendByPassed, 0);
    let hurried = Order { send_within: BRIEF, ..Order::message() };
    assert_eq!(World::new([hurried.clone()]).then(Stranger("hi")).then(Think).end(0), late);
    assert_eq!(World::new([hurried.clone()]).then(Start).then(Stall).end(0), late);
    let mut world = World::new([Order::message(), hurried]);
    assert_eq!(world.clone().then(Start).then(Start).then(Stall).outcome(1), late);
    assert_eq!(world.then(Think).wait(BRIEF).outcome(1), late);
}

#[test]
fn refusals_are_bounded_across_restarts_but_bad_timing_is_not_a_refusal() {
    for (reason, bound) in [(HostError, 5), (TargetBusy, 100), (BoundaryMoved, 100)] {
        let mut world = one();
        for _ in 0..bound {
            world.mishap(Refused(reason)).then(Crash);
        }
        assert_eq!(world.end(0), (Failed, NotSent, TooManyAttempts, 0), "{reason:?}");
    }
}

#[test]
fn a_stop_ends_sending_on_every_carrier() {
    for stop in [LoginRequired, Challenge, ConsentRequired, SafetyRefusal, OwnedElsewhere, Denied] {
        assert_eq!(one().then(Wall(stop)).end(0), (Failed, NotSent, stop, 0));
        assert_eq!(one().mishap(Refused(stop)).then(Crash).end(0), (Failed, NotSent, stop, 0));

        let mut world = one();
        world.until_answer().then(Wall(stop)).wait(BRIEF);
        assert_eq!(world.outcome(0), (Uncertain, Delivered, stop, 1));
        assert_eq!(world.end(0), DONE);

        let mut world = one();
        world.until_answer().then(Wall(stop)).then(Model(Move::End(TurnEnd::Failed)));
        assert_eq!(world.end(0), (Failed, Delivered, TurnFailed, 1));
    }
}

#[test]
fn a_stop_over_a_running_turn_is_a_doubt_unless_it_only_limits_further_messages() {
    let table: [(Tamper, _); 2] = [
        (|seen| seen.obstacle = Some(Challenge.into()), (Uncertain, Delivered, Challenge, 1)),
        (|seen| seen.obstacle = Some(RateLimited.into()), (Awaiting, Delivered, Generating, 1)),
    ];
    for (tamper, outcome) in table {
        let mut world = one();
        world.until_answer().then(Think).tamper(NATIVE, tamper);
        assert_eq!(world.wait(GRACE * 2).outcome(0), outcome);
    }
    let mut world = one();
    world.at_submit(Serve).then(Wall(RateLimited));
    assert_eq!(world.wait(BRIEF).outcome(0), (State::Sending, Acknowledged, RateLimited, 1));
    assert_eq!(world.end(0), DONE);
}

#[test]
fn a_stop_that_the_sender_met_explains_an_unseen_request_and_nothing_else() {
    let mut world = World::new([Order::message().via(NATIVE)]);
    let fate = world.mishap(Lost).store[0].attempts[0].fate.as_mut().unwrap();
    fate.obstacle = Some(Challenge.into());
    assert_eq!(world.then(Crash).end(0).2, Challenge);
    assert_eq!(world.then(Revert).end(0).2, BoundaryNotSeen);
}

#[test]
fn another_conversation_or_mode_is_refused() {
    let table: [(Tamper, _); 2] = [
        (|seen| seen.identity = "test:2".into(), IdentityChanged),
        (|seen| seen.mode = Some(Mode::Work), ModeChanged),
    ];
    for (tamper, reason) in table {
        assert_eq!(one().tamper(NATIVE, tamper).end(0), (Failed, NotSent, reason, 0));
        let mut world = one();
        world.until_answer().tamper(NATIVE, tamper).then(Model(Move::End(TurnEnd::Failed)));
        assert_eq!(world.end(0).3, 1, "no resend either");
    }
    let mut world = World::new([Order::message().via(NATIVE)]);
    world.tamper(NATIVE, |seen| seen.mode = None).wait(LONG);
    assert_eq!(world.outcome(0), (State::Queued, Pending, ModeUnclear, 0));
    let mut world = World::new([Order::message().via(PAGE)]);
    assert_eq!(world.tamper(PAGE, |seen| seen.mode = None).end(0), DONE);
}

#[test]
fn a_lane_goes_in_order_and_names_the_exchange_that_blocks_it() {
    let mut world = two(Order::message());
    assert_eq!([world.end(0), world.end(1)], [DONE; 2]);
    assert_eq!(world.judge.sends, [0, 1]);
    assert_eq!([0, 1].map(|order| world.store[order].attempts[0].order), [1, 2]);

    let mut world = World::new(vec![Order::message(); 3]);
    assert_eq!(world.mishap(Lost).end(1), (State::Queued, Pending, LaneBlocked, 0));
    assert!(world.store[1..].iter().all(|it| it.blocked_by.as_deref() == Some("x0")));
    assert_eq!(world.then(Cancel(0)).end(1), DONE);
    assert_eq!(world.store[1].blocked_by, None);
}

#[test]
fn cancelling_says_not_sent_only_with_proof() {
    let cancelled = |delivery, sends| (State::Cancelled, delivery, Cancelled, sends);
    assert_eq!(one().then(Start).then(Cancel(0)).end(0), cancelled(NotSent, 0));
    assert_eq!(one().until_submit().then(Cancel(0)).end(0), cancelled(NotSent, 0));
    assert_eq!(one().at_submit(DelayAnswer).then(Cancel(0)).end(0), cancelled(Acknowledged, 1));
    assert_eq!(one().mishap(DiesBefore).then(Cancel(0)).end(0), cancelled(Unknown, 0));
    let mut world = one();
    assert_eq!(world.until_answer().then(Cancel(0)).end(0), cancelled(Delivered, 1));
    assert_eq!(
        world.store[0].missing_proof(),
        ["how the request's turn ended, and its whole reply"]
    );

    let mut world = one();
    world.until_submit().then(Outage(NATIVE, LONG)).then(Cancel(0));
    assert_eq!(world.wait(BRIEF).outcome(0), (State::Sending, Unknown, CancelPending, 0));
    assert_eq!(world.then(Crash).wait(GRACE * 3 / 2).outcome(0).0, Uncertain);
    assert_eq!(world.clone().end(0), cancelled(NotSent, 0));
    assert_eq!(
        world.then(Abandon(0)).wait(BRIEF).outcome(0),
        (State::Cancelled, Unknown, Abandoned, 0)
    );
    assert_eq!(world.store[0].missing_proof().len(), 3, "the fate, the arrival and the cleanup");
}

#[test]
fn a_submit_that_is_cancelled_before_its_commit_never_leaves() {
    let mut world = one();
    world.then(Start).serve_with(Event::Cancel { key: Order::key(0), abandon: false });
    let calls: Vec<_> = world.calls().map(|call| &call.operation).collect();
    assert!(matches!(calls[..], [Operation::Seal { .. }]), "{calls:?}");
    assert_eq!(world.end(0), (State::Cancelled, NotSent, Cancelled, 0));
}

#[test]
fn a_cancellation_is_being_carried_out_while_its_seal_or_a_release_is_out() {
    let working = |world: &World| world.lane.is_working_on(&Order::key(0));
    let mut world = one();
    assert!(!working(world.until_submit()));
    assert!(working(world.then(Outage(NATIVE, LONG)).then(Cancel(0))));
    assert!(!working(world.wait(BRIEF)), "it only waits for the carrier");

    let mut world = one();
    assert!(working(world.until_call(|it| matches!(it, Operation::Release { .. }))));
    assert_eq!(world.then(Cancel(0)).end(0), DONE, "it came too late");
}

#[test]
fn the_store_shows_the_same_exchanges_and_lock_as_the_lane() {
    let mut world = two(Order::message());
    assert!(!world.until_answer().lane.is_empty());
    assert_eq!(world.lane.exchange(&Order::key(1)), Some(&world.store[1]));
    let (stored, live) = (Lock::among(world.store.iter()).unwrap(), world.lane.lock().unwrap());
    assert_eq!((stored.token, stored.waiting), (live.token, live.waiting));
}

#[test]
fn the_next_send_waits_out_the_grace_period_of_one_that_was_given_up() {
    let mut world = two(Order::message());
    world.mishap(Lost).then(Cancel(0)).wait(GRACE / 2).then(Crash).wait(GRACE / 4);
    assert_eq!(world.outcome(1), (State::Queued, Pending, MutationInFlight, 0));
    assert_eq!(world.wait(GRACE / 4).outcome(1), DONE);

    // An attempt that could not be sealed may begin at any moment, however old it is.
    let mut world = two(Order::message());
    world.until_submit().then(Outage(NATIVE, LONG * 9)).wait(LONG).then(Abandon(0)).wait(BRIEF);
    assert_eq!(world.outcome(1), (State::Queued, Pending, MutationInFlight, 0));
}

#[test]
fn an_unresolved_attempt_with_the_same_text_is_a_rival() {
    let after_loss = |next: Order| {
        let mut world = World::new([Order::message().via(PAGE), next]);
        world.mishap(Lost).then(Cancel(0));
        world
    };
    let page = Order::message().via(PAGE);
    assert_eq!(after_loss(page.clone()).end(1), (Failed, NotSent, RivalClaimant, 0));
    assert_eq!(after_loss(Order { text: "other", ..page.clone() }).end(1), DONE);
    assert_eq!(after_loss(Order::message()).end(1), DONE, "an id tells them apart");
    assert_eq!(after_loss(page).then(Stranger("hi")).end(1), DONE, "the rival lost its place");
    let by_text = Order { reader: Some(PAGE), ..Order::message() };
    assert_eq!(after_loss(by_text).end(1), (Uncertain, Acknowledged, RivalClaimant, 1));
}

#[test]
fn recovery_reads_and_then_ends_only_a_holder_that_is_still_uncertain() {
    let mut world = two(Order::message());
    world.until_answer();
    let early = world.lane.lock().unwrap();
    assert_eq!((early.waiting, early.exchange.sequence), (1, 1));
    assert_eq!(world.clone().then(Recover).end(0), DONE);

    world.then(Revert).settle();
    world.step(Event::Recover { token: early.token });
    assert_eq!(world.end(0), (Uncertain, Delivered, RequestVanished, 1), "the token is stale");
    assert!(world.then(Recover).lane.is_working_on(&Order::key(0)));
    assert_eq!([world.end(0).0, world.end(1).0], [State::Cancelled, Completed]);

    // What the read finds may resolve the doubt, but never leads to a send.
    for (step, outcome) in
        [(Move::Answer, DONE), (Move::End(TurnEnd::Failed), (Failed, Delivered, TurnFailed, 1))]
    {
        let mut world = one();
        world.until_answer().then(Outage(NATIVE, LONG)).then(Outage(PAGE, LONG)).then(Model(step));
        world.until(|world| world.store[0].doubt);
        world.carriers.iter_mut().for_each(|carrier| carrier.down_until = None);
        assert_eq!(world.then(Recover).end(0), outcome);
    }
    let mut world = one();
    world.until_submit().then(Outage(NATIVE, LONG)).until(|world| world.store[0].doubt);
    world.wait(BRIEF / 10).carriers[NATIVE].down_until = None;
    assert_eq!(world.then(Recover).end(0).1, NotSent);
}

#[test]
fn recovery_calls_off_a_resend_that_is_about_to_be_made() {
    let mut world = World::new([Order::message().via(NATIVE)]);
    world.until_answer().then(Outage(NATIVE, LONG)).then(Model(Move::End(TurnEnd::Failed)));
    world.until_call(|it| *it == Operation::Describe);
    assert_eq!(world.then(Recover).end(0), (Failed, Delivered, TurnFailed, 1));
}

#[test]
fn an_adopted_request_is_only_looked_for() {
    let adopt = |resend, resends_used, sent: Option<Move>| {
        let boundary = Some(Boundary::After("m2".into()));
        let adoption = Some(Adoption { boundary, resends_used, ..Adoption::default() });
        let mut world = World::new([Order { adoption, resend, ..Order::message() }]);
        if let Some(step) = sent {
            world.host.say(Author::Order { index: 0, attempt: String::new() }, TEXT);
            world.then(Model(step));
        }
        world.then(Start).wait(BRIEF / 10);
        assert!(resend == Resend::Once || !world.carriers[NATIVE].holds);
        world.end(0)
    };
    let (fails, failed) = (Some(Move::End(TurnEnd::Failed)), (Failed, Delivered, TurnFailed, 0));
    assert_eq!(adopt(Resend::Once, 0, None), (Uncertain, Unknown, RequestNotSeen, 0));
    assert_eq!(adopt(Resend::Auto, 0, Some(Move::Answer)), (Completed, Delivered, ReplyBound, 0));
    assert_eq!(adopt(Resend::Auto, 0, fails), failed);
    assert_eq!(adopt(Resend::Once, 1, fails), failed);
    assert_eq!(adopt(Resend::Once, 0, fails), DONE);
}

#[test]
fn recovery_does_not_wait_for_the_seal_of_a_pending_cancellation() {
    let mut world = World::new([Order::message().via(NATIVE)]);
    world.until_submit().then(Outage(NATIVE, LONG * 20)).until(|world| world.store[0].doubt);
    let calls = world.then(Cancel(0)).then(Recover).calls();
    let calls: Vec<_> = calls.map(|call| &call.operation).collect();
    assert!(matches!(calls[..], [Operation::Seal { hurry: true, .. }]), "{calls:?}");
}

#[test]
fn a_request_can_give_way_to_its_callers_unfinished_twin() {
    let careful = |text| Order { text, unless_already_asked: true, ..Order::message() };
    // The callers take turns, so only the third has the first one's caller and text.
    let mut world = World::new([TEXT, TEXT, TEXT, "other"].map(careful));
    world.judge.harmed = true;
    let refused = (Failed, NotSent, AlreadyAsked, 0);
    assert_eq!([0, 1, 2, 3].map(|order| world.end(order)), [DONE, DONE, refused, DONE]);
    assert!(world.store[2].standing.detail.ends_with("x0"));
}

#[test]
fn recovering_a_lock_leaves_an_exchange_alone_that_is_not_in_doubt() {
    assert_eq!(one().until_submit().then(Recover).mishap(Refused(TargetBusy)).end(0), DONE);
}
