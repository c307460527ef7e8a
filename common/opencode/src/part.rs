//! The parts of a stored message, read so that a new kind of part cannot make a history unreadable.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, de};
use serde_json::{Value, value::RawValue};

use crate::{
    lenient::{is_true, lossy},
    names::{PartKind, Phase},
};

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Part {
    pub id: String,
    #[serde(rename = "type")]
    pub kind: PartKind,
    #[serde(deserialize_with = "lossy")]
    pub text: String,
    pub synthetic: bool,
    pub metadata: Metadata,
    /// For a file: where it is, or the file itself.
    pub url: String,
    /// For a tool call.
    pub state: ToolState,
    /// For a compaction: OpenCode began it by itself.
    pub auto: bool,
    /// For a compaction: the provider had refused the request as too large.
    pub overflow: bool,
    /// For a part of an unknown kind: it has a string besides its ids.
    #[serde(skip)]
    pub may_hold_text: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ToolState {
    #[serde(deserialize_with = "lossy")]
    pub error: String,
    pub metadata: ToolMetadata,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ToolMetadata {
    /// The step ended while this call was still open.
    #[serde(deserialize_with = "is_true")]
    pub interrupted: bool,
}

/// Any client, plugin or provider may add to a part's metadata, so what does not fit is left out.
#[derive(Debug, Default)]
pub struct Metadata {
    pub relay: Option<Mark>,
    /// For a tool call: the provider ran it, within the step.
    pub provider_executed: bool,
    /// For a prompt's text: OpenCode wrote it to go on after a compaction.
    pub compaction_continue: bool,
    pub label: Label,
}

/// What a provider with several messages to a step says of a text, under its own name.
#[derive(Debug, Default, Deserialize, PartialEq)]
pub struct Label {
    #[serde(rename = "itemId")]
    message: Option<String>,
    pub phase: Option<Phase>,
}

impl<'de> Deserialize<'de> for Metadata {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        let fields: BTreeMap<String, &RawValue> = Option::deserialize(json)?.unwrap_or_default();
        let is_set = |name| fields.get(name).is_some_and(|value| value.get() == "true");
        let mut labels = fields.values().filter_map(|value| serde_json::from_str(value.get()).ok());
        Ok(Self {
            relay: fields.get("relay").and_then(|mark| serde_json::from_str(mark.get()).ok()),
            provider_executed: is_set("providerExecuted"),
            compaction_continue: is_set("compaction_continue"),
            label: labels.find(|label| *label != Label::default()).unwrap_or_default(),
        })
    }
}

/// A part of an unknown kind may use the known fields' names for anything, so they are not read.
pub(crate) fn list<'de, D: Deserializer<'de>>(json: D) -> Result<Vec<Part>, D::Error> {
    #[derive(Deserialize)]
    struct Head {
        #[serde(rename = "type")]
        kind: PartKind,
    }
    let read = |json: &RawValue| match serde_json::from_str::<Head>(json.get())?.kind {
        kind @ PartKind::Other(_) => {
            let part = serde_json::from_str(json.get()).ok();
            Ok(Part { kind, may_hold_text: part.as_ref().is_none_or(has_text), ..Part::default() })
        }
        _ => serde_json::from_str(json.get()),
    };
    let parts: Result<_, _> = Vec::<&RawValue>::deserialize(json)?.into_iter().map(read).collect();
    parts.map_err(de::Error::custom)
}

fn has_text(value: &Value) -> bool {
    let is_id = |name: &str| ["id", "type"].contains(&name) || name.ends_with("ID");
    match value {
        Value::String(text) => !text.is_empty(),
        Value::Array(values) => values.iter().any(has_text),
        Value::Object(fields) => fields.iter().any(|(name, value)| !is_id(name) && has_text(value)),
        Value::Null | Value::Bool(_) | Value::Number(_) => false,
    }
}

/// What Relay knew when it sent a prompt. It is stored with the text and not shown to the model.
#[derive(Debug, Default, Deserialize, serde::Serialize)]
#[serde(default)]
pub struct Mark {
    pub format: u32,
    /// Stands for the server that was given the prompt, and so the one process that can run it.
    pub server: String,
    /// The idle session's last stored message, or "" for none. A steer has no such thing.
    pub after: Option<String>,
    /// How many files went with it. Any more were added by someone else.
    pub files: usize,
}
