//! Reading the end of a thread. Reads neither load nor lock it.

use relay_proto::carrier::observe_request::Window;
use serde::de::IgnoredAny;
use serde_json::json;

use super::{
    connection::Connection,
    error::CallError,
    wire::{Batch, Thread, ThreadAnswer, Turn},
};

/// Where a read gives up and calls itself cut off.
const MOST_TURNS: usize = 2000;

/// Codex silently caps a batch at this.
const LARGEST_BATCH: usize = 100;

/// Turn ids rise with the clock. After this many turns in a row that are older than the boundary's,
/// that turn is gone; one alone might come from a clock that was set back.
const OLDER_TURNS_TO_GIVE_UP: usize = 8;

/// Turns, oldest first.
#[derive(Default)]
pub struct Tail {
    pub turns: Vec<Turn>,
    pub cut_off: bool,
}

impl Tail {
    /// Names each message by its place in its turn, for threads whose own ids do not last.
    pub fn number_messages(&mut self) {
        for turn in &mut self.turns {
            let messages = turn.items.iter_mut().filter(|item| item.body.is_message());
            messages.zip(1..).for_each(|(item, place)| item.id = format!("message-{place}"));
        }
    }
}

/// An item's id is the provider's and may recur in another turn, so a message's id names both.
pub fn message_id(turn: &str, item: &str) -> String {
    format!("{turn}/{item}")
}

pub async fn thread(connection: &Connection, id: &str) -> Result<Thread, CallError> {
    let answer: ThreadAnswer = connection.call("thread/read", json!({"threadId": id})).await?;
    Ok(answer.thread)
}

/// Has Codex write what it could not write before, as on a full disk, and says whether it could.
/// It does not retry by itself while the thread is idle, but does before a read of the whole thread.
pub async fn save(connection: &Connection, id: &str) -> Result<bool, CallError> {
    let params = json!({"threadId": id, "includeTurns": true});
    match connection.call::<IgnoredAny>("thread/read", params).await {
        Err(error) if error.is_internal() => Ok(false),
        read => read.map(|_| true),
    }
}

/// The turns that `window` asks for, whole. Where its boundary is gone, some of the last turns.
pub async fn tail(connection: &Connection, id: &str, window: &Window) -> Result<Tail, CallError> {
    let mut tail = Tail::default();
    let mut cursor = None;
    let mut limit = match window {
        Window::LastTurns(count) => (*count as usize).clamp(1, LARGEST_BATCH),
        // The boundary's turn and the one being waited for.
        Window::After(_) => 2,
    };
    'batches: loop {
        // The default view leaves out steers and commentary.
        let params = json!({"threadId": id, "limit": limit, "cursor": cursor, "itemsView": "full"});
        let batch: Batch<Turn> = match connection.call("thread/turns/list", params).await {
            Err(error) if has_no_turn_yet(&error) && cursor.is_none() => break,
            batch => batch?,
        };
        for turn in batch.data {
            tail.turns.push(turn);
            if is_enough(&tail.turns, window) {
                break 'batches;
            }
        }
        cursor = batch.next_cursor;
        tail.cut_off = cursor.is_some() && tail.turns.len() >= MOST_TURNS;
        if cursor.is_none() || tail.cut_off {
            break;
        }
        limit = (limit * 4).min(LARGEST_BATCH);
    }
    tail.turns.reverse();
    Ok(tail)
}

fn has_no_turn_yet(error: &CallError) -> bool {
    error.says("not materialized yet") || error.says("list_turns is not supported yet")
}

fn is_enough(newest_first: &[Turn], window: &Window) -> bool {
    match window {
        Window::LastTurns(count) => {
            let spoken = |turn: &&Turn| turn.items.iter().any(|item| item.body.is_message());
            newest_first.iter().filter(spoken).count() >= *count as usize
        }
        Window::After(boundary) if boundary.message_id.is_empty() => false,
        Window::After(boundary) => boundary.message_id.split_once('/').is_none_or(|(id, _)| {
            let older = newest_first.iter().rev().take_while(|turn| turn.id.as_str() < id);
            newest_first.last().is_some_and(|turn| turn.id == id)
                || older.count() >= OLDER_TURNS_TO_GIVE_UP
        }),
    }
}
