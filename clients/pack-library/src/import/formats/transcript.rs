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
pub const FROM_AGENT: &str = "another agent's message";
pub const MEDIA: &str = "image or file";
const UNKNOWN_PART: &str = "unrecognised part of a message";
pub const STATE: &str = "state record";
pub const ROLLED_BACK: &str = "message that was rolled back";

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
        self.make_room(&message)?;
        if message.local_id.is_empty() {
            message.local_id = self.next_local_id();
        }
        message.thread_id = message.thread_id.or_else(|| self.history.id.clone());
        self.history.messages.push(message);
        Ok(Some(self.history.messages.len() - 1))
    }

    /// As [`Self::push`], for a message whose parts without words are already counted.
    pub fn push_parts(&mut self, message: Message, of: &Json, report: &mut Report) -> Result<()> {
        if !message.text.is_empty() || parts(of).iter().all(|part| words(part).is_ok()) {
            self.push(message, report)?;
        }
        Ok(())
    }

    /// Counts a message as left out, and keeps it for checks. It takes no place in the numbering.
    pub fn hide(&mut self, message: Message, reason: &str, report: &mut Report) -> Result<()> {
        report.skip(reason);
        self.keep_hidden(message, report)
    }

    /// As [`Self::hide`], for a message that is already counted.
    pub fn keep_hidden(&mut self, message: Message, report: &mut Report) -> Result<()> {
        if !message.text.is_empty() {
            let local_id = format!("import-h{:06}", self.history.messages.len() + 1);
            self.push(Message { local_id, hidden: true, ..message }, report)?;
        }
        Ok(())
    }

    /// Counts a message that is held in memory against the limit for one conversation.
    pub fn make_room(&mut self, message: &Message) -> Result<()> {
        self.bytes += message.text.len() + size_of::<Message>();
        let (fits, limit) = (self.bytes <= MAX_RECORD_BYTES, MAX_RECORD_BYTES >> 20);
        ensure!(
            fits,
            InputTooLarge,
            "one conversation's messages are over the limit of {limit} MiB"
        );
        Ok(())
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
    parts(content).iter().filter_map(|part| words(part).ok()).collect()
}

/// As [`text_parts`], counting each part that has no words.
pub fn spoken_parts<'j>(content: &'j Json, report: &mut Report) -> Vec<&'j str> {
    parts(content).iter().filter_map(|part| spoken(part, report)).collect()
}

/// One part's words, or `None` once it is counted as left out.
pub fn spoken<'j>(part: &'j Json, report: &mut Report) -> Option<&'j str> {
    words(part).inspect_err(|reason| report.skip(reason)).ok()
}

pub fn parts<'j>(content: &'j Json) -> &'j [Json<'j>] {
    match content {
        Json::Null => &[],
        content => content.as_array().unwrap_or(std::slice::from_ref(content)),
    }
}

/// A part's words, or what it is instead. Gemini's parts have no type, and go by their fields.
fn words<'j>(part: &'j Json) -> std::result::Result<&'j str, &'static str> {
    let (kind, has) = (part.get("type").keyword(), |keys| !part.any(keys).is_null());
    let is = |words: &[&str]| words.iter().any(|word| kind.contains(word));
    match kind.as_str() {
        _ if part.get("thought").is_true() || is(&["thinking", "reasoning"]) => Err(REASONING),
        _ if is(&["tool"]) || has(&["functionCall", "functionResponse"]) => Err(TOOL_TRAFFIC),
        _ if is(&["image", "file", "audio", "document"]) => Err(MEDIA),
        _ if has(&["inlineData", "fileData"]) => Err(MEDIA),
        _ if is(&["injected"]) || part.get("synthetic").is_true() => Err(INJECTED),
        _ if part.get("ignored").is_true() => Err(INJECTED),
        "step-start" | "step-finish" | "patch" | "snapshot" | "token_budget" => Err(STATE),
        "" | "text" | "input_text" | "output_text" | "inputtext" | "refusal" => {
            part.as_str().or(part.any(&["text", "value", "refusal"]).as_str()).ok_or(UNKNOWN_PART)
        }
        _ => Err(UNKNOWN_PART),
    }
}

/// Whether the text begins with this tag. One that is never closed is one that the user is talking
/// about.
pub fn is_tagged(text: &str, tag: &str) -> bool {
    let rest = text.trim_start().strip_prefix('<').and_then(|rest| rest.strip_prefix(tag));
    rest.is_some_and(|rest| rest.starts_with(['>', ' ']) && rest.contains(&format!("</{tag}>")))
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
