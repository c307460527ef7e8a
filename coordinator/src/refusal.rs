//! Why a call is refused, and the one place where that becomes a `Status`.

use std::time::Duration;

use relay_rules::{Cause, Reason, Severity};
use tonic::{Code, Status};

use crate::StoreError;

/// Why a call did not succeed.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub(crate) struct Refusal(#[from] pub Cause);

pub(crate) type Result<T, E = Refusal> = std::result::Result<T, E>;

pub(crate) fn invalid(problem: impl Into<String>) -> Refusal {
    Refusal(Reason::InvalidRequest.because(problem))
}

impl From<Reason> for Refusal {
    fn from(reason: Reason) -> Self {
        Self(reason.into())
    }
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        Self(match error {
            StoreError::Refused(cause) => cause,
            other => Reason::StoreUnavailable.because(format!("the store failed: {other}")),
        })
    }
}

impl From<Refusal> for Status {
    fn from(Refusal(Cause { reason, detail }): Refusal) -> Self {
        use Reason::*;
        let code = match reason {
            InvalidId
            | InvalidTarget
            | InvalidRequest
            | RequestEmpty
            | RequestNotUtf8
            | RequestTooLarge
            | AnnotationsTooLarge
            | UnsupportedText
            | UnsupportedAttachment
            | BadAttachment => Code::InvalidArgument,
            BindingNotFound | ExchangeNotFound | ScheduleNotFound | TokenNotFound
            | TargetNotFound => Code::NotFound,
            IdConflict | BindingConflict | TokenExists => Code::AlreadyExists,
            PermissionDenied | SendNotGranted => Code::PermissionDenied,
            Unauthenticated => Code::Unauthenticated,
            LaneFull | CallerLimit | TooManyUploads => Code::ResourceExhausted,
            StaleToken => Code::Aborted,
            StoreUnavailable | ShuttingDown | CarrierUnavailable | HostError => Code::Unavailable,
            _ => Code::FailedPrecondition,
        };
        let passes = matches!(code, Code::ResourceExhausted | Code::Unavailable)
            && reason.severity() == Severity::Passing;
        let pause = Duration::from_secs(if reason == TooManyUploads { 1 } else { 5 });
        let retry_after = passes.then_some(pause);
        relay_service::status(code, reason.code(), detail, reason.remedy(), retry_after)
    }
}
