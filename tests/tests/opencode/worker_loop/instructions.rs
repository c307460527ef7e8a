//! What is taken for an instruction, and how many are.

use relay_proto::carrier::TurnEnd;

use super::*;

impl Rig {
    pub(super) async fn rejects(&self, running: &mut Running, reason: &str) -> Result<()> {
        let event = json!({"event": "instruction_rejected", "reason": reason});
        running.until(|log| has_event(log, &event)).await?;
        self.reported(&running.log(), event).await
    }
}

#[tokio::test]
async fn only_a_really_new_reply_is_run() -> Result<()> {
    let rig = Rig::start("An older reply.").await?;
    let (advisor, target) = (&rig.advisor, &rig.target);
    advisor.reply_manually();
    advisor.say(target, "And now?");
    let mut running = rig.spawn(&[])?;
    rig.rejects(&mut running, "unfinished").await?;

    advisor.finish(target, "Write the report.");
    wait_until("the handover", async || advisor.sent().len() == 1).await?;
    advisor.end(target, TurnEnd::Failed);
    rig.rejects(&mut running, "own_post").await?;

    advisor.say(target, "Go on.");
    advisor.finish(target, "> You said: *Write the report*");
    rig.rejects(&mut running, "echo").await?;

    let undone = advisor.edit(target, |turns| turns.split_off(1));
    rig.rejects(&mut running, "older").await?;
    running.child.kill().await?;

    advisor.edit(target, |turns| turns.push(undone[0].clone()));
    let mut running = rig.spawn(&["--from-newest"])?;
    rig.rejects(&mut running, "already_consumed").await?;

    advisor.say(target, "On this branch, then?");
    advisor.finish(target, "Send the report.");
    wait_until("the next handover", async || advisor.sent().len() == 2).await?;
    assert_eq!(rig.instructions().await?, ["Write the report.", "Send the report."]);
    Ok(())
}

#[tokio::test]
async fn the_same_instruction_three_times_running_stops_the_loop() -> Result<()> {
    let rig = Rig::start("Try again.").await?;
    rig.advisor.reply_with(|_| Some("Try again.".into()));
    for _ in 0..2 {
        let run = stopped(rig.spawn(&[])?.end().await?, 1, "instruction_repeated")?;
        rig.reported(&run.stderr, json!({"event": "instruction_rejected", "reason": "repeated"}))
            .await?;
        assert_eq!(rig.instructions().await?, ["Try again.", "Try again."]);
    }
    Ok(())
}

#[tokio::test]
async fn twenty_rounds_are_the_cap_and_each_is_one_trace() -> Result<()> {
    let rig = Rig::start("Begin.").await?;
    let mut running = rig.spawn(&[])?;
    for round in 1..=20 {
        running.says(&format!("round {round}: handover")).await?;
    }
    running.end().await?.ok()?;
    assert_eq!((rig.instructions().await?.len(), rig.advisor.sent().len()), (20, 20));

    let listed = rig.stack.json(&["list", "--annotation", "round=20"]).await?;
    let [post, work] = &listed["exchanges"].as_array().context("no list")?[..] else {
        panic!("{listed}")
    };
    assert_eq!([&post["constraints"]["resend"], &work["constraints"]["resend"]], ["never"; 2]);
    let round = rig.collector.spans().into_iter().rfind(|span| span.name == "loop.round");
    assert_eq!([&post["trace_id"], &work["trace_id"]], [&*round.context("no span")?.trace_id; 2]);
    Ok(())
}
