//! The readers of what OpenCode 1 writes, for `tests/fuzz`.

use relay_opencode::wire::Message;
use relay_proto::carrier::Turn;

pub use super::live::write as write_live;
use super::read::{over, whole_turns};

/// Reads a list of messages as if the first `unread` of them had not been fetched.
pub fn turns(list: &[u8], unread: usize, running: bool) -> Option<Vec<Turn>> {
    let history: Vec<Message> = serde_json::from_slice(list).ok()?;
    Some(whole_turns(history.get(unread..)?, unread == 0, running).into_iter().map(over).collect())
}
