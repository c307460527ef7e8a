//! Joining, holding the lease, and taking over from those who have lost theirs.

use std::{
    collections::BTreeMap,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use relay_rules::Target;
use relay_storage::{
    Work,
    location::{self, Error},
};
use serde::{Deserialize, Serialize};

use super::{Hint, pause};
use crate::{Core, StoreError, carriers::agents::Tools};

/// Lanes are claimed a batch at a time, so that the surviving coordinators split a dead one's.
const TAKEOVER_BATCH: usize = 256;
/// A statement that was given up on may still take effect, long after its failure was made good.
const AUDIT_INTERVAL: Duration = Duration::from_secs(60);
const LEAVING: Duration = Duration::from_secs(2);

/// What a coordinator knows that the others need.
#[derive(Serialize, Deserialize)]
struct Presence {
    /// Each carrier's journal, by the carrier's name.
    journals: BTreeMap<String, String>,
    /// What agents have offered to it on the host route.
    offers: Vec<(Target, Tools)>,
}

impl Core {
    /// Refuses to work beside coordinators to which a carrier's name means another carrier.
    pub(crate) async fn join_peers(&self) -> Result<(), Error> {
        self.carriers.ask_at_start().await;
        let dispute =
            self.renew().await.map_err(|cause| location::failed(&self.settings, cause))?;
        if let Some(problem) = dispute {
            self.leave().await;
            return Err(self.settings.invalid("carriers", problem).into());
        }
        self.hint(|| Hint::Presence);
        Ok(())
    }

    /// Returns only with the reason why this coordinator must stop.
    pub(super) async fn hold_lease(self: &Arc<Self>) -> StoreError {
        let (mut reported, mut audited) = (None, Instant::now());
        loop {
            let beat = async {
                let dispute = self.renew().await?;
                if !self.stopping.is_cancelled() {
                    self.find_work(&mut audited).await?;
                }
                Ok(dispute)
            };
            let trouble = match beat.await {
                Ok(dispute) => dispute,
                Err(fatal @ (StoreError::InUse | StoreError::NewerFormat(_))) => return fatal,
                Err(error) => {
                    self.cluster.unsure.store(true, Relaxed);
                    Some(format!("cannot renew the lease: {error}"))
                }
            };
            match &trouble {
                _ if trouble == reported => {}
                Some(trouble) => tracing::warn!("{trouble}"),
                None => tracing::info!("the lease is held and all is in order again"),
            }
            reported = trouble;
            pause(self.store.beat(), &self.cluster.due.renewal).await;
        }
    }

    /// Returns what is wrong with the carriers' names, if anything is.
    pub(super) async fn renew(&self) -> Result<Option<String>, StoreError> {
        let mine =
            Presence { journals: self.carriers.journals(), offers: self.carriers.offers.all() };
        let peers = self.store.renew(serde_json::json!(mine)).await?.into_iter();
        let peers: Vec<Presence> = peers.filter_map(|it| serde_json::from_value(it).ok()).collect();
        self.cluster.has_peers.store(!peers.is_empty(), Relaxed);
        let offers = peers.iter().flat_map(|peer| peer.offers.iter().cloned());
        self.carriers.offers.hear_of(offers.collect()).iter().for_each(|it| self.reroute_lane(it));
        let differs = |(name, journal): &(&String, &String)| {
            mine.journals.get(*name).is_some_and(|own| own != *journal)
        };
        Ok(peers.iter().flat_map(|peer| &peer.journals).find(differs).map(|(name, _)| {
            format!(
                "carrier {name} has another journal here than at another coordinator; run each \
                 carrier once, with `relay serve`, and give all coordinators the same list"
            )
        }))
    }

    async fn find_work(self: &Arc<Self>, audited: &mut Instant) -> Result<(), StoreError> {
        let mut work = self.store.take_over(TAKEOVER_BATCH).await?;
        if work.len() >= TAKEOVER_BATCH {
            self.cluster.due.renewal.notify_one();
        }
        let unsure = self.cluster.unsure.swap(false, Relaxed);
        if unsure || audited.elapsed() > AUDIT_INTERVAL {
            let running = |it: &Work| matches!(it, Work::Lane(target) if self.lanes.runs(target));
            let owned = self.store.owned().await?;
            work.extend(owned.into_iter().filter(|it| unsure || !running(it)));
            *audited = Instant::now();
        }
        if !work.is_empty() {
            self.collect_forwarded().await?;
        }
        for work in work {
            match work {
                Work::Lane(target) => self.wake_lane(&target),
                Work::Schedule(binding) => self.wake_schedule(&binding),
            }
        }
        Ok(())
    }

    /// If this fails, the others only have to wait for the lease to lapse.
    pub(crate) async fn leave(&self) {
        let leave = async {
            self.store.leave().await?;
            self.hint(|| Hint::Presence);
            self.flush_hints().await
        };
        let _ = tokio::time::timeout(LEAVING, leave).await;
    }
}
