//! Holding a thread: having it loaded in a server, which takes its writer lock, and being
//! subscribed to its events.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use relay_proto::carrier::{Cleanup, Obstacle, ObstacleCode, observe_request::Window};
use relay_service::{env_file::Variables, lock};
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::{
    sync::Mutex,
    time::{Instant, sleep},
};

use super::{
    environment::COMMAND_VARIABLES,
    error::{CallError, archived},
    history,
    rollout::Rollout,
    sandbox::{Displaced, Sandbox},
    server::{Kind, Server},
    watch::Watch,
    wire::{Batch, Status, Thread, Turn},
};
use crate::environment_failed;

/// How long to wait for something that Codex is about to do by itself, and how often to look.
const PATIENCE: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(5);

/// A load can take half a minute to fail, and some versions of Codex load nothing else meanwhile.
const TIME_BETWEEN_FAILED_LOADS: Duration = Duration::from_secs(300);

pub struct Hold {
    pub server: Server,
    pub watch: Arc<Watch>,
    thread: String,
    subscription: Mutex<Subscription>,
    displaced: Displaced,
    /// The thread was loaded and idle before we took it, so some other client has it open.
    was_open: OnceLock<bool>,
    /// What a load by this hold adds to the environment of the thread's commands.
    variables: std::sync::Mutex<Option<Variables>>,
}

#[derive(Default, PartialEq)]
enum Subscription {
    #[default]
    None,
    /// It lasts while the thread's count of unloads stays at this.
    Since(u64),
    /// The thread could not be loaded then.
    Failed(Instant, Obstacle),
    Released,
}

impl Hold {
    /// Takes nothing yet.
    pub fn new(server: Server, thread: &str, displaced: Displaced) -> Self {
        let watch = server.connection.watch(thread);
        let (subscription, was_open, variables) = Default::default();
        Self { server, watch, thread: thread.into(), subscription, displaced, was_open, variables }
    }

    /// Whether nobody has taken it, or is taking it.
    pub fn is_new(&self) -> bool {
        self.subscription.try_lock().is_ok_and(|it| *it == Subscription::None)
    }

    /// Subscribes if need be, and says whether we are subscribed. A thread with no turn yet cannot
    /// be subscribed to; its changes of status reach us all the same.
    pub async fn take(&self) -> Result<bool, Obstacle> {
        self.take_knowing(None).await
    }

    /// `known` is a read of the thread just made, and the count of unloads from before it.
    pub async fn take_knowing(&self, mut known: Option<(u64, Thread)>) -> Result<bool, Obstacle> {
        let mut subscription = self.subscription.lock().await;
        let deadline = Instant::now() + PATIENCE;
        // Read once only, since a load with the wrong sandbox overwrites the record.
        let mut sandbox = None;
        let mut has_failed = false;
        let displaced = lock(&self.displaced).get(&self.thread).cloned();
        loop {
            let unloads = self.watch.heard().unloads;
            match *subscription {
                Subscription::Since(since) if since == unloads => return Ok(true),
                Subscription::Released => return Ok(false),
                _ => {}
            }
            let thread = match known.take() {
                Some((then, thread)) if then == unloads => thread,
                _ => history::thread(&self.server.connection, &self.thread).await?,
            };
            self.was_open.get_or_init(|| thread.status == Status::Idle);
            if thread.is_archived() {
                return Err(archived());
            }
            if let Subscription::Failed(at, failure) = &*subscription
                && thread.status == Status::NotLoaded
                && at.elapsed() < TIME_BETWEEN_FAILED_LOADS
            {
                return Err(failure.clone());
            }
            // A loaded thread is joined as it is: overrides would make Codex restart it.
            if thread.status == Status::NotLoaded && sandbox.is_none() {
                let rollout = Rollout::open(&self.server.connection, &thread).await;
                sandbox = Some(match displaced.clone() {
                    Some(displaced) => displaced,
                    None => Sandbox::recorded(rollout).await?,
                });
            }
            let before = Rollout::local(&thread);
            match (self.resume(sandbox.as_ref()).await, &sandbox) {
                (Ok(_), None) if self.watch.heard().unloads != unloads => {
                    // It was unloaded under us, so that was a load after all. Do it properly.
                    self.unsubscribe().await?;
                    sandbox = Some(Sandbox::recorded(before).await?);
                }
                (Ok(resumed), sandbox) => {
                    if let Some(sandbox) = displaced.as_ref().or(sandbox.as_ref()) {
                        self.finish_loading(sandbox, &resumed).await?;
                    }
                    *subscription = Subscription::Since(unloads);
                }
                (Err(error), _)
                    if error.says("no rollout found") && thread.status == Status::Idle =>
                {
                    return Ok(false);
                }
                // Its first turn is just being stored, or it is just being unloaded.
                (Err(error), _)
                    if (error.says("no rollout found") || error.says("is closing"))
                        && Instant::now() < deadline =>
                {
                    sleep(PAUSE).await;
                }
                (Err(error), Some(_)) if self.is_failed_load(&error) => {
                    let was_slow = matches!(error, CallError::Unanswered(_))
                        || error.says("Failed to initialize session");
                    if was_slow || std::mem::replace(&mut has_failed, true) {
                        let failure = Obstacle::new(ObstacleCode::LoadFailed, error.to_string());
                        *subscription = Subscription::Failed(Instant::now(), failure.clone());
                        return Err(failure);
                    }
                }
                (Err(error), _) => return Err(error.into()),
            }
        }
    }

    /// Whether the fault lies with the thread or its project, and has no obstacle of its own.
    fn is_failed_load(&self, error: &CallError) -> bool {
        match error {
            CallError::Unanswered(_) => self.server.connection.is_open(),
            error => error.obstacle().code() == ObstacleCode::HostError,
        }
    }

