//! Putting a message into a running turn. `crashes` kills a steer at each step.

use std::fs;

use anyhow::Result;
use serde_json::Value;

use crate::rig::*;

const SEEN: [&str; 3] = ["completed", "delivered", "steer_seen"];
const NOT_GENERATING: [&str; 3] = ["failed", "not_sent", "not_generating"];
/// Has Codex keep a steer back until the reply in hand is finished.
const STEERS_WAIT: &str = "features.instant_interrupt=false";

#[tokio::test]
async fn eight_retries_of_one_key_land_once_in_the_running_turn() -> Result<()> {
    let rig = Rig::start().await?;
    let thread = rig.thread().await?;
    let (_, turn) = rig.occupy(&thread, "Work.").await?;
    let steered = rig.stall("Left.");
    let steer = rig.eight_at_once(&["steer", &thread, "Left.", "--key", "k"]).await?;
    assert_eq!(standing(&steer), SEEN);
    assert_eq!(steer["steer_reason"], "corrective");
    assert_eq!(steer["transport_evidence"]["generation"], "restarted");
    assert!(text(&steer["remote_user_turn_id"]).starts_with(&turn));
    rig.stack.json(&["verify", text(&steer["receipt_path"])]).await?;

    let other = rig.exits(1, &["steer", &thread, "Right.", "--key", "k"]).await?;
    assert_eq!(other["reason"], "id_conflict");
    steered.open();
    rig.owner().turn_ended(&turn).await?;
    assert_eq!(rig.stack.json(&["steer", &thread, "Left.", "--key", "k"]).await?, steer);
    assert_eq!(rig.owner().history(&thread).await?[1..], [["Work.", "Left."]]);
    assert_eq!(rig.model.sends("Left."), 1);
    Ok(())
}

#[tokio::test]
async fn an_idle_thread_is_not_steered() -> Result<()> {
    let rig = Rig::start().await?;
    let thread = rig.thread().await?;
    let steer = rig.exits(1, &["steer", &thread, "Left.", "--key", "k"]).await?;
    assert_eq!(standing(&steer), NOT_GENERATING);
    assert_eq!((rig.tap.count("turn/steer"), rig.tap.count("turn/start")), (0, 0));
    Ok(())
}

#[tokio::test]
async fn a_turn_that_ends_between_check_and_send_gets_nothing_and_nor_does_the_next() -> Result<()>
{
    let rig = Rig::start().await?;
    for key in ["idle", "next-turn"] {
        let thread = rig.thread().await?;
        let (work, turn) = rig.occupy(&thread, "Work.").await?;
        let send = rig.tap.hold_call("turn/steer");
        rig.stack.json(&["steer", &thread, "Left.", "--key", key, "--no-wait"]).await?;
        send.reached().await?;
        work.open();
        rig.owner().turn_ended(&turn).await?;
        if key == "next-turn" {
            rig.occupy(&thread, "Other work.").await?;
        }
        let before = rig.owner().history(&thread).await?;
        send.open();

        assert_eq!(standing(&rig.settled(&format!("steer:{key}")).await?), NOT_GENERATING);
        assert_eq!(rig.owner().history(&thread).await?, before);
    }
    assert_eq!(rig.model.sends("Left."), 0);
    Ok(())
}

#[tokio::test]
async fn a_steer_that_codex_keeps_back_is_waited_for_beyond_the_grace_period() -> Result<()> {
    let rig = Rig::new(&[STEERS_WAIT]).await?.impatient().up().await?;
    let thread = rig.thread().await?;
    let (work, _) = rig.occupy(&thread, "Work.").await?;
    let command = ["steer", &thread, "Report.", "--key", "k", "--reason", "checkpoint"];
    rig.stack.json(&[&command[..], &["--no-wait"]].concat()).await?;
    rig.stack.reaches("steer:k", "delivery", "acknowledged").await?;
    let waiting = rig.exits(3, &["wait", "steer:k", "--timeout", "1500ms"]).await?;
    assert_eq!(standing(&waiting), ["sending", "acknowledged", "sending"]);

    work.open();
    let steer = rig.finished("steer:k").await?;
    assert_eq!((standing(&steer), text(&steer["steer_reason"])), (SEEN, "checkpoint"));
    assert_eq!(steer["transport_evidence"]["generation"], "continued");
    Ok(())
}

