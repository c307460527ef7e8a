//! Which message is the request, and which is its reply.

use relay_rules::{
    Adoption, Delivery::*, Digest, Grade, Message, Observation, Reason::*, Role, State::*,
    TextForm, TurnEnd, limits,
};

use crate::world::{
    Action::*, BRIEF, DONE, LONG, Mishap, Move, NATIVE, Order, PAGE, TEXT, Tamper, World, one,
};

fn request(seen: &mut Observation) -> &mut Message {
    &mut seen.turns[1].messages[0]
}

fn answer(seen: &mut Observation) -> &mut Message {
    seen.turns[1].messages.last_mut().unwrap()
}

fn add(seen: &mut Observation, message: Message) {
    seen.turns[1].messages.insert(1, Message { id: "added".into(), ..message });
}

fn user(text: &str) -> Message {
    Message { text: text.into(), ..Message::default() }
}

/// The request is sent and answered, and only then read.
fn read_as(carrier: usize, tamper: Tamper) -> World {
    let mut world = World::new([Order::message().via(carrier)]);
    world.at_submit(Serve).then(Model(Move::Answer)).tamper(carrier, tamper);
    world
}

#[test]
fn a_request_that_cannot_be_told_is_not_bound() {
    let table: [(_, Tamper, _); 11] = [
        (NATIVE, |seen| request(seen).client_id = None, RequestNotSeen),
        (NATIVE, |seen| request(seen).text.push(' '), RequestAltered),
        (NATIVE, |seen| request(seen).cut_off = true, ReadCutOff),
        (NATIVE, |seen| seen.boundary_seen = false, BoundaryNotSeen),
        (PAGE, |seen| request(seen).text.push('!'), RequestNotSeen),
        (PAGE, |seen| request(seen).provisional = true, RequestNotSeen),
        (PAGE, |seen| request(seen).synthetic = true, RequestNotSeen),
        (PAGE, |seen| request(seen).role = Role::Assistant, RequestNotSeen),
        (PAGE, |seen| add(seen, user(TEXT)), RequestAmbiguous),
        (PAGE, |seen| add(seen, Message { cut_off: true, ..user("he") }), ReadCutOff),
        (PAGE, |seen| seen.cut_off = true, ReadCutOff),
    ];
    for (row, (carrier, tamper, reason)) in table.into_iter().enumerate() {
        assert_eq!(read_as(carrier, tamper).end(0), (Uncertain, Acknowledged, reason, 1), "{row}");
    }
}

#[test]
fn a_reply_needs_positive_proof() {
    let table: [(Tamper, _); 6] = [
        (|seen| seen.turns[1].end = None, (Uncertain, EndUnproven)),
        (|seen| answer(seen).provisional = true, (Uncertain, EndUnproven)),
        (|seen| answer(seen).cut_off = true, (Uncertain, ReadCutOff)),
        (|seen| answer(seen).commentary = true, (Failed, ReplyMissing)),
        (|seen| answer(seen).text = " \n".into(), (Failed, ReplyMissing)),
        (|seen| answer(seen).text = "x".repeat(limits::REPLY_BYTES + 1), (Failed, ReplyTooLarge)),
    ];
    for (tamper, (state, reason)) in table {
        assert_eq!(read_as(PAGE, tamper).end(0), (state, Delivered, reason, 1));
    }
}

#[test]
fn a_reply_may_fill_its_limit() {
    let mut world = one();
    world.at_submit(Serve).then(Model(Move::Answer));
    world.host.turns[1].said[1].text = "x".repeat(limits::REPLY_BYTES);
    assert_eq!(world.end(0), DONE);
}

#[test]
fn a_request_that_was_seen_with_its_id_stays_ours() {
    let mut world = World::new([Order::message().via(NATIVE)]);
    assert_eq!(world.until_answer().tamper(NATIVE, |it| request(it).client_id = None).end(0), DONE);
}

#[test]
fn someone_elses_message_in_the_turn_is_interleaved_and_keeps_what_was_seen() {
    let interleaved = (Failed, Delivered, Interleaved, 1);
    assert_eq!(one().mishap(Mishap::Raced).end(0), interleaved);
    assert_eq!(read_as(NATIVE, |seen| seen.turns[1].holds_boundary = true).end(0), interleaved);
    assert_eq!(
        read_as(NATIVE, |seen| add(seen, Message { synthetic: true, ..user("x") })).end(0),
        DONE
    );

    assert_eq!(World::new([Order::message().via(PAGE)]).mishap(Mishap::Raced).end(0), interleaved);

    let mut world = one();
    assert_eq!(world.until_answer().then(Stranger("hi")).end(0), interleaved);
    let kept = world.store[0].ending.as_ref().unwrap().reply.as_ref().unwrap();
    assert_eq!(kept.digest, Digest::of(world.host.turns[1].reply().unwrap()));
    assert_eq!(world.store[0].missing_proof(), ["that the answer seen is to this request alone"]);

    let mut world = one();
    world.until_answer().then(Stranger("hi")).then(Model(Move::End(TurnEnd::Failed)));
    assert_eq!(world.end(0), interleaved);

    let mut world = one();
    world.until_answer().then(Model(Move::Answer)).then(Stranger("hi")).then(Model(Move::Answer));
    assert_eq!(world.end(0), DONE, "a later turn is no concern of ours");
}

