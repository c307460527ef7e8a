//! The parts of OpenCode's JSON that Relay reads and writes.
//!
//! Nothing here is flattened or tagged: serde would then buffer strings as `String`s, and fail on
//! the lone surrogates that OpenCode stores.

use serde::{Deserialize, Serialize};

use crate::{
    lenient::{is_true, lossy},
    names::{ErrorName, Finish, Role},
    part::{self, Mark, Part},
};

/// The title of a session that the loop made is this and the advisor's name.
pub(crate) const WORKER_TITLE: &str = "relay loop ";

#[derive(Debug, Deserialize)]
pub struct Session {
    pub id: String,
    #[serde(default, deserialize_with = "lossy")]
    title: String,
    /// Its own rules, beside those of the configuration.
    #[serde(default)]
    permission: Vec<Rule>,
    pub directory: String,
    /// Set on a subagent's session.
    #[serde(rename = "parentID")]
    pub parent_id: Option<String>,
    pub agent: Option<String>,
    pub model: Option<Model>,
    time: SessionTime,
    /// Where the user has undone the history to. Later messages stay listed until the next prompt.
    pub revert: Option<Revert>,
}

impl Session {
    pub fn is_archived(&self) -> bool {
        self.time.archived.is_some_and(|time| time > 0.0)
    }

    /// Whether it stands as the loop made it. A person's fork or renamed copy does not.
    pub fn is_loop_worker(&self) -> bool {
        self.title.strip_prefix(WORKER_TITLE).is_some_and(|advisor| !advisor.contains(' '))
            && self.permission.contains(&Rule::no_questions())
    }
}

#[derive(Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct Rule {
    permission: String,
    pattern: String,
    action: String,
}

impl Rule {
    pub(crate) fn no_questions() -> Self {
        Self { permission: "question".into(), pattern: "*".into(), action: "deny".into() }
    }
}

#[derive(Debug, Deserialize)]
struct SessionTime {
    archived: Option<f64>,
}

#[derive(Debug, Deserialize)]
pub struct Revert {
    #[serde(rename = "messageID")]
    pub message_id: String,
    /// With it, the message itself stays.
    #[serde(rename = "partID")]
    pub part_id: Option<String>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Model {
    #[serde(rename = "providerID")]
    pub provider_id: String,
    #[serde(rename = "modelID", alias = "id")]
    pub model_id: String,
    #[serde(skip_serializing)]
    pub variant: Option<String>,
}

/// A prompt, or one step of the model's.
#[derive(Debug, Deserialize)]
pub struct Message {
    pub info: Info,
    #[serde(deserialize_with = "part::list")]
    pub parts: Vec<Part>,
}

impl Message {
    /// Whether `id` is its own, or that of one of its parts.
    pub fn holds(&self, id: &str) -> bool {
        self.info.id == id || self.parts.iter().any(|part| part.id == id)
    }
}

#[derive(Debug, Deserialize)]
pub struct Info {
    pub id: String,
    pub role: Role,
    /// For a step: the newest prompt when it began.
    #[serde(rename = "parentID")]
    pub parent_id: Option<String>,
    pub time: Time,
    pub finish: Option<Finish>,
    pub error: Option<StepError>,
    /// A prompt has an object under the same name.
    #[serde(default, deserialize_with = "is_true")]
    pub summary: bool,
}

/// In milliseconds, by the server's clock.
#[derive(Debug, Deserialize)]
pub struct Time {
    pub created: u64,
    pub completed: Option<u64>,
}

/// The provider's own words, headers and address are deliberately not read.
#[derive(Debug, Deserialize)]
pub struct StepError {
    pub name: ErrorName,
    #[serde(default)]
    pub data: ErrorData,
}

#[derive(Debug, Default, Deserialize)]
pub struct ErrorData {
    #[serde(rename = "statusCode")]
    pub status: Option<u16>,
    #[serde(default, rename = "isRetryable", deserialize_with = "is_true")]
    pub is_retryable: bool,
}

/// A prompt to store.
#[derive(Serialize)]
pub struct Prompt<'a> {
    #[serde(rename = "messageID")]
    message_id: &'a str,
    parts: [TextPart<'a>; 1],
    #[serde(skip_serializing_if = "Option::is_none")]
    agent: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<&'a Model>,
    #[serde(skip_serializing_if = "Option::is_none")]
    variant: Option<&'a str>,
    #[serde(rename = "noReply")]
    pub(crate) no_reply: bool,
}

#[derive(Serialize)]
struct TextPart<'a> {
    #[serde(rename = "type")]
    kind: &'static str,
    text: &'a str,
    metadata: Marked,
}

#[derive(Serialize)]
struct Marked {
    relay: Mark,
}

impl<'a> Prompt<'a> {
    /// Repeats the session's agent and model. Left out, OpenCode would switch the session to its
    /// defaults, and so from a read-only agent to one that writes.
    pub fn new(session: &'a Session, message_id: &'a str, text: &'a str, mark: Mark) -> Self {
        let variant = session.model.as_ref().and_then(|model| model.variant.as_deref());
        Self {
            message_id,
            parts: [TextPart { kind: "text", text, metadata: Marked { relay: mark } }],
            agent: session.agent.as_deref(),
            model: session.model.as_ref(),
            variant: variant.filter(|variant| *variant != "default"),
            no_reply: false,
        }
    }
}
