//! Fields that many requests have.

use std::time::Duration;

use strum::VariantArray;

use crate::refusal::{Result, invalid};

const DEFAULT_PAGE: u32 = 100;
const LARGEST_PAGE: u32 = 1_000;
/// Keeps every time that derives from a duration within what a timestamp can show.
const LONGEST: Duration = Duration::from_secs(100 * 365 * 86_400);

pub fn page_size(asked: u32) -> usize {
    (if asked == 0 { DEFAULT_PAGE } else { asked.min(LARGEST_PAGE) }) as usize
}

/// Cuts a list that was read one item too long, and returns the next page's token.
pub fn cut_page<T>(items: &mut Vec<T>, size: usize, name: impl Fn(&T) -> &str) -> String {
    let more = items.len() > size;
    items.truncate(size);
    items.last().filter(|_| more).map(|last| name(last).to_owned()).unwrap_or_default()
}

pub fn duration(field: &str, value: Option<prost_types::Duration>) -> Result<Option<Duration>> {
    let convert = |value| relay_proto::time::duration(&value).filter(|span| *span <= LONGEST);
    let refuse = || invalid(format!("{field} must be between 0 and 100 years"));
    value.map(|value| convert(value).ok_or_else(refuse)).transpose()
}

/// The variant that `show` turns into `value`, or `None` if the field is unspecified.
///
/// An unknown value is refused, since a default could allow more than the caller meant.
pub fn choice<T: VariantArray + Copy>(
    name: &str,
    value: i32,
    show: fn(T) -> i32,
) -> Result<Option<T>> {
    match T::VARIANTS.iter().copied().find(|variant| show(*variant) == value) {
        None if value != 0 => Err(invalid(format!("{name} has the unknown value {value}"))),
        chosen => Ok(chosen),
    }
}
