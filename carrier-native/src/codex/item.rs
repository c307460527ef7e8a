//! What each item of a Codex turn means for a reply. Every kind in Codex's schema is named here;
//! any other is reported as not recognised.

use relay_proto::carrier::{self, ItemClass, ShownAttachment};
use serde::Deserialize;
use serde_json::Value;

use crate::images;

/// The fields that name or grade a thing, and so hold no one's words.
const LABELS: [&str; 5] = ["id", "kind", "state", "status", "type"];

#[derive(Deserialize)]
#[serde(from = "Value")]
pub struct Item {
    pub id: String,
    pub body: Body,
    /// What the rules must know of it besides its message, if it has one.
    pub report: Option<carrier::Item>,
}

pub enum Body {
    /// A message to the model. With `has_more`, it has something else as well, such as a file's path.
    Input { client_id: Option<String>, text: String, images: Vec<ShownAttachment>, has_more: bool },
    /// A message from the model.
    Output { text: String, phase: Phase },
    /// The model's thinking.
    Reasoning,
    /// The model used a tool.
    Tool,
    /// A person ran a shell command, as with `!git status`.
    PersonsCommand,
    /// None of these.
    Other,
}

/// What a message from the model is to its turn.
#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Commentary,
    /// Answer text after which the turn may go on: a partial answer, a plan or a question.
    Part,
    Final,
    /// The provider did not say.
    Unmarked,
    /// A review's findings, which Codex usually repeats in a message.
    Review,
}

impl From<Value> for Item {
    fn from(item: Value) -> Self {
        let (body, report) = classify(&item).unwrap_or_else(|| {
            let class = if has_words(&item) { ItemClass::Unspecified } else { ItemClass::Harmless };
            (Body::Other, Some(report(item["type"].as_str().unwrap_or("(no type)"), class)))
        });
        Self { id: item["id"].as_str().unwrap_or_default().into(), body, report }
    }
}

impl Body {
    pub fn is_input(&self) -> bool {
        matches!(self, Self::Input { .. })
    }

    pub fn is_message(&self) -> bool {
        matches!(self, Self::Input { .. } | Self::Output { .. })
    }
}

pub fn report(kind: &str, class: ItemClass) -> carrier::Item {
    carrier::Item { kind: format!("{kind:.80}"), class: class.into() }
}

/// `None` for an item whose type, or whose shape, is not recognised.
fn classify(item: &Value) -> Option<(Body, Option<carrier::Item>)> {
    let output =
        |field: &str, phase| Some(Body::Output { text: item[field].as_str()?.into(), phase });
    let body = match item["type"].as_str()? {
        "userMessage" => {
            let parts = item["content"].as_array()?;
            let texts: Vec<_> = parts.iter().filter_map(|part| part["text"].as_str()).collect();
            let urls = parts.iter().filter_map(|part| part["url"].as_str());
            let images: Vec<_> = urls.filter_map(images::shown_in).collect();
            Body::Input {
                client_id: item["clientId"].as_str().map(String::from),
                has_more: texts.len() + images.len() < parts.len(),
                text: texts.concat(),
                images,
            }
        }
        // Input that a client passed off as a tool's output, as one thread does to message another.
        "functionCallOutput" => {
            let output = &item["output"];
            let text = output.as_str().map_or_else(|| output.to_string(), String::from);
            Body::Input { client_id: None, text, images: Vec::new(), has_more: false }
        }
        "hookPrompt" => return Some((Body::Other, Some(report("hookPrompt", ItemClass::Input)))),
        "agentMessage" => {
            let (phase, doubt) = phase(item);
            return Some((output("text", phase)?, doubt));
        }
        "plan" => output("text", Phase::Part)?,
        "exitedReviewMode" => output("review", Phase::Review)?,
        "reasoning" => Body::Reasoning,
        "commandExecution" => match item["source"].as_str() {
            None | Some("agent" | "unifiedExecStartup" | "unifiedExecInteraction") => Body::Tool,
            Some("userShell") => {
                return Some((Body::PersonsCommand, Some(report("userShell", ItemClass::Input))));
            }
            Some(source) => {
                let kind = format!("commandExecution from {source}");
                return Some((Body::Other, Some(report(&kind, ItemClass::Unspecified))));
            }
        },
        "fileChange"
        | "mcpToolCall"
        | "dynamicToolCall"
        | "collabAgentToolCall"
        | "webSearch"
        | "imageView"
        | "imageGeneration"
        | "sleep" => Body::Tool,
        "contextCompaction" | "enteredReviewMode" | "subAgentActivity" => Body::Other,
        _ => return None,
    };
    Some((body, None))
}

/// The phase of an `agentMessage`, and whatever casts doubt on it.
pub fn phase(message: &Value) -> (Phase, Option<carrier::Item>) {
    let doubt = |field: &str, value: &Value| {
        let kind = format!("agentMessage with {field} {value}");
        (Phase::Part, Some(report(&kind, ItemClass::Unspecified)))
    };
    let (phase, delivery) = (&message["phase"], &message["delivery"]);
    let display = &message["moderation"]["display"]["mode"];
    match (phase.as_str(), delivery.as_str()) {
        // Codex's own clients would show something else in its place.
        _ if !display.is_null() && display != "show" => doubt("moderation", display),
        (Some("commentary"), None | Some("async")) => (Phase::Commentary, None),
        // A question that does not wait for its answer is stored as a final answer, yet is none.
        (Some("final_answer" | "partial_answer") | None, Some("async")) => (Phase::Part, None),
        (Some("partial_answer"), None) => (Phase::Part, None),
        (Some("final_answer"), None) => (Phase::Final, None),
        (None, None) if phase.is_null() => (Phase::Unmarked, None),
        (_, None | Some("async")) => doubt("phase", phase),
        (_, Some(_)) => doubt("delivery", delivery),
    }
}

/// Whether `value` holds any string that is not a label or an id.
fn has_words(value: &Value) -> bool {
    match value {
        Value::String(text) => !text.trim().is_empty(),
        Value::Array(values) => values.iter().any(has_words),
        Value::Object(fields) => fields.iter().any(|(name, value)| {
            let is_label = LABELS.contains(&name.as_str()) || name.ends_with("Id");
            !(is_label && value.is_string()) && has_words(value)
        }),
        Value::Null | Value::Bool(_) | Value::Number(_) => false,
    }
}
