//! The one shape of every gRPC error.

use std::time::Duration;

use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

/// A status with `ErrorInfo`, which holds `reason` in upper case and the remedy, and with
/// `RetryInfo` if the call is worth repeating after a while.
pub fn status(
    code: Code,
    reason: &str,
    message: impl Into<String>,
    remedy: &str,
    retry_after: Option<Duration>,
) -> Status {
    let metadata = [("remedy".to_owned(), remedy.to_owned())];
    let mut details =
        ErrorDetails::with_error_info(reason.to_uppercase(), relay_proto::ERROR_DOMAIN, metadata);
    if retry_after.is_some() {
        details.set_retry_info(retry_after);
    }
    Status::with_error_details(code, message, details)
}
