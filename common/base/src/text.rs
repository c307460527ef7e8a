//! The one place where the bytes of a user's file become text.
//!
//! A byte-order mark decides the encoding, and without one it is UTF-8. Nothing is guessed. UTF-16
//! without a mark is often valid UTF-8 with a NUL beside each letter, so NUL is refused.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use encoding_rs::UTF_8;
use encoding_rs_io::DecodeReaderBytesBuilder;

const MAX_BYTES: u64 = 1 << 20;

/// Why bytes are not text. Each message is written to follow the file's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NotText {
    #[error("is not UTF-8: line {line} holds the byte {byte:#04x}")]
    Utf8 { line: usize, byte: u8 },
    #[error("begins as UTF-16 but is cut short or damaged")]
    Utf16,
    #[error("holds a NUL character, as UTF-16 without a byte-order mark and UTF-32 do")]
    Nul,
}

impl NotText {
    pub const REMEDY: &str = "Save it as UTF-8, or as UTF-16 with a byte-order mark.";
}

impl From<NotText> for io::Error {
    fn from(cause: NotText) -> Self {
        Self::new(io::ErrorKind::InvalidData, format!("it {cause}. {}", NotText::REMEDY))
    }
}

/// The text of a file, without its byte-order mark. Line ends stay as they are.
pub fn decode(bytes: &[u8]) -> Result<String, NotText> {
    match UTF_8.decode(bytes) {
        (text, ..) if text.contains('\0') => Err(NotText::Nul),
        (text, _, false) => Ok(text.into_owned()),
        (_, encoding, true) => {
            Err(exact(bytes).err().filter(|_| encoding == UTF_8).unwrap_or(NotText::Utf16))
        }
    }
}

/// Bytes that are to stay exactly as they are, and so must be UTF-8 already.
pub fn exact(bytes: &[u8]) -> Result<String, NotText> {
    str::from_utf8(bytes).map(str::to_owned).map_err(|error| {
        let (good, bad) = bytes.split_at(error.valid_up_to());
        NotText::Utf8 { line: 1 + good.iter().filter(|&&b| b == b'\n').count(), byte: bad[0] }
    })
}

/// As [`decode`], for input that is too large to hold. A NUL is an error that holds
/// [`NotText::Nul`]. Invalid UTF-8 is passed on, so that the caller can say which record has it.
pub fn stream(input: impl Read) -> impl Read {
    WithoutNul(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input))
}

struct WithoutNul<R>(R);

impl<R: Read> Read for WithoutNul<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        match buffer[..length].contains(&0) {
            true => Err(io::Error::new(io::ErrorKind::InvalidData, NotText::Nul)),
            false => Ok(length),
        }
    }
}

/// Reads a file of up to 1 MiB, such as settings or a token. Every line end becomes LF.
pub fn read(path: &Path) -> io::Result<String> {
    let too_large = || io::Error::new(io::ErrorKind::InvalidData, "it is larger than 1 MiB");
    let bytes = crate::read_at_most(File::open(path)?, MAX_BYTES)?.ok_or_else(too_large)?;
    Ok(decode(&bytes)?.replace("\r\n", "\n").replace('\r', "\n"))
}

/// The error is a line's number and its problem. The parser's own rendering would quote the line,
/// which may hold a secret.
pub fn parse_toml(text: &str) -> Result<toml::Table, (usize, String)> {
    text.parse().map_err(|error: toml::de::Error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        (before.matches('\n').count() + 1, error.message().replace('\n', "; "))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = " Grüße, мир 👩‍👧\r\n";

    fn wide(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
        text.encode_utf16().flat_map(bytes).collect()
    }

    #[test]
    fn a_mark_decides_and_without_one_it_is_utf8() {
        let marked = format!("\u{feff}{TEXT}");
        let (little, big) = (wide(&marked, u16::to_le_bytes), wide(&marked, u16::to_be_bytes));
        for bytes in [TEXT.as_bytes(), marked.as_bytes(), &little, &big] {
            assert_eq!(decode(bytes).as_deref(), Ok(TEXT), "{bytes:?}");
            assert_eq!(io::read_to_string(stream(bytes)).unwrap(), TEXT, "{bytes:?}");
        }
    }

    #[test]
    fn all_else_is_refused_and_not_guessed() {
        assert_eq!(decode(b"ok\ncaf\xe9"), Err(NotText::Utf8 { line: 2, byte: 0xe9 }));
        assert_eq!(decode(b"\xef\xbb\xbf\xe9"), Err(NotText::Utf8 { line: 1, byte: 0xe9 }));
        assert_eq!(decode(b"\xff\xfea\0b"), Err(NotText::Utf16));
        assert_eq!(decode(b"\xff\xfe\x01\xd8"), Err(NotText::Utf16));
        let (little, big) = (wide(TEXT, u16::to_le_bytes), wide(TEXT, u16::to_be_bytes));
        for bytes in [&little[..], &big, b"\xff\xfe\0\0a\0\0\0", b"one\0two"] {
            assert_eq!(decode(bytes), Err(NotText::Nul), "{bytes:?}");
            let error = io::copy(&mut stream(bytes), &mut io::sink()).unwrap_err();
            assert_eq!(error.downcast::<NotText>().ok(), Some(NotText::Nul));
        }
    }
}
