//! Passwords in SQL, other than those that directly follow the word `PASSWORD`.

use std::ops::Range;

use regex::bytes::Regex;

use crate::column;
use crate::name::Name;
use crate::value::{Value, line_before};

pub(crate) const CUE: &str = r"(?i)identified\s|set\spassword\s|insert\sinto\s";

const LONGEST_ROW: usize = 4096;

pub(crate) fn secrets(text: &[u8], cue: Range<usize>) -> Vec<Range<usize>> {
    let links = ascii_regex!(
        r"(?ix) ^(?: identified (?:\s{1,40}with\s\S{1,40})? \s{1,40} (?:by|as) (?:\spassword)? \s{1,40}
                       | set\spassword\sfor\s\S{1,100}\s?=\s? )"
    );
    let of_user = ascii_regex!(r"(?i)(?:create|alter) (?:user|role) |grant |set password ");
    let Some(link) = links.find(&text[cue.start..]) else { return inserted(text, cue.end) };
    let value = Value::at(text, cue.start + link.end(), b";");
    // Oracle takes a password without quotes, and English has "identified by" too.
    let is_sql =
        text[cue.start + 1].is_ascii_uppercase() || of_user.is_match(line_before(text, cue.end));
    let is_secret = is_sql && value.is_data_for(Name::Password);
    is_secret.then(|| value.span()).into_iter().collect()
}

/// The values of `INSERT INTO table (columns) VALUES (…), (…)` whose column names a secret.
fn inserted(text: &[u8], table: usize) -> Vec<Range<usize>> {
    let columns = ascii_regex!(r"(?i)^[^\s(]+\s*\(([^()]+)\)\s*values");
    let rows = ascii_regex!(r"^[\s,]{0,80}\(((?:'[^'\n]*'|\([^()\n]*\)|[^()';])*)\)");
    let mut found = Vec::new();
    let inner = |pattern: &Regex, at: usize| {
        let captures = pattern.captures(&text[at..text.len().min(at + LONGEST_ROW)])?;
        let (whole, inner) = (captures.get(0)?, captures.get(1)?);
        Some((column::cells(text, at + inner.start()..at + inner.end(), b','), at + whole.end()))
    };
    let Some((headings, mut at)) = inner(columns, table) else { return found };
    let names = column::names(text, &headings);
    while let Some((row, end)) = inner(rows, at) {
        found.extend(column::secrets_in_row(text, &names, row));
        at = end;
    }
    found
}
