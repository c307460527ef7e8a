//! What each parser is fed, and what must hold of whatever it accepts.

use std::{
    fs,
    io::{Cursor, Write},
};

use anyhow::{Result, ensure};
use fastrand::Rng;
use relay_carrier::Spelling;
use relay_packs::{Draft, History, Import, MemoryStatus, Note, Pack, Selection, SourceStatus};
use relay_redact::{KnownValues, Redactor};
use relay_rules::{Digest, Target};
use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use serde_json::{Value, json};
use tempfile::TempDir;
use zip::{ZipWriter, write::SimpleFileOptions};

use super::{Parser, mangle};

/// One file of each format to a line, as the list of that file's rows.
const CONVERSATIONS: &str = include_str!("../../../data/conversations.jsonl");
const UUID: &str = "0199a213-81c0-7800-8aa1-bbab2a035a53";

fn pick<'a, T>(items: &'a [T], random: &mut Rng) -> &'a T {
    &items[random.usize(..items.len())]
}

fn mangled(text: impl Into<Vec<u8>>, random: &mut Rng) -> Vec<u8> {
    let mut bytes = text.into();
    mangle::bytes(&mut bytes, random);
    bytes
}

fn rows(file: &Value) -> String {
    let rows = file.as_array().map_or(std::slice::from_ref(file), Vec::as_slice);
    rows.iter().map(|row| format!("{row}\n")).collect()
}

pub struct Importers(Vec<Value>);

impl Parser for Importers {
    fn new() -> Result<Self> {
        let importers = Self(CONVERSATIONS.lines().map(str::parse).collect::<Result<_, _>>()?);
        for file in importers.0.iter().map(rows) {
            ensure!(importers.check(file.as_bytes())?, "a sound file was refused: {file}");
        }
        Ok(importers)
    }

    fn input(&self, random: &mut Rng) -> Result<Vec<u8>> {
        let mut file = pick(&self.0, random).clone();
        for _ in 0..random.usize(..4) {
            let donor = if random.bool() { &file.clone() } else { pick(&self.0, random) };
            mangle::json(&mut file, donor, random);
        }
        let text = rows(&file);
        let saved = match random.u8(..12) {
            0 => format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
            1 => compress_to_vec(text.as_bytes(), CompressionLevel::Fastest),
            2 => {
                let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
                archive.start_file("conversations.json", SimpleFileOptions::default())?;
                archive.write_all(text.as_bytes())?;
                archive.finish()?.into_inner()
            }
            3..6 => text.into(),
            _ => return Ok(text.into()),
        };
        Ok(mangled(saved, random))
    }

    /// What imports can be quoted into a pack that its source does not contradict.
    fn check(&self, input: &[u8]) -> Result<bool> {
        let mut histories = Vec::<History>::new();
        let imported = Import::bytes(input).each(|history| {
            histories.push(history);
            Ok(())
        });
        for history in histories.iter().take(2).filter(|_| imported.is_ok()) {
            let Some(message) = history.dialogue().last() else { continue };
            let mut draft = Draft::default();
            // A message may be over a limit of the pack format.
            if draft.select(history, &[Selection::message(&message.local_id)]).is_ok() {
                let pack = Pack::read(draft.pack()?.to_json().as_bytes())?;
                ensure!(pack.excerpts[0].exact_text == message.text, "the quote changed");
                ensure!(
                    pack.check(history)[0].status != SourceStatus::Changed,
                    "its source differs"
                );
            }
        }
        Ok(imported.is_ok())
    }
}

pub struct Packs(Pack);

impl Parser for Packs {
    fn new() -> Result<Self> {
        let first = CONVERSATIONS.lines().next().unwrap_or_default();
        let (history, mut draft) =
            (Import::bytes(rows(&first.parse()?)).one(None)?.0, Draft::default());
        draft.select(&history, &[Selection::message("a"), Selection::quote("Use SQLite.")])?;
        let note = Note { kind: Default::default(), text: "Background".into(), quotes: vec![1] };
        draft.add_note(note, MemoryStatus::UserConfirmed)?;
        draft.ask("What breaks first?".into())?;
        Ok(Self(draft.pack()?))
    }

    fn input(&self, random: &mut Rng) -> Result<Vec<u8>> {
        let mut value = json!(*self.0);
        mangle::json(&mut value, &json!(*self.0), random);
        Ok(match random.u8(..4) {
            0 => mangled(self.0.to_json(), random),
            1 => mangled(self.0.to_markdown(), random),
            _ => value.to_string().into(),
        })
    }

    /// No quote can be changed unnoticed, and both exports say what the pack says.
    fn check(&self, input: &[u8]) -> Result<bool> {
        let Ok(pack) = Pack::read(input) else { return Ok(false) };
        for excerpt in &pack.excerpts {
            let known = self.0.excerpts.iter().any(|it| it.exact_text == excerpt.exact_text);
            ensure!(known, "a changed quote was accepted");
        }
        for export in [pack.to_json(), pack.to_markdown()] {
            ensure!(Pack::read(export.as_bytes())?.prompt() == pack.prompt(), "an export differs");
        }
        Ok(true)
    }
}

pub struct Targets([String; 6]);

