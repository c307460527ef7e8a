//! Plain text for people: tables, labelled lines, words and times.

use std::{
    fmt::Debug,
    io::{self, IsTerminal},
    time::Duration,
};

use heck::ToSnakeCase;
use jiff::{SignedDuration, Timestamp};
use textwrap::core::display_width;

use crate::terminal;

/// An API enum's value as `--json` spells it: `NotSent` becomes `not_sent`.
pub fn word(value: impl Debug) -> String {
    format!("{value:?}").to_snake_case()
}

/// The same for a person to read: `not sent`.
pub fn phrase(value: impl Debug) -> String {
    word(value).replace('_', " ")
}

/// Rows under a heading, in aligned columns.
pub fn table<const N: usize>(
    heading: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    columns([heading.map(str::to_owned)].into_iter().chain(rows))
}

/// As [`table`]. Where that is wider than the terminal, each row's `texts` go on a line of their own.
pub fn listing<const N: usize>(heading: [&str; N], rows: Vec<[String; N]>, texts: usize) -> String {
    let whole = table(heading, rows.clone());
    let (width, _) = terminal::size();
    if !io::stdout().is_terminal() || whole.lines().all(|line| display_width(line) <= width) {
        return whole;
    }
    let rows: Vec<_> = [heading.map(str::to_owned)].into_iter().chain(rows).collect();
    let first = columns(rows.iter().map(|row| row[..N - texts].to_vec()));
    let second = columns(rows.iter().map(|row| row[N - texts..].to_vec()));
    let both = first.lines().zip(second.lines());
    both.map(|(first, second)| joined([first, second], "\n    ") + "\n").collect()
}

pub(crate) fn columns(rows: impl IntoIterator<Item = impl Into<comfy_table::Row>>) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING).add_rows(rows);
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.lines().map(|line| format!("{}\n", line.trim_end())).collect()
}

/// Labelled lines. One with an empty value is left out.
#[derive(Default)]
pub struct Fields(Vec<(&'static str, String)>);

impl Fields {
    pub fn add(&mut self, label: &'static str, value: impl Into<String>) -> &mut Self {
        let value = value.into();
        if !value.is_empty() {
            self.0.push((label, value));
        }
        self
    }

    pub fn finish(&self) -> String {
        columns(self.0.iter().map(|(label, value)| [label.to_string(), value.clone()]))
    }
}

/// "1 exchange", "2 exchanges".
pub fn count(n: u64, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// The parts that are not empty, with `separator` between them.
pub fn joined<const N: usize>(parts: [&str; N], separator: &str) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(separator)
}

/// "3m ago" or "in 20s"; empty for no time.
pub fn when(time: Option<&prost_types::Timestamp>) -> String {
    let Some(time) = time.and_then(relay_proto::time::instant) else { return String::new() };
    relative(time.duration_since(Timestamp::now()))
}

fn relative(ahead: SignedDuration) -> String {
    let rough = match ahead.unsigned_abs().as_secs() {
        0 => return "now".to_owned(),
        s @ ..120 => format!("{s}s"),
        s @ ..7_200 => format!("{}m", (s + 30) / 60),
        s @ ..172_800 => format!("{}h", (s + 1_800) / 3_600),
        s => format!("{}d", (s + 43_200) / 86_400),
    };
    if ahead.is_negative() { format!("{rough} ago") } else { format!("in {rough}") }
}

/// "20m" or "1h 30m".
pub fn length(span: Option<&prost_types::Duration>) -> String {
    let span = span.and_then(relay_proto::time::duration).unwrap_or(Duration::ZERO);
    format!("{:#}", SignedDuration::try_from(span).unwrap_or(SignedDuration::MAX))
}

#[cfg(test)]
mod tests {
    use relay_sdk::v1::Delivery;

    use super::*;

    #[test]
    fn words_are_those_of_the_json() {
        assert_eq!(word(Delivery::NotSent), "not_sent");
    }

    #[test]
    fn columns_line_up_without_trailing_space() {
        let rows = [["long-name".to_owned(), String::new()], ["é".to_owned(), "x".to_owned()]];
        assert_eq!(table(["A", "B"], rows), "A          B\nlong-name\né          x\n");
    }

    #[test]
    fn times_are_told_roughly_from_now() {
        let told = [-90, 0, 3_599, -259_200].map(|s| relative(SignedDuration::from_secs(s)));
        assert_eq!(told, ["90s ago", "now", "in 60m", "3d ago"]);
    }
}
