//! OpenCode sessions, through `opencode serve`.
//!
//! OpenCode has no lock to take and no notion of a turn. It accepts any prompt at any time, so
//! [`submit`] makes the checks that it does not, and [`turns`] works out from the stored messages
//! which belong together and how they ended.

mod attach;
mod descriptor;
mod dialogue;
mod interfaces;
mod items;
mod observe;
mod read;
mod submit;
mod turns;
mod verdict;

use relay_carrier::{Action, Host, Spelling};
use relay_opencode::{Error, Server};
use relay_proto::carrier::{
    Cleanup, Fate, Observation, ObserveRequest, Obstacle, ObstacleCode, Route,
};
use relay_service::Settings;
use sha2::{Digest, Sha256};

pub use self::descriptor::OpenCode;
use crate::Tested;

const KIND: &str = "opencode";
const TESTED: Tested = Tested { host: "OpenCode", oldest: "1.18.33", newest: "1.19.5" };

/// Carries messages to `opencode:<session id>` targets.
pub struct OpenCodeHost {
    server: Server,
    /// Stands for the server in what is stored with a prompt, without giving away a path.
    server_mark: String,
    stalls: read::Stalls,
}

impl OpenCodeHost {
    /// Contacts nothing: a private server starts when its first target is used.
    pub fn new(settings: &Settings) -> Result<Self, relay_service::Error> {
        let server = Server::new(settings)?;
        let server_mark = hex::encode(&Sha256::digest(server.name())[..8]);
        Ok(Self { server, server_mark, stalls: read::Stalls::default() })
    }
}

#[async_trait::async_trait]
impl Host for OpenCodeHost {
    fn routes(&self) -> Vec<Route> {
        vec![crate::route(KIND)]
    }

    fn resolve(&self, spelling: &str) -> Spelling {
        match spelling.strip_prefix("opencode:") {
            Some(id) if !id.starts_with("ses") => Spelling::Malformed,
            _ => Spelling::Unknown,
        }
    }

    async fn observe(&self, request: ObserveRequest) -> Observation {
        self.watch(&request).await.unwrap_or_else(|error| obstacle(&error).into())
    }

    async fn submit(&self, action: Action) -> Fate {
        let checked = self.check_and_post(&action).await;
        checked.unwrap_or_else(|error| Fate::not_accepted(obstacle(&error), submit::NOTHING_POSTED))
    }

    async fn release(&self, _target: &str) -> Cleanup {
        let proof = "OpenCode has no lock, and an event stream ends with the read that opened it";
        Cleanup { released: true, proof: proof.into() }
    }
}

fn obstacle(error: &Error) -> Obstacle {
    let code = match error {
        Error::Start { .. }
        | Error::NotServing { .. }
        | Error::Unreachable { .. }
        | Error::Broken { .. } => ObstacleCode::Unavailable,
        Error::Unauthorized => ObstacleCode::Denied,
        Error::NotFound => ObstacleCode::TargetNotFound,
        Error::TooOld { .. } | Error::TooNew { .. } => ObstacleCode::UnsupportedVersion,
        Error::Status(_) | Error::Unrecognised | Error::TooLarge { .. } => ObstacleCode::HostError,
    };
    Obstacle::new(code, error.to_string())
}