#[tokio::test]
async fn a_steer_that_an_interrupt_drops_is_uncertain_and_not_sent_again() -> Result<()> {
    let rig = Rig::new(&[STEERS_WAIT]).await?.impatient().up().await?;
    let thread = rig.thread().await?;
    rig.occupy(&thread, "Work.").await?;
    rig.stack.json(&["steer", &thread, "Left.", "--key", "k", "--no-wait"]).await?;
    rig.stack.reaches("steer:k", "delivery", "acknowledged").await?;
    rig.owner().interrupt(&thread).await?;
    let steer = rig.exits(4, &["wait", "steer:k"]).await?;
    assert_eq!(standing(&steer), ["uncertain", "acknowledged", "request_not_seen"]);

    // Its turn is over, so it holds up nothing, and a new turn does not bring it back.
    let gate = rig.stall("Next.");
    rig.begin(&thread, "a", "Next.").await?;
    gate.reached().await?;
    rig.exits(4, &["steer", &thread, "Left.", "--key", "k"]).await?;
    gate.open();
    assert_eq!(standing(&rig.finished("a").await?), COMPLETED);
    assert_eq!((rig.tap.count("turn/steer"), rig.model.sends("Left.")), (1, 0));
    Ok(())
}

#[tokio::test]
async fn a_steered_exchange_ends_with_its_turns_answer_and_lists_the_steers() -> Result<()> {
    let rig = Rig::start().await?;
    let thread = rig.thread().await?;
    let (work, left) = (rig.stall("Work."), rig.stall("Left."));
    rig.begin(&thread, "a", "Work.").await?;
    rig.begin(&thread, "b", "Queued.").await?;
    work.reached().await?;
    let first = rig.stack.json(&["steer", &thread, "Left.", "--key", "1"]).await?;
    left.reached().await?;
    let second = rig.stack.json(&["steer", &thread, "Right.", "--key", "2"]).await?;

    let result = rig.settled("a").await?;
    assert_eq!((standing(&result), reply(&result)), (COMPLETED, "You said: Right."));
    let receipt: Value = serde_json::from_slice(&fs::read(text(&result["receipt_path"]))?)?;
    let listed = list(&receipt["transport_evidence"]["steers"]);
    assert_eq!(listed.len(), 2, "{receipt:#}");
    for (listed, steer) in listed.iter().zip([first, second]) {
        assert_eq!(listed["exchange_id"], steer["exchange_id"]);
        assert_eq!(listed["message_id"], steer["remote_user_turn_id"]);
        assert_eq!(listed["request_sha256"], steer["request_sha256"]);
    }
    assert_eq!(standing(&rig.settled("b").await?), COMPLETED);
    let history = rig.owner().history(&thread).await?;
    assert_eq!(history[1..], [vec!["Work.", "Left.", "Right."], vec!["Queued."]]);
    Ok(())
}

#[tokio::test]
async fn a_steered_turn_that_dies_is_not_resent() -> Result<()> {
    let rig = Rig::start().await?;
    let thread = rig.thread().await?;
    let work = rig.stall("Work.");
    rig.model.on("Left.", relay_tests::model::Reply::new().cut());
    rig.begin(&thread, "a", "Work.").await?;
    work.reached().await?;
    rig.stack.json(&["steer", &thread, "Left.", "--key", "k"]).await?;
    assert_eq!(standing(&rig.settled("a").await?), ["failed", "delivered", "turn_failed"]);
    assert_eq!(rig.model.sends("Work."), 1);
    Ok(())
}
