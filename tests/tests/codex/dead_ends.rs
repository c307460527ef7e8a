//! States of Codex in which an exchange could wait for ever.

use std::{fs, io::Write, time::SystemTime};

use anyhow::Result;
use relay_tests::{
    Service,
    codex::{Codex, Listen},
    gate::Gate,
    model::{Model, Reply},
    wait_until,
};
use serde_json::{Value, json};

use crate::rig::*;

fn with_a_clients_tool() -> Value {
    let tool = json!({"type": "function", "name": "look", "description": "", "inputSchema": {}});
    json!({"dynamicTools": [tool]})
}

#[tokio::test]
async fn the_private_server_fails_a_clients_tool_and_takes_a_compressed_thread() -> Result<()> {
    let codex = Codex::start_with(Listen::Unix, &[UNLOAD_AT_ONCE]).await?;
    let stack = unconfigured(&codex)?;
    let thread = closed_thread(&codex, &stack, with_a_clients_tool()).await?;
    // Codex compresses only what has long been left alone.
    let plain = codex.home.rollout(&thread)?;
    fs::File::open(&plain)?.set_modified(SystemTime::UNIX_EPOCH)?;
    codex.client.call("rollout/compress", Value::Null).await?;
    wait_until("the rollout is compressed", async || !plain.exists()).await?;

    codex.model.on("Look.", Reply::new().tool("look", json!({})));
    let result = stack.json(&["ask", &thread, "Look."]).await?;
    assert_eq!((standing(&result), reply(&result)), (COMPLETED, "You said: Look."));
    let told = codex.model.requests().pop().and_then(|last| last.tool_output).unwrap_or_default();
    assert!(told.contains("This tool is not available"), "{told}");
    Ok(())
}

#[tokio::test]
async fn on_a_shared_server_a_clients_tool_is_left_to_that_client() -> Result<()> {
    let rig = Rig::start().await?;
    let thread = bind(&rig.stack, rig.owner().thread_with(with_a_clients_tool()).await?).await?;
    rig.model.on("Look.", Reply::new().tool("look", json!({})));
    rig.begin(&thread, "a", "Look.").await?;
    pending_prompt(&rig.stack, "a", "`look`").await?;

    let call = rig.owner().event("item/tool/call", |_| true).await?;
    let result = json!({"success": true, "contentItems": [{"type": "inputText", "text": "Seen."}]});
    rig.owner().send(json!({"id": call["id"], "result": result})).await?;
    assert_eq!(standing(&rig.settled("a").await?), COMPLETED);
    assert_eq!(rig.model.requests().pop().and_then(|last| last.tool_output), Some("Seen.".into()));
    Ok(())
}

#[tokio::test]
async fn a_request_waits_out_a_server_that_is_draining() -> Result<()> {
    let mut rig = Rig::start().await?;
    let (busy, thread) = (rig.thread().await?, rig.thread().await?);
    let (keeps_it_up, _) = rig.occupy(&busy, "Mine.").await?;
    let send = rig.tap.hold_call("turn/start");
    rig.begin(&thread, "a", "Go.").await?;
    send.reached().await?;
    rig.codex.server.drain()?;
    wait_until("Codex drains", async || rig.owner().resume(&thread).await.is_err()).await?;
    let resumes = rig.tap.count("thread/resume");
    send.open();
    let tried_often = async || rig.tap.count("thread/resume") > resumes + 5;
    wait_until("Relay has looked several times", tried_often).await?;
    let waiting = rig.stack.reaches("a", "reason", "carrier_unavailable").await?;
    assert!(text(&waiting["detail"]).contains("draining"), "{waiting:#}");

    keeps_it_up.open();
    rig.codex.restart().await?;
    let result = rig.finished("a").await?;
    assert_eq!((standing(&result), attempts(&result).len()), (COMPLETED, 2));
    assert_eq!(rig.codex.home.inputs(&thread)?, [["Hello."], ["Go."]]);
    Ok(())
}

#[tokio::test]
async fn a_private_server_whose_socket_was_deleted_is_replaced_once_its_turn_has_ended()
-> Result<()> {
    let codex = Codex::start_with(Listen::Unix, &[UNLOAD_AT_ONCE]).await?;
    let mut stack = unconfigured(&codex)?;
    serve_apart(&mut stack).await?;
    let thread = closed_thread(&codex, &stack, json!({})).await?;
    let gate = Gate::new();
    codex.model.on("Go.", Reply::new().wait(&gate).answer("Survived."));
    stack.json(&["ask", &thread, "Go.", "--id", "a", "--no-wait"]).await?;
    gate.reached().await?;
    fs::remove_file(stack.home().join("servers/codex/socket").canonicalize()?)?;
    stack.restart(Service::Native).await?;
    let refusal = exits(&stack, 1, &["read", &thread]).await?;
    assert!(text(&refusal["detail"]).contains("was deleted"), "{refusal}");

    gate.open();
    assert_eq!(reply(&stack.json(&["wait", "a", "--until-final"]).await?), "Survived.");
    assert_eq!(reply(&stack.json(&["ask", &thread, "Next."]).await?), Model::echo("Next."));
    assert_eq!(codex.home.inputs(&thread)?, [["Hello."], ["Go."], ["Next."]]);
    Ok(())
}

