use std::time::Duration;

use relay_proto::carrier::{Activity, Observation, TextForm, TurnEnd};

use super::*;
use crate::chatgpt::page::{Generation, Kind, Message, Mode};

/// A transcript on a clock that the test moves.
struct Tab {
    transcript: Transcript,
    start: Instant,
}

impl Tab {
    fn new() -> Self {
        Self { transcript: Transcript::default(), start: Instant::now() }
    }

    fn at(&self, millis: u64) -> Instant {
        self.start + Duration::from_millis(millis)
    }

    /// What follows the reply of turn `a`, after `snapshot`.
    fn shows(&mut self, millis: u64, snapshot: Snapshot) -> Observation {
        self.transcript.absorb(snapshot, self.at(millis));
        self.report()
    }

    fn report(&self) -> Observation {
        self.transcript.report("target".into(), &after_a())
    }

    fn copies(&mut self, millis: u64, text: &str) -> Observation {
        let id = self.transcript.next_to_copy(&after_a()).unwrap();
        self.transcript.take_copy(&id, Some(text.into()), self.at(millis));
        self.report()
    }
}

fn after_a() -> Window {
    Window::After(Some("a-reply".into()))
}

fn done(id: &str, reply: &str) -> Exchange {
    let question =
        Message { id: id.into(), text: "Why?".into(), plain: true, ..Message::default() };
    let (id, text) = (format!("{id}-reply"), reply.into());
    let answer = Message { id, kind: Kind::Answer, text, ..Message::default() };
    let id = question.id.clone();
    let messages = vec![question, answer];
    Exchange { id, messages, finished: true, ordinary: true, watched: true, ..Exchange::default() }
}

fn running(id: &str, reply: &str) -> Exchange {
    Exchange { finished: false, busy: true, ..done(id, reply) }
}

fn page(exchanges: impl Into<Vec<Exchange>>) -> Snapshot {
    Snapshot {
        exchanges: exchanges.into(),
        mode: Some(Mode::Chat),
        painting: true,
        ..Snapshot::default()
    }
}

/// The boundary's turn, and `exchange` after it.
fn then(exchange: Exchange) -> Snapshot {
    page([done("a", "Old."), exchange])
}

fn end(observation: &Observation) -> TurnEnd {
    observation.turns.last().unwrap().end()
}

fn ids(observation: &Observation) -> Vec<&str> {
    observation.turns.iter().map(|turn| turn.id.as_str()).collect()
}

#[test]
fn an_end_counts_once_it_has_stood_unchanged() {
    let mut tab = Tab::new();
    tab.shows(0, then(running("b", "Bec")));
    let settling = tab.shows(100, then(done("b", "Because")));
    assert_eq!((end(&settling), settling.activity()), (TurnEnd::Unspecified, Activity::Generating));
    assert!(settling.turns[1].messages[1].provisional);

    tab.shows(300, then(done("b", "Because.")));
    assert_eq!(tab.transcript.settles_at(), Some(tab.at(600)));
    assert_eq!(end(&tab.shows(599, then(done("b", "Because.")))), TurnEnd::Unspecified);
    let over = tab.shows(600, then(done("b", "Because.")));
    assert_eq!((end(&over), over.activity()), (TurnEnd::Completed, Activity::Idle));
    assert!(!over.turns[1].messages[1].provisional);
}

#[test]
fn silence_and_an_early_action_bar_prove_nothing() {
    let stub = || then(Exchange { finished: false, ..done("b", "B") });
    let early_bar = || Snapshot { stop: true, ..then(done("b", "Bec")) };
    for (snapshots, activity) in [
        ([stub(), stub()], Activity::Unspecified),
        ([early_bar(), early_bar()], Activity::Generating),
    ] {
        let (mut tab, [first, later]) = (Tab::new(), snapshots);
        tab.shows(0, first);
        let seen = tab.shows(600_000, later);
        assert_eq!((end(&seen), seen.activity()), (TurnEnd::Unspecified, activity));
    }
}

#[test]
fn a_doubtful_end_outlasts_a_flicker() {
    let doubts: [fn(&mut Snapshot); 5] = [
        |page| page.mode = Some(Mode::Work),
        |page| page.mode = None,
        |page| page.exchanges[1].ordinary = false,
        |page| page.draft = true,
        |page| page.exchanges[1].worked = true,
    ];
    for doubt in doubts {
        let doubtful = || {
            let mut snapshot = then(done("b", "So far."));
            doubt(&mut snapshot);
            snapshot
        };
        let mut tab = Tab::new();
        tab.shows(0, then(running("b", "")));
        tab.shows(0, doubtful());
        assert_eq!(end(&tab.shows(2_900, doubtful())), TurnEnd::Unspecified);
        assert_eq!(end(&tab.shows(3_000, doubtful())), TurnEnd::Completed);
    }
}

