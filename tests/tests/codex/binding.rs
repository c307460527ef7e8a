//! `relay bind --here` as a command inside a thread, and the title and folder that it shows.

use anyhow::{Context, Result};
use relay_tests::{codex::Codex, model::Reply, relay_binary, says};
use serde_json::json;

use crate::rig::{text, unconfigured};

/// Relay is not running at first, and has no way to the server that has the thread open.
#[tokio::test]
async fn a_thread_binds_itself_from_a_persons_command_but_not_from_its_sandbox() -> Result<()> {
    let codex = Codex::start().await?;
    let (owner, stack) = (&codex.client, unconfigured(&codex)?);
    let relay = format!(
        "RELAY_HOME='{}' RELAY_LISTEN={} RELAY_CODEX_PROGRAM='{}' '{}'",
        stack.home().display(),
        stack.address(7440),
        codex.home.program().display(),
        relay_binary()?.display()
    );
    let typed = async |thread: &str, args: &str| -> Result<String> {
        let item = owner.shell(thread, &format!("{relay} {args}")).await?;
        let ended = owner.event("item/completed", |it| it["item"]["id"] == item).await?;
        owner.turn_ended(text(&ended["params"]["turnId"])).await?;
        Ok(text(&ended["params"]["item"]["aggregatedOutput"]).to_owned())
    };
    let (thread, _newer) = (owner.thread().await?, owner.thread().await?);
    let (target, folder) = (format!("codex:{thread}"), codex.home.workspace());

    let shown = typed(&thread, "bind reviewer --here --allow-send").await?;
    says(&shown, &format!("Bound reviewer to {target}"));
    says(&shown, "title   Hello.\n");
    says(&shown, &format!("folder  {}\n", folder.display()));
    // The Relay that the command started has outlived it.
    stack.json(&["health"]).await?;
    says(&typed(&thread, "ask reviewer me").await?, "[own_thread]");

    // As when a command of OpenCode's has started Codex.
    let nested = format!("status >/dev/null; OPENCODE_SESSION_ID=ses_outer {relay} bind b --here");
    says(&typed(&thread, &nested).await?, "[several_conversations]");

    codex.model.on("Bind yourself.", Reply::new().run(&format!("{relay} bind own --here")));
    owner.turn(&thread, "Bind yourself.").await?;
    let refusal = codex.model.requests().pop().and_then(|it| it.tool_output);
    let refusal = refusal.context("the command did not run")?;
    says(&refusal, "[sandboxed]");
    says(&refusal, &format!("relay bind own {target}"));

    owner.call("thread/name/set", json!({"threadId": thread, "name": "Parser review"})).await?;
    stack.bind("reviewer", &target).await?;
    let listed = stack.json(&["bindings"]).await?["bindings"].take();
    let shown = json!([listed[0]["title"], listed[0]["folder"], listed[1]]);
    assert_eq!(shown, json!(["Parser review", folder, null]));

    // A person may well bind a thread before saying anything in it.
    let empty = owner.empty_thread(json!({})).await?;
    says(&typed(&empty, "bind new --here").await?, &format!("Bound new to codex:{empty}"));
    Ok(())
}
