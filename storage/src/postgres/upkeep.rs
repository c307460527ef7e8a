//! Lists, pruning, and the record of each coordinator's unsynced files.

use std::time::Duration;

use relay_rules::{Exchange, Time};

use super::{
    Postgres,
    connections::Values,
    rows::{self, signed, sought},
};
use crate::{Error, Filter, Listing, Stage, facets};

const CANDIDATES: &str = "
    SELECT sequence FROM unnest($1::text[]) AS wanted, LATERAL (
        SELECT sequence FROM facets WHERE facet = wanted AND sequence < $2
        ORDER BY sequence DESC LIMIT $3
    ) AS newest ORDER BY sequence DESC LIMIT $3";

const PRUNABLE: &str = "
    SELECT sequence, (SELECT body FROM exchanges WHERE sequence = prunable.sequence)
    FROM prunable WHERE finished <= $1 ORDER BY finished, sequence LIMIT $2";

/// Every coordinator may have copies of the files, and is left a note to remove them.
const PRUNE: &str = "
    WITH won AS (
        DELETE FROM prunable
        USING unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::bytea[]) AS new (at, number, revision, body)
        WHERE finished = at AND sequence = number RETURNING new.*
    ), emptied AS (
        UPDATE exchanges SET revision = won.revision, body = won.body FROM won WHERE sequence = number
    ), no_texts AS (
        DELETE FROM texts USING won WHERE sequence = number
    ), no_annotations AS (
        DELETE FROM facets USING unnest($5::text[], $6::bigint[]) AS old (name, number)
        WHERE facet = name AND sequence = number
    )
    INSERT INTO unsynced SELECT coordinators.number, won.number, 2 FROM coordinators, won
    WHERE coordinators.number > 0";

/// The tables that hold what callers and models wrote.
const TEXT_TABLES: &str = "exchanges, texts, schedules";
/// Rewriting a table stops every coordinator. Up to this size, that is over in about a second.
const REWRITE_UP_TO: i64 = 64 << 20;
const VACUUM_DEADLINE: Duration = Duration::from_secs(3600);

const UNSYNCED: &str = "
    SELECT sequence, (SELECT body FROM exchanges WHERE sequence = marked.sequence) FROM (
        SELECT DISTINCT sequence FROM unsynced WHERE coordinator = $1 AND sequence > $2 AND stage >= $4
        ORDER BY sequence LIMIT $3
    ) AS marked ORDER BY sequence";

const SYNCED: &str = "
    DELETE FROM unsynced WHERE ctid = ANY (ARRAY(
        SELECT marked.ctid FROM unnest($2::bigint[], $3::int[]) AS synced (number, reached), LATERAL (
            SELECT ctid FROM unsynced WHERE coordinator = $1 AND sequence = number AND stage <= reached
            OFFSET 0
        ) AS marked
    ))";

impl Postgres {
    pub(super) async fn unsynced_from(
        &self,
        stage: Stage,
        after: u64,
        limit: usize,
    ) -> Result<Vec<Exchange>, Error> {
        self.exchanges(UNSYNCED, &[&self.me, &signed(after), &signed(limit), &(stage as i32)]).await
    }

    pub(super) async fn forget_unsynced(&self, synced: &[(u64, Stage)]) -> Result<(), Error> {
        let (sequences, stages): (Vec<_>, Vec<_>) =
            synced.iter().map(|(sequence, stage)| (signed(*sequence), *stage as i32)).unzip();
        self.connections.rows(SYNCED, &[&self.me, &sequences, &stages]).await.map(drop)
    }

    pub(super) async fn listing(
        &self,
        filter: &Filter,
        before: u64,
        limit: usize,
    ) -> Result<Listing, Error> {
        let wanted: Vec<_> = facets::facets_for(filter).iter().map(|facet| sought(facet)).collect();
        let values: Values = &[&wanted, &signed(before), &signed(facets::SCAN + 1)];
        let candidates = self.connections.rows(CANDIDATES, values).await?;
        let candidates: Vec<i64> =
            candidates.iter().map(|row| row.try_get(0)).collect::<Result<_, _>>()?;

        let sql =
            "SELECT sequence, body FROM exchanges WHERE sequence = ANY ($1) ORDER BY sequence DESC";
        let (mut exchanges, mut looked_at) = (Vec::new(), 0);
        for batch in candidates.chunks(limit.clamp(50, facets::SCAN) + 1) {
            for exchange in self.exchanges(sql, &[&batch]).await? {
                if exchanges.len() == limit || looked_at == facets::SCAN {
                    return Ok(Listing { exchanges, next: Some(exchange.sequence + 1) });
                }
                looked_at += 1;
                exchanges.extend(Some(exchange).filter(|it| filter.admits(it)));
            }
        }
        Ok(Listing { exchanges, next: None })
    }

    /// Rewrites small tables without their deleted rows. In large or busy ones, it only has the
    /// database give those rows' space to new ones.
    pub(super) async fn vacuum(&self) -> Result<(), Error> {
        let sql = "SELECT sum(pg_total_relation_size(name))::bigint
            FROM unnest(string_to_array($1, ', ')) AS name";
        let size: i64 = self.connections.one(sql, &[&TEXT_TABLES]).await?.try_get(0)?;
        let client = self.connections.take().await?;
        let vacuum = async {
            client.batch_execute("SET statement_timeout = '1h'; SET lock_timeout = '1s'").await?;
            let rewritten = size <= REWRITE_UP_TO
                && client.batch_execute(&format!("VACUUM FULL {TEXT_TABLES}")).await.is_ok();
            if !rewritten {
                client.batch_execute(&format!("VACUUM (SKIP_LOCKED) {TEXT_TABLES}")).await?;
            }
            Ok(())
        };
        let late = |_| Error::Failed("the database did not finish VACUUM within an hour".into());
        tokio::time::timeout(VACUUM_DEADLINE, vacuum).await.map_err(late)?
    }

    /// A finished exchange changes in no other way, so it is safe to read first and write later.
    pub(super) async fn prune_batch(
        &self,
        until: Time,
        limit: usize,
    ) -> Result<Vec<Exchange>, Error> {
        let mut pruned = self.exchanges(PRUNABLE, &[&signed(until.0), &signed(limit)]).await?;
        let (mut times, mut sequences, mut revisions, mut bodies) =
            (vec![], vec![], vec![], vec![]);
        let mut annotations = (Vec::new(), Vec::new());
        for exchange in &mut pruned {
            let sequence = signed(exchange.sequence);
            annotations.extend(rows::annotation_facets(exchange).map(|facet| (facet, sequence)));
            exchange.prune();
            times.push(exchange.ending.as_ref().map(|ending| signed(ending.at.0)));
            sequences.push(sequence);
            revisions.push(signed(exchange.revision));
            bodies.push(rows::json(exchange)?);
        }
        let values: Values =
            &[&times, &sequences, &revisions, &bodies, &annotations.0, &annotations.1];
        self.connections.rows(PRUNE, values).await?;
        Ok(pruned)
    }
}
