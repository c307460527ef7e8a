//! The store in a PostgreSQL database that any number of coordinators share.
//!
//! A coordinator holds one lease, timed by the database, on all the lanes and schedules that it
//! owns. The lease only decides who works; the epoch in every write decides who may.

mod address;
mod connections;
mod erase;
mod ownership;
mod rows;
mod schema;
mod store;
mod transfer;

use std::time::Duration;

use relay_rules::Time;

pub use self::address::{Address, AddressError};
use self::{connections::Connections, ownership::Lease};
use crate::Result;

/// How one coordinator uses the database.
#[derive(Clone)]
pub struct Membership {
    pub address: Address,
    /// Names its home. A new start from the same home has the last one's work at once.
    pub home: String,
    pub lease: Duration,
    /// It opens two more: for its lease, and to hear hints.
    pub connections: usize,
}

/// One coordinator's view of the database.
pub struct Postgres {
    address: Address,
    connections: Connections,
    lease: Lease,
    /// This coordinator's number.
    me: i32,
    id: String,
    restored: Option<Time>,
}

impl Postgres {
    /// Brings the schema up to date and takes out a lease.
    pub async fn open(membership: &Membership) -> Result<Self> {
        let connections = Connections::new(&membership.address, membership.connections)?;
        schema::migrate(&connections).await?;
        let (me, lease) = Lease::take(membership).await?;
        let store = connections.one("SELECT id, restored FROM store", &[]).await?;
        let (id, restored): (_, Option<i64>) = (store.try_get(0)?, store.try_get(1)?);
        let restored = restored.map(|millis| Time(millis.unsigned_abs()));
        Ok(Self { address: membership.address.clone(), connections, lease, me, id, restored })
    }
}
