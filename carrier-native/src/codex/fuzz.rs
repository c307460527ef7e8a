//! The readers of what Codex writes, for `tests/fuzz`.

use std::{collections::HashMap, sync::Arc};

use futures_util::FutureExt;
use relay_carrier::Live;
use relay_proto::carrier::Turn;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

pub use super::sandbox::Sandbox;
use super::{audit, turn::translate, watch::Watch, wire};

/// Reads a list of turns as `thread/turns/list` gives them, but oldest first.
pub fn turns(list: &[u8]) -> Option<Vec<Turn>> {
    let turns: Vec<wire::Turn> = serde_json::from_slice(list).ok()?;
    Some(turns.iter().map(|turn| translate(turn, &HashMap::new())).collect())
}

pub async fn audited(mut turns: Vec<Turn>, rollout: Vec<u8>) -> Vec<Turn> {
    audit::audit(async { Some(rollout.into()) }, &mut turns).await;
    turns
}

pub async fn sandbox(rollout: Vec<u8>) -> Option<Sandbox> {
    Sandbox::recorded(Some(rollout.into())).await.ok()
}

/// A subscription to one thread.
pub struct Events(Watch);

impl Events {
    pub fn new(live: &Arc<Live>) -> Self {
        let watch = Watch::new(CancellationToken::new());
        watch.write_into(live).now_or_never();
        Self(watch)
    }

    /// Takes a notification, or a request if it has an id.
    pub fn hear(&self, message: &Value) {
        let (method, params) = (message["method"].as_str().unwrap_or_default(), &message["params"]);
        match message.get("id") {
            Some(id) => self.0.hear_request(id, method, params),
            None => self.0.hear(method, params),
        }
    }

    pub fn cursor(&self) -> String {
        self.0.cursor(&self.0.heard())
    }

    /// What an observation takes from events.
    pub fn state(&self) -> impl PartialEq + use<> {
        let heard = self.0.heard();
        let prompts = (heard.prompts.text(), heard.prompts.has_tool_call());
        (heard.running, heard.ended, heard.message, heard.commands.is_empty(), prompts)
    }
}
