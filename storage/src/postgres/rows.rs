//! Between our values and the columns.

use relay_rules::{Exchange, Target};
use tokio_postgres::Row;

pub use crate::forms::encode as json;
use crate::{
    Error, Result,
    forms::{Stored, decode},
};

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
