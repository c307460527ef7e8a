//! The digest by which commands name and compare texts.

use sha2::{Digest, Sha256};

/// As 64 lower-case hex digits.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}
