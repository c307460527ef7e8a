//! Homes made by earlier releases, in `tests/fixtures`. A committed one is never made again.

use std::{
    env,
    fs::{self, File},
    io::Write,
    path::Path,
};

use anyhow::{Context, Result};
use relay_tests::{Bound, Service, Stack, TestHost, repository, wait_until};
use serde_json::{Value, json};
use zip::{ZipArchive, ZipWriter, write::SimpleFileOptions};

use crate::support::{files, text};

const TARGET: &str = "test:fixture";
const GREETING: &str = "Grüße\r\n\t😀 ";

async fn begin(stack: Stack) -> Result<Bound> {
    let mut rig = Bound { stack, host: TestHost::new("test"), target: TARGET.into() };
    rig.host.create(TARGET);
    rig.stack.add_carrier("test", rig.host.clone()).await?;
    Ok(rig)
}

/// Packs a home that holds one of everything, as a crash in mid-send leaves it.
async fn make(fixture: &Path) -> Result<()> {
    let mut rig = begin(Stack::on_redb()?).await?.launch().await?;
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

    host.reply_manually();
    host.set(|switches| switches.stall_after_send = true);
    for id in ["open", "queued"] {
        stack.json(&["ask", "a", id, "--id", id, "--send-by", "500000h", "--no-wait"]).await?;
    }
    wait_until("the send", async || host.sent().contains(&"open".into())).await?;
    stack.json(&["backup", "home/backup"]).await?;
    let attempt = host.sends().pop().context("no send")?.attempt_id;
    let facts = json!({"secret": secret, "receipt": done["receipt_sha256"], "attempt": attempt});
    rig.stack.kill(Service::All)?;
    rig.host.set(|switches| switches.stall_after_send = false);
    rig.stack.carrier("test")?.stop().await?;

    let home = rig.stack.home();
    fs::write(home.join("facts.json"), facts.to_string())?;
    let mut zip = ZipWriter::new(File::create_new(fixture)?);
    for file in files(&home)? {
        let name = file.strip_prefix(&home)?;
        let kept = ["store.redb", "journals/test.redb", "evidence", "backup", "facts.json"];
        if kept.iter().any(|kept| name.starts_with(kept)) {
            zip.start_file_from_path(name, SimpleFileOptions::default())?;
            zip.write_all(&fs::read(&file)?)?;
        }
    }
    zip.finish()?;
    Ok(())
}

async fn check(fixture: &Path) -> Result<()> {
    let stack = Stack::new()?;
    ZipArchive::new(File::open(fixture)?)?.extract(stack.home())?;
    let facts: Value = serde_json::from_slice(&fs::read(stack.home().join("facts.json"))?)?;
    if stack.database().is_some() {
        assert_eq!(stack.json(&["store", "migrate"]).await?["unfinished"], 2);
    }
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
    check_finished(&rig, &facts).await?;

    rig.stack.kill(Service::All)?;
    rig.stack.lose_home_and_store()?;
    assert_eq!(rig.stack.json(&["restore", "home/backup"]).await?["unfinished"], 2);
    rig.stack.up().await?;
    check_finished(&rig, &facts).await?;
    assert_eq!(rig.host.sent(), ["queued"]);
    Ok(())
}

async fn check_finished(rig: &Bound, facts: &Value) -> Result<()> {
    let (stack, secret) = (&rig.stack, text(&facts["secret"])?);
    let done = rig.run_as(secret, &["ask", "b", GREETING, "--id", "done"]).await?.ok()?.json()?;
    assert_eq!(done["remote_assistant_text"], format!("re: {GREETING}"));
    assert_eq!(done["receipt_sha256"], facts["receipt"]);
    stack.json(&["verify", text(&done["receipt_path"])?]).await?;
    let labelled = rig.run_as(secret, &["list", "--annotation", "step=1"]).await?.json()?;
    assert_eq!(labelled["exchanges"][0]["exchange_id"], "done");
    assert_eq!(rig.refusal(secret, &["read", "a"]).await?, "permission_denied");

    assert_eq!(stack.json(&["show", "pruned"]).await?["pruned"], true);
    assert_eq!(stack.json(&["show", "steer:k"]).await?["reason"], "steer_seen");
    assert_eq!(stack.json(&["show", "cancelled"]).await?["delivery"], "not_sent");
    assert_eq!(stack.json(&["checkpoints", "show", "b"]).await?["state"], "ended");
    assert_eq!(stack.json(&["verify", "--all"]).await?["checked"], 5);
    Ok(())
}

#[tokio::test]
async fn every_committed_home_opens_and_carries_on() -> Result<()> {
    let fixtures = files(&repository().join("tests/fixtures"))?;
    assert!(!fixtures.is_empty());
    for fixture in fixtures {
        check(&fixture).await.with_context(|| fixture.display().to_string())?;
    }
    Ok(())
}

/// `NEW_FIXTURE` names where to keep it.
#[tokio::test]
async fn a_home_made_now_can_serve_as_the_next_fixture() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    // This group is run again on PostgreSQL, and a kept fixture is never overwritten.
    let again = env::var("TEST_STORE").is_ok_and(|store| store == "postgres");
    let kept = env::var_os("NEW_FIXTURE").filter(|_| !again);
    let fixture = kept.map_or(scratch.path().join("home.zip"), Into::into);
    make(&fixture).await?;
    check(&fixture).await
}
