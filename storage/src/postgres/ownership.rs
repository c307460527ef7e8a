//! The [`Ownership`]: holding a lease, taking over the work of those who have lost theirs,
//! forwarding actions to a lane's owner, and passing hints.

use std::{
    future::poll_fn,
    sync::Mutex,
    time::{Duration, Instant},
};

use relay_base::lock;
use relay_rules::{Exchange, Key, Target};
use serde_json::Value;
use tokio_postgres::{AsyncMessage, Row};

use super::{
    Membership, Postgres,
    connections::{Connections, within_deadline},
    rows::{self, sought},
    schema,
};
use crate::{Error, Forwarded, Ownership, Result, Stage, Work};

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

/// The released schema calls the table of forwarded actions `mail`, and their column `errand`.
/// A lane that has no owner has no exchange left for its actions to be about.
const COLLECT: &str = "
    WITH forwarded AS (
        SELECT *, (SELECT owner FROM lanes WHERE lanes.target = mail.target) FROM mail
    ), spent AS (
        DELETE FROM mail WHERE number = ANY (ARRAY(
            SELECT number FROM forwarded WHERE owner IS NULL OR (owner = $1 AND errand IS NULL)
        ))
    )
    SELECT number, target, errand FROM forwarded WHERE owner = $1 ORDER BY number";

const REVISIONS: &str = "
    SELECT (SELECT revision FROM exchanges WHERE caller = key.caller AND id = key.id) AS revision
    FROM unnest($1::text[], $2::text[]) WITH ORDINALITY AS key (caller, id, place) ORDER BY place";

/// PostgreSQL takes a payload of less than 8,000 bytes.
const PAYLOAD_BYTES: usize = 7_900;
const LONGEST_BEAT: Duration = Duration::from_millis(500);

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

impl Lease {
    pub(super) async fn take(membership: &Membership) -> Result<(i32, Self)> {
        let (connection, length) = (Connections::new(&membership.address, 1)?, membership.lease);
        let term = Mutex::new(Term { number: 0, ends: Instant::now() + length });
        let joined = connection.one(JOIN, &[&membership.home, &length.as_secs_f64()]).await?;
        connection.rows(FORGET_THE_DEPARTED, &[]).await?;
        Ok((joined.try_get(0)?, Self { connection, length, start: joined.try_get(1)?, term }))
    }
}

#[async_trait::async_trait]
impl Ownership for Postgres {
    async fn forward(&self, target: &Target, action: Value) -> Result<i64> {
        let sql = "INSERT INTO mail (target, errand) VALUES ($1, $2) RETURNING number";
        let added =
            self.connections.one(sql, &[&target.as_str(), &serde_json::to_vec(&action)?]).await;
        Ok(added?.try_get(0)?)
    }

    async fn collect(&self) -> Result<Vec<Forwarded>> {
        let read = |row: &Row| {
            let action = row.try_get::<_, Option<&[u8]>>("errand")?;
            let action = action.map(serde_json::from_slice).transpose()?;
            Ok(Forwarded { number: row.try_get("number")?, target: rows::target(row)?, action })
        };
        self.lease.connection.rows(COLLECT, &[&self.me]).await?.iter().map(read).collect()
    }

    async fn settle(&self, number: i64, done: bool) -> Result<()> {
        let sql = "DELETE FROM mail WHERE number = $1 AND $2";
        self.connections.rows(sql, &[&number, &done]).await.map(drop)
    }

    async fn is_pending(&self, number: i64) -> Result<bool> {
        Ok(self.connections.row("SELECT FROM mail WHERE number = $1", &[&number]).await?.is_some())
    }

    fn has_other_writers(&self) -> bool {
        true
    }

    fn beat(&self) -> Duration {
        LONGEST_BEAT.min(self.lease.length / 4)
    }

