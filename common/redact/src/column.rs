//! The values under a heading that names a secret: in Markdown, a database's output, CSV and TSV.

use std::ops::Range;

use crate::bytes::{run, run_back};
use crate::name::Name;
use crate::value::Value;

/// A longer line is no heading.
const LONGEST_HEADING: usize = 512;
/// A table ends at this many lines in a row that do not fit it.
const MISFITS: usize = 3;
/// How far a quoted cell with line breaks in it is followed.
const LONGEST_QUOTE: usize = 2048;

/// Whether `rest` begins with the line under a heading.
fn is_rule(rest: &[u8]) -> bool {
    ascii_regex!(r"^(?:\r?\n|\r)[\x20|+:]{0,8}---").is_match(rest)
}

/// The secrets in the table whose heading holds `cue`, if it is in one.
pub(crate) fn secrets(text: &[u8], cue: Range<usize>) -> Vec<Range<usize>> {
    let cell_end = ascii_regex!(r#"^(?i:word|wd|phrase)?["`*]{0,2}(?:\x20?[|,;\t\r\n]|\x20\x20)"#);
    if !cell_end.is_match(&text[cue.end..]) {
        return Vec::new();
    }
    let from = cue.start.saturating_sub(LONGEST_HEADING);
    let start = cue.start - run_back(&text[from..cue.start], |b| !b"\r\n".contains(b));
    let near = &text[..text.len().min(start + LONGEST_HEADING + 2)];
    let mut found = Vec::new();
    let Some(heading) = lines(near, start).next().filter(|line| line.len() <= LONGEST_HEADING)
    else {
        return found;
    };
    let Some(separator) = separator(text, heading.clone()) else { return found };
    let (heading_end, headings) = (heading.end, cells(text, heading, separator));
    let names = names(text, &headings);
    if names.iter().all(Option::is_none) {
        return found;
    }
    let is_ruled = is_rule(&text[heading_end..]);
    let (mut misfits, mut is_unbroken) = (0, true);
    for line in lines(text, start).skip(1 + usize::from(is_ruled)) {
        let row = cells(text, line.clone(), separator);
        // The next heading has a search of its own, and no row is to be read for both.
        let is_heading = self::separator(text, line).is_some()
            && self::names(text, &row).iter().any(Option::is_some);
        let before = found.len();
        if row.len() == headings.len() {
            misfits = 0;
            // After a gap it may be other text that happens to fit, so the value has to show more.
            let is_sure = |cell: &Range<usize>| {
                is_unbroken || Value::cell(text, cell.clone()).looks_generated(Name::Password)
            };
            found.extend(secrets_in_row(text, &names, row).filter(is_sure));
        } else {
            (misfits, is_unbroken) = (misfits + 1, false);
        }
        if misfits == MISFITS || (is_heading && found.len() == before) {
            break;
        }
    }
    found
}

/// What each heading says of its column, where that is more than being related to a secret.
pub(crate) fn names(text: &[u8], headings: &[Range<usize>]) -> Vec<Option<Name>> {
    let name = |cell: &Range<usize>| Name::of(Value::cell(text, cell.clone()).sample());
    headings.iter().map(|cell| name(cell).filter(|name| *name != Name::Related)).collect()
}

pub(crate) fn secrets_in_row(
    text: &[u8],
    names: &[Option<Name>],
    row: Vec<Range<usize>>,
) -> impl Iterator<Item = Range<usize>> {
    names.iter().zip(row).filter_map(|(name, cell)| {
        let value = Value::cell(text, cell);
        value.is_data_for((*name)?).then(|| value.span())
    })
}

/// Splits `row`, but not inside a cell's quotes. The cells come without the space around them.
/// Where the separator is a space, it takes two.
pub(crate) fn cells(text: &[u8], row: Range<usize>, separator: u8) -> Vec<Range<usize>> {
    let spaced = ascii_regex!(r"\S+(?:\x20\S+)*");
    if separator == b' ' {
        let place = |cell: regex::bytes::Match| row.start + cell.start()..row.start + cell.end();
        return spaced.find_iter(&text[row.clone()]).map(place).collect();
    }
    let (mut cells, mut at, text) = (Vec::new(), row.start, &text[..row.end]);
    while at <= row.end {
        let start = at + run(&text[at..], |b| b.is_ascii_whitespace() && *b != separator);
        let quoted = match text.get(start) {
            Some(quote @ (b'"' | b'\'')) => 1 + run(&text[start + 1..], |b| b != quote),
            _ => 0,
        };
        let end = start + quoted + run(&text[start + quoted..], |b| *b != separator);
        cells.push(start..start + text[start..end].trim_ascii_end().len());
        at = end + 1;
    }
    cells
}

/// What parts the cells, if `line` is a table's heading.
fn separator(text: &[u8], line: Range<usize>) -> Option<u8> {
    let capitals =
        ascii_regex!(r"^[A-Z]+(?:[\x20_-][A-Z]+)?(?:\x20{2,}[A-Z]+(?:[\x20_-][A-Z]+)?)+\x20*$");
    // A list in code is indented, and one in a sentence has more than single words between its commas.
    const LABEL: &str = r#""?[A-Za-z_\x80-\xFF][\w\x20\x80-\xFF-]*"?"#;
    const WORD: &str = r#""?[\w\x80-\xFF-]+"?"#;
    let labels =
        ascii_regex!(&format!(r"^(?:{LABEL}(?:[,;\t]{LABEL})+[,;\t]*|{WORD}(?:[,;]\x20{WORD})+)$"));
    let heading = &text[line.clone()];
    if heading.contains(&b'|') {
        return is_rule(&text[line.end..]).then_some(b'|');
    }
    let is_spaced = heading.trim_ascii().windows(2).any(|pair| pair == b"  ");
    if is_spaced && (capitals.is_match(heading) || is_rule(&text[line.end..])) {
        return Some(b' ');
    }
    heading.iter().copied().find(|b| b",;\t".contains(b)).filter(|_| labels.is_match(heading))
}

/// The lines from `start` on, without their line ends. A quoted cell of CSV may hold line breaks.
fn lines(text: &[u8], start: usize) -> impl Iterator<Item = Range<usize>> {
    let broken_row =
        ascii_regex!(r#"^(?:(?:"(?:[^"]|"")*"|[^",;\t\r\n]*)(?:[,;\t]|(?mR:$)))+?(?mR:$)"#);
    let line = move |start: usize| {
        let rest = &text[start..];
        let length = run(rest, |b| !b"\r\n".contains(b));
        let is_open = rest[..length].iter().filter(|b| **b == b'"').count() % 2 == 1;
        let row =
            is_open.then(|| broken_row.find(&rest[..rest.len().min(LONGEST_QUOTE)])).flatten();
        start..start + row.map_or(length, |row| row.end().max(length))
    };
    std::iter::successors(Some(line(start)), move |last| {
        let next = last.end + if text[last.end..].starts_with(b"\r\n") { 2 } else { 1 };
        (next <= text.len()).then(|| line(next))
    })
}
