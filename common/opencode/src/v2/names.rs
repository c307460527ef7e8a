//! The names by which OpenCode 2 tells one kind of thing from another. A name that is not listed
//! here is kept as `Other`, so that whoever reads it has to decide what the unknown means.

use serde::Deserialize;

#[derive(Debug, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub enum RowKind {
    User,
    /// One step of the model's.
    Assistant,
    /// The end of a run.
    Idle,
    /// Words for the model that nobody typed as a prompt.
    Synthetic,
    /// A change in the model's standing instructions.
    System,
    /// A skill that a person put to use.
    Skill,
    /// A person's `!command`. The model sees only the synthetic row that follows it.
    Shell,
    Compaction,
    AgentSwitched,
    ModelSwitched,
    LocationSwitched,
    #[serde(untagged)]
    Other(String),
}

#[derive(Debug, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum ContentKind {
    Text,
    Reasoning,
    Tool,
    #[serde(untagged)]
    Other(String),
}

/// How a run ended.
#[derive(Debug, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Succeeded,
    Failed,
    Interrupted,
    #[serde(untagged)]
    Other(String),
}
