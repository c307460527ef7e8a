//! A pool of connections. Each statement is its own transaction, has a deadline and is sent once.

use std::time::Duration;

use deadpool_postgres::{Hook, HookError, Manager, Object, Pool, PoolError};
use relay_base::causes;
use tokio_postgres::{Row, error::SqlState, types::ToSql};

use super::Address;
use crate::{Error, Result};

const DEADLINE: Duration = Duration::from_secs(15);

/// A statement is planned once, perhaps while its tables are empty, and must use the indexes all
/// the same. A commit must be on the disk before anything is sent, whatever the server's default.
const SESSION: &str = "
    SET search_path = relay;
    SET default_transaction_isolation = 'read committed';
    SET statement_timeout = '15s';
    SET idle_in_transaction_session_timeout = '15s';
    SET plan_cache_mode = force_generic_plan;
    SET enable_seqscan = off;
    SET enable_bitmapscan = off;
    SET enable_hashjoin = off;
    SET enable_mergejoin = off;
    SET jit = off;
    SELECT set_config('synchronous_commit', 'on', false)
        WHERE current_setting('synchronous_commit') = 'off'";

pub type Values<'a> = &'a [&'a (dyn ToSql + Sync)];

pub struct Connections(Pool);

impl Connections {
    /// Connects only when a statement needs it, and again after any break.
    pub fn new(address: &Address, most: usize) -> Result<Self> {
        let prepare = Hook::async_fn(|client: &mut deadpool_postgres::ClientWrapper, _| {
            Box::pin(async move { client.batch_execute(SESSION).await.map_err(HookError::Backend) })
        });
        let manager = Manager::new(address.config.clone(), address.tls.clone());
        let pool = Pool::builder(manager).max_size(most).post_create(prepare).build();
        pool.map(Self).map_err(|error| Error::Failed(error.to_string()))
    }

    pub async fn rows(&self, sql: &str, values: Values<'_>) -> Result<Vec<Row>> {
        let mut held = None;
        let ask = async {
            let client = held.insert(self.0.get().await?);
            Ok(client.query(&client.prepare_cached(sql).await?, values).await?)
        };
        let answer = within_deadline(ask).await;
        if answer.is_err() {
            // It may be stuck, or lead to a server that is no longer the primary.
            drop(held.map(Object::take));
        }
        answer
    }

    pub async fn row(&self, sql: &str, values: Values<'_>) -> Result<Option<Row>> {
        Ok(self.rows(sql, values).await?.pop())
    }

    /// For a statement that always answers.
    pub async fn one(&self, sql: &str, values: Values<'_>) -> Result<Row> {
        self.row(sql, values).await?.ok_or_else(|| Error::Damaged("a row is missing".into()))
    }

    /// A connection that leaves the pool for good, for a transaction of many statements.
    pub async fn take(&self) -> Result<deadpool_postgres::ClientWrapper> {
        within_deadline(async { Ok(Object::take(self.0.get().await?)) }).await
    }
}

pub async fn within_deadline<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let late = |_| Error::Failed(format!("the database did not answer within {DEADLINE:?}"));
    tokio::time::timeout(DEADLINE, work).await.map_err(late)?
}

/// The server's detail may quote a row, so only its message is kept.
impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        match error.as_db_error() {
            Some(said) if *said.code() == SqlState::DISK_FULL => Self::DiskFull,
            Some(said) => Self::Failed(format!("the database says: {}", said.message())),
            None => Self::Failed(causes(&error)),
        }
    }
}

impl From<PoolError> for Error {
    fn from(error: PoolError) -> Self {
        match error {
            PoolError::Backend(cause) | PoolError::PostCreateHook(HookError::Backend(cause)) => {
                cause.into()
            }
            other => Self::Failed(other.to_string()),
        }
    }
}
