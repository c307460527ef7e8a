//! Errands for a lane's owner, whoever that is or comes to be.

use relay_rules::Target;
use serde::{Serialize, de::DeserializeOwned};

use super::{Postgres, rows};
use crate::Error;

/// A lane that has no owner has no exchange left for its errands to be about.
const COLLECT: &str = "
    WITH letters AS (
        SELECT *, (SELECT owner FROM lanes WHERE lanes.target = mail.target) FROM mail
    ), spent AS (
        DELETE FROM mail WHERE number = ANY (ARRAY(
            SELECT number FROM letters WHERE owner IS NULL OR (owner = $1 AND errand IS NULL)
        ))
    )
    SELECT number, target, errand FROM letters WHERE owner = $1 ORDER BY number";

#[derive(Debug)]
pub struct Letter<T> {
    pub number: i64,
    pub target: Target,
    /// `None` says that the lane has a new exchange, and is delivered once. An errand is delivered
    /// until it is discarded.
    pub errand: Option<T>,
}

impl Postgres {
    /// Returns the letter's number.
    pub async fn post(&self, target: &Target, errand: &impl Serialize) -> Result<i64, Error> {
        let sql = "INSERT INTO mail (target, errand) VALUES ($1, $2) RETURNING number";
        Ok(self
            .connections
            .one(sql, &[&target.as_str(), &serde_json::to_vec(errand)?])
            .await?
            .try_get(0)?)
    }

    /// The letters to the lanes that this coordinator owns, oldest first.
    pub async fn collect<T: DeserializeOwned>(&self) -> Result<Vec<Letter<T>>, Error> {
        let letter = |row: &tokio_postgres::Row| {
            let errand = row.try_get::<_, Option<&[u8]>>("errand")?;
            let errand = errand.map(serde_json::from_slice).transpose()?;
            Ok(Letter { number: row.try_get("number")?, target: rows::target(row)?, errand })
        };
        self.lease.connection.rows(COLLECT, &[&self.me]).await?.iter().map(letter).collect()
    }

    pub async fn discard(&self, letter: i64) -> Result<(), Error> {
        self.connections.rows("DELETE FROM mail WHERE number = $1", &[&letter]).await.map(drop)
    }

    pub async fn is_pending(&self, letter: i64) -> Result<bool, Error> {
        Ok(self.connections.row("SELECT FROM mail WHERE number = $1", &[&letter]).await?.is_some())
    }
}
