//! Claude Code, with one session that is closed and one that is open in its terminal interface.

use std::{cell::Cell, collections::HashMap, time::Duration};

use anyhow::{Context, Result};
use relay_sdk::v1::Exchange;
use relay_tests::claude::{self, Terminal, unframed};
use serde_json::Value;
use tokio::{sync::Mutex, time::timeout};

use super::{Host, NO_SHARED_COMPOSER, Setup, answer, answered, said, text, unlisted};
use crate::kills::{
    actions::{Action, Work},
    judge::{Conversation, Entry},
};

const CLOSED: usize = 0;
const OPEN: usize = 1;

/// Each session's first prompt, which tells the model's calls apart.
const FIRST: [&str; 2] = ["Stay closed.", "Stay open."];

pub struct Claude {
    claude: claude::Claude,
    sessions: [String; 2],
    terminal: Mutex<Option<Terminal>>,
    /// The session whose process is to be killed next.
    next_victim: Cell<usize>,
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
    const PATIENCE: Duration = Duration::from_secs(3);
    const KILLED_EVERY: usize = 2;
    const CANNOT: &[(Action, &str)] = &[NO_SHARED_COMPOSER];

    async fn start() -> Result<(Self, Setup)> {
        let claude = claude::Claude::new().await?;
        claude.model.otherwise(answer);
        let sessions = FIRST.map(|_| uuid::Uuid::new_v4().to_string());
        for (session, prompt) in sessions.iter().zip(FIRST) {
            claude.print(&["--session-id", session], prompt).await?;
        }
        let terminal = Some(claude.resume(&sessions[OPEN]).await?).into();
        let setup = Setup::native(claude.stack()?, "claude", &sessions, None);
        Ok((Self { claude, sessions, terminal, next_victim: Cell::new(CLOSED) }, setup))
    }

    /// The model is called before the transcript is written, so either may have a copy alone.
    async fn record(&self) -> Result<Vec<Conversation>> {
        let (model, mut record) = (&self.claude.model, Vec::new());
        for (session, first) in self.sessions.iter().zip(FIRST) {
            let entries = by_input(&self.claude.records(session)?);
            let calls = model.requests().into_iter().filter(|it| it.user_texts[0].trim() == first);
            let given = calls.map(|it| (it.prompt().to_owned(), model.sends(it.prompt())));
            record.push(Conversation { unlisted: unlisted(&entries, given), entries });
        }
        Ok(record)
    }

    async fn person(&self, work: Work, _: usize, text: &str) -> Result<()> {
        let terminal = self.terminal.lock().await;
        let terminal = terminal.as_ref().context("no terminal")?;
        let line = if work == Work::Command { format!("!{text}") } else { text.to_owned() };
        let entered = timeout(Self::PATIENCE * 3, terminal.enter(&line)).await;
        if entered.is_err() {
            // Control-U, so that no part of this line gets into the next.
            terminal.screen.press("\u{15}")?;
        }
        entered?
    }

    async fn kill(&self) -> Result<()> {
        let victim = self.next_victim.replace(1 - self.next_victim.get());
        if victim == CLOSED && self.claude.kill(&self.sessions[CLOSED]) {
            return Ok(());
        }
        self.reopen().await
    }

    async fn process(&self) -> Result<u32> {
        let _open = self.terminal.lock().await;
        let mut processes = self.claude.processes().into_iter();
        let terminal = processes.find(|it| it["entrypoint"] == "cli").context("no terminal")?;
        Ok(serde_json::from_value(terminal["pid"].clone())?)
    }

    /// A terminal that opens during a headless turn has to be opened again.
    async fn tidy(&self, _lane: usize, exchange: &Exchange) -> Result<()> {
        if exchange.reason == "owned_elsewhere" { self.reopen().await } else { Ok(()) }
    }

    /// Only a closed session takes an image, and only an open one has a person at it.
    fn lane_for(work: Work, lane: usize) -> usize {
        match work {
            Work::Attach => CLOSED,
            Work::Adopt | Work::Type | Work::Command => OPEN,
            _ => lane,
        }
    }
}

/// Each input, followed by the answers that descend from it. When two processes have the session
/// open, their records alternate in the file.
fn by_input(records: &[Value]) -> Vec<Entry> {
    let (mut inputs, mut input_of) = (vec![Vec::new()], HashMap::new());
    for record in records {
        let entries = entries(record);
        let parents_input = record["parentUuid"].as_str().and_then(|it| input_of.get(it)).copied();
        let is_input = entries.iter().any(|entry| entry.said().is_some());
        inputs.extend(is_input.then(Vec::new));
        let input = parents_input.filter(|_| !is_input).unwrap_or(inputs.len() - 1);
        input_of.extend(record["uuid"].as_str().map(|uuid| (uuid, input)));
        inputs[input].extend(entries);
    }
    inputs.into_iter().flatten().collect()
}

fn entries(record: &Value) -> Vec<Entry> {
    let typed = |text: &str| vec![Entry::Said { text: unframed(text).into(), files: 0 }];
    let (content, queued) = (&record["message"]["content"], &record["attachment"]["prompt"]);
    match record["type"].as_str() {
        // Claude Code's own note of where it keeps an image.
        Some("user") if content.to_string().contains("[Image: source:") => Vec::new(),
        Some("user") if content.is_string() => typed(&text(content)),
        Some("user") => vec![said(content, "image")],
        Some("attachment") if queued.is_string() => typed(&text(queued)),
        Some("assistant") if record["message"]["model"] != "<synthetic>" => {
            answered(content).collect()
        }
        _ => Vec::new(),
    }
}
