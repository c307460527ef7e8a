//! Real Codex as the MCP client, its model scripted to call the tools.

use anyhow::{Context, Result};
use relay_tests::{
    Stack,
    codex::{Codex, Listen},
    gate::Gate,
    model::Reply,
    relay_binary,
};
use serde_json::json;

use crate::says;

const TASK: &str = "Get a second opinion.";
const QUESTION: &str = "Is the patch safe?";

/// Codex with the server in its configuration, and Relay with a thread of it bound as `reviewer`.
async fn set_up(settings: &[&str]) -> Result<(Codex, Stack)> {
    let mut stack = Stack::new()?;
    let ours = [
        format!("command={:?}", relay_binary()?),
        "args=[\"mcp\"]".to_owned(),
        format!("env.RELAY_HOME={:?}", stack.home()),
        // Without these a loaded machine could begin the turn before the tools are listed.
        "required=true".to_owned(),
        "startup_timeout_sec=90".to_owned(),
    ];
    let config = ours.iter().map(String::as_str).chain(settings.iter().copied());
    let config: Vec<_> = config.map(|setting| format!("mcp_servers.relay.{setting}")).collect();
    let config: Vec<_> = config.iter().map(String::as_str).collect();
    let codex = Codex::start_with(Listen::Unix, &config).await?;
    stack.env("RELAY_CODEX_URL", &codex.server.url).up().await?;
    stack.bind("reviewer", &format!("codex:{}", codex.client.thread().await?)).await?;
    Ok((codex, stack))
}

fn ask(reply: Reply, binding: &str, id: &str) -> Reply {
    reply.tool("mcp__relay/relay_ask", json!({ "binding": binding, "id": id, "text": QUESTION }))
}

/// What the tools have returned to the model, in order.
fn outputs(codex: &Codex) -> Vec<String> {
    codex.model.requests().into_iter().filter_map(|request| request.tool_output).collect()
}

#[tokio::test]
async fn codex_consults_a_second_thread_through_a_timeout_and_sends_once() -> Result<()> {
    let (codex, stack) =
        set_up(&["default_tools_approval_mode=\"approve\"", "tool_timeout_sec=6"]).await?;
    let thread = codex.client.thread().await?;
    stack.bind("myself", &format!("codex:{thread}")).await?;

    let (thinking, timed_out) = (Gate::new(), Gate::new());
    codex.model.on(QUESTION, Reply::new().wait(&thinking).answer("Safe to merge."));
    codex.model.on(TASK, ask(Reply::new(), "reviewer", "review-1"));
    codex.model.on(TASK, ask(Reply::new().wait(&timed_out), "reviewer", "review-1"));
    codex.model.on(TASK, ask(Reply::new(), "myself", "review-2"));
    let turn = codex.client.say(&thread, TASK).await?;
    timed_out.reached().await?;
    thinking.reached().await?;
    thinking.open();
    let result = stack.json(&["wait", "review-1"]).await?;
    timed_out.open();
    codex.client.turn_ended(&turn).await?;

    let [first, second, third] = &outputs(&codex).try_into().ok().context("not three calls")?;
    says(first, "timed out");
    says(second, "Safe to merge.");
    says(third, "own_thread");
    assert_eq!(codex.model.sends(QUESTION), 1);
    assert_eq!(result["annotations"]["mcp.thread"], thread);
    stack.json(&["verify", result["receipt_path"].as_str().unwrap()]).await?;
    Ok(())
}

#[tokio::test]
async fn without_the_approval_setting_codex_may_look_but_not_send() -> Result<()> {
    let (codex, stack) = set_up(&[]).await?;
    codex.model.on(TASK, Reply::new().tool("mcp__relay/relay_bindings", json!({})));
    codex.model.on(TASK, ask(Reply::new(), "reviewer", "review-1"));
    let shell = format!("RELAY_HOME={:?} {:?} ask reviewer hi", stack.home(), relay_binary()?);
    codex.model.on(TASK, Reply::new().run(&shell));
    codex.client.turn(&codex.client.thread().await?, TASK).await?;

    let [listed, asked, ran] = &outputs(&codex).try_into().ok().context("not three calls")?;
    says(ran, "[sandboxed]");
    says(listed, "reviewer");
    says(asked, "approval");
    assert_eq!(stack.json(&["list"]).await?["exchanges"], json!([]));
    Ok(())
}
