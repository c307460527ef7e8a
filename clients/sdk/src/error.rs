//! Everything that can go wrong, each with a stable reason and a remedy.

use std::{error::Error as _, time::Duration};

use tonic::{Code, Status};
use tonic_types::StatusExt;

/// The codes with which a broken connection shows.
const BROKEN: [Code; 5] =
    [Code::Unavailable, Code::Unknown, Code::Cancelled, Code::Internal, Code::DeadlineExceeded];

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The coordinator answered, and said no.
    #[error(transparent)]
    Refused(Box<Refusal>),
    /// A setting, token or certificate on this side is wrong.
    #[error("{0}")]
    Settings(String),
    /// No coordinator is configured, and none is serving the home.
    #[error("Relay is not running")]
    NotRunning,
    /// The process is in an agent's sandbox, which shuts out even the loopback network.
    #[error("this shell is in a sandbox without network, so the coordinator cannot be reached")]
    Sandboxed,
    /// The local stack was started and did not come up.
    #[error("Relay did not start: {detail}")]
    StartFailed { detail: String, remedy: String },
    /// The coordinator did not answer.
    #[error("the coordinator at {url} does not answer: {cause}")]
    Unreachable { url: String, cause: String },
    /// The coordinator went away while a request was handed over, so it may have been frozen.
    #[error("the coordinator went away before it confirmed `{id}`, which may still be sent")]
    Unconfirmed { id: String },
    /// The coordinator is from an earlier release.
    #[error("the coordinator is an older Relay, which has no {lacks}")]
    Outdated { lacks: &'static str },
}

/// The coordinator's own account of an error.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{detail}")]
pub struct Refusal {
    pub code: Code,
    /// The reason code, in lower case.
    pub reason: String,
    pub detail: String,
    pub remedy: String,
    /// When a call that hit a limit is worth repeating.
    pub retry_after: Option<Duration>,
}

impl Error {
    /// A stable snake_case code.
    pub fn reason(&self) -> &str {
        match self {
            Self::Refused(refusal) => &refusal.reason,
            Self::Settings(_) => "bad_setting",
            Self::NotRunning => "not_running",
            Self::Sandboxed => "sandboxed",
            Self::StartFailed { .. } => "start_failed",
            Self::Unreachable { .. } => "coordinator_unreachable",
            Self::Unconfirmed { .. } => "unconfirmed",
            Self::Outdated { .. } => "outdated_coordinator",
        }
    }

    /// What to do about it.
    pub fn remedy(&self) -> &str {
        match self {
            Self::Refused(refusal) => &refusal.remedy,
            Self::Settings(_) => "Correct that setting or file, and try again.",
            Self::StartFailed { remedy, .. } => remedy,
            Self::Outdated { .. } => "Run `relay restart` on its machine.",
            Self::NotRunning => {
                "Start it with `relay up --detach`, or set RELAY_URL and RELAY_TOKEN."
            }
            Self::Sandboxed => {
                "Use the tools of Relay's MCP server (`relay mcp`), which runs outside the sandbox."
            }
            Self::Unreachable { .. } => {
                "Check RELAY_URL, or start the local stack with `relay up --detach`."
            }
            Self::Unconfirmed { .. } => {
                "Once Relay is back, repeat the call with the same id or key: it never sends twice."
            }
        }
    }

    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Refused(refusal) if refusal.code == Code::NotFound)
    }

    /// Tells the coordinator's answers from a broken connection to `url`.
    pub(crate) fn from_status(status: &Status, url: &str) -> Self {
        let info = status.get_details_error_info();
        let answered = match &info {
            Some(info) => info.reason != "SHUTTING_DOWN",
            None => !BROKEN.contains(&status.code()),
        };
        if !answered {
            return Self::Unreachable { url: url.to_owned(), cause: root_cause(status) };
        }
        let detail = match status.message() {
            "" => status.code().description(),
            message => message,
        };
        let (reason, remedy) = match info {
            Some(mut info) => {
                (info.reason.to_lowercase(), info.metadata.remove("remedy").unwrap_or_default())
            }
            None => (
                "unexpected_answer".to_owned(),
                format!(
                    "Check that {url} is a Relay coordinator of this version; after an upgrade, run `relay restart`."
                ),
            ),
        };
        Self::Refused(Box::new(Refusal {
            code: status.code(),
            reason,
            detail: detail.to_owned(),
            remedy,
            retry_after: status.get_details_retry_info().and_then(|info| info.retry_delay),
        }))
    }
}

impl From<relay_base::Error> for Error {
    fn from(error: relay_base::Error) -> Self {
        Self::Settings(error.to_string())
    }
}

/// tonic's own message is often just "transport error".
fn root_cause(status: &Status) -> String {
    let deepest = std::iter::successors(status.source(), |&cause| cause.source()).last();
    deepest.map_or_else(|| status.message().to_owned(), ToString::to_string)
}

#[cfg(test)]
mod tests {
    use tonic_types::ErrorDetails;

    use super::*;

    fn answer(code: Code, reason: &str) -> Error {
        let metadata = [("remedy".to_owned(), "Wait.".to_owned())];
        let mut details = ErrorDetails::with_error_info(reason, "relay", metadata);
        details.set_retry_info(Some(Duration::from_secs(2)));
        Error::from_status(&Status::with_error_details(code, "no room", details), "http://x")
    }

    #[test]
    fn a_refusal_keeps_reason_remedy_and_retry_hint() {
        let error = answer(Code::ResourceExhausted, "LANE_FULL");
        assert_eq!((error.reason(), error.remedy()), ("lane_full", "Wait."));
        assert_eq!(error.to_string(), "no room");
        assert!(
            matches!(error, Error::Refused(r) if r.retry_after == Some(Duration::from_secs(2)))
        );
    }

    #[test]
    fn an_unavailable_host_is_an_answer_but_a_stopping_coordinator_is_not() {
        assert_eq!(answer(Code::Unavailable, "UNAVAILABLE").reason(), "unavailable");
        assert_eq!(answer(Code::Unavailable, "SHUTTING_DOWN").reason(), "coordinator_unreachable");
    }

    #[test]
    fn a_status_without_details_is_an_outage_or_a_stranger() {
        let reason = |status| Error::from_status(&status, "http://x").reason().to_owned();
        assert_eq!(reason(Status::unknown("h2 protocol error")), "coordinator_unreachable");
        assert_eq!(reason(Status::unimplemented("")), "unexpected_answer");
    }
}
