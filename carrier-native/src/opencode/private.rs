//! The turns that Relay's private OpenCode server runs.

use std::sync::Arc;

use relay_opencode::Error;
use relay_proto::carrier::{Obstacle, observe_request::Window};

use super::{KIND, OpenCodeHost, obstacle};
use crate::RunningTurn;

impl OpenCodeHost {
    /// For a server that is running, and has been since this Unix millisecond.
    pub(crate) async fn running_turns(&self, started: u64) -> Result<Vec<RunningTurn>, Obstacle> {
        let list = async {
            let (api, mut running) = (Arc::new(self.server.connect().await?), Vec::new());
            for session in api.running_since(started).await? {
                let mut last = self.read(&api, &session.id, &Window::LastTurns(1)).await?;
                let id = last.observation.turns.pop().map(|turn| turn.id).unwrap_or_default();
                let (api, target) = (api.clone(), format!("{KIND}:{}", session.id));
                let interrupt = Box::pin(async move { drop(api.abort(&session).await) });
                running.push(RunningTurn { target, id, interrupt });
            }
            Ok(running)
        };
        match list.await {
            // No turn is ever started on such a server.
            Err(Error::TooOld { .. } | Error::TooNew { .. }) => Ok(Vec::new()),
            listed => listed.map_err(|error| obstacle(&error)),
        }
    }
}
