//! The files of a request: which are taken, by which carrier, and what the host is seen to have.

use relay_rules::{
    AtHost::{self, *},
    Attachment,
    Delivery::*,
    Digest, Exchange, Observation,
    Reason::*,
    ShownAttachment,
    State::*,
    Target, Time, limits,
    route::Route,
};

use crate::world::{Action::*, DONE, Move, NATIVE, Order, PAGE, TARGET, TEXT, Tamper, World};

const PNG: &str = "image/png";

fn file(content: &str, media_type: &str) -> Attachment {
    let (size, digest) = (content.len() as u32, Digest::of(content));
    Attachment { name: "file".into(), media_type: media_type.into(), size, digest }
}

fn with_two_files() -> Order {
    Order { attachments: vec![file("a", PNG), file("b", PNG)], ..Order::message() }
}

/// Has the request's message show files with these contents, where `?` is one that cannot be read.
fn show(seen: &mut Observation, contents: &str) {
    let shown = contents.split_whitespace().map(|content| ShownAttachment {
        media_type: format!("host/{content}"),
        digest: (content != "?").then(|| Digest::of(content)),
    });
    seen.turns[1].messages[0].attachments = shown.collect();
}

fn at_host(exchange: &Exchange) -> Vec<(AtHost, &str)> {
    (0..3).filter_map(|index| exchange.at_host(index)).collect()
}

#[test]
fn a_reply_is_bound_only_if_the_host_shows_every_file() {
    let incomplete = (Failed, Delivered, AttachmentNotSeen, 1);
    let table: [(Tamper, _, _); 6] = [
        (|it| show(it, "a b"), DONE, [(Unchanged, "host/a"), (Unchanged, "host/b")]),
        (|it| show(it, "b a"), DONE, [(Unchanged, "host/a"), (Unchanged, "host/b")]),
        (|it| show(it, "x ?"), DONE, [(Changed, "host/x"), (Listed, "host/?")]),
        (|it| show(it, "a x b"), DONE, [(Unchanged, "host/a"), (Changed, "host/x")]),
        (|it| show(it, "b"), incomplete, [(NotSeen, ""), (Unchanged, "host/b")]),
        (|it| show(it, ""), incomplete, [(NotSeen, ""); 2]),
    ];
    for (row, (tamper, outcome, files)) in table.into_iter().enumerate() {
        let mut world = World::new([with_two_files()]);
        assert_eq!(at_host(&world.until_submit().store[0]), [], "{row}");
        assert_eq!(world.at_submit(Serve).tamper(NATIVE, tamper).end(0), outcome, "{row}");
        assert_eq!(at_host(&world.store[0]), files, "{row}");
        let missing = (outcome != DONE).then_some("that the model was given every attachment");
        assert_eq!(world.store[0].missing_proof(), missing.as_slice(), "{row}");
    }
}

#[test]
fn the_first_of_the_fullest_lists_of_files_is_kept() {
    let reads: [Tamper; 4] =
        [|it| show(it, "a"), |it| show(it, "a b"), |it| show(it, "? ?"), |it| show(it, "")];
    let mut world = World::new([with_two_files()]);
    world.at_submit(Serve);
    for read in reads {
        world.tamper(NATIVE, read).then(Inspect(0)).then(Serve(0));
    }
    assert_eq!(world.then(Model(Move::Answer)).end(0), DONE);
    assert_eq!(at_host(&world.store[0]), [(Unchanged, "host/a"), (Unchanged, "host/b")]);
}

#[test]
fn files_are_never_left_out_for_the_sake_of_a_carrier() {
    let mut world = World::new([with_two_files().via(PAGE)]);
    world.judge.harmed = true;
    assert_eq!(world.end(0), (Failed, NotSent, CarrierIncapable, 0));
}

#[test]
fn a_route_takes_only_its_types_up_to_its_size() {
    let files = [file("ab", PNG), file("c", "text/plain")];
    for (types, limit, refusal) in [
        (&["*/*"][..], None, ""),
        (&[PNG, "text/plain"], Some(3), ""),
        (&["*/*"], Some(4), ""),
        (&["*/*"], Some(2), "the attachments have 3 bytes"),
        (&[PNG], None, "cannot attach text/plain in this conversation, only image/png"),
        (&[], None, "cannot attach files"),
    ] {
        let attachment_types = types.iter().map(|it| it.to_string()).collect();
        let route = Route { attachment_types, max_attached_bytes: limit, ..Route::default() };
        match route.carries_attachments(&files) {
            Ok(()) => assert_eq!(refusal, ""),
            Err(cause) => assert!(!refusal.is_empty() && cause.detail.contains(refusal), "{cause}"),
        }
    }
}

#[test]
fn the_number_the_size_and_the_names_of_files_are_limited() {
    let (longest, too_long) = ("x".repeat(255), "x".repeat(256));
    for (name, count, size, refusal) in [
        ("a b.png", 1, 1, None),
        (&longest, 10, 2 << 20, None),
        ("a", 11, 1, Some(RequestTooLarge)),
        ("a", 10, (2 << 20) + 1, Some(RequestTooLarge)),
        ("", 1, 1, Some(InvalidRequest)),
        (&too_long, 1, 1, Some(InvalidRequest)),
        ("a/b", 1, 1, Some(InvalidRequest)),
        ("a\nb", 1, 1, Some(InvalidRequest)),
    ] {
        let checked = limits::attachments(vec![(name, size); count].into_iter());
        assert_eq!(checked.err().map(|cause| cause.reason), refusal, "{count} of {name:?}");
    }
}

#[test]
fn other_files_make_another_request_and_pruning_takes_only_their_names() {
    let mut exchange = Exchange::new(with_two_files().freeze(0, Time(0)));
    exchange.prune();
    assert!(exchange.frozen.attachments.iter().all(|file| file.name.is_empty()));
    let target = Target::parse(TARGET).unwrap();
    let is_repeat =
        |content: [&str; 3]| exchange.is_repeat(&target, &content.map(Digest::of), false);
    assert_eq!([[TEXT, "a", "b"], [TEXT, "b", "a"]].map(is_repeat), [true, false]);
}
