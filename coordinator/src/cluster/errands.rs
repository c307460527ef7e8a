//! Asking things of a lane whose owner may be any coordinator, this one included.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use relay_rules::{Exchange, Key, Lock, Target};
use relay_storage::{Store, postgres::Letter};

use super::{Cluster, Hint, pause};
use crate::{Core, StoreError, lanes::Action, lock, refusal::Result};

const FIRST_LOOK: Duration = Duration::from_millis(10);

type Errand = (Key, Action);

impl Cluster {
    /// Returns once the owner has carried it out and stored the outcome. If the owner is lost
    /// before that, the next one does it, also when this call has been dropped.
    pub async fn act(&self, exchange: &Exchange, action: Action) -> Result<()> {
        let letter = self.database.post(exchange.target(), &(exchange.key(), action)).await?;
        self.due.mail.notify_one();
        self.hint(Hint::Mail);
        let mut gap = FIRST_LOOK;
        while self.database.is_pending(letter).await? {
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
    pub(super) async fn deliver_mail(self: &Arc<Self>, cluster: &Cluster) {
        while !self.stopping.is_cancelled() {
            if self.collect_mail().await.is_err() {
                cluster.unsure.store(true, Relaxed);
            }
            pause(cluster.beat, &cluster.due.mail).await;
        }
    }

    /// To be called before lanes are taken up, or one could send what has been cancelled.
    pub(crate) async fn collect_mail(self: &Arc<Self>) -> Result<(), StoreError> {
        let Some(cluster) = &self.cluster else { return Ok(()) };
        let mut letters = cluster.database.collect().await?;
        letters.sort_by_key(|letter: &Letter<Errand>| letter.errand.is_none());
        letters.into_iter().for_each(|letter| self.deliver(cluster, letter));
        Ok(())
    }

    fn deliver(self: &Arc<Self>, cluster: &Cluster, letter: Letter<Errand>) {
        let Letter { number, target, errand } = letter;
        let Some((key, action)) = errand else { return self.wake_lane(&target) };
        if !lock(&cluster.in_hand).insert(number) {
            return;
        }
        let (core, done) = (self.clone(), self.order(&target, key, action));
        self.tasks.spawn(async move {
            let Some(cluster) = &core.cluster else { return };
            // Every errand can be repeated, so one that fails is left for the next delivery.
            if done.await.is_ok() {
                let _ = cluster.database.discard(number).await;
            }
            lock(&cluster.in_hand).remove(&number);
        });
    }
}
