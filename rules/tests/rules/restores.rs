//! A store that was restored from a backup, and so has forgotten some of what it sent.

use std::time::Duration;

use relay_rules::{
    Activity, Boundary,
    Delivery::*,
    Message,
    Reason::{self, *},
    State::{self, *},
    Time, TurnEnd,
};

use crate::world::{
    Action::{self, *},
    DONE, LONG, Mishap, Move, NATIVE, Order, PAGE, TEXT, Tamper, World, one,
};

const IN_DOUBT: crate::world::Outcome = (Uncertain, Unknown, Restored, 0);

fn settled(orders: impl Into<std::sync::Arc<[Order]>>) -> World {
    let mut world = World::new(orders);
    world.settle();
    world
}

fn saying(text: &'static str) -> Order {
    Order { text, ..Order::message().via(PAGE) }
}

#[test]
fn what_a_backup_holds_unfinished_is_never_sent() {
    let mut backup = one();
    backup.then(Start).then(Backup);
    assert_eq!(backup.clone().then(Restore).end(0), IN_DOUBT);
    assert_eq!(backup.clone().until_answer().then(Restore).end(0), DONE);

    let mut world = backup.clone();
    world.mishap(Mishap::Refused(TargetBusy)).until_answer();
    assert_eq!(world.then(Restore).end(0), DONE, "it is found under its second attempt's id");

    let mut world = backup.clone();
    world.until_answer().then(Model(Move::End(TurnEnd::Failed)));
    assert_eq!(world.then(Restore).end(0), (Failed, Delivered, TurnFailed, 1));
    assert_eq!(
        backup.clone().then(Stranger(TEXT)).then(Restore).end(0),
        IN_DOUBT,
        "a twin's reply"
    );

    // A seal proves that one attempt never ran, but not that no later one did.
    assert_eq!(backup.until_submit().then(Backup).then(Restore).end(0).1, Unknown);
}

#[test]
fn a_forgotten_id_gets_the_reply_that_the_host_has() {
    let pinned = Order { pin: Some(Boundary::After("m2".into())), ..Order::message() };
    for restore in [Restore, RestoreElsewhere] {
        for order in [Order::message(), pinned.clone()] {
            let mut world = settled([order]);
            world.then(Stranger("later")).then(Model(Move::Answer));
            assert_eq!(world.then(restore).end(0), DONE);
        }
        assert_eq!(one().until_answer().then(restore).end(0), DONE, "its turn still runs");
    }

    let mut world = one();
    world
        .mishap(Mishap::Refused(TargetBusy))
        .until_answer()
        .then(Model(Move::End(TurnEnd::Crashed)));
    world.settle();
    assert_eq!(world.then(RestoreElsewhere).end(0), (Completed, Delivered, ReplyBound, 2));
}

#[test]
fn a_forgotten_steer_is_found_even_if_its_host_still_keeps_it_back() {
    let steered = (Completed, Delivered, SteerSeen, 1);
    let mut world = settled([Order::message(), Order::steer()]);
    assert_eq!(world.then(RestoreElsewhere).end(1), steered);

    let mut world = World::new([Order::steer()]);
    world.then(Stranger("work")).mishap(Mishap::Lags(LONG * 3)).thinking_until =
        world.now + LONG * 4;
    assert_eq!(world.then(RestoreElsewhere).end(0), steered);

    let mut world = World::new([Order::steer()]);
    world.then(RestoreElsewhere).then(Stranger("work")).then(Think);
    assert_eq!(world.clone().end(0), (Failed, NotSent, NotGenerating, 0), "it cannot be told");
    world.now = world.now + Duration::from_secs(3600);
    assert_eq!(world.then(Think).end(0), steered, "no turn keeps a steer back for that long");
}

