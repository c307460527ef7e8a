//! What the rows say of how a turn ended.

use relay_opencode::{
    names::Finish,
    v2::{Failure, Row, names::Outcome},
};
use relay_proto::carrier::{ObstacleCode, TurnEnd};

use super::turns::{idle, last_step};
use crate::opencode::ending::{
    CALL_FAILED, Ending, FILTERED, LIMIT_REACHED, LOGIN_REFUSED, PASSING_STATUSES,
};

/// What is known of a turn besides its own rows.
#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    /// It is the last turn, and may still be running here or in another process.
    Last,
    /// It is the last turn, and nothing runs it. The service takes it up again at its next start.
    Abandoned,
    /// Another turn follows it, or version 1 ran it. Nothing will go on with it.
    Past,
}

pub fn of(turn: &[Row], standing: Standing) -> Option<Ending> {
    let (step, idle) = (last_step(turn), idle(turn));
    // Until the run ends, a steer may still follow the answer.
    if step.is_some_and(Row::is_answer) && (idle.is_some() || standing != Standing::Last) {
        return Some(TurnEnd::Completed.into());
    }
    let error =
        idle.and_then(|idle| idle.error.as_ref()).or(step.and_then(|step| step.error.as_ref()));
    match idle.map(|idle| &idle.outcome) {
        _ if standing != Standing::Last && step.is_some_and(Row::was_declined) => {
            Some(Ending::refused())
        }
        Some(Some(Outcome::Interrupted)) => Some(TurnEnd::Interrupted.into()),
        // A run also succeeds when it found nothing to do.
        Some(Some(Outcome::Succeeded | Outcome::Failed)) if step.is_none() && error.is_none() => {
            let asked = turn.iter().any(|row| row.is_step() || !row.text.is_empty());
            Some(if asked { unanswered(None) } else { TurnEnd::Completed.into() })
        }
        Some(Some(Outcome::Succeeded | Outcome::Failed)) => {
            Some(error.map_or_else(|| unanswered(step), failure))
        }
        Some(None | Some(Outcome::Other(_))) => None,
        None if standing != Standing::Past => None,
        None => match error {
            Some(error) if error.kind != "aborted" => Some(failure(error)),
            // A step that is open still may be another process's.
            _ => step?.time.completed.map(|_| match step.and_then(|step| step.finish.as_ref()) {
                None | Some(Finish::Error | Finish::ToolCalls) => TurnEnd::Crashed.into(),
                Some(_) => unanswered(step),
            }),
        },
    }
}

/// For a turn that is over with neither an answer nor an error.
fn unanswered(step: Option<&Row>) -> Ending {
    match step.and_then(|step| step.finish.as_ref()) {
        Some(Finish::Length) => TurnEnd::Truncated.into(),
        Some(Finish::ContentFilter) => Ending::failed(ObstacleCode::SafetyRefusal, FILTERED),
        _ => Ending::failed(
            ObstacleCode::HostError,
            "OpenCode ended the run before the model had answered",
        ),
    }
}

fn failure(&Failure { ref kind, status, .. }: &Failure) -> Ending {
    let (code, what) = match kind.strip_prefix("provider.") {
        None if kind == "output-limit" => return TurnEnd::Truncated.into(),
        Some("auth") => (ObstacleCode::LoginRequired, LOGIN_REFUSED),
        Some(kind) if kind == "quota" || kind.ends_with("-limit") => {
            (ObstacleCode::RateLimited, LIMIT_REACHED)
        }
        Some("content-filter") => (ObstacleCode::SafetyRefusal, FILTERED),
        Some("no-route") => {
            (ObstacleCode::HostError, "OpenCode has no provider for the session's model")
        }
        _ => (ObstacleCode::HostError, CALL_FAILED),
    };
    let is_passing = match kind.as_str() {
        "provider.transport" | "provider.timeout" => true,
        "provider.internal" => status.is_some_and(|status| PASSING_STATUSES.contains(&status)),
        _ => false,
    };
    Ending::of_provider(code, what, status.filter(|status| *status >= 400), is_passing)
}
