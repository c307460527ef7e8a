//! Asking things of a lane whose owner may be any coordinator, this one included.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use relay_rules::Exchange;
use relay_storage::Forwarded;
use serde_json::json;

use super::{Hint, pause};
use crate::{Core, StoreError, lanes::Action, lock, refusal::Result};

const FIRST_LOOK: Duration = Duration::from_millis(10);
const LONGEST_GAP: Duration = Duration::from_millis(500);

impl Core {
    /// Returns once the owner has carried it out and stored the outcome. If the owner is lost
    /// before that, the next one does it, also when this call has been dropped.
    pub(crate) async fn act(&self, exchange: &Exchange, action: Action) -> Result<()> {
        let number = self.store.forward(exchange.target(), json!((exchange.key(), action))).await?;
        self.cluster.due.forwarded.notify_one();
        self.hint(|| Hint::Forwarded);
        let mut gap = FIRST_LOOK;
        while self.store.is_pending(number).await? {
            pause(gap, &self.cluster.settled).await;
            gap = LONGEST_GAP.min(gap * 3 / 2);
        }
        Ok(())
    }

    pub(super) async fn poll_forwarded(self: &Arc<Self>) {
        while !self.stopping.is_cancelled() {
            if self.collect_forwarded().await.is_err() {
                self.cluster.unsure.store(true, Relaxed);
            }
            pause(self.store.beat(), &self.cluster.due.forwarded).await;
        }
    }

    /// To be called before lanes are taken up, or one could send what has been cancelled.
    pub(crate) async fn collect_forwarded(self: &Arc<Self>) -> Result<(), StoreError> {
        let mut all = self.store.collect().await?;
        all.sort_by_key(|forwarded| forwarded.action.is_none());
        for Forwarded { number, target, action } in all {
            let Some(action) = action else {
                self.wake_lane(&target);
                continue;
            };
            let (key, action) = serde_json::from_value(action)?;
            if lock(&self.cluster.being_done).insert(number) {
                let (core, done) = (self.clone(), self.order(&target, key, action));
                self.tasks.spawn(async move {
                    // Every action can be repeated, so it does no harm if this is lost.
                    let _ = core.store.settle(number, done.await.is_ok()).await;
                    lock(&core.cluster.being_done).remove(&number);
                    core.cluster.settled.notify_waiters();
                });
            }
        }
        Ok(())
    }
}
