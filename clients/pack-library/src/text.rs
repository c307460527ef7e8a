//! Digests, UTF-16 offsets and times, as ContextPack v1 defines them.

use jiff::Timestamp;
pub use relay_kit::sha256;

pub fn is_sha256(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

pub fn utf16_len(text: &str) -> usize {
    text.encode_utf16().count()
}

/// `None` if the range runs past the end or cuts a surrogate pair.
pub fn utf16_slice(text: &str, start: usize, end: usize) -> Option<&str> {
    text.get(byte_offset(text, start)?..byte_offset(text, end)?)
}

fn byte_offset(text: &str, units: usize) -> Option<usize> {
    let mut seen = 0;
    for (offset, character) in text.char_indices() {
        if seen >= units {
            return (seen == units).then_some(offset);
        }
        seen += character.len_utf16();
    }
    (seen == units).then_some(text.len())
}

/// The start of `text` on one line, fit for a title or an error.
pub fn abridge(text: &str, length: usize) -> String {
    let mut rest = text.trim().chars().map(|c| if c.is_control() { ' ' } else { c });
    let mut start: String = rest.by_ref().take(length).collect();
    start.extend(rest.next().map(|_| '…'));
    start
}

pub fn now() -> String {
    format!("{:.3}", Timestamp::now())
}

/// Whether `text` is a date-time with seconds and either `Z` or an offset with a colon.
pub fn is_date_time(text: &str) -> bool {
    let shape: String = text.chars().map(|c| if c.is_ascii_digit() { '0' } else { c }).collect();
    let Some(rest) = shape.strip_prefix("0000-00-00T00:00:00") else { return false };
    let zone = rest.strip_prefix(".0").map_or(rest, |rest| rest.trim_start_matches('0'));
    matches!(zone, "Z" | "+00:00" | "-00:00") && text.parse::<Timestamp>().is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slices_count_utf16_units_and_keep_pairs_whole() {
        assert_eq!(utf16_slice("a😀界b", 1, 4), Some("😀界"));
        assert_eq!(utf16_slice("a😀界b", 0, 5), Some("a😀界b"));
        for (start, end) in [(2, 4), (0, 2), (0, 6), (4, 1)] {
            assert_eq!(utf16_slice("a😀界b", start, end), None, "{start}..{end}");
        }
    }

    #[test]
    fn date_times_need_seconds_and_a_zone() {
        for good in ["2026-09-25T00:00:00Z", "2026-09-25T00:00:00.123456-05:30"] {
            assert!(is_date_time(good), "{good}");
        }
        for bad in ["2026-09-25T00:00Z", "2026-09-25T00:00:00", "2026-13-25T00:00:00Z", ""] {
            assert!(!is_date_time(bad), "{bad}");
        }
    }
}
