//! OpenCode sessions. This folder has what both major versions share, and the reading and sending
//! of version 1. Those of version 2 are in [`crate::opencode2`].
//!
//! OpenCode 1 has no lock to take and no notion of a turn. It accepts any prompt at any time, so
//! [`submit`] makes the checks that it does not, and [`turns`] works out from the stored messages
//! which belong together and how they ended.

mod attach;
mod descriptor;
mod dialogue;
pub(crate) mod ending;
#[cfg(feature = "fuzz")]
pub mod fuzz;
pub(crate) mod interfaces;
pub(crate) mod items;
mod live;
pub(crate) mod naming;
pub(crate) mod observe;
pub(crate) mod obstacles;
pub(crate) mod placing;
mod read;
pub(crate) mod stalls;
mod submit;
pub(crate) mod tested;
mod turns;
mod verdict;

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
    time::Duration,
};

use relay_carrier::{Action, Host, Live, Record, Spelling};
use relay_opencode::{Connected, Error, Major, Server};
use relay_proto::carrier::{
    Cleanup, Fate, FollowRequest, Observation, ObserveRequest, Route, RouteOption,
};
use relay_service::{Settings, lock};

pub use self::descriptor::OpenCode;
use self::{
    naming::{KIND, short_digest},
    obstacles::obstacle,
    stalls::Stalls,
};
use crate::{conversation_id, opencode2};

/// How long live text waits before it subscribes again.
const RESUBSCRIBE: Duration = Duration::from_secs(1);

/// Carries messages to `opencode:<session id>` targets.
pub struct OpenCodeHost {
    server: Server,
    server_mark: String,
    stalls: Stalls,
    version_2: opencode2::Sender,
    /// The version of each target that is held, since a release comes without the options.
    held: Mutex<HashMap<String, Major>>,
}

impl OpenCodeHost {
    /// Contacts nothing: a private server starts when its first target is used.
    pub fn new(settings: &Settings) -> Result<Self, relay_service::Error> {
        let server = Server::new(settings)?;
        Ok(Self {
            server_mark: short_digest(server.name()),
            version_2: opencode2::Sender::new(settings.home().path(), &server),
            server,
            stalls: Stalls::default(),
            held: Mutex::default(),
        })
    }

    async fn try_observe(&self, request: &ObserveRequest) -> Result<Observation, Error> {
        let id = conversation_id(&request.target);
        let connected = match major_in(&request.options) {
            None if request.binding => self.server_with(id).await?,
            major => self.server.connect(Some(major.unwrap_or_default())).await?,
        };
        if request.hold {
            lock(&self.held).insert(request.target.clone(), connected.major());
        }
        let mut seen = match &connected {
            Connected::One(api) => self.watch(api, request).await?,
            Connected::Two(api) => {
                self.version_2.at(&self.server, api, id).observe(request).await?
            }
        };
        if request.binding {
            seen.pinned_options.insert(Major::OPTION.into(), connected.major().to_string());
        }
        Ok(seen)
    }

    /// The server for a new binding. The service of version 2 lacks the sessions that version 1
    /// has made since it copied them.
    async fn server_with(&self, id: &str) -> Result<Connected, Error> {
        let first = self.server.connect(None).await?;
        if first.service_pid().is_some() && matches!(first.open(id).await, Err(Error::NotFound)) {
            return Ok(self.server.connect(Some(Major::One)).await.unwrap_or(first));
        }
        Ok(first)
    }

    /// An error means that the post was never made.
    async fn try_submit(&self, action: &Action, record: &Record) -> Result<Fate, Error> {
        let major = major_in(&action.options).unwrap_or_default();
        lock(&self.held).insert(action.target.clone(), major);
        let id = conversation_id(&action.target);
        match self.server.connect_to_send(major).await? {
            Connected::One(api) => self.check_and_post(&api, action, record).await,
            Connected::Two(api) => {
                self.version_2.at(&self.server, &api, id).submit(action, record).await
            }
        }
    }

    /// Starts no server, since one that is not running has nothing to show.
    async fn try_follow(&self, request: &FollowRequest, live: &Live) -> Result<(), Error> {
        let (id, major) = (conversation_id(&request.target), major_in(&request.options));
        match self.server.running(major.unwrap_or_default()).await? {
            Some(Connected::One(api)) => live::follow(&api, id, live).await,
            Some(Connected::Two(api)) => opencode2::live::follow(&api, id, live).await,
            None => Ok(()),
        }
    }

    /// The server whose inbox may still hold a prompt for `target`.
    async fn server_to_clean(&self, target: &str) -> Result<Option<Connected>, Error> {
        let held = lock(&self.held).get(target).copied();
        match held {
            Some(Major::One) => Ok(None),
            Some(Major::Two) => self.server.connect(held).await.map(Some),
            // Not held since the carrier started, so no server is started for it.
            None => match self.server.persons().await {
                Ok(None) => self.server.private().await,
                found => Ok(found.unwrap_or_default()),
            },
        }
    }

    async fn try_release(&self, target: &str) -> Result<Cleanup, Error> {
        self.version_2.stop_following(conversation_id(target));
        if let Some(Connected::Two(api)) = self.server_to_clean(target).await? {
            return self.version_2.at(&self.server, &api, conversation_id(target)).release().await;
        }
        let proof = "OpenCode has no lock, and an event stream ends with the read that opened it";
        Ok(Cleanup { released: true, proof: proof.into() })
    }
}

#[async_trait::async_trait]
impl Host for OpenCodeHost {
    fn routes(&self) -> Vec<Route> {
        let values = Major::ALL.map(|major| major.to_string()).into();
        let options = vec![RouteOption { key: Major::OPTION.into(), values }];
        vec![Route { options, ..crate::route(KIND) }]
    }

    fn resolve(&self, spelling: &str) -> Spelling {
        match spelling.strip_prefix("opencode:") {
            Some(id) if !id.starts_with("ses") => Spelling::Malformed,
            _ => Spelling::Unknown,
        }
    }

    async fn observe(&self, request: ObserveRequest) -> Observation {
        self.try_observe(&request).await.unwrap_or_else(|error| obstacle(&error).into())
    }

    async fn submit(&self, action: Action) -> Fate {
        self.prepare_and_submit(action, &Record::already_written()).await
    }

    async fn prepare_and_submit(&self, action: Action, record: &Record) -> Fate {
        let fate = self.try_submit(&action, record).await;
        fate.unwrap_or_else(|error| placing::not_posted(obstacle(&error)))
    }

    async fn follow(&self, request: FollowRequest, live: Arc<Live>) {
        loop {
            // Whatever is wrong with the server, the lane's own reads report it.
            self.try_follow(&request, &live).await.ok();
            tokio::time::sleep(RESUBSCRIBE).await;
        }
    }

    async fn release(&self, target: &str) -> Cleanup {
        let cleanup = self.try_release(target).await.unwrap_or_else(|error| Cleanup {
            released: false,
            proof: format!("a prompt may be left in the session's inbox: {error}"),
        });
        if cleanup.released {
            lock(&self.held).remove(target);
        }
        cleanup
    }
}

/// A binding without one was made when there was only version 1.
fn major_in(options: &BTreeMap<String, String>) -> Option<Major> {
    let named = options.get(Major::OPTION)?;
    Major::ALL.into_iter().find(|major| major.to_string() == *named)
}
