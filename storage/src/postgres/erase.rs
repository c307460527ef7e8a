//! Clearing deleted rows out of the tables' files.
//!
//! Only `VACUUM FULL` does that, and its success proves nothing: it skips a table that the role
//! does not own, and it copies the deleted rows that an older transaction might still read.

use std::time::Duration;

use tokio::time::{sleep, timeout};
use tokio_postgres::{Client, error::SqlState};

use super::Postgres;
use crate::{Erasure, Error, Result};

/// The tables that hold what callers and models wrote.
const TEXT_TABLES: [&str; 4] =
    ["relay.exchanges", "relay.texts", "relay.schedules", "relay.bindings"];
/// Rewriting a table stops every coordinator. Up to this size, that is over in about a second.
const REWRITE_UP_TO: i64 = 64 << 20;
const REWRITE_DEADLINE: Duration = Duration::from_secs(120);
const VACUUM_DEADLINE: Duration = Duration::from_secs(3600);

/// The pauses between tries double, and come to 13 s.
const FIRST_PAUSE: Duration = Duration::from_millis(100);
pub(super) const RETRIES: u32 = 7;

const SIZE: &str =
    "SELECT sum(pg_total_relation_size(name))::bigint FROM unnest($1::text[]) AS name";

/// A rewrite gives a table a new file, and sets `relfrozenxid` to the oldest transaction that
/// anyone could still see as running. All rows that were deleted before that one are left out.
const FILE: &str = "
    SELECT relfilenode, age(relfrozenxid) <= age($2::text::xid)
    FROM pg_class WHERE oid = $1::text::regclass";

impl Postgres {
    /// Rewrites small tables without their deleted rows. Where that is not done, it only has the
    /// database give those rows' space to new ones.
    pub(super) async fn erase_texts(&self) -> Result<Erasure> {
        let size: i64 = self.connections.one(SIZE, &[&&TEXT_TABLES[..]]).await?.try_get(0)?;
        let tables = TEXT_TABLES.join(", ");
        let outcome = if size <= REWRITE_UP_TO {
            match self.rewrite(&TEXT_TABLES, RETRIES).await {
                Ok(()) => return Ok(Erasure::Done),
                Err(cause) => Err(cause),
            }
        } else {
            Ok(Erasure::LeftToOperator(format!(
                "Deleted text stays in the database's files until new rows take its space. The \
                 tables hold over {} MiB, and rewriting them would stop every coordinator. To clear \
                 it now, stop Relay and run: VACUUM FULL {tables}",
                REWRITE_UP_TO >> 20
            )))
        };
        let client = self.connections.take().await?;
        let vacuum = async {
            client.batch_execute("SET statement_timeout = '1h'; SET lock_timeout = '1s'").await?;
            Ok(client.batch_execute(&format!("VACUUM (SKIP_LOCKED) {tables}")).await?)
        };
        let vacuumed = within(VACUUM_DEADLINE, vacuum).await;
        outcome.and_then(|erasure| vacuumed.map(|()| erasure))
    }

    /// Succeeds only if the tables' files hold no row that was deleted before this call. Where
    /// another transaction is in the way, it tries again, up to `retries` times.
    pub async fn rewrite(&self, tables: &[&str], retries: u32) -> Result<()> {
        let client = self.connections.take().await?;
        within(REWRITE_DEADLINE, async {
            client.batch_execute("SET statement_timeout = '1min'; SET lock_timeout = '1s'").await?;
            let now = client.query_one("SELECT pg_current_xact_id()::xid::text", &[]).await?;
            let mut pauses = (0..retries).map(|retry| FIRST_PAUSE * 2_u32.pow(retry));
            for table in tables {
                while let Some(hindrance) = try_rewrite(&client, table, now.try_get(0)?).await? {
                    sleep(pauses.next().ok_or(Error::Failed(hindrance))?).await;
                }
            }
            Ok(())
        })
        .await
    }
}

/// Returns what kept rows that were deleted before the transaction `since`, if that can pass.
async fn try_rewrite(client: &Client, table: &str, since: &str) -> Result<Option<String>> {
    let file = async || {
        let row = client.query_one(FILE, &[&table, &since]).await?;
        Ok::<(u32, bool), Error>((row.try_get(0)?, row.try_get(1)?))
    };
    let (old_file, _) = file().await?;
    match client.batch_execute(&format!("VACUUM FULL {table}")).await {
        Err(error) if error.code() == Some(&SqlState::LOCK_NOT_AVAILABLE) => {
            return Ok(Some(format!("another transaction keeps the table {table} locked")));
        }
        rewritten => rewritten?,
    }
    let (new_file, is_clear) = file().await?;
    if new_file == old_file {
        return Err(Error::Failed(format!(
            "the database skipped VACUUM FULL {table}, for which Relay's role must own the table"
        )));
    }
    let hindrance = "an older transaction, in any database of the server or on a standby, is open";
    Ok((!is_clear).then(|| hindrance.to_owned()))
}

async fn within(deadline: Duration, work: impl Future<Output = Result<()>>) -> Result<()> {
    let late = |_| Error::Failed(format!("the database did not finish VACUUM within {deadline:?}"));
    timeout(deadline, work).await.map_err(late)?
}