/// Between a turn's end and the message that was queued behind it, only the activity tells of that.
#[test]
fn a_host_that_works_with_no_turn_to_show_may_yet_show_a_forgotten_send() {
    let activities: [(Tamper, _); 3] = [
        (|seen| seen.activity = Activity::Generating, TargetBusy),
        (|seen| seen.activity = Activity::Paused, Paused),
        (|seen| seen.activity = Activity::Unknown, TargetBusy),
    ];
    for (activity, reason) in activities {
        let mut world = World::new([Order::message().via(NATIVE)]);
        world.mishap(Mishap::Lags(LONG * 3)).tamper(NATIVE, activity);
        assert_eq!(world.then(RestoreElsewhere).wait(LONG).outcome(0).2, reason);
        world.wait(LONG * 2).carriers[NATIVE].tamper = None;
        assert_eq!(world.end(0), DONE);

        let mut world = World::new([Order::steer().via(NATIVE)]);
        world.tamper(NATIVE, activity).then(RestoreElsewhere).wait(LONG);
        assert_eq!(world.outcome(0).1, Pending, "it is not yet called unsent");
    }
}

#[test]
fn nothing_is_called_unsent_before_it_was_looked_up() {
    let endings: [&[Action]; 3] = [&[Cancel(0)], &[Abandon(0)], &[Wall(LoginRequired)]];
    for ending in endings {
        let mut world = settled([Order::message()]);
        world.then(RestoreElsewhere).then(Start);
        ending.iter().for_each(|action| world.apply(*action));
        assert_eq!(world.end(0).1, Unknown, "{ending:?}");
        assert_eq!(world.store[0].missing_proof(), ["that the request arrived"]);
    }

    let mut world = World::new([Order::message(), Order::message()]);
    world.then(RestoreElsewhere).until_answer().then(Cancel(1));
    assert_eq!(world.end(1), (State::Cancelled, NotSent, Reason::Cancelled, 0));
}

#[test]
fn without_ids_only_the_same_text_between_backup_and_restore_counts() {
    let mut world = settled([saying("again")]);
    assert_eq!(world.then(RestoreElsewhere).end(0), (Uncertain, Unknown, Restored, 1));
    assert_eq!(world.then(Cancel(0)).end(0).1, Unknown);

    // The conversation opens with `TEXT`, and "again" is said twice after the first read.
    let mut world = World::new([saying(TEXT), saying("again"), saying("again")]);
    world.then(Stranger("hi")).then(Model(Move::Answer)).then(RestoreElsewhere);
    assert_eq!([0, 1, 2].map(|order| world.end(order)), [DONE; 3]);

    let mut world = World::new([saying("again"), saying("again")]);
    world.until(|world| world.store.first().is_some_and(|it| it.ending.is_some())).then(Cancel(1));
    world.settle();
    world.orders = [saying("again"), saying("again"), saying("again")].into();
    assert_eq!(world.then(Backup).then(RestoreElsewhere).end(2), DONE, "the backup knows that one");

    let mut world = World::new([Order::message().via(NATIVE)]);
    world.carriers[PAGE].read_only = true;
    world.then(Stranger(TEXT)).then(Model(Move::Answer)).then(RestoreElsewhere);
    assert_eq!(world.clone().end(0), DONE, "where ids are stored, a twin is someone else's");
    world.carriers[PAGE].read_only = false;
    assert_eq!(world.end(0), IN_DOUBT, "unless another carrier sends without them");
}

#[test]
fn a_gap_that_cannot_be_read_whole_is_a_doubt_once_the_grace_period_has_passed() {
    let troubles: [Tamper; 2] = [
        |seen| seen.turns[1].messages[0].cut_off = true,
        |seen| {
            let said = |it: usize| Message { text: it.to_string(), ..Message::default() };
            seen.turns[1].messages.extend((0..5_000).map(said));
        },
    ];
    for trouble in troubles {
        let mut world = World::new([saying("new")]);
        world.then(Stranger("hi")).then(Model(Move::Answer)).then(RestoreElsewhere);
        world.tamper(PAGE, trouble).then(Start).then(Serve(0));
        assert_eq!(world.clone().then(Stall).then(Serve(0)).outcome(0), IN_DOUBT);
        assert_eq!(world.outcome(0), (State::Queued, Pending, Restored, 0));
    }
}

#[test]
fn a_forgotten_send_is_looked_for_after_the_request_before_it() {
    let mut world = one();
    world.then(Stranger("hi")).then(Model(Move::Answer)).settle();
    assert_eq!(world.then(RestoreElsewhere).end(0), DONE);
    let before = world.host.turns[1].said[0].id.clone();
    assert_eq!(world.store[0].attempts[0].boundary, Some(Boundary::After(before)));
}

