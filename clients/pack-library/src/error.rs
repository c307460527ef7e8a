//! Why a pack, an import or a draft was refused.

use std::io;

use relay_base::text::NotText;
use relay_kit::{Failure, Reason, render::word};
use serde_json::Map;

pub type Result<T> = std::result::Result<T, Error>;

/// A refusal, with a stable code and the particulars for a person.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{detail} ({})", code.name())]
pub struct Error {
    pub code: Code,
    pub detail: String,
}

/// Where Context Relay has a code for the same fault, ours has the same name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Code {
    InvalidPack,
    InvalidRange,
    IntegrityMismatch,
    DuplicateSelection,
    OrphanedMemory,
    UnconfirmedMemory,
    InvalidQuotedMemory,
    InvalidMarkdown,
    MarkdownTampered,
    EmptySelection,
    InvalidSelection,
    InvalidHistory,
    EmptyHistory,
    HistoryProvenanceConflict,
    AmbiguousConversation,
    AmbiguousSpeakers,
    InputTooLarge,
    NotText,
    InvalidDraft,
    DraftMissing,
    DraftChanged,
    SnapshotMissing,
    LikelySecret,
    ModelUnavailable,
    InvalidModelOutput,
    FileError,
}

impl Code {
    /// As in `INVALID_PACK`.
    pub fn name(self) -> String {
        word(self).to_uppercase()
    }

    pub fn remedy(self) -> &'static str {
        match self {
            Self::InvalidPack => "Correct that, or export the pack again from where it was made.",
            Self::IntegrityMismatch | Self::InvalidMarkdown => {
                "Export the pack again from where it was made."
            }
            Self::MarkdownTampered => "Import the unedited file, change it there, and export it.",
            Self::InvalidRange => "Ranges count UTF-16 units from 0, and the end is excluded.",
            Self::DuplicateSelection => "Select each passage once.",
            Self::OrphanedMemory => "Tie the background to a quote in the pack, or remove it.",
            Self::UnconfirmedMemory => "Confirm it in the console, or leave it out.",
            Self::InvalidQuotedMemory => "Copy the words exactly, or state them as your own.",
            Self::EmptySelection | Self::InvalidSelection => {
                "Name a message by its number or id, or quote words that occur once."
            }
            Self::InvalidHistory | Self::EmptyHistory => {
                "Use a chat export, a session log, a list of messages, a transcript or a pack."
            }
            Self::HistoryProvenanceConflict => "Export the conversation again, without edits.",
            Self::AmbiguousConversation => "Name one conversation by its number, id or title.",
            Self::AmbiguousSpeakers => {
                "Begin each turn with a line `## User` or `## Assistant`, and import it again."
            }
            Self::InputTooLarge => "Import a smaller part, such as one conversation.",
            Self::NotText => NotText::REMEDY,
            Self::InvalidDraft | Self::DraftMissing => "Open another draft, or import a backup.",
            Self::DraftChanged => "Reload the draft and try again.",
            Self::SnapshotMissing => "Import the conversation again.",
            Self::LikelySecret => "Select around it, or allow secrets if it is meant to leave.",
            Self::ModelUnavailable | Self::InvalidModelOutput => {
                "Check the model settings. Packs work without a model."
            }
            Self::FileError => "Check the path, its permissions and the free space.",
        }
    }

    pub fn because(self, detail: impl Into<String>) -> Error {
        Error { code: self, detail: detail.into() }
    }
}

impl From<io::Error> for Error {
    /// Our readers pass their refusals up through `io::Error`.
    fn from(error: io::Error) -> Self {
        let ours = error.downcast().or_else(|error| error.downcast::<NotText>().map(Self::from));
        ours.unwrap_or_else(|error| Code::FileError.because(error.to_string()))
    }
}

impl From<NotText> for Error {
    fn from(cause: NotText) -> Self {
        Code::NotText.because(format!("the file {cause}"))
    }
}

impl From<Error> for Failure {
    /// `reason` is in lower case like every other of Relay's; `code` is as Context Relay spells it.
    fn from(Error { code, detail }: Error) -> Self {
        let name = Map::from_iter([("code".to_owned(), code.name().into())]);
        Self::new(Reason::from(&*word(code)), detail, code.remedy()).with_result(name)
    }
}

/// Returns `code` with a formatted detail unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $code:ident, $($detail:tt)+) => {
        if !$condition {
            return Err($crate::Code::$code.because(format!($($detail)+)));
        }
    };
}
pub(crate) use ensure;
