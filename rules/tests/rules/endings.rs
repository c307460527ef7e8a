//! A turn that ends without a reply, and the one resend.

use std::time::Duration;

use relay_rules::{
    Activity,
    Delivery::Delivered,
    Digest, Exchange,
    Reason::{self, *},
    Resend::{self, *},
    State::*,
    TurnEnd as End, Witness,
};

use crate::world::{
    Action::*, BRIEF, DONE, LONG, Mishap, Move, NATIVE, Order, Other, PAGE, Tamper, World, one,
};

const RESENT: (relay_rules::State, relay_rules::Delivery, Reason, usize) =
    (Completed, Delivered, ReplyBound, 2);
const FAILS: Move = Move::End(End::Failed);

fn ending(resend: Resend, carrier: usize, moves: &[Move]) -> World {
    let mut world = World::new([Order { resend, ..Order::message().via(carrier) }]);
    world.until_answer();
    moves.iter().for_each(|step| world.apply(Model(*step)));
    world
}

#[test]
fn the_policy_decides_on_a_turn_that_is_provably_over() {
    let failed = |reason| (Failed, Delivered, reason, 1);
    for (resend, moves, outcome) in [
        (Auto, &[FAILS][..], RESENT),
        (Auto, &[Move::Comment, FAILS], RESENT),
        (Auto, &[Move::Draft, FAILS], failed(TurnFailed)),
        (Auto, &[Move::FailForGood], failed(TurnFailed)),
        (Once, &[Move::FailForGood], RESENT),
        (Auto, &[Move::End(End::Crashed)], RESENT),
        (Auto, &[Move::End(End::Truncated)], failed(Truncated)),
        (Once, &[Move::End(End::Truncated)], RESENT),
        (Auto, &[Move::Comment, Move::End(End::Completed)], failed(ReplyMissing)),
        (Auto, &[Move::Draft, Move::End(End::Completed)], DONE),
        (Auto, &[Move::End(End::Interrupted)], failed(Interrupted)),
        (Auto, &[Move::UseTool, FAILS], failed(TurnFailed)),
        (Once, &[Move::UseTool, Move::End(End::Interrupted)], RESENT),
        (Never, &[Move::End(End::Crashed)], failed(TurnCrashed)),
        (Never, &[Move::End(End::Truncated)], failed(Truncated)),
        (Never, &[Move::Comment, Move::End(End::Completed)], failed(ReplyMissing)),
        (Never, &[Move::Comment, Move::Draft, Move::Answer], DONE),
    ] {
        assert_eq!(ending(resend, NATIVE, moves).end(0), outcome, "{resend:?} {moves:?}");
    }
}

#[test]
fn the_reply_is_every_part_of_the_answer_and_no_commentary() {
    for carrier in [NATIVE, PAGE] {
        let mut world = ending(Auto, carrier, &[Move::Draft, Move::Comment, Move::Answer]);
        assert_eq!(world.end(0), DONE);
        let reply = world.store[0].ending.clone().unwrap().reply.unwrap();
        assert_eq!(reply.digest, Digest::of("words 3\n\nwords 5"));
        assert_eq!((reply.earlier_ids, reply.message_id), (vec!["m4".into()], "m6".into()));
    }
}

#[test]
fn what_else_a_turn_holds_is_never_passed_over() {
    let failed = |reason| (Failed, Delivered, reason, 1);
    let [command, text, mark] = [Other::Command, Other::NewText, Other::NewMark].map(Move::Add);
    for (moves, outcome, listed) in [
        (&[command, Move::Answer][..], failed(Interleaved), &[][..]),
        (&[command, FAILS], failed(Interleaved), &[]),
        (&[Move::AnswerAndGoOn, Move::Answer], failed(Interleaved), &[]),
        (&[Move::AnswerAndGoOn, Move::End(End::Completed)], DONE, &[]),
        (&[text, Move::Answer], failed(UnrecognisedItem), &["new text"]),
        (&[text, FAILS], failed(UnrecognisedItem), &["new text"]),
        (&[mark, Move::Answer], DONE, &["new mark"]),
        (&[mark, FAILS], failed(TurnFailed), &["new mark"]),
    ] {
        let mut world = ending(Once, NATIVE, moves);
        assert_eq!(world.end(0), outcome, "{moves:?}");
        assert_eq!(world.store[0].unrecognised, listed, "{moves:?}");
    }
    let mut on_a_page = ending(Once, PAGE, &[text, Move::Answer]);
    assert_eq!(on_a_page.end(0), (Uncertain, Delivered, UnrecognisedItem, 1));
    let missing = on_a_page.store[0].missing_proof();
    assert_eq!(missing, ["that the answer seen is whole, and to this request alone"]);
}

#[test]
fn a_remedy_fits_the_state_and_says_how_to_get_to_the_conversation() {
    let remedy = |world: &mut World| {
        world.settle();
        world.store[0].remedy(|| Some("run `open {binding}`".into()))
    };
    let final_one = remedy(&mut ending(Never, NATIVE, &[FAILS]));
    assert!(final_one.contains("run `open b`") && !final_one.contains("inspect"), "{final_one}");
    let uncertain = remedy(one().mishap(Mishap::Lost));
    assert!(uncertain.contains("run `open b`") && uncertain.contains("`relay inspect x0`"));
    assert_eq!(remedy(&mut one()), "");
}

