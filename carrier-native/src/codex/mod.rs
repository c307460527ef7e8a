//! Codex threads, through `codex app-server`.

mod audit;
mod connection;
mod descriptor;
mod environment;
mod error;
mod failure;
#[cfg(feature = "fuzz")]
pub mod fuzz;
mod history;
mod hold;
pub(crate) mod item;
mod live;
mod observe;
mod options;
mod prompt;
mod rollout;
mod sandbox;
mod server;
mod snapshot;
mod submit;
mod turn;
mod watch;
mod wire;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use relay_carrier::{Action, Host, Live, Record, Spelling};
use relay_proto::{
    carrier::{
        Activity, Cleanup, Fate, FollowRequest, Observation, ObserveRequest, Obstacle,
        ObstacleCode, Route, observe_request::Window,
    },
    time::duration,
};
use relay_service::{Error, Settings, lock};
use tokio::time::{sleep, timeout};

pub use self::descriptor::Codex;
use self::{
    hold::Hold,
    observe::{observe, take_and_read},
    sandbox::Displaced,
    server::{Server, Servers},
    snapshot::{Events, View},
};
use crate::{Tested, conversation_id};

const KIND: &str = "codex";
const TESTED: Tested = Tested { host: "Codex", oldest: "0.169.0", newest: "0.177.3" };

/// Codex's own limit on one input.
const MOST_CHARACTERS: u64 = 1 << 20;

/// Codex drops the connection at a frame of over 16 MiB, and images go in Base64 beside the text.
const MOST_ATTACHED_BYTES: u64 = 8 << 20;

/// How often live text looks whether the thread is held again, as after a restart.
const LOOK_FOR_HOLD: Duration = Duration::from_millis(200);

const TIME_TO_READ_UNLOADED: Duration = Duration::from_secs(10);

pub struct CodexHost {
    servers: Servers,
    holds: Mutex<HashMap<String, Arc<Hold>>>,
    displaced: Displaced,
}

impl CodexHost {
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        Ok(Self {
            servers: Servers::new(settings)?,
            holds: Mutex::default(),
            displaced: Arc::default(),
        })
    }

    fn held(&self, thread: &str) -> Option<Arc<Hold>> {
        lock(&self.holds).get(thread).filter(|hold| hold.server.connection.is_open()).cloned()
    }

    /// The thread's hold, which keeps to one server until it is released or that server goes.
    async fn hold(&self, thread: &str, needs_environment: bool) -> Result<Arc<Hold>, Obstacle> {
        if let Some(hold) = self.held(thread) {
            return Ok(hold);
        }
        self.servers.check_daemon_is_not_restarting().await?;
        let server = match needs_environment {
            true => self.servers.choose_for_environment(thread).await?,
            false => self.servers.choose(thread).await?,
        };
        let mut holds = lock(&self.holds);
        holds.retain(|_, hold| hold.server.connection.is_open());
        let new = || Arc::new(Hold::new(server, thread, self.displaced.clone()));
        Ok(holds.entry(thread.into()).or_insert_with(new).clone())
    }

    async fn server(&self, thread: &str) -> Result<Server, Obstacle> {
        match self.held(thread) {
            Some(hold) => Ok(hold.server.clone()),
            None => self.servers.choose(thread).await,
        }
    }

    async fn read(&self, request: ObserveRequest) -> Result<Observation, Obstacle> {
        let thread = conversation_id(&request.target);
        let window = &request.window.unwrap_or(Window::LastTurns(1));
        if !request.hold {
            let server = self.server(thread).await?;
            let mut seen =
                observe(View { server: &server, id: thread, window, events: Events::None }, None)
                    .await?;
            if let Some(prompt) =
                self.held(thread).and_then(|hold| hold.watch.heard().prompts.text())
            {
                seen.set_activity(Activity::Paused);
                seen.pending_prompt = prompt;
            }
            return Ok(seen);
        }

        let mut hold = self.hold(thread, request.needs_environment).await?;
        let wait = request.wait.as_ref().and_then(duration).unwrap_or_default();
        hold.watch.gather_own_turn().await;
        hold.watch.wait(&request.cursor, wait).await;
        if !hold.server.connection.is_open() {
            hold = self.hold(thread, request.needs_environment).await?;
        }
        let (taken, early) = take_and_read(&hold, thread, window).await;
        let (events, obstacle) = match taken {
            Ok(true) => (Events::All(&hold.watch), None),
            Ok(false) if hold.watch.has_ended() => (Events::None, None),
            Ok(false) => (Events::StatusOnly(&hold.watch), None),
            Err(obstacle) => (Events::None, Some(obstacle)),
        };
        // What keeps us from holding a thread seldom keeps us from reading it.
        let seen = observe(View { server: &hold.server, id: thread, window, events }, early);
        let mut observation = match &obstacle {
            // Codex answers nothing about a thread for as long as it tries to load it.
            Some(failure) if failure.code() == ObstacleCode::LoadFailed => {
                timeout(TIME_TO_READ_UNLOADED, seen).await.map_err(|_| failure.clone())??
            }
            _ => seen.await?,
        };
        observation.obstacle = observation.obstacle.or(obstacle);
        Ok(observation)
    }
}

#[async_trait::async_trait]
impl Host for CodexHost {
    fn routes(&self) -> Vec<Route> {
        vec![Route {
            max_characters: MOST_CHARACTERS,
            max_attached_bytes: MOST_ATTACHED_BYTES,
            ..crate::route(KIND)
        }]
    }

    fn resolve(&self, spelling: &str) -> Spelling {
        spelling.strip_prefix("codex:").map_or(Spelling::Unknown, |id| Spelling::of_uuid(KIND, id))
    }

    async fn observe(&self, request: ObserveRequest) -> Observation {
        self.read(request).await.unwrap_or_else(Observation::from)
    }

    async fn submit(&self, action: Action) -> Fate {
        self.prepare_and_submit(action, &Record::already_written()).await
    }

    async fn prepare_and_submit(&self, action: Action, record: &Record) -> Fate {
        let thread = conversation_id(&action.target).to_owned();
        match self.hold(&thread, action.env_file.is_some()).await {
            Ok(hold) => submit::submit(&hold, &thread, action, record).await,
            Err(obstacle) => Fate::not_accepted(obstacle, submit::NOT_CALLED),
        }
    }

    async fn follow(&self, request: FollowRequest, live: Arc<Live>) {
        loop {
            // Only the connection that holds a thread is told its text.
            if let Some(watch) =
                self.held(conversation_id(&request.target)).map(|it| it.watch.clone())
            {
                watch.write_into(&live).await;
            }
            sleep(LOOK_FOR_HOLD).await;
        }
    }

    async fn release(&self, target: &str) -> Cleanup {
        let thread = conversation_id(target);
        let Some(hold) = self.held(thread) else {
            lock(&self.holds).remove(thread);
            let proof = "no open connection to Codex has subscribed to this thread".into();
            return Cleanup { released: true, proof };
        };
        // Still listed meanwhile, so that no new hold subscribes only to be unsubscribed by this.
        let cleanup = hold.release().await;
        lock(&self.holds).remove(thread);
        cleanup
    }
}
