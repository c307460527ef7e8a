//! A whole store into the database, or out of it.

use std::{path::Path, pin::pin, time::Duration};

use deadpool_postgres::ClientWrapper as Client;
use futures_util::TryStreamExt;
use relay_rules::{Binding, Digest, Exchange, Time};
use tokio::sync::mpsc;
use tokio_postgres::Row;

use super::{
    Membership, Postgres,
    connections::Values,
    rows::{self, json, signed},
};
use crate::{
    Embedded, Error, Part, Record, Result, Stage, Store, backup, backup::Restored, facets,
};

const BATCH: usize = 500;
const UNHURRIED: &str =
    "SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = '10min'";

pub const PUT_BINDING: &str = "SELECT * FROM put_binding($1, $2, $3, $4, $5, $6)";
pub const ADD_CALLER: &str =
    "INSERT INTO callers VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING name";
const PUT_SCHEDULE: &str = "
    INSERT INTO schedules (binding, revision, body, owner)
    VALUES ($1, $2, $3, CASE WHEN NOT $4 THEN 0 END)
    ON CONFLICT (binding) DO UPDATE SET revision = $2, body = $3, owner = excluded.owner";

const ADD_EXCHANGE: &str = "
    WITH added AS (
        INSERT INTO exchanges VALUES ($1, $2, $3, $4, $5)
    ), with_texts AS (
        INSERT INTO texts SELECT $1, place - 1, bytes
        FROM unnest($6::bytea[]) WITH ORDINALITY AS given (bytes, place) WHERE bytes IS NOT NULL
    ), listed AS (
        INSERT INTO facets SELECT unnest($7::text[]), $1
    ), to_prune AS (
        INSERT INTO prunable SELECT $8, $1 WHERE $8::bigint IS NOT NULL
    )
    INSERT INTO unfinished SELECT $9, $1, $10, $2, $3 WHERE $11";

const FINISH_IMPORT: &str = "
    INSERT INTO lanes (target, owner, length) SELECT target, 0, count(*) FROM unfinished GROUP BY target
        ON CONFLICT (target) DO UPDATE SET owner = 0, length = excluded.length;
    SELECT setval(pg_get_serial_sequence('exchanges', 'sequence'), max(sequence)) FROM exchanges";

const TAKE_IDENTITY: &str = "UPDATE store SET id = $1, restored = $2";

const OCCUPANTS: &str = "
    SELECT (SELECT id FROM store),
        EXISTS (TABLE bindings) OR EXISTS (TABLE callers) OR EXISTS (TABLE exchanges),
        EXISTS (SELECT FROM coordinators WHERE expires > clock_timestamp())";

const BINDINGS: &str = "SELECT body FROM bindings ORDER BY name";
pub const CALLERS: &str = "SELECT body FROM callers ORDER BY name";
pub const SCHEDULES: &str = "SELECT body FROM schedules ORDER BY binding";
const LANES: &str =
    "SELECT target, memory AS body FROM lanes WHERE memory IS NOT NULL ORDER BY target";
const EXCHANGES: &str = "
    SELECT sequence, body,
        (SELECT bytes FROM texts WHERE sequence = exchanges.sequence AND part = 0) AS request,
        (SELECT bytes FROM texts WHERE sequence = exchanges.sequence AND part = 1) AS reply,
        (SELECT bytes FROM texts WHERE sequence = exchanges.sequence AND part = 2) AS receipt
    FROM exchanges ORDER BY sequence";
const ATTACHMENTS: &str = "SELECT * FROM texts WHERE part > 2 ORDER BY sequence, part";

/// Of a set of records, in whatever order they come.
#[derive(Default, PartialEq)]
struct Tally {
    counts: Restored,
    digests: u128,
}

impl Postgres {
    /// Moves the redb store at `path` into a database that is empty and that no coordinator is using.
    ///
    /// The file is marked as moved after the copy has been compared with it, and before the copy is
    /// committed, so there is no moment at which both could send. If this is cut short, repeat it.
    pub async fn migrate(membership: &Membership, path: &Path) -> Result<Restored> {
        // Opening would make a store where there is none.
        path.metadata().map_err(Error::file(path))?;
        let (source, moved_to) = Embedded::open_marked(path)?;
        let this = Self::open(&Membership { lease: Duration::ZERO, ..membership.clone() }).await?;
        let client = this.connections.take().await?;
        client.batch_execute(&format!("BEGIN; {UNHURRIED}")).await?;
        client.batch_execute("LOCK TABLE coordinators IN EXCLUSIVE MODE").await?;
        let occupants = client.query_one(OCCUPANTS, &[]).await?;
        let id: &str = occupants.try_get(0)?;
        match &moved_to {
            Some(_) if id == source.id() => {
                return Ok(tally(|records| source.export(records), None).await?.counts);
            }
            Some(other) if other != id => return Err(Error::Moved),
            _ if occupants.try_get(1)? => return Err(Error::Exists),
            _ if occupants.try_get(2)? => return Err(Error::InUse),
            _ => {}
        }

        let sent = tally(|records| source.export(records), Some(&client)).await?;
        client.batch_execute(FINISH_IMPORT).await?;
        let restored = source.restored().map(|time| signed(time.0));
        client.execute(TAKE_IDENTITY, &[&source.id(), &restored]).await?;
        this.inherit_unsynced(&client, &source).await?;
        if tally(|records| export(&client, records), None).await? != sent {
            let problem = "the copy differs from the store, so nothing was moved";
            return Err(Error::Failed(problem.into()));
        }
        source.mark_moved(id.to_owned()).await?;
        client.batch_execute("COMMIT").await?;
        Ok(sent.counts)
    }

