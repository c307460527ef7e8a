//! Real Claude Code and real Codex, each asking the other through `relay mcp`.

use anyhow::{Context, Result};
use relay_tests::{
    Run,
    codex::{Codex, Listen},
    model::{Model, Reply},
    relay_binary, says, wait_until,
};
use serde_json::json;

use crate::rig::*;

const TASK: &str = "Get a second opinion.";

pub fn outputs(model: &Model) -> Vec<String> {
    model.requests().into_iter().filter_map(|request| request.tool_output).collect()
}

/// Adds `relay mcp` to Claude Code, and starts a Codex that has it too.
pub async fn give_both_the_tools(rig: &mut Rig) -> Result<Codex> {
    let (relay, home) = (relay_binary()?, rig.stack.home());
    let config = [
        format!("command={relay:?}"),
        "args=[\"mcp\"]".to_owned(),
        format!("env.RELAY_HOME={home:?}"),
        "required=true".to_owned(),
        "startup_timeout_sec=90".to_owned(),
        "default_tools_approval_mode=\"approve\"".to_owned(),
    ];
    let config = config.map(|setting| format!("mcp_servers.relay.{setting}"));
    let codex = Codex::start_with(Listen::Unix, &config.each_ref().map(String::as_str)).await?;
    rig.stack.env("RELAY_CODEX_URL", &codex.server.url);

    let mut add = rig.claude.command();
    add.args(["mcp", "add", "relay", "--env", &format!("RELAY_HOME={}", home.display()), "--"]);
    Run::of(add.arg(relay).arg("mcp")).await?.ok()?;
    rig.claude.configure(json!({"permissions": {"allow": ["mcp__relay"]}}))?;
    Ok(codex)
}

#[tokio::test]
async fn each_consults_the_other_and_neither_itself() -> Result<()> {
    let mut rig = Rig::new().await?;
    let codex = give_both_the_tools(&mut rig).await?;
    rig.stack.up().await?;
    let thread = codex.client.thread().await?;
    rig.stack.bind("codex", &format!("codex:{thread}")).await?;
    let session = rig.closed(&[]).await?;
    let ask = |binding: &str, id: &str| json!({"binding": binding, "id": id, "text": id});

    // The turn is a relayed one itself, so it also shows that a resume keeps the session's servers.
    codex.model.on("for-codex", Reply::new().answer("Codex agrees."));
    rig.model.on(TASK, Reply::new().tool("mcp__relay__relay_ask", ask("codex", "for-codex")));
    rig.model.on(TASK, Reply::new().tool("mcp__relay__relay_ask", ask(&session, "for-myself")));
    rig.stack.json(&["ask", &session, TASK]).await?;
    let [consulted, own] = &outputs(&rig.model).try_into().ok().context("not two calls")?;
    says(consulted, "Codex agrees.");
    says(own, "own_thread");
    assert_eq!(codex.model.sends("for-codex"), 1);
    assert_eq!(rig.finished("for-codex").await?["annotations"]["mcp.thread"], session);

    rig.model.on("for-claude", Reply::new().answer("Claude agrees."));
    codex.model.on(TASK, Reply::new().tool("mcp__relay/relay_ask", ask(&session, "for-claude")));
    codex.client.turn(&thread, TASK).await?;
    says(&outputs(&codex.model).concat(), "Claude agrees.");
    assert_eq!(rig.copies(&session, "for-claude")?, [1, 1]);

    // The server outlives `/clear`, after which the old session is another's and the new one its own.
    let terminal = rig.claude.resume(&session).await?;
    rig.model.on(
        "Is it there?",
        Reply::new().tool("ToolSearch", json!({"query": "select:mcp__relay__relay_ask"})),
    );
    terminal.enter("Is it there?").await?;
    wait_until("the search", async || outputs(&rig.model).len() == 3).await?;
    terminal.enter("/clear").await?;
    let new = rig.successor(&session).await?;
    rig.bind(&new, &[]).await?;
    rig.model.on("Go.", Reply::new().tool("mcp__relay__relay_ask", ask(&new, "for-the-new")));
    rig.model.on("Go.", Reply::new().tool("mcp__relay__relay_ask", ask(&session, "for-the-old")));
    terminal.enter("Go.").await?;
    wait_until("both calls", async || outputs(&rig.model).len() == 5).await?;
    says(&outputs(&rig.model)[3], "own_thread");
    says(&outputs(&rig.model)[4], "You said: for-the-old");
    Ok(())
}
