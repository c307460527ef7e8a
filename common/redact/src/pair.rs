//! A name and its value in two fields or arguments, as in Kubernetes' `name:` and `value:`, XML's
//! `key="…" value="…"` and `setenv("NAME", "value")`.

use std::ops::Range;

use crate::name::Name;
use crate::value::{Value, line_before};

/// The field that holds the name, and any path that the name ends.
const NAME_FIELD: &str = r#"(?i:name|key|variable|id|<input\x20type)[\\"']{0,2}(?:\x20*(?:=>|[:=>])\x20*|\x20)[\\"']{0,2}(?:[\w./:-]*[/:])?$"#;

/// From the end of the name to its value. Only remarks and fields that describe the same entry may
/// lie between, and the mark or number that a diff, `grep` or a file viewer puts before a line.
const VALUE_FIELD: &str = r#"(?x) ^[\\"']{0,2} (?: (?:</[\w-]{1,20}>|(?:\x20\w{1,20}="[^"\n]{0,40}")?>)? [\s,;{\\]{0,80}
    (?: \#[^\n]{0,120}\n \x20{0,80} ){0,2}
    (?: (?:[+>|\#]|-\x20|\S{0,80}\d[-:]|\d{1,6}(?:[|\t]|(?u:→))) \x20{1,80} )?
    (?: [\\"'-]{0,2} (?i:type|description|sensitive|secret|enabled|scope|name=|id=) [^\n]{1,80}? [\s,\\]{1,80} ){0,3}?
    (?: <string> | [<\\"'-]{0,2} (?i:(?:param(?:eter)?|secret)?[_-]?value|default|secret-string)
        [\\"']{0,2} (?:\x20*(?:=>|[:=>])\x20*|\x20) (?:[|>][+-]?\r?\n\x20{1,80})? )
    | > )"#;

/// From a name to the first field of the object under it, if that is its value.
const NESTED_VALUE: &str =
    r#"^["']?:(?:\x20?\{\s{0,80}|\r?\n\x20{1,80})["']?(?:value|default)["']?:\x20?"#;

/// From one item of a list or a tuple to the next.
const NEXT_ITEM: &str = r#"^(?:["'],\s{0,40}|["']?\r?\n\x20{0,80}-\x20)"#;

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
    let (line, rest) = (line_before(text, at.start), &text[at.end..]);
    let value = if ascii_regex!(NAME_FIELD).is_match(line) {
        let earlier = || {
            let from = at.start.saturating_sub(REACH);
            Some(from + ascii_regex!(VALUE_FIRST).captures(&text[from..at.start])?.get(1)?.start())
        };
        let link = ascii_regex!(VALUE_FIELD).find(rest);
        let start = link.map(|link| at.end + link.end()).or_else(earlier)?;
        Value::at(text, start, if text[start - 1] == b'>' { b"<" } else { b"" })
    } else if let Some(link) = ascii_regex!(NESTED_VALUE).find(rest) {
        Value::at(text, at.end + link.end(), b"")
    } else {
        let value = Value::at(text, at.end + ascii_regex!(NEXT_ITEM).find(rest)?.end(), b"");
        let is_flag = text[at.clone()].starts_with(b"--");
        // A parser's declaration of a flag is followed by its help or by another flag.
        let is_argument = is_flag && !line.ends_with(b"(\"") && !line.ends_with(b"('");
        let is_call = || ascii_regex!(CALL).is_match(line);
        let is_certain = match is_argument {
            true => !value.sample().starts_with(b"-") && !value.sample().contains(&b' '),
            false => !is_flag && (is_call() || is_row(line, &text[at.clone()], &value)),
        };
        let is_literal = value.is_string() || (is_flag && line.ends_with(b"- "));
        let name =
            Name::of(&text[at.clone()]).filter(|name| is_certain || *name != Name::Related)?;
        let is_secret = is_literal && (is_certain || value.looks_generated(name));
        is_secret.then_some(value)?
    };
    value.is_data_for(Name::of(&text[at])?).then(|| value.span())
}

/// Whether a variable's name and `value` are all of a tuple, or a setting's are all of a row in SQL.
fn is_row(line: &[u8], name: &[u8], value: &Value) -> bool {
    let is_variable = |word: &[u8]| !word.iter().any(u8::is_ascii_lowercase);
    let is_pair = matches!(line, [.., b'(' | b'[', _]) && matches!(value.rest(), [b')' | b']', ..]);
    let is_setting = is_variable(name) || line.to_ascii_lowercase().ends_with(b"values ('");
    is_pair && is_setting && !is_variable(value.sample())
}
