//! What the error of a failed turn means. Every name in Codex's schema is classed here, and only a
//! fault that is positively recognised counts as passing.

use relay_proto::carrier::{Obstacle, ObstacleCode as Code};
use serde::Deserialize;
use serde_json::Value;

/// Codex calls a broken stream `other`, like a bad request, and puts these words before any error
/// that the provider sends within a stream. Only what follows them tells the cases apart.
const BROKEN_STREAM: &str = "stream disconnected before completion: ";
const LOST_CONNECTION: [&str; 6] = [
    "stream closed before response.completed",
    "websocket closed by server before response.completed",
    "idle timeout waiting for SSE",
    "idle timeout waiting for websocket",
    "Transport error: network error",
    "error sending request",
];

/// Codex gives these refusals no name of their own.
const POLICY_WORDS: [&str; 5] =
    ["content_filter", "invalid prompt", "flagged", "safety", "usage polic"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TurnError {
    message: String,
    /// A name, or an object whose one key is the name.
    #[serde(default)]
    codex_error_info: Value,
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Passing,
    Login,
    Limit,
    FullContext,
    Safety,
    Policy,
    /// Known, but nothing says that a second try would fare better.
    Lasting,
    Unknown,
}

impl TurnError {
    pub fn is_truncation(&self) -> bool {
        self.message.contains("reason: max_output_tokens")
    }

    pub fn is_passing(&self) -> bool {
        self.class() == Class::Passing
    }

    /// The provider's message may quote the conversation, so it is sorted but never passed on.
    pub fn obstacle(&self) -> Obstacle {
        let (code, what) = match self.class() {
            Class::Passing => (Code::HostError, "the model provider or the way to it failed"),
            Class::Login => {
                (Code::LoginRequired, "the model provider refused the login; run `codex login`")
            }
            Class::Limit => (Code::RateLimited, "a rate, usage or spending limit was reached"),
            Class::FullContext => {
                (Code::LengthLimit, "the thread no longer fits the model's context; compact it")
            }
            Class::Safety => (Code::SafetyRefusal, "the provider's policy refused the turn"),
            Class::Policy => (Code::Denied, "Codex's own policy stopped the turn"),
            Class::Lasting => {
                (Code::HostError, "the turn failed; the thread in Codex shows the error")
            }
            Class::Unknown => (
                Code::HostError,
                "the turn failed with an error that Relay does not know; the thread in Codex shows it",
            ),
        };
        let (name, http_status) = self.name_and_status();
        let http_status = http_status.map(|status| format!(", HTTP {status}")).unwrap_or_default();
        Obstacle::new(code, format!("{what} (Codex: {name:.80}{http_status})"))
    }

    fn name_and_status(&self) -> (&str, Option<u64>) {
        match &self.codex_error_info {
            Value::String(name) => (name, None),
            Value::Object(info) => info.iter().next().map_or(("other", None), |(name, more)| {
                (name.as_str(), more["httpStatusCode"].as_u64())
            }),
            _ => ("other", None),
        }
    }

    fn class(&self) -> Class {
        let (name, http_status) = self.name_and_status();
        let by_status = |without: Class| match http_status {
            None => without,
            Some(401 | 403) => Class::Login,
            Some(429) => Class::Limit,
            Some(408 | 500 | 502..=504) => Class::Passing,
            Some(_) => Class::Lasting,
        };
        let class = match name {
            "serverOverloaded" | "internalServerError" => Class::Passing,
            "httpConnectionFailed"
            | "responseStreamConnectionFailed"
            | "responseStreamDisconnected" => by_status(Class::Passing),
            "responseTooManyFailedAttempts" => by_status(Class::Lasting),
            "unauthorized" => Class::Login,
            "rateLimitExceeded"
            | "flexUnavailable"
            | "policyCapacityUnavailable"
            | "usageLimitExceeded"
            | "sessionBudgetExceeded"
            | "apiKeySpendLimitExceeded"
            | "projectSpendLimitExceeded"
            | "organizationSpendLimitExceeded" => Class::Limit,
            "contextWindowExceeded" => Class::FullContext,
            "cyberPolicy" | "bioPolicy" | "misalignmentPolicyViolation" => Class::Safety,
            "inferenceHookDenied" | "tooManyDenials" => Class::Policy,
            "other" if self.is_lost_connection() => Class::Passing,
            "other"
            | "modelNotFound"
            | "badRequest"
            | "threadRollbackFailed"
            | "sandboxError"
            | "activeTurnNotSteerable" => Class::Lasting,
            _ => Class::Unknown,
        };
        let message = self.message.to_lowercase();
        let refused = POLICY_WORDS.iter().any(|words| message.contains(words));
        match class {
            Class::Passing | Class::Lasting | Class::Unknown if refused => Class::Safety,
            class => class,
        }
    }

    fn is_lost_connection(&self) -> bool {
        let cause = self.message.strip_prefix(BROKEN_STREAM);
        cause.is_some_and(|cause| LOST_CONNECTION.iter().any(|words| cause.starts_with(words)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_providers_words_are_not_passed_on() {
        let info = json!({"httpConnectionFailed": {"httpStatusCode": 400}});
        let error =
            TurnError { message: "cannot parse 'my secret'".into(), codex_error_info: info };
        let detail = error.obstacle().detail;
        assert!(detail.contains("HTTP 400") && !detail.contains("secret"), "{detail}");
    }
}
