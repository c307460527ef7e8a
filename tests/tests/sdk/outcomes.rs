//! Which error stands for which outcome. Only one that is proved unsent may be a `NotSent`.

use std::fs::File;

use anyhow::Result;
use relay_proto::carrier::TurnEnd;
use relay_tests::{Bound, says};
use serde_json::json;

use crate::caller::{Caller, Sdk, for_each_sdk};

for_each_sdk!(
    each_outcome_has_its_own_error,
    an_uncertain_one_can_still_complete,
    bad_input_sends_nothing
);

async fn each_outcome_has_its_own_error(sdk: Sdk) -> Result<()> {
    let rig = Bound::start_with("test", |_, host| host.model = Box::new(|_| None)).await?;
    let mut caller = Caller::new(sdk, &rig)?;
    let slow = caller.error("ask", &["a", "slow"], json!({"id": "slow", "timeoutMs": 50})).await?;
    assert_eq!(slow, "NoReply StillRunning timeout");
    rig.reaches("slow", "state", "awaiting").await?;
    let late =
        caller.error("ask", &["a", "late"], json!({"id": "late", "sendWithinMs": 100})).await?;
    assert_eq!(late, "NoReply NotSent send_by_passed");

    caller.ok("start", &["a", "dropped"], json!({"id": "dropped"})).await?;
    assert_eq!(caller.ok("cancel", &["dropped"], json!({})).await?["delivery"], "not_sent");
    assert_eq!(caller.error("wait", &["dropped"], json!({})).await?, "Cancelled NoReply cancelled");

    rig.host.end(&rig.target, TurnEnd::Interrupted);
    says(&caller.error("wait", &["slow"], json!({})).await?, "NoReply Unanswered ");
    assert_eq!(caller.ok("exchange", &["slow"], json!({})).await?["delivery"], "delivered");
    says(&caller.error("steer", &["a", "idle"], json!({"key": "k"})).await?, "NoReply NotSent ");

    rig.host.reply_with(|_| Some("x".repeat(5 << 20)));
    let reply = caller.ok("ask", &["a", "old"], json!({"id": "old"})).await?;
    assert_eq!(reply["text"].as_str().unwrap().len(), 5 << 20);
    rig.json(&["prune", "--older-than", "0s"]).await?;
    let pruned = caller.error("ask", &["a", "old"], json!({"id": "old"})).await?;
    assert_eq!(pruned, "NoReply Pruned pruned");
    assert_eq!(rig.host.sent(), ["slow", "old"]);
    Ok(())
}

async fn an_uncertain_one_can_still_complete(sdk: Sdk) -> Result<()> {
    let rig = Bound::losing_messages().await?;
    let mut caller = Caller::new(sdk, &rig)?;
    says(&caller.error("ask", &["a", "hi"], json!({"id": "x"})).await?, "NoReply Uncertain ");
    let doubted = caller.ok("exchange", &["x"], json!({})).await?;
    assert_eq!(doubted["missing_proof"], json!(["that the request arrived"]));
    rig.arrive_late();
    rig.host.finish(&rig.target, "late");
    rig.json(&["inspect", "x"]).await?;
    rig.reaches("x", "state", "completed").await?;
    assert_eq!(caller.ok("ask", &["a", "hi"], json!({"id": "x"})).await?["text"], "late");
    assert_eq!(rig.host.sent(), ["hi"]);
    Ok(())
}

async fn bad_input_sends_nothing(sdk: Sdk) -> Result<()> {
    let rig = Bound::start().await?;
    let mut caller = Caller::new(sdk, &rig)?;
    caller.ok("ask", &["a", "one"], json!({"id": "x"})).await?;
    assert_eq!(
        caller.error("ask", &["a", "two"], json!({"id": "x"})).await?,
        "Refused id_conflict"
    );
    File::create(rig.dir().join("huge"))?.set_len(1 << 30)?;
    let huge =
        caller.error("ask", &["a", "two"], json!({"id": "y", "attachments": ["huge"]})).await?;
    assert_eq!(huge, "Refused request_too_large");
    for (option, named) in [("attachment", "attachment"), ("attachments", "missing.png")] {
        let refused =
            caller.call("ask", &["a", "two"], json!({"id": "y", option: ["missing.png"]}));
        says(&refused.await?["misuse"], named);
    }
    for timeout in [json!("5"), json!(-1)] {
        let refused = caller.call("ask", &["a", "two"], json!({"id": "y", "timeoutMs": timeout}));
        says(&refused.await?["misuse"], "timeout");
    }
    let without_id = caller.call("ask", &["a", "two"], json!({})).await?;
    says(&without_id["misuse"], "id");
    caller.ok("ask", &["a", "last"], json!({"id": "z"})).await?;
    assert_eq!(rig.host.sent(), ["one", "last"]);

    for _ in 0..2 {
        caller.ok("evidence", &["x"], json!({"save": "kept"})).await?;
    }
    says(
        &caller.call("evidence", &["z"], json!({"save": "kept"})).await?["misuse"],
        "another folder",
    );
    rig.json(&["verify", "kept"]).await?;
    Ok(())
}
