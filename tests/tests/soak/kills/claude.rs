//! Claude Code, with one session that is closed and one that is open in its terminal interface.

use std::{cell::Cell, time::Duration};

use anyhow::Result;
use relay_sdk::v1::Exchange;
use relay_tests::{
    Service, Stack,
    claude::{self, Terminal},
};
use tokio::sync::Mutex;

use super::{
    Rig,
    hosts::{Host, echoed, restart},
    judge::Received,
};

const CLOSED: usize = 0;
const OPEN: usize = 1;

/// Each session's first prompt, which tells the model's calls apart.
const FIRST: [&str; 2] = ["Stay closed.", "Stay open."];

pub struct Claude {
    claude: claude::Claude,
    sessions: [String; 2],
    terminal: Mutex<Option<Terminal>>,
    kills: Cell<usize>,
}

impl Claude {
    /// `kill -9` of the terminal interface, and a new start.
    async fn reopen(&self) -> Result<()> {
        let mut terminal = self.terminal.lock().await;
        *terminal = None;
        *terminal = Some(self.claude.resume(&self.sessions[OPEN]).await?);
        Ok(())
    }
}

impl Host for Claude {
    const CARRIER: &str = "native";
    const PATIENCE: Duration = Duration::from_secs(3);

    async fn start() -> Result<(Self, Rig)> {
        let claude = claude::Claude::new().await?;
        let sessions = FIRST.map(|_| uuid::Uuid::new_v4().to_string());
        for (session, prompt) in sessions.iter().zip(FIRST) {
            claude.print(&["--session-id", session], prompt).await?;
        }
        let terminal = Some(claude.resume(&sessions[OPEN]).await?).into();
        let targets = sessions.iter().map(|session| format!("claude:{session}")).collect();
        let rig = Rig::with(claude.stack()?, Service::Native, targets, None).await?;
        Ok((Self { claude, sessions, terminal, kills: Cell::new(0) }, rig))
    }

    /// Claude Code starts quickly, so it is killed as often as the carrier is.
    async fn kill(&self, stack: &mut Stack, _: bool) -> Result<()> {
        match self.kills.replace(self.kills.get() + 1) % 4 {
            0 if self.claude.kill(&self.sessions[CLOSED]) => Ok(()),
            2 => self.reopen().await,
            _ => restart(stack, Service::Native).await,
        }
    }

    /// The model is called before the transcript is written, so either may have a copy alone.
    async fn log(&self) -> Result<Vec<Received>> {
        let mut log = Vec::new();
        for (lane, session) in self.sessions.iter().enumerate() {
            log.extend(self.claude.prompts(session)?.iter().map(|text| echoed(lane, text)));
        }
        for request in self.claude.model.requests() {
            let text = request.prompt();
            let lane = if request.user_texts[0].trim() == FIRST[OPEN] { OPEN } else { CLOSED };
            let stored = log.iter().filter(|received| received.text == text).count();
            log.extend((stored..self.claude.model.sends(text)).map(|_| echoed(lane, text)));
        }
        Ok(log)
    }

    /// A terminal that opens during a headless turn has to be opened again.
    async fn tidy(&self, _lane: usize, ending: &Exchange) -> Result<()> {
        if ending.reason == "owned_elsewhere" { self.reopen().await } else { Ok(()) }
    }
}
