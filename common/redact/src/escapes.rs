//! Text without its terminal escape sequences, which can stand in the middle of a name or a secret.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

/// Colours and the like, also as logs, JSON and `cat -v` spell them out.
const SEQUENCE: &str =
    r"(?:\x1b|\\(?:x1[bB]|u001[bB]|033|e)|\^\[|␛)(?:\[[0-9;:?]{0,40}[A-Za-z]|\(B)";

pub(crate) struct Stripped {
    pub text: String,
    /// For each sequence: its place in `text`, and how many bytes are gone up to its end.
    gaps: Vec<(usize, usize)>,
}

impl Stripped {
    /// `None` if there is nothing to strip.
    pub fn of(original: &str) -> Option<Self> {
        static SEQUENCES: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(SEQUENCE).expect("built-in patterns are valid"));
        let (mut text, mut gaps, mut copied) = (String::new(), Vec::new(), 0);
        for sequence in SEQUENCES.find_iter(original) {
            text.push_str(&original[copied..sequence.start()]);
            copied = sequence.end();
            gaps.push((text.len(), copied - text.len()));
        }
        (!gaps.is_empty()).then(|| Self { text: text + &original[copied..], gaps })
    }

    /// Where `span` is in the original, with the sequences inside it and without those around it.
    pub fn original(&self, span: Range<usize>) -> Range<usize> {
        let gone = |count: usize| self.gaps[..count].last().map_or(0, |gap| gap.1);
        let start = span.start + gone(self.gaps.partition_point(|gap| gap.0 <= span.start));
        start..span.end + gone(self.gaps.partition_point(|gap| gap.0 < span.end))
    }
}
