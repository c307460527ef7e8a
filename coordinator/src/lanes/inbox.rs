//! The commands that wait for one lane. A channel would set aside a kilobyte for each lane.

use std::{collections::VecDeque, sync::Mutex};

use tokio::sync::Notify;

use super::Command;
use crate::lock;

/// Holds no more than the open calls and the exchanges that the limits allow.
#[derive(Default)]
pub struct Inbox {
    commands: Mutex<VecDeque<Command>>,
    arrived: Notify,
}

impl Inbox {
    pub(super) fn put(&self, command: Command) {
        lock(&self.commands).push_back(command);
        self.arrived.notify_one();
    }

    /// Loses no command if it is dropped.
    pub(super) async fn next(&self) -> Command {
        loop {
            if let Some(command) = lock(&self.commands).pop_front() {
                return command;
            }
            self.arrived.notified().await;
        }
    }

    pub(super) async fn until_filled(&self) {
        while self.len() == 0 {
            self.arrived.notified().await;
        }
    }

    pub(super) fn len(&self) -> usize {
        lock(&self.commands).len()
    }

    /// Leaves the oldest `count` unanswered.
    pub(super) fn discard(&self, count: usize) {
        let mut commands = lock(&self.commands);
        let count = count.min(commands.len());
        commands.drain(..count);
    }
}
