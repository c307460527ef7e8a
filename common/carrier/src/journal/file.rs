//! The journal's tables, and the rule for when an attempt's absence is proof.
//!
//! Absence proves something only if this file has seen everything since the position that the
//! caller cites. Three things can break that, and each leaves a mark:
//!
//! - The file was wiped: it has another id.
//! - It was restored from a copy. Each opening starts a *run* of sequence numbers at the clock's
//!   microseconds, far beyond any issued before, and `RUNS` keeps each run's extent. A position
//!   from the lost time falls between runs, and does so for ever.
//! - Old attempts were forgotten: `floor` is the sequence of the newest of those.

use std::time::{SystemTime, UNIX_EPOCH};

use prost::Message;
use redb::{
    Database, ReadableDatabase, ReadableTable, ReadableTableMetadata, Table, TableDefinition,
    TableError, WriteTransaction,
};
use relay_disk::DatabaseFile;
use relay_proto::carrier::{Fate, JournalPosition, Obstacle, ObstacleCode};

use super::{Change, Entry, JournalError};

const FORMAT: u64 = 1;

/// `format`, `floor`, and the two halves of the id.
pub(super) const META: TableDefinition<&str, u64> = TableDefinition::new("meta");
/// Attempt id to its encoded `Fate`.
const FATES: TableDefinition<&str, &[u8]> = TableDefinition::new("fates");
/// The sequence at which an attempt was entered, to its id.
const ORDER: TableDefinition<u64, &str> = TableDefinition::new("order");
/// A run's first sequence to its last.
pub(super) const RUNS: TableDefinition<u64, u64> = TableDefinition::new("runs");

pub(super) struct JournalFile {
    database: Database,
    capacity: u64,
    id: String,
    run: u64,
    sequence: u64,
}

struct Tables<'a> {
    meta: Table<'a, &'static str, u64>,
    fates: Table<'a, &'static str, &'static [u8]>,
    order: Table<'a, u64, &'static str>,
    runs: Table<'a, u64, u64>,
}

impl JournalFile {
    pub(super) fn open(place: &DatabaseFile, capacity: u64) -> Result<Self, JournalError> {
        place.peek().as_ref().map_or(Ok(()), check_format)?;
        let database = place.create().and_then(|()| place.open()).map_err(redb::Error::from)?;
        check_format(&database)?;
        Ok(Self::begin_run(database, capacity)?)
    }

    fn begin_run(database: Database, capacity: u64) -> Result<Self, redb::Error> {
        let transaction = database.begin_write()?;
        let mut tables = Tables::open(&transaction)?;
        if tables.meta.is_empty()? {
            let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
            for (key, value) in [("format", FORMAT), ("id_high", high), ("id_low", low)] {
                tables.meta.insert(key, value)?;
            }
        }
        let id = format!("{:016x}{:016x}", tables.number("id_high")?, tables.number("id_low")?);
        let last = tables.runs.last()?.map_or(0, |(_, last)| last.value());
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let run = (now.as_micros() as u64).max(last + 1);
        tables.runs.insert(run, run)?;
        drop(tables);
        transaction.commit()?;
        Ok(Self { database, capacity, id, run, sequence: run })
    }

    pub(super) fn position(&self) -> JournalPosition {
        JournalPosition { id: self.id.clone(), sequence: self.sequence }
    }

