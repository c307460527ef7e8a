//! What Codex's errors mean. Most share one code, so they are told apart by their text.

use relay_proto::carrier::{Obstacle, ObstacleCode as Code};
use serde::Deserialize;
use serde_json::Value;

use super::wire::TurnError;

const OVERLOADED: i64 = -32001;

/// Why a request has no result.
#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error("the connection to Codex has closed")]
    NotSent,
    #[error("Codex did not answer {0}")]
    Unanswered(&'static str),
    #[error("Codex's answer to {0} has an unknown shape; this version may not be supported")]
    Unreadable(&'static str),
    #[error("Codex said: {:.300}", .0.message)]
    Refused(Refusal),
}

/// A JSON-RPC error.
#[derive(Debug, Deserialize)]
pub struct Refusal {
    code: i64,
    message: String,
    #[serde(default)]
    data: Value,
}

impl CallError {
    pub fn says(&self, words: &str) -> bool {
        matches!(self, Self::Refused(refusal) if refusal.message.contains(words))
    }

    /// For a failed `turn/start` or `turn/steer`: the obstacle, if the error proves that Codex
    /// took nothing. Only errors known to come before the input is queued do.
    pub fn proves_refusal(&self) -> Option<Obstacle> {
        let code = match self {
            Self::NotSent => Code::Unavailable,
            Self::Unanswered(_) | Self::Unreadable(_) => return None,
            Self::Refused(Refusal { code: OVERLOADED, .. }) => Code::Unavailable,
            Self::Refused(refusal) if refusal.data["input_error_code"] == "input_too_large" => {
                Code::UnsupportedText
            }
            _ if self.says("thread not found") => Code::Unavailable,
            _ if self.says("ActiveTurnNotSteerable") => Code::Busy,
            _ if self.says("no active turn to steer") => Code::NotGenerating,
            _ if self.says("expected active turn id") => Code::NotGenerating,
            _ if self.says("cannot steer") => Code::SteerRefused,
            Self::Refused(_) => return None,
        };
        Some(Obstacle::new(code, self.to_string()))
    }
}

impl From<CallError> for Obstacle {
    fn from(error: CallError) -> Self {
        let missing = ["thread not loaded", "no rollout found", "invalid thread id"];
        if missing.iter().any(|words| error.says(words)) {
            return Self::new(
                Code::TargetNotFound,
                "Codex has no such thread. `/status` in Codex shows a thread's id; Relay must use \
                 the same CODEX_HOME, and a thread with no turn yet exists only while it is open",
            );
        }
        if error.says("is archived") {
            return archived();
        }
        if error.says("already has an active writer") {
            return Self::new(
                Code::OwnedElsewhere,
                "another Codex process has this thread open. Close it there, reopen it with a plain \
                 `codex resume` so that it runs on the shared daemon, or set RELAY_CODEX_URL to \
                 the server that has it",
            );
        }
        let code = match &error {
            CallError::NotSent | CallError::Unanswered(_) => Code::Unavailable,
            CallError::Refused(Refusal { code: OVERLOADED, .. }) => Code::Unavailable,
            CallError::Refused(_) | CallError::Unreadable(_) => Code::HostError,
        };
        Self::new(code, error.to_string())
    }
}

pub fn archived() -> Obstacle {
    Obstacle::new(Code::TargetArchived, "the thread is archived; `codex unarchive ID` restores it")
}

impl TurnError {
    pub fn is_truncation(&self) -> bool {
        self.message.contains("reason: max_output_tokens")
    }

    /// The provider's message may quote the conversation, so it is sorted but never passed on.
    pub fn obstacle(&self) -> Obstacle {
        let (name, http_status) = match &self.codex_error_info {
            Value::String(name) => (name.as_str(), None),
            Value::Object(info) => info.iter().next().map_or(("other", None), |(name, more)| {
                (name.as_str(), more["httpStatusCode"].as_u64())
            }),
            _ => ("other", None),
        };
        // Codex gives these refusals no name of their own.
        let message = self.message.to_lowercase();
        let refusals = ["content_filter", "invalid prompt", "flagged", "safety", "usage polic"];
        let refused = refusals.iter().any(|words| message.contains(words));

        let (code, what) = match (name, http_status) {
            ("unauthorized", _) | (_, Some(401 | 403)) => {
                (Code::LoginRequired, "the model provider refused the login; run `codex login`")
            }
            ("usageLimitExceeded" | "rateLimitExceeded" | "sessionBudgetExceeded", _)
            | (_, Some(429)) => (Code::RateLimited, "a rate or usage limit was reached"),
            ("contextWindowExceeded", _) => {
                (Code::LengthLimit, "the thread no longer fits the model's context; compact it")
            }
            ("cyberPolicy" | "misalignmentPolicyViolation", _) => {
                (Code::SafetyRefusal, "the provider's policy refused the turn")
            }
            ("inferenceHookDenied" | "tooManyDenials", _) => {
                (Code::Denied, "Codex's own policy stopped the turn")
            }
            _ if refused => (Code::SafetyRefusal, "the provider's policy refused the turn"),
            _ => (Code::HostError, "the turn failed; the thread in Codex shows the error"),
        };
        let http_status = http_status.map(|status| format!(", HTTP {status}")).unwrap_or_default();
        Obstacle::new(code, format!("{what} (Codex: {name}{http_status})"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_known_errors_prove_that_nothing_was_taken() {
        let refused = |code, message: &str| {
            CallError::Refused(Refusal { code, message: message.into(), data: Value::Null })
        };
        for (error, proved) in [
            (CallError::NotSent, Some(Code::Unavailable)),
            (refused(OVERLOADED, "Server overloaded; retry later."), Some(Code::Unavailable)),
            (refused(-32600, "thread not found: x"), Some(Code::Unavailable)),
            (refused(-32603, "failed to submit: ActiveTurnNotSteerable"), Some(Code::Busy)),
            (refused(-32600, "no active turn to steer"), Some(Code::NotGenerating)),
            (refused(-32600, "something new"), None),
            (refused(-32603, "internal error"), None),
            (CallError::Unanswered("turn/start"), None),
            (CallError::Unreadable("turn/start"), None),
        ] {
            assert_eq!(error.proves_refusal().map(|obstacle| obstacle.code()), proved, "{error}");
        }
    }

    #[test]
    fn the_providers_words_are_not_passed_on() {
        let info = json!({"httpConnectionFailed": {"httpStatusCode": 400}});
        let error =
            TurnError { message: "cannot parse 'my secret'".into(), codex_error_info: info };
        let detail = error.obstacle().detail;
        assert!(detail.contains("HTTP 400") && !detail.contains("secret"), "{detail}");
    }
}
