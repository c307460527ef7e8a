//! The [`Store`]. Each write is one statement.

use relay_rules::{Binding, Caller, Digest, Exchange, Key, Reason, Schedule, Target, Time, limits};
use tokio::sync::mpsc;

use super::{
    Postgres,
    connections::Values,
    erase,
    rows::{self, column, json, signed, sought},
    transfer,
};
use crate::{
    Claim, Commit, Epoch, Erasure, Error, Filter, Listing, Part, Record, Request, Result, Stage,
    Store, facets, forms, refusal,
};

const LOOK_AHEAD: &str = "
    SELECT (SELECT body FROM bindings WHERE name = $1),
        EXISTS (SELECT FROM exchanges WHERE caller = $2 AND id = $3)";

const FREEZE: &str = "
    WITH frozen AS (
        SELECT * FROM freeze_exchange($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)
    ), attached AS (
        INSERT INTO texts SELECT sequence_, part, bytes
        FROM frozen, unnest($14::int[], $15::bytea[]) AS given (part, bytes) WHERE refusal_ IS NULL
    )
    SELECT * FROM frozen";

const UNFINISHED: &str = "
    SELECT sequence, (SELECT body FROM exchanges WHERE sequence = unfinished.sequence)
    FROM unfinished WHERE target = $1 AND sequence > $2 ORDER BY sequence";

const CLAIM_SCHEDULE: &str = "
    UPDATE schedules SET owner = $1, epoch = epoch + 1
    WHERE binding = $2 AND owner IS NOT NULL AND may_claim($1, owner) RETURNING epoch";

/// An edit by anyone but the owner gives the schedule to nobody, so that it is looked at anew.
const REPLACE_SCHEDULE: &str = "
    UPDATE schedules SET revision = $2, body = $3,
        owner = CASE WHEN $4 THEN NULL WHEN $5::bigint IS NULL THEN 0 ELSE owner END
    WHERE binding = $1 AND revision = $2::bigint - 1 AND epoch = coalesce($5, epoch)
    RETURNING revision";

const CREATE_SCHEDULE: &str = "
    INSERT INTO schedules (binding, revision, body, owner)
    SELECT name, 1, $3, 0 FROM bindings WHERE name = $1 AND target = $2 FOR SHARE
    ON CONFLICT DO NOTHING RETURNING revision";

const CANDIDATES: &str = "
    SELECT sequence FROM unnest($1::text[]) AS wanted, LATERAL (
        SELECT sequence FROM facets WHERE facet = wanted AND sequence < $2
        ORDER BY sequence DESC LIMIT $3
    ) AS newest ORDER BY sequence DESC LIMIT $3";

const PRUNABLE: &str = "
    SELECT sequence, (SELECT body FROM exchanges WHERE sequence = prunable.sequence)
    FROM prunable WHERE finished <= $1
        AND NOT EXISTS (SELECT FROM facets WHERE facet = $3 AND sequence = prunable.sequence)
    ORDER BY finished, sequence LIMIT $2";

const OWING: &str = "
    SELECT caller, id FROM facets, LATERAL (
        SELECT caller, id FROM exchanges WHERE sequence = facets.sequence OFFSET 0
    ) AS owing WHERE facet = $1";

const SETTLE_WAKE_UP: &str = "
    WITH owed AS (DELETE FROM facets WHERE facet = $1 AND sequence = $2 RETURNING sequence)
    UPDATE exchanges SET revision = $3, body = $4 WHERE sequence = (TABLE owed)";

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
    ) -> Result<Vec<Exchange>> {
        self.exchanges(UNSYNCED, &[&self.me, &signed(after), &signed(limit), &(stage as i32)]).await
    }

    async fn bodies<T: forms::Stored>(&self, sql: &str, values: Values<'_>) -> Result<Vec<T>> {
        self.connections.rows(sql, values).await?.into_iter().map(rows::body).collect()
    }

    async fn exchanges(&self, sql: &str, values: Values<'_>) -> Result<Vec<Exchange>> {
        self.connections.rows(sql, values).await?.into_iter().map(rows::exchange).collect()
    }
}

#[async_trait::async_trait]
impl Store for Postgres {
    fn id(&self) -> &str {
        &self.id
    }

    fn restored(&self) -> Option<Time> {
        self.restored
    }

