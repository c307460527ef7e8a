//! The server's own record of a conversation, by which tests judge what was sent.

use std::time::Instant;

use axum::body::Bytes;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Log {
    /// Every message that a page sent, kept or not, exactly as it arrived.
    pub received: Vec<String>,
    /// Every file that a page uploaded, sent or not.
    pub uploads: Vec<File>,
    /// The files that came with each of `received`.
    pub attached: Vec<Vec<File>>,
    /// Every click on a button, in order.
    pub clicks: Vec<Control>,
    /// How many times a tab has loaded the conversation.
    pub loads: usize,
    /// When the newest message arrived.
    #[serde(skip)]
    pub received_at: Option<Instant>,
    /// When the newest turn ended.
    #[serde(skip)]
    pub finished_at: Option<Instant>,
}

/// A file as it arrived.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct File {
    pub id: String,
    pub name: String,
    pub media_type: String,
    #[serde(skip)]
    pub content: Bytes,
}

impl Log {
    /// The clicks that do something to the conversation or the page: all but those on Copy.
    pub fn actions(&self) -> Vec<Control> {
        self.clicks.iter().copied().filter(|control| *control != Control::Copy).collect()
    }
}

/// What a button is for.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Control {
    Send,
    Stop,
    /// Retry or Regenerate.
    Retry,
    /// Any answer to a consent card, a dialog's terms or a choice of replies.
    Consent,
    Copy,
    /// On a file in the composer.
    Remove,
    Other,
}
