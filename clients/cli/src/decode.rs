//! A text file as people really save it, turned into the text that they meant.

/// Why bytes are not text.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum NotText {
    #[error("is not UTF-8: line {line} holds the byte {byte:#04x}")]
    Utf8 { line: usize, byte: u8 },
    #[error("begins as UTF-16 but is cut short or damaged")]
    Utf16,
    #[error("is UTF-32")]
    Utf32,
}

pub(crate) fn exact(bytes: &[u8]) -> Result<String, NotText> {
    str::from_utf8(bytes).map(str::to_owned).map_err(|error| {
        let (good, bad) = bytes.split_at(error.valid_up_to());
        NotText::Utf8 { line: 1 + good.iter().filter(|&&b| b == b'\n').count(), byte: bad[0] }
    })
}

/// The text, and what was changed to get it.
pub(crate) fn file(bytes: &[u8]) -> Result<(String, Option<&'static str>), NotText> {
    const FROM_UTF16: Option<&str> = Some("decoded it from UTF-16");
    match bytes {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => Err(NotText::Utf32),
        [0xef, 0xbb, 0xbf, rest @ ..] => Ok((exact(rest)?, Some("dropped its byte-order mark"))),
        [0xff, 0xfe, rest @ ..] => Ok((utf16(rest, u16::from_le_bytes)?, FROM_UTF16)),
        [0xfe, 0xff, rest @ ..] => Ok((utf16(rest, u16::from_be_bytes)?, FROM_UTF16)),
        _ => match unmarked_utf16(bytes) {
            Some(text) => Ok((text, FROM_UTF16)),
            None => Ok((exact(bytes)?, None)),
        },
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, NotText> {
    let (pairs, []) = bytes.as_chunks() else { return Err(NotText::Utf16) };
    char::decode_utf16(pairs.iter().copied().map(unit))
        .collect::<Result<_, _>>()
        .map_err(|_| NotText::Utf16)
}

/// ASCII in UTF-16 is also valid UTF-8, with a NUL beside every letter. Text that merely holds a
/// few NULs does not come out as mostly printable ASCII when read in pairs.
fn unmarked_utf16(bytes: &[u8]) -> Option<String> {
    if bytes.len() < 8 || !bytes.contains(&0) {
        return None;
    }
    let plain = |c: &char| c.is_ascii_graphic() || c.is_ascii_whitespace();
    [u16::from_le_bytes, u16::from_be_bytes]
        .into_iter()
        .filter_map(|unit| utf16(bytes, unit).ok())
        .find(|text| !text.contains('\0') && text.chars().filter(plain).count() * 4 > bytes.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = " Grüße, world 👩‍👧\r\n";

    fn wide(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
        text.encode_utf16().flat_map(bytes).collect()
    }

    #[test]
    fn every_saved_form_gives_the_same_text_and_says_so() {
        let marked = format!("\u{feff}{TEXT}");
        for bytes in [
            marked.clone().into_bytes(),
            wide(&marked, u16::to_le_bytes),
            wide(&marked, u16::to_be_bytes),
            wide(TEXT, u16::to_le_bytes),
            wide(TEXT, u16::to_be_bytes),
        ] {
            let (text, change) = file(&bytes).unwrap();
            assert_eq!((text.as_str(), change.is_some()), (TEXT, true), "{bytes:?}");
        }
    }

    #[test]
    fn utf8_is_left_alone_even_with_nuls() {
        for text in [TEXT, "a\0", "one\0two\0three\0", "\0\0\0\0\0\0\0\0"] {
            assert_eq!(file(text.as_bytes()), Ok((text.to_owned(), None)));
        }
    }

    #[test]
    fn other_encodings_are_refused_rather_than_guessed() {
        assert_eq!(file(b"ok\ncaf\xe9"), Err(NotText::Utf8 { line: 2, byte: 0xe9 }));
        assert_eq!(file(b"\xff\xfea\0b"), Err(NotText::Utf16));
        assert_eq!(file(b"\xff\xfe\x00\xd8"), Err(NotText::Utf16));
        assert_eq!(file(b"\xff\xfe\0\0a\0\0\0"), Err(NotText::Utf32));
    }
}
