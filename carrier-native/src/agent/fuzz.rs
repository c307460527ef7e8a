//! The reader of what an agent reports, for `tests/fuzz`.

use relay_proto::carrier::Observation;

use super::read::ThreadRead;

/// Reads a result of `read_thread` from the conversation's start.
pub fn read(raw: &str, target: &str) -> Option<Observation> {
    Some(ThreadRead::parse(raw, target).ok()?.after(""))
}
