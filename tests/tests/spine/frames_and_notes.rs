//! What a carrier tells beside the reply: a frame around the request, and notes on its turn.

use std::fs;

use anyhow::Result;
use relay_proto::carrier::TurnEnd;
use relay_tests::{Bound, Service, says, wait_for_exchange};
use serde_json::{Value, json};

const FRAME: &str = "as a message from a colleague";

async fn verified_receipt(relay: &Bound, exchange: &Value) -> Result<Value> {
    let path = exchange["receipt_path"].as_str().unwrap_or_default();
    assert_eq!(relay.json(&["verify", path]).await?["notes"], exchange["notes"]);
    Ok(serde_json::from_slice(&fs::read(path)?)?)
}

#[tokio::test]
async fn a_declared_frame_and_every_note_reach_the_caller_and_the_receipt() -> Result<()> {
    let mut relay = Bound::start_with("test", |_, host| {
        (host.route.may_frame, host.frame) = (true, FRAME.into());
    })
    .await?;
    let (host, target) = (relay.host.clone(), relay.target.clone());
    let note = |note: &str| {
        host.edit(&target, |turns| turns.last_mut().map(|turn| turn.notes = vec![note.into()]))
    };
    host.reply_manually();
    relay.begin("x").await?;
    relay.reaches("x", "state", "awaiting").await?;
    note("A person opened it.");
    wait_for_exchange(&relay.client().await?, "x", |it| !it.notes.is_empty()).await?;
    let steer = relay.json(&["steer", "a", "left", "--key", "k"]).await?;
    assert_eq!(steer["notes"], json!(["A person opened it."]));
    assert_eq!(steer["transport_evidence"]["frame"], FRAME);

    relay.stack.restart(Service::All).await?;
    note("A tool was denied.\x1b[2J");
    host.finish(&target, "done");
    let run = relay.relay(&["wait", "x"]).await?.ok()?;
    assert_eq!(run.stdout, "done");
    says(&run.stderr, "Note: A person opened it.\nNote: A tool was denied.␛[2J\n");
    let shown = relay.relay(&["show", "x"]).await?.stdout;
    says(&shown, FRAME);
    says(&shown, "A tool was denied.");
    let result = relay.json(&["show", "x"]).await?;
    for record in [&result, &verified_receipt(&relay, &result).await?] {
        assert_eq!(record["notes"], json!(["A person opened it.", "A tool was denied.\x1b[2J"]));
        assert_eq!(record["transport_evidence"]["frame"], FRAME);
    }

    relay.begin("stopped").await?;
    relay.reaches("stopped", "state", "awaiting").await?;
    note("It was stopped at a prompt.");
    host.end(&target, TurnEnd::Interrupted);
    let stderr = relay.relay(&["wait", "stopped"]).await?.exits(1)?.stderr;
    says(&stderr, "Note: It was stopped at a prompt.");
    assert!(!stderr.contains("denied"), "{stderr}");
    Ok(())
}

#[tokio::test]
async fn a_frame_that_the_route_did_not_declare_is_not_the_request() -> Result<()> {
    for (stores_id, reason) in [(true, "request_altered"), (false, "request_not_seen")] {
        let relay = Bound::start_with("test", |stack, host| {
            stack.env("RELAY_GRACE_PERIOD", "200ms");
            (host.route.stores_attempt_id, host.frame) = (stores_id, FRAME.into());
        })
        .await?;
        relay.begin("x").await?;
        let client = relay.client().await?;
        let doubted = |it: &relay_proto::v1::Exchange| !it.missing_proof.is_empty();
        wait_for_exchange(&client, "x", |it| doubted(it) && it.reason == reason).await?;
        let exchange = relay.json(&["inspect", "x"]).await?;
        assert_eq!(exchange["state"], "uncertain");
        assert_eq!(exchange["remote_user_turn_id"], Value::Null);
        assert_eq!(relay.host.sent(), ["x"]);
    }
    Ok(())
}
