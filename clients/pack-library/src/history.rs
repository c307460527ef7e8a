//! A conversation and its messages, in the one form that every source is read into.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use crate::{Code, Result, text};

/// One conversation, whatever it was read from. Its JSON form is Context Relay's, plus `id` and
/// each message's `hidden` and `unabridged`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct History {
    pub id: Option<String>,
    pub title: Option<String>,
    pub source_uri: Option<String>,
    #[serde(default)]
    pub warnings: Vec<String>,
    pub messages: Vec<Message>,
}

/// A message, and where it came from. Whatever the source does not say is `None`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Message {
    /// Its place in the import, as in `import-m000001`.
    pub local_id: String,
    pub thread_id: Option<String>,
    pub turn_id: Option<String>,
    pub message_id: Option<String>,
    pub role: Role,
    pub text: String,
    pub timestamp: Option<String>,
    pub source_uri: Option<String>,
    #[serde(default)]
    pub source_kind: SourceKind,
    /// Not dialogue: tool output, injected context, a turn taken back. Context Relay lets people
    /// quote these, and a turn may be taken back after it was quoted, so they are kept for checks.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hidden: bool,
    /// The text with the injected parts that `text` lacks, which is what Context Relay quotes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unabridged: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    User,
    Assistant,
    Tool,
    System,
    Developer,
    #[default]
    Unknown,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, EnumString)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum SourceKind {
    #[default]
    ImportedTranscript,
    AppServer,
    CodexRollout,
}

impl History {
    /// The messages that were said, in order. People number them from 1.
    pub fn dialogue(&self) -> impl Iterator<Item = &Message> {
        self.messages.iter().filter(|message| !message.hidden)
    }

    /// The title, or failing that the opening words.
    pub fn label(&self) -> String {
        let prompt = self.dialogue().find(|message| message.role == Role::User);
        let opening = prompt.or_else(|| self.dialogue().next()).map(|message| &message.text);
        text::abridge(self.title.as_ref().or(opening).map_or("Untitled", String::as_str), 80)
    }

    /// When its last dated message was written.
    pub fn time(&self) -> Option<String> {
        self.dialogue().filter_map(|message| message.timestamp.as_ref()).last().cloned()
    }

    /// Finds a message by its local id, its source's id, or its number in the dialogue.
    pub fn message(&self, name: &str) -> Result<&Message> {
        let index = name.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
        let numbered = index.and_then(|index| self.dialogue().nth(index));
        let found: Vec<_> = (self.messages.iter())
            .filter(|message| {
                message.local_id == name
                    || message.message_id.as_deref() == Some(name)
                    || numbered.is_some_and(|numbered| std::ptr::eq(numbered, *message))
            })
            .collect();
        let detail = match found[..] {
            [message] => return Ok(message),
            [] => format!("none of the {} messages is {name:?}", self.dialogue().count()),
            [a, b, ..] => format!("{name:?} could mean {} or {}; use one", a.local_id, b.local_id),
        };
        Err(Code::InvalidSelection.because(detail))
    }
}

pub(crate) fn local_id(number: usize) -> String {
    format!("import-m{number:06}")
}
