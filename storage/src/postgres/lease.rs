//! Holding a lease, and taking over the work of those who have lost theirs.

use std::{
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use relay_rules::Target;
use serde::{Serialize, de::DeserializeOwned};
use tokio_postgres::Row;

use super::{Membership, Postgres, connections::Connections, rows, schema};
use crate::Error;

/// Only a renewal extends a lease, so that a start which keeps failing does not keep its lanes.
const JOIN: &str = "
    INSERT INTO coordinators (home, expires) VALUES ($1, now() + make_interval(secs => $2))
    ON CONFLICT (home) DO UPDATE
    SET starts = coordinators.starts + 1, presence = NULL,
        expires = least(coordinators.expires, excluded.expires)
    RETURNING number, starts";

const FORGET_THE_DEPARTED: &str = "
    WITH departed AS (
        DELETE FROM coordinators WHERE number > 0 AND expires < now() - interval '30 days'
            AND NOT EXISTS (SELECT FROM lanes WHERE owner = number)
            AND NOT EXISTS (SELECT FROM schedules WHERE owner = number)
        RETURNING number
    )
    DELETE FROM unsynced WHERE coordinator IN (SELECT number FROM departed)";

const RENEW: &str = "
    UPDATE coordinators SET expires = now() + make_interval(secs => $3), presence = $4
    WHERE number = $1 AND starts = $2
    RETURNING (SELECT max(version) FROM migrations), ARRAY(
        SELECT presence FROM coordinators
        WHERE number <> $1 AND expires > now() AND presence IS NOT NULL
    )";

const TAKE_OVER: &str = "
    WITH lapsed AS (
        SELECT ARRAY(SELECT number FROM coordinators WHERE expires <= now()) AS numbers
    ), taken_lanes AS (
        UPDATE lanes SET owner = $1, epoch = epoch + 1 WHERE target = ANY (ARRAY(
            SELECT target FROM lanes WHERE owner = ANY ((TABLE lapsed)::int[])
            LIMIT $2 FOR UPDATE SKIP LOCKED
        )) RETURNING target
    ), taken_schedules AS (
        UPDATE schedules SET owner = $1, epoch = epoch + 1 WHERE binding = ANY (ARRAY(
            SELECT binding FROM schedules WHERE owner = ANY ((TABLE lapsed)::int[])
            LIMIT $2 FOR UPDATE SKIP LOCKED
        )) RETURNING binding
    )
    SELECT target, NULL AS binding FROM taken_lanes
    UNION ALL SELECT NULL, binding FROM taken_schedules";

const OWNED: &str = "
    SELECT target, NULL AS binding FROM lanes WHERE owner = $1
    UNION ALL SELECT NULL, binding FROM schedules WHERE owner = $1";

pub(super) struct Lease {
    /// Its own, so that a renewal never queues behind the load.
    pub(super) connection: Connections,
    length: Duration,
    /// Which start from this home it belongs to.
    start: i64,
    term: Mutex<Term>,
}

/// A stretch of time in which the lease has not lapsed.
struct Term {
    number: u64,
    /// Counted from before the database was asked, so it is never later than the lease's own end.
    ends: Instant,
}

/// Something that needs exactly one coordinator to run it.
#[derive(Debug, PartialEq, Eq)]
pub enum Work {
    Lane(Target),
    /// By binding.
    Schedule(String),
}

impl Lease {
    pub(super) async fn take(membership: &Membership) -> Result<(i32, Self), Error> {
        let (connection, length) = (Connections::new(&membership.address, 1)?, membership.lease);
        let term = Mutex::new(Term { number: 0, ends: Instant::now() + length });
        let joined = connection.one(JOIN, &[&membership.home, &length.as_secs_f64()]).await?;
        connection.rows(FORGET_THE_DEPARTED, &[]).await?;
        Ok((joined.try_get(0)?, Self { connection, length, start: joined.try_get(1)?, term }))
    }

    fn term(&self) -> std::sync::MutexGuard<'_, Term> {
        self.term.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Postgres {
    /// Renews the lease, shows `presence` to the other coordinators, and returns theirs.
    ///
    /// After [`Error::InUse`] or [`Error::NewerFormat`] this coordinator must stop.
    pub async fn renew<T: Serialize + DeserializeOwned>(
        &self,
        presence: &T,
    ) -> Result<Vec<T>, Error> {
        let (lease, asked, presence) = (&self.lease, Instant::now(), serde_json::to_vec(presence)?);
        let seconds = lease.length.as_secs_f64();
        let renewed =
            lease.connection.row(RENEW, &[&self.me, &lease.start, &seconds, &presence]).await;
        let renewed = renewed?.ok_or(Error::InUse)?;
        schema::check(renewed.try_get(0)?)?;

        let mut term = lease.term();
        term.number += u64::from(term.ends <= Instant::now());
        term.ends = term.ends.max(asked + lease.length);
        let others: Vec<&[u8]> = renewed.try_get(1)?;
        Ok(others.into_iter().filter_map(|json| serde_json::from_slice(json).ok()).collect())
    }

    /// Changes whenever the lease may have lapsed, and with it all that was claimed before.
    pub fn term(&self) -> Result<u64, Error> {
        let term = self.lease.term();
        let lapsed = || Error::Failed("this coordinator's lease has lapsed".into());
        (Instant::now() < term.ends).then_some(term.number).ok_or_else(lapsed)
    }

    /// Ends the lease now, so that the others need not wait for that.
    pub async fn leave(&self) -> Result<(), Error> {
        let sql = "UPDATE coordinators SET expires = now() WHERE number = $1 AND starts = $2";
        self.lease.connection.rows(sql, &[&self.me, &self.lease.start]).await.map(drop)
    }

    /// Becomes the owner of up to `limit` lanes, and as many schedules, that no lease covers.
    pub async fn take_over(&self, limit: usize) -> Result<Vec<Work>, Error> {
        let taken =
            self.lease.connection.rows(TAKE_OVER, &[&self.me, &rows::signed(limit)]).await?;
        taken.iter().map(work).collect()
    }

    pub async fn owned(&self) -> Result<Vec<Work>, Error> {
        self.lease.connection.rows(OWNED, &[&self.me]).await?.iter().map(work).collect()
    }
}

fn work(row: &Row) -> Result<Work, Error> {
    match row.try_get("binding")? {
        Some(binding) => Ok(Work::Schedule(binding)),
        None => rows::target(row).map(Work::Lane),
    }
}
