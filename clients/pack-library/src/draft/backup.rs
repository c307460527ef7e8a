//! A whole draft in one file, in Context Relay's backup format.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::Draft;
use crate::error::ensure;
use crate::{Code, History, Pack, Result, input, text};

const FORMAT: &str = "context-relay-draft/v1";
const NOTICE: &str = "NOT FOR SHARING. This backup holds the whole conversation, \
    including what you did not select, and unconfirmed background.";

/// A draft with the history that it selects from.
#[derive(Debug, Clone, PartialEq)]
pub struct Backup {
    pub draft: Draft,
    pub history: Option<History>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    draft_format: String,
    history: Option<History>,
    pack: Option<Value>,
    question: Option<String>,
    selection_counter: Option<u64>,
    excerpt_order: Option<Vec<String>>,
    #[serde(default)]
    excerpt_sources: BTreeMap<String, String>,
}

impl Backup {
    pub fn to_json(&self) -> String {
        let backup = json!({
            "notice": NOTICE,
            "draftFormat": FORMAT,
            "history": self.history,
            "pack": self.draft.pack().ok().as_deref(),
            "question": self.draft.question,
            "selectionCounter": self.draft.basket.counter,
            "excerptOrder": self.draft.basket.order,
            "excerptSources": self.draft.basket.sources,
            "savedAt": text::now(),
        });
        format!("{backup:#}\n")
    }

    pub(crate) fn from_json(bytes: &[u8]) -> Result<Self> {
        let file: File = serde_json::from_slice(&input::mend_surrogates(bytes))
            .map_err(|error| Code::InvalidDraft.because(text::abridge(&error.to_string(), 300)))?;
        ensure!(file.draft_format == FORMAT, InvalidDraft, "this backup's format is not {FORMAT}");
        let pack = file.pack.as_ref().map(Pack::from_value).transpose()?;
        let mut draft = pack.as_ref().map(Draft::from).unwrap_or_default();
        if let Some(question) = file.question {
            draft.ask(question)?;
        }
        draft.change(|basket| {
            basket.counter = file.selection_counter.unwrap_or(basket.counter);
            basket.order = file.excerpt_order.unwrap_or_else(|| basket.order.clone());
            basket.sources = file.excerpt_sources;
            Ok(())
        })?;
        Ok(Self { draft, history: file.history })
    }
}
