//! A server of OpenCode 1.

use std::time::Duration;

use anyhow::{Context, Result};
use relay_tests::opencode::{self, Home, Project, Server};
use serde_json::json;

use super::{Host, NO_SHARED_COMPOSER, Setup, answer, answered, list, said};
use crate::kills::{
    actions::{Action, Work},
    judge::Conversation,
    link::Link,
};

pub struct OpenCode {
    opencode: opencode::OpenCode,
    sessions: Vec<String>,
}

impl Host for OpenCode {
    const PATIENCE: Duration = Duration::from_secs(3);
    const CANNOT: &[(Action, &str)] = &[NO_SHARED_COMPOSER];

    async fn start() -> Result<(Self, Setup)> {
        let server = Server::start(&Home::new()?).await?;
        let opencode = opencode::OpenCode { server, project: Project::new().await? };
        opencode.model().otherwise(answer);
        let sessions = vec![opencode.session().await?, opencode.session().await?];
        opencode.turn(&sessions[0], "Hello.").await?;
        let (mut stack, to_host) = (opencode.stack()?, Link::to(&opencode.server.url).await?);
        stack.env("RELAY_OPENCODE_URL", &to_host.url);
        let setup = Setup::native(stack, "opencode", &sessions, Some(to_host));
        Ok((Self { opencode, sessions }, setup))
    }

    async fn record(&self) -> Result<Vec<Conversation>> {
        let mut record = Vec::new();
        for session in &self.sessions {
            let mut entries = Vec::new();
            for message in list(&self.opencode.get(&format!("/session/{session}/message")).await?) {
                match message["info"]["role"] == "user" {
                    true => entries.push(said(&message["parts"], "file")),
                    false => entries.extend(answered(&message["parts"])),
                }
            }
            record.push(Conversation { entries, unlisted: Vec::new() });
        }
        Ok(record)
    }

    async fn person(&self, work: Work, lane: usize, text: &str) -> Result<()> {
        let session = &self.sessions[lane];
        if work == Work::Type {
            return self.opencode.say(session, text).await;
        }
        let command = json!({"agent": "build", "command": text});
        self.opencode.post(&format!("/session/{session}/shell"), command).await.map(drop)
    }

    async fn kill(&self) -> Result<()> {
        self.opencode.server.restart().await
    }

    async fn process(&self) -> Result<u32> {
        self.opencode.server.id().context("OpenCode is not running")
    }
}
