//! The histories and the events of both versions of OpenCode.

use anyhow::{Result, ensure};
use relay_carrier::Live;
use relay_carrier_native::fuzz::{
    opencode,
    opencode2::{self, Standing},
};
use relay_opencode::Events;
use relay_proto::carrier::Turn;
use serde_json::Value;

use crate::{
    Target, live, pieces, rows,
    runtime::block_on,
    turns::{self, Words},
};

pub const MESSAGES: Target = Target {
    name: "opencode-messages",
    seeds: || rows::seeds(include_str!("../../seeds/opencode-messages.jsonl")),
    check: messages,
};

pub const EVENTS: Target = Target {
    name: "opencode-events",
    seeds: || rows::seeds(include_str!("../../seeds/opencode-events.jsonl")),
    check: events,
};

pub const ROWS_2: Target = Target {
    name: "opencode2-rows",
    seeds: || rows::seeds(include_str!("../../seeds/opencode2-rows.jsonl")),
    check: rows_2,
};

pub const EVENTS_2: Target = Target {
    name: "opencode2-events",
    seeds: || rows::seeds(include_str!("../../seeds/opencode2-events.jsonl")),
    check: |input| live_text(input, opencode2::write_live),
};

const WORDS: Words =
    Words { kinds: &["user", "assistant", "text"], endings: &["stop"], separator: "" };

const SESSION: &str = "ses_ours";

fn messages(input: &[u8]) -> Result<bool> {
    let running = pieces::random(input).u8(..4) == 0;
    // A step that outlasts later messages ties them to its turn, and no page after it can show that.
    let is_apart = |unread: &[Value], read: &[Value]| {
        let time = |message: &Value, key| message["info"]["time"][key].as_u64();
        // A summary at the top of a page waits for the next page, which has its request.
        let (summaries, read) =
            read.split_at(read.iter().take_while(|it| it["info"]["summary"] == true).count());
        let last_end = unread.iter().chain(summaries).filter_map(|it| time(it, "completed")).max();
        read.iter().all(|message| last_end <= time(message, "created"))
    };
    history(input, is_apart, |list, unread| opencode::turns(list, unread, running))
}

fn rows_2(input: &[u8]) -> Result<bool> {
    let last =
        [Standing::Last, Standing::Abandoned, Standing::Past][pieces::random(input).usize(..3)];
    // A prompt names the row that it was sent after, so no id may stand twice.
    let is_apart = |unread: &[Value], read: &[Value]| {
        unread.iter().all(|row| row.is_object() && read.iter().all(|it| it["id"] != row["id"]))
    };
    history(input, is_apart, |list, unread| opencode2::turns(list, unread, last))
}

/// A history is fetched in pages from its end. A turn that counts as whole before all of them have
/// come must be what it is afterwards.
fn history(
    input: &[u8],
    is_apart: impl Fn(&[Value], &[Value]) -> bool,
    read: impl Fn(&[u8], usize) -> Option<Vec<Turn>>,
) -> Result<bool> {
    let (history, mut random) = (rows::parse(input), pieces::random(input));
    if rows::lines(&history) != input {
        read(&rows::raw_list(input), 0).iter().flatten().try_for_each(turns::check_end)?;
    }
    let whole = turns::check(&history, &WORDS, &mut random, |it| read(&rows::list(it), 0))?;
    let Some(whole) = whole.filter(|whole| !whole.is_empty()) else { return Ok(false) };
    let cuts = random.choose_multiple(1..history.len(), 3).into_iter();
    for unread in cuts.filter(|at| is_apart(&history[..*at], &history[*at..])) {
        let last = read(&rows::list(&history), unread).unwrap_or_default();
        ensure!(whole.ends_with(&last), "without its first {unread} it reads {last:?}");
    }
    Ok(true)
}

fn events(input: &[u8]) -> Result<bool> {
    let events = rows::parse(input);
    let is_news = |event: &&Value| {
        let kinds = ["message.updated", "message.removed", "session.status", "session.idle"];
        let opening = |kind| format!(r#"{{"type":"{kind}","properties":{{"sessionID":"{SESSION}""#);
        let written = event.to_string();
        kinds.into_iter().any(|kind| written.starts_with(&opening(kind)))
    };
    for event in events.iter().filter(is_news) {
        let stream = vec![stream(event.to_string().as_bytes())];
        let is_heard = block_on(async { Events::of_pieces(stream, SESSION).await.changed().await });
        ensure!(is_heard, "no waiter hears of {event}");
    }
    live_text(input, opencode::write_live)
}

fn live_text(input: &[u8], write: impl AsyncFn(Events, &str, &Live)) -> Result<bool> {
    let read = |pieces: &[&[u8]]| {
        let (live, pieces) = (Live::default(), pieces.iter().map(|it| it.to_vec()).collect());
        block_on(async { write(Events::of_pieces(pieces, SESSION).await, SESSION, &live).await });
        live
    };
    let sent = stream(input);
    let (whole, cut) = (read(&[&sent]), read(&pieces::of(&sent)));
    ensure!(live::parts(&whole) == live::parts(&cut), "in pieces its live text differs");

    let mut events = rows::parse(input);
    let live = read(&[&stream(&rows::lines(&events))]);
    // Other sessions' events come in the same stream.
    events.retain(|event| event.to_string().contains(SESSION));
    live::check(&live, &events)
}

/// The greeting, and then each line as the data of an event.
fn stream(input: &[u8]) -> Vec<u8> {
    let text = String::from_utf8_lossy(input);
    let events = ["{}"].into_iter().chain(text.split('\n'));
    events.flat_map(|data| format!("data: {data}\n\n").into_bytes()).collect()
}