#[test]
fn recovering_from_what_the_backup_held_lets_no_other_request_go_out() {
    let mut world = World::new([saying("again")]);
    world.then(Start).then(Backup).then(Stranger("again")).then(Model(Move::Answer));
    assert_eq!(world.then(RestoreElsewhere).end(0), IN_DOUBT);
    world.then(Recover).orders = [saying("again"), saying("again")].into();
    assert_eq!(world.end(1), IN_DOUBT);
}

#[test]
fn only_recovering_the_lane_lets_such_a_request_go_out_under_another_id() {
    let twin = |world: &mut World| {
        world.then(Stranger("again")).then(Model(Move::Answer));
    };
    let unreadable = |world: &mut World| {
        world.tamper(PAGE, |seen| seen.cut_off |= seen.turns.len() > 1 && seen.turns[0].id == "t1");
        world.then(Stranger("hi")).then(Model(Move::Answer));
    };
    for trouble in [twin, unreadable] {
        let mut world = World::new([saying("again"), saying("again"), saying("again")]);
        trouble(&mut world);
        assert_eq!(world.then(RestoreElsewhere).end(0), IN_DOUBT);
        assert_eq!(world.then(Cancel(0)).end(1), IN_DOUBT);
        assert_eq!(world.then(Recover).end(2), DONE);
    }
}

#[test]
fn a_conversation_that_the_backup_does_not_know_is_read_from_its_start() {
    for bound in [one().then(RestoreElsewhere).now, Time(u64::MAX)] {
        let bound_later = Order { bound, ..saying(TEXT) };
        assert_eq!(World::new([bound_later]).then(RestoreElsewhere).end(0), IN_DOUBT);
    }

    let mut world = World::new([Order::message()]);
    world.then(Revert).settle();
    assert_eq!(world.then(RestoreElsewhere).end(0), DONE, "the gap's start is gone");
}

#[test]
fn after_a_restore_only_a_message_sent_since_confirms_a_boundary() {
    let mut world = settled([saying("one")]);
    world.then(Backup).then(RestoreElsewhere).orders = ["one", "two", "three"].map(saying).into();
    assert_eq!(world.end(2), DONE);
    let confirmed = [0, 1, 2].map(|order| world.store[order].attempts[0].boundary_confirmed);
    assert_eq!(confirmed, [true, false, true]);
}

#[test]
fn a_restart_does_not_count_what_was_said_after_the_gap_was_read() {
    let mut world = World::new([saying("new")]);
    assert_eq!(world.then(RestoreElsewhere).end(0), DONE);
    world.then(Stranger("again")).then(Model(Move::Answer));
    world.orders = [saying("new"), saying("again")].into();
    assert_eq!(world.then(Start).then(Crash).end(1), DONE);
}

#[test]
fn a_second_restore_keeps_what_the_first_one_found() {
    let mut world = World::new([saying("new"), saying("old")]);
    world.then(Stranger("old")).then(Model(Move::Answer)).then(RestoreElsewhere);
    world.orders = [saying("new")].into();
    assert_eq!(world.end(0), DONE);
    world.orders = [saying("new"), saying("old")].into();
    assert_eq!(world.then(Backup).then(RestoreElsewhere).end(1), IN_DOUBT);
}

#[test]
fn a_forgotten_send_that_was_found_by_its_id_is_never_bound_by_its_text() {
    use crate::world::Move::Answer;
    const S: Action = Serve(0);
    let mut world = World::new(vec![Order::message(), Order::message()]);
    let first_is_reverted = [Start, Start, S, S, S, Model(Answer), S, S, S, Revert];
    let second_is_answered = [S, Tick, S, S, S, Model(Answer), S, S];
    let second_is_found_and_reverted = [RestoreElsewhere, Start, Start, S, S, Revert];
    for step in
        [&first_is_reverted[..], &second_is_answered, &second_is_found_and_reverted].concat()
    {
        world.apply(step);
    }
    world.settle();
    assert_eq!(world.judge.broken, None);
    assert!(world.store[0].sighting().is_some() && world.store[1].sighting().is_none());
}