#[test]
fn a_turn_that_went_back_on_its_end_is_doubted_from_then_on() {
    let mut tab = Tab::new();
    tab.shows(0, then(done("b", "One.")));
    tab.shows(100, then(running("b", "One.")));
    tab.shows(200, then(done("b", "One. Two.")));
    assert_eq!(tab.transcript.settles_at(), Some(tab.at(3_200)));
}

#[test]
fn an_error_ends_a_stream_that_still_looks_alive() {
    let dead = || Snapshot { stop: true, ..then(Exchange { failed: true, ..running("b", "Be") }) };
    let mut tab = Tab::new();
    tab.shows(0, dead());
    let seen = tab.shows(300, dead());
    assert_eq!((end(&seen), seen.activity()), (TurnEnd::Failed, Activity::Generating));
}

#[test]
fn only_a_known_error_with_no_notice_beside_it_is_passing() {
    for (known, notice, passing) in
        [(true, None, true), (false, None, false), (true, Some(Notice::RateLimit), false)]
    {
        let failed = || Exchange { failed: true, failure_is_passing: known, ..done("b", "") };
        let mut tab = Tab::new();
        tab.shows(0, Snapshot { notice, ..then(failed()) });
        let seen = tab.shows(300, Snapshot { notice, ..then(failed()) });
        assert_eq!((end(&seen), seen.turns[1].failure_is_passing), (TurnEnd::Failed, passing));
    }
}

#[test]
fn an_end_is_unproven_unless_some_page_watched_it() {
    let reloaded = || then(Exchange { watched: false, ..done("b", "Because.") });
    for (before, missing) in [(running("b", "Bec"), 1), (done("b", "Because."), 0)] {
        let mut tab = Tab::new();
        tab.shows(0, then(before));
        tab.shows(100, reloaded());
        let seen = tab.shows(400, reloaded());
        assert_eq!((end(&seen), seen.turns[1].missing_proof.len()), (TurnEnd::Completed, missing));
    }
}

#[test]
fn a_block_that_could_not_be_read_cuts_its_message_off_unless_the_source_has_it() {
    const SOURCE: &str = "See:\n\n```mermaid\ngraph TD\n```";
    let mut drawn = done("b", "See: [unread]");
    drawn.messages[1].legible = Some("See: ".into());
    for (copied, text, missing) in [(SOURCE, SOURCE, 0), ("See:", "See: [unread]", 1)] {
        let mut tab = Tab::new();
        tab.shows(0, then(drawn.clone()));
        tab.shows(300, then(drawn.clone()));
        let turn = &tab.copies(300, copied).turns[1];
        assert_eq!((&*turn.messages[1].text, turn.missing_proof.len()), (text, missing));
        assert_eq!(turn.messages[1].cut_off, missing > 0);
    }
}

#[test]
fn a_boundary_is_remembered_after_it_is_unmounted() {
    let mut tab = Tab::new();
    tab.shows(0, then(running("b", "")));
    let seen = tab.shows(1, page([done("b", "Yes."), running("c", "")]));
    assert_eq!((seen.boundary_seen, seen.cut_off, ids(&seen)), (true, false, vec!["a", "b", "c"]));

    let unconnected = tab.shows(2, page([done("x", "Other.")]));
    assert_eq!((unconnected.boundary_seen, unconnected.turns.len()), (false, 0));
}

#[test]
fn an_unmounted_newest_turn_is_neither_gone_nor_finished() {
    let mut tab = Tab::new();
    tab.shows(0, then(done("b", "Bec")));
    for snapshot in
        [page([done("a", "Old.")]), Snapshot { hides_end: true, ..page([done("x", "")]) }]
    {
        let seen = tab.shows(60_000, snapshot);
        assert_eq!(ids(&seen), ["a", "b"]);
        assert_eq!((end(&seen), seen.activity()), (TurnEnd::Unspecified, Activity::Unspecified));
    }
}

#[test]
fn another_branch_replaces_what_was_remembered() {
    let mut tab = Tab::new();
    tab.shows(0, page([done("a", "Old."), done("b", "One."), done("c", "Two.")]));
    let mut regenerated = done("b", "Other.");
    regenerated.messages[1].id = "b-second-reply".into();
    assert_eq!(ids(&tab.shows(1, then(regenerated))), ["a", "b"]);
    assert_eq!(ids(&tab.shows(2, then(done("edited", "New.")))), ["a", "edited"]);
}