    async fn renew(&self, presence: Value) -> Result<Vec<Value>> {
        let (lease, asked, presence) =
            (&self.lease, Instant::now(), serde_json::to_vec(&presence)?);
        let seconds = lease.length.as_secs_f64();
        let renewed =
            lease.connection.row(RENEW, &[&self.me, &lease.start, &seconds, &presence]).await;
        let renewed = renewed?.ok_or(Error::InUse)?;
        schema::check(renewed.try_get(0)?)?;

        let mut term = lock(&lease.term);
        term.number += u64::from(term.ends <= Instant::now());
        term.ends = term.ends.max(asked + lease.length);
        let others: Vec<&[u8]> = renewed.try_get(1)?;
        Ok(others.into_iter().filter_map(|json| serde_json::from_slice(json).ok()).collect())
    }

    fn term(&self) -> Result<u64> {
        let term = lock(&self.lease.term);
        let lapsed = || Error::Failed("this coordinator's lease has lapsed".into());
        (Instant::now() < term.ends).then_some(term.number).ok_or_else(lapsed)
    }

    async fn leave(&self) -> Result<()> {
        let sql = "UPDATE coordinators SET expires = now() WHERE number = $1 AND starts = $2";
        self.lease.connection.rows(sql, &[&self.me, &self.lease.start]).await.map(drop)
    }

    async fn take_over(&self, limit: usize) -> Result<Vec<Work>> {
        let taken =
            self.lease.connection.rows(TAKE_OVER, &[&self.me, &rows::signed(limit)]).await?;
        taken.iter().map(work).collect()
    }

    async fn owned(&self) -> Result<Vec<Work>> {
        self.lease.connection.rows(OWNED, &[&self.me]).await?.iter().map(work).collect()
    }

    async fn revisions(&self, keys: &[Key]) -> Result<Vec<Option<u64>>> {
        let (callers, ids): (Vec<_>, Vec<_>) =
            keys.iter().map(|key| (sought(&key.caller), sought(&key.id))).unzip();
        let found = self.connections.rows(REVISIONS, &[&callers, &ids]).await?;
        found.iter().map(|row| Ok(row.try_get::<_, Option<_>>(0)?.map(i64::unsigned_abs))).collect()
    }

    async fn unremoved(&self, after: u64, limit: usize) -> Result<Vec<Exchange>> {
        self.unsynced_from(Stage::Pruned, after, limit).await
    }

    /// In a transaction of its own: one that notifies holds a lock on all others that do.
    async fn hint(&self, hints: Vec<Value>) -> Result<()> {
        // The sender's number, then a hint on each line.
        let mut payloads = Vec::<String>::new();
        for hint in hints {
            let line = format!("\n{hint}");
            match payloads.last_mut().filter(|last| last.len() + line.len() < PAYLOAD_BYTES) {
                Some(last) => last.push_str(&line),
                None => payloads.push(format!("{}{line}", self.me)),
            }
        }
        let sql = "SELECT pg_notify('relay', payload) FROM unnest($1::text[]) AS payload";
        self.connections.rows(sql, &[&payloads]).await.map(drop)
    }

    async fn listen(&self, hear: &(dyn Fn(Value) + Sync)) -> Result<()> {
        let connect = async { Ok(self.address.config.connect(self.address.tls.clone()).await?) };
        let (client, mut connection) = within_deadline(connect).await?;
        let me = self.me.to_string();
        let hearing = async {
            while let Some(message) = poll_fn(|context| connection.poll_message(context)).await {
                let AsyncMessage::Notification(notification) = message? else { continue };
                let mut lines = notification.payload().lines();
                if lines.next() != Some(me.as_str()) {
                    lines.filter_map(|line| serde_json::from_str(line).ok()).for_each(hear);
                }
            }
            Ok::<_, tokio_postgres::Error>(())
        };
        tokio::try_join!(hearing, client.batch_execute("LISTEN relay"))?;
        Ok(())
    }
}

fn work(row: &Row) -> Result<Work> {
    match row.try_get("binding")? {
        Some(binding) => Ok(Work::Schedule(binding)),
        None => rows::target(row).map(Work::Lane),
    }
}
