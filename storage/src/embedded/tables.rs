//! The layout on disk. Values are our own JSON, so that they outlive redb's encodings.

use redb::{ReadableTable, TableDefinition};
use relay_rules::Exchange;

pub use crate::facets::*;
use crate::{
    Error, Part, Result,
    forms::{Stored, decode},
};

pub type Json = &'static [u8];
/// The reply and the receipt.
pub type Ending = (Option<&'static str>, Option<&'static str>);

/// `format`, `id`, `epoch` and perhaps `restored` and `moved_to`.
pub const META: TableDefinition<&str, Json> = TableDefinition::new("meta");
pub const RESTORED: &str = "restored";
pub const MOVED_TO: &str = "moved_to";
pub const BINDINGS: TableDefinition<&str, Json> = TableDefinition::new("bindings");
pub const CALLERS: TableDefinition<&str, Json> = TableDefinition::new("callers");
/// By binding.
pub const SCHEDULES: TableDefinition<&str, Json> = TableDefinition::new("schedules");
/// Each target's `Memory`.
pub const LANES: TableDefinition<&str, Json> = TableDefinition::new("lanes");
/// By sequence.
pub const EXCHANGES: TableDefinition<u64, Json> = TableDefinition::new("exchanges");
/// By sequence, as exact text.
pub const REQUESTS: TableDefinition<u64, &str> = TableDefinition::new("requests");
/// Likewise. Kept apart from the requests, so that an ending rewrites no page that holds one.
pub const ENDINGS: TableDefinition<u64, Ending> = TableDefinition::new("endings");
/// What follows the first [`PIECE_BYTES`] of a reply or a receipt, by sequence, [`piece_key`] and
/// place. redb holds a value whole in memory, in a page of up to twice its size.
pub const PIECES: TableDefinition<(u64, u8, u32), &str> = TableDefinition::new("ending_pieces");
/// With its key, a piece just fits a page of 256 KiB.
pub const PIECE_BYTES: usize = 255 << 10;
/// By sequence and place, as exact bytes.
pub const ATTACHMENTS: TableDefinition<(u64, u32), &[u8]> = TableDefinition::new("attachments");
/// Caller and id to sequence. Nothing is ever removed from it.
pub const IDS: TableDefinition<(&str, &str), u64> = TableDefinition::new("ids");
/// Target and sequence of each unfinished exchange.
pub const OPEN: TableDefinition<(&str, u64), ()> = TableDefinition::new("open");
/// How many unfinished exchanges each lane, binding and caller has.
pub const COUNTS: TableDefinition<&str, u64> = TableDefinition::new("counts");
/// Facet and sequence, for lists.
pub const FACETS: TableDefinition<(&str, u64), ()> = TableDefinition::new("facets");
/// Finish time and sequence of each exchange that can be pruned.
pub const FINISHED: TableDefinition<(u64, u64), ()> = TableDefinition::new("finished");
/// Sequence to the `Stage` whose files may not be on the disk.
pub const UNSYNCED: TableDefinition<u64, u8> = TableDefinition::new("unsynced");

pub fn piece_key(part: Part) -> u8 {
    u8::from(part == Part::Receipt)
}

pub fn get<T: Stored>(
    table: &impl ReadableTable<&'static str, Json>,
    key: &str,
) -> Result<Option<T>> {
    table.get(key)?.map(|json| decode(json.value())).transpose()
}

pub fn exchange(table: &impl ReadableTable<u64, Json>, sequence: u64) -> Result<Exchange> {
    let missing = || Error::Damaged(format!("exchange {sequence} is indexed but missing"));
    decode(table.get(sequence)?.ok_or_else(missing)?.value())
}
