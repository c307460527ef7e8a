//! What the stored messages say of how a turn ended, given that it is no longer running here.

use relay_opencode::wire::{Message, StepError};
use relay_proto::carrier::{Obstacle, ObstacleCode, TurnEnd};

use super::{message::Stored, turns::without_afterthought};

/// The end that OpenCode recorded, if it did.
pub fn recorded(turn: &[Message]) -> Option<(TurnEnd, Option<Obstacle>)> {
    let answering = without_afterthought(turn);
    if answering.len() < turn.len() {
        // However the afterthought ended, the answer stands.
        return last_step(turn).map(|_| (TurnEnd::Completed, None));
    }
    last_step(turn)
}

fn last_step(turn: &[Message]) -> Option<(TurnEnd, Option<Obstacle>)> {
    let step = turn.iter().rfind(|message| !message.is_prompt())?;
    let newest_prompt = turn.iter().rfind(|message| message.is_prompt());
    step.info.time.completed?;
    // These end the run, and leave any prompt that is still waiting unanswered.
    if let Some(error) = &step.info.error {
        return Some(failure(error));
    }
    if step.was_refused() {
        let detail = "a person refused the permission or the question that OpenCode asked for";
        return Some((TurnEnd::Interrupted, Some(Obstacle::new(ObstacleCode::Denied, detail))));
    }
    let prompt =
        newest_prompt.filter(|prompt| Some(&prompt.info.id) == step.info.parent_id.as_ref())?;
    let end = match step.info.finish.as_deref() {
        _ if step.is_answer() => TurnEnd::Completed,
        // A compaction or a shell command that a person asked for takes a single step.
        _ if step.info.summary && prompt.part("compaction").is_some_and(|part| !part.auto) => {
            TurnEnd::Completed
        }
        None if turn.len() == 2 && prompt.is_synthetic() => TurnEnd::Completed,
        _ if step.info.summary || step.part("tool").is_some() => return None,
        None | Some("tool-calls" | "unknown") => return None,
        Some("length") => TurnEnd::Truncated,
        Some(_) => TurnEnd::Failed,
    };
    Some((end, None))
}

/// Says what kind of error it was in our own words. The provider's may quote a key or the request.
fn failure(error: &StepError) -> (TurnEnd, Option<Obstacle>) {
    let (code, what) = match (error.name.as_str(), error.data.status) {
        ("MessageAbortedError", _) => return (TurnEnd::Interrupted, None),
        ("MessageOutputLengthError", _) => return (TurnEnd::Truncated, None),
        ("ProviderAuthError", _) | (_, Some(401 | 403)) => (
            ObstacleCode::LoginRequired,
            "the model provider refused OpenCode's credentials; run `opencode auth login`",
        ),
        (_, Some(402 | 429)) => {
            (ObstacleCode::RateLimited, "the model provider's rate or usage limit was reached")
        }
        ("ContextOverflowError", _) => {
            (ObstacleCode::LengthLimit, "the session no longer fits the model's context")
        }
        ("ContentFilterError", _) => {
            (ObstacleCode::SafetyRefusal, "the model provider's content filter blocked the reply")
        }
        _ => (ObstacleCode::HostError, "the model call failed; OpenCode shows the error"),
    };
    let status = error.data.status.map(|status| format!(" (HTTP {status})")).unwrap_or_default();
    (TurnEnd::Failed, Some(Obstacle::new(code, format!("{what}{status}"))))
}
