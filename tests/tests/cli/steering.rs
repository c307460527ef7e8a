//! `steer` and `checkpoints`.

use std::fs;

use anyhow::Result;
use relay_tests::{Bound, Run, says, wait_for};
use serde_json::json;

use crate::{printed, refused};

#[tokio::test]
async fn a_steer_needs_a_running_turn_and_goes_once_for_its_key() -> Result<()> {
    let relay = Bound::start().await?;
    let idle = refused(&relay, &["steer", "a", "left", "--key", "0"], 1, "not_generating").await?;
    assert_eq!(idle["delivery"], "not_sent");

    relay.host.say(&relay.target, "work");
    let steer = ["steer", "a", "left", "--key", "k"];
    let run = relay.relay(&steer).await?.ok()?;
    assert_eq!(run.stdout, "");
    says(&run.stderr, "steer:k was delivered");
    let result = relay.json(&steer).await?;
    assert_eq!(json!([result["kind"], result["steer_reason"]]), json!(["steer", "corrective"]));
    refused(&relay, &["steer", "a", "right", "--key", "k"], 1, "id_conflict").await?;
    let report = relay.json(&["steer", "a", "so?", "--key", "r", "--reason", "checkpoint"]).await?;
    assert_eq!(report["steer_reason"], "checkpoint");
    assert_eq!(relay.host.sent(), ["left", "so?"]);
    Ok(())
}

#[tokio::test]
async fn a_schedule_has_the_stated_defaults_and_takes_corrections_once() -> Result<()> {
    let relay = Bound::start().await?;
    refused(&relay, &["checkpoints", "show", "a"], 1, "schedule_not_found").await?;
    relay.host.say(&relay.target, "work");
    let started = printed(&relay, &["checkpoints", "start", "a"]).await?;
    says(&started, "20m to 21m, never steering within 15m");

    let correct = ["checkpoints", "correct", "a", "keep the API", "--key", "k"];
    relay.json(&correct).await?;
    wait_for("the correction to go out", async || {
        let schedule = relay.json(&["checkpoints", "show", "a"]).await?;
        Ok((schedule["corrections_waiting"] == 0).then_some(()))
    })
    .await?;
    assert_eq!(relay.json(&correct).await?["corrections_waiting"], 0);
    assert_eq!(relay.json(&["checkpoints", "stop", "a"]).await?["state"], "ended");
    assert_eq!(relay.host.sent(), ["keep the API"]);
    Ok(())
}

#[tokio::test]
async fn reports_are_shown_and_watched() -> Result<()> {
    let relay = Bound::start().await?;
    fs::write(relay.dir().join("ask.txt"), "\u{feff}Where are you?")?;
    let times =
        ["--interval-min", "1s", "--interval-max", "1s", "--floor", "1s", "--run-for", "1h"];
    relay.json(&[&["checkpoints", "start", "a", "--file", "ask.txt"], &times[..]].concat()).await?;
    let watching = relay.command(&["checkpoints", "watch", "a"]).spawn()?;
    let schedule = wait_for("the schedule to rest", async || {
        let schedule = relay.json(&["checkpoints", "show", "a"]).await?;
        let done = schedule["checkpoints"][0]["report_complete"] == true;
        Ok((done && schedule["state"] == "resting").then_some(schedule))
    })
    .await?;
    assert_eq!(schedule["checkpoints"][0]["report"][0]["text"], "re: Where are you?");
    says(&printed(&relay, &["checkpoints", "show", "a"]).await?, "  re: Where are you?\n");
    relay.json(&["checkpoints", "stop", "a"]).await?;
    let watched = Run::wait(watching).await?.ok()?.stdout;
    assert_eq!(watched.matches("re: Where are you?").count(), 1, "{watched}");
    assert_eq!(relay.host.sent(), ["Where are you?"]);
    Ok(())
}
