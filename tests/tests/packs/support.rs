//! What the tests of packs share.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::Result;
use relay_packs::{Code, Draft, History, Import, Note, Pack, Selection, import::Report};
use relay_tests::{Stack, repository};
use serde_json::{Value, json};

pub const UNSELECTED: &str = "Unrelated: my salary is confidential.";

/// A conversation with ids, emoji and CJK, whose third message no test selects.
pub fn chat() -> Value {
    json!({ "title": "Storage", "threadId": "t1", "sourceUri": "notes:storage", "messages": [
        { "id": "a", "role": "user", "text": "The budget is 300 euros. 预算😀有限。" },
        { "id": "b", "role": "assistant", "text": "Use SQLite.\n\nAdd an outbox." },
        { "id": "c", "role": "user", "text": UNSELECTED },
    ]})
}

/// Quotes the first message of [`chat`] and a part of the second.
pub fn draft() -> Result<Draft> {
    let mut draft = Draft::default();
    let selections = [Selection::message("a"), Selection::quote("Use SQLite.")];
    draft.select(&one(chat().to_string())?, &selections)?;
    draft.ask("What breaks first?".into())?;
    Ok(draft)
}

pub fn note(text: &str) -> Note {
    Note { kind: Default::default(), text: text.into(), quotes: vec![1] }
}

pub fn all(input: impl Into<Vec<u8>>) -> relay_packs::Result<(Vec<History>, Report)> {
    let mut histories = Vec::new();
    let report = Import::bytes(input).each(|history| {
        histories.push(history);
        Ok(())
    })?;
    Ok((histories, report))
}

pub fn one(input: impl Into<Vec<u8>>) -> relay_packs::Result<History> {
    Ok(Import::bytes(input).one(None)?.0)
}

/// The dialogue, a message as `role: text`.
pub fn said(history: &History) -> Vec<String> {
    history.dialogue().map(|message| format!("{}: {}", message.role, message.text)).collect()
}

pub fn code<T>(outcome: relay_packs::Result<T>) -> Option<Code> {
    outcome.err().map(|error| error.code)
}

pub fn read(text: &str) -> relay_packs::Result<Pack> {
    Pack::read(text.as_bytes())
}

pub fn jsonl(rows: &Value) -> String {
    rows.as_array().into_iter().flatten().map(|row| format!("{row}\n")).collect()
}

pub fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

/// A stack that is not started, with `chat.json` and the `pack.json` of [`draft`] in its folder.
pub fn workplace() -> Result<Stack> {
    let stack = Stack::new()?;
    fs::write(stack.dir().join("chat.json"), chat().to_string())?;
    fs::write(stack.dir().join("pack.json"), draft()?.pack()?.to_json())?;
    Ok(stack)
}

/// A folder of public files that are not in the repository. Says so if it is absent.
pub fn samples(folder: &str) -> Option<PathBuf> {
    let path = repository().join("../shared/samples").join(folder);
    if !path.is_dir() {
        // Written past the test runner's capture, so that the skip is seen.
        let _ = writeln!(io::stderr(), "SKIPPED: there is no ../shared/samples/{folder}");
    }
    path.is_dir().then_some(path)
}

pub fn json_file(path: impl AsRef<Path>) -> Result<Value> {
    Ok(serde_json::from_slice(&fs::read(path)?)?)
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
