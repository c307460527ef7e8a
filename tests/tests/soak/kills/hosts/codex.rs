//! Codex, with a client that stands for the threads' owner.

use std::time::Duration;

use anyhow::Result;
use relay_tests::codex::{self, Listen};
use serde_json::{Value, json};
use tokio::sync::RwLock;

use super::{Host, NO_SHARED_COMPOSER, Setup, answer, list, said, text};
use crate::kills::{
    actions::{Action, Work},
    judge::{Conversation, Entry},
    link::Link,
};

pub struct Codex {
    codex: RwLock<codex::Codex>,
    threads: Vec<String>,
}

impl Host for Codex {
    const PATIENCE: Duration = Duration::from_millis(1_500);
    const CANNOT: &[(Action, &str)] = &[NO_SHARED_COMPOSER];

    async fn start() -> Result<(Self, Setup)> {
        let codex = codex::Codex::start_with(Listen::WebSocket, &[]).await?;
        codex.model.otherwise(answer);
        let mut threads = Vec::new();
        for _ in 0..3 {
            threads.push(codex.client.thread().await?);
        }
        let (mut stack, to_host) = (codex.stack()?, Link::to(&codex.server.url).await?);
        stack.env("RELAY_CODEX_URL", &to_host.url);
        let setup = Setup::native(stack, "codex", &threads, Some(to_host));
        Ok((Self { codex: codex.into(), threads }, setup))
    }

    async fn record(&self) -> Result<Vec<Conversation>> {
        let (codex, mut record) = (self.codex.read().await, Vec::new());
        for thread in &self.threads {
            let mut query = json!({
                "threadId": thread, "limit": 100, "itemsView": "full", "sortDirection": "asc",
            });
            let mut entries = Vec::new();
            loop {
                let page = codex.client.call("thread/turns/list", query.clone()).await?;
                let items = list(&page["data"]).flat_map(|turn| list(&turn["items"]));
                entries.extend(items.filter_map(entry));
                query["cursor"] = page["nextCursor"].clone();
                if query["cursor"].is_null() {
                    break;
                }
            }
            record.push(Conversation { entries, unlisted: Vec::new() });
        }
        Ok(record)
    }

    async fn person(&self, work: Work, lane: usize, text: &str) -> Result<()> {
        let (client, thread) = (&self.codex.read().await.client, &self.threads[lane]);
        client.resume(thread).await?;
        if work == Work::Type {
            return client.say(thread, text).await.map(drop);
        }
        let command = json!({"threadId": thread, "command": text});
        client.call("thread/shellCommand", command).await.map(drop)
    }

    async fn kill(&self) -> Result<()> {
        self.codex.write().await.restart().await
    }

    async fn process(&self) -> Result<u32> {
        Ok(self.codex.read().await.server.pid()?.as_raw_pid().try_into()?)
    }
}

fn entry(item: &Value) -> Option<Entry> {
    match item["type"].as_str()? {
        "userMessage" => Some(said(&item["content"], "image")),
        "agentMessage" => Some(Entry::Answered(text(&item["text"]))),
        "commandExecution" => Some(Entry::Said { text: text(&item["command"]), files: 0 }),
        _ => None,
    }
}
