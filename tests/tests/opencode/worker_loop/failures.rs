//! A worker, a redaction or a post that fails.

use relay_proto::carrier::{Obstacle, ObstacleCode};
use relay_tests::Service;

use super::*;

#[tokio::test]
async fn a_failed_worker_is_reported_in_our_own_words_and_not_run_again() -> Result<()> {
    let rig = Rig::start("Work.").await?;
    rig.opencode.model().next(Reply::http_error(400));
    rig.opencode.model().next(Reply::new().answer(" "));
    rig.spawn(&["--max-rounds", "2"])?.end().await?.ok()?;

    let [failed, silent] = &rig.advisor.sent()[..] else { panic!("{:?}", rig.advisor.sent()) };
    assert!(failed.starts_with("The worker did not finish") && failed.contains("HTTP 400"));
    assert!(!failed.contains("scripted") && !failed.contains("127.0.0.1"), "{failed}");
    assert!(silent.contains("reply_missing"), "{silent}");
    assert_eq!(rig.instructions().await?, ["Work.", "Step 0."]);
    Ok(())
}

#[tokio::test]
async fn a_handover_waits_for_a_redaction_that_works() -> Result<()> {
    let rig = Rig::start("Make a password.").await?;
    let (model, dotenv) = (rig.opencode.model(), rig.opencode.project.file(".env"));
    // UTF-16 that ends in half a character.
    model.next(Reply::new().bash(r"printf '\377\376A' > .env"));
    model.next(Reply::new().answer("I chose quince-jelly."));
    stopped(rig.round("advisor").await?, 1, "redaction_failed")?;
    assert!(rig.advisor.sent().is_empty());

    fs::write(dotenv, "PASSWORD=quince-jelly")?;
    let run = rig.round("advisor").await?.ok()?;
    assert_eq!(rig.advisor.sent(), ["I chose [REDACTED:known_value]."]);
    assert_eq!(rig.instructions().await?, ["Make a password."]);
    let event = json!({"event": "text_redacted", "rule": "known_value", "count": 1});
    rig.reported(&run.stderr, event).await?;
    assert!(!run.stderr.contains("quince") && !rig.collector.has_seen("quince"));
    assert!(!rig.collector.has_seen("Make a password"));
    Ok(())
}

#[tokio::test]
async fn a_value_that_the_worker_deleted_is_still_redacted_after_a_crash() -> Result<()> {
    let rig = Rig::start("Clean up.").await?;
    let dotenv = rig.opencode.project.file(".env");
    fs::write(&dotenv, "PASSWORD=quince-jelly")?;
    rig.opencode.model().next(Reply::new().bash("rm .env"));
    let gate = rig.hold_worker("It held quince-jelly.");
    let mut running = rig.spawn(&[])?;
    gate.reached().await?;
    running.child.kill().await?;
    assert!(!dotenv.exists());

    gate.open();
    rig.round("advisor").await?.ok()?;
    assert_eq!(rig.advisor.sent(), ["It held [REDACTED:known_value]."]);
    Ok(())
}

#[tokio::test]
async fn a_handover_that_did_not_leave_is_kept_and_posted_by_the_next_run() -> Result<()> {
    let rig = Rig::start("Work.").await?;
    let wall = Obstacle::new(ObstacleCode::LoginRequired, "sign in");
    rig.advisor.set(|switches| switches.refuse_sends = Some(wall));
    let run = stopped(rig.round("advisor").await?, 1, "handover_failed")?;
    let event = json!({"event": "handover_failed", "reason": "login_required"});
    rig.reported(&run.stderr, event).await?;
    let status = rig.status().await?;
    let kept = fs::read_to_string(status["handover_path"].as_str().context("no handover")?)?;
    assert_eq!((kept.as_str(), &status["step"]), ("You said: Work.", &json!("posting")));

    // A prune leaves the handover for as long as it is owed, and no longer.
    let prune = ["prune", "--older-than", "0s"];
    rig.stack.json(&prune).await?;
    rig.advisor.set(|switches| switches.refuse_sends = None);
    rig.round("advisor").await?.ok()?;
    assert_eq!(rig.advisor.sent(), ["You said: Work."]);
    assert_eq!(rig.instructions().await?, ["Work."]);
    rig.stack.json(&prune).await?;
    for gone in ["Work.", "yousaidwork"] {
        relay_tests::assert_gone(&rig.stack.home(), gone);
    }

    // Its echo is still no instruction.
    rig.advisor.reply_manually();
    rig.advisor.say(&rig.target, "Go on.");
    rig.advisor.finish(&rig.target, "> You said: *Work*");
    let mut running = rig.spawn(&[])?;
    rig.rejects(&mut running, "echo").await?;
    running.child.kill().await?;
    Ok(())
}

#[tokio::test]
async fn a_handover_that_may_have_arrived_is_never_posted_again() -> Result<()> {
    let rig = Rig::start("Work.").await?;
    rig.advisor.set(|switches| switches.lose_message = true);
    let mut running = rig.spawn(&[])?;
    running.says("is uncertain").await?;
    rig.reported(&running.log(), json!({"event": "handover_failed"})).await?;
    interrupt(&running.child)?;
    stopped(running.end().await?, 4, "stopped_waiting")?;

    let running = rig.spawn(&[])?;
    let status = rig.status().await?;
    rig.stack.json(&["cancel", status["exchange_id"].as_str().context("no id")?]).await?;
    stopped(running.end().await?, 4, "handover_uncertain")?;

    rig.spawn(&[])?.says("already_consumed").await?;
    stopped(rig.spawn(&["--timeout", "1s"])?.end().await?, 3, "stopped_waiting")?;
    assert_eq!((rig.advisor.sent().len(), rig.instructions().await?.len()), (1, 1));
    Ok(())
}

#[tokio::test]
async fn work_that_a_new_store_knows_nothing_of_is_not_run_again() -> Result<()> {
    let mut rig = Rig::start("Work.").await?;
    let gate = rig.hold_worker("Done.");
    let running = rig.spawn(&[])?;
    gate.reached().await?;
    let state = rig.stack.home().join("loops");
    let state = fs::read_dir(state)?.next().context("no state")??.path().join("state.json");
    let is_frozen = || fs::read_to_string(&state).is_ok_and(|it| it.contains(r#""frozen": true"#));
    wait_until("the loop to note its exchange", async || is_frozen()).await?;
    interrupt(&running.child)?;
    stopped(running.end().await?, 3, "stopped_waiting")?;

    rig.stack.kill(Service::All)?;
    gate.open();
    rig.stack.lose_store()?;
    rig.stack.up().await?;
    rig.stack.bind("advisor", &rig.target).await?;
    rig.round("advisor").await?.ok()?;
    assert!(rig.advisor.sent()[0].contains("store was replaced"), "{:?}", rig.advisor.sent());
    assert_eq!(rig.instructions().await?, ["Work."]);
    Ok(())
}
