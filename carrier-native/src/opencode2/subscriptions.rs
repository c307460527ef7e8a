//! The event stream of each session whose turn is being followed, kept from one call to the next.
//!
//! A new stream replays nothing, so a wait on one has to begin with a read. Each read holds up the
//! turn itself, since the server has one thread.

use std::{collections::HashMap, sync::Mutex};

use relay_opencode::Events;
use relay_service::lock;

#[derive(Default)]
pub struct Subscriptions(Mutex<HashMap<String, Subscription>>);

pub struct Subscription {
    pub events: Events,
    /// Of the last read, if there was one. The stream has every change since.
    pub cursor: Option<String>,
}

impl Subscriptions {
    pub fn keep(&self, session: &str, subscription: Subscription) {
        if !subscription.events.has_ended() {
            lock(&self.0).insert(session.to_owned(), subscription);
        }
    }

    pub fn take(&self, session: &str) -> Option<Subscription> {
        lock(&self.0).remove(session)
    }
}
