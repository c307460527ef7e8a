//! The reader of what the page script answers, for `tests/fuzz`.

use std::time::Duration;

use relay_proto::carrier::Observation;
use tokio::time::Instant;

use crate::chatgpt::transcript::{Transcript, Window};

/// A tab on a clock that the caller moves.
pub struct Tab {
    transcript: Transcript,
    window: Window,
    now: Instant,
}

impl Tab {
    /// Follows the conversation from the message `boundary`, or from its start.
    pub fn new(boundary: Option<String>) -> Self {
        Self {
            transcript: Transcript::default(),
            window: Window::After(boundary),
            now: Instant::now(),
        }
    }

    pub fn wait(&mut self, time: Duration) {
        self.now += time;
    }

    pub fn show(&mut self, snapshot: &str) -> serde_json::Result<()> {
        self.transcript.absorb(serde_json::from_str(snapshot)?, self.now);
        Ok(())
    }

    /// Gives `text` as the result of the Copy button that is due, if one is.
    pub fn copy(&mut self, text: Option<String>) {
        if let Some(id) = self.transcript.next_to_copy(&self.window) {
            self.transcript.take_copy(&id, text, self.now);
        }
    }

    pub fn send_after(&mut self, boundary: Option<String>) {
        self.transcript.expect_turn_after(boundary);
    }

    pub fn change(&mut self) {
        self.transcript.change_tab();
    }

    /// What follows the boundary, and the last two turns.
    pub fn reports(&self) -> [Observation; 2] {
        [&self.window, &Window::Last(2)].map(|window| self.transcript.report(String::new(), window))
    }
}
