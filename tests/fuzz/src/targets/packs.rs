//! The importers of conversations, and packs.

use std::io::{Cursor, Write};

use anyhow::{Result, ensure};
use relay_packs::{Draft, History, Import, MemoryStatus, Note, Pack, Selection, SourceStatus};
use relay_rules::Digest;
use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use zip::{ZipWriter, write::SimpleFileOptions};

use crate::{Target, rows};

pub const IMPORTERS: Target = Target { name: "importers", seeds: files, check: import };
pub const PACKS: Target = Target { name: "packs", seeds: exports, check: read };

const CONVERSATIONS: &str = include_str!("../../seeds/importers.jsonl");

const TRANSCRIPTS: [&str; 3] = [
    "# Storage\n\n## User\n\nHi\n\n## Assistant\n\nUse this:\n\n```\nUser: not a label\n```\n",
    "You said:\nHi\nChatGPT said:\nHello\n",
    "**User:** Hi\n\n---\n\n**Assistant:** Hello\n",
];

/// One file of each format, and the first also as UTF-16, zstd and zip.
fn files() -> Result<Vec<Vec<u8>>> {
    let mut files = rows::seeds(CONVERSATIONS)?;
    let first = String::from_utf8(files[0].clone())?;
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    archive.start_file("conversations.json", SimpleFileOptions::default())?;
    archive.write_all(first.as_bytes())?;
    files.extend([
        format!("\u{feff}{first}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        compress_to_vec(first.as_bytes(), CompressionLevel::Fastest),
        archive.finish()?.into_inner(),
    ]);
    files.extend(TRANSCRIPTS.map(Vec::from));
    Ok(files)
}

/// What imports can be quoted into a pack that its source does not contradict.
fn import(input: &[u8]) -> Result<bool> {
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
            ensure!(pack.check(history)[0].status != SourceStatus::Changed, "its source differs");
        }
    }
    Ok(imported.is_ok())
}

fn exports() -> Result<Vec<Vec<u8>>> {
    let history = Import::bytes(rows::seeds(CONVERSATIONS)?.remove(0)).one(None)?.0;
    let mut draft = Draft::default();
    draft.select(&history, &[Selection::message("a"), Selection::quote("Use SQLite.")])?;
    let note = Note { kind: Default::default(), text: "Background".into(), quotes: vec![1] };
    draft.add_note(note, MemoryStatus::UserConfirmed)?;
    draft.ask("What breaks first?".into())?;
    let pack = draft.pack()?;
    Ok(vec![pack.to_json().into(), pack.to_markdown().into()])
}

/// No quote can be changed without its digest, and both exports say what the pack says.
fn read(input: &[u8]) -> Result<bool> {
    let Ok(pack) = Pack::read(input) else { return Ok(false) };
    let json = pack.to_json();
    for excerpt in &pack.excerpts {
        let digest = Digest::of(&excerpt.exact_text).to_string();
        ensure!(json.to_ascii_lowercase().contains(&digest), "a changed quote was accepted");
    }
    for export in [json, pack.to_markdown()] {
        ensure!(Pack::read(export.as_bytes())?.prompt() == pack.prompt(), "an export differs");
    }
    Ok(true)
}
