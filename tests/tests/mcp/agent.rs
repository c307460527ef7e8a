//! The official TypeScript client, with a `relay mcp` of its own.

use std::{collections::BTreeSet, process::Stdio};

use anyhow::{Context, Result, ensure};
use relay_tests::{PATIENCE, Stack, relay_binary, repository, tool};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdin, ChildStdout, Command},
    time::timeout,
};

pub struct Agent {
    /// The protocol's `version`, and the `tools`.
    pub session: Value,
    /// Sent with every call.
    pub meta: Value,
    /// The tools that have been called with success.
    pub used: BTreeSet<String>,
    calls: ChildStdin,
    answers: Lines<BufReader<ChildStdout>>,
    node: Child,
}

impl Agent {
    pub async fn start(stack: &Stack, flags: &[&str]) -> Result<Self> {
        Self::speaking("discover", stack, flags).await
    }

    pub async fn speaking(generation: &str, stack: &Stack, flags: &[&str]) -> Result<Self> {
        let packages = tool("mcp-client")?.canonicalize()?;
        let mut node = Command::from(stack.program("node"));
        node.arg(repository().join("tests/mcp/agent.js")).arg(packages).arg(generation);
        node.arg(relay_binary()?).arg("mcp").args(flags);
        let mut node =
            node.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
        let mut agent = Self {
            session: Value::Null,
            meta: json!({}),
            used: BTreeSet::new(),
            calls: node.stdin.take().context("no stdin")?,
            answers: BufReader::new(node.stdout.take().context("no stdout")?).lines(),
            node,
        };
        agent.session = agent.answer().await?;
        Ok(agent)
    }

    /// Ends the session, and waits until the client has seen the server go.
    pub async fn close(mut self) -> Result<()> {
        drop(self.calls);
        ensure!(timeout(PATIENCE, self.node.wait()).await??.success());
        Ok(())
    }

    async fn answer(&mut self) -> Result<Value> {
        let line = timeout(PATIENCE, self.answers.next_line()).await??;
        Ok(serde_json::from_str(&line.context("the client ended")?)?)
    }

    /// The whole result with its `progress`, or what the client has `thrown`.
    pub async fn raw(&mut self, name: &str, arguments: Value, timeout_ms: u64) -> Result<Value> {
        let call = json!({ "name": name, "arguments": arguments, "_meta": self.meta, "timeout": timeout_ms });
        self.calls.write_all(format!("{call}\n").as_bytes()).await?;
        self.answer().await
    }

    /// The structured result of a call that must succeed.
    pub async fn call(&mut self, name: &str, arguments: Value) -> Result<Value> {
        let mut result = self.raw(name, arguments, 60_000).await?;
        ensure!(result["structuredContent"].is_object(), "{name}: {result:#}");
        self.used.insert(name.to_owned());
        Ok(result["structuredContent"].take())
    }

    /// The `error` of a call that must fail.
    pub async fn refused(&mut self, name: &str, arguments: Value) -> Result<Value> {
        let result = self.raw(name, arguments, 60_000).await?;
        ensure!(result["isError"] == true, "{name}: {result:#}");
        let text = result["content"][0]["text"].as_str().context("no text")?;
        Ok(serde_json::from_str::<Value>(text)?["error"].take())
    }
}