#[test]
fn a_remedy_names_only_the_next_step_that_can_help() {
    let last = |world: &mut World| {
        world.settle();
        world.store.last().unwrap().clone()
    };
    let lost = last(World::new([Order::message().via(PAGE)]).mishap(Mishap::Lost));
    let restored = last(one().then(Start).then(Backup).then(Restore));
    let repeat = Order { unless_already_asked: true, ..Order::message() };
    let steps = ["relay inspect", "relay lock recover", "ask again under a new id", "open b"];
    for (exchange, expected) in [
        (Exchange { cancelling: true, ..lost.clone() }, &["open b"][..]),
        (Exchange { cancelling: true, ..restored.clone() }, &["open b"]),
        (lost, &["relay inspect", "open b"]),
        (restored, &["relay lock recover", "open b"]),
        (last(&mut ending(Never, NATIVE, &[Move::End(End::Interrupted)])), &[steps[2]]),
        (last(&mut World::new([Order::steer()])), &[]),
        (last(&mut World::new([Order::message(), Order::message(), repeat])), &[]),
    ] {
        let remedy = exchange.remedy(|| Some("open {binding}".into()));
        let added = remedy.strip_prefix(exchange.standing.reason.remedy()).unwrap();
        let named = Vec::from_iter(steps.into_iter().filter(|step| added.contains(step)));
        assert_eq!(named, expected, "{remedy}");
    }
}

#[test]
fn there_is_one_resend_in_the_life_of_an_exchange() {
    let mut world = ending(Once, NATIVE, &[FAILS]);
    world.mishap(Mishap::Refused(TargetBusy)).until_answer().then(Crash).then(Model(FAILS));
    assert_eq!(world.end(0), (Failed, Delivered, TurnFailed, 2));
}

#[test]
fn a_page_never_proves_that_a_turn_is_over() {
    assert_eq!(ending(Once, PAGE, &[FAILS]).end(0), (Uncertain, Delivered, TurnFailed, 1));
    let silent = [Move::End(End::Completed)];
    assert_eq!(ending(Once, PAGE, &silent).end(0), (Failed, Delivered, ReplyMissing, 1));
}

#[test]
fn any_doubt_about_the_dead_turn_forbids_the_resend() {
    let table: [(Tamper, _); 6] = [
        (|seen| seen.turns[1].ran_tools = None, (Failed, TurnFailed)),
        (|seen| seen.activity = Activity::Unknown, (Failed, TurnFailed)),
        (|seen| seen.turns[1].failure = Some(LoginRequired.into()), (Failed, LoginRequired)),
        (|seen| seen.turns[1].witness = Some(Witness::Agent), (Uncertain, TurnFailed)),
        (|seen| seen.turns[1].witness = None, (Uncertain, EndUnproven)),
        (|seen| seen.cut_off = true, (Uncertain, ReadCutOff)),
    ];
    for (tamper, (state, reason)) in table {
        let mut world = ending(Auto, NATIVE, &[FAILS]);
        assert_eq!(world.tamper(NATIVE, tamper).end(0), (state, Delivered, reason, 1));
    }

    let mut world = ending(Auto, NATIVE, &[FAILS]);
    world.tamper(NATIVE, |seen| seen.turns[1].failure = Some(HostError.because("cut")));
    assert_eq!(world.until_submit().store[0].attempts.len(), 2, "an ordinary error is no stop");

    let mut world = ending(Once, NATIVE, &[FAILS]);
    world.then(Stranger("hi")).then(Model(Move::Answer));
    assert_eq!(world.end(0), (Failed, Delivered, TurnFailed, 1), "it is no longer the last turn");

    // The send-by time is that of the second read.
    let send_within = Duration::from_millis(100);
    let mut world = World::new([Order { send_within, ..Order::message() }]);
    world.until_answer().then(Model(FAILS)).wait(send_within);
    assert_eq!(world.outcome(0), (Failed, Delivered, TurnFailed, 1));

    let mut world = World::new([Order { send_within: BRIEF, ..Order::message() }]);
    world.until_answer().then(Think).wait(BRIEF).then(Model(FAILS));
    assert_eq!(world.end(0), (Failed, Delivered, TurnFailed, 1), "the send-by time has passed");
}

#[test]
fn a_second_read_must_agree() {
    let mut world = ending(Auto, NATIVE, &[FAILS]);
    world.then(Serve(0));
    assert_eq!(world.outcome(0).0, Awaiting);
    assert_eq!(world.calls().count(), 0, "the host gets a moment to catch up");
    world.tamper(NATIVE, |seen| seen.turns[1].failure = Some(SafetyRefusal.into()));
    assert_eq!(world.end(0), (Failed, Delivered, SafetyRefusal, 1));

    let mut world = one();
    world.until_answer().then(Model(FAILS)).then(Serve(0)).host.turns[1].end = None;
    assert_eq!(world.then(Think).wait(LONG / 2).end(0), DONE);
}
