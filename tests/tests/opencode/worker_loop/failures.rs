//! A worker, a redaction or a post that fails.

use relay_proto::carrier::{Obstacle, ObstacleCode};
use relay_tests::Service;

use super::*;

#[tokio::test]
async fn a_failed_worker_is_reported_in_our_own_words_and_not_run_again() -> Result<()> {
    let desk = Desk::start("Work.").await?;
    desk.opencode.model().next(Reply::http_error(400));
    desk.opencode.model().next(Reply::new().answer(" "));
    desk.spawn(&["--max-rounds", "2"])?.end().await?.ok()?;

    let [failed, silent] = &desk.advisor.sent()[..] else { panic!("{:?}", desk.advisor.sent()) };
    assert!(failed.starts_with("The worker did not finish") && failed.contains("HTTP 400"));
    assert!(!failed.contains("scripted") && !failed.contains("127.0.0.1"), "{failed}");
    assert!(silent.contains("reply_missing"), "{silent}");
    assert_eq!(desk.instructions().await?, ["Work.", "Step 0."]);
    Ok(())
}

#[tokio::test]
async fn a_handover_waits_for_a_redaction_that_works() -> Result<()> {
    let desk = Desk::start("Make a password.").await?;
    let (model, dotenv) = (desk.opencode.model(), desk.opencode.project.file(".env"));
    // UTF-16 that ends in half a character.
    model.next(Reply::new().bash(r"printf '\377\376A' > .env"));
    model.next(Reply::new().answer("I chose quince-jelly."));
    stopped(desk.round("advisor").await?, 1, "redaction_failed")?;
    assert!(desk.advisor.sent().is_empty());

    fs::write(dotenv, "PASSWORD=quince-jelly")?;
    let run = desk.round("advisor").await?.ok()?;
    assert_eq!(desk.advisor.sent(), ["I chose [REDACTED:known_value]."]);
    assert_eq!(desk.instructions().await?, ["Make a password."]);
    let event = json!({"event": "text_redacted", "rule": "known_value", "count": 1});
    desk.reported(&run.stderr, event).await?;
    assert!(!run.stderr.contains("quince") && !desk.collector.has_seen("quince"));
    assert!(!desk.collector.has_seen("Make a password"));
    Ok(())
}

#[tokio::test]
async fn a_value_that_the_worker_deleted_is_still_redacted_after_a_crash() -> Result<()> {
    let desk = Desk::start("Clean up.").await?;
    let dotenv = desk.opencode.project.file(".env");
    fs::write(&dotenv, "PASSWORD=quince-jelly")?;
    desk.opencode.model().next(Reply::new().bash("rm .env"));
    let gate = desk.hold_worker("It held quince-jelly.");
    let mut running = desk.spawn(&[])?;
    gate.reached().await?;
    running.child.kill().await?;
    assert!(!dotenv.exists());

    gate.open();
    desk.round("advisor").await?.ok()?;
    assert_eq!(desk.advisor.sent(), ["It held [REDACTED:known_value]."]);
    Ok(())
}

#[tokio::test]
async fn a_handover_that_did_not_leave_is_kept_and_posted_by_the_next_run() -> Result<()> {
    let desk = Desk::start("Work.").await?;
    let wall = Obstacle::new(ObstacleCode::LoginRequired, "sign in");
    desk.advisor.set(|switches| switches.refuse_sends = Some(wall));
    let run = stopped(desk.round("advisor").await?, 1, "handover_failed")?;
    let event = json!({"event": "handover_failed", "reason": "login_required"});
    desk.reported(&run.stderr, event).await?;
    let status = desk.status().await?;
    let kept = fs::read_to_string(status["handover_path"].as_str().context("no handover")?)?;
    assert_eq!((kept.as_str(), &status["step"]), ("You said: Work.", &json!("posting")));

    // A prune leaves the handover for as long as it is owed, and no longer.
    let prune = ["prune", "--older-than", "0s"];
    desk.stack.json(&prune).await?;
    desk.advisor.set(|switches| switches.refuse_sends = None);
    desk.round("advisor").await?.ok()?;
    assert_eq!(desk.advisor.sent(), ["You said: Work."]);
    assert_eq!(desk.instructions().await?, ["Work."]);
    desk.stack.json(&prune).await?;
    relay_tests::assert_gone(&desk.stack.home(), "Work.");
    Ok(())
}

#[tokio::test]
async fn a_handover_that_may_have_arrived_is_never_posted_again() -> Result<()> {
    let desk = Desk::start("Work.").await?;
    desk.advisor.set(|switches| switches.lose_message = true);
    let mut running = desk.spawn(&[])?;
    running.says("is uncertain").await?;
    desk.reported(&running.log(), json!({"event": "handover_failed"})).await?;
    interrupt(&running.child)?;
    stopped(running.end().await?, 4, "stopped_waiting")?;

    let running = desk.spawn(&[])?;
    let status = desk.status().await?;
    desk.stack.json(&["cancel", status["exchange_id"].as_str().context("no id")?]).await?;
    stopped(running.end().await?, 4, "handover_uncertain")?;

    desk.spawn(&[])?.says("already_consumed").await?;
    stopped(desk.spawn(&["--timeout", "1s"])?.end().await?, 3, "stopped_waiting")?;
    assert_eq!((desk.advisor.sent().len(), desk.instructions().await?.len()), (1, 1));
    Ok(())
}

#[tokio::test]
async fn work_that_a_new_store_knows_nothing_of_is_not_run_again() -> Result<()> {
    let mut desk = Desk::start("Work.").await?;
    let gate = desk.hold_worker("Done.");
    let running = desk.spawn(&[])?;
    gate.reached().await?;
    let state = desk.stack.home().join("loops");
    let state = fs::read_dir(state)?.next().context("no state")??.path().join("state.json");
    let is_frozen = || fs::read_to_string(&state).is_ok_and(|it| it.contains(r#""frozen": true"#));
    wait_until("the loop to note its exchange", async || is_frozen()).await?;
    interrupt(&running.child)?;
    stopped(running.end().await?, 3, "stopped_waiting")?;

    desk.stack.kill(Service::All)?;
    gate.open();
    desk.stack.lose_store()?;
    desk.stack.up().await?;
    desk.stack.bind("advisor", &desk.target).await?;
    desk.round("advisor").await?.ok()?;
    assert!(desk.advisor.sent()[0].contains("store was replaced"), "{:?}", desk.advisor.sent());
    assert_eq!(desk.instructions().await?, ["Work."]);
    Ok(())
}
