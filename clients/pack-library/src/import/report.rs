//! What an import tells of itself.

use serde::Serialize;

use crate::{Draft, text};

/// Bounds the report, whose reasons may quote a record's type.
const MAX_KINDS: usize = 50;
const MAX_LINES: usize = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Messages,
    Sharegpt,
    Chatgpt,
    ClaudeAi,
    ClaudeCode,
    CodexThread,
    CodexRollout,
    Opencode,
    GeminiCli,
    Transcript,
    Pack,
    DraftBackup,
}

/// What an import found, and what it left out.
#[derive(Debug, Default, Serialize)]
pub struct Report {
    /// That of the first conversation.
    pub format: Option<Format>,
    #[serde(rename = "conversation_count")]
    pub conversations: usize,
    #[serde(rename = "message_count")]
    pub messages: usize,
    pub skipped: Vec<Skipped>,
    pub warnings: Vec<String>,
    /// The quotes, background and question, if the file was a pack or a backup.
    #[serde(skip)]
    pub restored: Option<Draft>,
    /// Where the record being read begins.
    #[serde(skip)]
    pub(super) line: Option<u64>,
}

/// The records, or parts of messages, that were left out of the dialogue for one reason.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Skipped {
    pub reason: String,
    pub count: usize,
    /// The first few lines on which such records, or their conversations, begin.
    pub lines: Vec<u64>,
}

impl std::fmt::Display for Skipped {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{} × {}", self.count, self.reason)?;
        self.lines.first().map_or(Ok(()), |line| write!(formatter, " (from line {line})"))
    }
}

impl Report {
    pub(super) fn skip(&mut self, reason: &str) {
        let find = |reason| self.skipped.iter().position(|skipped| skipped.reason == reason);
        let full = self.skipped.len() >= MAX_KINDS && find(reason).is_none();
        let reason = if full { "other" } else { reason };
        let index = find(reason).unwrap_or_else(|| {
            self.skipped.push(Skipped { reason: reason.to_owned(), count: 0, lines: Vec::new() });
            self.skipped.len() - 1
        });
        let skipped = &mut self.skipped[index];
        skipped.count += 1;
        if skipped.lines.len() < MAX_LINES && skipped.lines.last() != self.line.as_ref() {
            skipped.lines.extend(self.line);
        }
    }

    /// Adds what another report has counted.
    pub(super) fn count_too(&mut self, other: Self) {
        let line = std::mem::replace(&mut self.line, other.line);
        for Skipped { reason, count, .. } in other.skipped {
            (0..count).for_each(|_| self.skip(&reason));
        }
        self.line = line;
    }

    /// Skips a record that is not a message, naming its type.
    pub(super) fn skip_type(&mut self, kind: &str) {
        match kind {
            "" => self.skip("unrecognised record"),
            kind => self.skip(&format!("{} record", text::abridge(kind, 40))),
        }
    }

    pub(super) fn warn(&mut self, warning: impl Into<String>) {
        let warning = warning.into();
        if self.warnings.len() < MAX_KINDS && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }
}
