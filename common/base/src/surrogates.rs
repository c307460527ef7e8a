//! JSON that JavaScript wrote, made fit for a Rust parser.

use std::borrow::Cow;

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lone_surrogates_are_mended() {
        let mended = mend_surrogates(br#""\ud83d\ude00 \ud83d \ude00 \\ud83d \ud83d\n\"#);
        assert_eq!(&*mended, br#""\ud83d\ude00 \ufffd \ufffd \\ud83d \ufffd\n\"#);
    }
}
