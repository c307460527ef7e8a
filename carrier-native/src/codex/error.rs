//! What Codex's refusals of a call mean. Most share one code, so they are told apart by their text.

use relay_proto::carrier::{Obstacle, ObstacleCode as Code};
use relay_rpc::ServerError;

use super::TESTED;

const OVERLOADED: i64 = -32001;
const INTERNAL: i64 = -32603;

/// Why a request has no result.
#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error("the connection to Codex has closed")]
    NotSent,
    #[error("Codex did not answer {0}")]
    Unanswered(&'static str),
    #[error("Codex's answer to {0} has an unknown shape")]
    Unreadable(&'static str),
    /// Later lines may quote a configuration file, secrets and all.
    #[error("Codex said: {:.300}", .0.message.lines().next().unwrap_or_default())]
    Refused(ServerError),
}

impl CallError {
    pub fn says(&self, words: &str) -> bool {
        matches!(self, Self::Refused(error) if error.message.contains(words))
    }

    pub fn is_internal(&self) -> bool {
        matches!(self, Self::Refused(ServerError { code: INTERNAL, .. }))
    }

    /// Whether the server refused the call before it did anything, and will take it again later.
    fn is_turned_away(&self) -> bool {
        matches!(self, Self::NotSent | Self::Refused(ServerError { code: OVERLOADED, .. }))
            || self.says("Server is draining")
            || self.says("Workspace change in progress")
    }

    /// For a failed `turn/start` or `turn/steer`: the obstacle, if the error proves that Codex
    /// took nothing. Only errors known to come before the input is queued do.
    pub fn proves_refusal(&self) -> Option<Obstacle> {
        let code = match self {
            _ if self.is_turned_away() => Code::Unavailable,
            Self::Refused(error) if error.data["input_error_code"] == "input_too_large" => {
                Code::UnsupportedText
            }
            _ if self.says("thread not found") => Code::Unavailable,
            _ if self.says("ActiveTurnNotSteerable") => Code::Busy,
            _ if self.says("no active turn to steer") => Code::NotGenerating,
            _ if self.says("expected active turn id") => Code::NotGenerating,
            _ if self.says("cannot steer") => Code::SteerRefused,
            _ => return None,
        };
        Some(Obstacle::new(code, self.to_string()))
    }

    pub fn obstacle(&self) -> Obstacle {
        let missing = ["thread not loaded", "no rollout found", "invalid thread id"];
        if missing.iter().any(|words| self.says(words)) {
            let detail = "Codex has no such thread. `/status` in Codex shows a thread's id; Relay \
                must use the same CODEX_HOME, and a thread with no turn yet exists only while it is open";
            return Obstacle::new(Code::TargetNotFound, detail);
        }
        if self.says("is archived") {
            return archived();
        }
        if self.says("already has an active writer") {
            let detail = "another Codex process has this thread open, and it is neither the shared \
                daemon, which a plain `codex resume` uses, nor a server that RELAY_CODEX_URL names";
            return Obstacle::new(Code::OwnedElsewhere, detail);
        }
        if matches!(self, Self::Unreadable(_)) || self.says("Invalid request: unknown variant") {
            let (oldest, newest) = (TESTED.oldest, TESTED.newest);
            let fix = format!("Relay is tested with Codex {oldest} to {newest}");
            let detail = format!("{:.120}. {fix}", self.to_string());
            return Obstacle::new(Code::UnsupportedVersion, detail);
        }
        let passes = self.is_turned_away() || matches!(self, Self::Unanswered(_));
        let code = if passes { Code::Unavailable } else { Code::HostError };
        Obstacle::new(code, self.to_string())
    }
}

impl From<CallError> for Obstacle {
    fn from(error: CallError) -> Self {
        error.obstacle()
    }
}

pub fn archived() -> Obstacle {
    Obstacle::new(Code::TargetArchived, "the thread is archived; `codex unarchive ID` restores it")
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn only_known_errors_prove_that_nothing_was_taken() {
        let refused = |code, message: &str| {
            CallError::Refused(ServerError { code, message: message.into(), data: Value::Null })
        };
        for (error, proved) in [
            (CallError::NotSent, Some(Code::Unavailable)),
            (refused(OVERLOADED, "Server overloaded; retry later."), Some(Code::Unavailable)),
            (refused(-32600, "thread not found: x"), Some(Code::Unavailable)),
            (refused(-32603, "failed to submit: ActiveTurnNotSteerable"), Some(Code::Busy)),
            (refused(-32600, "no active turn to steer"), Some(Code::NotGenerating)),
            (refused(-32600, "Workspace change in progress; retry"), Some(Code::Unavailable)),
            (refused(-32600, "something new"), None),
            (refused(-32603, "internal error"), None),
            (CallError::Unanswered("turn/start"), None),
            (CallError::Unreadable("turn/start"), None),
        ] {
            assert_eq!(error.proves_refusal().map(|obstacle| obstacle.code()), proved, "{error}");
        }
    }
}
