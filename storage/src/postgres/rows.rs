//! Between our values and the columns.

use relay_rules::{Exchange, Target};
use tokio_postgres::Row;

pub use crate::forms::encode as json;
use crate::{
    Error, facets,
    forms::{Stored, decode},
};

/// Reads the column `body`.
pub fn body<T: Stored>(row: Row) -> Result<T, Error> {
    decode(row.try_get("body")?)
}

/// Reads the columns `sequence` and `body`.
pub fn exchange(row: Row) -> Result<Exchange, Error> {
    Ok(Exchange { sequence: unsigned(&row, "sequence")?, ..body(row)? })
}

/// Reads the column `target`.
pub fn target(row: &Row) -> Result<Target, Error> {
    Ok(serde_json::from_value(row.try_get::<_, &str>("target")?.into())?)
}

pub fn text(row: &Row, column: &str) -> Result<Option<String>, Error> {
    let text = row.try_get::<_, Option<Vec<u8>>>(column)?.map(String::from_utf8).transpose();
    text.map_err(|_| Error::Damaged("a text is not UTF-8".into()))
}

pub fn unsigned(row: &Row, column: &str) -> Result<u64, Error> {
    Ok(row.try_get::<_, i64>(column)?.unsigned_abs())
}

pub fn signed(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

/// A name to look for. A text column takes no NUL, and no stored name has a control character.
pub fn sought(name: &str) -> String {
    name.replace('\0', "\u{1}")
}

pub fn annotation_facets(exchange: &Exchange) -> impl Iterator<Item = String> {
    exchange.frozen.annotations.iter().map(|(key, value)| facets::annotation_facet(key, value))
}

pub fn all_facets(exchange: &Exchange) -> Vec<String> {
    let named = [
        facets::binding_facet(&exchange.frozen.binding.name),
        facets::caller_facet(&exchange.key().caller),
        facets::state_facet(exchange.state()).to_owned(),
    ];
    annotation_facets(exchange).chain(named).collect()
}
