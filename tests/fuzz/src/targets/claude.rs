//! Claude Code's transcript, and the log of a headless run.

use std::{
    fs::{self, File},
    io::Write,
};

use anyhow::{Result, ensure};
use relay_carrier::Live;
use relay_carrier_native::fuzz::claude::{Stream, Transcript};
use relay_proto::carrier::{Boundary, Observation, observe_request::Window};
use serde_json::{Value, json};
use tempfile::{NamedTempFile, TempDir};

use crate::{
    Target, live, pieces, rows,
    turns::{self, Words},
};

pub const TRANSCRIPT: Target = Target {
    name: "claude-transcript",
    seeds: || rows::seeds(include_str!("../../seeds/claude-transcript.jsonl")),
    check: transcript,
};

pub const STREAM: Target = Target {
    name: "claude-stream",
    seeds: || rows::seeds(include_str!("../../seeds/claude-stream.jsonl")),
    check: stream,
};

const WORDS: Words = Words {
    kinds: &["user", "assistant", "text"],
    endings: &["end_turn", "stop_sequence", "turn_duration"],
    separator: "",
};

/// The modes that allow nothing without asking.
const NARROW_MODES: [&str; 3] = ["plan", "dontAsk", "default"];

const ATTEMPT: &str = "ours";

fn transcript(input: &[u8]) -> Result<bool> {
    let (seen, flags) = read_transcript(&[input])?;
    let in_pieces = read_transcript(&pieces::of(input))?;
    ensure!(seen == in_pieces.0 && flags == in_pieces.1, "in pieces it reads {in_pieces:?}");
    ensure!(flags.iter().all(|flag| flag.starts_with("--")), "an argument is no flag: {flags:?}");
    let is_narrow = |mode| flags[0] == format!("--permission-mode={mode}");
    ensure!(NARROW_MODES.into_iter().any(is_narrow), "it would be resumed with {flags:?}");

    // Claude Code shows the model only what has a place in the tree, and a message.
    let is_whole = |row: &Value| row["uuid"].is_string() && !row["message"].is_null();
    let mut history = rows::parse(input);
    history.retain(|row| is_whole(row) || (row["type"] != "user" && row["type"] != "assistant"));
    let read = |history: &[Value]| Some(read_transcript(&[&rows::lines(history)]).ok()?.0.turns);
    // After a process has left, an unknown record is taken for the next turn's until a reply follows.
    let was_left = history.iter().any(|row| row["type"] == "cost-state");
    let words = if was_left { Words { kinds: &["user", "text"], ..WORDS } } else { WORDS };
    turns::check(&history, &words, &mut pieces::random(input), read)?;
    Ok(!seen.turns.is_empty())
}

/// Reads the file each time that a piece has been added to it.
fn read_transcript(pieces: &[&[u8]]) -> Result<(Observation, Vec<String>)> {
    let mut file = NamedTempFile::new()?;
    let (mut transcript, mut seen) = (Transcript::new(file.path()), Observation::default());
    for piece in pieces {
        file.write_all(piece)?;
        seen = transcript.read(&Window::After(Boundary::default()))?;
    }
    Ok((seen, transcript.flags()))
}

fn stream(input: &[u8]) -> Result<bool> {
    let home = TempDir::new()?;
    let read = |pieces: &[&[u8]]| -> Result<(Value, Live)> {
        let mut stream = Stream::new(home.path(), ATTEMPT)?;
        let (mut file, mut run, live) =
            (File::create(stream.file())?, Value::Null, Live::default());
        for piece in pieces {
            file.write_all(piece)?;
            run = stream.read(&live)?;
        }
        fs::remove_file(stream.file())?;
        Ok((run, live))
    };
    let (whole, cut) = (read(&[input])?, read(&pieces::of(input))?);
    ensure!(whole.0 == cut.0, "in pieces it reads {}", cut.0);
    ensure!(live::parts(&whole.1) == live::parts(&cut.1), "in pieces its live text differs");

    let events = rows::parse(input);
    let (run, live) = read(&[&rows::lines(&events)])?;
    live::check(&live, &events)?;
    let is_proof = |event: &Value| {
        let ids = event["user_message_uuids"].as_array();
        (event["type"] == "result" && ids.is_some_and(|ids| ids.contains(&json!(ATTEMPT))))
            && (event["is_error"] == false && event["terminal_reason"] == "completed")
    };
    ensure!(run["completed"] != true || events.iter().any(is_proof), "nothing says it completed");
    Ok(run["has_begun"] == true)
}
