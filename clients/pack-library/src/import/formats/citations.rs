//! Replaces ChatGPT's citation markers with what its page shows for them.
//!
//! Markers are found by their own delimiters. The export's offsets are in an unknown unit, and its
//! `matched_text` can be a single space, so neither is used to cut the text.

use crate::import::Report;
use crate::import::json::{Json, Lenient};

const START: char = '\u{e200}';
const END: char = '\u{e201}';
const SEPARATOR: char = '\u{e202}';
/// These enclose the words that a citation supports.
const SPAN_MARKS: std::ops::RangeInclusive<char> = '\u{e200}'..='\u{e206}';
/// No real marker is longer, and the bound keeps the search linear.
const MAX_MARKER_BYTES: usize = 4096;

pub fn resolve(text: String, metadata: &Json, report: &mut Report) -> String {
    if !text.contains(|c| c == '【' || SPAN_MARKS.contains(&c)) {
        return text;
    }
    // Old markers have their links in a list of their own, in the same order.
    let citations = metadata.get("citations").items();
    let mut links = citations.iter().filter(|_| citations.len() == text.matches('†').count());
    let (mut resolved, mut rest) = (String::new(), text.as_str());
    while let Some(start) = rest.find([START, '【']) {
        resolved.push_str(&rest[..start]);
        rest = &rest[start..];
        let Some(marker) = marker(rest) else {
            let mut characters = rest.chars();
            resolved.extend(characters.next());
            rest = characters.as_str();
            continue;
        };
        rest = &rest[marker.len()..];
        let shown = if marker.starts_with(START) {
            alternative(marker, metadata).or_else(|| visible_words(marker))
        } else {
            let url = links.next().and_then(|link| link.get("metadata").get("url").as_str());
            url.map(|url| format!(" ({url})"))
        };
        match shown {
            Some(shown) => resolved.push_str(&shown),
            None => report.skip("citation without a link"),
        }
    }
    resolved.push_str(rest);
    resolved.retain(|c| !SPAN_MARKS.contains(&c));
    resolved
}

/// The marker that `text` starts with. Without a number and a dagger, 【】 are ordinary CJK brackets.
fn marker(text: &str) -> Option<&str> {
    let text = &text[..text.floor_char_boundary(MAX_MARKER_BYTES)];
    let (open, close) = if text.starts_with(START) { (START, END) } else { ('【', '】') };
    let end = open.len_utf8() + text[open.len_utf8()..].find([open, close])?;
    let marker = &text[..end + close.len_utf8()];
    let is_number =
        |it: &str| !it.is_empty() && it.bytes().all(|b| b.is_ascii_digit() || b == b':');
    let cites = marker[open.len_utf8()..].split_once('†').is_some_and(|(it, _)| is_number(it));
    (marker.ends_with(close) && (open == START || cites)).then_some(marker)
}

fn alternative(marker: &str, metadata: &Json) -> Option<String> {
    let mut references = metadata.get("content_references").items().iter();
    references.find(|it| it.get("matched_text").as_str() == Some(marker))?.get("alt").name()
}

/// Links and named entities carry words of the sentence.
fn visible_words(marker: &str) -> Option<String> {
    let mut fields = marker.trim_matches([START, END]).split(SEPARATOR);
    match (fields.next()?, fields.next()?) {
        ("url" | "video", words) => Some(words.to_owned()),
        (kind, list) if kind.ends_with("entity") => {
            serde_json::from_str::<Json>(list).ok()?.items().get(1)?.name()
        }
        _ => None,
    }
}