    /// Has the next [`Hold::take`] subscribe again.
    pub async fn doubt_subscription(&self) {
        let mut subscription = self.subscription.lock().await;
        if matches!(*subscription, Subscription::Since(_)) {
            *subscription = Subscription::None;
        }
    }

    /// Sees to it that the next [`Hold::take`] loads the thread with these variables.
    ///
    /// Codex takes them only as it loads a thread, and ignores them in silence otherwise. So the
    /// thread must be seen to unload, which only our own server does at once.
    pub async fn set_environment(&self, variables: Option<Variables>) -> Result<(), Obstacle> {
        if variables.is_none() && lock(&self.variables).is_none() {
            return Ok(());
        }
        if self.server.kind != Kind::Private {
            let only = "only Relay's private server takes an environment file";
            return Err(environment_failed(format!(
                "{only}, and the thread is on {}",
                self.server.kind
            )));
        }
        let mut subscription = self.subscription.lock().await;
        *subscription = Subscription::None;
        self.unsubscribe().await?;
        let deadline = Instant::now() + PATIENCE;
        loop {
            match history::thread(&self.server.connection, &self.thread).await?.status {
                Status::NotLoaded => break,
                Status::Active { .. } if self.has_open_turn().await? => {
                    let busy = "a turn is running in the thread";
                    return Err(Obstacle::new(ObstacleCode::Busy, busy));
                }
                _ if Instant::now() > deadline => {
                    let detail = "Codex changes a thread's environment only as it loads it, and another \
                         client has it open. Close it there";
                    return Err(environment_failed(detail));
                }
                _ => sleep(PAUSE).await,
            }
        }
        *lock(&self.variables) = variables;
        Ok(())
    }

    async fn finish_loading(&self, sandbox: &Sandbox, resumed: &Value) -> Result<(), Obstacle> {
        if let Err(mismatch) = sandbox.confirm(resumed) {
            lock(&self.displaced).insert(self.thread.clone(), sandbox.clone());
            self.unsubscribe().await?;
            return Err(mismatch);
        }
        lock(&self.displaced).remove(&self.thread);
        self.let_queue_start().await;
        Ok(())
    }

    async fn resume(&self, sandbox: Option<&Sandbox>) -> Result<Value, CallError> {
        let mut params = json!({"threadId": self.thread, "excludeTurns": true});
        if let Some(sandbox) = sandbox {
            sandbox.restore(&mut params);
            if let Some(variables) = &*lock(&self.variables) {
                params["config"][COMMAND_VARIABLES] = json!(variables);
            }
        }
        self.server.connection.call("thread/resume", params).await
    }

    /// Loading a thread sets off the messages that its owner left queued. Until the first has
    /// started, the thread only looks idle.
    async fn let_queue_start(&self) {
        let deadline = Instant::now() + PATIENCE;
        let params = json!({"threadId": self.thread, "limit": 1});
        let list = || self.server.connection.call("thread/queue/list", params.clone());
        while list().await.is_ok_and(|queue: Batch<IgnoredAny>| !queue.data.is_empty())
            && self.watch.heard().running.is_none()
            && Instant::now() < deadline
        {
            sleep(PAUSE).await;
        }
    }

    async fn unsubscribe(&self) -> Result<Value, CallError> {
        self.server.connection.call("thread/unsubscribe", json!({"threadId": self.thread})).await
    }

    pub async fn release(&self) -> Cleanup {
        self.watch.end();
        let mut subscription = self.subscription.lock().await;
        *subscription = Subscription::Released;
        let (released, proof) = match self.give_back().await {
            Ok(outcome) => outcome,
            Err(_) if !self.server.connection.is_open() => {
                (true, "the connection has closed, and its subscription with it")
            }
            Err(error) => return Cleanup { released: false, proof: error.to_string() },
        };
        Cleanup { released, proof: format!("{}: {proof}", self.server.kind) }
    }

    async fn has_open_turn(&self) -> Result<bool, CallError> {
        let tail = history::tail(&self.server.connection, &self.thread, &Window::LastTurns(1));
        Ok(tail.await?.turns.last().is_some_and(Turn::is_open))
    }

    async fn give_back(&self) -> Result<(bool, &'static str), CallError> {
        // Relay answers no prompt, so one that is gone was answered by a person who has attached.
        let heard = self.watch.heard();
        let is_attended = heard.has_prompted && heard.prompts.text().is_none();
        // Unconditional, since a resume may have gone through after its caller hung up.
        if self.server.kind != Kind::Private || self.was_open.get() == Some(&true) || is_attended {
            // When to unload is someone else's choice: the server's owner's, or that of a person who
            // has attached. Whichever of the two calls Codex takes second is the read-back.
            let (one, other) = tokio::try_join!(self.unsubscribe(), self.unsubscribe())?;
            let is_free =
                |it: &Value| it["status"] == "notSubscribed" || it["status"] == "notLoaded";
            return Ok(match is_free(&one) || is_free(&other) {
                true => (true, "read back as not subscribed"),
                false => (false, "still subscribed"),
            });
        }
        self.unsubscribe().await?;
        let deadline = Instant::now() + PATIENCE;
        loop {
            match history::thread(&self.server.connection, &self.thread).await?.status {
                Status::NotLoaded => return Ok((true, "read back as unloaded, its lock free")),
                // A thread stays active for a moment after its turn is recorded as over.
                Status::Active { .. } if self.has_open_turn().await? => {
                    let proof = "unsubscribed; the lock is freed when the running turn ends";
                    return Ok((false, proof));
                }
                _ if Instant::now() > deadline => {
                    return Ok((false, "unsubscribed, but another client keeps the thread loaded"));
                }
                _ => sleep(PAUSE).await,
            }
        }
    }
}
