//! Reading JSON values that OpenCode does not always write in the same way.

use std::fmt;

use serde::{Deserialize, Deserializer, de};
use serde_json::value::RawValue;

pub(crate) fn is_true<'de, D: Deserializer<'de>>(json: D) -> Result<bool, D::Error> {
    Ok(<&RawValue>::deserialize(json)?.get() == "true")
}

/// Reads a string, with U+FFFD for each lone surrogate.
pub(crate) fn lossy<'de, D: Deserializer<'de>>(json: D) -> Result<String, D::Error> {
    struct Text;

    impl de::Visitor<'_> for Text {
        type Value = String;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a string")
        }

        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
            let mut text = String::with_capacity(bytes.len());
            for chunk in bytes.utf8_chunks() {
                text.push_str(chunk.valid());
                // A surrogate arrives as three invalid bytes, of which this is the first.
                if chunk.invalid().starts_with(&[0xed]) {
                    text.push(char::REPLACEMENT_CHARACTER);
                }
            }
            Ok(text)
        }
    }

    json.deserialize_bytes(Text)
}
