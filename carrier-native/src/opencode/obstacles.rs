//! What a failed call to OpenCode means for an exchange.

use relay_opencode::Error;
use relay_proto::carrier::{Obstacle, ObstacleCode};

pub fn obstacle(error: &Error) -> Obstacle {
    let code = match error {
        Error::Start { .. }
        | Error::NotServing { .. }
        | Error::Unreachable { .. }
        | Error::NoService { .. }
        | Error::Service { .. }
        | Error::Unguarded
        | Error::Broken { .. } => ObstacleCode::Unavailable,
        Error::Unauthorized => ObstacleCode::Denied,
        Error::NotFound => ObstacleCode::TargetNotFound,
        Error::TooOld { .. } | Error::TooNew { .. } | Error::OtherMajor { .. } => {
            ObstacleCode::UnsupportedVersion
        }
        Error::Status(_) | Error::Unrecognised | Error::TooLarge { .. } => ObstacleCode::HostError,
    };
    Obstacle::new(code, error.to_string())
}
