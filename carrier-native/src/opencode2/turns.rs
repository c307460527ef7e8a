//! Groups a session's rows into turns.
//!
//! A turn is some input, and the steps that follow it up to the model's last word. One run can hold
//! several, with no `idle` row between them.

use relay_opencode::{
    names::Finish,
    v2::{Row, names::RowKind},
};

/// Splits `history`. The first turn is whole only if the history is. Unless it is, the later ones
/// are right only if it begins with a step or an `idle` row.
pub fn split(history: &[Row]) -> Vec<&[Row]> {
    let (mut turns, mut start) = (Vec::new(), 0);
    for (at, row) in history.iter().enumerate().skip(1) {
        if !joins(&history[start..at], row) {
            turns.push(&history[start..at]);
            start = at;
        }
    }
    turns.extend((!history.is_empty()).then(|| &history[start..]));
    turns
}

/// The `idle` row that ended the turn. Posting a known id adds another, which says nothing of it.
pub fn idle(turn: &[Row]) -> Option<&Row> {
    turn.iter().find(|row| row.kind == RowKind::Idle)
}

/// Whether it holds anything for which a run was begun.
pub fn has_work(turn: &[Row]) -> bool {
    turn.iter().any(|row| row.is_step() || is_input(row) || is_manual_compaction(row))
}

/// The last step, unless an input has come since.
pub fn last_step(turn: &[Row]) -> Option<&Row> {
    turn.iter().rfind(|row| row.is_step() || is_input(row)).filter(|row| row.is_step())
}

pub fn is_manual_compaction(row: &Row) -> bool {
    row.kind == RowKind::Compaction && row.reason.as_deref() != Some("auto")
}

/// Whether the model is given it to answer.
fn is_input(row: &Row) -> bool {
    matches!(row.kind, RowKind::User | RowKind::Synthetic | RowKind::Skill)
}

fn joins(turn: &[Row], row: &Row) -> bool {
    let is_open = idle(turn).is_none();
    match &row.kind {
        RowKind::Assistant | RowKind::Other(_) => is_open,
        // A restart or a continuation goes on with a step that a prompt would have left behind.
        RowKind::Synthetic => {
            is_open && has_work(turn) && !last_step(turn).is_some_and(Row::is_answer)
        }
        RowKind::Compaction if !is_manual_compaction(row) => true,
        RowKind::User | RowKind::Skill | RowKind::Compaction => {
            is_open
                && match row.mark().map(|mark| &mark.place) {
                    // Our steer starts no run, so the one that took it up was the turn's.
                    Some(None) => true,
                    Some(Some(place)) if ends_at(turn, &place.row) => false,
                    _ => has_more_to_do(turn),
                }
        }
        RowKind::Idle
        | RowKind::System
        | RowKind::Shell
        | RowKind::AgentSwitched
        | RowKind::ModelSwitched
        | RowKind::LocationSwitched => true,
    }
}

/// Whether nothing was said in `turn` after the row `id`, at which Relay found the session idle.
fn ends_at(turn: &[Row], id: &str) -> bool {
    turn.iter().position(|row| row.id == id).is_some_and(|at| !has_work(&turn[at + 1..]))
}

/// Whether the model's next step would still be owed to what the turn already holds.
fn has_more_to_do(turn: &[Row]) -> bool {
    match last_step(turn) {
        None => turn.iter().any(is_input),
        // A step with no finish died with its server.
        Some(step) => {
            step.error.is_none()
                && step.finish.is_some()
                && (step.awaits_tool() || step.finish == Some(Finish::ToolCalls))
        }
    }
}
