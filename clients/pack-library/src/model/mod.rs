//! Optional help from a model, which is shown a pack's prompt and nothing else.

mod codex;
mod endpoint;

use std::time::Duration;

use relay_base::{
    Settings,
    settings::{Interval, Program},
};
use serde::Deserialize;
use serde_json::Value;

use crate::error::ensure;
use crate::{Code, Draft, MemoryStatus, Note, Pack, Result};
use codex::Codex;
use endpoint::Endpoint;

const SUGGEST: &str = r#"# Task

Do not answer the question above. Propose at most five short pieces of background that the quotes support and that would help someone else to answer it. Reply with this JSON and nothing else, where "kind" is background, constraint, decision or open-question, and "quotes" holds the numbers of the supporting quotes:

{"suggestions": [{"kind": "decision", "text": "...", "quotes": [1]}]}"#;

relay_base::group! {
    pub struct ModelSettings {
        /// What gives [help with a pack](packs.md#model-help): `openai` for the endpoint at
        /// `model_url`, or `codex` for the local Codex.
        model_provider: String = "openai",
        /// The OpenAI-compatible endpoint that helps with a pack.
        model_url: Option<String>,
        /// The model to ask at `model_url`.
        model_name: Option<String>,
        /// The name of the variable that holds the key for `model_url`.
        pub model_key_variable: Option<String>,
        /// How long to wait for the model that helps with a pack.
        model_timeout: Interval = "5m",
        /// The program to run when `model_provider` is `codex`. Unset, it is `codex`.
        #[serde(default)]
        codex_program: Program,
    }
}

/// The model that the settings name.
pub struct Model {
    provider: Provider,
    timeout: Duration,
}

enum Provider {
    Endpoint(Endpoint),
    Codex(Codex),
}

#[derive(Deserialize)]
struct Suggestions {
    suggestions: Vec<Value>,
}

impl Model {
    pub fn from_settings(settings: &Settings) -> Result<Self> {
        let set: ModelSettings = settings.read().map_err(unavailable)?;
        let named = set.model_provider.trim().to_lowercase();
        let provider = match (named.as_str(), &set.model_url) {
            ("codex", _) => Provider::Codex(Codex::new(&set)),
            ("openai", Some(url)) => Provider::Endpoint(Endpoint::new(url, &set, settings)?),
            ("openai", None) => {
                return Err(unavailable(
                    "no model is set: set RELAY_MODEL_URL and RELAY_MODEL_NAME, or \
                     RELAY_MODEL_PROVIDER=codex",
                ));
            }
            _ => {
                return Err(unavailable(settings.invalid("model_provider", "use openai or codex")));
            }
        };
        Ok(Self { provider, timeout: set.model_timeout.0 })
    }

    /// Whether the user has named a model at all, rightly or not.
    pub fn is_set(settings: &Settings) -> bool {
        settings.text("model_provider").or(settings.text("model_url")).is_some()
    }

    /// Who would see the pack, in a few words.
    pub fn name(&self) -> String {
        match &self.provider {
            Provider::Endpoint(endpoint) => endpoint.name(),
            Provider::Codex(_) => "the local Codex".to_owned(),
        }
    }

    pub async fn answer(&self, pack: &Pack) -> Result<String> {
        self.ask(&pack.prompt()).await
    }

    /// Background that rests on the pack's quotes. It is a proposal until a person confirms it.
    pub async fn suggest(&self, pack: &Pack) -> Result<Vec<Note>> {
        suggestions(&self.ask(&format!("{}\n\n{SUGGEST}", pack.prompt())).await?, pack)
    }

    async fn ask(&self, prompt: &str) -> Result<String> {
        let asking = async {
            match &self.provider {
                Provider::Endpoint(endpoint) => endpoint.ask(prompt).await,
                Provider::Codex(codex) => codex.ask(prompt).await,
            }
        };
        let late = |_| unavailable(format!("no answer came within {:?}", self.timeout));
        let answer = tokio::time::timeout(self.timeout, asking).await.map_err(late)??;
        ensure!(!answer.trim().is_empty(), InvalidModelOutput, "the model's answer is empty");
        Ok(answer)
    }
}

/// Models wrap JSON in fences or a sentence, so it is looked for at each opening brace.
fn suggestions(answer: &str, pack: &Pack) -> Result<Vec<Note>> {
    let invalid = |why: &str| Code::InvalidModelOutput.because(format!("the suggestions {why}"));
    let mut starts = answer.match_indices('{').take(100).map(|(at, _)| &answer[at..]);
    let read = |json| Suggestions::deserialize(&mut serde_json::Deserializer::from_str(json)).ok();
    let notes = starts.find_map(read).ok_or_else(|| invalid("are not the JSON asked for"))?;
    let (mut trial, mut fitting, mut misfit) = (Draft::from(pack), Vec::new(), None);
    for note in notes.suggestions.iter().map(note) {
        match trial.add_note(note.clone(), MemoryStatus::ModelProposed) {
            Ok(()) => fitting.push(note),
            Err(error) => misfit = Some(error.detail),
        }
    }
    match misfit.filter(|_| fitting.is_empty()) {
        Some(why) => Err(invalid(&format!("do not fit the pack: {why}"))),
        None => Ok(fitting),
    }
}

/// Models spell a kind as they like, and may give a quote's number as text.
fn note(suggestion: &Value) -> Note {
    let kind = suggestion["kind"].as_str().unwrap_or_default();
    let kind = Value::from(kind.trim().to_lowercase().replace([' ', '_'], "-"));
    let number = |quote: &Value| {
        quote
            .as_u64()
            .or_else(|| quote.as_str()?.trim_matches(|c: char| !c.is_numeric()).parse().ok())
    };
    let mut quotes: Vec<_> =
        suggestion["quotes"].as_array().into_iter().flatten().filter_map(number).collect();
    quotes.sort_unstable();
    quotes.dedup();
    let text = suggestion["text"].as_str().unwrap_or_default().to_owned();
    Note { kind: serde_json::from_value(kind).unwrap_or_default(), text, quotes }
}

fn unavailable(why: impl ToString) -> crate::Error {
    Code::ModelUnavailable.because(why.to_string())
}
