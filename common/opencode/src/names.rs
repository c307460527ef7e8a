//! The names by which OpenCode tells one kind of thing from another. A name that is not listed here
//! is kept as `Other`, so that whoever reads it has to decide what the unknown means.

use serde::Deserialize;

#[derive(Debug, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    User,
    Assistant,
    #[serde(untagged)]
    Other(String),
}

#[derive(Debug, Default, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub enum PartKind {
    #[default]
    Text,
    Reasoning,
    Tool,
    File,
    /// A mention of an agent in a prompt.
    Agent,
    /// A prompt's order to run a subagent.
    Subtask,
    Compaction,
    StepStart,
    StepFinish,
    Snapshot,
    Patch,
    Retry,
    #[serde(untagged)]
    Other(String),
}

/// Why the provider ended a step.
#[derive(Debug, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub enum Finish {
    Stop,
    Length,
    ToolCalls,
    ContentFilter,
    Error,
    /// The stream ended without a reason. OpenCode then asks the model again.
    Unknown,
    #[serde(untagged)]
    Other(String),
}

/// What a provider that labels its messages says that a text is.
#[derive(Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Commentary,
    PartialAnswer,
    FinalAnswer,
    #[serde(untagged)]
    Other(String),
}

#[derive(Debug, Deserialize, PartialEq)]
pub enum ErrorName {
    #[serde(rename = "APIError")]
    Api,
    #[serde(rename = "ProviderAuthError")]
    ProviderAuth,
    #[serde(rename = "MessageAbortedError")]
    Aborted,
    #[serde(rename = "MessageOutputLengthError")]
    OutputLength,
    #[serde(rename = "ContextOverflowError")]
    ContextOverflow,
    #[serde(rename = "ContentFilterError")]
    ContentFilter,
    #[serde(rename = "StructuredOutputError")]
    StructuredOutput,
    /// OpenCode's own name for an error that it does not recognise.
    #[serde(rename = "UnknownError")]
    Unknown,
    #[serde(untagged)]
    Other(String),
}

/// What a session is doing in one process.
#[derive(Debug, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Idle,
    Busy,
    /// It waits to ask the provider again.
    Retry,
    #[serde(untagged)]
    Other(String),
}
