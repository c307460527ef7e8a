//! What the stored messages say of how a turn ended, given that it is no longer running here.

use relay_opencode::{
    names::{ErrorName, Finish},
    wire::{Message, StepError},
};
use relay_proto::carrier::{ObstacleCode, TurnEnd};

use super::{
    ending::{CALL_FAILED, Ending, FILTERED, LIMIT_REACHED, LOGIN_REFUSED, PASSING_STATUSES},
    turns::without_afterthought,
};

/// The end that OpenCode recorded, if it did.
pub fn recorded(turn: &[Message]) -> Option<Ending> {
    let answering = without_afterthought(turn);
    if answering.len() < turn.len() {
        // However the afterthought ended, the answer stands.
        return last_step(turn).map(|_| TurnEnd::Completed.into());
    }
    last_step(turn)
}

fn last_step(turn: &[Message]) -> Option<Ending> {
    let step = turn.iter().rfind(|message| message.is_step())?;
    let newest_prompt = turn.iter().rfind(|message| message.is_prompt());
    step.info.time.completed?;
    // These end the run, and leave any prompt that is still waiting unanswered.
    if let Some(error) = &step.info.error {
        return Some(failure(error));
    }
    if step.was_refused() {
        return Some(Ending::refused());
    }
    let prompt =
        newest_prompt.filter(|prompt| Some(&prompt.info.id) == step.info.parent_id.as_ref())?;
    Some(match &step.info.finish {
        // A compaction or a shell command that a person asked for takes a single step.
        _ if step.info.summary && prompt.compaction().is_some_and(|part| !part.auto) => {
            TurnEnd::Completed.into()
        }
        // With text, a step that has no finish is the model's, and its stream was cut.
        None if turn.len() == 2 && prompt.is_synthetic() && step.text().is_empty() => {
            TurnEnd::Completed.into()
        }
        _ if step.info.summary || step.awaits_tool() => return None,
        None | Some(Finish::ToolCalls | Finish::Unknown) => return None,
        Some(Finish::Stop) => TurnEnd::Completed.into(),
        Some(Finish::Length) => TurnEnd::Truncated.into(),
        Some(Finish::ContentFilter) => Ending::failed(ObstacleCode::SafetyRefusal, FILTERED),
        Some(Finish::Error | Finish::Other(_)) => {
            Ending::failed(ObstacleCode::HostError, CALL_FAILED)
        }
    })
}

fn failure(error: &StepError) -> Ending {
    let status = error.data.status;
    let (code, what) = match (&error.name, status) {
        (ErrorName::Aborted, _) => return TurnEnd::Interrupted.into(),
        (ErrorName::OutputLength, _) => return TurnEnd::Truncated.into(),
        (ErrorName::ProviderAuth, _) | (ErrorName::Api, Some(401 | 403)) => {
            (ObstacleCode::LoginRequired, LOGIN_REFUSED)
        }
        (ErrorName::Api, Some(402 | 429)) => (ObstacleCode::RateLimited, LIMIT_REACHED),
        (ErrorName::ContextOverflow, _) => {
            (ObstacleCode::LengthLimit, "the session no longer fits the model's context")
        }
        (ErrorName::ContentFilter, _) => (ObstacleCode::SafetyRefusal, FILTERED),
        (
            ErrorName::Api | ErrorName::StructuredOutput | ErrorName::Unknown | ErrorName::Other(_),
            _,
        ) => (ObstacleCode::HostError, CALL_FAILED),
    };
    // With no status, OpenCode's own mark tells a broken connection from a refusal in the stream.
    let is_passing = error.name == ErrorName::Api
        && status.map_or(error.data.is_retryable, |status| PASSING_STATUSES.contains(&status));
    Ending::of_provider(code, what, status, is_passing)
}
