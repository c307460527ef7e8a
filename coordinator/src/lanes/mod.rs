//! One task for each target that has unfinished exchanges.

mod inbox;
mod perform;
mod runner;
mod step;
mod unloaded;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, Weak},
};

use relay_rules::{Key, Lock, Target};
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use self::inbox::Inbox;
use crate::{Core, lock, refusal::Result};

pub struct Lanes {
    /// An inbox lasts as long as its lane's task.
    inboxes: Mutex<HashMap<Target, Weak<Inbox>>>,
    /// With more lanes than this, those that only wait are unloaded.
    loaded_limit: usize,
}

enum Command {
    /// The store may hold new exchanges.
    Load,
    /// A route has opened for this target alone.
    Reroute,
    /// Answered once it has been carried out and its outcome is stored.
    Act(Box<(Key, Action)>, oneshot::Sender<()>),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Inspect,
    Cancel { abandon: bool },
    Recover { token: String },
}

impl Core {
    pub(crate) fn wake_lane(self: &Arc<Self>, target: &Target) {
        self.command(target, Command::Load);
    }

    pub(crate) fn reroute_lane(&self, target: &Target) {
        if let Some(inbox) = lock(&self.lanes.inboxes).get(target).and_then(Weak::upgrade) {
            inbox.put(Command::Reroute);
        }
    }

    /// Gives an action to this coordinator's own lane.
    pub(crate) fn order(
        self: &Arc<Self>,
        target: &Target,
        key: Key,
        action: Action,
    ) -> oneshot::Receiver<()> {
        let (done, answer) = oneshot::channel();
        self.command(target, Command::Act(Box::new((key, action)), done));
        answer
    }

    pub(crate) async fn diagnose(&self, target: &Target) -> Result<Option<Lock>> {
        Ok(Lock::among(self.store.unfinished(target, 0).await?.iter()))
    }

    fn command(self: &Arc<Self>, target: &Target, command: Command) {
        let mut lanes = lock(&self.lanes.inboxes);
        if let Some(inbox) = lanes.get(target).and_then(Weak::upgrade) {
            return inbox.put(command);
        }
        let inbox = Arc::new(Inbox::default());
        inbox.put(command);
        lanes.insert(target.clone(), Arc::downgrade(&inbox));
        self.tasks.spawn(runner::run(self.clone(), target.clone(), inbox));
    }
}

impl Lanes {
    pub fn new(loaded_limit: usize) -> Self {
        Self { inboxes: Mutex::default(), loaded_limit }
    }

    fn are_too_many(&self) -> bool {
        lock(&self.inboxes).len() > self.loaded_limit
    }

    pub fn runs(&self, target: &Target) -> bool {
        lock(&self.inboxes).get(target).is_some_and(|inbox| inbox.strong_count() > 0)
    }

    /// Lets a lane's task end, unless a command has just come in.
    fn retire(&self, target: &Target, inbox: &Inbox) -> bool {
        let mut lanes = lock(&self.inboxes);
        inbox.len() == 0 && lanes.remove(target).is_some()
    }
}