    async fn binding(&self, name: &str) -> Result<Option<Binding>> {
        Ok(self.bodies("SELECT body FROM bindings WHERE name = $1", &[&sought(name)]).await?.pop())
    }

    async fn bindings(&self, after: &str, limit: usize) -> Result<Vec<Binding>> {
        let sql = "SELECT body FROM bindings WHERE name > $1 ORDER BY name LIMIT $2";
        self.bodies(sql, &[&sought(after), &signed(limit)]).await
    }

    async fn put_binding(&self, binding: Binding) -> Result<()> {
        let Binding { name, target, grants, readiness, .. } = &binding;
        let (mode, body) = (format!("{:?}", readiness.mode), json(&binding)?);
        let values: Values = &[name, &target.as_str(), &mode, &grants.read, &grants.send, &body];
        let put = self.connections.one(transfer::PUT_BINDING, values).await?;
        match (put.try_get::<_, &str>(0)?, rows::unsigned(&put, "in_use_")?) {
            (other, _) if other != target.as_str() => Err(refusal::bound_elsewhere(name, other)),
            (_, 0) => Ok(()),
            (_, count) => Err(refusal::binding_in_use(name, count)),
        }
    }

    async fn delete_binding(&self, name: &str) -> Result<()> {
        let deleted = self.connections.one("SELECT delete_binding($1)", &[&sought(name)]).await?;
        match deleted.try_get::<_, Option<i64>>(0)? {
            None => Err(Error::Refused(Reason::BindingNotFound.into())),
            Some(0) => Ok(()),
            Some(count) => Err(refusal::binding_in_use(name, count.unsigned_abs())),
        }
    }

    async fn callers(&self) -> Result<Vec<Caller>> {
        self.bodies(transfer::CALLERS, &[]).await
    }

    async fn callers_with(&self, secrets: &[Digest]) -> Result<Vec<Caller>> {
        let secrets: Vec<_> = secrets.iter().map(Digest::to_string).collect();
        self.bodies("SELECT body FROM callers WHERE secret = ANY ($1)", &[&secrets]).await
    }

    async fn add_caller(&self, caller: Caller) -> Result<()> {
        let values: Values = &[&caller.name, &caller.secret.to_string(), &json(&caller)?];
        match self.connections.row(transfer::ADD_CALLER, values).await {
            Ok(added) => added.map(drop).ok_or(Error::Refused(Reason::TokenExists.into())),
            // Its secret is told only once, so a repeat could not make up for a lost answer.
            Err(error) => self.callers_with(&[caller.secret]).await?.pop().map(drop).ok_or(error),
        }
    }

    async fn remove_caller(&self, name: &str) -> Result<()> {
        let sql = "DELETE FROM callers WHERE name = $1 RETURNING name";
        let removed = self.connections.row(sql, &[&sought(name)]).await?;
        removed.map(drop).ok_or(Error::Refused(Reason::TokenNotFound.into()))
    }

    async fn look_ahead(&self, binding: &str, key: &Key) -> Result<(Option<Binding>, bool)> {
        let values: Values = &[&sought(binding), &sought(&key.caller), &sought(&key.id)];
        let found = self.connections.one(LOOK_AHEAD, values).await?;
        let binding = found.try_get::<_, Option<&[u8]>>(0)?.map(forms::decode);
        Ok((binding.transpose()?, found.try_get(1)?))
    }

    async fn freeze(&self, new: Exchange, request: Request, limit: u64) -> Result<Exchange> {
        let (key, binding) = (new.key(), &new.frozen.binding);
        let values: Values = &[
            &self.me,
            &key.caller,
            &key.id,
            &binding.name,
            &binding.target.as_str(),
            &binding.grants.read,
            &binding.grants.send,
            &i64::try_from(limit).ok(),
            &signed(limits::lane_room(new.is_steer())),
            &signed(new.revision),
            &json(&new)?,
            &request.text.as_bytes(),
            &facets::all_facets(&new),
            &Vec::from_iter(Part::attachments(&new).map(rows::part)),
            &request.attachments,
        ];
        let frozen = self.connections.one(FREEZE, values).await?;
        match frozen.try_get("refusal_")? {
            None => Ok(Exchange { sequence: rows::unsigned(&frozen, "sequence_")?, ..new.clone() }),
            Some("binding") => Err(refusal::binding_changed(&binding.name)),
            Some("caller") => Err(refusal::caller_limit(&key.caller, limit)),
            Some("lane") => Err(refusal::lane_full()),
            Some(_) => Err(Error::Refused(Reason::IdConflict.into())),
        }
    }

