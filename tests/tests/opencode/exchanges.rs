//! The `relay` program, from a command to OpenCode's model and back.

use std::{fs, time::Duration};

use anyhow::{Context, Result};
use relay_tests::{
    Service, Stack,
    gate::Gate,
    model::Reply,
    opencode::{self, OpenCode, Project},
};
use reqwest::StatusCode;
use serde_json::{Value, json};

/// A running stack, with a new session bound as `worker`.
async fn bound(session: Value) -> Result<(OpenCode, Stack, String)> {
    let opencode = OpenCode::start().await?;
    let (mut stack, session) = (opencode.stack()?, opencode.session_with(session).await?);
    stack.env("RELAY_GRACE_PERIOD", "2s").up().await?;
    stack.bind("worker", &format!("opencode:{session}")).await?;
    Ok((opencode, stack, session))
}

/// Asks under the id `work`, and holds the model in its first step.
async fn begin(stack: &Stack, project: &Project) -> Result<Gate> {
    let gate = Gate::new();
    project.model.on("Work.", Reply::new().wait(&gate).bash("echo ran >> log"));
    stack.json(&["ask", "worker", "Work.", "--id", "work", "--no-wait"]).await?;
    gate.reached().await.map(|()| gate)
}

#[tokio::test]
async fn an_exchange_runs_once_takes_a_steer_and_leaves_a_receipt() -> Result<()> {
    let (opencode, stack, session) = bound(json!({})).await?;
    let gate = begin(&stack, &opencode.project).await?;
    stack.json(&["ask", "worker", "Next.", "--id", "next", "--no-wait"]).await?;
    assert_eq!(
        stack.json(&["steer", "worker", "Left.", "--key", "left"]).await?["delivery"],
        "delivered"
    );
    opencode.model().on("Left.", Reply::new().answer("Went left."));
    gate.open();

    let work = stack.json(&["ask", "worker", "Work.", "--id", "work"]).await?;
    assert_eq!(work["remote_assistant_text"], "Went left.");
    stack.json(&["verify", work["receipt_path"].as_str().context("no receipt")?]).await?;
    assert_eq!(stack.relay(&["wait", "next"]).await?.ok()?.stdout, "You said: Next.");

    let late = stack
        .relay(&["steer", "worker", "Too late.", "--key", "late", "--json"])
        .await?
        .exits(1)?
        .json()?;
    assert_eq!([&late["reason"], &late["delivery"]], ["not_generating", "not_sent"]);
    assert_eq!(opencode.prompts(&session).await?, ["Work.", "Left.", "Next."]);
    assert_eq!(fs::read_to_string(opencode.project.file("log"))?, "ran\n");
    Ok(())
}

#[tokio::test]
async fn a_strangers_prompt_in_the_turn_makes_it_interleaved() -> Result<()> {
    let (opencode, stack, session) = bound(json!({})).await?;
    let gate = begin(&stack, &opencode.project).await?;
    let theirs = json!({"noReply": true, "parts": [{"type": "text", "text": "Theirs."}]});
    opencode.post(&format!("/session/{session}/message"), theirs).await?;
    gate.open();
    assert_eq!(stack.relay(&["wait", "work"]).await?.exits(5)?.stdout, "You said: Theirs.");
    Ok(())
}

#[tokio::test]
async fn a_prompt_that_got_a_204_and_was_never_stored_is_uncertain_and_not_repeated() -> Result<()>
{
    let (_opencode, stack, _) = bound(json!({"agent": "removed"})).await?;
    let lost = stack.relay(&["ask", "worker", "Lost.", "--json"]).await?.exits(4)?.json()?;
    assert_eq!([&lost["reason"], &lost["delivery"]], ["request_not_seen", "acknowledged"]);
    assert_eq!(lost["transport_evidence"]["attempts"].as_array().map(Vec::len), Some(1));
    Ok(())
}

