//! Text as a person would see it. Escape sequences can stand in the middle of a name or a secret.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Regex, regex};

use crate::Finding;

/// Colours and links, also as logs, JSON and `cat -v` spell them out or as they are left once the
/// escape character is lost, and the characters that have no width.
const INVISIBLE: &str = r"(?x)
    (?:\x1b|\\(?:x1[bB]|u001[bB]|033|e)|\#033|\^\[|␛) (?:\[[0-9;:?]{0,40}[A-Za-z]|\(B)
  | \x1b\]8;;(?:file:[^\x07\x1b\n]{0,200})?(?:\x07|\x1b\\)
  | \[[0-9]{1,2}(?:;[0-9]{1,3}){0,8}m
  | [\u{AD}\u{200B}\u{200E}\u{200F}\u{2060}\u{FEFF}]+ | [\u{202A}-\u{202E}\u{2066}-\u{2069}]+";

pub(crate) struct Visible {
    pub text: String,
    /// For each sequence: what stands for it in `text`, and how many bytes are gone up to its end.
    gaps: Vec<(Range<usize>, usize)>,
}

impl Visible {
    /// `None` if all of it is visible.
    pub fn of(original: &str) -> Option<Self> {
        static SEQUENCES: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(INVISIBLE).expect("built-in patterns are valid"));
        SEQUENCES.is_match(original).then(|| Self::replacing(original, &SEQUENCES, |_| ""))
    }

    /// The file that a line of JSON or of a log holds as one string.
    pub fn of_string(line: &str) -> Self {
        Self::replacing(line, regex!(r#"\\[nrt"\\]"#), unescaped)
    }

    fn replacing(original: &str, sequences: &Regex, with: fn(&str) -> &str) -> Self {
        let (mut text, mut gaps, mut copied) = (String::new(), Vec::new(), 0);
        for sequence in sequences.find_iter(original) {
            text.push_str(&original[copied..sequence.start()]);
            let (place, shown) = (text.len(), with(sequence.as_str()));
            text.push_str(shown);
            copied = sequence.end();
            gaps.push((place..text.len(), copied - text.len()));
        }
        Self { text: text + &original[copied..], gaps }
    }

    /// Moves what was found in this text to its place in the original, which begins at `start`.
    pub fn in_original(&self, mut found: Vec<Finding>, start: usize) -> Vec<Finding> {
        found.retain(|finding| !finding.span.is_empty());
        for finding in &mut found {
            let span = self.original(finding.span.clone());
            finding.span = start + span.start..start + span.end;
        }
        found
    }

    /// Where `span` is in the original, with the sequences inside it and without those around it.
    fn original(&self, span: Range<usize>) -> Range<usize> {
        let gone = |count: usize| self.gaps[..count].last().map_or(0, |gap| gap.1);
        let start = span.start + gone(self.gaps.partition_point(|gap| gap.0.end <= span.start));
        start..span.end + gone(self.gaps.partition_point(|gap| gap.0.start < span.end))
    }
}

fn unescaped(sequence: &str) -> &str {
    match &sequence[1..] {
        "n" => "\n",
        "r" => "\r",
        "t" => "\t",
        itself => itself,
    }
}
