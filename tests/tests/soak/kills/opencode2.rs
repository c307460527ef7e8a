//! The person's shared service of OpenCode 2, which takes up unfinished turns when it starts.

use std::{cell::Cell, time::Duration};

use anyhow::{Result, ensure};
use relay_tests::{
    Service, Stack,
    opencode2::{self, Home, Kind, Server},
};
use serde_json::Value;

use super::{
    Rig,
    hosts::{Host, restart},
    judge::Received,
    link::Link,
};

pub struct OpenCode2 {
    opencode: opencode2::OpenCode2,
    sessions: Vec<String>,
    kills: Cell<usize>,
}

impl Host for OpenCode2 {
    const CARRIER: &str = "native";
    const PATIENCE: Duration = Duration::from_millis(1_500);

    async fn start() -> Result<(Self, Rig)> {
        let server = Server::start(&Home::new()?, Kind::Service).await?;
        let opencode = opencode2::OpenCode2::on(server).await?;
        let sessions = vec![opencode.session().await?, opencode.session().await?];
        opencode.turn(&sessions[0], "Hello.").await?;
        // By its address, so that the link lies in the way.
        let (mut stack, to_host) = (opencode.stack()?, Link::to(&opencode.server.url).await?);
        stack.env("RELAY_OPENCODE_URL", &to_host.url);
        stack.env("RELAY_OPENCODE_PASSWORD", Server::PASSWORD);
        let targets = sessions.iter().map(|session| format!("opencode:{session}")).collect();
        let rig = Rig::with(stack, Service::Native, targets, to_host).await?;
        Ok((Self { opencode, sessions, kills: Cell::default() }, rig))
    }

    /// The service is killed first and then every third time, so that a quick run has that too.
    async fn kill(&self, stack: &mut Stack, _: bool) -> Result<()> {
        match self.kills.replace(self.kills.get() + 1).is_multiple_of(3) {
            true => self.opencode.server.restart().await,
            false => restart(stack, Service::Native).await,
        }
    }

    async fn log(&self) -> Result<Vec<Received>> {
        let mut log = Vec::new();
        for (lane, session) in self.sessions.iter().enumerate() {
            self.opencode.idle(session).await?;
            let left = self.opencode.inbox(session).await?;
            ensure!(left.iter().all(|it| it["type"] != "user"), "left in the inbox: {left:?}");
            let rows = self.opencode.rows(session).await?;
            for turn in rows.chunk_by(|_, next| next["type"] != "user") {
                let Some(text) = turn[0]["text"].as_str().filter(|_| turn[0]["type"] == "user")
                else {
                    continue;
                };
                let sends = self.opencode.model().sends(text);
                ensure!(sends <= 1, "the model was given {text:?} {sends} times");
                log.push(Received { lane, text: text.to_owned(), answer: answer(turn) });
            }
        }
        Ok(log)
    }
}

/// All that the model said, if it finished.
fn answer(turn: &[Value]) -> Option<String> {
    let content = turn.iter().filter_map(|row| row["content"].as_array()).flatten();
    let texts = content.filter_map(|part| part["text"].as_str()).filter(|text| !text.is_empty());
    let has_finished = turn.iter().any(|row| row["finish"] == "stop");
    has_finished.then(|| texts.collect::<Vec<_>>().join("\n\n"))
}
