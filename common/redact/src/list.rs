//! The items of a list that stands under a secret's name, in JSON, YAML or code.

use std::ops::Range;

use crate::name::Name;
use crate::value::Value;

/// What begins an item in YAML.
const DASH: &str = r"\r?\n\x20{0,40}-\x20";

/// Such a list holds the names of secrets as often as their values, so each item must look like one.
pub(crate) fn secrets(text: &[u8], name: Range<usize>) -> Vec<Range<usize>> {
    let first = ascii_regex!(&format!(r#"^["']?\x20?[:=](?:\x20?\[\s{{0,40}}|{DASH})"#));
    let next = ascii_regex!(&format!(r#"^["']?(?:,\s{{0,40}}|{DASH})"#));
    let mut found = Vec::new();
    let Some(mut at) = first.find(&text[name.end..]).map(|link| name.end + link.end()) else {
        return found;
    };
    let name = &text[name];
    let Some(kind) = Name::of(name.strip_suffix(b"s").unwrap_or(name)) else { return found };
    loop {
        let item = Value::at(text, at, b",");
        if !item.looks_generated(kind) {
            return found;
        }
        at = item.span().end;
        found.push(item.span());
        let Some(link) = next.find(&text[at..]) else { return found };
        at += link.end();
    }
}
