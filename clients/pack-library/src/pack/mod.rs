//! ContextPack v1: the format, its rules, and the forms in which a pack leaves.

mod check;
pub(crate) mod markdown;
mod prompt;
pub(crate) mod rules;
mod secrets;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use check::{Finding, SourceStatus};
pub use prompt::Size;
pub use secrets::Secret;

use crate::error::ensure;
use crate::{Code, Error, Result, Role, SourceKind, input};

/// A pack that obeys every rule of the format.
#[derive(Debug, Clone, PartialEq)]
pub struct Pack(PackData);

/// A pack's fields. Lengths and offsets count UTF-16 units.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PackData {
    pub schema_version: String,
    pub pack_id: String,
    pub created_at: String,
    pub excerpts: Vec<Excerpt>,
    pub memory: Vec<Memory>,
    pub question: String,
}

/// A quote, with its source.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Excerpt {
    pub id: String,
    pub label: String,
    /// The reference number. It never changes and is never used again.
    pub selection_order: u64,
    pub source_local_id: String,
    #[serde(deserialize_with = "Option::deserialize")]
    pub source_thread_id: Option<String>,
    #[serde(deserialize_with = "Option::deserialize")]
    pub source_turn_id: Option<String>,
    #[serde(deserialize_with = "Option::deserialize")]
    pub source_item_id: Option<String>,
    #[serde(deserialize_with = "Option::deserialize")]
    pub source_uri: Option<String>,
    pub source_kind: SourceKind,
    pub role: Role,
    #[serde(deserialize_with = "Option::deserialize")]
    pub timestamp: Option<String>,
    pub exact_text: String,
    /// The digest of the whole message.
    pub source_hash: String,
    pub excerpt_hash: String,
    pub source_length: usize,
    pub range: Range,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Range {
    pub start: usize,
    pub end: usize,
    unit: Unit,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Unit {
    Utf16,
}

/// A piece of background, tied to the quotes that support it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Memory {
    pub id: String,
    pub version: u64,
    pub kind: MemoryKind,
    pub text: String,
    pub source_excerpt_ids: Vec<String>,
    pub status: MemoryStatus,
    pub included: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum MemoryKind {
    #[default]
    Background,
    Constraint,
    Decision,
    OpenQuestion,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum MemoryStatus {
    Quoted,
    UserConfirmed,
    ModelProposed,
}

impl Range {
    pub(crate) fn new(start: usize, end: usize) -> Self {
        Self { start, end, unit: Unit::Utf16 }
    }
}

impl Excerpt {
    /// The format fixes this label; people and receivers see "Quote N".
    pub(crate) fn label_for(number: u64) -> String {
        format!("引用 {number}")
    }

    /// Its message's local id in the source.
    pub fn place(&self) -> &str {
        self.source_local_id.split('~').next().unwrap_or_default()
    }

    /// The format tells passages apart by ids and range alone, and two sources may have no ids. So
    /// a quote that would pass for another message's gets the digest of its own after its local id.
    pub(crate) fn set_apart_from(&mut self, others: &[Self]) {
        let is_confusable = |other: &Self| {
            rules::passage(other) == rules::passage(self) && other.source_hash != self.source_hash
        };
        if others.iter().any(is_confusable) {
            self.source_local_id += &format!("~{:.12}", self.source_hash);
        }
    }

    pub fn is_whole_message(&self) -> bool {
        self.range.start == 0 && self.range.end == self.source_length
    }
}

impl Pack {
    /// Reads a pack's JSON or Markdown file, in UTF-8 or UTF-16.
    pub fn read(input: impl std::io::Read) -> Result<Self> {
        let bytes = input::read_whole(input)?;
        match bytes.trim_ascii_start().first() {
            None => Err(Code::InvalidPack.because("the file is empty")),
            Some(b'{' | b'[') => Self::from_json(&bytes),
            Some(_) => markdown::read(&bytes),
        }
    }

    pub(crate) fn from_json(bytes: &[u8]) -> Result<Self> {
        let value = serde_json::from_slice(&input::mend_surrogates(bytes));
        Self::from_value(&value.map_err(invalid)?)
    }

    pub fn from_value(value: &Value) -> Result<Self> {
        let backup =
            "this is a draft backup, which holds unselected history and is not for sharing";
        ensure!(value.get("draftFormat").is_none(), InvalidPack, "{backup}");
        ensure!(value.get("schemaVersion").is_some(), InvalidPack, "this is not a ContextPack");
        let mut value = value.clone();
        make_integers(&mut value);
        let data = PackData::deserialize(&value).map_err(invalid)?;
        // Serde would also take a list for an object, which the schema does not.
        let plain = serde_json::to_value(&data).is_ok_and(|written| written == value);
        ensure!(plain, InvalidPack, "a field has the wrong type");
        data.try_into()
    }

    /// The pack without background that is unconfirmed or switched off. Every export is of this.
    pub fn outgoing(&self) -> PackData {
        let mut data = self.0.clone();
        data.memory.retain(|memory| memory.included);
        data
    }

    pub fn to_json(&self) -> String {
        format!("{:#}\n", serde_json::json!(self.outgoing()))
    }

    /// The prompt, followed by the pack as an encoded block so that it imports again.
    pub fn to_markdown(&self) -> String {
        markdown::write(self)
    }
}

/// To JSON Schema and to JavaScript, `3.0` is an integer.
fn make_integers(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(make_integers),
        Value::Object(fields) => fields.values_mut().for_each(make_integers),
        Value::Number(number) if number.is_f64() => {
            let whole = number.as_f64().filter(|float| (*float as u64) as f64 == *float);
            *number = whole.map_or(number.clone(), |float| (float as u64).into());
        }
        _ => {}
    }
}

fn invalid(error: serde_json::Error) -> Error {
    Code::InvalidPack.because(crate::text::abridge(&error.to_string(), 300))
}

impl TryFrom<PackData> for Pack {
    type Error = Error;

    fn try_from(data: PackData) -> Result<Self> {
        rules::check(&data).map(|()| Self(data))
    }
}

impl std::ops::Deref for Pack {
    type Target = PackData;

    fn deref(&self) -> &PackData {
        &self.0
    }
}
