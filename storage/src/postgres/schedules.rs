//! Schedules, which one coordinator runs and any may edit.

use relay_rules::Schedule;

use super::{
    Postgres,
    rows::{self, signed},
};
use crate::{Epoch, Error};

const CLAIM: &str = "
    UPDATE schedules SET owner = $1, epoch = epoch + 1
    WHERE binding = $2 AND owner IS NOT NULL AND may_claim($1, owner) RETURNING epoch";

/// An edit by anyone but the owner gives the schedule to nobody, so that it is looked at anew.
const REPLACE: &str = "
    UPDATE schedules SET revision = $2, body = $3,
        owner = CASE WHEN $4 THEN NULL WHEN $5::bigint IS NULL THEN 0 ELSE owner END
    WHERE binding = $1 AND revision = $2::bigint - 1 AND epoch = coalesce($5, epoch)
    RETURNING revision";

const CREATE: &str = "
    INSERT INTO schedules (binding, revision, body, owner)
    SELECT name, 1, $3, 0 FROM bindings WHERE name = $1 AND target = $2 FOR SHARE
    ON CONFLICT DO NOTHING RETURNING revision";

impl Postgres {
    /// `None` if it is done, gone, or run by another coordinator.
    pub async fn claim_schedule(&self, binding: &str) -> Result<Option<Epoch>, Error> {
        let claimed = self.connections.row(CLAIM, &[&self.me, &rows::sought(binding)]).await?;
        claimed.map(|row| rows::unsigned(&row, "epoch").map(Epoch)).transpose()
    }

    /// Stores `schedule` if it directly follows the stored revision. The owner gives its `epoch`.
    ///
    /// False if another edit came first. [`Error::Superseded`] if the epoch is no longer the newest.
    pub async fn advance_schedule(
        &self,
        schedule: &Schedule,
        epoch: Option<Epoch>,
    ) -> Result<bool, Error> {
        let (binding, body) = (&schedule.binding, rows::json(schedule)?);
        let epoch = epoch.map(|epoch| signed(epoch.0));
        let stored = match signed(schedule.revision) {
            1 => self.connections.row(CREATE, &[binding, &schedule.target.as_str(), &body]).await?,
            revision => {
                let done = schedule.is_done();
                self.connections.row(REPLACE, &[binding, &revision, &body, &done, &epoch]).await?
            }
        };
        if stored.is_none() && epoch.is_some() {
            let sql = "SELECT FROM schedules WHERE binding = $1 AND epoch = $2";
            self.connections.row(sql, &[binding, &epoch]).await?.ok_or(Error::Superseded)?;
        }
        Ok(stored.is_some())
    }
}
