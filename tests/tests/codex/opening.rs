//! `relay attach`: Codex's own interface, on each kind of server that Relay uses.

use anyhow::Result;
use relay_tests::{
    Stack,
    codex::{Codex, Listen},
    model::{Model, Reply},
    screen::Screen,
};
use serde_json::json;

use crate::rig::*;

/// A relayed turn stops at an approval, and a person who attaches only then gives it.
async fn approves_and_watches(codex: &Codex, stack: &Stack) -> Result<()> {
    let thread = closed_thread(codex, stack, json!({"approvalPolicy": "on-request"})).await?;
    codex.model.on("Work.", Reply::new().ask_approval());
    codex.model.on("Work.", Reply::new().answer("It ran."));
    stack.json(&["ask", &thread, "Work.", "--id", "work", "--no-wait"]).await?;
    let paused = stack.reaches("work", "reason", "paused").await?;
    assert!(text(&paused["remedy"]).contains(&format!("`relay attach {thread}`")), "{paused:#}");

    let behind =
        stack.relay(&["ask", &thread, "Behind.", "--id", "behind", "--timeout", "5s"]).await?;
    relay_tests::says(&behind.exits(3)?.stderr, &format!("`relay attach {thread}`"));
    stack.json(&["cancel", "behind"]).await?;
    let steer = exits(stack, 1, &["steer", &thread, "Left.", "--key", "k"]).await?;
    relay_tests::says(&steer["detail"], "waits for a person");

    let mut command = stack.command(&["attach", &thread]);
    command.env_remove("RELAY_CODEX_URL");
    let screen = Screen::start(command)?;
    screen.shows("Yes, proceed").await?;
    // The prompt can be on the screen before Codex takes keys, so the person presses until it goes.
    let is_taken = |shown: &str| !shown.contains("Yes, proceed") || screen.press("y").is_err();
    screen.until("the approval is taken", is_taken).await?;
    screen.shows("It ran.").await?;
    let approved = stack.json(&["wait", "work"]).await?;
    assert_eq!((reply(&approved), &approved["missing_proof"]), ("It ran.", &json!([])));
    let watched = stack.json(&["ask", &thread, "Watch this."]).await?;
    assert_eq!(watched["cleanup_evidence"][0]["released"], true, "{watched:#}");
    screen.shows(&Model::echo("Watch this.")).await?;
    assert_eq!(codex.model.sends("Work."), 1);
    Ok(())
}

#[tokio::test]
async fn attach_shows_a_waiting_approval_on_the_private_server() -> Result<()> {
    let codex = Codex::start_with(Listen::Unix, &[UNLOAD_AT_ONCE]).await?;
    approves_and_watches(&codex, &unconfigured(&codex)?).await
}

#[tokio::test]
async fn attach_shows_a_waiting_approval_on_the_shared_daemon() -> Result<()> {
    let codex = Codex::start_with(Listen::AsDaemon, &[UNLOAD_AT_ONCE]).await?;
    let stack = unconfigured(&codex)?;
    approves_and_watches(&codex, &stack).await?;
    let report = stack.relay(&["doctor"]).await?.stdout;
    assert!(report.contains("runs its shared daemon") && !report.contains("warning"), "{report}");
    assert!(!stack.home().join("servers/codex").exists(), "a private server was started");
    Ok(())
}

#[tokio::test]
async fn attach_shows_a_waiting_approval_on_a_server_with_a_token() -> Result<()> {
    let codex = Codex::start_with(Listen::WebSocketWithToken, &[UNLOAD_AT_ONCE]).await?;
    let mut stack = unconfigured(&codex)?;
    stack.env("RELAY_CODEX_URL", &codex.server.url);
    stack.env("RELAY_CODEX_TOKEN", codex.server.token.clone().unwrap_or_default());
    approves_and_watches(&codex, &stack).await
}
