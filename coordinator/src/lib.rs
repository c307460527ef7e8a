//! Runs the rules: commits what they decide, calls the carriers, and serves the public API.

mod access;
mod api;
mod carriers;
mod changes;
mod cluster;
mod evidence;
mod file_thread;
mod follow;
mod intake;
mod lanes;
mod live;
mod metrics;
mod notifier;
mod present;
mod prune;
mod refusal;
mod schedules;
mod sleep;
mod uploads;
mod wake_ups;

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use relay_proto::{
    MAX_MESSAGE_BYTES,
    v1::{
        host_route_service_server::HostRouteServiceServer, relay_service_server::RelayServiceServer,
    },
};
use relay_rules::{Key, Target, Time};
use relay_service::{
    CancellationToken, Channel, Listener, Reserve, Settings, lock,
    settings::{Interval, Parsed},
};
use relay_storage::{
    Error as StoreError, Files, Store,
    location::{self, Error},
};
use tokio_util::task::TaskTracker;

pub use self::wake_ups::FindSecrets;
use self::{
    access::Access, api::Api, carriers::Carriers, changes::Changes, cluster::Cluster,
    evidence::Evidence, follow::Stored, intake::Intake, lanes::Lanes, live::Views,
    metrics::Metrics, notifier::Notifier, schedules::Schedules, sleep::Sleep, uploads::Uploads,
    wake_ups::WakeUps,
};

/// How long to leave a store alone after it failed.
const STORE_RETRY: Duration = Duration::from_secs(1);
/// Lanes resume 2,000 a second, so that new calls do not queue behind the first read of each.
const RESUMED_AT_ONCE: usize = 50;
const RESUMING_GAP: Duration = Duration::from_millis(25);

relay_service::group! {
    pub struct CoordinatorSettings {
        /// How long a proof may be missing after a send before the exchange is
        /// [`uncertain`](guarantees.md#when-it-cannot-know).
        grace_period: Interval = "30s",
        /// How many unfinished exchanges one caller may have. A caller may keep twice as many calls
        /// open, and 100 more. The caller `local` has no limit.
        // Half of a lane, so that no one caller can fill it.
                caller_limit: Parsed<u64> = "500",
        /// When more conversations than this have unfinished exchanges, one that only waits for its
        /// reply is kept in the store and not in memory. That costs one more read of it, and can
        /// delay a reply that takes under a second.
        loaded_lanes: Parsed<usize> = "1000",
    }
}

pub struct Coordinator(Arc<Core>);

/// What every part of the coordinator shares.
struct Core {
    store: Arc<dyn Store>,
    cluster: Cluster,
    evidence: Evidence,
    carriers: Carriers,
    access: Access,
    intake: Intake,
    lanes: Lanes,
    uploads: Uploads,
    views: Views,
    schedules: Schedules,
    wake_ups: WakeUps,

    /// Held for the whole of a prune, so that it is not filled again meanwhile.
    reserve: tokio::sync::Mutex<Reserve>,
    /// Tells those who wait for an exchange that it has changed.
    notifier: Notifier<Key, Arc<Stored>>,
    /// Tells those who watch a conversation that one of its exchanges has.
    conversations: Notifier<Target>,
    changes: Changes,
    metrics: Metrics,
    grace: Duration,
    sleep: Sleep,
    settings: Settings,
    /// Work that outlives the call that began it, and that shutdown waits for.
    tasks: TaskTracker,
    stopping: CancellationToken,
}

impl Coordinator {
    /// Opens the home's store, and writes again any evidence file that a crash may have lost.
    pub async fn open(
        settings: &Settings,
        carriers: impl IntoIterator<Item = (String, Channel)>,
        find_secrets: FindSecrets,
    ) -> Result<Self, Error> {
        Self::open_on(location::open(settings).await?, settings, carriers, find_secrets).await
    }

