//! Carries messages through the hosts' own APIs. Each host is a folder with a [`Descriptor`] and a
//! [`Host`] for its own kind of target; [`NativeHost`] only picks among them. The host route, in
//! [`agent`], is a second carrier that runs beside this one.

pub mod agent;
mod boundary;
mod claude;
mod codex;
mod descriptor;
mod doctor;
mod images;
mod opencode;
mod opencode2;
mod private;
mod tool_line;
mod version;

/// Each host's readers, with no host behind them.
#[cfg(feature = "fuzz")]
pub mod fuzz {
    pub use crate::{
        agent::fuzz as agent, claude::fuzz as claude, codex::fuzz as codex,
        opencode::fuzz as opencode, opencode2::fuzz as opencode2,
    };
}

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

pub use descriptor::{Descriptor, RunningTurn};
use futures_util::future::join_all;
pub use private::Work;
use relay_carrier::{Action, Host, Live, Placement, Record, Spelling};
pub use relay_opencode::PRINT_ENV_FILE;
pub use relay_private_server::{IN_NEW_SESSION, PrivateSettings, Stopping, end_with_home};
use relay_proto::carrier::{
    Activity, Cleanup, Fate, FollowRequest, Observation, ObserveRequest, Obstacle, ObstacleCode,
    Route, observe_request::Window,
};
use relay_service::{Error, Settings, env_file};
pub use version::Tested;

/// A new host is a folder, and an entry here.
pub const HOSTS: &[&dyn Descriptor] = &[&codex::Codex, &claude::Claude, &opencode::OpenCode];

/// Every host that is reached through an API of its own.
pub struct NativeHost {
    hosts: Vec<(&'static dyn Descriptor, Box<dyn Host>)>,
    home: PathBuf,
}

impl NativeHost {
    /// Checks the settings. Nothing is started or connected to before it is needed.
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        let hosts = HOSTS.iter().map(|&host| Ok((host, host.open(settings)?)));
        Ok(Self {
            hosts: hosts.collect::<Result<_, _>>()?,
            home: settings.home().path().to_owned(),
        })
    }

    /// Keeps new turns waiting while `relay down` or `restart` deals with those that are running.
    fn stopping(&self, code: ObstacleCode) -> Option<Obstacle> {
        let detail = "Relay is stopping, and begins no turn until it is started again";
        Stopping::is_under_way(&self.home).then(|| Obstacle::new(code, detail))
    }

    fn admit(&self, action: &Action) -> Result<&dyn Host, Obstacle> {
        if let Placement::After(_) = action.placement
            && let Some(stopping) = self.stopping(ObstacleCode::Busy)
        {
            return Err(stopping);
        }
        if let Some(file) = &action.env_file {
            read_env_file(file)?;
            relay_private_server::note_env_file(&self.home, file).map_err(|cause| {
                environment_failed(format!("cannot note the file for redaction: {cause}"))
            })?;
        }
        Ok(self.host(&action.target)?.1)
    }

    fn host(&self, target: &str) -> Result<(&'static dyn Descriptor, &dyn Host), Obstacle> {
        let kind = target.split_once(':').map_or(target, |(kind, _)| kind);
        let found = self.hosts.iter().find(|(descriptor, _)| descriptor.info().kind == kind);
        found.map(|(descriptor, host)| (*descriptor, &**host)).ok_or_else(|| {
            Obstacle::new(ObstacleCode::Incapable, format!("no native host has {kind} targets"))
        })
    }
}

#[async_trait::async_trait]
impl Host for NativeHost {
    fn routes(&self) -> Vec<Route> {
        self.hosts.iter().flat_map(|(_, host)| host.routes()).collect()
    }

    fn resolve(&self, spelling: &str) -> Spelling {
        self.host(spelling).map_or(Spelling::Unknown, |(_, host)| host.resolve(spelling))
    }

    async fn observe(&self, request: ObserveRequest) -> Observation {
        let seeks_boundary = request.hold && matches!(request.window, Some(Window::LastTurns(_)));
        let (descriptor, mut seen) = match self.host(&request.target) {
            Ok((descriptor, host)) => (descriptor, host.observe(request).await),
            Err(obstacle) => return obstacle.into(),
        };
        if let Err(cause) = private::explain_interruptions(descriptor, &self.home, &mut seen.turns)
        {
            let detail = format!("cannot read which turns `relay down` ended: {cause}");
            return unavailable(detail).into();
        }
        if seeks_boundary
            && seen.activity() == Activity::Idle
            && let Some(stopping) = self.stopping(ObstacleCode::Unavailable)
        {
            seen.obstacle.get_or_insert(stopping);
            seen.cursor.clear();
        }
        seen
    }

    async fn submit(&self, action: Action) -> Fate {
        self.prepare_and_submit(action, &Record::already_written()).await
    }

    async fn prepare_and_submit(&self, action: Action, record: &Record) -> Fate {
        match record.check().await.and_then(|()| self.admit(&action)) {
            Ok(host) => host.prepare_and_submit(action, record).await,
            Err(obstacle) => Fate::not_accepted(obstacle, "no host was called"),
        }
    }

    async fn follow(&self, request: FollowRequest, live: Arc<Live>) {
        if let Ok((_, host)) = self.host(&request.target) {
            host.follow(request, live).await;
        }
    }

    async fn tidy(&self) {
        join_all(self.hosts.iter().map(|(_, host)| host.tidy())).await;
    }

    async fn release(&self, target: &str) -> Cleanup {
        match self.host(target) {
            Ok((_, host)) => host.release(target).await,
            Err(obstacle) => Cleanup { released: true, proof: obstacle.detail },
        }
    }
}

/// What every host with an API of its own can do.
fn route(kind: &str) -> Route {
    Route {
        target_kind: kind.into(),
        can_observe: true,
        can_send: true,
        can_steer: true,
        cost: 1,
        gets_events: true,
        stores_attempt_id: true,
        takes_env_file: true,
        attachment_types: relay_attachment::IMAGE_TYPES.map(String::from).into(),
        how_to_open: "run `relay attach {binding}`".into(),
        ..Route::default()
    }
}

fn unavailable(detail: impl Into<String>) -> Obstacle {
    Obstacle::new(ObstacleCode::Unavailable, detail)
}

fn read_env_file(file: &Path) -> Result<env_file::Variables, Obstacle> {
    env_file::read(file).map_err(environment_failed)
}

fn environment_failed(cause: impl ToString) -> Obstacle {
    Obstacle::new(ObstacleCode::EnvironmentFailed, cause.to_string())
}

/// The host's own id for a target: what follows its kind.
fn conversation_id(target: &str) -> &str {
    target.split_once(':').map_or(target, |(_, id)| id)
}
