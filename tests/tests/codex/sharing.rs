//! A thread that a person uses too.

use anyhow::Result;
use relay_tests::model::{Model, Reply};
use serde_json::json;

use crate::rig::*;

#[tokio::test]
async fn someone_elses_turn_is_waited_for() -> Result<()> {
    let rig = Rig::start().await?;
    let thread = rig.thread().await?;
    let (gate, _) = rig.occupy(&thread, "Mine.").await?;
    rig.begin(&thread, "a", "Ours.").await?;
    let waiting = rig.stack.reaches("a", "reason", "target_busy").await?;
    assert_eq!(standing(&waiting), ["queued", "pending", "target_busy"]);

    gate.open();
    assert_eq!(reply(&rig.settled("a").await?), Model::echo("Ours."));
    assert_eq!(rig.owner().history(&thread).await?, [["Hello."], ["Mine."], ["Ours."]]);
    Ok(())
}

#[tokio::test]
async fn a_race_lost_after_the_last_check_is_interleaved() -> Result<()> {
    let rig = Rig::start().await?;
    let thread = rig.thread().await?;
    let send = rig.tap.hold_call("turn/start");
    rig.begin(&thread, "a", "Ours.").await?;
    send.reached().await?;
    rig.occupy(&thread, "Mine.").await?;
    send.open();

    assert_eq!(standing(&rig.exits(5, &["wait", "a"]).await?), INTERLEAVED);
    assert_eq!(rig.owner().history(&thread).await?[1..], [["Mine.", "Ours."]]);
    Ok(())
}

#[tokio::test]
async fn a_strangers_message_in_our_turn_is_interleaved_and_the_answer_is_shown() -> Result<()> {
    let rig = Rig::start().await?;
    let thread = rig.thread().await?;
    let gate = rig.stall("Ours.");
    rig.begin(&thread, "a", "Ours.").await?;
    gate.reached().await?;
    rig.owner().say(&thread, "And this.").await?;

    let shown = rig.stack.relay(&["wait", "a"]).await?.exits(5)?.stdout;
    assert_eq!(shown, Model::echo("And this."));
    assert_eq!(standing(&rig.settled("a").await?), INTERLEAVED);
    assert_eq!(rig.model.sends("Ours."), 1);
    Ok(())
}

#[tokio::test]
async fn a_pinned_boundary_sends_only_while_the_thread_ends_there() -> Result<()> {
    let rig = Rig::start().await?;
    let thread = rig.thread().await?;
    let read = rig.stack.json(&["read", &thread]).await?;
    let end = text(&read["messages"][1]["id"]);
    rig.stack.json(&["ask", &thread, "In time.", "--after", end]).await?;

    let late = rig.exits(1, &["ask", &thread, "Too late.", "--after", end]).await?;
    assert_eq!(standing(&late), ["failed", "not_sent", "boundary_moved"]);
    assert_eq!(rig.tap.count("turn/start"), 1);
    Ok(())
}

#[tokio::test]
async fn a_revert_under_us_is_uncertain_and_holds_the_lane() -> Result<()> {
    let rig = Rig::new(&[]).await?.impatient().up().await?;
    let thread = rig.thread().await?;
    let gate = rig.stall("Ours.");
    rig.stack.json(&["ask", &thread, "Ours.", "--id", "a", "--resend=once", "--no-wait"]).await?;
    gate.reached().await?;
    rig.stack.reaches("a", "state", "awaiting").await?;

    // A revert interrupts the turn before it erases it. This is about what is seen afterwards.
    let read = rig.tap.hold_call("thread/turns/list");
    let turn = rig.owner().last_turn(&thread).await?;
    rig.owner().call("thread/revert", json!({"threadId": thread, "beforeTurnId": turn})).await?;
    read.open();
    let result = rig.exits(4, &["wait", "a"]).await?;
    assert_eq!(standing(&result), ["uncertain", "delivered", "request_vanished"]);

    rig.begin(&thread, "b", "Next.").await?;
    rig.stack.reaches("b", "blocked_by", "a").await?;
    assert_eq!(rig.tap.count("turn/start"), 1);
    rig.stack.json(&["cancel", "a"]).await?;
    assert_eq!(standing(&rig.finished("b").await?), COMPLETED);
    assert_eq!(rig.owner().history(&thread).await?, [["Hello."], ["Next."]]);
    Ok(())
}

#[tokio::test]
async fn an_approval_prompt_shows_as_paused_and_is_left_to_the_person() -> Result<()> {
    let rig = Rig::start().await?;
    let thread = rig.owner().thread_with(json!({"approvalPolicy": "on-request"})).await?;
    let thread = bind(&rig.stack, thread).await?;
    rig.model.on("Risky.", Reply::new().ask_approval());
    rig.model.on("Risky.", Reply::new().answer("Left alone."));
    rig.begin(&thread, "a", "Risky.").await?;
    let prompt = rig.owner().event("item/commandExecution/requestApproval", |_| true).await?;

    let paused = rig.stack.reaches("a", "reason", "paused").await?;
    assert_eq!(standing(&paused), ["awaiting", "delivered", "paused"]);
    // Codex puts the prompt again to each connection that joins.
    rig.tap.cut();
    rig.stack.json(&["inspect", "a"]).await?;
    pending_prompt(&rig.stack, "a", "Allow this command?").await?;
    assert_eq!(rig.stack.json(&["read", &thread]).await?["activity"], "paused");
    assert_eq!(rig.owner().count("serverRequest/resolved"), 0);

    rig.owner().send(json!({"id": prompt["id"], "result": {"decision": "decline"}})).await?;
    assert_eq!(reply(&rig.settled("a").await?), "Left alone.");
    assert_eq!(rig.owner().count("serverRequest/resolved"), 1);
    Ok(())
}

#[tokio::test]
async fn cancelling_stops_the_waiting_and_not_the_model() -> Result<()> {
    let rig = Rig::start().await?;
    let thread = rig.thread().await?;
    let gate = rig.stall("Ours.");
    rig.begin(&thread, "a", "Ours.").await?;
    rig.stack.reaches("a", "state", "awaiting").await?;
    let cancelled = rig.stack.json(&["cancel", "a"]).await?;
    assert_eq!(standing(&cancelled), ["cancelled", "delivered", "cancelled"]);

    gate.open();
    rig.owner().event("item/completed", |event| event["item"]["text"] == "Done.").await.map(drop)
}
