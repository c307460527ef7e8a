//! A forgiving view of one JSON record.
//!
//! Exports drop fields and change their types without notice, so a missing field reads as null
//! rather than failing. Unlike `serde_json::Value`, [`Json`] borrows its strings and hashes no keys,
//! which matters when a single conversation runs to tens of megabytes.

use jiff::Timestamp;
pub use serde_json_borrow::Value as Json;

use crate::text::is_date_time;

/// How the importers read a value that may be of any type.
pub trait Lenient {
    /// The first of these fields that is not null.
    fn any(&self, keys: &[&'static str]) -> &Json<'_>;
    fn is_true(&self) -> bool;
    fn items(&self) -> &[Json<'_>];
    fn entries(&self) -> impl Iterator<Item = (&str, &Json<'_>)>;
    /// Trimmed and in lower case; empty if there is none.
    fn keyword(&self) -> String;
    /// An id or a title: a string that is not blank, or an integer.
    fn name(&self) -> Option<String>;
    /// Numbers are seconds, or from 10^12 on milliseconds. A time with no zone is unknown.
    fn instant(&self) -> Option<Timestamp>;
    /// The time as a pack holds it: as written, where a pack allows that.
    fn time(&self) -> Option<String>;
}

impl Lenient for Json<'_> {
    fn any(&self, keys: &[&'static str]) -> &Json<'_> {
        keys.iter().map(|key| self.get(*key)).find(|it| !it.is_null()).unwrap_or(&Json::Null)
    }

    fn is_true(&self) -> bool {
        self.as_bool() == Some(true)
    }

    fn items(&self) -> &[Json<'_>] {
        self.as_array().unwrap_or_default()
    }

    fn entries(&self) -> impl Iterator<Item = (&str, &Json<'_>)> {
        self.iter_object().into_iter().flatten()
    }

    fn keyword(&self) -> String {
        self.as_str().unwrap_or_default().trim().to_lowercase()
    }

    fn name(&self) -> Option<String> {
        let text = self.as_str().filter(|text| !text.trim().is_empty());
        text.map(String::from).or_else(|| Some(self.as_i64()?.to_string()))
    }

    fn instant(&self) -> Option<Timestamp> {
        let Some(number) = self.as_f64() else { return self.as_str()?.trim().parse().ok() };
        let milliseconds = if number < 1e12 { number * 1000.0 } else { number };
        Timestamp::from_millisecond(milliseconds as i64).ok()
    }

    fn time(&self) -> Option<String> {
        let written = self.as_str().filter(|text| is_date_time(text)).map(str::to_owned);
        let made = || self.instant().map(|time| format!("{time:.3}"));
        written.or_else(|| made().filter(|time| !time.starts_with('-')))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_take_the_form_that_a_pack_allows() {
        for (json, time) in [
            ("1750537483.102", Some("2025-06-21T20:24:43.102Z")),
            ("1750537483102", Some("2025-06-21T20:24:43.102Z")),
            (r#""2026-01-04T05:06:07+05:30""#, Some("2026-01-04T05:06:07+05:30")),
            (r#""2026-01-04 05:06:07+0100""#, Some("2026-01-04T04:06:07.000Z")),
            (r#""2026-01-04T05:06:07""#, None),
            ("1e300", None),
            ("-1e11", None),
        ] {
            assert_eq!(serde_json::from_str::<Json>(json).unwrap().time().as_deref(), time);
        }
    }
}
