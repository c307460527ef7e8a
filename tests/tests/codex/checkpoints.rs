//! `relay checkpoints` on a real worker, with seconds in place of minutes.

use anyhow::{Context, Result};
use relay_tests::{Run, Service, gate::Gate, model::Reply, wait_for};
use serde_json::{Value, json};

use crate::rig::*;

const ASK: &str = "How is it going?";

impl Rig {
    async fn schedule_once(&self, thread: &str, holds: impl Fn(&Value) -> bool) -> Result<Value> {
        let (client, mut last) = (self.stack.client().await?, Value::Null);
        let found = wait_for("the schedule", async || {
            last = relay_proto::json::object(&client.checkpoints(thread).await?).into();
            Ok(holds(&last).then(|| last.clone()))
        });
        found.await.with_context(|| format!("it stands at {last:#}"))
    }
}

/// Each checkpoint's reason, kind and report.
fn reports(schedule: &Value) -> Value {
    let told = |it: &Value| {
        let report: Vec<_> = list(&it["report"]).iter().map(|message| &message["text"]).collect();
        json!([it["reason"], it["kind"], report])
    };
    list(&schedule["checkpoints"]).iter().map(told).collect()
}

#[tokio::test]
async fn a_worker_is_steered_corrected_asked_once_when_idle_and_then_left_alone() -> Result<()> {
    let mut rig = Rig::start().await?;
    let thread = rig.thread().await?;
    rig.occupy(&thread, "Work.").await?;
    let finish = Gate::new();
    rig.model.on(ASK, Reply::new().commentary("Halfway.").wait(&Gate::new()));
    rig.model.on("Use tabs.", Reply::new().commentary("Will do.").wait(&finish).answer("Built."));
    rig.model.on(ASK, Reply::new().answer("All done."));
    let times = ["--interval-min=1s", "--floor=1h"];
    rig.stack
        .json(&[&["checkpoints", "start", &thread, "--text", ASK], &times[..]].concat())
        .await?;

    // The report shows while the turn still runs, and the next checkpoint waits for the floor.
    let steered = json!(["checkpoint", "steer", ["Halfway."]]);
    let held = |it: &Value| reports(it) == json!([steered]) && it["reason"] == "target_busy";
    assert_eq!(rig.schedule_once(&thread, held).await?["routine_waiting"], true);

    rig.stack.restart(Service::All).await?;
    let watcher = rig.stack.command(&["checkpoints", "watch", &thread]).spawn()?;
    for _ in 0..2 {
        rig.stack.json(&["checkpoints", "correct", &thread, "Use tabs.", "--key", "k"]).await?;
    }
    finish.reached().await?;
    finish.open();

    let expected = json!([
        steered,
        ["corrective", "steer", ["Will do.", "Built."]],
        ["checkpoint", "message", ["All done."]],
    ]);
    let rested = rig.schedule_once(&thread, |it| reports(it) == expected).await?;
    assert_eq!(rested["state"], "resting");
    let passed = |it: &Value| {
        it["next_due_time"] != rested["next_due_time"] && it["routine_waiting"] == false
    };
    assert_eq!(reports(&rig.schedule_once(&thread, passed).await?), expected);
    let history = rig.owner().history(&thread).await?;
    assert_eq!(history[1..], [vec!["Work.", ASK, "Use tabs."], vec![ASK]]);

    // New work wakes the schedule.
    rig.owner().turn(&thread, "One more thing.").await?;
    rig.schedule_once(&thread, |it| it["checkpoints"][3]["report_complete"] == true).await?;
    assert_eq!(rig.stack.json(&["checkpoints", "stop", &thread]).await?["state"], "ended");
    let watched = Run::wait(watcher).await?.ok()?.stdout;
    let shown = rig.stack.relay(&["checkpoints", "show", &thread]).await?.ok()?.stdout;
    for words in ["Halfway.", "Will do.", "Built.", "All done."] {
        assert_eq!([&watched, &shown].map(|it| it.matches(words).count()), [1, 1], "{watched}");
    }
    assert_eq!(rig.model.sends(ASK), 3);
    Ok(())
}

#[tokio::test]
async fn routine_checkpoints_keep_their_distance_across_a_crash() -> Result<()> {
    let mut rig = Rig::start().await?;
    let thread = rig.thread().await?;
    rig.occupy(&thread, "Work.").await?;
    (0..100).for_each(|_| rig.model.next(Reply::new().wait(&Gate::new())));
    let start = ["checkpoints", "start", &thread, "--interval-min=500ms", "--floor=1s"];
    let asks = text(&rig.stack.json(&start).await?["text"]).to_owned();
    assert!(asks.contains("Commits") && asks.contains("carry on"), "{asks}");

    let count = |schedule: &Value| list(&schedule["checkpoints"]).len();
    rig.schedule_once(&thread, |it| count(it) >= 1).await?;
    rig.stack.restart(Service::All).await?;
    let schedule = rig.schedule_once(&thread, |it| count(it) >= 3).await?;
    let times = list(&schedule["checkpoints"]).iter().map(|it| text(&it["send_time"]).parse());
    let times: Vec<jiff::Timestamp> = times.collect::<Result<_, _>>()?;
    assert!(times.windows(2).all(|pair| pair[1].duration_since(pair[0]).as_secs() >= 1));
    assert_eq!(rig.owner().history(&thread).await?.len(), 2, "each went into the running turn");
    Ok(())
}

#[tokio::test]
async fn a_schedule_ends_by_itself() -> Result<()> {
    let rig = Rig::start().await?;
    let thread = rig.thread().await?;
    rig.stack.json(&["checkpoints", "start", &thread, "--run-for=1s"]).await?;
    rig.stack.relay(&["checkpoints", "watch", &thread]).await?.ok()?;
    let ended = rig.stack.json(&["checkpoints", "show", &thread]).await?;
    assert_eq!((text(&ended["state"]), reports(&ended)), ("ended", json!([])));
    Ok(())
}
