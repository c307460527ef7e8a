//! What a turn holds besides its dialogue: input that nobody typed as a prompt, and the unknown.

use relay_opencode::{
    names::{Finish, Phase},
    v2::{
        Content, Row,
        names::{ContentKind, Outcome, RowKind},
    },
};
use relay_proto::carrier::{Item, ItemClass};

use super::{dialogue::is_continuation, turns::is_manual_compaction};
use crate::opencode::items::{item, named};

pub fn of(turn: &[Row]) -> Vec<Item> {
    let input = |kind| item(kind, ItemClass::Input);
    let unknown = |what, name: &str| named(what, name, ItemClass::Unspecified);
    let mut items = Vec::new();
    for row in turn {
        match &row.kind {
            RowKind::Synthetic => items.extend(synthetic_input(row, turn).map(input)),
            RowKind::Skill => items.push(input("skill")),
            RowKind::Compaction if is_manual_compaction(row) => {
                items.push(input("manual compaction"))
            }
            RowKind::Assistant => {
                items.extend(row.content.iter().filter_map(unknown_content));
                if let Some(Finish::Other(reason)) = &row.finish {
                    items.push(unknown("finish", reason));
                }
            }
            RowKind::Idle => {
                if let Some(Outcome::Other(outcome)) = &row.outcome {
                    items.push(unknown("outcome", outcome));
                }
            }
            RowKind::Other(kind) => items.push(unknown("row", kind)),
            RowKind::User
            | RowKind::Compaction
            | RowKind::System
            | RowKind::Shell
            | RowKind::AgentSwitched
            | RowKind::ModelSwitched
            | RowKind::LocationSwitched => {}
        }
    }
    items
}

/// Facts that do not change the result.
pub fn notes(turn: &[Row]) -> Vec<String> {
    let mut errors = turn.iter().flat_map(Row::tools).filter_map(|tool| tool.state.error.as_ref());
    let notes = [
        (
            errors.any(|error| error.kind == "permission.rejected"),
            "A tool call was refused by a person or by a permission rule, and the model went on.",
        ),
        (
            turn.iter().any(is_restart),
            "OpenCode's service started during the turn, and had the model take it up again.",
        ),
    ];
    notes.into_iter().filter(|(holds, _)| *holds).map(|(_, note)| note.to_owned()).collect()
}

fn is_restart(row: &Row) -> bool {
    row.kind == RowKind::Synthetic && row.metadata.notice.as_deref() == Some("restart")
}

/// The kind of input that `row` is. Any client can add such a row, so only what OpenCode is known
/// to tell the model of its own work is passed over.
fn synthetic_input(row: &Row, turn: &[Row]) -> Option<&'static str> {
    let job = &row.metadata.job;
    let is_own_job =
        job.is_some() && turn.iter().flat_map(Row::tools).any(|it| it.state.metadata.job == *job);
    let is_mode = row.text.starts_with("<system-reminder>") && row.text.contains("Plan mode");
    match row.metadata.source.as_deref() {
        _ if is_restart(row) => Some("restart"),
        _ if is_own_job || is_continuation(row) || row.metadata.is_instruction => None,
        None if is_mode => None,
        Some("shell") => Some("shell command"),
        _ => Some("synthetic prompt"),
    }
}

fn unknown_content(content: &Content) -> Option<Item> {
    match (&content.kind, &content.label.phase) {
        (ContentKind::Text, Some(Phase::Other(phase))) => {
            Some(named("phase", phase, ItemClass::Unspecified))
        }
        (ContentKind::Other(kind), _) => Some(named("content", kind, ItemClass::Unspecified)),
        (ContentKind::Text | ContentKind::Reasoning | ContentKind::Tool, _) => None,
    }
}
