//! Which coordinator runs a lane or a schedule, and how the others reach it.

use std::time::Duration;

use relay_rules::{Exchange, Key, Target};
use serde_json::Value;

use crate::Result;

/// The part of a store through which coordinators divide the work. They never call each other.
///
/// Each provided method is right for a store that only one coordinator can have open: that one
/// owns everything for as long as it runs, and has nobody to hear from.
#[async_trait::async_trait]
pub trait Ownership: Send + Sync {
    /// Leaves `action` for the owner of a lane, whoever that is or comes to be. Returns its number.
    async fn forward(&self, target: &Target, action: Value) -> Result<i64>;
    /// What was forwarded to the lanes that this coordinator owns, oldest first.
    async fn collect(&self) -> Result<Vec<Forwarded>>;
    /// Says whether a collected action was carried out. One that was not is collected again, or
    /// else makes [`Ownership::is_pending`] fail.
    async fn settle(&self, number: i64, done: bool) -> Result<()>;
    async fn is_pending(&self, number: i64) -> Result<bool>;

    /// Whether another coordinator may have written to the store.
    fn has_other_writers(&self) -> bool {
        false
    }

    /// How often to renew the lease, and to look for what the others have left.
    fn beat(&self) -> Duration {
        Duration::MAX
    }

    /// Renews the lease, shows `presence` to the other coordinators, and returns theirs.
    ///
    /// After [`crate::Error::InUse`] or [`crate::Error::NewerFormat`] this coordinator must stop.
    async fn renew(&self, _presence: Value) -> Result<Vec<Value>> {
        Ok(Vec::new())
    }

    /// Changes whenever the lease may have lapsed, and with it all that was claimed before.
    /// Fails while it has.
    fn term(&self) -> Result<u64> {
        Ok(0)
    }

    /// Ends the lease now, so that the others need not wait for that.
    async fn leave(&self) -> Result<()> {
        Ok(())
    }

    /// Becomes the owner of up to `limit` lanes, and as many schedules, that no lease covers.
    async fn take_over(&self, _limit: usize) -> Result<Vec<Work>> {
        Ok(Vec::new())
    }

    /// All that may have become this coordinator's without its knowing.
    async fn owned(&self) -> Result<Vec<Work>> {
        Ok(Vec::new())
    }

    /// Tells the others where to look. A hint may be lost, so none is ever relied on.
    async fn hint(&self, _hints: Vec<Value>) -> Result<()> {
        Ok(())
    }

    /// Passes on the others' hints, until that fails.
    async fn listen(&self, _hear: &(dyn Fn(Value) + Sync)) -> Result<()> {
        std::future::pending().await
    }

    /// The revision of each of these exchanges, where another coordinator may have changed it.
    async fn revisions(&self, _keys: &[Key]) -> Result<Vec<Option<u64>>> {
        Ok(Vec::new())
    }

    /// Exchanges that another may have pruned, and whose files are still here, oldest first.
    async fn unremoved(&self, _after: u64, _limit: usize) -> Result<Vec<Exchange>> {
        Ok(Vec::new())
    }
}

#[derive(Clone, Debug)]
pub struct Forwarded {
    pub number: i64,
    pub target: Target,
    /// `None` says that the lane has a new exchange, and is delivered once.
    pub action: Option<Value>,
}

/// Something that needs exactly one coordinator to run it.
#[derive(Debug, PartialEq, Eq)]
pub enum Work {
    Lane(Target),
    /// By binding.
    Schedule(String),
}
