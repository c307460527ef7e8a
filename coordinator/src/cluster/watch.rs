//! Finding out what the others have changed, whether or not a hint told of it.

use std::{collections::HashMap, time::Duration};

use relay_rules::Key;
use relay_storage::location::remove_moved_store;

use super::pause;
use crate::{Core, StoreError};

const CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// Above the time in which a removal is synced, so that it is seldom repeated.
const REMOVAL_INTERVAL: Duration = Duration::from_secs(5);
const BATCH: usize = 500;

type Revisions = HashMap<Key, Option<u64>>;

impl Core {
    /// Wakes the open calls whose exchange or schedule has changed, and ends those of revoked tokens.
    pub(super) async fn check_on_waiters(&self) {
        let mut seen = HashMap::new();
        loop {
            pause(CHECK_INTERVAL.max(self.store.beat()), &self.cluster.due.check).await;
            let _ = self.access.confirm_those_calling().await;
            let schedules = &self.schedules.notifier;
            schedules.watched().iter().for_each(|binding| schedules.post(binding));
            seen = self.post_changes(seen).await.unwrap_or_default();
        }
    }

    async fn post_changes(&self, before: Revisions) -> Result<Revisions, StoreError> {
        let mut seen = HashMap::new();
        for keys in self.notifier.watched().chunks(BATCH) {
            for (key, revision) in keys.iter().zip(self.store.revisions(keys).await?) {
                if before.get(key) != Some(&revision) {
                    self.notifier.post(key);
                }
                seen.insert(key.clone(), revision);
            }
        }
        Ok(seen)
    }

    pub(super) async fn remove_pruned_files(&self) {
        let mut after = 0;
        loop {
            let batch = self.store.unremoved(after, BATCH).await.unwrap_or_default();
            after = batch.last().map_or(0, |last| last.sequence);
            if batch.is_empty() {
                tokio::time::sleep(REMOVAL_INTERVAL.max(self.store.beat())).await;
            } else if let Err(error) = remove_moved_store(self.settings.home()) {
                tracing::warn!("cannot remove the store that was moved: {error}");
            }
            for exchange in batch {
                self.evidence.remove(&exchange).await;
            }
        }
    }
}
