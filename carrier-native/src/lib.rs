//! Carries messages through the hosts' own APIs. Each host is a module that implements [`Host`] for
//! its own kind of target; [`NativeHost`] only picks among them. The host route, in [`agent`], is
//! a second carrier that runs beside this one.

pub mod agent;
mod boundary;
mod codex;
mod opencode;
pub mod version;

use std::sync::{Mutex, MutexGuard, PoisonError};

use relay_carrier::{Action, Host};
pub use relay_private_server::end_private_servers;
use relay_proto::carrier::{
    Cleanup, Fate, Observation, ObserveRequest, Obstacle, ObstacleCode, Route,
};
use relay_service::{Error, Settings};

const HOW_TO_OPEN: &str = "run `relay attach {binding}`";

/// Every host that is reached through an API of its own.
pub struct NativeHost {
    hosts: Vec<Box<dyn Host>>,
}

impl NativeHost {
    /// Checks the settings. Nothing is started or connected to before it is needed.
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        let codex = Box::new(codex::CodexHost::new(settings)?);
        Ok(Self { hosts: vec![codex, Box::new(opencode::OpenCodeHost::new(settings)?)] })
    }

    fn host(&self, target: &str) -> Result<&dyn Host, Obstacle> {
        let kind = target.split_once(':').map_or(target, |(kind, _)| kind);
        let serves = |host: &&dyn Host| host.routes().iter().any(|route| route.target_kind == kind);
        self.hosts.iter().map(Box::as_ref).find(serves).ok_or_else(|| {
            Obstacle::new(ObstacleCode::Incapable, format!("no native host has {kind} targets"))
        })
    }
}

#[async_trait::async_trait]
impl Host for NativeHost {
    fn routes(&self) -> Vec<Route> {
        self.hosts.iter().flat_map(|host| host.routes()).collect()
    }

    async fn observe(&self, request: ObserveRequest) -> Observation {
        match self.host(&request.target) {
            Ok(host) => host.observe(request).await,
            Err(obstacle) => obstacle.into(),
        }
    }

    async fn submit(&self, action: Action) -> Fate {
        match self.host(&action.target) {
            Ok(host) => host.submit(action).await,
            Err(obstacle) => Fate::not_accepted(obstacle, "no host was called"),
        }
    }

    async fn release(&self, target: &str) -> Cleanup {
        match self.host(target) {
            Ok(host) => host.release(target).await,
            Err(obstacle) => Cleanup { released: true, proof: obstacle.detail },
        }
    }
}

/// The host's own id for a target: what follows its kind.
fn conversation_id(target: &str) -> &str {
    target.split_once(':').map_or(target, |(_, id)| id)
}

/// A panic cannot leave our maps half changed, so poisoning means nothing.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
