//! The person's shared service of OpenCode 2, which takes up unfinished turns when it starts.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use relay_sdk::v1::Exchange;
use relay_tests::opencode2::{self, Home, Kind, Server};
use serde_json::{Value, json};

use super::{Host, NO_SHARED_COMPOSER, Setup, answer, answered, list, text, unlisted};
use crate::kills::{
    actions::{Action, Work},
    judge::{Conversation, Entry},
    link::Link,
};

pub struct OpenCode2 {
    opencode: opencode2::OpenCode2,
    sessions: Vec<String>,
}

impl Host for OpenCode2 {
    const PATIENCE: Duration = Duration::from_millis(1_500);
    const KILLED_EVERY: usize = 3;
    const CANNOT: &[(Action, &str)] = &[NO_SHARED_COMPOSER];

    async fn start() -> Result<(Self, Setup)> {
        let server = Server::start(&Home::new()?, Kind::Service).await?;
        let opencode = opencode2::OpenCode2::on(server).await?;
        opencode.model().otherwise(answer);
        let sessions = vec![opencode.session().await?, opencode.session().await?];
        opencode.turn(&sessions[0], "Hello.").await?;
        // By its address, so that the link lies in the way.
        let (mut stack, to_host) = (opencode.stack()?, Link::to(&opencode.server.url).await?);
        stack.env("RELAY_OPENCODE_URL", &to_host.url);
        stack.env("RELAY_OPENCODE_PASSWORD", Server::PASSWORD);
        let setup = Setup::native(stack, "opencode", &sessions, Some(to_host));
        Ok((Self { opencode, sessions }, setup))
    }

    async fn record(&self) -> Result<Vec<Conversation>> {
        let mut record = Vec::new();
        for session in &self.sessions {
            self.opencode.idle(session).await?;
            let left = self.opencode.inbox(session).await?;
            let is_ours = |it: &Value| text(&it["id"]).starts_with(relay_opencode::ID_PREFIX);
            ensure!(!left.iter().any(is_ours), "left in the inbox: {left:?}");
            let mut entries = Vec::new();
            for row in self.opencode.rows(session).await? {
                if row["type"] == "user" || row["type"] == "synthetic" {
                    let files = list(&row["files"]).count();
                    entries.push(Entry::Said { text: text(&row["text"]), files });
                }
                entries.extend(answered(&row["content"]));
            }
            let given = |text: &str| (text.to_owned(), self.opencode.model().sends(text));
            let unlisted = unlisted(&entries, entries.iter().filter_map(Entry::said).map(given));
            record.push(Conversation { entries, unlisted });
        }
        Ok(record)
    }

    async fn person(&self, work: Work, lane: usize, text: &str) -> Result<()> {
        let session = &self.sessions[lane];
        if work == Work::Type {
            return self.opencode.say(session, text).await;
        }
        let path = format!("/session/{session}/shell");
        self.opencode.post(&path, json!({"command": text})).await.map(drop)
    }

    async fn kill(&self) -> Result<()> {
        self.opencode.server.restart().await
    }

    async fn process(&self) -> Result<u32> {
        self.opencode.server.id().context("OpenCode is not running")
    }

    /// A kill can leave a person's prompt unsent in the queue. Their next message sends it.
    async fn tidy(&self, lane: usize, exchange: &Exchange) -> Result<()> {
        if exchange.reason == "paused" {
            self.opencode.say(&self.sessions[lane], "Go on.").await.ok();
        }
        Ok(())
    }
}
