//! Whole exchanges through the real Codex.

use std::fs;

use anyhow::Result;
use relay_tests::{
    Run, Service, Stack, codex::Codex, daily::png, gate::Gate, model::Reply, repository, wait_until,
};
use serde_json::json;

use crate::caller::{Caller, Sdk, for_each_sdk, python};

for_each_sdk!(asks_with_an_image_and_wakes_another, watches_and_steers_through_a_crash);

async fn on_codex(bindings: &[&str]) -> Result<(Codex, Stack)> {
    let codex = Codex::start().await?;
    let mut stack = codex.stack()?;
    stack.up().await?;
    for name in bindings {
        stack.bind(name, &format!("codex:{}", codex.client.thread().await?)).await?;
    }
    Ok((codex, stack))
}

async fn asks_with_an_image_and_wakes_another(sdk: Sdk) -> Result<()> {
    const QUESTION: &str = "Grüße 😀\r\n  Is it safe? ";
    let (codex, stack) = on_codex(&["a", "asker"]).await?;
    let (mut caller, image) = (Caller::new(sdk, &stack)?, png(64, 48)?);
    fs::write(stack.dir().join("shot ä.png"), &image)?;
    let before = codex.model.requests().len();
    codex.model.next(Reply::new().answer("Zurück 引用"));
    let trace = "0af7651916cd43dd8448eb211c80319c";
    caller.ok("trace", &[trace], json!({})).await?;
    let options = json!({"id": "x", "attachments": ["shot ä.png"], "replyTo": "asker", "annotations": {"k": "v"}});
    for _ in 0..2 {
        let reply = caller.ok("ask", &["a", QUESTION], options.clone()).await?;
        assert_eq!([&reply["text"], &reply["exchange"]["trace_id"]], ["Zurück 引用", trace]);
    }
    wait_until("the wake-up", async || codex.model.requests().len() == before + 2).await?;
    let [asked, woken] = &codex.model.requests()[before..] else { unreachable!() };
    assert!(asked.user_texts.concat().contains(QUESTION) && asked.images == [image]);
    assert!(woken.prompt().contains("Zurück 引用"));
    assert_eq!(stack.json(&["show", "x"]).await?["annotations"], json!({"k": "v"}));

    let read = caller.ok("read", &["a"], json!({"lastTurns": 1})).await?;
    let last = read["messages"].as_array().unwrap().last().unwrap();
    assert_eq!(
        [&last["role"], &last["text"], &read["activity"]],
        ["assistant", "Zurück 引用", "idle"]
    );
    caller.ok("evidence", &["x"], json!({"save": "kept/x"})).await?;
    let verified = stack.json(&["verify", "kept/x"]).await?;
    assert_eq!(verified["files"].as_array().unwrap().len(), 4);
    caller.end().await
}

async fn watches_and_steers_through_a_crash(sdk: Sdk) -> Result<()> {
    let (codex, mut stack) = on_codex(&["a"]).await?;
    let (mut caller, mut watcher) = (Caller::new(sdk, &stack)?, Caller::new(sdk, &stack)?);
    let [first, second] = [Gate::new(), Gate::new()];
    let reply = Reply::new().stream("One, ").wait(&first).stream("two, ").wait(&second);
    codex.model.on("Count.", reply.answer("three."));
    codex.model.on("Faster.", Reply::new().answer("Ten."));
    caller.ok("start", &["a", "Count."], json!({"id": "x"})).await?;
    watcher.begin("tail", &["x"], json!({})).await?;
    while watcher.next().await?["live"] != "One, " {}
    first.open();
    while watcher.next().await?["live"] != "One, two, " {}

    caller.begin("steer", &["a", "Faster."], json!({"key": "k"})).await?;
    wait_until("the steer to leave", async || {
        let steer = stack.json(&["show", "steer:k"]).await.unwrap_or_default();
        steer["delivery"] == "acknowledged" || steer["delivery"] == "delivered"
    })
    .await?;
    stack.restart(Service::All).await?;
    second.open();
    assert_eq!(caller.next().await?["ok"]["state"], "completed");
    let mut last = watcher.next().await?;
    while last["live"].is_string() {
        last = watcher.next().await?;
    }
    assert_eq!(last, json!({"ok": null}));
    let reply = watcher.ok("wait", &["x"], json!({})).await?;
    assert_eq!(reply["text"], stack.json(&["show", "x"]).await?["remote_assistant_text"]);
    assert!(reply["text"].as_str().unwrap().ends_with("Ten."));
    assert_eq!([codex.model.sends("Count."), codex.model.sends("Faster.")], [1, 1]);
    watcher.end().await
}

#[tokio::test]
async fn a_dbos_step_that_is_killed_after_the_send_sends_once() -> Result<()> {
    let (codex, stack) = on_codex(&["reviewer"]).await?;
    let gate = Gate::new();
    codex.model.on("Is it safe?", Reply::new().wait(&gate).answer("Yes."));
    let mut workflow = python(&stack)?;
    workflow
        .arg(repository().join("clients/examples/dbos_review.py"))
        .args(["pr-42", "Is it safe?"]);
    let mut first = workflow.spawn()?;
    gate.reached().await?;
    first.kill().await?;
    gate.open();

    let second = Run::of(&mut workflow).await?.ok()?;
    assert_eq!(second.stdout, "Yes.\n");
    assert!(second.stderr.contains("Recovering 1 workflow"), "{second:?}");
    assert_eq!(codex.model.sends("Is it safe?"), 1);
    Ok(())
}

#[tokio::test]
async fn python_sends_the_attachments_of_an_iterator() -> Result<()> {
    let ((codex, stack), image) = (on_codex(&["a"]).await?, png(64, 48)?);
    fs::write(stack.dir().join("shot.png"), &image)?;
    let program = "import model_relay, pathlib
model_relay.Client().ask('a', 'Look.', id='x', attachments=pathlib.Path().glob('*.png'))";
    Run::of(python(&stack)?.args(["-c", program])).await?.ok()?;
    assert!(codex.model.requests().last().unwrap().images == [image]);
    Ok(())
}
