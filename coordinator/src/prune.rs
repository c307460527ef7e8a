//! Deleting old exchanges' text from every place where the coordinator keeps it.

use std::{sync::Arc, time::Duration};

use relay_rules::{Key, Reason, Schedule, Time};
use relay_storage::Erasure;

use crate::{
    Core, StoreError,
    cluster::Hint,
    refusal::{Refusal, Result},
};

/// A batch needs room in the store before its files give some back, so the first ones are small.
const FIRST_BATCH: usize = 4;
const BATCH: usize = 500;
const RESERVE_INTERVAL: Duration = Duration::from_secs(60);

impl Core {
    /// Fills the reserve again once a full disk has room.
    pub(crate) async fn keep_reserve(&self) {
        loop {
            tokio::time::sleep(RESERVE_INTERVAL).await;
            self.reserve.lock().await.fill();
        }
    }

    /// Prunes the exchanges that finished by `until`, and counts them.
    ///
    /// No step depends on what this call has pruned, so it also finishes a prune that was cut short.
    pub(crate) async fn prune(self: &Arc<Self>, until: Time) -> Result<(u64, Erasure)> {
        let reserve = self.reserve.lock().await;
        reserve.release();
        let pruned = self.delete_and_erase(until).await;
        reserve.fill();
        self.hint(|| Hint::Pruned);
        pruned
    }

    async fn delete_and_erase(self: &Arc<Self>, until: Time) -> Result<(u64, Erasure)> {
        let pruned = self.prune_exchanges(until).await?;
        for schedule in self.store.schedules().await? {
            self.prune_reports(&schedule, until).await?;
        }
        let erase = async {
            self.evidence.retry_removals().await?;
            relay_storage::location::remove_moved_store(self.settings.home())?;
            self.store.erase_deleted().await
        };
        Ok((pruned, erase.await.map_err(|cause| not_erased(pruned, &cause))?))
    }

    async fn prune_exchanges(&self, until: Time) -> Result<u64> {
        let mut pruned = 0;
        while !self.stopping.is_cancelled() {
            let batch = self.store.prune(until, pruned.clamp(FIRST_BATCH, BATCH)).await?;
            if batch.is_empty() {
                return Ok(pruned as u64);
            }
            pruned += batch.len();
            for exchange in batch {
                // Files that are still being written would come back after their removal.
                if self.evidence.is_finishing(exchange.key()) {
                    self.existing(exchange.key()).await?;
                }
                self.evidence.remove(&exchange).await;
            }
        }
        Err(Reason::ShuttingDown.into())
    }

    async fn prune_reports(self: &Arc<Self>, schedule: &Schedule, until: Time) -> Result<()> {
        let mut ids = Vec::new();
        for checkpoint in schedule.checkpoints.iter().filter(|it| !it.pruned) {
            let key = Key { caller: schedule.caller.clone(), id: checkpoint.exchange_id.clone() };
            if self.store.exchange(&key).await?.is_some_and(|exchange| exchange.pruned) {
                ids.push(key.id);
            }
        }
        let edit = |stored: Option<Schedule>| {
            let mut schedule = stored.ok_or(Reason::ScheduleNotFound)?;
            schedule.prune(&ids, until);
            Ok((schedule, ()))
        };
        match self.edit_schedule(&schedule.binding, None, edit).await {
            Ok((edited, ())) if !edited.is_done() => self.wake_schedule(&edited.binding),
            Err(refusal) if refusal.0.reason != Reason::ScheduleNotFound => return Err(refusal),
            _ => {}
        }
        Ok(())
    }
}

fn not_erased(pruned: u64, cause: &StoreError) -> Refusal {
    Refusal(Reason::NotErased.because(format!(
        "pruned text is still on the disk, as {cause}; exchanges pruned by this call: {pruned}"
    )))
}
