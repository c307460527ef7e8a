//! Removes secrets from text.
//!
//! Three things are looked for: what the built-in rules recognise, the exact [`KnownValues`], and
//! the user's own patterns. Findings that overlap are merged, so no part of either is left behind.
//! The crate does no I/O, and neither its errors nor its findings hold a secret.

/// As `regex::regex!`, with [`ascii_regex`]: the pattern is compiled once, when it is first needed.
macro_rules! ascii_regex {
    ($pattern:expr) => {{
        use {regex::bytes::Regex, std::sync::LazyLock};
        static COMPILED: LazyLock<Regex> = LazyLock::new(|| $crate::ascii_regex($pattern));
        &*COMPILED
    }};
}

mod assignment;
mod bytes;
mod column;
mod command;
mod credential_file;
mod escapes;
mod form;
mod known;
mod list;
mod name;
mod pair;
mod private_key;
mod prose;
mod providers;
mod rules;
mod sql;
mod url;
mod usage;
mod value;

use std::collections::BTreeMap;
use std::ops::Range;

use aho_corasick::AhoCorasick;
use regex::Regex;

use escapes::Visible;
pub use known::KnownValues;

/// A known value shorter than this counts only as a whole word, so "test" leaves "tests" alone.
const DISTINCTIVE_LENGTH: usize = 8;

/// Why a [`Redactor`] could not be built. Nothing may be passed on unredacted instead.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The pattern is named by its place, counted from 1, since it may itself spell out a secret.
    #[error("redaction pattern {number} is not a valid regular expression: {cause}")]
    Pattern { number: usize, cause: String },
    #[error("the known secret values are too large to search for")]
    TooManyValues,
}

/// A stretch of text to remove.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub rule: &'static str,
    /// In bytes, on character boundaries.
    pub span: Range<usize>,
}

impl Finding {
    /// Whether this is a credential, and not merely a path that gives away a user's name.
    pub fn is_secret(&self) -> bool {
        self.rule != rules::HOME_PATH
    }
}

/// Text with its findings replaced.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Redacted {
    pub text: String,
    /// How many replacements each rule made.
    pub counts: BTreeMap<&'static str, usize>,
}

/// Finds and replaces secrets. The default has the built-in rules alone.
#[derive(Default)]
pub struct Redactor {
    known: Option<AhoCorasick>,
    patterns: Vec<Regex>,
}

impl Redactor {
    pub fn new(known: &KnownValues, patterns: &[String]) -> Result<Self, Error> {
        let known = AhoCorasick::new(known.iter()).map_err(|_| Error::TooManyValues)?;
        let patterns = patterns.iter().zip(1..).map(compile).collect::<Result<_, _>>()?;
        Ok(Self { known: (known.patterns_len() > 0).then_some(known), patterns })
    }

    /// Everything that [`Redactor::redact`] would replace, in order and without overlaps.
    pub fn find(&self, text: &str) -> Vec<Finding> {
        let Some(visible) = Visible::of(text) else { return merge(self.find_in_visible(text)) };
        let mut found = visible.in_original(self.find_in_visible(&visible.text), 0);
        // A sequence may be all that parts a key from the word before it, or be part of a value.
        found.extend(self.find_by_shape(text));
        merge(found)
    }

    fn find_in_visible(&self, text: &str) -> Vec<Finding> {
        let mut found = self.find_by_shape(text);
        found.extend(rules::find(text));
        let (line_break, mut end) = (ascii_regex!(r"\\n"), 0);
        while let Some(escape) = line_break.find_at(text.as_bytes(), end).map(|it| it.start()) {
            let start = text[..escape].rfind('\n').map_or(0, |at| at + 1);
            end = text[escape..].find('\n').map_or(text.len(), |at| escape + at);
            let file = Visible::of_string(&text[start..end]);
            // A Windows path such as `C:\Users\nina` is no string with a line break.
            let secrets = rules::find(&file.text).into_iter().filter(Finding::is_secret);
            found.extend(file.in_original(secrets.collect(), start));
        }
        found
    }

    /// What is known for a secret wherever it stands.
    fn find_by_shape(&self, text: &str) -> Vec<Finding> {
        let mut found = providers::find(text);
        for hit in self.known.iter().flat_map(|known| known.find_overlapping_iter(text)) {
            if hit.len() >= DISTINCTIVE_LENGTH || is_whole_word(text, hit.range()) {
                found.push(Finding { rule: "known_value", span: hit.range() });
            }
        }
        for hit in self.patterns.iter().flat_map(|pattern| pattern.find_iter(text)) {
            found.push(Finding { rule: "own_pattern", span: hit.range() });
        }
        found
    }

    /// Replaces each secret with `[REDACTED:rule]` and each home folder with `~`.
    pub fn redact(&self, text: &str) -> Redacted {
        let mut redacted =
            Redacted { text: String::with_capacity(text.len()), counts: BTreeMap::new() };
        let mut copied = 0;
        for finding in self.find(text) {
            redacted.text.push_str(&text[copied..finding.span.start]);
            if finding.is_secret() {
                redacted.text.extend(["[REDACTED:", finding.rule, "]"]);
            } else {
                redacted.text.push('~');
            }
            *redacted.counts.entry(finding.rule).or_default() += 1;
            copied = finding.span.end;
        }
        redacted.text.push_str(&text[copied..]);
        redacted
    }
}

/// The text without NUL and CR, which a page's editor cannot carry. They must go before it is
/// redacted, since taking them out could join the halves of a secret.
pub fn plain(text: &str) -> String {
    text.replace('\0', "").replace("\r\n", "\n").replace('\r', "\n")
}

fn compile((pattern, number): (&String, usize)) -> Result<Regex, Error> {
    Regex::new(pattern).map_err(|error| {
        // The lines before the last quote the pattern.
        let report = error.to_string();
        let cause = report.lines().last().unwrap_or_default().trim_start_matches("error: ");
        Error::Pattern { number, cause: cause.to_owned() }
    })
}

/// Compiles one of this crate's own patterns. They match bytes, and a test compiles each.
fn ascii_regex(pattern: &str) -> regex::bytes::Regex {
    let regex = regex::bytes::RegexBuilder::new(pattern).unicode(false).build();
    regex.expect("built-in patterns are valid")
}

fn is_whole_word(text: &str, span: Range<usize>) -> bool {
    let in_word = |c: char| c.is_ascii_alphanumeric();
    !text[..span.start].ends_with(in_word) && !text[span.end..].starts_with(in_word)
}

/// Joins overlapping findings under the rule of the first one that is a secret.
fn merge(mut found: Vec<Finding>) -> Vec<Finding> {
    found.retain(|finding| !finding.span.is_empty());
    found.sort_by_key(|finding| finding.span.start);
    found.dedup_by(|next, kept| {
        let overlaps = next.span.start < kept.span.end;
        if overlaps {
            kept.span.end = kept.span.end.max(next.span.end);
            if !kept.is_secret() {
                kept.rule = next.rule;
            }
        }
        overlaps
    });
    found
}
