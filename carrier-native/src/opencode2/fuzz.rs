//! The readers of what OpenCode 2 writes, for `tests/fuzz`.

use relay_opencode::v2::Row;
use relay_proto::carrier::Turn;

use super::read::{describe_all, whole_turns};
pub use super::{live::write as write_live, verdict::Standing};

/// Reads a list of rows as if the first `unread` of them had not been fetched.
pub fn turns(list: &[u8], unread: usize, last: Standing) -> Option<Vec<Turn>> {
    let history: Vec<Row> = serde_json::from_slice(list).ok()?;
    Some(describe_all(&whole_turns(history.get(unread..)?, unread == 0), last))
}
