//! What one record of a transcript is.

use crate::{Json, Prompt, prompt};

pub struct Record<'a> {
    pub uuid: Option<&'a str>,
    /// Compaction cuts the chain of parents, and names the parent that it would have had.
    pub parent: Option<&'a str>,
    /// It belongs to a sub-agent's conversation.
    pub is_sidechain: bool,
    pub class: Class<'a>,
    pub json: &'a Json<'a>,
}

pub enum Class<'a> {
    Prompt(Prompt<'a>),
    /// A slash command that a person ran, or the output of one or of their shell command.
    Command,
    /// Something that Claude Code itself told the model in the user's role.
    Note(Note),
    Interruption,
    ToolResult {
        /// The id of the call, if permission for it was denied.
        denied: Option<&'a str>,
        /// The id of the sub-agent that it has set to work in the background.
        agent: Option<&'a str>,
    },
    /// Written before a tool runs, and so sometimes before the reply that calls it.
    ToolStart,
    Reply(Reply<'a>),
    /// What stands in for the answer to a request that never got one.
    Filler,
    /// A failed call of the model. It is stored as if the model had said it.
    Error {
        kind: &'a str,
        status: Option<u64>,
        is_refusal: bool,
    },
    /// Only the terminal interface writes it.
    TurnEnd {
        are_agents_working: bool,
    },
    /// A process left the session in an orderly way.
    Exit,
    /// Names the record that a process takes to be the conversation's last.
    Leaf(&'a str),
    /// A message with this text was put in the process's queue. It has no id.
    Queued(&'a str),
    Title {
        text: &'a str,
        is_persons: bool,
    },
    Bookkeeping,
    /// Not recognised, and it could be answer text or someone's input.
    Unknown(&'a str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Note {
    /// Asks for the rest of a reply that ran into the output limit, or whose stream broke.
    Continue,
    /// Says that a safety system stopped the reply before it.
    Refused,
    Other,
}

/// Some blocks of one answer of the model's. Usually each block has a record of its own.
pub struct Reply<'a> {
    /// The same in all records of that answer.
    pub id: &'a str,
    pub blocks: Vec<Block<'a>>,
    pub stop: Stop,
}

pub enum Block<'a> {
    Text(&'a str),
    Reasoning,
    Call {
        id: &'a str,
        tool: &'a str,
        input: &'a Json<'a>,
    },
    /// The use of a tool that the provider runs.
    ProviderTool,
    Unknown(&'a str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The record was written before the answer ended, or the reason is not recognised.
    Unstated,
    Finished,
    Tool,
    OutputLimit,
    Refusal,
    Aborted,
}

impl<'a> Record<'a> {
    pub fn of(json: &'a Json<'a>) -> Self {
        Self::of_type(word(json.get("type")), json)
    }

    /// For a reader that also takes other spellings of a record's `type`.
    pub fn of_type(kind: &'a str, json: &'a Json<'a>) -> Self {
        Self {
            uuid: name(json.get("uuid")),
            parent: name(json.get("parentUuid")).or(name(json.get("logicalParentUuid"))),
            is_sidechain: is_true(json.get("isSidechain")),
            class: class(kind, json),
            json,
        }
    }

    /// When it was made, in Unix milliseconds.
    pub fn time(&self) -> Option<u64> {
        let time: jiff::Timestamp = self.json.get("timestamp").as_str()?.parse().ok()?;
        time.as_millisecond().try_into().ok()
    }

    /// Whether a process without the terminal interface wrote it.
    pub fn is_headless(&self) -> bool {
        self.json.get("entrypoint").as_str() != Some("cli")
    }
}

fn class<'a>(kind: &'a str, json: &'a Json<'a>) -> Class<'a> {
    let title = |key, is_persons| name(json.get(key)).map(|text| Class::Title { text, is_persons });
    let known = match kind {
        "user" => Some(prompt::class(json)),
        "assistant" => Some(assistant(json)),
        "attachment" => attachment(json.get("attachment")),
        "system" if word(json.get("subtype")) == "turn_duration" => {
            let counts = ["pendingBackgroundAgentCount", "pendingWorkflowCount"];
            let are_agents_working = counts.iter().any(|key| json.get(*key).as_u64() > Some(0));
            Some(Class::TurnEnd { are_agents_working })
        }
        "call-started" => Some(Class::ToolStart),
        "cost-state" => Some(Class::Exit),
        "last-prompt" => name(json.get("leafUuid")).map(Class::Leaf),
        "queue-operation" if word(json.get("operation")) == "enqueue" => {
            Some(Class::Queued(word(json.get("content"))))
        }
        // Only what is in the tree reaches the model.
        other if !json.get("uuid").is_null() && !json.get("message").is_null() => {
            Some(Class::Unknown(other))
        }
        _ => title("customTitle", true).or(title("aiTitle", false)),
    };
    known.unwrap_or(Class::Bookkeeping)
}

/// Most attachments are context that Claude Code adds, and new kinds come with each version. One
/// that names a sender or holds messages is not.
fn attachment<'a>(attachment: &'a Json<'a>) -> Option<Class<'a>> {
    match word(attachment.get("type")) {
        "queued_command" => Some(Class::Prompt(Prompt::queued(attachment))),
        kind => {
            let is_input = ["origin", "messages"].iter().any(|key| !attachment.get(*key).is_null());
            is_input.then_some(Class::Unknown(kind))
        }
    }
}

fn assistant<'a>(json: &'a Json<'a>) -> Class<'a> {
    let message = json.get("message");
    let stop = match word(message.get("stop_reason")) {
        _ if is_true(json.get("isAbortedMidStream")) => Stop::Aborted,
        "end_turn" | "stop_sequence" => Stop::Finished,
        "tool_use" => Stop::Tool,
        "max_tokens" | "model_context_window_exceeded" => Stop::OutputLimit,
        "refusal" => Stop::Refusal,
        _ => Stop::Unstated,
    };
    if is_true(json.get("isApiErrorMessage")) {
        let is_too_long = matches!(
            blocks(message.get("content"))[..],
            [Block::Text(text)] if text.starts_with("Prompt is too long")
        );
        let kind = if is_too_long { "prompt_too_long" } else { word(json.get("error")) };
        let status = json.get("apiErrorStatus").as_u64();
        return Class::Error { kind, status, is_refusal: stop == Stop::Refusal };
    }
    if word(message.get("model")) == "<synthetic>" {
        return Class::Filler;
    }
    Class::Reply(Reply {
        id: word(message.get("id")),
        blocks: blocks(message.get("content")),
        stop,
    })
}

/// The blocks of a `content`, which may also be one string.
pub(crate) fn blocks<'a>(content: &'a Json<'a>) -> Vec<Block<'a>> {
    let block = |block: &'a Json<'a>| match word(block.get("type")) {
        "text" | "" => block
            .as_str()
            .or(block.get("text").as_str())
            .map_or(Block::Unknown("text"), Block::Text),
        "thinking" | "redacted_thinking" => Block::Reasoning,
        "tool_use" => Block::Call {
            id: word(block.get("id")),
            tool: word(block.get("name")),
            input: block.get("input"),
        },
        kind if kind.ends_with("_tool_use") || kind.ends_with("_tool_result") => {
            Block::ProviderTool
        }
        kind => Block::Unknown(kind),
    };
    content.as_array().map_or_else(|| vec![block(content)], |all| all.iter().map(block).collect())
}

/// The items of a list. Anything else has none.
pub fn items<'a>(json: &'a Json<'a>) -> &'a [Json<'a>] {
    json.as_array().unwrap_or_default()
}

/// A string that is not blank.
pub fn name<'a>(json: &'a Json<'a>) -> Option<&'a str> {
    json.as_str().filter(|text| !text.trim().is_empty())
}

pub(crate) fn word<'a>(json: &'a Json<'a>) -> &'a str {
    json.as_str().unwrap_or_default()
}

pub(crate) fn is_true(json: &Json) -> bool {
    json.as_bool() == Some(true)
}
