//! The versions of the schema `relay`, and the way from any of them to the newest.

use super::connections::Connections;
use crate::{Error, Result};

/// Once released, a migration never changes. A new [`crate::FORMAT`] needs one too, even an empty
/// one, since that is what stops the older coordinators.
const MIGRATIONS: &[&str] = &[include_str!("migrations/1.sql"), include_str!("migrations/2.sql")];
const VERSION: i32 = MIGRATIONS.len() as i32;

/// Creates only what is missing, so that a user who was given the schema needs no further right.
const BEGINNING: &str = "
    SET LOCAL statement_timeout = 0;
    SELECT pg_advisory_xact_lock(hashtext('relay schema'), 0);
    DO $$ BEGIN
        IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'relay') THEN
            CREATE SCHEMA relay;
        END IF;
        CREATE TABLE IF NOT EXISTS relay.migrations (
            version int PRIMARY KEY,
            applied timestamptz NOT NULL DEFAULT now()
        );
    END $$";

/// Applies every missing migration or none, while any other coordinator that starts waits.
pub async fn migrate(connections: &Connections) -> Result<()> {
    let mut client = connections.take().await?;
    let transaction = client.transaction().await?;
    transaction.batch_execute(BEGINNING).await?;
    let found = transaction.query_one("SELECT coalesce(max(version), 0) FROM migrations", &[]);
    let found: i32 = found.await?.try_get(0)?;
    check(found)?;
    for (version, migration) in (1..).zip(MIGRATIONS).filter(|(version, _)| *version > found) {
        transaction.batch_execute(migration).await?;
        transaction.execute("INSERT INTO migrations VALUES ($1)", &[&version]).await?;
    }
    Ok(transaction.commit().await?)
}

pub fn check(version: i32) -> Result<()> {
    match version {
        ..=VERSION => Ok(()),
        newer => Err(Error::NewerFormat(newer.unsigned_abs().into())),
    }
}
