//! Working beside the other coordinators of a store, of which there may be none.
//!
//! Coordinators never call each other. Each reads the store at the pace that it sets, and sooner
//! when given a hint.

mod forwarding;
mod hints;
mod lease;
mod watch;

use std::{
    collections::HashSet,
    sync::{Arc, Mutex, atomic::AtomicBool},
    time::Duration,
};

use relay_storage::location::{self, Error};
use tokio::sync::Notify;

pub use self::hints::Hint;
use crate::Core;

#[derive(Default)]
pub struct Cluster {
    has_peers: AtomicBool,
    /// An answer was lost that may have brought work, so all that is owned must be looked at.
    unsure: AtomicBool,
    /// The numbers of the forwarded actions that are being carried out.
    being_done: Mutex<HashSet<i64>>,
    /// Tells those who wait for an action that one has ended here.
    settled: Notify,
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

impl Core {
    /// Runs `work` to its end under the lease, which is then handed back.
    ///
    /// Stops the coordinator, and fails, if it may no longer use the store.
    pub(crate) async fn among_peers(
        self: &Arc<Self>,
        work: impl Future<Output = ()>,
    ) -> Result<(), Error> {
        let mut outcome = Ok(());
        let holding = async {
            let cause = self.hold_lease().await;
            outcome = Err(location::failed(&self.settings, cause));
            self.stopping.cancel();
        };
        let duties = async {
            tokio::join!(
                holding,
                self.poll_forwarded(),
                self.send_hints(),
                self.hear_hints(),
                self.check_on_waiters(),
                self.remove_pruned_files(),
            )
        };
        tokio::select! {
            () = work => {}
            _ = duties => {}
        }
        self.leave().await;
        outcome
    }
}

async fn pause(at_most: Duration, unless: &Notify) {
    let _ = tokio::time::timeout(at_most, unless.notified()).await;
}
