//! What the formats' readers share.

use crate::error::ensure;
use crate::history::local_id;
use crate::import::json::{Json, Lenient};
use crate::import::{MAX_RECORD_BYTES, Report};
use crate::{Error, History, Message, Result, Role, text};

pub const TOOL_TRAFFIC: &str = "tool call or result";
pub const REASONING: &str = "reasoning";
pub const INJECTED: &str = "hidden or injected context";
pub const ABANDONED: &str = "message on an abandoned branch";
pub const NO_TEXT: &str = "message without text";

/// A history being built.
#[derive(Default)]
pub struct Transcript {
    pub history: History,
    bytes: usize,
    numbered: usize,
}

impl Transcript {
    /// Starts a conversation that is known elsewhere as `<scheme>:<id>`.
    pub fn of(scheme: &str, id: &Json, title: &Json) -> Self {
        let mut transcript = Self::titled(id, title);
        transcript.history.source_uri = id.name().map(|id| format!("{scheme}:{id}"));
        transcript
    }

    pub fn titled(id: &Json, title: &Json) -> Self {
        let history = History { id: id.name(), title: title.name(), ..History::default() };
        Self { history, ..Self::default() }
    }

    /// Adds a message, filling in its local id and thread. Returns its index unless it is empty.
    pub fn push(&mut self, mut message: Message, report: &mut Report) -> Result<Option<usize>> {
        if message.text.is_empty() {
            report.skip(NO_TEXT);
            return Ok(None);
        }
        self.bytes += message.text.len() + size_of::<Message>();
        let (fits, limit) = (self.bytes <= MAX_RECORD_BYTES, MAX_RECORD_BYTES >> 20);
        ensure!(
            fits,
            InputTooLarge,
            "one conversation's messages are over the limit of {limit} MiB"
        );
        if message.local_id.is_empty() {
            message.local_id = self.next_local_id();
        }
        message.thread_id = message.thread_id.or_else(|| self.history.id.clone());
        self.history.messages.push(message);
        Ok(Some(self.history.messages.len() - 1))
    }

    pub fn next_local_id(&mut self) -> String {
        self.numbered += 1;
        local_id(self.numbered)
    }
}

/// Reads any of the names that exports give a speaker.
pub fn role(name: &Json) -> Role {
    match name.keyword().as_str() {
        "user" | "human" => Role::User,
        "assistant" | "gpt" | "chatgpt" | "ai" | "model" | "bot" => Role::Assistant,
        "tool" | "function" | "function_call" | "observation" => Role::Tool,
        "system" => Role::System,
        "developer" => Role::Developer,
        _ => Role::Unknown,
    }
}

/// As [`role`], for a message that is kept, with a warning if the name is none that we know.
pub fn speaker(name: &Json, report: &mut Report) -> Role {
    let role = role(name);
    if role == Role::Unknown && name.keyword() != "unknown" {
        let name = text::abridge(name.as_str().unwrap_or_default(), 40);
        report.warn(format!("the speaker {name:?} is not a known role, and is kept as unknown"));
    }
    role
}

/// The words of a `content` field: a string, or a list of strings and typed parts.
pub fn text_parts<'j>(content: &'j Json) -> Vec<&'j str> {
    let words = |part: &'j Json| match part.get("type").keyword().as_str() {
        "" | "text" | "input_text" | "output_text" | "inputtext" | "refusal" => {
            part.as_str().or(part.any(&["text", "value", "refusal"]).as_str())
        }
        _ => None,
    };
    content.as_array().unwrap_or(std::slice::from_ref(content)).iter().filter_map(words).collect()
}

/// Why a list of typed parts has no words.
pub fn why_wordless(content: &Json) -> &'static str {
    let kinds: Vec<_> = content.items().iter().map(|part| part.get("type").keyword()).collect();
    if kinds.iter().any(|kind| kind.contains("tool")) {
        TOOL_TRAFFIC
    } else if kinds.iter().any(|kind| kind.contains("thinking") || kind == "reasoning") {
        REASONING
    } else {
        NO_TEXT
    }
}

pub fn starts_with_any(text: &str, openings: &[&str]) -> bool {
    openings.iter().any(|opening| text.trim_start().starts_with(opening))
}

/// In a typed format the structure says who spoke and where. An item may repeat that, but may
/// neither contradict it nor supply what the structure leaves unknown.
pub fn agrees(item: &Json, message: &Message, uri: &Option<String>, report: &Report) -> Result<()> {
    let time = message.timestamp.as_ref().and_then(|time| time.parse().ok());
    for (field, value) in item.entries().filter(|(_, value)| !value.is_null()) {
        let same = match field {
            "role" => role(value) == message.role,
            "threadId" => value.name() == message.thread_id,
            "turnId" => value.name() == message.turn_id,
            "messageId" => value.name() == message.message_id,
            "sourceUri" => value.name() == *uri,
            "sourceKind" => value.as_str().unwrap_or_default().parse() == Ok(message.source_kind),
            "timestamp" | "createdAt" => value.instant() == time,
            _ => true,
        };
        if !same {
            return Err(conflict(field, report));
        }
    }
    Ok(())
}

pub fn conflict(field: &str, report: &Report) -> Error {
    let place = format!("in the record at line {}", report.line.unwrap_or(1));
    let detail = format!("a message's {field} contradicts its type or its place, {place}");
    crate::Code::HistoryProvenanceConflict.because(detail)
}
