//! Hints, gathered and sent apart from the writes that they tell of. Losing one costs only time.

use std::{mem, sync::atomic::Ordering::Relaxed, time::Duration};

use relay_rules::Key;
use serde::{Deserialize, Serialize};

use crate::{Core, STORE_RETRY, StoreError, changes::Change, lock};

/// The least time between two notifications.
const GATHERING: Duration = Duration::from_millis(10);
const MOST_WAITING: usize = 10_000;

#[derive(PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hint {
    Exchange(Key),
    Schedule(String),
    Binding(String),
    Pruned,
    /// Something was forwarded to some lane's owner.
    Forwarded,
    /// A coordinator has come, gone, or has something new to show.
    Presence,
    /// A token was revoked.
    Callers,
}

impl Hint {
    fn change(&self) -> Option<Change> {
        match self {
            Self::Exchange(key) => Some(Change::Exchange(key.clone())),
            Self::Schedule(name) | Self::Binding(name) => Some(Change::Binding(name.clone())),
            Self::Pruned => Some(Change::Many),
            Self::Forwarded | Self::Presence | Self::Callers => None,
        }
    }
}

impl Core {
    /// Tells those who watch lists here, and the other coordinators, if there are any.
    pub(crate) fn hint(&self, hint: impl Fn() -> Hint) {
        self.changes.post(|| hint().change());
        let mut outbox = lock(&self.cluster.outbox);
        if self.cluster.has_peers.load(Relaxed) && outbox.len() < MOST_WAITING {
            outbox.insert(hint());
            self.cluster.due.hints.notify_one();
        }
    }

    pub(super) async fn send_hints(&self) {
        loop {
            self.cluster.due.hints.notified().await;
            let _ = self.flush_hints().await;
            tokio::time::sleep(GATHERING).await;
        }
    }

    pub(super) async fn flush_hints(&self) -> Result<(), StoreError> {
        let hints = mem::take(&mut *lock(&self.cluster.outbox));
        if hints.is_empty() {
            return Ok(());
        }
        self.store.hint(hints.iter().map(|hint| serde_json::json!(hint)).collect()).await
    }

    /// Shows the others an agent's offer without waiting for the next renewal.
    pub(crate) async fn share_offers(&self) {
        if self.renew().await.is_ok() {
            self.hint(|| Hint::Presence);
        }
    }

    pub(super) async fn hear_hints(&self) {
        let hear = |hint| {
            let Ok(hint) = serde_json::from_value::<Hint>(hint) else { return };
            self.changes.post(|| hint.change());
            match hint {
                Hint::Exchange(key) => self.notifier.post(&key),
                Hint::Schedule(binding) => self.schedules.notifier.post(&binding),
                Hint::Forwarded => self.cluster.due.forwarded.notify_one(),
                Hint::Presence => self.cluster.due.renewal.notify_one(),
                Hint::Callers => self.cluster.due.check.notify_one(),
                Hint::Binding(_) | Hint::Pruned => {}
            }
        };
        loop {
            if let Err(error) = self.store.listen(&hear).await {
                tracing::debug!("cannot listen for hints: {error}");
            }
            tokio::time::sleep(STORE_RETRY).await;
        }
    }
}
