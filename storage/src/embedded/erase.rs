//! Erases what was deleted, by copying everything else into a new file that replaces the old one.
//!
//! redb never overwrites a page that it frees, so deleted text would stay in the file until the page
//! happened to be used again. Finished exchanges are nearly all of a store and no longer change, so
//! they are copied while other work goes on. That work waits only while the rest is copied.

use std::collections::BTreeSet;

use redb::{
    CompactionMode, Database, ReadTransaction, ReadableDatabase, ReadableTable,
    ReadableTableMetadata,
};

use super::{changes::Changes, database::File, read, tables::*, write::Tables};
use crate::{Error, Result, Stage};

/// The exchanges that the first pass leaves to the second.
struct Remaining {
    unfinished: BTreeSet<u64>,
    /// The newest sequence that the first pass saw.
    newest: u64,
}

/// Blocks. Nothing may be pruned meanwhile. After a failure or a crash, one whole file is in place.
pub fn rewrite(file: &File) -> Result<()> {
    make_room(file)?;
    let copy = file.with(|_| Ok(file.place.begin_replacement()?))?;
    let remaining = file.with(|old| {
        commit(&copy.database, |tables| copy_finished(&old.database.begin_read()?, tables))
    })?;
    // The copy names no generation of the write-ahead log, so that file is removed too.
    file.alone(|old| {
        commit(&copy.database, |tables| copy_rest(&old.begin_read()?, &remaining, tables))?;
        Ok(copy.install()?)
    })
}

fn commit<T>(copy: &Database, write: impl FnOnce(&mut Tables) -> Result<T>) -> Result<T> {
    let mut transaction = copy.begin_write()?;
    transaction.set_quick_repair(true);
    let written = write(&mut Tables::open(&transaction, &Changes::ignored())?)?;
    transaction.commit()?;
    Ok(written)
}

/// A copy that cannot fit is not begun, as it would fill the disk for every other program too.
fn make_room(file: &File) -> Result<()> {
    if missing_bytes(file)? == 0 {
        return Ok(());
    }
    // This gives the pruned pages back to the disk, but may leave some of their bytes in the file.
    file.alone(|mut database| {
        database.compact(CompactionMode::Balanced)?;
        Ok(database)
    })?;
    match missing_bytes(file)? {
        0 => Ok(()),
        bytes => Err(Error::NoRoomForCopy(bytes)),
    }
}

fn missing_bytes(file: &File) -> Result<u64> {
    let free = relay_base::free_bytes(file.place.path())?;
    // The exact figure takes a walk through the whole file.
    if free >= file.place.path().metadata()?.len() {
        return Ok(0);
    }
    file.with(|open| {
        let (snapshot, mut needed) = (open.database.begin_read()?, 0);
        for table in snapshot.list_tables()? {
            let size = snapshot.open_untyped_table(table)?.stats()?;
            needed += size.stored_bytes() + size.metadata_bytes() + size.fragmented_bytes();
        }
        Ok(needed.saturating_sub(free))
    })
}

fn copy_finished(old: &ReadTransaction, new: &mut Tables) -> Result<Remaining> {
    let mut remaining = Remaining { unfinished: BTreeSet::new(), newest: 0 };
    for entry in old.open_table(OPEN)?.iter()? {
        remaining.unfinished.insert(entry?.0.value().1);
    }
    for entry in old.open_table(EXCHANGES)?.iter()? {
        let sequence = entry?.0.value();
        remaining.newest = sequence;
        if !remaining.unfinished.contains(&sequence) {
            copy_exchange(old, sequence, new)?;
            // Or the second pass would have one mark to take back for every exchange.
            new.mark_synced(&[(sequence, Stage::Finished), (sequence, Stage::Pruned)])?;
        }
    }
    Ok(remaining)
}

fn copy_rest(old: &ReadTransaction, remaining: &Remaining, new: &mut Tables) -> Result<()> {
    for sequence in &remaining.unfinished {
        copy_exchange(old, *sequence, new)?;
    }
    for entry in old.open_table(EXCHANGES)?.range(remaining.newest + 1..)? {
        copy_exchange(old, entry?.0.value(), new)?;
    }
    new.copy_other_tables(old)
}

fn copy_exchange(old: &ReadTransaction, sequence: u64, new: &mut Tables) -> Result<()> {
    new.import(&read::whole(old, sequence)?)?;
    read::attachments(old, sequence..=sequence)?.try_for_each(|record| new.import(&record?))
}