#[test]
fn a_gap_cuts_the_read_off_unless_it_was_once_seen_closed() {
    let beyond_gap = || then(Exchange { after_gap: true, ..done("c", "Two.") });
    assert!(Tab::new().shows(0, beyond_gap()).cut_off);

    let mut tab = Tab::new();
    tab.shows(0, page([done("a", "Old."), done("b", "One."), done("c", "Two.")]));
    let seen = tab.shows(1, beyond_gap());
    assert_eq!((seen.cut_off, ids(&seen)), (false, vec!["a", "b", "c"]));
}

#[test]
fn a_reply_cut_short_by_a_steer_or_by_stop_is_not_complete() {
    let mut steer = running("c", "");
    steer.messages[0].generation = Some(Generation::Restarted);
    let seen = Tab::new().shows(0, page([done("a", "Old."), done("b", "Bec"), steer]));
    assert_eq!(seen.turns[1].end(), TurnEnd::Interrupted);

    let stopped = || then(Exchange { stopped: true, ..done("b", "Bec") });
    let mut tab = Tab::new();
    tab.shows(0, stopped());
    assert_eq!(end(&tab.shows(300, stopped())), TurnEnd::Interrupted);
}

#[test]
fn the_source_is_taken_only_if_it_is_this_replys() {
    for (copied, text, form) in [
        ("Use __ls -l__ here.", "Use __ls -l__ here.", TextForm::Source),
        ("ls -l", "Use **ls -l** here.", TextForm::RenderedMarkdown),
        ("", "Use **ls -l** here.", TextForm::RenderedMarkdown),
    ] {
        let mut tab = Tab::new();
        tab.shows(0, then(done("b", "Use **ls -l** here.")));
        assert_eq!(tab.transcript.next_to_copy(&after_a()), None);
        tab.shows(300, then(done("b", "Use **ls -l** here.")));
        let seen = tab.copies(300, copied);
        let reply = &seen.turns[1].messages[1];
        assert_eq!((reply.text.as_str(), reply.form()), (text, form));
        assert_eq!(tab.transcript.next_to_copy(&after_a()), None);
    }
}

#[test]
fn a_tab_that_cannot_draw_is_finished_only_on_a_source_that_stands_still() {
    let stale = || Snapshot { hidden: true, painting: false, ..then(done("b", "One")) };
    let mut tab = Tab::new();
    tab.shows(0, stale());
    assert_eq!(end(&tab.shows(1_300, stale())), TurnEnd::Unspecified);
    assert_eq!(end(&tab.copies(1_300, "One two")), TurnEnd::Unspecified);
    tab.shows(2_600, stale());
    assert_eq!(end(&tab.copies(2_600, "One two three")), TurnEnd::Unspecified);
    tab.shows(3_900, stale());
    let seen = tab.copies(3_900, "One two three");
    assert_eq!(
        (end(&seen), &*seen.turns[1].messages[1].text),
        (TurnEnd::Completed, "One two three")
    );
}

#[test]
fn a_hidden_tab_takes_longer_only_without_a_source_that_bears_it_out() {
    let hidden = || Snapshot { hidden: true, ..then(done("b", "One")) };
    for (copied, settles) in [("One", None), ("", Some(1_600))] {
        let mut tab = Tab::new();
        tab.shows(0, hidden());
        tab.shows(300, hidden());
        let ended = end(&tab.copies(300, copied)) == TurnEnd::Completed;
        assert_eq!(tab.transcript.settles_at(), settles.map(|millis| tab.at(millis)));
        assert_eq!(ended, settles.is_none());
    }
}

#[test]
fn a_page_without_ids_comes_to_rest_and_keeps_its_messages_provisional() {
    let mut unnamed = done("unnamed", "Because.");
    unnamed.messages.iter_mut().for_each(|message| message.provisional = true);
    let mut tab = Tab::new();
    tab.shows(0, page([unnamed.clone()]));
    tab.shows(300, page([unnamed]));
    let seen = tab.transcript.report("target".into(), &Window::Last(1));
    assert_eq!(seen.activity(), Activity::Idle);
    assert!(seen.turns[0].messages.iter().all(|message| message.provisional));
}

#[test]
fn a_turn_that_is_mounted_alone_follows_the_boundary_only_if_we_sent_it() {
    for (sent, shows_start) in [(true, true), (true, false), (false, true), (false, false)] {
        let mut tab = Tab::new();
        tab.shows(0, page([done("a", "Old.")]));
        tab.transcript.expect_turn_after(sent.then(|| "a-reply".into()));
        for (millis, exchange) in [(1, running("b", "Bec")), (2, done("b", "Because."))] {
            let seen = tab.shows(millis, Snapshot { shows_start, ..page([exchange]) });
            assert_eq!((seen.boundary_seen, seen.cut_off), (sent, false));
            assert_eq!(ids(&seen), if sent { vec!["a", "b"] } else { vec![] });
        }
    }
}