    /// As [`Coordinator::open`], on a store that is already open.
    pub async fn open_on(
        store: Arc<dyn Store>,
        settings: &Settings,
        carriers: impl IntoIterator<Item = (String, Channel)>,
        find_secrets: FindSecrets,
    ) -> Result<Self, Error> {
        let CoordinatorSettings { grace_period, caller_limit, loaded_lanes } = settings.read()?;
        let grace = grace_period.0;
        let caller_limit = caller_limit.0;
        settings.ensure(!grace.is_zero(), "grace_period", "it must be above 0")?;
        settings.ensure(caller_limit > 0, "caller_limit", "it must be above 0")?;
        let local = settings.home().local_token()?;
        let failed = |cause| location::failed(settings, cause);
        let files = Files::new(settings.home().path().join("evidence"));
        let evidence = Evidence::new(store.clone(), files).map_err(failed)?;
        evidence.recover().await.map_err(failed)?;
        let reserve = Reserve::of(settings.home().path());
        reserve.fill();

        let core = Core {
            access: Access::new(&local, caller_limit, store.clone()),
            store,
            cluster: Cluster::default(),
            evidence,
            carriers: Carriers::new(carriers),
            intake: Intake::default(),
            lanes: Lanes::new(loaded_lanes.0),
            uploads: Uploads::default(),
            views: Views::default(),
            schedules: Schedules::default(),
            wake_ups: WakeUps::new(find_secrets),
            reserve: reserve.into(),
            notifier: Notifier::default(),
            conversations: Notifier::default(),
            changes: Changes::default(),
            metrics: Metrics::new(),
            grace,
            sleep: Sleep::default(),
            settings: settings.clone(),
            tasks: TaskTracker::new(),
            stopping: CancellationToken::new(),
        };
        core.join_peers().await?;
        Ok(Self(Arc::new(core)))
    }

    /// For a start that fails after all. In a shared store, the others take its work at once.
    pub async fn abandon(self) {
        self.0.leave().await;
    }

    /// Resumes unfinished work, and serves until `shutdown`. Returns once every attempt in flight
    /// has recorded its outcome.
    pub async fn serve(self, listener: Listener, shutdown: CancellationToken) -> Result<(), Error> {
        let mut served = Ok(());
        let serving = async { served = self.run(listener, shutdown).await };
        self.0.among_peers(serving).await.and(served)
    }

    async fn run(&self, listener: Listener, shutdown: CancellationToken) -> Result<(), Error> {
        let core = &self.0;
        core.carriers.monitor(&core.tasks, &core.stopping).await;
        core.tasks.spawn(core.clone().resume());
        let last = core.clone();
        core.tasks.spawn(async move {
            last.stopping.cancelled().await;
            last.carriers.dismiss_agents().await;
        });

        let service = RelayServiceServer::new(Api(core.clone()))
            .max_decoding_message_size(MAX_MESSAGE_BYTES)
            .max_encoding_message_size(MAX_MESSAGE_BYTES);
        let service = core.uploads.bound(service);
        let host_route = HostRouteServiceServer::new(Api(core.clone()))
            .max_decoding_message_size(MAX_MESSAGE_BYTES)
            .max_encoding_message_size(MAX_MESSAGE_BYTES);
        let serving = async {
            let _then = core.stopping.drop_guard_ref();
            listener.also(host_route).serve(service, core.access.clone(), shutdown.clone()).await
        };
        let working = async {
            tokio::select! {
                () = shutdown.cancelled() => core.stopping.cancel(),
                () = core.stopping.cancelled() => shutdown.cancel(),
                () = core.evidence.keep_synced() => {}
                () = core.sleep.keep_beating() => {}
                () = core.keep_reserve() => {}
                () = core.sweep_wake_ups() => {}
            }
        };
        let (served, ()) = tokio::join!(serving, working);
        core.tasks.close();
        core.tasks.wait().await;
        core.evidence.sync().await;
        Ok(served?)
    }
}

impl Core {
    async fn resume(self: Arc<Self>) {
        let resume = async || -> Result<(), StoreError> {
            self.collect_forwarded().await?;
            for lanes in self.store.open_lanes().await?.chunks(RESUMED_AT_ONCE) {
                lanes.iter().for_each(|target| self.wake_lane(target));
                if lanes.len() == RESUMED_AT_ONCE {
                    self.stopping.run_until_cancelled(tokio::time::sleep(RESUMING_GAP)).await;
                }
            }
            let schedules = self.store.schedules().await?;
            for schedule in schedules.iter().filter(|it| !it.is_done()) {
                self.wake_schedule(&schedule.binding);
            }
            Ok(())
        };
        while let Err(error) = resume().await {
            if !self.pause_after(&error).await {
                break;
            }
        }
    }

    /// Pauses after a store failure. False if the coordinator is stopping.
    async fn pause_after(&self, error: &StoreError) -> bool {
        tracing::warn!("waiting for the store: {error}");
        self.stopping.run_until_cancelled(tokio::time::sleep(STORE_RETRY)).await.is_some()
    }
}

pub fn now() -> Time {
    Time::default() + SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}
