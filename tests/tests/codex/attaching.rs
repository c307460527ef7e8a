//! The three ways of reaching Codex, and who holds a thread's lock meanwhile.

use anyhow::Result;
use relay_tests::{
    Service, Stack,
    codex::{Codex, Listen, Server},
    gate::Gate,
    model::Reply,
};
use serde_json::json;

use crate::rig::*;

/// Asks, and returns what was read back on letting go, which names the server.
async fn ask(stack: &Stack, thread: &str, prompt: &str) -> Result<String> {
    let result = stack.json(&["ask", thread, prompt]).await?;
    assert_eq!(result["cleanup_evidence"][0]["released"], true, "{result:#}");
    Ok(text(&result["cleanup_evidence"][0]["proof"]).to_owned())
}

#[tokio::test]
async fn a_server_with_a_token_is_reached_only_with_it() -> Result<()> {
    let codex = Codex::start_with(Listen::WebSocketWithToken, &[]).await?;
    let thread = codex.client.thread().await?;
    let mut stack = codex.stack()?;
    stack.up().await?;
    let refusal = exits(&stack, 1, &["bind", "a", &format!("codex:{thread}")]).await?;
    assert_eq!(refusal["reason"], "denied");
    assert!(text(&refusal["detail"]).contains("RELAY_CODEX_TOKEN"), "{refusal}");

    let token = codex.server.token.clone().unwrap_or_default();
    stack.env("RELAY_CODEX_TOKEN", &token).restart(Service::All).await?;
    let thread = bind(&stack, thread).await?;
    assert!(ask(&stack, &thread, "Hi.").await?.contains("RELAY_CODEX_URL"));
    assert!(!stack.log(Service::All).contains(&token));
    Ok(())
}

#[tokio::test]
async fn the_shared_daemon_is_joined_whenever_it_runs_and_never_stopped() -> Result<()> {
    let codex = Codex::start_with(Listen::Unix, &[UNLOAD_AT_ONCE]).await?;
    let mut stack = unconfigured(&codex)?;
    stack.up().await?;
    let thread = closed_thread(&codex, &stack, json!({})).await?;
    assert!(ask(&stack, &thread, "Before.").await?.contains("private"));

    let mut daemon = Server::start(&codex.home, Listen::AsDaemon, &[]).await?;
    let person = daemon.client().await?;
    person.resume(&thread).await?;
    assert!(ask(&stack, &thread, "Live.").await?.contains("shared daemon"));
    person.event("item/agentMessage/delta", |event| event["delta"] == "You said: Live.").await?;

    assert_eq!(stack.json(&["down"]).await?["host_servers"], json!(["codex"]));
    assert_eq!(person.status(&thread).await?, "idle");
    stack.restart(Service::All).await?;
    assert!(ask(&stack, &thread, "Again.").await?.contains("shared daemon"));

    daemon.kill().await?;
    assert!(ask(&stack, &thread, "After.").await?.contains("private"));
    assert!(daemon.client().await.is_err());
    Ok(())
}

#[tokio::test]
async fn the_private_server_outlives_a_carrier_crash_and_ends_on_down() -> Result<()> {
    let codex = Codex::start_with(Listen::Unix, &[UNLOAD_AT_ONCE]).await?;
    let mut stack = unconfigured(&codex)?;
    serve_apart(&mut stack).await?;
    let thread = closed_thread(&codex, &stack, json!({})).await?;
    let gate = Gate::new();
    codex.model.on("Go.", Reply::new().stream("Sur").wait(&gate).answer("vived."));
    stack.json(&["ask", &thread, "Go.", "--id", "a", "--no-wait"]).await?;
    gate.reached().await?;
    stack.restart(Service::Native).await?;
    gate.open();
    assert_eq!(reply(&stack.json(&["wait", "a", "--until-final"]).await?), "Survived.");
    assert_eq!(codex.model.sends("Go."), 1);

    join_private_server(&codex, &stack).await?;
    assert_eq!(stack.json(&["down"]).await?["host_servers"], json!(["codex"]));
    assert!(join_private_server(&codex, &stack).await.is_err());
    Ok(())
}

#[tokio::test]
async fn a_thread_is_locked_only_while_it_is_asked_and_keeps_its_sandbox() -> Result<()> {
    // The home's own configuration, which the private server gets, says read-only.
    let codex = Codex::start_with(Listen::Unix, &[UNLOAD_AT_ONCE]).await?;
    let mut stack = unconfigured(&codex)?;
    stack.up().await?;
    let thread = codex.client.thread_with(json!({"sandbox": "workspace-write"})).await?;
    let thread = bind(&stack, thread).await?;
    assert_eq!(stack.json(&["read", &thread]).await?["messages"][0]["text"], "Hello.");

    let refusal = exits(&stack, 1, &["ask", &thread, "Too soon."]).await?;
    assert_eq!(standing(&refusal), ["failed", "not_sent", "owned_elsewhere"]);
    assert!(text(&refusal["remedy"]).contains("Close it there"), "{refusal}");
    assert_eq!(codex.model.sends("Too soon."), 0);

    let sandbox = codex.client.resume(&thread).await?["sandbox"].take();
    codex.client.unload(&thread).await?;
    stack.json(&["read", &thread]).await?;
    assert_eq!(join_private_server(&codex, &stack).await?.status(&thread).await?, "notLoaded");

    let gate = Gate::new();
    codex.model.on("Now.", Reply::new().wait(&gate).answer("Done."));
    let inspect = async {
        gate.reached().await?;
        let witness = join_private_server(&codex, &stack).await?;
        assert_eq!(witness.resume(&thread).await?["sandbox"], sandbox);
        witness.call("thread/unsubscribe", json!({"threadId": thread})).await?;
        assert!(codex.client.resume(&thread).await.is_err());
        gate.open();
        anyhow::Ok(())
    };
    let (proof, ()) = tokio::try_join!(ask(&stack, &thread, "Now."), inspect)?;
    assert!(proof.contains("its lock free"), "{proof}");
    codex.client.resume(&thread).await.map(drop)
}

#[tokio::test]
async fn a_codex_that_cannot_be_reached_is_named_with_the_fix() -> Result<()> {
    let target = format!("codex:{}", uuid::Uuid::now_v7());
    for (variable, value, fix) in [
        ("RELAY_CODEX_PROGRAM", "no-such-codex", "Install Codex"),
        ("RELAY_CODEX_PROGRAM", "false", "servers/codex/log"),
        ("RELAY_CODEX_URL", "unix://no-such-socket", "codex app-server --listen"),
    ] {
        let mut stack = Stack::new()?;
        stack.env(variable, value).up().await?;
        let refusal = exits(&stack, 1, &["bind", "a", &target]).await?;
        assert_eq!(refusal["reason"], "carrier_unavailable");
        assert!(text(&refusal["detail"]).contains(fix), "{refusal}");
    }
    Ok(())
}
