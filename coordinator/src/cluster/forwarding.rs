//! Asking things of a lane whose owner may be any coordinator, this one included.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use relay_rules::{Exchange, Key, Lock, Target};
use relay_storage::{Store, postgres::Forwarded};

use super::{Cluster, Hint, pause};
use crate::{Core, StoreError, lanes::Action, lock, refusal::Result};

const FIRST_LOOK: Duration = Duration::from_millis(10);

impl Cluster {
    /// Returns once the owner has carried it out and stored the outcome. If the owner is lost
    /// before that, the next one does it, also when this call has been dropped.
    pub async fn act(&self, exchange: &Exchange, action: Action) -> Result<()> {
        let number = self.database.forward(exchange.target(), &(exchange.key(), action)).await?;
        self.due.forwarded.notify_one();
        self.hint(Hint::Forwarded);
        let mut gap = FIRST_LOOK;
        while self.database.is_pending(number).await? {
            tokio::time::sleep(gap).await;
            gap = self.beat.min(gap * 3 / 2);
        }
        Ok(())
    }

    pub async fn diagnose(&self, target: &Target) -> Result<Option<Lock>> {
        Ok(Lock::among(self.database.unfinished(target, 0).await?.iter()))
    }
}

impl Core {
    pub(super) async fn poll_forwarded(self: &Arc<Self>, cluster: &Cluster) {
        while !self.stopping.is_cancelled() {
            if self.collect_forwarded().await.is_err() {
                cluster.unsure.store(true, Relaxed);
            }
            pause(cluster.beat, &cluster.due.forwarded).await;
        }
    }

    /// To be called before lanes are taken up, or one could send what has been cancelled.
    pub(crate) async fn collect_forwarded(self: &Arc<Self>) -> Result<(), StoreError> {
        let Some(cluster) = &self.cluster else { return Ok(()) };
        let mut all = cluster.database.collect().await?;
        all.sort_by_key(|forwarded: &Forwarded<(Key, Action)>| forwarded.action.is_none());
        all.into_iter().for_each(|forwarded| self.deliver(cluster, forwarded));
        Ok(())
    }

    fn deliver(self: &Arc<Self>, cluster: &Cluster, forwarded: Forwarded<(Key, Action)>) {
        let Forwarded { number, target, action } = forwarded;
        let Some((key, action)) = action else { return self.wake_lane(&target) };
        if !lock(&cluster.being_done).insert(number) {
            return;
        }
        let (core, done) = (self.clone(), self.order(&target, key, action));
        self.tasks.spawn(async move {
            let Some(cluster) = &core.cluster else { return };
            // Every action can be repeated, so one that fails is left for the next delivery.
            if done.await.is_ok() {
                let _ = cluster.database.discard(number).await;
            }
            lock(&cluster.being_done).remove(&number);
        });
    }
}
