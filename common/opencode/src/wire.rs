//! The parts of OpenCode's JSON that Relay reads and writes.
//!
//! Nothing here is flattened or tagged: serde would then buffer strings as `String`s, and fail on
//! the lone surrogates that OpenCode stores.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    lenient::{is_true, lossy},
    names::{ErrorName, Finish, Role},
    part::{self, Mark, Part},
};

/// The title of a session that the loop made is this and the advisor's name.
pub(crate) const WORKER_TITLE: &str = "relay loop ";

pub(crate) fn is_worker_title(title: &str) -> bool {
    title.strip_prefix(WORKER_TITLE).is_some_and(|advisor| !advisor.contains(' '))
}

#[derive(Debug, Deserialize)]
pub struct Session {
    pub id: String,
    #[serde(default, deserialize_with = "lossy")]
    pub title: String,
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
        is_worker_title(&self.title) && self.permission.contains(&Rule::no_questions())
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

#[derive(Debug, Deserialize)]
pub struct Model {
    #[serde(rename = "providerID")]
    pub provider_id: String,
    #[serde(rename = "modelID", alias = "id")]
    pub model_id: String,
    pub variant: Option<String>,
}

/// A prompt, or one step of the model's.
#[derive(Debug, Deserialize)]
pub struct Message {
    pub info: Info,
    #[serde(deserialize_with = "part::list")]
    pub parts: Vec<Part>,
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
pub struct Prompt(pub(crate) Value);

impl Prompt {
    /// Repeats the session's agent and model. Left out, OpenCode would switch the session to its
    /// defaults, and so from a read-only agent to one that writes.
    pub fn new(session: &Session, message_id: &str, text: &str, mark: Mark) -> Self {
        let part = json!({ "type": "text", "text": text, "metadata": { "relay": mark } });
        let mut body = json!({ "messageID": message_id, "parts": [part] });
        if let Some(agent) = &session.agent {
            body["agent"] = json!(agent);
        }
        if let Some(Model { provider_id, model_id, variant }) = &session.model {
            body["model"] = json!({ "providerID": provider_id, "modelID": model_id });
            if let Some(variant) = variant.as_ref().filter(|variant| *variant != "default") {
                body["variant"] = json!(variant);
            }
        }
        body["noReply"] = false.into();
        Self(body)
    }

    /// `url` holds the file itself.
    pub fn attach(&mut self, name: &str, media_type: &str, url: String) {
        if let Some(parts) = self.0["parts"].as_array_mut() {
            parts.push(json!({ "type": "file", "filename": name, "mime": media_type, "url": url }));
        }
    }
}
