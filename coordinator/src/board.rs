//! Tells waiters that something has changed. They read what from the store.

use std::{collections::HashMap, hash::Hash, sync::Mutex};

use tokio::sync::watch;

use crate::lock;

pub struct Board<K>(Mutex<HashMap<K, watch::Sender<()>>>);

/// Hears of every change after the moment it was made.
pub struct Subscription<'a, K: Eq + Hash> {
    board: &'a Board<K>,
    key: K,
    changes: watch::Receiver<()>,
}

impl<K> Default for Board<K> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Clone + Eq + Hash> Board<K> {
    pub fn subscribe(&self, key: &K) -> Subscription<'_, K> {
        let changes = lock(&self.0).entry(key.clone()).or_default().subscribe();
        Subscription { board: self, key: key.clone(), changes }
    }

    pub fn watched(&self) -> Vec<K> {
        lock(&self.0).keys().cloned().collect()
    }

    pub fn post(&self, key: &K) {
        if let Some(changes) = lock(&self.0).get(key) {
            changes.send_replace(());
        }
    }
}

impl<K: Eq + Hash> Subscription<'_, K> {
    pub async fn changed(&mut self) {
        // The sender stays on the board for as long as any subscription lasts.
        let _ = self.changes.changed().await;
    }
}

impl<K: Eq + Hash> Drop for Subscription<'_, K> {
    fn drop(&mut self) {
        let mut board = lock(&self.board.0);
        // Given up under the lock, so that of two that leave together one sees itself last.
        self.changes = watch::channel(()).1;
        if board.get(&self.key).is_some_and(watch::Sender::is_closed) {
            board.remove(&self.key);
        }
    }
}
