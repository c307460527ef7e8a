//! Every target. Their seeds are made up.

mod agent;
mod browser;
mod claude;
mod codex;
mod env_files;
mod markdown;
mod names;
mod opencode;
mod packs;
mod receipts;
mod redaction;
mod text;

use crate::Target;

pub const TARGETS: &[Target] = &[
    claude::TRANSCRIPT,
    claude::STREAM,
    codex::TURNS,
    codex::ROLLOUT,
    codex::EVENTS,
    opencode::MESSAGES,
    opencode::EVENTS,
    opencode::ROWS_2,
    opencode::EVENTS_2,
    agent::READS,
    browser::PAGE,
    env_files::ENV_FILES,
    text::TEXT,
    markdown::MARKDOWN,
    packs::IMPORTERS,
    packs::PACKS,
    names::TARGETS,
    receipts::RECEIPTS,
    redaction::REDACTION,
];
