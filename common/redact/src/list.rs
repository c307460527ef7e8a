//! The items of a list that stands under a secret's name, in JSON, YAML or code.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::ascii_regex;
use crate::name::Name;
use crate::value::Value;

/// Such a list holds the names of secrets as often as their values, so each item must look like one.
pub(crate) fn secrets(text: &[u8], name: Range<usize>) -> Vec<Range<usize>> {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let dash = r"\r?\n\x20{0,40}-\x20";
        let first = format!(r#"^["']?\x20?[:=](?:\x20?\[\s{{0,40}}|{dash})"#);
        [ascii_regex(&first), ascii_regex(&format!(r#"^["']?(?:,\s{{0,40}}|{dash})"#))]
    });
    let ([first, next], mut found) = (&*PATTERNS, Vec::new());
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
