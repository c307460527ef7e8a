//! The `relay` binary on a real Codex, with a tap between the two.

use std::sync::Arc;

use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use relay_proto::v1::Exchange;
use relay_tests::{
    Run, Service, Stack,
    codex::{Client, Codex, Listen, Tap},
    gate::Gate,
    model::{Model, Reply},
    wait_for_exchange,
};
use serde_json::Value;

pub const COMPLETED: [&str; 3] = ["completed", "delivered", "reply_bound"];
pub const INTERLEAVED: [&str; 3] = ["failed", "delivered", "interleaved"];
pub const UNLOAD_AT_ONCE: &str = "thread_unload_delay_secs=0";

pub struct Rig {
    pub stack: Stack,
    pub tap: Tap,
    pub codex: Codex,
    pub model: Arc<Model>,
}

impl Rig {
    /// Nothing of Relay is started. `config` holds overrides of Codex's configuration.
    pub async fn new(config: &[&str]) -> Result<Self> {
        let codex = Codex::start_with(Listen::Unix, config).await?;
        let tap = Tap::start(&codex.server.url).await?;
        let mut stack = Stack::new()?;
        stack.env("RELAY_CODEX_URL", &tap.url);
        Ok(Self { stack, tap, model: codex.model.clone(), codex })
    }

    pub async fn start() -> Result<Self> {
        Self::new(&[]).await?.up().await
    }

    /// For a test that waits for `uncertain`. On a loaded machine any exchange may then pass
    /// through that state, so only [`Rig::finished`] tells how one ends.
    pub fn impatient(mut self) -> Self {
        self.stack.env("RELAY_GRACE_PERIOD", "1s");
        self
    }

    pub async fn up(mut self) -> Result<Self> {
        self.stack.up().await.map(|()| self)
    }

    /// Runs the coordinator and the carrier as two processes.
    pub async fn apart(mut self) -> Result<Self> {
        serve_apart(&mut self.stack).await.map(|()| self)
    }

    /// The client that stands for the person whose threads these are.
    pub fn owner(&self) -> &Client {
        &self.codex.client
    }

    /// A thread with one finished turn, bound under its own id.
    pub async fn thread(&self) -> Result<String> {
        bind(&self.stack, self.owner().thread().await?).await
    }

    /// Keeps the reply to `prompt`, which is "Done.", unfinished until the gate is opened.
    pub fn stall(&self, prompt: &str) -> Gate {
        let gate = Gate::new();
        self.model.on(prompt, Reply::new().stream("Do").wait(&gate).answer("ne."));
        gate
    }

    /// Starts a turn of the owner's that runs until the gate is opened, and returns its id too.
    pub async fn occupy(&self, thread: &str, prompt: &str) -> Result<(Gate, String)> {
        let gate = self.stall(prompt);
        let turn = self.owner().say(thread, prompt).await?;
        self.owner().event("item/agentMessage/delta", |event| event["turnId"] == turn).await?;
        Ok((gate, turn))
    }

    /// Starts an exchange without waiting for it.
    pub async fn begin(&self, thread: &str, id: &str, text: &str) -> Result<Value> {
        self.stack.json(&["ask", thread, text, "--id", id, "--no-wait"]).await
    }

    /// The JSON of a command that must end with `code`.
    pub async fn exits(&self, code: i32, args: &[&str]) -> Result<Value> {
        exits(&self.stack, code, args).await
    }

    /// The exchange once it is final or uncertain.
    pub async fn settled(&self, id: &str) -> Result<Value> {
        self.stack.relay(&["--json", "wait", id]).await?.json()
    }

    pub async fn finished(&self, id: &str) -> Result<Value> {
        self.stack.relay(&["--json", "wait", id, "--until-final"]).await?.json()
    }

    /// Runs one command from eight clients at once, and returns the result that all of them got.
    pub async fn eight_at_once(&self, args: &[&str]) -> Result<Value> {
        let mut results = try_join_all((0..8).map(|_| self.stack.json(args))).await?;
        results.dedup();
        assert_eq!(results.len(), 1, "{results:#?}");
        Ok(results.remove(0))
    }
}

pub async fn serve_apart(stack: &mut Stack) -> Result<()> {
    stack.env("RELAY_CARRIERS", format!("native={}", stack.url(Service::Native)));
    stack.start(Service::Native).await?;
    stack.start(Service::Coordinator).await
}

/// Binds a thread under its own id, and returns that.
pub async fn bind(stack: &Stack, thread: String) -> Result<String> {
    stack.bind(&thread, &format!("codex:{thread}")).await.map(|_| thread)
}

/// A Relay with no address set, for a user of this Codex home.
pub fn unconfigured(codex: &Codex) -> Result<Stack> {
    let mut stack = Stack::new()?;
    stack.env("CODEX_HOME", codex.home.path()).env("RELAY_CODEX_PROGRAM", codex.home.program());
    Ok(stack)
}

/// A thread that nobody has open.
pub async fn closed_thread(codex: &Codex, stack: &Stack, params: Value) -> Result<String> {
    let thread = codex.client.thread_with(params).await?;
    codex.client.unload(&thread).await?;
    bind(stack, thread).await
}

pub async fn join_private_server(codex: &Codex, stack: &Stack) -> Result<Client> {
    let socket = format!("unix://{}/servers/codex/socket", stack.home().display());
    Client::connect(&socket, None, &codex.home).await
}

/// Waits until the exchange is paused, and shows `words` as what a person is being asked.
pub async fn pending_prompt(stack: &Stack, id: &str, words: &str) -> Result<()> {
    let shows =
        |it: &Exchange| it.waiting.as_ref().is_some_and(|it| it.pending_prompt.contains(words));
    wait_for_exchange(&stack.client().await?, id, shows).await?;
    stack.reaches(id, "reason", "paused").await.map(drop)
}

pub async fn exits(stack: &Stack, code: i32, args: &[&str]) -> Result<Value> {
    let run = Run::of(stack.command(&["--json"]).args(args)).await?;
    run.exits(code).with_context(|| format!("relay {args:?}"))?.json()
}

/// An exchange's state, delivery and reason.
pub fn standing(exchange: &Value) -> [&str; 3] {
    ["state", "delivery", "reason"].map(|field| text(&exchange[field]))
}

pub fn reply(exchange: &Value) -> &str {
    text(&exchange["remote_assistant_text"])
}

pub fn attempts(exchange: &Value) -> &[Value] {
    list(&exchange["transport_evidence"]["attempts"])
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