impl Parser for Targets {
    fn new() -> Result<Self> {
        Ok(Self([
            format!("codex:{UUID}"),
            format!("chatgpt:{}", UUID.to_uppercase()),
            format!("https://chatgpt.com/c/{UUID}?model=x#end"),
            format!("https://chat.openai.com/g/g-p-1-notes/c/{UUID}/"),
            "opencode:ses_5f2a9c1e0ffeAbCdEfGhIjKlMn".into(),
            "test:a.b-c".into(),
        ]))
    }

    fn input(&self, random: &mut Rng) -> Result<Vec<u8>> {
        Ok(mangled(pick(&self.0, random).as_str(), random))
    }

    /// A target has one spelling, which is plain, and names nothing that the text did not.
    fn check(&self, input: &[u8]) -> Result<bool> {
        let text = String::from_utf8_lossy(input);
        let plain = match relay_chatgpt::resolve(&text, relay_chatgpt::ORIGIN) {
            Spelling::Of(target) => target,
            Spelling::Malformed => return Ok(false),
            Spelling::Unknown => text.to_string(),
        };
        let Ok(target) = Target::parse(&plain) else { return Ok(false) };
        let name = target.as_str();
        ensure!(Target::parse(name).is_ok_and(|again| again == target), "{name} changes");
        let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "._-:".contains(c));
        ensure!(plain && name.len() <= 200, "{name} is not plain");
        let id = name[target.kind().len() + 1..].to_ascii_lowercase();
        ensure!(text.to_ascii_lowercase().contains(&id), "{name} was made up");
        Ok(true)
    }
}

pub struct Receipts(Value, TempDir);

impl Parser for Receipts {
    fn new() -> Result<Self> {
        let folder = TempDir::new()?;
        fs::write(folder.path().join(relay_receipt::REQUEST_FILE), "ping")?;
        fs::write(folder.path().join(relay_receipt::RESPONSE_FILE), "pong")?;
        let receipt = json!({
            "schema_version": 1, "exchange_id": "x", "caller": "local", "target_identity": "test:1",
            "state": "completed", "delivery": "delivered", "reason": "reply_bound",
            "missing_proof": [], "request_sha256": Digest::of("ping"), "annotations": {"a": "b"},
            "remote_assistant_text": "pong", "remote_assistant_sha256": Digest::of("pong"),
        });
        Ok(Self(receipt, folder))
    }

    fn input(&self, random: &mut Rng) -> Result<Vec<u8>> {
        let mut receipt = self.0.clone();
        mangle::json(&mut receipt, &self.0, random);
        let text = format!("{receipt:#}\n");
        Ok(if random.bool() { mangled(text, random) } else { text.into() })
    }

    /// Even renamed to fit its new digest, it verifies only if it agrees with the files.
    fn check(&self, input: &[u8]) -> Result<bool> {
        let path = self.1.path().join(relay_receipt::file_name(&Digest::of(input).to_string()));
        fs::write(&path, input)?;
        let verified = relay_receipt::verify(&path);
        fs::remove_file(path)?;
        if verified.is_ok() {
            let stated: Value = serde_json::from_slice(input)?;
            let reply = &stated["remote_assistant_text"];
            ensure!(stated["request_sha256"] == self.0["request_sha256"], "another request");
            ensure!(reply == "pong" || reply.is_null(), "another reply");
        }
        Ok(verified.is_ok())
    }
}

pub struct Redaction {
    redactor: Redactor,
    lines: Vec<String>,
}

const KNOWN: &str = "otter-under-the-bridge";

impl Parser for Redaction {
    fn new() -> Result<Self> {
        let mut known = KnownValues::default();
        known.add(KNOWN);
        // Each stand-in for random characters becomes some.
        let filled = |line: &str| -> String {
            let parts = line.split(['⟨', '⟩']).enumerate();
            let part = |(at, part): (usize, &str)| match at % 2 {
                0 => part.replace(['«', '»'], ""),
                _ => {
                    let count = part.rsplit(' ').next().and_then(|it| it.parse().ok()).unwrap_or(0);
                    Digest::of(line).to_string().chars().cycle().take(count).collect()
                }
            };
            parts.map(part).collect()
        };
        let lines = include_str!("../../../data/handovers.txt").lines().map(filled).collect();
        Ok(Self { redactor: Redactor::new(&known, &[r"ticket-\d*".into()])?, lines })
    }

    fn input(&self, random: &mut Rng) -> Result<Vec<u8>> {
        let first = random.usize(..self.lines.len());
        let last = self.lines.len().min(first + random.usize(1..4));
        let mut text = mangled(self.lines[first..last].join("\n"), random);
        if random.u8(..4) == 0 {
            let at = random.usize(..=text.len());
            text.splice(at..at, KNOWN.bytes());
        }
        Ok(text)
    }

    /// Findings are in order and whole, a known secret never stays, and nothing else changes.
    fn check(&self, input: &[u8]) -> Result<bool> {
        let text = String::from_utf8_lossy(input);
        KnownValues::default().add_dotenv(&text);
        let (findings, redacted) = (self.redactor.find(&text), self.redactor.redact(&text).text);
        ensure!(!redacted.contains(KNOWN), "a known secret was left");
        let mut end = 0;
        for span in findings.iter().map(|finding| &finding.span) {
            ensure!(end <= span.start && text.get(span.clone()).is_some(), "a bad span: {span:?}");
            end = span.end;
        }
        ensure!(redacted.ends_with(&text[end..]), "text outside any finding changed");
        Ok(!findings.is_empty())
    }
}
