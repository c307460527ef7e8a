//! A name and its value in two fields or arguments, as in Kubernetes' `name:` and `value:`, XML's
//! `key="…" value="…"` and `setenv("NAME", "value")`.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::ascii_regex;
use crate::name::Name;
use crate::value::{Value, line_before};

/// The field that holds the name, and any path that the name ends.
const NAME_FIELD: &str = r#"(?i:name|key|variable|id)[\\"']{0,2}(?:\x20*(?:=>|[:=>])\x20*|\x20)[\\"']{0,2}(?:[\w./:-]*[/:])?$"#;

/// From the end of the name to its value. Only fields that describe the same entry may lie
/// between, and the mark that a diff or `grep` puts before a line.
const VALUE_FIELD: &str = r#"(?x) ^[\\"']{0,2} (?: > | (?:</[\w-]{1,20}>)? [\s,;{\\]{0,80}
    (?: (?:[+>|\#]|-\x20|\S{0,80}\d[-:]) \x20{1,80} )?
    (?: [\\"'-]{0,2} (?i:type|description|sensitive|secret|enabled|scope) \b [^\n]{1,80}? [\s,\\]{1,80} ){0,3}?
    (?: <string> | [<\\"'-]{0,2} (?i:(?:param(?:eter)?|secret)?[_-]?value|default|secret-string)
        [\\"']{0,2} (?:\x20*(?:=>|[:=>])\x20*|\x20) ) )"#;

/// An entry that begins with its value, up to the name.
const VALUE_FIRST: &str = r#"(?x) (?:\{\s*|-\x20|<\w+\x20[^<>]*?) [\\"']{0,2} (?i:value) [\\"']{0,2} \x20*[:=]\x20*
    ("[^"\n]*"|'[^'\n]*'|[^\s,]+) [\s,]+ [\\"']{0,2} (?i:name|key) [\\"']{0,2} \x20*[:=]\x20* [\\"']{0,2} $"#;

/// A call that sets a value under a name, or reads one with a default.
const CALL: &str =
    r#"(?i:set|put|get|env|define|add|insert|append|header|fetch)\w{0,20}\(\x20?["']$"#;

/// How far before the name an entry's value is looked for.
const REACH: usize = 256;

/// The secret that is paired with the name at `at`, if there is one.
pub(crate) fn secret(text: &[u8], at: Range<usize>) -> Option<Range<usize>> {
    static PATTERNS: LazyLock<[Regex; 5]> = LazyLock::new(|| {
        [NAME_FIELD, VALUE_FIELD, VALUE_FIRST, CALL, r#"^["'],\s{0,40}"#].map(ascii_regex)
    });
    let [name_field, value_field, value_first, call, comma] = &*PATTERNS;
    let (line, rest) = (line_before(text, at.start), &text[at.end..]);
    let value = if name_field.is_match(line) {
        let earlier = || {
            let from = at.start.saturating_sub(REACH);
            Some(from + value_first.captures(&text[from..at.start])?.get(1)?.start())
        };
        let start = value_field.find(rest).map(|link| at.end + link.end()).or_else(earlier)?;
        Value::at(text, start, if text[start - 1] == b'>' { b"<" } else { b"" })
    } else {
        let comma = comma.find(rest).filter(|_| call.is_match(line) && text[at.start] != b'-')?;
        Some(Value::at(text, at.end + comma.end(), b"")).filter(Value::is_string)?
    };
    value.is_data_for(Name::of(&text[at])?).then(|| value.span())
}
