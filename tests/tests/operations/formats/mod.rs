//! Homes made by earlier releases, in `tests/fixtures`. A committed one is never made again.
//!
//! The loop's fixture needs a worker, so it is in `opencode/worker_loop/formats.rs`.

mod archive;
mod drafts;
mod postgres;

use std::path::Path;

use anyhow::{Context, Result};
use relay_tests::{Bound, Service, Stack, TestHost, wait_until};
use serde_json::{Value, json};

use crate::support::text;

const TARGET: &str = "test:fixture";
const GREETING: &str = "Grüße\r\n\t😀 ";

async fn begin(stack: Stack) -> Result<Bound> {
    let mut rig = Bound { stack, host: TestHost::new("test"), target: TARGET.into() };
    rig.host.create(TARGET);
    rig.stack.add_carrier("test", rig.host.clone()).await?;
    Ok(rig)
}

/// Stores one of everything and backs it up, with a send under way. Returns the facts.
///
/// `more` runs after the prune and before the send.
async fn fill(rig: &Bound, more: impl AsyncFnOnce(&Bound) -> Result<()>) -> Result<Value> {
    let (stack, host, other) = (&rig.stack, &rig.host, rig.host.conversation());
    stack.bind("b", &other).await?;
    stack.json(&["ask", "b", "pruned", "--id", "pruned"]).await?;
    stack.json(&["prune", "--older-than", "0s"]).await?;
    let secret = rig.caller("ci", &["--send", "b"]).await?;
    let ask = ["ask", "b", GREETING, "--id", "done", "--annotate", "step=1"];
    let done = rig.run_as(&secret, &ask).await?.ok()?.json()?;
    host.say(&other, "someone else's work");
    stack.json(&["steer", "b", "left", "--key", "k"]).await?;
    stack.json(&["ask", "b", "cancelled", "--id", "cancelled", "--no-wait"]).await?;
    stack.json(&["cancel", "cancelled"]).await?;
    stack.json(&["checkpoints", "start", "b", "--text", "Where are you?"]).await?;
    stack.json(&["checkpoints", "stop", "b"]).await?;
    more(rig).await?;

    host.reply_manually();
    host.set(|switches| switches.stall_after_send = true);
    for id in ["open", "queued"] {
        stack.json(&["ask", "a", id, "--id", id, "--send-by", "500000h", "--no-wait"]).await?;
    }
    wait_until("the send", async || host.sent().contains(&"open".into())).await?;
    stack.json(&["backup", "home/backup"]).await?;
    let attempt = host.sends().pop().context("no send")?.attempt_id;
    Ok(json!({"secret": secret, "receipt": done["receipt_sha256"], "attempt": attempt}))
}

/// Lets the send of [`fill`] end in the journal, once no coordinator is left to hear of it.
async fn stop_carrier(rig: &mut Bound) -> Result<()> {
    rig.host.set(|switches| switches.stall_after_send = false);
    rig.stack.carrier("test")?.stop().await
}

/// Packs a home as a crash in mid-send leaves it.
async fn make(fixture: &Path) -> Result<()> {
    let mut rig = begin(Stack::on_redb()?).await?.launch().await?;
    let facts = fill(&rig, async |_| Ok(())).await?;
    rig.stack.kill(Service::All)?;
    stop_carrier(&mut rig).await?;
    let kept = ["store.redb", "journals/test.redb", "evidence", "backup"];
    archive::pack(fixture, &rig.home(), &kept, &facts)
}

/// Starts on what [`fill`] left, and sees its two unfinished exchanges to their end.
async fn carry_on(stack: Stack, facts: &Value) -> Result<Bound> {
    let mut rig = begin(stack).await?;
    rig.host.say(TARGET, "open");
    let attempt = text(&facts["attempt"])?;
    rig.host.edit(TARGET, |turns| turns[0].messages[0].client_id = attempt.into());
    rig.host.finish(TARGET, "found");
    rig.stack.up().await?;

    // Only the journal has this attempt's outcome.
    let open = rig.reaches("open", "remote_assistant_text", "found").await?;
    assert_eq!(open["transport_evidence"]["attempts"][0]["outcome"], "acknowledged");
    rig.reaches("queued", "remote_assistant_text", "re: queued").await?;
    Ok(rig)
}

async fn check(fixture: &Path) -> Result<()> {
    let stack = Stack::new()?;
    let facts = archive::unpack(fixture, &stack.home())?;
    if stack.database().is_some() {
        assert_eq!(stack.json(&["store", "migrate"]).await?["unfinished"], 2);
    }
    let mut rig = carry_on(stack, &facts).await?;
    check_finished(&rig, &facts, 5).await?;

    rig.stack.kill(Service::All)?;
    rig.stack.lose_home_and_store()?;
    assert_eq!(rig.stack.json(&["restore", "home/backup"]).await?["unfinished"], 2);
    rig.stack.up().await?;
    check_finished(&rig, &facts, 5).await?;
    assert_eq!(rig.host.sent(), ["queued"]);
    Ok(())
}

/// `exchanges` is how many the store has, without the pruned one.
async fn check_finished(stack: &Stack, facts: &Value, exchanges: u32) -> Result<()> {
    let secret = text(&facts["secret"])?;
    let done = stack.run_as(secret, &["ask", "b", GREETING, "--id", "done"]).await?.ok()?.json()?;
    assert_eq!(done["remote_assistant_text"], format!("re: {GREETING}"));
    assert_eq!(done["receipt_sha256"], facts["receipt"]);
    stack.json(&["verify", text(&done["receipt_path"])?]).await?;
    let labelled = stack.run_as(secret, &["list", "--annotation", "step=1"]).await?.json()?;
    assert_eq!(labelled["exchanges"][0]["exchange_id"], "done");
    assert_eq!(stack.refusal(secret, &["read", "a"]).await?, "permission_denied");

    assert_eq!(stack.json(&["show", "pruned"]).await?["pruned"], true);
    assert_eq!(stack.json(&["show", "steer:k"]).await?["reason"], "steer_seen");
    assert_eq!(stack.json(&["show", "cancelled"]).await?["delivery"], "not_sent");
    assert_eq!(stack.json(&["checkpoints", "show", "b"]).await?["state"], "ended");
    assert_eq!(stack.json(&["verify", "--all"]).await?["checked"], exchanges);
    Ok(())
}

#[tokio::test]
async fn every_committed_home_opens_and_carries_on() -> Result<()> {
    for fixture in archive::committed("")? {
        check(&fixture).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_home_made_now_can_serve_as_the_next_fixture() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let fixture = archive::destination("", scratch.path())?;
    make(&fixture).await?;
    check(&fixture).await
}
