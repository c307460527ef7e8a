//! Actions that are forwarded to a lane's owner, whoever that is or comes to be.
//!
//! The released schema calls their table `mail`, and an action's column `errand`.

use relay_rules::Target;
use serde::{Serialize, de::DeserializeOwned};

use super::{Postgres, rows};
use crate::Error;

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

#[derive(Debug)]
pub struct Forwarded<T> {
    pub number: i64,
    pub target: Target,
    /// `None` says that the lane has a new exchange, and is delivered once. An action is delivered
    /// until it is discarded.
    pub action: Option<T>,
}

impl Postgres {
    /// Returns its number.
    pub async fn forward(&self, target: &Target, action: &impl Serialize) -> Result<i64, Error> {
        let sql = "INSERT INTO mail (target, errand) VALUES ($1, $2) RETURNING number";
        Ok(self
            .connections
            .one(sql, &[&target.as_str(), &serde_json::to_vec(action)?])
            .await?
            .try_get(0)?)
    }

    /// What was forwarded to the lanes that this coordinator owns, oldest first.
    pub async fn collect<T: DeserializeOwned>(&self) -> Result<Vec<Forwarded<T>>, Error> {
        let read = |row: &tokio_postgres::Row| {
            let action = row.try_get::<_, Option<&[u8]>>("errand")?;
            let action = action.map(serde_json::from_slice).transpose()?;
            Ok(Forwarded { number: row.try_get("number")?, target: rows::target(row)?, action })
        };
        self.lease.connection.rows(COLLECT, &[&self.me]).await?.iter().map(read).collect()
    }

    pub async fn discard(&self, number: i64) -> Result<(), Error> {
        self.connections.rows("DELETE FROM mail WHERE number = $1", &[&number]).await.map(drop)
    }

    pub async fn is_pending(&self, number: i64) -> Result<bool, Error> {
        Ok(self.connections.row("SELECT FROM mail WHERE number = $1", &[&number]).await?.is_some())
    }
}
