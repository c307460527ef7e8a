//! What a coordinator does only when it shares a database with others.
//!
//! Coordinators never call each other. Each reads the database at a steady pace, and sooner when
//! it is given a hint.

mod forwarding;
mod hints;
mod lease;
mod watch;

use std::{
    collections::HashSet,
    sync::{Arc, Mutex, atomic::AtomicBool},
    time::Duration,
};

use relay_storage::postgres::{Membership, Postgres};
use tokio::sync::Notify;

pub use self::hints::Hint;
use crate::{Core, Error};

const LONGEST_BEAT: Duration = Duration::from_millis(500);

pub struct Cluster {
    pub database: Arc<Postgres>,
    address: String,
    /// How often the lease is renewed, and lapsed ones and forwarded actions are looked for.
    beat: Duration,
    has_peers: AtomicBool,
    /// An answer was lost that may have brought work, so all that is owned must be looked at.
    unsure: AtomicBool,
    /// The numbers of the forwarded actions that are being carried out.
    being_done: Mutex<HashSet<i64>>,
    outbox: Mutex<HashSet<Hint>>,
    due: Due,
}

/// Each cuts one loop's pause short.
#[derive(Default)]
struct Due {
    renewal: Notify,
    forwarded: Notify,
    hints: Notify,
    check: Notify,
}

impl Cluster {
    pub fn new(database: Arc<Postgres>, membership: &Membership) -> Self {
        Self {
            database,
            address: membership.address.to_string(),
            beat: LONGEST_BEAT.min(membership.lease / 4),
            has_peers: AtomicBool::default(),
            unsure: AtomicBool::default(),
            being_done: Mutex::default(),
            outbox: Mutex::default(),
            due: Due::default(),
        }
    }
}

impl Core {
    /// Runs `work` to its end under the lease, which is then handed back.
    ///
    /// Stops the coordinator, and fails, if it may no longer use the database.
    pub(crate) async fn among_peers(
        self: &Arc<Self>,
        work: impl Future<Output = ()>,
    ) -> Result<(), Error> {
        let Some(cluster) = &self.cluster else {
            work.await;
            return Ok(());
        };
        let mut outcome = Ok(());
        let holding = async {
            let cause = self.hold_lease(cluster).await;
            outcome = Err(Error::Database { address: cluster.address.clone(), cause });
            self.stopping.cancel();
        };
        let duties = async {
            tokio::join!(
                holding,
                self.poll_forwarded(cluster),
                cluster.send_hints(),
                self.hear_hints(cluster),
                self.check_on_waiters(cluster),
                self.remove_pruned_files(cluster),
            )
        };
        tokio::select! {
            () = work => {}
            _ = duties => {}
        }
        cluster.leave().await;
        outcome
    }
}

async fn pause(at_most: Duration, unless: &Notify) {
    let _ = tokio::time::timeout(at_most, unless.notified()).await;
}
