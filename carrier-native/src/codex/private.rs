//! The turns that Relay's private Codex server runs.

use std::sync::Arc;

use relay_private_server::PrivateServer;
use relay_proto::carrier::{Obstacle, observe_request::Window};
use serde::de::IgnoredAny;
use serde_json::json;

use super::{
    KIND, history,
    server::join_private,
    wire::{Page, Status},
};
use crate::private::RunningTurn;

pub async fn running_turns(server: &PrivateServer) -> Result<Vec<RunningTurn>, Obstacle> {
    let Some(connection) = join_private(server).await?.map(Arc::new) else { return Ok(Vec::new()) };
    // Without a limit, the one page holds them all.
    let loaded: Page<String> = connection.call("thread/loaded/list", json!({})).await?;
    let mut running = Vec::new();
    for thread in loaded.data {
        if !matches!(history::thread(&connection, &thread).await?.status, Status::Active { .. }) {
            continue;
        }
        let last = history::tail(&connection, &thread, &Window::LastTurns(1)).await?.turns.pop();
        let (connection, id) = (connection.clone(), last.map(|turn| turn.id).unwrap_or_default());
        let params = json!({"threadId": thread, "turnId": id});
        let interrupt = Box::pin(async move {
            connection.call::<IgnoredAny>("turn/interrupt", params).await.ok();
        });
        running.push(RunningTurn { target: format!("{KIND}:{thread}"), id, interrupt });
    }
    Ok(running)
}

/// When a turn began, in Unix milliseconds. Its id is a UUID of version 7, which begins with that.
pub fn began(turn_id: &str) -> Option<u64> {
    let (seconds, nanos) = uuid::Uuid::try_parse(turn_id).ok()?.get_timestamp()?.to_unix();
    Some(seconds * 1000 + u64::from(nanos) / 1_000_000)
}
