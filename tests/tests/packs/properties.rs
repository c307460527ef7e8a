//! Seeded random tests. `PROPERTY_CASES` sets how many seeds each tries.

use std::{env, panic};

use anyhow::Result;
use fastrand::Rng;
use relay_packs::{Draft, History, MemoryStatus, Pack, Selection, SourceStatus};
use serde_json::{Value, json};

use crate::import::greetings;
use crate::support::{all, draft, jsonl, note, one, read};

const PIECES: &[&str] = &[
    "a",
    "word ",
    " ",
    "\n",
    "\r\n",
    "\r",
    "\t",
    "\0",
    "😀",
    "界",
    "e\u{301}",
    "\u{2028}",
    "\u{feff}",
    "\u{85}",
    "\"",
    "\\",
    "\\ud83d",
    "{",
    "}",
    "[",
    "]",
    ",",
    "> ",
    "## Question",
    "\"conversations\":[",
    "\n<!-- context-pack:v1 canonical-data -->\n",
    "<!-- /context-pack:v1 -->",
];

fn for_each_seed(property: impl Fn(&mut Rng) -> Result<()> + panic::RefUnwindSafe) {
    let cases = env::var("PROPERTY_CASES").ok().and_then(|cases| cases.parse().ok());
    for seed in 0..cases.unwrap_or(500) {
        let outcome = panic::catch_unwind(|| property(&mut Rng::with_seed(seed)));
        assert!(matches!(outcome, Ok(Ok(()))), "seed {seed}: {outcome:?}");
    }
}

fn words(rng: &mut Rng) -> String {
    (0..rng.usize(1..12)).map(|_| PIECES[rng.usize(..PIECES.len())]).collect()
}

/// Cuts, repeats or overwrites a few bytes.
fn damage_bytes(text: &str, rng: &mut Rng) -> Vec<u8> {
    let mut bytes = text.as_bytes().to_vec();
    for _ in 0..rng.usize(1..4) {
        let start = rng.usize(..=bytes.len());
        let end = bytes.len().min(start + rng.usize(..8));
        let new = match rng.u8(..4) {
            0 => Vec::new(),
            1 => bytes[start..end].repeat(2),
            2 => vec![rng.u8(..)],
            _ => words(rng).into_bytes(),
        };
        bytes.splice(start..end, new);
    }
    bytes
}

/// Gives one value somewhere inside another type or an extreme size.
fn damage_value(value: &mut Value, rng: &mut Rng) {
    let mut inner: Vec<_> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    };
    if !inner.is_empty() && rng.u8(..8) > 0 {
        return damage_value(inner.swap_remove(rng.usize(..inner.len())), rng);
    }
    let odd = json!([null, true, 0, -1, u64::MAX, 1e300, "", words(rng), [], {}, [value.clone()]]);
    *value = odd[rng.usize(..11)].clone();
}

/// Whatever imports can be quoted into a valid pack that its source does not contradict.
fn can_be_quoted(history: &History) -> Result<()> {
    for message in history.dialogue() {
        let mut draft = Draft::default();
        draft.select(history, &[Selection::message(&message.local_id)])?;
        let pack = read(&draft.pack()?.to_json())?;
        assert_eq!(pack.excerpts[0].exact_text, message.text);
        assert_ne!(pack.check(history)[0].status, SourceStatus::Changed);
    }
    Ok(())
}

#[test]
fn any_text_comes_through_every_layout_exactly() {
    for_each_seed(|rng| {
        let texts: Vec<_> = (0..rng.usize(1..5)).map(|_| words(rng)).collect();
        let list: Value =
            texts.iter().map(|text| json!({ "role": "user", "text": text })).collect();
        let wrapped = json!({ "title": words(rng), "conversations": [{ "messages": list }] });
        for layout in [list.to_string(), jsonl(&list), format!("{wrapped:#}")] {
            let history = one(layout)?;
            assert!(history.dialogue().map(|message| &message.text).eq(&texts));
        }
        Ok(())
    });
}

#[test]
fn a_damaged_history_is_refused_or_can_be_quoted() {
    let files = greetings(str::to_owned);
    for_each_seed(|rng| {
        for (_, file) in &files {
            let values = serde_json::Deserializer::from_str(file).into_iter::<Value>();
            // A transcript is no JSON, and so has no values to damage.
            let mut rows = Value::Array(values.map_while(Result::ok).collect());
            damage_value(&mut rows, rng);
            for damaged in [damage_bytes(file, rng), jsonl(&rows).into()] {
                let Ok((histories, report)) = all(damaged) else { continue };
                assert!(report.messages > 0);
                histories.iter().try_for_each(can_be_quoted)?;
            }
        }
        Ok(())
    });
}

#[test]
fn any_selection_survives_both_exports() {
    for_each_seed(|rng| {
        let (before, chosen, after) = (words(rng), words(rng), words(rng));
        let message = json!({ "role": "user", "text": format!("{before}{chosen}{after}") });
        let history = one(json!({ "sourceUri": "x:1", "messages": [message] }).to_string())?;
        let [start, length] = [&before, &chosen].map(|text| text.encode_utf16().count());
        let mut draft = Draft::default();
        draft.select(&history, &[Selection::range("1", start, start + length)])?;
        draft.add_note(note(&words(rng)), MemoryStatus::UserConfirmed)?;
        draft.ask(words(rng))?;
        let pack = draft.pack()?;
        assert_eq!(pack.excerpts[0].exact_text, chosen);
        assert_eq!(pack.check(&history)[0].status, SourceStatus::Unchanged);
        for export in [pack.to_json(), pack.to_markdown()] {
            assert_eq!(read(&export)?, pack);
            assert_eq!(all(export)?.1.restored, Some(Draft::from(&pack)));
        }
        Ok(())
    });
}

#[test]
fn a_damaged_pack_is_refused_or_still_has_its_quotes() -> Result<()> {
    let mut draft = draft()?;
    draft.add_note(note("Background"), MemoryStatus::UserConfirmed)?;
    let pack = draft.pack()?;
    for_each_seed(|rng| {
        let mut value = json!(*pack);
        damage_value(&mut value, rng);
        let exports = [pack.to_json(), pack.to_markdown()].map(|text| damage_bytes(&text, rng));
        for damaged in exports.into_iter().chain([value.to_string().into()]) {
            let Ok(other) = Pack::read(&damaged[..]) else { continue };
            let quotes = |pack: &Pack| -> Vec<_> {
                pack.excerpts.iter().map(|excerpt| excerpt.exact_text.clone()).collect()
            };
            assert_eq!(quotes(&other), quotes(&pack));
            assert_eq!(read(&other.to_markdown())?.prompt(), other.prompt());
        }
        Ok(())
    });
    Ok(())
}
