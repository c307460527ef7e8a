//! Commits that cost the same however large the store is.
//!
//! After a crash redb walks its whole file, unless the last synced commit saved a map of the free
//! pages. That map grows with the file. So a large store syncs each commit's changes to a small
//! write-ahead log, and makes them in its own file without a sync. Now and then a *checkpoint*
//! syncs that file, with the map, and begins a new *generation* of the log.
//!
//! The log holds every change since its generation began, in order. Repeating them is therefore
//! right even if the store's file has some of them already.

use std::sync::Mutex;

use redb::{
    Database, Durability, ReadableDatabase, ReadableTable, TableDefinition, TableError,
    WriteTransaction,
};
use relay_base::lock;
use relay_disk::DatabaseFile;
use relay_rules::Time;

use super::{
    changes::{Change, Changes, Noted},
    tables::RESTORED,
    write::Tables,
};
use crate::{Error, Result};

/// The size from which a store keeps a log. Below it, the walk after a crash takes a moment.
pub const WAL_FROM: u64 = 64 << 20;
/// The most that a start after a crash has to repeat.
const GENERATION_BYTES: usize = 8 << 20;
/// A larger transaction is a checkpoint, so that it is neither copied nor written twice.
const ENTRY_BYTES: usize = 1 << 20;
const CACHE_BYTES: usize = 256 << 10;

/// In the store's file, while it has a log: the generation that follows the last checkpoint.
/// It is random, so that no other copy of the store can have a generation of the same name.
const GENERATION: TableDefinition<(), u128> = TableDefinition::new("wal_generation");
/// In the log: each transaction's changes, by generation and place.
const ENTRIES: TableDefinition<(u128, u64), Vec<Change>> = TableDefinition::new("entries");

/// The store's file, open, with all that its log held.
pub struct Open {
    pub database: Database,
    place: DatabaseFile,
    wal_from: u64,
    wal: Mutex<Option<Wal>>,
}

struct Wal {
    database: Database,
    generation: u128,
    entries: u64,
    bytes: usize,
}

impl Open {
    /// Repeats what a crash left in the log. The first commit after this is a checkpoint.
    pub fn recover(database: Database, place: &DatabaseFile, wal_from: u64) -> Result<Self> {
        let open = Self { database, place: place.clone(), wal_from, wal: Mutex::default() };
        let file = open.wal_file()?;
        match generation(&open.database)? {
            None => file.remove()?,
            Some(generation) if file.path().try_exists()? => open.repeat(&file, generation)?,
            Some(_) => open.go_on_without(&file)?,
        }
        Ok(open)
    }

    /// One transaction, which is durable before any reader sees it.
    pub fn commit<T>(&self, write: impl FnOnce(&mut Tables) -> Result<T>) -> Result<T> {
        let mut wal = lock(&self.wal);
        let mut transaction = self.database.begin_write()?;
        let changes = wal.as_ref().map_or_else(Changes::ignored, |it| Changes::within(it.room()));
        let written = write(&mut Tables::open(&transaction, &changes)?)?;
        if let Some((wal, changes)) = wal.as_mut().zip(changes.whole()) {
            wal.append(&changes)?;
            transaction.set_durability(Durability::None)?;
            transaction.commit()?;
        } else if self.needs_wal()? {
            let database = wal.take().map_or_else(|| self.open_wal(), |old| Ok(old.database))?;
            let generation = uuid::Uuid::new_v4().as_u128();
            transaction.open_table(GENERATION)?.insert((), generation)?;
            transaction.set_quick_repair(true);
            transaction.commit()?;
            *wal = Some(Wal { database, generation, entries: 0, bytes: 0 });
        } else {
            transaction.commit()?;
        }
        Ok(written)
    }

    /// Leaves everything in the store's own file, and no log.
    pub fn close(self) -> Result<()> {
        if lock(&self.wal).take().is_some() {
            self.end_wal(self.database.begin_write()?)?;
        }
        Ok(())
    }

    /// The log stays on the disk, for [`Self::recover`] to repeat or to remove.
    pub fn into_database(self) -> Database {
        self.database
    }

    /// A file that has shrunk keeps its log, since it still names a generation.
    fn needs_wal(&self) -> Result<bool> {
        let is_large = self.place.path().metadata()?.len() >= self.wal_from;
        Ok(is_large || generation(&self.database)?.is_some())
    }

    fn repeat(&self, file: &DatabaseFile, generation: u128) -> Result<()> {
        let wal = file.open()?;
        let entries = match wal.begin_read()?.open_table(ENTRIES) {
            Err(TableError::TableDoesNotExist(_)) => return Ok(()),
            entries => entries?,
        };
        let (mut transaction, changes) = (self.database.begin_write()?, Changes::ignored());
        let mut tables = Tables::open(&transaction, &changes)?;
        for entry in entries.range((generation, 0)..=(generation, u64::MAX))? {
            entry?.1.value().into_iter().try_for_each(|change| tables.repeat(change))?;
        }
        drop(tables);
        // Without a sync this needs little room, so a store on a full disk can still be read.
        transaction.set_durability(Durability::None)?;
        Ok(transaction.commit()?)
    }

    /// A store that was copied without its log may lack its last commits, as a backup does.
    fn go_on_without(&self, file: &DatabaseFile) -> Result<()> {
        let missing = file.path().display();
        tracing::warn!("{missing} is missing, so the store is treated as restored from a backup");
        let now = Time(jiff::Timestamp::now().as_millisecond().unsigned_abs());
        let transaction = self.database.begin_write()?;
        Tables::open(&transaction, &Changes::ignored())?.set_meta(RESTORED, &now)?;
        self.end_wal(transaction)
    }

    fn end_wal(&self, mut transaction: WriteTransaction) -> Result<()> {
        transaction.delete_table(GENERATION)?;
        transaction.set_quick_repair(true);
        transaction.commit()?;
        Ok(self.wal_file()?.remove()?)
    }

    fn open_wal(&self) -> Result<Database> {
        let file = self.wal_file()?;
        file.create()?;
        Ok(file.open()?)
    }

    fn wal_file(&self) -> Result<DatabaseFile> {
        self.place.beside("wal", CACHE_BYTES).map_err(Error::file(self.place.path()))
    }
}

impl Wal {
    fn room(&self) -> usize {
        GENERATION_BYTES.saturating_sub(self.bytes).min(ENTRY_BYTES)
    }

    fn append(&mut self, changes: &Noted) -> Result<()> {
        if changes.bytes == 0 {
            return Ok(());
        }
        let transaction = self.database.begin_write()?;
        if self.entries == 0 {
            transaction.delete_table(ENTRIES)?;
        }
        transaction.open_table(ENTRIES)?.insert((self.generation, self.entries), changes.list())?;
        transaction.commit()?;
        self.entries += 1;
        self.bytes += changes.bytes;
        Ok(())
    }
}

fn generation(database: &Database) -> Result<Option<u128>> {
    match database.begin_read()?.open_table(GENERATION) {
        Err(TableError::TableDoesNotExist(_)) => Ok(None),
        table => Ok(table?.get(())?.map(|generation| generation.value())),
    }
}
