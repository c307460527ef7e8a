//! One row of a session's history. As in [`crate::wire`], nothing is flattened or tagged.

use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned, de::IgnoredAny};
use serde_json::value::RawValue;

use super::names::{ContentKind, Outcome, RowKind};
use crate::{
    ID_PREFIX,
    lenient::{is_true, lossy},
    names::{Finish, Phase},
};

/// What a tool call fails with when a person refuses it and gives the model no words to go on with.
const DECLINED: [&str; 2] =
    ["The user declined this tool call", "The user dismissed this question"];

#[derive(Debug, Deserialize)]
pub struct Row {
    pub id: String,
    #[serde(rename = "type")]
    pub kind: RowKind,
    #[serde(default)]
    pub time: Time,
    #[serde(default)]
    pub metadata: Metadata,
    /// Of an input.
    #[serde(default, deserialize_with = "lossy")]
    pub text: String,
    /// Of a prompt.
    #[serde(default, deserialize_with = "or_default")]
    pub files: Vec<StoredFile>,
    /// Of a step.
    #[serde(default)]
    pub content: Vec<Content>,
    pub finish: Option<Finish>,
    /// Set on a step for which the provider is, or was, to be asked again.
    pub retry: Option<IgnoredAny>,
    /// Of a step, a compaction or a run.
    pub error: Option<Failure>,
    /// Of a run.
    pub outcome: Option<Outcome>,
    /// Of a compaction: `auto` or `manual`.
    pub reason: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct StoredFile {
    pub mime: String,
    /// In Base64.
    pub data: String,
}

#[derive(Debug, Default, Deserialize)]
pub struct Time {
    pub completed: Option<f64>,
}

/// The provider's own answer is deliberately not read.
#[derive(Debug, Deserialize)]
pub struct Failure {
    #[serde(rename = "type")]
    pub kind: String,
    pub status: Option<u16>,
    /// Only ever compared, since it may quote a key.
    #[serde(default, deserialize_with = "lossy")]
    message: String,
}

#[derive(Debug, Deserialize)]
pub struct Content {
    #[serde(rename = "type")]
    pub kind: ContentKind,
    #[serde(default, deserialize_with = "lossy")]
    pub text: String,
    #[serde(default, rename = "native", deserialize_with = "or_default")]
    pub label: Label,
    /// Of a tool call.
    pub id: Option<String>,
    /// The provider ran the tool, within the step.
    #[serde(default, deserialize_with = "is_true")]
    pub executed: bool,
    #[serde(default)]
    pub state: ToolState,
}

/// What a provider with several messages to a step says of a text.
#[derive(Debug, Default, Deserialize, PartialEq)]
pub struct Label {
    #[serde(rename = "itemId")]
    message: Option<String>,
    pub phase: Option<Phase>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ToolState {
    status: String,
    pub(super) input: Option<Box<RawValue>>,
    pub error: Option<Failure>,
    pub metadata: Metadata,
}

/// Any client, plugin or tool may write metadata, so what does not fit is left out.
#[derive(Debug, Default)]
pub struct Metadata {
    pub relay: Option<Mark>,
    /// For a synthetic row: what it reports on, such as `shell`.
    pub source: Option<String>,
    /// For a synthetic row: `restart`, if the service took the turn up again.
    pub notice: Option<String>,
    /// For a synthetic row: it holds an `AGENTS.md` that a tool came across.
    pub is_instruction: bool,
    /// The command or the subagent that a tool call started, or that a synthetic row reports on.
    pub job: Option<String>,
}

/// What Relay stores with each of its prompts.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Mark {
    /// Stands for the Relay home and its server, without giving away a path.
    pub sender: String,
    /// A steer has none.
    pub place: Option<Place>,
}

/// Where the idle session ended when a message was posted. Both are empty if it had nothing.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Place {
    pub row: String,
    /// The last message of the dialogue.
    pub boundary: String,
}

impl Mark {
    pub fn message(sender: &str, row: String, boundary: String) -> Self {
        Self { sender: sender.to_owned(), place: Some(Place { row, boundary }) }
    }

    pub fn steer(sender: &str) -> Self {
        Self { sender: sender.to_owned(), place: None }
    }
}

impl<'de> Deserialize<'de> for Metadata {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        #[derive(Default, Deserialize)]
        struct Stored {
            relay: Option<Mark>,
            source: Option<String>,
            notice: Option<String>,
            instruction: Option<IgnoredAny>,
            #[serde(rename = "shellID", alias = "childID", alias = "sessionID")]
            job: Option<String>,
        }
        let Stored { relay, source, notice, instruction, job } = or_default(json)?;
        Ok(Self { relay, source, notice, is_instruction: instruction.is_some(), job })
    }
}

fn or_default<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(
    json: D,
) -> Result<T, D::Error> {
    Ok(serde_json::from_str(<&RawValue>::deserialize(json)?.get()).unwrap_or_default())
}

impl Row {
    pub fn is_step(&self) -> bool {
        self.kind == RowKind::Assistant
    }

    /// Set on Relay's own prompts. A fork copies the metadata, but not the ids.
    pub fn mark(&self) -> Option<&Mark> {
        self.metadata.relay.as_ref().filter(|_| self.id.starts_with(ID_PREFIX))
    }

    pub fn tools(&self) -> impl Iterator<Item = &Content> {
        self.content.iter().filter(|content| content.kind == ContentKind::Tool)
    }

    /// Whether the step calls a tool whose result the model has yet to see.
    pub fn awaits_tool(&self) -> bool {
        self.tools().any(|tool| !tool.executed)
    }

    /// Whether the step has a tool call under way, which may be waiting for a person.
    pub fn runs_tool(&self) -> bool {
        self.tools().any(|tool| !["completed", "error"].contains(&tool.state.status.as_str()))
    }

    /// Whether the step is the model's last word on its input.
    pub fn is_answer(&self) -> bool {
        self.finish == Some(Finish::Stop) && self.error.is_none() && !self.awaits_tool()
    }

    pub fn was_declined(&self) -> bool {
        let mut errors = self.tools().filter_map(|tool| tool.state.error.as_ref());
        self.error.is_some() && errors.any(|error| DECLINED.contains(&error.message.as_str()))
    }
}
