//! The turns that Relay's private Codex server runs.

use std::sync::Arc;

use relay_private_server::PrivateServer;
use relay_proto::carrier::{Obstacle, observe_request::Window};
use serde::de::IgnoredAny;
use serde_json::json;

use super::{
    KIND, history,
    server::join_private,
    wire::{Batch, Status},
};
use crate::RunningTurn;

pub async fn running_turns(server: &PrivateServer) -> Result<Vec<RunningTurn>, Obstacle> {
    let Some(connection) = join_private(server).await?.map(Arc::new) else { return Ok(Vec::new()) };
    // Without a limit, the one batch holds them all.
    let loaded: Batch<String> = connection.call("thread/loaded/list", json!({})).await?;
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
