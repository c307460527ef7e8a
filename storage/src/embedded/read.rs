//! The reads that take more than one look-up.

use std::ops::{Bound, RangeInclusive};

use redb::{ReadTransaction as Snapshot, ReadableTable, TableDefinition};
use relay_rules::{Exchange, Key, Target};
use tokio::sync::mpsc;

use super::tables::{self, *};
use crate::{
    Bytes, Filter, Listing, Part, Record, Result,
    forms::{Stored, decode},
};

pub fn values<T: Stored>(
    snapshot: &Snapshot,
    table: TableDefinition<&str, Json>,
    after: &str,
    limit: usize,
) -> Result<Vec<T>> {
    let table = snapshot.open_table(table)?;
    let entries = table.range((Bound::Excluded(after), Bound::<&str>::Unbounded))?.take(limit);
    entries.map(|entry| decode(entry?.1.value())).collect()
}

pub fn list(snapshot: &Snapshot, filter: &Filter, before: u64, limit: usize) -> Result<Listing> {
    let (facets, table) = (snapshot.open_table(FACETS)?, snapshot.open_table(EXCHANGES)?);
    let mut sequences = Vec::new();
    for facet in facets_for(filter) {
        let newest = facets.range((facet.as_str(), 0)..(facet.as_str(), before))?.rev();
        for entry in newest.take(SCAN + 1) {
            sequences.push(entry?.0.value().1);
        }
    }
    sequences.sort_unstable_by(|a, b| b.cmp(a));

    let mut exchanges = Vec::new();
    for (looked_at, sequence) in sequences.into_iter().enumerate() {
        if exchanges.len() == limit || looked_at == SCAN {
            return Ok(Listing { exchanges, next: Some(sequence + 1) });
        }
        exchanges.extend(Some(tables::exchange(&table, sequence)?).filter(|it| filter.admits(it)));
    }
    Ok(Listing { exchanges, next: None })
}

pub fn ids(snapshot: &Snapshot, prefix: &Key, limit: usize) -> Result<Vec<String>> {
    let (table, mut ids) = (snapshot.open_table(IDS)?, Vec::new());
    for entry in table.range((prefix.caller.as_str(), prefix.id.as_str())..)?.take(limit) {
        let key = entry?.0;
        let (caller, id) = key.value();
        ids.extend((caller == prefix.caller && id.starts_with(&prefix.id)).then(|| id.to_owned()));
    }
    Ok(ids)
}

pub fn open_lanes(snapshot: &Snapshot) -> Result<Vec<Target>> {
    let mut targets = Vec::new();
    for entry in snapshot.open_table(OPEN)?.iter()? {
        targets.push(entry?.0.value().0.to_owned());
    }
    targets.dedup();
    targets.into_iter().map(target).collect()
}

pub fn unfinished(snapshot: &Snapshot, target: &Target, after: u64) -> Result<Vec<Exchange>> {
    let (open, table) = (snapshot.open_table(OPEN)?, snapshot.open_table(EXCHANGES)?);
    let entries = open.range((target.as_str(), after + 1)..=(target.as_str(), u64::MAX))?;
    entries.map(|entry| tables::exchange(&table, entry?.0.value().1)).collect()
}

pub fn owing_wake_ups(snapshot: &Snapshot) -> Result<Vec<Key>> {
    let (facets, table) = (snapshot.open_table(FACETS)?, snapshot.open_table(EXCHANGES)?);
    let entries = facets.range((OWES_WAKE_UP, 0)..=(OWES_WAKE_UP, u64::MAX))?;
    entries.map(|entry| Ok(tables::exchange(&table, entry?.0.value().1)?.key().clone())).collect()
}

pub fn unsynced(snapshot: &Snapshot, after: u64, limit: usize) -> Result<Vec<Exchange>> {
    let (unsynced, table) = (snapshot.open_table(UNSYNCED)?, snapshot.open_table(EXCHANGES)?);
    let entries = unsynced.range(after + 1..)?.take(limit);
    entries.map(|entry| tables::exchange(&table, entry?.0.value())).collect()
}

pub fn text(snapshot: &Snapshot, sequence: u64, part: Part) -> Result<Option<String>> {
    if part == Part::Request {
        let requests = snapshot.open_table(REQUESTS)?;
        return Ok(requests.get(sequence)?.map(|it| it.value().to_owned()));
    }
    let endings = snapshot.open_table(ENDINGS)?;
    let Some(ending) = endings.get(sequence)? else { return Ok(None) };
    let (reply, receipt) = ending.value();
    let Some(first) = (if part == Part::Reply { reply } else { receipt }) else { return Ok(None) };
    let (mut text, key) = (first.to_owned(), piece_key(part));
    for piece in snapshot.open_table(PIECES)?.range((sequence, key, 0)..(sequence, key + 1, 0))? {
        text.push_str(piece?.1.value());
    }
    Ok(Some(text))
}

pub fn attachment(snapshot: &Snapshot, sequence: u64, index: u32) -> Result<Option<Vec<u8>>> {
    Ok(snapshot.open_table(ATTACHMENTS)?.get((sequence, index))?.map(|it| it.value().to_vec()))
}

/// An exchange with its texts.
pub fn whole(snapshot: &Snapshot, sequence: u64) -> Result<Record> {
    let exchange = tables::exchange(&snapshot.open_table(EXCHANGES)?, sequence)?;
    let [request, reply, receipt] = Part::TEXTS.map(|part| text(snapshot, sequence, part));
    Ok(Record::Exchange(Box::new(exchange), [request?, reply?, receipt?]))
}

/// The attachments of the exchanges with these sequences.
pub fn attachments(
    snapshot: &Snapshot,
    sequences: RangeInclusive<u64>,
) -> Result<impl Iterator<Item = Result<Record>>> {
    let (first, last) = sequences.into_inner();
    let entries = snapshot.open_table(ATTACHMENTS)?.range_owned((first, 0)..=(last, u32::MAX))?;
    Ok(entries.map(|entry| {
        let (key, content) = entry?;
        let (sequence, index) = key.value();
        Ok(Record::Attachment(sequence, index, Bytes(content.value().to_vec())))
    }))
}

pub fn export(snapshot: &Snapshot, records: &mpsc::Sender<Record>) -> Result<()> {
    let bindings = values(snapshot, BINDINGS, "", usize::MAX)?.into_iter().map(Record::Binding);
    let callers = values(snapshot, CALLERS, "", usize::MAX)?.into_iter().map(Record::Caller);
    let schedules = values(snapshot, SCHEDULES, "", usize::MAX)?.into_iter().map(Record::Schedule);
    let (lanes, exchanges) = (snapshot.open_table(LANES)?, snapshot.open_table(EXCHANGES)?);
    let lanes = lanes.iter()?.map(|entry| -> Result<_> {
        let (name, memory) = entry?;
        Ok(Record::Lane(target(name.value().to_owned())?, decode(memory.value())?))
    });
    let others = bindings.chain(callers).chain(schedules).map(Ok).chain(lanes);
    let exchanges = exchanges.iter()?.map(|entry| whole(snapshot, entry?.0.value()));
    for record in others.chain(exchanges).chain(attachments(snapshot, 0..=u64::MAX)?) {
        if records.blocking_send(record?).is_err() {
            break;
        }
    }
    Ok(())
}

fn target(name: String) -> Result<Target> {
    Ok(serde_json::from_value(name.into())?)
}