/// Neither the 204 nor the history says anything of a model that has been removed.
#[tokio::test]
async fn a_stored_prompt_that_never_runs_is_uncertain_and_not_repeated() -> Result<()> {
    let (opencode, stack, session) =
        bound(json!({"model": {"providerID": "scripted", "id": "removed"}})).await?;
    stack.relay(&["ask", "worker", "Unheard.", "--id", "unheard"]).await?.exits(4)?;
    let is_idle =
        async || Ok((stack.json(&["read", "worker"]).await?["activity"] == "idle").then_some(()));
    relay_tests::wait_for("the session to count as idle", is_idle).await?;
    for _ in 0..2 {
        let seen = stack.relay(&["inspect", "unheard", "--json"]).await?.json()?;
        assert_eq!([&seen["state"], &seen["reason"]], ["uncertain", "end_unproven"]);
    }
    assert_eq!(opencode.prompts(&session).await?, ["Unheard."]);
    Ok(())
}

#[tokio::test]
async fn the_private_server_is_shared_with_the_loop_and_lasts_until_relay_down() -> Result<()> {
    let (home, project, mut stack) = (opencode::Home::new()?, Project::new().await?, Stack::new()?);
    for (name, value) in home.variables() {
        stack.env(&name, value);
    }
    stack.env("RELAY_OPENCODE_PROGRAM", opencode::program()?);
    let advisor = relay_tests::TestHost::new("test");
    stack.add_carrier("test", advisor.clone()).await?;
    stack.up().await?;
    let target = advisor.conversation();
    advisor.say(&target, "What now?");
    advisor.finish(&target, "Show your environment.");
    stack.bind("advisor", &target).await?;

    let gate = Gate::new();
    project.model.next(Reply::new().bash("env > env"));
    project.model.next(Reply::new().wait(&gate).bash("true"));
    let command = ["loop", "advisor", "--dir", project.dir(), "--max-rounds", "1"];
    let mut first = stack.command(&command).spawn()?;
    gate.reached().await?;
    let record = fs::read(stack.home().join("servers/opencode/server.json"))?;
    let record: Value = serde_json::from_slice(&record)?;
    let [address, secret] = ["address", "secret"].map(|key| record[key].as_str().unwrap());
    let environment = fs::read_to_string(project.file("env"))?;
    assert!(environment.contains(secret) && !environment.contains("RELAY_"));
    let http = opencode::http()?;
    let health = || http.get(format!("{address}/global/health")).timeout(Duration::from_secs(60));
    assert_eq!(health().send().await?.status(), StatusCode::UNAUTHORIZED);

    // The turn outlives everything of Relay's.
    first.kill().await?;
    stack.restart(Service::All).await?;
    project.model.next(Reply::new().answer(&format!("It holds {secret}.")));
    gate.open();
    stack.json(&command).await?;
    assert_eq!(advisor.sent(), ["It holds [REDACTED:relay_token]."]);
    assert_eq!(project.model.sends("Show your environment."), 1);

    stack.kill(Service::All)?;
    assert_eq!(stack.json(&["down"]).await?["host_servers"], json!(["opencode"]));
    assert!(health().send().await.is_err_and(|error| error.is_connect()));
    Ok(())
}

#[tokio::test]
async fn a_missing_program_and_an_old_version_are_named() -> Result<()> {
    let mut stack = Stack::new()?;
    let refusal = async |stack: &mut Stack| {
        stack.up().await?;
        let run = stack.relay(&["bind", "worker", "opencode:ses_a1"]).await?.exits(1)?;
        stack.kill(Service::All).map(|()| run.stderr)
    };
    stack.env("RELAY_OPENCODE_PROGRAM", "./missing");
    assert!(refusal(&mut stack).await?.contains("npm install -g opencode-ai"));

    let listener = tokio::net::TcpListener::bind(stack.address(7470)).await?;
    let old = axum::Router::new().fallback(axum::Json(json!({"version": "1.17.18"})));
    tokio::spawn(axum::serve(listener, old).into_future());
    let url = format!("http://{}", stack.address(7470));
    stack.env("RELAY_OPENCODE_URL", url);
    assert!(refusal(&mut stack).await?.contains("OpenCode 1.17.18 can answer one prompt twice"));
    Ok(())
}
