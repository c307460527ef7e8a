//! Claude Code sessions.
//!
//! Claude Code has no server and no lock. A session is a [`transcript`] file, and any number of
//! processes may have it open; the [`registry`] says which do. An open session is sent to through
//! its process's [`inbox`] socket, and a closed one by a [`headless`] run. Either way, all that is
//! known of the turn is read from the transcript, so it outlives the carrier.

mod activity;
mod attach;
mod changes;
mod descriptor;
mod environment;
#[cfg(feature = "fuzz")]
pub mod fuzz;
mod headless;
mod inbox;
mod kept;
mod launch;
mod live;
mod observe;
mod post;
mod registry;
mod resume;
mod session;
mod shared;
#[cfg(test)]
mod tests;
mod transcript;
mod turn;
mod verdict;
mod visitor;
mod way;

use std::{
    collections::HashMap,
    io,
    path::PathBuf,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use futures_util::future::join_all;
use relay_carrier::{Action, Host, Live, Record, Spelling};
use relay_private_server::PrivateServer;
use relay_proto::carrier::{
    Cleanup, Fate, FollowRequest, Observation, ObserveRequest, Obstacle, Route,
};
use relay_service::{Error, Settings, lock};

pub use self::descriptor::Claude;
use self::{
    changes::Changes,
    environment::Program,
    launch::Grant,
    session::Session,
    shared::Shared,
    way::{Attempt, Way},
};
use crate::{Tested, conversation_id, unavailable};

const KIND: &str = "claude";
const TESTED: Tested = Tested { host: "Claude Code", oldest: "2.1.358", newest: "2.1.358" };

/// How long what was read of a transcript is kept after its last use.
const KEPT_FOR: Duration = Duration::from_secs(900);

/// Carries messages to `claude:<session id>` targets.
pub struct ClaudeHost {
    home: PathBuf,
    program: Program,
    changes: Arc<Changes>,
    sessions: Mutex<HashMap<String, (Shared, Instant)>>,
}

impl ClaudeHost {
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        Ok(Self {
            home: settings.home().path().to_owned(),
            program: Program::new(settings)?,
            changes: Arc::default(),
            sessions: Mutex::default(),
        })
    }

    async fn session(&self, target: &str) -> Result<Shared, Obstacle> {
        // The id becomes part of paths and of a command line.
        let id = conversation_id(target);
        if self.resolve(target) != Spelling::Of(target.to_owned()) {
            return Err(session::not_found());
        }
        let config = self.program.config_folder().await?;
        let mut sessions = lock(&self.sessions);
        sessions.retain(|_, (it, used)| it.is_in_use() || used.elapsed() < KEPT_FOR);
        let (session, used) = sessions.entry(id.to_owned()).or_insert_with(|| {
            let session = Session::new(id, &config, &self.home, self.changes.clone());
            (Shared::new(session), Instant::now())
        });
        *used = Instant::now();
        Ok(session.clone())
    }

    /// An error means that nothing was given to Claude Code.
    async fn send(
        &self,
        session: &Shared,
        action: &Action,
        record: &Record,
    ) -> Result<Fate, Obstacle> {
        let attempt = Attempt::of(action)?;
        match attempt.way(session).await? {
            Way::AlreadyThere => Ok(Fate::acknowledged("the transcript already has this attempt")),
            Way::Inbox(process) => {
                post::send(session, &self.home, &attempt, &process, record).await
            }
            Way::Headless => {
                resume::send(session, &self.home, &self.program, &attempt, record).await
            }
        }
    }
}

#[async_trait::async_trait]
impl Host for ClaudeHost {
    fn routes(&self) -> Vec<Route> {
        let how_to_open =
            "go to the terminal that has it open, or else run `relay attach {binding}`".into();
        vec![Route {
            may_frame: true,
            how_to_open,
            options: Grant::offered(),
            ..crate::route(KIND)
        }]
    }

    fn resolve(&self, spelling: &str) -> Spelling {
        spelling.strip_prefix("claude:").map_or(Spelling::Unknown, |id| Spelling::of_uuid(KIND, id))
    }

    async fn observe(&self, request: ObserveRequest) -> Observation {
        let watch = async { observe::watch(&self.session(&request.target).await?, request).await };
        watch.await.unwrap_or_else(Observation::from)
    }

    async fn submit(&self, action: Action) -> Fate {
        self.prepare_and_submit(action, &Record::already_written()).await
    }

    async fn prepare_and_submit(&self, action: Action, record: &Record) -> Fate {
        let send = async { self.send(&self.session(&action.target).await?, &action, record).await };
        send.await.unwrap_or_else(|obstacle| {
            Fate::not_accepted(obstacle, "Claude Code was given nothing")
        })
    }

    async fn follow(&self, request: FollowRequest, live: Arc<Live>) {
        if !request.message_id.is_empty()
            && let Ok(session) = self.session(&request.target).await
        {
            live::follow(&session, &request.message_id, live).await;
        }
    }

    async fn tidy(&self) {
        let follow = async |server: PrivateServer| {
            let id = headless::session_of(&server).filter(|_| server.log().exists())?;
            self.session(&format!("{KIND}:{id}")).await.ok()?.follow_run().await;
            Some(())
        };
        join_all(PrivateServer::all(&self.home).map(follow)).await;
    }

    async fn release(&self, target: &str) -> Cleanup {
        let tidy = async { self.session(target).await?.with(Session::release).await };
        if let Err(obstacle) = tidy.await {
            tracing::debug!(conversation = target, obstacle.detail, "nothing to tidy");
        }
        let proof = "Claude Code has no lock, and a headless run ends by itself with its turn";
        Cleanup { released: true, proof: proof.into() }
    }
}

/// Makes an obstacle of an error in doing `what`.
fn cannot(what: &str) -> impl FnOnce(io::Error) -> Obstacle {
    move |cause| unavailable(format!("cannot {what}: {cause}"))
}
