//! The records with the user's role, few of which a person wrote.

use crate::{
    Block, Class, Json, Note, items, name,
    record::{blocks, is_true, word},
};

const INTERRUPTED: &str = "[Request interrupted by user";

/// How the record of a command, or of its output, begins.
const COMMAND: [&str; 5] =
    ["<command-name>", "<command-message>", "<local-command-", "<bash-stdout>", "<bash-stderr>"];

/// The tags of context that is put before what a person typed.
const CONTEXT: [&str; 3] = ["system-reminder", "ide_opened_file", "ide_selection"];

const CONTINUE: [&str; 2] = ["Output token limit hit", "Your response above was cut off"];

const NOTIFICATION: &str = "<task-notification>";

/// What Claude Code puts around a message from its inbox socket. A paragraph follows the second.
const FRAME: (&str, &str) =
    ("Another Claude session sent a message:\n", "\n\nThis came from another Claude session");

/// Something that was said to the model.
pub struct Prompt<'a> {
    /// Its text blocks, without the frame of a message from the inbox.
    pub parts: Vec<&'a str>,
    /// Each image block's media type and Base64.
    pub images: Vec<(&'a str, &'a str)>,
    pub sender: Sender,
    /// The id that a program or a peer gave it.
    pub senders_id: Option<&'a str>,
    /// It joined a running turn.
    pub is_mid_turn: bool,
    /// Its sender meant it for a turn of its own.
    pub(crate) wants_own_turn: bool,
    /// Several waiting messages were made into this one.
    pub is_merged: bool,
    /// It was queued for the model, which a shell command or an old version's record does not show.
    pub expects_reply: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sender {
    /// Or anyone else who is not recognised.
    Person,
    /// A program that runs Claude Code headless, and has its text taken literally.
    Program,
    /// It came through the inbox socket.
    Peer,
    /// Claude Code itself, as when a background command ends.
    Host,
}

impl<'a> Prompt<'a> {
    /// Whether it tells the model that the sub-agent with this id has finished.
    pub(crate) fn reports(&self, agent: &str) -> bool {
        let tag = format!("<task-id>{agent}</task-id>");
        self.sender == Sender::Host && self.parts.iter().any(|part| part.contains(&tag))
    }

    /// From an attachment of the type `queued_command`.
    pub(crate) fn queued(attachment: &'a Json<'a>) -> Self {
        let origin = attachment.get("origin");
        let sender = match (word(origin.get("kind")), word(attachment.get("commandMode"))) {
            ("peer", _) => Sender::Peer,
            ("task-notification", _) | ("", "task-notification") => Sender::Host,
            _ => Sender::Person,
        };
        Self {
            parts: texts(attachment.get("prompt")),
            images: images(attachment.get("prompt")),
            sender,
            senders_id: name(origin.get("msg_id")),
            is_mid_turn: true,
            wants_own_turn: false,
            is_merged: false,
            expects_reply: true,
        }
    }
}

/// A request may have any text at all, so the marks on a record count before its words do.
pub(crate) fn class<'a>(json: &'a Json<'a>) -> Class<'a> {
    let content = json.get("message").get("content");
    if let Some(result) = items(content).iter().find(|it| word(it.get("type")) == "tool_result") {
        let is_denied = !json.get("toolDenialKind").is_null();
        let outcome = json.get("toolUseResult");
        let agent = name(outcome.get("agentId")).or(name(outcome.get("taskId")));
        return Class::ToolResult {
            denied: is_denied.then(|| word(result.get("tool_use_id"))),
            agent: agent.filter(|_| word(outcome.get("status")) == "async_launched"),
        };
    }
    let (mut parts, origin) = (texts(content), json.get("origin"));
    let source = word(json.get("promptSource"));
    let begins = |opening: &str| parts.iter().all(|it| it.trim_start().starts_with(opening));
    let begins = |opening: &str| !parts.is_empty() && begins(opening);
    let sender = match (word(origin.get("kind")), source) {
        ("peer", _) => Sender::Peer,
        ("task-notification", _) | ("", "system") => Sender::Host,
        ("", "sdk") if is_true(json.get("hostSaysNotTyped")) => Sender::Program,
        ("", "") if is_true(json.get("isMeta")) || is_true(json.get("isCompactSummary")) => {
            return Class::Note(match is_true(json.get("refusalRetry")) {
                true => Note::Refused,
                false if CONTINUE.into_iter().any(begins) => Note::Continue,
                false => Note::Other,
            });
        }
        ("", "") if begins(INTERRUPTED) => return Class::Interruption,
        ("", "") if COMMAND.into_iter().any(begins) => return Class::Command,
        ("", "") if begins(NOTIFICATION) => Sender::Host,
        _ => Sender::Person,
    };
    if let (Sender::Peer, [text]) = (sender, &mut parts[..]) {
        *text = unframed(text).unwrap_or(text);
    }
    Class::Prompt(Prompt {
        parts,
        images: images(content),
        sender,
        senders_id: name(match sender {
            Sender::Program => json.get("uuid"),
            _ => origin.get("msg_id"),
        }),
        is_mid_turn: false,
        wants_own_turn: match sender {
            Sender::Peer => word(json.get("queuePriority")) == "later",
            _ => source == "sdk",
        },
        is_merged: !items(json.get("mergedSendUuids")).is_empty(),
        expects_reply: !source.is_empty(),
    })
}

/// The text may quote the frame, so its end is looked for from behind.
fn unframed(text: &str) -> Option<&str> {
    Some(text.strip_prefix(FRAME.0)?.rsplit_once(FRAME.1)?.0)
}

fn texts<'a>(content: &'a Json<'a>) -> Vec<&'a str> {
    let text = |block| if let Block::Text(text) = block { Some(text) } else { None };
    blocks(content).into_iter().filter_map(text).collect()
}

fn images<'a>(content: &'a Json<'a>) -> Vec<(&'a str, &'a str)> {
    let blocks = items(content).iter().filter(|block| word(block.get("type")) == "image");
    let sources = blocks.map(|block| block.get("source"));
    sources.map(|source| (word(source.get("media_type")), word(source.get("data")))).collect()
}

/// What a person wrote of one part of their prompt, after any context that was put before it.
pub fn typed(mut part: &str) -> Option<&str> {
    let begins = |part: &str, opening: &str| part.trim_start().starts_with(opening);
    while let Some(tag) = CONTEXT.iter().find(|tag| begins(part, &format!("<{tag}>"))) {
        let (_, rest) = part.split_once(&format!("</{tag}>"))?;
        part = Some(rest.trim_start()).filter(|rest| !rest.is_empty())?;
    }
    let mut not_typed = COMMAND.into_iter().chain([INTERRUPTED, NOTIFICATION]);
    (!not_typed.any(|opening| begins(part, opening))).then_some(part)
}