#[test]
fn a_request_that_vanishes_is_uncertain_and_can_come_back() {
    let mut world = one();
    world.until_answer().then(Model(Move::Answer)).then(Stale(PAGE)).then(Revert);
    assert_eq!(world.end(0), (Uncertain, Delivered, RequestVanished, 1));
    world.host.turns.append(&mut world.host.reverted);
    assert_eq!(world.then(Inspect(0)).end(0), DONE);

    let table: [(Tamper, _); 3] = [
        (|seen| request(seen).text.push('!'), RequestVanished),
        (|seen| request(seen).cut_off = true, ReadCutOff),
        (|seen| (seen.cut_off, seen.turns) = (true, Vec::new()), ReadCutOff),
    ];
    for (tamper, reason) in table {
        let mut world = World::new([Order::message().via(NATIVE)]);
        assert_eq!(world.until_answer().tamper(NATIVE, tamper).end(0).2, reason);
    }
}

#[test]
fn a_provisional_request_is_waited_for_while_its_turn_runs() {
    let mut world = World::new([Order::message().via(PAGE)]);
    world.at_submit(Serve).then(Think).tamper(PAGE, |seen| request(seen).provisional = true);
    assert_eq!(world.wait(LONG - BRIEF).outcome(0).0, relay_rules::State::Sending);
}

#[test]
fn the_evidence_grades_the_match_and_records_the_hosts_trimming() {
    let source: Tamper = |seen| request(seen).form = TextForm::Source;
    for (text, carrier, tamper, grade, trimmed) in [
        (" a\n", NATIVE, source, Grade::ClientId, false),
        (" a\n", PAGE, source, Grade::ExactText, true),
        (" a\n", PAGE, |_| (), Grade::RenderedText, true),
        ("a b", PAGE, |seen| request(seen).text = "a\nb".into(), Grade::RenderedText, false),
    ] {
        let mut world = World::new([Order { text, ..Order::message().via(carrier) }]);
        assert_eq!(world.at_submit(Serve).tamper(carrier, tamper).end(0), DONE);
        let seen = world.store[0].sighting().unwrap();
        assert_eq!((seen.grade, seen.host_trimmed), (grade, trimmed), "{text:?}");
    }
}

#[test]
fn trimmed_edges_are_forgiven_only_where_the_sender_may_have_trimmed_them() {
    let trimmed: Tamper = |seen| {
        (request(seen).form, request(seen).text) = (TextForm::Source, "a".into());
    };
    let order = Order { text: " a\n", reader: Some(PAGE), ..Order::message() };
    let mut world = World::new([order.clone()]);
    assert_eq!(world.at_submit(Serve).tamper(PAGE, trimmed).end(0).2, RequestNotSeen);

    // Another owner's sender is unknown, so the reader speaks for the host.
    for (reader, reason) in [(PAGE, ReplyBound), (NATIVE, RequestNotSeen)] {
        let adoption = Some(Adoption::default());
        let mut world = World::new([Order { adoption, ..order.clone().via(reader) }]);
        assert_eq!(world.then(Stranger(order.text)).tamper(reader, trimmed).end(0).2, reason);
    }
}

#[test]
fn a_twin_that_was_taken_for_the_request_is_given_up_on_better_evidence() {
    // The host's ids show that the message which the page showed is not ours.
    let mut world = one();
    world.mishap(Mishap::Lost).then(Stranger(TEXT)).then(Think).then(Outage(NATIVE, BRIEF));
    world.until(|world| world.store[0].sighting().is_some());
    assert_eq!(world.end(0), (Uncertain, Acknowledged, RivalClaimant, 1));
    let mut world = one();
    world.mishap(Mishap::Lost).then(Stranger(TEXT)).then(Model(Move::Answer));
    assert_eq!(world.end(0), (Uncertain, Acknowledged, RivalClaimant, 1));

    // The seal shows that nothing was sent at all.
    let mut world = one();
    world.until_submit().then(Outage(NATIVE, BRIEF)).then(Stranger(TEXT)).then(Model(Move::Answer));
    world.until(|world| world.store[0].sighting().is_some()).carriers[NATIVE].down_until = None;
    assert_eq!(world.end(0), (Failed, NotSent, RivalClaimant, 0));
}

#[test]
fn a_reply_stands_if_the_seal_at_the_release_shows_that_the_request_was_sent() {
    let mut world = one();
    world.at_submit(LoseAnswer).then(Outage(NATIVE, BRIEF)).then(Model(Move::Answer));
    world.until(|world| world.store[0].sighting().is_some()).carriers[NATIVE].down_until = None;
    assert_eq!(world.store[0].attempts[0].fate, None);
    assert_eq!(world.end(0), DONE);
    assert!(world.store[0].missing_proof().is_empty());
}

#[test]
fn an_unproven_end_is_explained_by_what_the_carrier_met() {
    let mut world = read_as(NATIVE, |seen| {
        (seen.turns[1].end, seen.obstacle) = (None, Some(HostError.because("the disk is full")));
    });
    world.settle();
    assert_eq!(world.store[0].standing, EndUnproven.because("the disk is full"));
}

#[test]
fn an_adoption_with_no_boundary_takes_the_only_candidate() {
    let adopt = || World::new([Order { adoption: Some(Adoption::default()), ..Order::message() }]);
    assert_eq!(adopt().end(0), (Completed, Delivered, ReplyBound, 0));
    assert_eq!(adopt().then(Stranger(TEXT)).end(0), (Uncertain, Unknown, RequestAmbiguous, 0));
}

#[test]
fn an_adopted_request_may_be_older_than_a_finished_exchanges() {
    let adopted = Order { adoption: Some(Adoption::default()), ..Order::message() };
    let mut world = World::new([Order { text: "own", ..Order::message() }, adopted]);
    assert_eq!(world.end(1), (Completed, Delivered, ReplyBound, 0));
}
