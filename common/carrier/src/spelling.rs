//! How a host's targets may be written.

/// What a host makes of a target as a person wrote it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Spelling {
    /// It is none of this host's, or needs no change.
    Unknown,
    /// It is this host's, and names no conversation.
    Malformed,
    /// It names this target.
    Of(String),
}

impl Spelling {
    /// For a host whose ids are UUIDs, which may be written in either case.
    pub fn of_uuid(kind: &str, id: &str) -> Self {
        let is_uuid = id.split('-').map(str::len).eq([8, 4, 4, 4, 12])
            && id.chars().all(|c| c == '-' || c.is_ascii_hexdigit());
        if is_uuid {
            Self::Of(format!("{kind}:{}", id.to_ascii_lowercase()))
        } else {
            Self::Malformed
        }
    }
}
