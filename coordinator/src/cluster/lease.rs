//! Joining, holding the lease, and taking over from those who have lost theirs.

use std::{
    collections::BTreeMap,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use relay_rules::Target;
use relay_service::Settings;
use relay_storage::postgres::Work;
use serde::{Deserialize, Serialize};

use super::{Cluster, Hint, pause};
use crate::{Core, Error, StoreError, carriers::agents::Tools, store_location};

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
    pub(crate) async fn join_peers(&self, settings: &Settings) -> Result<(), Error> {
        let Some(cluster) = &self.cluster else { return Ok(()) };
        self.carriers.greet().await;
        let dispute =
            self.renew(cluster).await.map_err(|cause| store_location::failed(settings, cause))?;
        if let Some(problem) = dispute {
            cluster.leave().await;
            return Err(settings.invalid("carriers", problem).into());
        }
        cluster.hint(Hint::Presence);
        Ok(())
    }

    /// Changes whenever the lease may have lapsed, and fails while it has.
    pub(crate) fn term(&self) -> Result<u64, StoreError> {
        self.cluster.as_ref().map_or(Ok(0), |cluster| cluster.database.term())
    }

    /// Returns only with the reason why this coordinator must stop.
    pub(super) async fn hold_lease(self: &Arc<Self>, cluster: &Cluster) -> StoreError {
        let (mut reported, mut audited) = (None, Instant::now());
        loop {
            let beat = async {
                let dispute = self.renew(cluster).await?;
                if !self.stopping.is_cancelled() {
                    self.find_work(cluster, &mut audited).await?;
                }
                Ok(dispute)
            };
            let trouble = match beat.await {
                Ok(dispute) => dispute,
                Err(fatal @ (StoreError::InUse | StoreError::NewerFormat(_))) => return fatal,
                Err(error) => {
                    cluster.unsure.store(true, Relaxed);
                    Some(format!("cannot renew the lease: {error}"))
                }
            };
            match &trouble {
                _ if trouble == reported => {}
                Some(trouble) => tracing::warn!("{trouble}"),
                None => tracing::info!("the lease is held and all is in order again"),
            }
            reported = trouble;
            pause(cluster.beat, &cluster.due.renewal).await;
        }
    }

    /// Returns what is wrong with the carriers' names, if anything is.
    pub(super) async fn renew(&self, cluster: &Cluster) -> Result<Option<String>, StoreError> {
        let agents = self.carriers.agents().ok();
        let offers = agents.map(|agents| agents.offers()).unwrap_or_default();
        let mine = Presence { journals: self.carriers.journals(), offers };
        let peers = cluster.database.renew(&mine).await?;
        cluster.has_peers.store(!peers.is_empty(), Relaxed);
        if let Some(agents) = agents {
            let offers = peers.iter().flat_map(|peer| peer.offers.iter().cloned());
            agents.hear_of(offers.collect()).iter().for_each(|target| self.reroute_lane(target));
        }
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

    async fn find_work(
        self: &Arc<Self>,
        cluster: &Cluster,
        audited: &mut Instant,
    ) -> Result<(), StoreError> {
        let mut work = cluster.database.take_over(TAKEOVER_BATCH).await?;
        if work.len() >= TAKEOVER_BATCH {
            cluster.due.renewal.notify_one();
        }
        let unsure = cluster.unsure.swap(false, Relaxed);
        if unsure || audited.elapsed() > AUDIT_INTERVAL {
            let running = |it: &Work| matches!(it, Work::Lane(target) if self.lanes.runs(target));
            let owned = cluster.database.owned().await?;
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
}

impl Cluster {
    /// If this fails, the others only have to wait for the lease to lapse.
    pub(crate) async fn leave(&self) {
        let leave = async {
            self.database.leave().await?;
            self.hint(Hint::Presence);
            self.flush_hints().await
        };
        let _ = tokio::time::timeout(LEAVING, leave).await;
    }
}
