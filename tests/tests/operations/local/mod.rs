//! The stack that starts itself, and the servers that it starts for the hosts.

mod environment;
mod processes;
mod pruning;
mod stopping;

use std::fs;

use anyhow::{Context, Result};
use relay_tests::{
    Stack, TestHost,
    codex::{Codex, Listen},
    gate::Gate,
    model::{Model, Reply},
    opencode::{self, OpenCode, Project},
};
use serde_json::{Value, json};

/// A user who has set no address. Nothing of Relay is started.
fn new_user() -> Result<Stack> {
    Stack::new().map(listening_apart)
}

fn listening_apart(mut stack: Stack) -> Stack {
    stack.env("RELAY_LISTEN", stack.address(7440).to_string());
    stack
}

/// A user of Codex, and a thread of theirs that nobody has open.
async fn codex_user() -> Result<(Codex, Stack, String)> {
    codex_user_with(Stack::new()?).await
}

async fn codex_user_with(stack: Stack) -> Result<(Codex, Stack, String)> {
    let codex = Codex::start_with(Listen::Unix, &["thread_unload_delay_secs=0"]).await?;
    let mut stack = listening_apart(stack);
    stack.env("CODEX_HOME", codex.home.path()).env("RELAY_CODEX_PROGRAM", codex.home.program());
    let target = closed_thread(&codex).await?;
    Ok((codex, stack, target))
}

async fn closed_thread(codex: &Codex) -> Result<String> {
    let thread = codex.client.thread_with(json!({"sandbox": "danger-full-access"})).await?;
    codex.client.unload(&thread).await?;
    Ok(format!("codex:{thread}"))
}

/// A user of OpenCode, with two sessions in one project, and a carrier for an advisor.
struct OpenCodeUser {
    stack: Stack,
    project: Project,
    targets: [String; 2],
    advisor: std::sync::Arc<TestHost>,
    home: opencode::Home,
}

impl OpenCodeUser {
    async fn new() -> Result<Self> {
        let (home, mut stack) = (opencode::Home::new()?, new_user()?);
        // That one turns plugins off, which a user's OpenCode has on.
        for (name, value) in home.variables().into_iter().filter(|it| it.0 != "OPENCODE_PURE") {
            stack.env(&name, value);
        }
        stack.env("RELAY_OPENCODE_PROGRAM", opencode::program()?);
        let advisor = TestHost::new("test");
        stack.add_carrier("test", advisor.clone()).await?;
        let own = OpenCode {
            server: opencode::Server::start(&home).await?,
            project: Project::new().await?,
        };
        let targets =
            [own.session().await?, own.session().await?].map(|id| format!("opencode:{id}"));
        Ok(Self { stack, project: own.project, targets, advisor, home })
    }
}

/// Starts the exchange `id`, whose text is its id, and holds its turn until the gate is opened.
/// The turn has no answer text yet, and `once` allows whatever resend the rules can allow.
async fn begin(stack: &Stack, model: &Model, binding: &str, id: &str) -> Result<Gate> {
    let gate = Gate::new();
    model.on(id, Reply::new().wait(&gate).answer("Done."));
    stack.json(&["ask", binding, id, "--id", id, "--resend", "once", "--no-wait"]).await?;
    gate.reached().await?;
    Ok(gate)
}

async fn refusal(stack: &Stack, args: &[&str]) -> Result<Value> {
    stack.relay(&[&["--json"], args].concat()).await?.exits(1)?.json()
}

async fn check(stack: &Stack, name: &str) -> Result<Value> {
    let found = stack.relay(&["doctor", "--json"]).await?.json()?;
    let mut checks = found["checks"].as_array().into_iter().flatten();
    checks.find(|check| check["name"] == name).cloned().with_context(|| format!("{found:#}"))
}

fn server_pid(stack: &Stack, host: &str) -> Result<Value> {
    let record = fs::read(stack.home().join("servers").join(host).join("server.json"))?;
    Ok(serde_json::from_slice::<Value>(&record)?["pid"].take())
}

fn standing(exchange: &Value) -> [&Value; 3] {
    ["state", "delivery", "reason"].map(|field| &exchange[field])
}