    /// As [`backup::restore`], by way of a redb store that stands in `scratch` meanwhile.
    pub async fn restore(
        membership: &Membership,
        file: &Path,
        scratch: &Path,
        now: Time,
    ) -> Result<Restored> {
        let folder = tempfile::tempdir_in(scratch).map_err(Error::file(scratch))?;
        let path = folder.path().join("store.redb");
        backup::restore(file, &path, now)?;
        Self::migrate(membership, &path).await
    }

    async fn inherit_unsynced(&self, client: &Client, source: &Embedded) -> Result<()> {
        let sql = "INSERT INTO unsynced SELECT $1, * FROM unnest($2::bigint[], $3::int[])";
        let mut after = 0;
        loop {
            let batch = source.unsynced(after, BATCH).await?;
            let Some(last) = batch.last() else { return Ok(()) };
            after = last.sequence;
            let (sequences, stages): (Vec<_>, Vec<_>) =
                batch.iter().map(|it| (signed(it.sequence), Stage::of(it) as i32)).unzip();
            client.execute(sql, &[&self.me, &sequences, &stages]).await?;
        }
    }
}

/// Sums up what `export` sends, and stores it through `importer` if there is one.
async fn tally<F: Future<Output = Result<()>>>(
    export: impl FnOnce(mpsc::Sender<Record>) -> F,
    importer: Option<&Client>,
) -> Result<Tally> {
    let (sender, mut records) = mpsc::channel(4);
    let receive = async move {
        let mut tally = Tally::default();
        while let Some(record) = records.recv().await {
            let digest = u128::from_str_radix(&Digest::of(json(&record)?).short(), 16);
            let digest = digest.map_err(|error| Error::Failed(error.to_string()))?;
            tally.digests = tally.digests.wrapping_add(digest);
            tally.counts.count(&record);
            if let Some(client) = importer {
                import(client, &record).await?;
            }
        }
        Ok::<_, Error>(tally)
    };
    Ok(tokio::try_join!(export(sender), receive)?.1)
}

async fn import(client: &Client, record: &Record) -> Result<()> {
    let run = async |sql, values: Values<'_>| {
        client.execute(&client.prepare_cached(sql).await?, values).await?;
        Ok::<_, Error>(())
    };
    match record {
        Record::Binding(binding @ Binding { name, target, grants, readiness, .. }) => {
            let (mode, body) = (format!("{:?}", readiness.mode), json(binding)?);
            run(PUT_BINDING, &[name, &target.as_str(), &mode, &grants.read, &grants.send, &body])
                .await
        }
        Record::Caller(it) => {
            run(ADD_CALLER, &[&it.name, &it.secret.to_string(), &json(it)?]).await
        }
        Record::Lane(target, memory) => {
            let sql = "INSERT INTO lanes (target, memory) VALUES ($1, $2)
                ON CONFLICT (target) DO UPDATE SET memory = $2";
            run(sql, &[&target.as_str(), &json(memory)?]).await
        }
        Record::Schedule(it) => {
            run(PUT_SCHEDULE, &[&it.binding, &signed(it.revision), &json(it)?, &it.is_done()]).await
        }
        Record::Attachment(sequence, index, content) => {
            let part = rows::part(Part::Attachment(*index));
            run("INSERT INTO texts VALUES ($1, $2, $3)", &[&signed(*sequence), &part, &content.0])
                .await
        }
        Record::Exchange(exchange, texts) => {
            let Exchange { frozen, ending, .. } = &**exchange;
            let values: Values = &[
                &signed(exchange.sequence),
                &frozen.key.caller,
                &frozen.key.id,
                &signed(exchange.revision),
                &json(exchange)?,
                &texts.iter().map(|text| text.as_deref().map(str::as_bytes)).collect::<Vec<_>>(),
                &facets::all_facets(exchange),
                &ending.as_ref().filter(|_| !exchange.pruned).map(|ending| signed(ending.at.0)),
                &frozen.binding.target.as_str(),
                &frozen.binding.name,
                &ending.is_none(),
            ];
            run(ADD_EXCHANGE, values).await
        }
    }
}

/// Sends every record, as the transaction that `client` is in sees them.
pub async fn export(client: &Client, records: mpsc::Sender<Record>) -> Result<()> {
    type Reader = fn(Row) -> Result<Record>;
    let kinds: [(&str, Reader); 6] = [
        (BINDINGS, |row| rows::body(row).map(Record::Binding)),
        (CALLERS, |row| rows::body(row).map(Record::Caller)),
        (SCHEDULES, |row| rows::body(row).map(Record::Schedule)),
        (LANES, |row| Ok(Record::Lane(rows::target(&row)?, rows::body(row)?))),
        (EXCHANGES, |row| {
            let [request, reply, receipt] =
                ["request", "reply", "receipt"].map(|it| rows::text(&row, it));
            Ok(Record::Exchange(Box::new(rows::exchange(row)?), [request?, reply?, receipt?]))
        }),
        (ATTACHMENTS, rows::attachment),
    ];
    client.batch_execute(UNHURRIED).await?;
    for (sql, read) in kinds {
        let mut found = pin!(client.query_raw(sql, Vec::<i32>::new()).await?);
        while let Some(row) = found.try_next().await? {
            if records.send(read(row)?).await.is_err() {
                return Ok(());
            }
        }
    }
    Ok(())
}
