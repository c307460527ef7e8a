//! The names that Relay gives to OpenCode's targets and servers.

use sha2::{Digest, Sha256};

pub const KIND: &str = "opencode";

/// Stands for a server in what is stored with a prompt, without giving away a path.
pub fn short_digest(text: impl AsRef<[u8]>) -> String {
    hex::encode(&Sha256::digest(text)[..8])
}
