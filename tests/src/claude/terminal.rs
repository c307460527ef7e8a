//! Claude Code's own terminal interface.

use std::time::Duration;

use anyhow::Result;
use tokio::{process::Command, time::timeout};

use super::Claude;
use crate::{screen::Screen, wait_for, wait_until};

/// The program is killed when this is dropped.
pub struct Terminal {
    pub screen: Screen,
    /// The one that it was opened with.
    pub session: String,
}

impl Claude {
    /// Opens a new session, which has no turn yet.
    pub async fn open(&self, flags: &[&str]) -> Result<Terminal> {
        let (mut command, session) = (self.command(), uuid::Uuid::new_v4().to_string());
        command.args(flags).args(["--session-id", &session]);
        self.terminal(command, &session).await
    }

    pub async fn resume(&self, session: &str) -> Result<Terminal> {
        let mut command = self.command();
        command.args(["--resume", session]);
        self.terminal(command, session).await
    }

    /// Runs a command that opens `session`, and waits until it takes input.
    pub async fn terminal(&self, command: Command, session: &str) -> Result<Terminal> {
        let screen = Screen::start(command)?;
        screen.shows("❯").await?;
        wait_until("the terminal to register", async || {
            let mut open = self.processes().into_iter().filter(|it| it["sessionId"] == session);
            open.any(|it| it["entrypoint"] == "cli" && it["status"].is_string())
        })
        .await?;
        Ok(Terminal { screen, session: session.to_owned() })
    }
}

impl Terminal {
    /// Types a line, and presses Enter.
    pub async fn enter(&self, line: &str) -> Result<()> {
        let text = line.strip_prefix('!');
        if text.is_some() {
            self.screen.press("!")?;
            self.screen.shows("shell mode").await?;
        }
        self.screen.type_text(text.unwrap_or(line)).await?;
        self.screen.press("\r")
    }

    /// Presses `key` at the dialog that shows `words`. A dialog ignores keys in its first moments.
    pub async fn answer(&self, key: &str, words: &str) -> Result<()> {
        self.screen.shows(words).await?;
        wait_for("the dialog to close", async || {
            self.screen.press(key)?;
            let closed = self.screen.until("it closes", |shown| !shown.contains(words));
            timeout(Duration::from_millis(700), closed).await.ok().transpose()
        })
        .await
    }

    pub async fn quit(mut self) -> Result<()> {
        self.enter("/exit").await?;
        self.screen.exit().await.map(drop)
    }
}
