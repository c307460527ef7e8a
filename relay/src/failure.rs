//! The services' errors as a command reports them. Each already holds its remedy, on one line.

use relay_cli::Failure;
use relay_service::Error;

pub const HOME_IN_USE: &str = "home_in_use";

pub fn service(error: Error) -> Failure {
    let reason = match error {
        Error::Setting { .. } | Error::Address { .. } => "bad_setting",
        Error::HomeInUse { .. } => HOME_IN_USE,
        _ => "start_failed",
    };
    Failure::new(reason, error.to_string(), "")
}

pub fn carrier(error: relay_carrier::Error) -> Failure {
    match error {
        relay_carrier::Error::Service(error) => service(error),
        error => Failure::new("start_failed", error.to_string(), ""),
    }
}
