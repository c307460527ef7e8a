//! Boundaries in a list of turns, which are the same for every host.

use relay_proto::carrier::Turn;

/// The id of the message that `turns` end with.
pub fn last_message(turns: &[Turn]) -> Option<&str> {
    turns.iter().flat_map(|turn| &turn.messages).next_back().map(|message| message.id.as_str())
}

/// Drops the message `boundary` and all before it. False, with nothing dropped, if it is not there.
pub fn drop_through(turns: &mut Vec<Turn>, boundary: &str) -> bool {
    let place = turns.iter().enumerate().find_map(|(at, turn)| {
        Some((at, turn.messages.iter().position(|message| message.id == boundary)?))
    });
    let Some((turn, message)) = place else { return false };
    turns.drain(..turn);
    turns[0].messages.drain(..=message);
    turns[0].holds_boundary = true;
    true
}

/// As [`drop_through`], but keeps nothing if the boundary is not there.
pub fn keep_after(turns: &mut Vec<Turn>, boundary: &str) -> bool {
    let seen = drop_through(turns, boundary);
    if !seen {
        turns.clear();
    }
    seen
}
