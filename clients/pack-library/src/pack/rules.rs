//! The schema's limits, then the rules that a schema cannot state.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use super::{Excerpt, Memory, MemoryStatus, PackData, Range};
use crate::Result;
use crate::error::ensure;
use crate::text::{abridge, is_date_time, is_sha256, sha256, utf16_len};

pub const MAX_ITEMS: usize = 200;
/// The largest integer that JavaScript reads exactly.
const MAX_INTEGER: u64 = (1 << 53) - 1;

pub fn check(pack: &PackData) -> Result<()> {
    let version = abridge(&pack.schema_version, 20);
    ensure!(pack.schema_version == "1", InvalidPack, "schemaVersion is {version:?}, not \"1\"");
    length("packId", &pack.pack_id, 1..=200)?;
    ensure!(is_date_time(&pack.created_at), InvalidPack, "createdAt is not a date-time");
    question(&pack.question)?;
    ensure!(!pack.excerpts.is_empty(), InvalidPack, "the pack has no excerpt");
    contents(&pack.excerpts, &pack.memory)
}

pub fn question(text: &str) -> Result<()> {
    length("the question", text, 0..=100_000)
}

/// The rules for quotes and background, which also hold in a draft that has none yet.
pub fn contents(excerpts: &[Excerpt], memory: &[Memory]) -> Result<()> {
    let fits = excerpts.len() <= MAX_ITEMS && memory.len() <= MAX_ITEMS;
    ensure!(
        fits,
        InvalidPack,
        "a pack holds at most {MAX_ITEMS} quotes and {MAX_ITEMS} pieces of background"
    );
    let (mut ids, mut places, mut previous) = (HashSet::new(), HashSet::new(), 0);
    for excerpt in excerpts {
        let number = excerpt.selection_order;
        excerpt_fields(excerpt)?;
        ensure!(ids.insert(&excerpt.id), InvalidPack, "quote {number} repeats an id");
        let is_next = (previous + 1..=MAX_INTEGER).contains(&number)
            && excerpt.label == Excerpt::label_for(number);
        ensure!(
            is_next,
            InvalidPack,
            "quote {number} is out of order or has another number's label"
        );
        previous = number;
        excerpt_text(excerpt)?;
        let is_new = places.insert(passage(excerpt));
        ensure!(is_new, DuplicateSelection, "the same passage is selected twice");
    }
    let mut ids = HashSet::new();
    for (number, entry) in (1..).zip(memory) {
        ensure!(ids.insert(&entry.id), InvalidPack, "background {number} repeats an id");
        background(number, entry, excerpts)?;
    }
    Ok(())
}

/// What no two quotes of a pack may share.
pub fn passage(excerpt: &Excerpt) -> ([&Option<String>; 4], &str, Range) {
    (source_ids(excerpt), &excerpt.source_local_id, excerpt.range)
}

fn source_ids(excerpt: &Excerpt) -> [&Option<String>; 4] {
    let Excerpt { source_uri, source_thread_id, source_turn_id, source_item_id, .. } = excerpt;
    [source_uri, source_thread_id, source_turn_id, source_item_id]
}

fn excerpt_fields(excerpt: &Excerpt) -> Result<()> {
    let name = format!("quote {}", excerpt.selection_order);
    length(&format!("the id of {name}"), &excerpt.id, 1..=200)?;
    length(&format!("the sourceLocalId of {name}"), &excerpt.source_local_id, 1..=200)?;
    length(&name, &excerpt.exact_text, 1..=1_000_000)?;
    for id in source_ids(excerpt).into_iter().flatten() {
        length(&format!("a source id of {name}"), id, 1..=4096)?;
    }
    let hashes = is_sha256(&excerpt.source_hash) && is_sha256(&excerpt.excerpt_hash);
    ensure!(hashes, InvalidPack, "a hash of {name} is not 64 lower-case hex digits");
    let time = excerpt.timestamp.as_deref().is_none_or(is_date_time);
    ensure!(time, InvalidPack, "the timestamp of {name} is not a date-time");
    let sizes = [excerpt.source_length, excerpt.range.end];
    let sizes = sizes.iter().all(|size| (1..=MAX_INTEGER).contains(&(*size as u64)));
    ensure!(sizes, InvalidPack, "the sourceLength or range of {name} is out of bounds");
    Ok(())
}

fn excerpt_text(excerpt: &Excerpt) -> Result<()> {
    let Excerpt { selection_order: number, range, exact_text, .. } = excerpt;
    let fits = range.end <= excerpt.source_length
        && range.end.checked_sub(range.start) == Some(utf16_len(exact_text));
    ensure!(fits, InvalidRange, "the range of quote {number} does not fit its text");
    let is_intact = sha256(exact_text) == excerpt.excerpt_hash
        && (!excerpt.is_whole_message() || excerpt.source_hash == excerpt.excerpt_hash);
    ensure!(is_intact, IntegrityMismatch, "the text of quote {number} does not match its hash");
    Ok(())
}

fn background(number: usize, entry: &Memory, excerpts: &[Excerpt]) -> Result<()> {
    let name = format!("background {number}");
    length(&format!("the id of {name}"), &entry.id, 1..=200)?;
    length(&name, &entry.text, 1..=100_000)?;
    ensure!((1..=MAX_INTEGER).contains(&entry.version), InvalidPack, "{name} has no version");
    let ids: HashSet<_> = entry.source_excerpt_ids.iter().collect();
    let is_valid =
        (1..=MAX_ITEMS).contains(&ids.len()) && ids.len() == entry.source_excerpt_ids.len();
    ensure!(is_valid, InvalidPack, "{name} must name at least one quote, and each only once");
    let sources: Vec<_> = excerpts.iter().filter(|excerpt| ids.contains(&excerpt.id)).collect();
    ensure!(sources.len() == ids.len(), OrphanedMemory, "{name} rests on a quote that is absent");
    match entry.status {
        MemoryStatus::UserConfirmed => {}
        MemoryStatus::ModelProposed => {
            ensure!(!entry.included, UnconfirmedMemory, "{name} is a model's, and unconfirmed");
        }
        MemoryStatus::Quoted => ensure!(
            sources.iter().any(|excerpt| excerpt.exact_text.contains(&entry.text)),
            InvalidQuotedMemory,
            "{name} is marked as quoted, but none of its quotes has those words"
        ),
    }
    Ok(())
}

fn length(name: &str, text: &str, allowed: RangeInclusive<usize>) -> Result<()> {
    let (length, least, most) = (utf16_len(text), allowed.start(), allowed.end());
    let fits = allowed.contains(&length);
    ensure!(fits, InvalidPack, "{name} has {length} characters; {least} to {most} are allowed");
    Ok(())
}
