//! Between our values and the columns.

use relay_rules::{Exchange, Target};
use tokio_postgres::Row;

pub use crate::forms::encode as json;
use crate::{
    Bytes, Error, Part, Record, Result,
    forms::{Stored, decode},
};

/// The table `texts` holds attachments too, as the parts from this number on.
const FIRST_ATTACHMENT: i32 = 3;

/// The value for the column `part`.
pub fn part(part: Part) -> i32 {
    match part {
        Part::Request => 0,
        Part::Reply => 1,
        Part::Receipt => 2,
        Part::Attachment(index) => FIRST_ATTACHMENT.saturating_add_unsigned(index),
    }
}

/// Reads a row of `texts` that is an attachment.
pub fn attachment(row: Row) -> Result<Record> {
    let index = row.try_get::<_, i32>("part")?.abs_diff(FIRST_ATTACHMENT);
    Ok(Record::Attachment(unsigned(&row, "sequence")?, index, Bytes(row.try_get("bytes")?)))
}

/// Reads the column `body`.
pub fn body<T: Stored>(row: Row) -> Result<T> {
    decode(row.try_get("body")?)
}

/// Reads the columns `sequence` and `body`.
pub fn exchange(row: Row) -> Result<Exchange> {
    Ok(Exchange { sequence: unsigned(&row, "sequence")?, ..body(row)? })
}

/// Reads the column `target`.
pub fn target(row: &Row) -> Result<Target> {
    Ok(serde_json::from_value(row.try_get::<_, &str>("target")?.into())?)
}

pub fn text(row: &Row, column: &str) -> Result<Option<String>> {
    let text = row.try_get::<_, Option<Vec<u8>>>(column)?.map(String::from_utf8).transpose();
    text.map_err(|_| Error::Damaged("a text is not UTF-8".into()))
}

pub fn unsigned(row: &Row, column: &str) -> Result<u64> {
    Ok(row.try_get::<_, i64>(column)?.unsigned_abs())
}

pub fn signed(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

/// One field of each item, as an array for `unnest`.
pub fn column<'a, T, U>(items: &'a [T], field: impl Fn(&'a T) -> U) -> Vec<U> {
    items.iter().map(field).collect()
}

/// A name to look for. A text column takes no NUL, and no stored name has a control character.
pub fn sought(name: &str) -> String {
    name.replace('\0', "\u{1}")
}
