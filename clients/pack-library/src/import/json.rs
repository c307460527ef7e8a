//! A forgiving view of one JSON record.
//!
//! Exports drop fields and change their types without notice, so a missing field reads as null
//! rather than failing. Unlike `serde_json::Value` it borrows its strings and hashes no keys,
//! which matters when a single conversation runs to tens of megabytes.

use std::borrow::Cow;

use jiff::Timestamp;
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

use crate::text::is_date_time;

#[derive(Debug, PartialEq)]
pub enum Json<'a> {
    Null,
    Bool(bool),
    Integer(i64),
    Float(f64),
    Text(Cow<'a, str>),
    List(Vec<Json<'a>>),
    Object(Vec<(Json<'a>, Json<'a>)>),
}

impl<'a> std::ops::Index<&str> for Json<'a> {
    type Output = Json<'a>;

    fn index(&self, key: &str) -> &Json<'a> {
        self.entries().find(|(name, _)| *name == key).map_or(&Json::Null, |(_, value)| value)
    }
}

impl<'a> Json<'a> {
    /// The first of these fields that is not null.
    pub fn any(&self, keys: &[&str]) -> &Self {
        keys.iter().map(|key| &self[key]).find(|value| value.exists()).unwrap_or(&Json::Null)
    }

    pub fn exists(&self) -> bool {
        !matches!(self, Self::Null)
    }

    pub fn is_true(&self) -> bool {
        matches!(self, Self::Bool(true))
    }

    pub fn is_list(&self) -> bool {
        matches!(self, Self::List(_))
    }

    pub fn is_object(&self) -> bool {
        matches!(self, Self::Object(_))
    }

    pub fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn items(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { &[] }
    }

    pub fn entries(&self) -> impl Iterator<Item = (&str, &Self)> {
        let entries = if let Self::Object(entries) = self { &entries[..] } else { &[] };
        entries.iter().filter_map(|(key, value)| Some((key.text()?, value)))
    }

    /// A keyword, trimmed and in lower case; empty if there is none.
    pub fn keyword(&self) -> String {
        self.text().unwrap_or_default().trim().to_lowercase()
    }

    /// An id or a title: a string that is not blank, or an integer.
    pub fn name(&self) -> Option<String> {
        match self {
            Self::Text(text) if !text.trim().is_empty() => Some(text.to_string()),
            Self::Integer(number) => Some(number.to_string()),
            _ => None,
        }
    }

    /// Numbers are seconds, or from 10^12 on milliseconds. A time with no zone is unknown.
    pub fn instant(&self) -> Option<Timestamp> {
        let number = match self {
            Self::Text(text) => return text.trim().parse().ok(),
            Self::Integer(number) => *number as f64,
            Self::Float(number) => *number,
            _ => return None,
        };
        let milliseconds = if number < 1e12 { number * 1000.0 } else { number };
        Timestamp::from_millisecond(milliseconds as i64).ok()
    }

    /// The time as a pack holds it: as written, where a pack allows that.
    pub fn time(&self) -> Option<String> {
        let written = self.text().filter(|text| is_date_time(text)).map(str::to_owned);
        let made = || self.instant().map(|time| format!("{time:.3}"));
        written.or_else(|| made().filter(|time| !time.starts_with('-')))
    }
}

/// Replaces the escape of half a surrogate pair, which JavaScript writes and Rust cannot hold,
/// with that of U+FFFD. Offsets and Context Relay's digests stay the same.
pub fn mend_surrogates(json: &[u8]) -> Cow<'_, [u8]> {
    let unit = |at: usize| {
        let digits = json.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let (mut mended, mut at) = (Cow::Borrowed(json), 0);
    while let Some(offset) = json.get(at..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        at += offset;
        at += match unit(at) {
            Some(0xD800..=0xDBFF) if matches!(unit(at + 6), Some(0xDC00..=0xDFFF)) => 12,
            Some(0xD800..=0xDFFF) => {
                mended.to_mut()[at..at + 6].copy_from_slice(b"\\ufffd");
                6
            }
            _ => 2,
        };
    }
    mended
}

impl<'de> Deserialize<'de> for Json<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue)
    }
}

struct AnyValue;

impl<'de> Visitor<'de> for AnyValue {
    type Value = Json<'de>;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Json::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Self::Value, E> {
        Ok(Json::Bool(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Self::Value, E> {
        Ok(Json::Integer(value))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Self::Value, E> {
        Ok(i64::try_from(value).map_or(Json::Float(value as f64), Json::Integer))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Self::Value, E> {
        Ok(Json::Float(value))
    }

    fn visit_borrowed_str<E>(self, value: &'de str) -> Result<Self::Value, E> {
        Ok(Json::Text(value.into()))
    }

    fn visit_str<E>(self, value: &str) -> Result<Self::Value, E> {
        Ok(Json::Text(value.to_owned().into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        let items = std::iter::from_fn(|| list.next_element().transpose());
        items.collect::<Result<_, _>>().map(Json::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let entries = std::iter::from_fn(|| map.next_entry().transpose());
        entries.collect::<Result<_, _>>().map(Json::Object)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lone_surrogates_are_mended() {
        let mended = mend_surrogates(br#""\ud83d\ude00 \ud83d \ude00 \\ud83d \ud83d\n\"#);
        assert_eq!(&*mended, br#""\ud83d\ude00 \ufffd \ufffd \\ud83d \ufffd\n\"#);
    }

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
