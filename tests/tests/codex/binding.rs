//! `relay bind --here` as a command inside a thread, and the title and folder that it shows.

use anyhow::{Context, Result};
use relay_tests::{
    codex::Codex,
    model::{Model, Reply},
    relay_binary, says,
};
use serde_json::json;

use crate::rig::{reply, text};

#[tokio::test]
async fn a_thread_binds_itself_from_a_persons_command_but_not_from_its_sandbox() -> Result<()> {
    let codex = Codex::start().await?;
    let (owner, mut stack) = (&codex.client, codex.stack()?);
    stack.up().await?;
    let relay = format!("RELAY_HOME='{}' '{}'", stack.home().display(), relay_binary()?.display());
    let bind = format!("{relay} bind reviewer --here --allow-send");
    let typed = async |thread: &str, command: &str| -> Result<String> {
        let item = owner.shell(thread, command).await?;
        let ended = owner.event("item/completed", |it| it["item"]["id"] == item).await?;
        owner.turn_ended(text(&ended["params"]["turnId"])).await?;
        Ok(text(&ended["params"]["item"]["aggregatedOutput"]).to_owned())
    };
    let (thread, newer) = (owner.thread().await?, owner.thread().await?);
    let (target, folder) = (format!("codex:{thread}"), codex.home.workspace());

    codex.model.on("Bind yourself.", Reply::new().run(&bind));
    owner.turn(&thread, "Bind yourself.").await?;
    let refusal = codex.model.requests().pop().and_then(|it| it.tool_output);
    let refusal = refusal.context("the command did not run")?;
    says(&refusal, "[sandboxed]");
    says(&refusal, &format!("relay bind reviewer {target}"));
    assert_eq!(stack.json(&["bindings"]).await?, json!({"bindings": []}));

    let shown = typed(&thread, &bind).await?;
    says(&shown, &format!("Bound reviewer to {target}"));
    says(&shown, "title   Hello.\n");
    says(&shown, &format!("folder  {}\n", folder.display()));
    says(&typed(&thread, &format!("{relay} ask reviewer me")).await?, "[own_thread]");
    assert_eq!(reply(&stack.json(&["ask", "reviewer", "Ready?"]).await?), Model::echo("Ready?"));
    assert_eq!(owner.history(&newer).await?, [["Hello."]]);

    owner.call("thread/name/set", json!({"threadId": thread, "name": "Parser review"})).await?;
    stack.bind("reviewer", &target).await?;
    let listed = stack.json(&["bindings"]).await?["bindings"][0].take();
    assert_eq!([&listed["title"], &listed["folder"]], [&json!("Parser review"), &json!(folder)]);

    // A person may well bind a thread before saying anything in it.
    let empty = owner.empty_thread(json!({})).await?;
    let shown = typed(&empty, &format!("{relay} bind new --here")).await?;
    says(&shown, &format!("Bound new to codex:{empty}"));
    Ok(())
}
