//! Turns that end badly, and the one case in which a request is sent again.

use anyhow::Result;
use relay_tests::model::{Model, Reply};
use serde_json::json;

use crate::rig::*;

const SPEND_LIMIT: &str = "project_spend_limit_exceeded";

#[tokio::test]
async fn only_a_turn_that_died_by_accident_is_resent_and_only_once() -> Result<()> {
    let rig = Rig::start().await?;
    let thread = rig.thread().await?;
    let cut = || Reply::new().commentary("Starting.").stream("Half").cut();
    let tool = || Reply::new().tool("get_goal", json!({}));
    let aside = || Reply::new().commentary("Only an aside.");
    for (prompt, policy, replies, reason, sends) in [
        ("Cut once.", "auto", vec![cut()], "reply_bound", 2),
        ("Cut twice.", "auto", vec![cut(), cut()], "turn_failed", 2),
        ("Cut, never.", "never", vec![cut()], "turn_failed", 1),
        ("Cut after a tool.", "auto", vec![tool(), cut()], "turn_failed", 1),
        ("Cut after a tool, once.", "once", vec![tool(), cut()], "reply_bound", 2),
        ("Unauthorized.", "once", vec![Reply::http_error(401)], "login_required", 1),
        ("Commentary alone.", "never", vec![aside()], "reply_missing", 1),
        ("Overloaded.", "auto", vec![Reply::http_error(503)], "reply_bound", 2),
        ("Bad request.", "auto", vec![Reply::http_error(400)], "turn_failed", 1),
        ("No such model.", "auto", vec![Reply::http_error(404)], "turn_failed", 1),
        ("A new error.", "auto", vec![Reply::new().fail("brand_new")], "turn_failed", 1),
        ("Spent.", "auto", vec![Reply::new().fail(SPEND_LIMIT)], "rate_limited", 1),
        (
            "Cut after a part.",
            "auto",
            vec![Reply::new().partial_answer("One.").cut()],
            "turn_failed",
            1,
        ),
    ] {
        replies.into_iter().for_each(|reply| rig.model.on(prompt, reply));
        let (code, state, answer) = match reason {
            "reply_bound" => (0, "completed", Model::echo(prompt)),
            _ => (1, "failed", String::new()),
        };
        let result = rig.exits(code, &["ask", &thread, prompt, "--resend", policy]).await?;
        assert_eq!(standing(&result), [state, "delivered", reason], "{prompt}");
        assert_eq!((reply(&result), rig.model.sends(prompt)), (answer.as_str(), sends), "{prompt}");
        let resends: Vec<_> = attempts(&result).iter().map(|it| it["resend"] == true).collect();
        assert_eq!(resends, [false, true][..sends], "{prompt}");
        rig.stack.json(&["verify", text(&result["receipt_path"])]).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_turn_stopped_on_purpose_is_not_resent() -> Result<()> {
    let rig = Rig::start().await?;
    let thread = rig.thread().await?;
    let gate = rig.stall("Go.");
    rig.begin(&thread, "a", "Go.").await?;
    gate.reached().await?;
    rig.owner().interrupt(&thread).await?;
    assert_eq!(standing(&rig.settled("a").await?), ["failed", "delivered", "interrupted"]);
    assert_eq!(rig.model.sends("Go."), 1);
    Ok(())
}

#[tokio::test]
async fn a_lost_acknowledgement_is_reconciled_by_reading() -> Result<()> {
    let rig = Rig::start().await?;
    let thread = rig.thread().await?;
    let answer = rig.tap.hold_answer("turn/start");
    rig.begin(&thread, "a", "Go.").await?;
    answer.reached().await?;
    rig.tap.cut();

    let result = rig.settled("a").await?;
    assert_eq!((standing(&result), reply(&result)), (COMPLETED, "You said: Go."));
    assert_eq!(attempts(&result)[0]["outcome"], "unknown");
    assert_eq!((rig.tap.count("turn/start"), rig.model.sends("Go.")), (1, 1));
    Ok(())
}

#[tokio::test]
async fn codex_killed_between_acknowledging_and_storing_is_uncertain() -> Result<()> {
    // Codex compacts a full thread before it stores the next message. That holds open a gap which
    // is otherwise a few milliseconds wide.
    let rig = Rig::new(&["model_auto_compact_token_limit=50000"]).await?;
    let mut rig = rig.impatient().up().await?;
    rig.model.next(Reply::new().answer("Hi.").input_tokens(60_000));
    let thread = rig.thread().await?;
    let compaction = relay_tests::gate::Gate::new();
    rig.model.next(Reply::new().wait(&compaction));
    rig.stack.json(&["ask", &thread, "Lost.", "--id", "a", "--resend=once", "--no-wait"]).await?;
    compaction.reached().await?;
    rig.stack.reaches("a", "delivery", "acknowledged").await?;
    rig.codex.restart().await?;

    rig.stack.json(&["inspect", "a"]).await?;
    assert_eq!(rig.owner().status(&thread).await?, "idle");
    rig.stack.reaches("a", "reason", "request_not_seen").await?;
    let result = rig.exits(4, &["wait", "a"]).await?;
    assert_eq!(standing(&result), ["uncertain", "acknowledged", "request_not_seen"]);
    assert!(!list(&result["missing_proof"]).is_empty());
    assert_eq!((rig.tap.count("turn/start"), rig.model.sends("Lost.")), (1, 0));
    Ok(())
}

#[tokio::test]
async fn codex_killed_mid_reply_gets_one_resend_once_the_lock_is_ours() -> Result<()> {
    let mut rig = Rig::start().await?;
    let thread = rig.thread().await?;
    let gate = rig.stall("Go.");
    rig.begin(&thread, "a", "Go.").await?;
    gate.reached().await?;
    rig.stack.reaches("a", "state", "awaiting").await?;
    rig.codex.restart().await?;

    let result = rig.finished("a").await?;
    assert_eq!((standing(&result), reply(&result)), (COMPLETED, "You said: Go."));
    assert_eq!((attempts(&result).len(), rig.model.sends("Go.")), (2, 2));
    Ok(())
}

#[tokio::test]
async fn a_request_waits_for_a_codex_that_is_away() -> Result<()> {
    let mut rig = Rig::start().await?;
    let thread = rig.thread().await?;
    rig.codex.server.kill().await?;
    rig.begin(&thread, "a", "Go.").await?;
    let waiting = rig.stack.reaches("a", "reason", "carrier_unavailable").await?;
    assert_eq!(standing(&waiting), ["queued", "pending", "carrier_unavailable"]);

    rig.codex.restart().await?;
    assert_eq!(standing(&rig.settled("a").await?), COMPLETED);
    assert_eq!(rig.model.sends("Go."), 1);
    Ok(())
}