    async fn exchange(&self, key: &Key) -> Result<Option<Exchange>> {
        let sql = "SELECT sequence, body FROM exchanges WHERE caller = $1 AND id = $2";
        Ok(self.exchanges(sql, &[&sought(&key.caller), &sought(&key.id)]).await?.pop())
    }

    async fn ids(&self, prefix: &Key, limit: usize) -> Result<Vec<String>> {
        let sql = "SELECT id FROM exchanges WHERE caller = $1 AND id >= $2 ORDER BY id LIMIT $3";
        let values: Values = &[&sought(&prefix.caller), &sought(&prefix.id), &signed(limit)];
        let found = self.connections.rows(sql, values).await?;
        let mut ids = found.iter().map(|row| row.try_get(0)).collect::<Result<Vec<String>, _>>()?;
        ids.retain(|id| id.starts_with(&prefix.id));
        Ok(ids)
    }

    async fn content(&self, sequence: u64, part: Part) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT bytes FROM texts WHERE sequence = $1 AND part = $2";
        let found = self.connections.row(sql, &[&signed(sequence), &rows::part(part)]).await?;
        Ok(found.map(|row| row.try_get("bytes")).transpose()?)
    }

    async fn list(&self, filter: Filter, before: u64, limit: usize) -> Result<Listing> {
        let wanted: Vec<_> =
            facets::facets_for(&filter).iter().map(|facet| sought(facet)).collect();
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

    /// Such an exchange changes in no other way, so it is safe to read first and write later.
    async fn prune(&self, until: Time, limit: usize) -> Result<Vec<Exchange>> {
        let sought: Values = &[&signed(until.0), &signed(limit), &facets::OWES_WAKE_UP];
        let mut pruned = self.exchanges(PRUNABLE, sought).await?;
        let mut annotations = (Vec::new(), Vec::new());
        for exchange in &mut pruned {
            let sequence = signed(exchange.sequence);
            annotations.extend(facets::annotation_facets(exchange).map(|facet| (facet, sequence)));
            exchange.prune();
        }
        let values: Values = &[
            &column(&pruned, |it| it.ending.as_ref().map(|end| signed(end.at.0))),
            &column(&pruned, |it| signed(it.sequence)),
            &column(&pruned, |it| signed(it.revision)),
            &pruned.iter().map(json).collect::<Result<Vec<_>, _>>()?,
            &annotations.0,
            &annotations.1,
        ];
        self.connections.rows(PRUNE, values).await?;
        Ok(pruned)
    }

    async fn erase_deleted(&self) -> Result<Erasure> {
        self.erase_texts().await
    }

    async fn erase_unbound(&self) -> Result<()> {
        self.rewrite(&["relay.bindings"], erase::RETRIES).await
    }

    /// Less those that another coordinator has taken.
    async fn open_lanes(&self) -> Result<Vec<Target>> {
        let sql = "SELECT target FROM lanes WHERE owner IN (0, $1)";
        self.connections.rows(sql, &[&self.me]).await?.iter().map(rows::target).collect()
    }

    async fn claim(&self, target: &Target) -> Result<Claim> {
        let sql = "SELECT * FROM claim_lane($1, $2)";
        let mut found =
            self.connections.rows(sql, &[&self.me, &target.as_str()]).await?.into_iter();
        let lane = found.next().ok_or(Error::Superseded)?;
        let memory = lane.try_get::<_, Option<&[u8]>>("body")?.map(forms::decode);
        Ok(Claim {
            epoch: Epoch(rows::unsigned(&lane, "sequence")?),
            memory: memory.transpose()?.unwrap_or_default(),
            has_forwarded: lane.try_get("errands")?,
            exchanges: found.map(rows::exchange).collect::<Result<_, _>>()?,
        })
    }

    async fn unfinished(&self, target: &Target, after: u64) -> Result<Vec<Exchange>> {
        self.exchanges(UNFINISHED, &[&target.as_str(), &signed(after)]).await
    }

    async fn commit(&self, commit: Commit) -> Result<()> {
        let Commit { target, epoch, memory, exchanges, texts } = &commit;
        let values: Values = &[
            &self.me,
            &target.as_str(),
            &signed(epoch.0),
            &memory.as_ref().map(json).transpose()?,
            &column(exchanges, |it| signed(it.sequence)),
            &column(exchanges, |it| &it.key().id),
            &column(exchanges, |it| signed(it.revision)),
            &exchanges.iter().map(json).collect::<Result<Vec<_>, _>>()?,
            &column(exchanges, |it| it.ending.as_ref().map(|end| facets::state_facet(end.state))),
            &column(exchanges, |it| it.ending.as_ref().map(|end| signed(end.at.0))),
            &column(texts, |(sequence, _, _)| signed(*sequence)),
            &column(texts, |(_, part, _)| rows::part(*part)),
            &column(texts, |(_, _, text)| text.as_bytes()),
        ];
        let sql = "SELECT commit_step($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)";
        let committed = self.connections.one(sql, values).await?.try_get::<_, bool>(0)?;
        committed.then_some(()).ok_or(Error::Superseded)
    }

    async fn owing_wake_ups(&self) -> Result<Vec<Key>> {
        let found = self.connections.rows(OWING, &[&facets::OWES_WAKE_UP]).await?;
        found.iter().map(|row| Ok(Key { caller: row.try_get(0)?, id: row.try_get(1)? })).collect()
    }

    async fn settle_wake_up(&self, settled: Exchange) -> Result<()> {
        let (sequence, revision) = (signed(settled.sequence), signed(settled.revision));
        let values: Values = &[&facets::OWES_WAKE_UP, &sequence, &revision, &json(&settled)?];
        self.connections.rows(SETTLE_WAKE_UP, values).await.map(drop)
    }

    async fn schedule(&self, binding: &str) -> Result<Option<Schedule>> {
        let sql = "SELECT body FROM schedules WHERE binding = $1";
        Ok(self.bodies(sql, &[&sought(binding)]).await?.pop())
    }

    async fn schedules(&self) -> Result<Vec<Schedule>> {
        self.bodies(transfer::SCHEDULES, &[]).await
    }

    async fn claim_schedule(&self, binding: &str) -> Result<Option<Epoch>> {
        let claimed = self.connections.row(CLAIM_SCHEDULE, &[&self.me, &sought(binding)]).await?;
        claimed.map(|row| rows::unsigned(&row, "epoch").map(Epoch)).transpose()
    }

    async fn advance_schedule(&self, schedule: &Schedule, epoch: Option<Epoch>) -> Result<bool> {
        let (binding, body) = (&schedule.binding, rows::json(schedule)?);
        let epoch = epoch.map(|epoch| signed(epoch.0));
        let (revision, done) = (signed(schedule.revision), schedule.is_done());
        let (sql, values): (_, Values) = match revision {
            1 => (CREATE_SCHEDULE, &[binding, &schedule.target.as_str(), &body]),
            _ => (REPLACE_SCHEDULE, &[binding, &revision, &body, &done, &epoch]),
        };
        let stored = self.connections.row(sql, values).await?;
        if stored.is_none() && epoch.is_some() {
            let sql = "SELECT FROM schedules WHERE binding = $1 AND epoch = $2";
            self.connections.row(sql, &[binding, &epoch]).await?.ok_or(Error::Superseded)?;
        }
        Ok(stored.is_some())
    }

    async fn unsynced(&self, after: u64, limit: usize) -> Result<Vec<Exchange>> {
        self.unsynced_from(Stage::Frozen, after, limit).await
    }

    async fn mark_synced(&self, synced: Vec<(u64, Stage)>) -> Result<()> {
        let (sequences, stages): (Vec<_>, Vec<_>) =
            synced.iter().map(|(sequence, stage)| (signed(*sequence), *stage as i32)).unzip();
        self.connections.rows(SYNCED, &[&self.me, &sequences, &stages]).await.map(drop)
    }

    async fn export(&self, records: mpsc::Sender<Record>) -> Result<()> {
        let client = self.connections.take().await?;
        client.batch_execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await?;
        transfer::export(&client, records).await
    }
}
