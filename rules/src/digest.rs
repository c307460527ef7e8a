//! SHA-256.

use std::{array, fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use sha2::{Digest as _, Sha256};

/// Shown and stored as lower-case hex.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest([u8; 32]);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    /// Each part goes in with its length, so that no two lists run together alike.
    pub fn of_parts(parts: &[&str]) -> Self {
        let mut hasher = Sha256::new();
        for part in parts {
            hasher.update((part.len() as u64).to_be_bytes());
            hasher.update(part);
        }
        Self(hasher.finalize().into())
    }

    /// The first 128 bits, as 32 hex digits.
    pub fn short(self) -> String {
        self.with_hex(|hex| hex[..32].to_owned())
    }

    pub(crate) fn could_be_short(text: &str) -> bool {
        text.len() == 32 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
    }

    /// Every record holds several digests, so this spares them the heap.
    fn with_hex<T>(&self, with: impl FnOnce(&str) -> T) -> T {
        let mut hex = [b'0'; 64];
        let _ = hex::encode_to_slice(self.0, &mut hex);
        with(str::from_utf8(&hex).unwrap_or_default())
    }

    /// A number below `bound`, evenly spread over digests.
    pub fn below(self, bound: u64) -> u64 {
        u64::from_be_bytes(array::from_fn(|at| self.0[at])) % bound.max(1)
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.with_hex(|hex| f.write_str(hex))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Digest {
    type Err = hex::FromHexError;

    fn from_str(hex: &str) -> Result<Self, Self::Err> {
        let mut bytes = [0; 32];
        hex::decode_to_slice(hex, &mut bytes).map(|()| Self(bytes))
    }
}

impl Serialize for Digest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.with_hex(|hex| serializer.serialize_str(hex))
    }
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(D::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The SHA-256 of "abc".
    const ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

    #[test]
    fn every_form_of_a_digest_is_its_lower_case_hex() {
        let digest = Digest::of("abc");
        assert_eq!([digest.to_string(), format!("{digest:?}")], [ABC; 2]);
        assert_eq!(serde_json::to_value(digest).unwrap(), ABC);
        assert_eq!(digest.short(), ABC[..32]);
        assert_eq!([digest.below(1 << 32), digest.below(0)], [0x8f01_cfea, 0]);
        let texts = [&ABC[..32], ABC, &"x".repeat(32)];
        assert_eq!(texts.map(Digest::could_be_short), [true, false, false]);
    }
}
