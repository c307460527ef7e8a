//! One mutation at a time on each target, and the lapsing of holds that nobody renews.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use relay_proto::carrier::Cleanup;
use relay_service::lock;
use tokio::time::Instant;

use crate::{Host, feeds::Feed};

pub(crate) struct Holds {
    host: Arc<dyn Host>,
    lapse: Duration,
    targets: Mutex<HashMap<String, Arc<Target>>>,
}

/// A target that is in use or may be held.
#[derive(Default)]
pub(crate) struct Target {
    /// Held for the whole of a submit or a release. It is fair, so they run in order of arrival.
    pub(crate) mutation: tokio::sync::Mutex<()>,
    hold: Mutex<Hold>,
}

#[derive(Default)]
struct Hold {
    /// Calls that are renewing it right now.
    renewals: usize,
    /// When it was last renewed, unless it has been given back since.
    renewed: Option<Instant>,
    /// The live text of the last message, kept for a watcher who comes late.
    feed: Option<Arc<Feed>>,
}

/// Keeps a hold from lapsing, and restarts its time when dropped.
pub(crate) struct Renewal(Arc<Target>);

impl Holds {
    pub(crate) fn new(host: Arc<dyn Host>, lapse: Duration) -> Self {
        Self { host, lapse, targets: Mutex::default() }
    }

    pub(crate) fn target(&self, name: &str) -> Arc<Target> {
        lock(&self.targets).entry(name.to_owned()).or_default().clone()
    }

    /// The caller holds `target.mutation`. What could not be given back is left to lapse.
    pub(crate) async fn release(&self, name: &str, target: &Target) -> Cleanup {
        lock(&target.hold).end();
        let cleanup = self.host.release(name).await;
        if !cleanup.released {
            lock(&target.hold).renewed = Some(Instant::now());
        }
        cleanup
    }

    /// Runs until dropped.
    pub(crate) async fn lapse_unrenewed(&self) {
        loop {
            tokio::time::sleep(self.lapse / 4).await;
            let targets = {
                let mut targets = lock(&self.targets);
                targets.retain(|_, target| {
                    Arc::strong_count(target) > 1 || lock(&target.hold).renewed.is_some()
                });
                targets.clone()
            };
            for (name, target) in targets {
                let Ok(_mutation) = target.mutation.try_lock() else { continue };
                if target.take_if_lapsed(self.lapse) {
                    let released = self.host.release(&name).await.released;
                    tracing::info!(conversation = name, released, "a hold lapsed");
                }
            }
        }
    }
}

impl Target {
    pub(crate) fn renew(self: &Arc<Self>) -> Renewal {
        lock(&self.hold).renewals += 1;
        Renewal(self.clone())
    }

    fn take_if_lapsed(&self, lapse: Duration) -> bool {
        let mut hold = lock(&self.hold);
        let has_lapsed = hold.renewals == 0 && hold.renewed.is_some_and(|at| at.elapsed() >= lapse);
        if has_lapsed {
            hold.end();
        }
        has_lapsed
    }

    pub(crate) fn keep(&self, feed: Arc<Feed>) {
        lock(&self.hold).feed = Some(feed);
    }
}

impl Hold {
    fn end(&mut self) {
        (self.renewed, self.feed) = (None, None);
    }
}

impl Drop for Renewal {
    fn drop(&mut self) {
        let mut hold = lock(&self.0.hold);
        hold.renewals -= 1;
        hold.renewed = Some(Instant::now());
    }
}