#[tokio::test]
async fn a_thread_that_cannot_load_fails_unsent_with_the_cause() -> Result<()> {
    let rig = Rig::new(&[UNLOAD_AT_ONCE]).await?.up().await?;
    let (thread, other) = (rig.thread().await?, rig.thread().await?);
    rig.owner().unload(&thread).await?;
    let config = rig.codex.home.path().join("config.toml");
    let sound = fs::read(&config)?;
    let silent = "[mcp_servers.silent]\ncommand = 'sh'\nargs = ['-c', 'cat >/dev/null']\n\
                  required = true\nstartup_timeout_sec = 2";
    for (id, addition, cause, tries) in [
        ("a", silent, "required MCP servers failed to initialize: silent", 1),
        ("b", "token = a-secret", "failed to load configuration", 2),
    ] {
        writeln!(fs::File::options().append(true).open(&config)?, "{addition}")?;
        let before = rig.tap.count("thread/resume");
        let result = rig.exits(1, &["ask", &thread, "Go.", "--id", id]).await?;
        assert_eq!(standing(&result), ["failed", "not_sent", "load_failed"]);
        let detail = text(&result["detail"]);
        assert!(detail.contains(cause) && !detail.contains("a-secret"), "{detail}");
        assert_eq!(rig.tap.count("thread/resume") - before, tries);
        fs::write(&config, &sound)?;
    }
    for thread in [other, thread] {
        assert_eq!(standing(&rig.stack.json(&["ask", &thread, "Go."]).await?), COMPLETED);
        assert_eq!(rig.codex.home.inputs(&thread)?, [["Hello."], ["Go."]]);
    }
    Ok(())
}

/// Codex 0.169.0 itself loads nothing else while one load hangs, so this holds only for later ones.
#[tokio::test]
async fn a_thread_whose_load_hangs_holds_up_no_other() -> Result<()> {
    let rig = Rig::new(&[UNLOAD_AT_ONCE]).await?.up().await?;
    let (stuck, other) = (rig.thread().await?, rig.thread().await?);
    rig.owner().unload(&stuck).await?;
    rig.owner().unload(&other).await?;
    let config = rig.codex.home.path().join("config.toml");
    let sound = fs::read_to_string(&config)?;
    let silent = "[mcp_servers.silent]\ncommand = 'sh'\nrequired = true\nstartup_timeout_sec = 600\n\
                  args = ['-c', 'touch begun; cat >/dev/null']";
    fs::write(&config, format!("{sound}\n{silent}"))?;
    rig.begin(&stuck, "a", "Go.").await?;
    let begun = rig.codex.home.workspace().join("begun");
    wait_until("the load has begun", async || begun.exists()).await?;
    fs::write(&config, sound)?;

    assert_eq!(standing(&rig.stack.json(&["ask", &other, "Other."]).await?), COMPLETED);
    assert_eq!(rig.stack.json(&["show", "a"]).await?["state"], "queued");
    Ok(())
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_turn_that_ended_on_a_full_disk_is_neither_generating_nor_crashed() -> Result<()> {
    let rig = Rig::new(&[]).await?.impatient().up().await?;
    let thread = rig.thread().await?;
    let gate = rig.stall("Go.");
    rig.begin(&thread, "a", "Go.").await?;
    gate.reached().await?;
    rig.stack.reaches("a", "state", "awaiting").await?;
    rig.codex.server.set_disk_full(true)?;
    gate.open();
    rig.stack.reaches("a", "reason", "end_unproven").await?;
    // A new connection has not heard the turn end, and finds what a crash would have left.
    rig.tap.cut();
    for _ in 0..3 {
        rig.stack.relay(&["inspect", "a"]).await?;
    }
    rig.stack.reaches("a", "reason", "end_unproven").await?;
    let names_the_disk = async || {
        let shown = rig.stack.json(&["show", "a"]).await;
        shown.is_ok_and(|it| it["missing_proof"].to_string().contains("disk may be full"))
    };
    wait_until("the exchange names the likely cause", names_the_disk).await?;

    rig.codex.server.set_disk_full(false)?;
    let result = rig.finished("a").await?;
    assert_eq!((standing(&result), reply(&result)), (COMPLETED, "Done."));
    assert_eq!(result["missing_proof"], json!([]));
    assert_eq!(rig.codex.home.inputs(&thread)?, [["Hello."], ["Go."]]);
    Ok(())
}
