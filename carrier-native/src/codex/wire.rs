//! The parts of Codex's app-server protocol that Relay reads. Unknown fields are
//! tolerated, since Codex adds to them with every release.

use std::path::PathBuf;

use serde::Deserialize;

use super::{failure::TurnError, item::Item};

#[derive(Deserialize)]
pub struct ThreadAnswer {
    pub thread: Thread,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Thread {
    pub id: String,
    pub status: Status,
    /// The rollout file, on the server's machine.
    pub path: Option<PathBuf>,
    #[serde(default)]
    pub ephemeral: bool,
    history_mode: Option<String>,
    pub can_accept_direct_input: Option<bool>,
    name: Option<String>,
    /// The first message.
    preview: Option<String>,
    pub cwd: Option<String>,
}

impl Thread {
    /// Its name, or for want of one how it began.
    pub fn title(&self) -> &str {
        let mut texts = [&self.name, &self.preview].into_iter().flatten();
        texts.find_map(|text| text.trim().lines().next()).unwrap_or_default()
    }

    pub fn is_archived(&self) -> bool {
        let folder = self.path.as_deref().and_then(|path| path.parent());
        folder.is_some_and(|folder| folder.ends_with("archived_sessions"))
    }

    /// A legacy thread numbers its items one way in events, another in a running turn, and a third
    /// once that has ended.
    pub fn keeps_item_ids(&self) -> bool {
        self.history_mode.as_deref() == Some("paginated")
    }
}

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Status {
    /// Not in this server. Another process may be running it.
    NotLoaded,
    /// A thread reads `systemError` after a failed turn, yet takes the next one.
    #[serde(alias = "systemError")]
    Idle,
    Active {
        /// What the turn waits on a person for.
        #[serde(default)]
        active_flags: Vec<String>,
    },
    #[serde(other)]
    Unknown,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Batch<T> {
    pub data: Vec<T>,
    pub next_cursor: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Turn {
    pub id: String,
    pub status: TurnStatus,
    pub completed_at: Option<i64>,
    pub error: Option<TurnError>,
    pub items: Vec<Item>,
}

impl Turn {
    /// Running or crashed. The status cannot tell which: a turn that is live in another process
    /// reads `interrupted`, and a crashed one reads `inProgress` while a later turn runs.
    pub fn is_open(&self) -> bool {
        self.completed_at.is_none()
            && !matches!(self.status, TurnStatus::Completed | TurnStatus::Failed)
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum TurnStatus {
    Completed,
    Interrupted,
    Failed,
    #[serde(other)]
    InProgress,
}
