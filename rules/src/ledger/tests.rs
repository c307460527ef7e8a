use super::*;
use crate::{Message, Observation, Turn, route::Route};

/// Its text is also its id.
fn user(text: &str) -> Message {
    Message { id: text.into(), text: text.into(), ..Message::default() }
}

fn after(id: &str) -> Option<Boundary> {
    Some(Boundary::After(id.into()))
}

fn steer() -> LedgerEntry {
    LedgerEntry {
        order: 1,
        key: Key { caller: "ann".into(), id: "x".into() },
        attempt_id: "attempt".into(),
        purpose: Purpose::Steer("turn".into()),
        request: Fingerprint::of("steer"),
        boundary: after("request"),
        stores_id: false,
        host_trims: false,
        by_text: ByText::Any,
        text_reader: None,
        unanswered: false,
        seen: None,
    }
}

fn seen_as(id: &str, entry: LedgerEntry) -> LedgerEntry {
    LedgerEntry { seen: Some(Seen { message_id: id.into(), by_id: false }), ..entry }
}

/// For each of the messages that follow the request, the order of the steer that it is given to.
fn owners(entries: &[LedgerEntry], shows_ids: bool, messages: &[Message]) -> Vec<Option<u64>> {
    let turn = Turn { messages: [&[user("request")], messages].concat(), ..Turn::default() };
    let observation = Observation { turns: vec![turn], ..Observation::default() };
    let reader = Route { stores_attempt_id: shows_ids, ..Route::default() };
    let ledger = Ledger::new(entries, [].into_iter(), 10);
    let assignment = ledger.assign(&observation, &reader);
    messages.iter().map(|message| Some(assignment.steer_of(message)?.order)).collect()
}

#[test]
fn a_steer_is_told_from_a_stranger_by_the_best_evidence_at_hand() {
    let labelled = LedgerEntry { stores_id: true, ..steer() };
    let made_after = |id: &str| LedgerEntry { boundary: after(id), ..steer() };
    let with_id = |id: &str| Message { client_id: Some(id.into()), ..user("steer") };
    let unconfirmed = ByText::Never(Reason::BoundaryNotSeen.into());
    let table = [
        (steer(), true, user("steer"), true),
        (steer(), true, user("other"), false),
        (made_after("older"), true, user("steer"), true),
        (made_after("steer"), true, user("steer"), false),
        (LedgerEntry { by_text: unconfirmed, ..steer() }, true, user("steer"), false),
        (labelled.clone(), false, user("steer"), true),
        (labelled.clone(), true, with_id("attempt"), true),
        (labelled.clone(), true, with_id("other"), false),
        (seen_as("steer", labelled), true, with_id("other"), false),
        (seen_as("steer", steer()), false, user("steer"), true),
        (seen_as("other", steer()), false, user("steer"), false),
    ];
    for (row, (entry, shows_ids, message, ours)) in table.into_iter().enumerate() {
        assert_eq!(owners(&[entry], shows_ids, &[message]), [ours.then_some(1)], "{row}");
    }
}

#[test]
fn a_steer_accounts_for_one_message_at_most() {
    let twins = [user("steer"), Message { id: "twin".into(), ..user("steer") }];
    assert_eq!(owners(&[steer()], false, &twins), [None, None]);
    assert_eq!(owners(&[seen_as("steer", steer())], false, &twins), [Some(1), None]);
}

#[test]
fn a_lost_steer_does_not_take_the_message_of_a_later_one() {
    let later = LedgerEntry { order: 2, boundary: after("hi"), ..steer() };
    let messages = [user("hi"), user("steer")];
    for later in [later.clone(), seen_as("steer", later)] {
        assert_eq!(owners(&[steer(), later], false, &messages), [None, Some(2)]);
    }
}

#[test]
fn a_steer_that_landed_late_keeps_its_message() {
    let later = LedgerEntry { order: 2, boundary: after("steer"), ..steer() };
    let messages = [user("steer"), Message { id: "second".into(), ..user("steer") }];
    assert_eq!(owners(&[steer(), later], false, &messages), [Some(1), Some(2)]);
}

#[test]
fn an_attempt_with_other_text_rules_a_late_steer_out_only_by_opening_a_turn() {
    let other = LedgerEntry { order: 2, request: Fingerprint::of("other"), ..steer() };
    let opened = seen_as("elsewhere", LedgerEntry { purpose: Purpose::Message, ..other.clone() });
    assert_eq!(owners(&[steer(), other], false, &[user("steer")]), [Some(1)]);
    assert_eq!(owners(&[steer(), opened], false, &[user("steer")]), [None]);
}

#[test]
fn an_adopted_request_stands_after_its_boundary() {
    let turn = Turn { messages: vec![user("request"), user("steer")], ..Turn::default() };
    let observation = Observation { turns: vec![turn], ..Observation::default() };
    for (boundary, is_found) in [("request", true), ("steer", false)] {
        let adopted =
            LedgerEntry { purpose: Purpose::Adopted, boundary: after(boundary), ..steer() };
        let (ledger, reader) = (Ledger::new(&[adopted], [].into_iter(), 10), Route::default());
        let found = ledger.assign(&observation, &reader).match_of(&steer().key);
        assert_eq!(matches!(found, Match::Found(_)), is_found, "{boundary}");
    }
}
