//! Which carrier does what.

use std::sync::Arc;

use relay_rules::{
    Binding,
    Delivery::*,
    Grants, Observation,
    Reason::*,
    State::*,
    Time,
    route::{self, Need, Route},
};

use crate::world::{Action::*, DONE, LONG, Mishap, Move, NATIVE, Order, PAGE, Tamper, World, one};

/// The carriers of the attempts, and the one that read the reply.
fn carriers(world: &mut World) -> (Vec<String>, String) {
    assert_eq!(world.end(0), DONE);
    let exchange = &world.store[0];
    let senders = exchange.attempts.iter().filter_map(|attempt| attempt.carrier.clone());
    (senders.collect(), exchange.notes.last().unwrap().carrier.clone())
}

#[test]
fn the_cheapest_carrier_that_can_do_it_does() {
    let used = |world: &mut World, senders: &[&str], reader: &str| {
        assert_eq!(
            carriers(world),
            (senders.iter().map(|it| it.to_string()).collect(), reader.into())
        );
    };
    used(&mut one(), &["native"], "native");
    used(one().then(Outage(NATIVE, LONG * 99)), &["page"], "page");
    used(one().until_answer().then(Outage(NATIVE, LONG * 99)), &["native"], "page");
    used(one().mishap(Mishap::Refused(CarrierIncapable)), &["native", "page"], "native");
    let split = |reader, sender| World::new([Order { reader, sender, ..Order::message() }]);
    used(&mut split(Some(PAGE), None), &["native"], "page");
    used(&mut split(None, Some(PAGE)), &["page"], "native");
    used(split(Some(PAGE), None).then(Outage(NATIVE, LONG * 99)), &["page"], "page");
}

#[test]
fn a_carrier_that_dies_after_the_reply_does_not_hold_up_the_receipt() {
    let mut world = one();
    assert_eq!(world.until_answer().then(Outage(NATIVE, LONG * 99)).end(0), DONE);
    assert!(world.store[0].missing_proof()[0].starts_with("cleanup by carrier native"));
}

#[test]
fn what_waiting_cannot_mend_fails_once_every_carrier_has_said_so() {
    let page = || World::new([Order::message().via(PAGE)]);
    assert_eq!(
        page().mishap(Mishap::Refused(DraftPresent)).end(0),
        (Failed, NotSent, DraftPresent, 0)
    );
    let unknown: Tamper =
        |seen| *seen = Observation { obstacle: Some(UnknownLayout.into()), ..Default::default() };
    assert_eq!(page().tamper(PAGE, unknown).end(0), (Failed, NotSent, UnknownLayout, 0));
    assert_eq!(one().tamper(NATIVE, unknown).end(0), DONE);
    assert_eq!(page().until_answer().tamper(PAGE, unknown).end(0).0, Uncertain);
    // A reader's draft is no concern of another sender's.
    let mut world = World::new([Order { reader: Some(PAGE), ..Order::message() }]);
    assert_eq!(world.tamper(PAGE, |seen| seen.obstacle = Some(DraftPresent.into())).end(0), DONE);
}

#[test]
fn a_cut_off_read_is_completed_by_another_carrier_only_if_they_agree() {
    let cut: Tamper = |seen| seen.turns[1].messages[1].cut_off = true;
    let answered = || {
        let mut world = one();
        world.until_answer().then(Model(Move::Answer)).tamper(NATIVE, cut);
        world
    };
    assert_eq!(carriers(&mut answered()).1, "page");
    let table: [Tamper; 2] = [
        |seen| seen.turns[1].messages[1].id = "other".into(),
        |seen| seen.turns[1].messages[0].id = "other".into(),
    ];
    for differ in table {
        let outcome = answered().tamper(PAGE, differ).end(0);
        assert_eq!(outcome, (Uncertain, Delivered, ObservationsDisagree, 1));
    }
}

#[test]
fn the_binding_the_caller_and_the_text_all_narrow_the_senders() {
    let names = |names: &str| names.split_whitespace().map(String::from).collect::<Vec<_>>();
    let route = |name: &str| Route { carrier: name.into(), can_send: true, ..Route::default() };
    let routes = [
        Route { max_bytes: Some(4), ..route("a") },
        Route { max_characters: Some(3), forbidden_characters: "\r".into(), ..route("b") },
        Route { can_send: false, ..route("c") },
    ];
    let bound = Order::message().freeze(0, Time(0)).binding;
    for (granted, via, text, expected) in [
        (None, "", "x", Err(SendNotGranted)),
        (Some("a"), "b", "x", Err(SendNotGranted)),
        (Some(""), "", "xxx", Ok("")),
        (Some("a"), "", "x", Ok("a")),
        (Some(""), "b", "x", Ok("b")),
        (Some("a b"), "b c", "x", Ok("b")),
        (Some(""), "", "xxxx", Ok("a")),
        (Some(""), "", "ééé", Ok("b")),
        (Some(""), "", "xxxxx", Err(RequestTooLarge)),
        (Some("b"), "", "\r", Err(UnsupportedText)),
    ] {
        let grants = Grants { read: names("a"), send: granted.map(names) };
        let binding = Binding { grants, ..bound.clone() };
        let senders = route::senders(&binding, &names(via), &routes, Need::Send, text, &[]);
        assert_eq!(senders.map_err(|cause| cause.reason), expected.map(names), "{via} {text:?}");
        assert_eq!(route::readers(&binding, &names(via)).ok(), via.is_empty().then(|| names("a")));
    }
}

#[test]
fn a_sender_that_is_not_known_yet_is_waited_for_and_one_that_cannot_send_is_not() {
    let mut world = World::new([Order::message().via(PAGE)]);
    (world.carriers[PAGE].read_only, world.judge.harmed) = (true, true);
    assert_eq!(world.end(0), (Failed, NotSent, CarrierIncapable, 0));

    let mut world = one();
    Arc::make_mut(&mut world.then(Start).store[0].frozen).senders = vec!["absent".into()];
    let outcome = world.then(Crash).wait(LONG).outcome(0);
    assert_eq!(outcome, (relay_rules::State::Queued, Pending, CarrierUnavailable, 0));
}
