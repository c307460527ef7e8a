//! A pack as Markdown: readable text, then the pack itself in an encoded block.
//!
//! Only the block is read. The text above it is compared with it, so that nobody approves one
//! thing and sends another.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};

use super::Pack;
use crate::error::ensure;
use crate::{Code, Result};

const OPEN: &str = "\n<!-- context-pack:v1 canonical-data -->";
const CLOSE: &str = "<!-- /context-pack:v1 -->";
/// How Context Relay's first line ends.
const FOREIGN_TITLE: &str = "ContextPack v1";

pub fn write(pack: &Pack) -> String {
    let block = URL_SAFE_NO_PAD.encode(json!(pack.outgoing()).to_string());
    format!("{}\n{OPEN}\n{block}\n{CLOSE}\n", readable_text(pack))
}

/// A text file with a NUL would be refused, so only the block keeps one.
fn readable_text(pack: &Pack) -> String {
    pack.prompt().replace('\0', "␀")
}

pub fn has_block(bytes: &[u8]) -> bool {
    memchr::memmem::find(bytes, OPEN.as_bytes()).is_some()
}

pub fn read(bytes: &[u8]) -> Result<Pack> {
    let invalid = |detail| Code::InvalidMarkdown.because(detail);
    let text = relay_base::text::exact(bytes)?;
    let (readable, block) = (text.rsplit_once(OPEN))
        .ok_or_else(|| invalid("this is neither JSON nor Markdown with a pack's encoded block"))?;
    let block = (block.trim().strip_suffix(CLOSE))
        .ok_or_else(|| invalid("the encoded block is cut short, or text follows it"))?;
    let json = (URL_SAFE_NO_PAD.decode(block.trim()).ok())
        .filter(|json| serde_json::from_slice::<serde::de::IgnoredAny>(json).is_ok())
        .ok_or_else(|| invalid("the encoded block is damaged"))?;
    let pack = Pack::from_json(&json)?;
    let agrees = if lines(readable).next().is_some_and(|title| title.ends_with(FOREIGN_TITLE)) {
        shows_the_same_words(readable, &pack)
    } else {
        lines(readable).eq(lines(&readable_text(&pack)))
    };
    ensure!(agrees, MarkdownTampered, "the readable text differs from the pack encoded below it");
    Ok(pack)
}

/// Context Relay has its own headings, so only what would reach the receiver is compared.
fn shows_the_same_words(readable: &str, pack: &Pack) -> bool {
    let shown: Vec<_> = lines(readable).collect();
    let question: Vec<_> = lines(&pack.question).collect();
    let Some(shown) = shown.strip_suffix(&question[..]) else { return false };
    let quoted = shown.iter().filter_map(|line| line.strip_prefix('>')).map(str::trim);
    let background = pack.memory.iter().filter(|memory| memory.included).map(|memory| &memory.text);
    let texts = pack.excerpts.iter().map(|excerpt| &excerpt.exact_text).chain(background);
    quoted.filter(|line| !line.is_empty()).eq(texts.flat_map(|text| lines(text)))
        && shows_the_same_sources(shown, pack)
}

fn shows_the_same_sources(shown: &[&str], pack: &Pack) -> bool {
    let labelled = |label| shown.iter().filter_map(move |line| line.strip_prefix(label));
    let sources = labelled("来源: ").map_while(|json| serde_json::from_str::<Value>(json).ok());
    let shown = labelled("角色: ").zip(sources).map(|(role, source)| {
        json!([role, source["sourceUri"], source["threadId"], source["timestamp"]])
    });
    let quotes = pack.excerpts.iter();
    shown.eq(quotes.map(|it| json!([it.role, it.source_uri, it.source_thread_id, it.timestamp])))
}

/// Leaves out what editors change unasked: line ends, blank lines, spaces at the edges.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty())
}
