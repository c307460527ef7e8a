//! How a turn ended, from its records and from why it is known to be over.

use relay_claude::Stop;
use relay_proto::carrier::{Obstacle, ObstacleCode, ToolUse, Turn, TurnEnd, Witness};

use super::turn::{Last, TurnLog};

/// A timeout, and the faults of a provider's servers that a second try may not meet.
const PASSING_STATUSES: [u64; 6] = [408, 500, 502, 503, 504, 529];

const REFUSED: &str = "A safety system stopped the model's first answer, and it answered again.";

const UNREPORTED: &str = "A sub-agent that this turn started had not reported when the turn ended.";

/// Why a turn is known to be over. The model's `end_turn` is no reason: a hook may send it back.
#[derive(Clone, Copy, PartialEq)]
pub enum Over {
    /// Claude Code says that it ran to its end: by a record, or by a result.
    Finished,
    /// The process that ran it has become idle.
    Idle,
    /// Another turn has begun after it.
    Followed,
    /// The process that ran it no longer has the session.
    ProcessGone,
}

pub fn turn(log: &TurnLog, over: Option<Over>) -> Turn {
    let mut turn = Turn {
        id: log.id.clone(),
        messages: log.messages.clone(),
        other_items: log.items.clone(),
        notes: log.was_refused.then(|| REFUSED.to_owned()).into_iter().collect(),
        ..Turn::default()
    };
    if !log.denied_tools.is_empty() {
        let tools = Vec::from_iter(log.denied_tools.iter().map(String::as_str)).join(", ");
        turn.notes.push(format!("Permission was denied for {tools}, so the turn went without."));
    }
    if log.ran_tools {
        turn.set_tools(ToolUse::Some);
    }
    let Some(over) = over else { return turn };
    let was_killed = !log.was_left && (over == Over::ProcessGone || log.was_filled);
    let end = match &log.last {
        Last::Error { kind, .. } if kind == "max_output_tokens" => TurnEnd::Truncated,
        Last::Error { kind, status, is_refusal } => {
            turn.failure = Some(failure(kind, *status, *is_refusal));
            turn.failure_is_passing = status.is_some_and(|it| PASSING_STATUSES.contains(&it));
            TurnEnd::Failed
        }
        Last::Said(Stop::Refusal) => {
            turn.failure = Some(failure("", None, true));
            TurnEnd::Failed
        }
        Last::Interrupted | Last::Said(Stop::Aborted) => TurnEnd::Interrupted,
        _ if log.awaits_agents && was_killed => TurnEnd::Crashed,
        _ if log.awaits_agents && over != Over::Finished => TurnEnd::Interrupted,
        Last::Said(Stop::Finished) => TurnEnd::Completed,
        _ if over == Over::Finished && log.is_cut_at_limit() => TurnEnd::Truncated,
        _ if over == Over::Finished => TurnEnd::Completed,
        _ if was_killed => TurnEnd::Crashed,
        // Without the terminal's record of an end, a whole answer can look just like a cut one.
        Last::Said(Stop::Unstated) if log.is_headless => return turn,
        _ => TurnEnd::Interrupted,
    };
    turn.set_end(end);
    let is_recorded = over == Over::Finished || !was_killed || end == TurnEnd::Failed;
    turn.set_witness(if is_recorded { Witness::Host } else { Witness::Lock });
    if end == TurnEnd::Completed && !is_recorded {
        turn.missing_proof.push("that no hook would have had the model go on".into());
    }
    if log.awaits_agents {
        turn.notes.push(UNREPORTED.into());
    }
    // Records reach the disk late, so a killed process may have run tools that left none.
    if !log.ran_tools && is_recorded {
        turn.set_tools(ToolUse::None);
    }
    turn
}

/// Says what kind of error it was in our own words. The provider's may quote a key or the request.
fn failure(kind: &str, status: Option<u64>, is_refusal: bool) -> Obstacle {
    let (code, what) = match kind {
        _ if is_refusal => (ObstacleCode::SafetyRefusal, "a safety system stopped the reply"),
        "authentication_failed" => (
            ObstacleCode::LoginRequired,
            "the provider refused Claude Code's credentials; run `claude auth login`",
        ),
        "rate_limit" | "billing_error" => {
            (ObstacleCode::RateLimited, "the provider's rate or usage limit was reached")
        }
        "prompt_too_long" => {
            (ObstacleCode::LengthLimit, "the session no longer fits the model's context")
        }
        _ => (ObstacleCode::HostError, "the model call failed; Claude Code shows the error"),
    };
    let status = status.map(|status| format!(" (HTTP {status})")).unwrap_or_default();
    Obstacle::new(code, format!("{what}{status}"))
}