    /// Applies the changes in one durable commit. After an error this value must be dropped.
    pub(super) fn commit(&mut self, changes: Vec<Change>) -> Result<Vec<Entry>, redb::Error> {
        let transaction = self.database.begin_write()?;
        let mut tables = Tables::open(&transaction)?;
        let mut entries = Vec::with_capacity(changes.len());
        let before = self.sequence;
        for change in changes {
            self.sequence += u64::from(!matches!(change, Change::Look { .. }));
            entries.push(match change {
                Change::Look { id, seen } => self.enter(&mut tables, &id, seen, None)?,
                Change::Enter { id, seen, fate } => {
                    self.enter(&mut tables, &id, seen, Some(fate))?
                }
                Change::Settle { id, fate } => {
                    if tables.fates.get(id.as_str())?.is_some() {
                        tables.fates.insert(id.as_str(), fate.encode_to_vec().as_slice())?;
                    }
                    Entry::Settled(fate)
                }
                Change::Advance => Entry::New,
            });
        }
        if self.sequence == before {
            // Dropping the transaction undoes it, and costs no sync.
            return Ok(entries);
        }
        tables.runs.insert(self.run, self.sequence)?;
        tables.forget_beyond(self.capacity)?;
        drop(tables);
        transaction.commit()?;
        Ok(entries)
    }

    /// Without a `fate` it only looks.
    fn enter(
        &self,
        tables: &mut Tables<'_>,
        id: &str,
        seen: Option<JournalPosition>,
        fate: Option<Fate>,
    ) -> Result<Entry, redb::Error> {
        let recorded = tables.fates.get(id)?.map(|bytes| {
            Fate::decode(bytes.value()).unwrap_or_else(|_| lost("has a damaged record of it"))
        });
        let doubt = match seen {
            Some(seen) if seen.id != self.id => Some("is not the one that the caller saw"),
            Some(seen) if seen.sequence < tables.number("floor")? => {
                recorded.is_none().then_some("no longer reaches back to this attempt")
            }
            Some(seen) if tables.has_issued(seen.sequence)? => None,
            Some(_) => Some("lacks the position that the caller saw, as after a restore"),
            None => Some("was given no position to check"),
        };
        let doubt = doubt.map(lost);
        if let (None, Some(fate)) = (&recorded, fate) {
            tables.fates.insert(id, doubt.as_ref().unwrap_or(&fate).encode_to_vec().as_slice())?;
            tables.order.insert(self.sequence, id)?;
        }
        Ok(doubt.or(recorded).map_or(Entry::New, Entry::Settled))
    }
}

impl<'a> Tables<'a> {
    fn open(transaction: &'a WriteTransaction) -> Result<Self, redb::Error> {
        Ok(Self {
            meta: transaction.open_table(META)?,
            fates: transaction.open_table(FATES)?,
            order: transaction.open_table(ORDER)?,
            runs: transaction.open_table(RUNS)?,
        })
    }

    fn number(&self, key: &str) -> Result<u64, redb::Error> {
        Ok(self.meta.get(key)?.map_or(0, |number| number.value()))
    }

    fn has_issued(&self, sequence: u64) -> Result<bool, redb::Error> {
        let run = self.runs.range(..=sequence)?.next_back().transpose()?;
        Ok(run.is_some_and(|(_, last)| sequence <= last.value()))
    }

    fn forget_beyond(&mut self, capacity: u64) -> Result<(), redb::Error> {
        while self.order.len()? > capacity
            && let Some((sequence, id)) = self.order.pop_first()?
        {
            self.fates.remove(id.value())?;
            self.meta.insert("floor", sequence.value())?;
        }
        // A position in a forgotten run reads as one that was never issued, which is safe.
        while self.runs.len()? > capacity {
            self.runs.pop_first()?;
        }
        Ok(())
    }
}

fn check_format(database: &impl ReadableDatabase) -> Result<(), JournalError> {
    let read = || -> Result<Option<u64>, redb::Error> {
        match database.begin_read()?.open_table(META) {
            Err(TableError::TableDoesNotExist(_)) => Ok(None),
            meta => Ok(meta?.get("format")?.map(|format| format.value())),
        }
    };
    match read()? {
        Some(format) if format > FORMAT => Err(JournalError::NewerFormat(format)),
        _ => Ok(()),
    }
}

fn lost(why: &str) -> Fate {
    let lost = Obstacle::new(ObstacleCode::JournalLost, format!("the carrier's journal {why}"));
    Fate::unknown(lost, "the journal cannot tell whether this attempt ran")
}
