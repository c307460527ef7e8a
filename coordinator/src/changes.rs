//! Tells those who watch whole lists what has changed, here or on another coordinator.

use relay_rules::Key;
use tokio::sync::broadcast;

/// A watcher that falls further behind than this lists again.
const KEPT: usize = 256;

#[derive(Clone)]
pub enum Change {
    Exchange(Key),
    /// A binding, or its schedule.
    Binding(String),
    /// More than can be named, as after a prune.
    Many,
}

pub struct Changes(broadcast::Sender<Change>);

impl Default for Changes {
    fn default() -> Self {
        Self(broadcast::Sender::new(KEPT))
    }
}

impl Changes {
    /// `change` is called only if someone watches.
    pub fn post(&self, change: impl FnOnce() -> Option<Change>) {
        if let Some(change) = (self.0.receiver_count() > 0).then(change).flatten() {
            let _ = self.0.send(change);
        }
    }

    pub fn subscribe(&self) -> broadcast::Receiver<Change> {
        self.0.subscribe()
    }
}
