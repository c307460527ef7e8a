//! Tells waiters that something has changed and, where that is at hand, what it has become.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Arc, Mutex},
};

use tokio::sync::watch;

use crate::lock;

pub struct Notifier<K, V = ()>(Arc<Notices<K, V>>);

type Notices<K, V> = Mutex<HashMap<K, watch::Sender<Notice<V>>>>;

struct Notice<V> {
    /// Counted, so that a value shown later cannot hide a change that has to be read.
    posts: u64,
    shown: Option<V>,
}

/// Hears of every change after the moment it was made.
pub struct Subscription<K: Eq + Hash, V> {
    notifier: Arc<Notices<K, V>>,
    key: K,
    notices: Option<watch::Receiver<Notice<V>>>,
    posts: u64,
}

impl<K, V> Default for Notifier<K, V> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<K: Clone + Eq + Hash, V> Notifier<K, V> {
    pub fn subscribe(&self, key: &K) -> Subscription<K, V> {
        let mut notifier = lock(&self.0);
        let blank = || watch::Sender::new(Notice { posts: 0, shown: None });
        let notices = notifier.entry(key.clone()).or_insert_with(blank).subscribe();
        let posts = notices.borrow().posts;
        Subscription { notifier: self.0.clone(), key: key.clone(), notices: Some(notices), posts }
    }

    pub fn watched(&self) -> Vec<K> {
        lock(&self.0).keys().cloned().collect()
    }

    /// Sends the waiters to the store.
    pub fn post(&self, key: &K) {
        if let Some(notices) = lock(&self.0).get(key) {
            notices.send_modify(|notice| notice.posts += 1);
        }
    }

    /// Hands the waiters what has just been stored.
    pub fn show(&self, key: &K, value: V) {
        if let Some(notices) = lock(&self.0).get(key) {
            notices.send_modify(|notice| notice.shown = Some(value));
        }
    }
}

impl<K: Eq + Hash, V: Clone> Subscription<K, V> {
    /// The value last shown, or `None` if the store has to be read.
    pub async fn changed(&mut self) -> Option<V> {
        let notices = self.notices.as_mut()?;
        // The sender stays in the map for as long as any subscription lasts.
        let _ = notices.changed().await;
        let notice = notices.borrow_and_update();
        let posted = std::mem::replace(&mut self.posts, notice.posts) != notice.posts;
        notice.shown.clone().filter(|_| !posted)
    }
}

impl<K: Eq + Hash, V> Drop for Subscription<K, V> {
    fn drop(&mut self) {
        let mut notifier = lock(&self.notifier);
        // Given up under the lock, so that of two that leave together one sees itself last.
        self.notices = None;
        if notifier.get(&self.key).is_some_and(watch::Sender::is_closed) {
            notifier.remove(&self.key);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_value_shown_later_does_not_hide_a_post() {
        let notifier = Notifier::<&str, u8>::default();
        let mut waiter = notifier.subscribe(&"a");
        notifier.show(&"a", 1);
        assert_eq!(waiter.changed().await, Some(1));
        notifier.post(&"a");
        notifier.show(&"a", 2);
        assert_eq!(waiter.changed().await, None);
        notifier.show(&"a", 3);
        assert_eq!(waiter.changed().await, Some(3));
        drop(waiter);
        assert!(notifier.watched().is_empty());
    }
}
