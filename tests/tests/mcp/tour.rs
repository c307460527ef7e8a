//! Every tool against the real stack, in each generation of the protocol.

use std::collections::BTreeSet;

use anyhow::Result;
use relay_tests::{Bound, wait_for};
use serde_json::{Value, json};

use crate::{agent::Agent, packs::transcript, says};

#[tokio::test]
async fn every_tool_works_after_a_handshake() -> Result<()> {
    tour("handshake", "2025-11-25").await
}

#[tokio::test]
async fn every_tool_works_after_discovery() -> Result<()> {
    tour("discover", "2026-07-28").await
}

async fn tour(generation: &str, version: &str) -> Result<()> {
    let relay = &Bound::start_with("chatgpt", |stack, _| {
        stack.env("RELAY_GRACE_PERIOD", "200ms");
    })
    .await?;
    let agent = &mut Agent::speaking(generation, relay, &[]).await?;
    assert_eq!(agent.session["version"], version);

    exchanges(relay, agent).await?;
    packs(relay, agent).await?;
    selector(agent).await?;
    host_route(relay, agent).await?;
    worker(relay, agent).await?;
    locks(relay, agent).await?;

    let tools = agent.session["tools"].as_array().unwrap();
    let listed: BTreeSet<_> = tools.iter().map(|it| it["name"].as_str().unwrap().into()).collect();
    assert_eq!(agent.used, listed);
    Ok(())
}

async fn exchanges(relay: &Bound, agent: &mut Agent) -> Result<()> {
    let bound = json!([{
        "name": "a", "target": relay.target, "mode": "agent", "can_send": true,
        "title": "", "folder": "", "options": {},
    }]);
    assert_eq!(agent.call("relay_bindings", json!({})).await?["bindings"], bound);
    let asked = agent.call("relay_ask", json!({ "binding": "a", "id": "1", "text": "hi" })).await?;
    assert_eq!(asked["reply"]["text"], "re: hi");
    relay.json(&["verify", asked["exchange"]["receipt_path"].as_str().unwrap()]).await?;
    for tool in ["relay_wait", "relay_inspect"] {
        assert_eq!(agent.call(tool, json!({ "id": "1" })).await?, asked);
    }

    let read = agent.call("relay_read", json!({ "binding": "a" })).await?;
    assert_eq!(read["messages"][1]["text"], "re: hi");

    relay.host.say(&relay.target, "theirs");
    let queued = json!({ "binding": "a", "id": "2", "text": "never", "wait_seconds": 0 });
    assert_eq!(agent.call("relay_ask", queued).await?["exchange"]["state"], "queued");
    let cancelled = agent.call("relay_cancel", json!({ "id": "2" })).await?;
    assert_eq!(cancelled["exchange"]["delivery"], "not_sent");
    relay.host.finish(&relay.target, "use redb");
    let adopt = json!({ "binding": "a", "id": "3", "text": "theirs" });
    assert_eq!(agent.call("relay_adopt", adopt).await?["reply"]["text"], "use redb");

    let finished = &agent.call("relay_receipts", json!({})).await?["finished"];
    assert_eq!(
        json!([finished[0]["id"], finished[1]["id"], finished[2]["id"]]),
        json!(["3", "2", "1"])
    );
    assert_eq!(relay.host.sent(), ["hi"]);
    Ok(())
}

async fn packs(relay: &Bound, agent: &mut Agent) -> Result<()> {
    let thread = relay.target.trim_start_matches("chatgpt:");
    let read = agent.call("relay_read_thread", json!({ "threadId": thread })).await?;
    let history = &read["history"];
    let found =
        agent.call("relay_history", json!({ "history": history, "search": "redb" })).await?;
    let selections = json!([{ "localId": found["messages"][0]["localId"] }]);
    let make = json!({ "history": history, "selections": selections, "question": "Agreed?" });
    let pack = &agent.call("relay_pack", make).await?["draftId"];
    let preview = agent.call("relay_preview", json!({ "pack": pack })).await?["preview"].take();
    let exported = agent.call("relay_export", json!({ "pack": pack, "format": "md" })).await?;
    says(&exported["content"], "use redb");
    let check = json!({ "pack": pack, "history": history });
    assert_eq!(
        agent.call("relay_check_sources", check).await?["sources"][0]["status"],
        "unchanged"
    );

    let prepare = json!({ "pack": pack, "targetThreadId": thread });
    let prepared = agent.call("relay_prepare", prepare.clone()).await?;
    assert_eq!(prepared["preview"], preview);
    let receipt = json!({ "receiptId": prepared["receiptId"] });
    says(&agent.call("relay_reconcile", receipt.clone()).await?["next"], "has not been sent");
    let sent = agent.call("relay_send", receipt.clone()).await?;
    assert_eq!(sent["exchange"]["state"], "completed");
    assert_eq!(agent.call("relay_prepare", prepare).await?["receiptId"], prepared["receiptId"]);
    for tool in ["relay_send", "relay_reconcile"] {
        assert_eq!(agent.call(tool, receipt.clone()).await?, sent);
    }
    assert_eq!(relay.host.sent(), ["hi", preview["text"].as_str().unwrap()]);
    Ok(())
}

async fn selector(agent: &mut Agent) -> Result<()> {
    let file = json!({ "text": transcript("use redb"), "sourceUri": "chat:1" });
    assert_eq!(agent.call("relay_import", file.clone()).await?["conversation_count"], 1);
    let imported = agent.call("relay_import_open", file).await?;
    let read = agent.call("relay_read_thread_open", json!({ "threadId": "a" })).await?;
    let again = agent.call("relay_selector", json!({ "draftId": read["draftId"] })).await?;
    assert_eq!(again["url"], read["url"]);
    for opened in [imported, read] {
        // It ends there: with the console's token after it, the agent could confirm for the user.
        let (url, draft) = (opened["url"].as_str().unwrap(), opened["draftId"].as_str().unwrap());
        assert!(url.ends_with(&format!("/?draft={draft}")), "{url}");
    }
    Ok(())
}

async fn host_route(relay: &Bound, agent: &mut Agent) -> Result<()> {
    let target = &relay.host.conversation();
    relay.json(&["bind", "lent", target, "--allow-send=host"]).await?;
    let tools = ["send_message_to_thread"];
    let ask = json!({ "binding": "lent", "id": "4", "text": "by hand", "host_tools": tools });
    let operation = &agent.call("relay_ask", ask).await?["operation"];
    relay.host.say(target, operation["arguments"]["prompt"].as_str().unwrap());
    relay.host.finish(target, "got it");
    let result = json!({ "threadId": operation["arguments"]["threadId"] });
    let report = json!({ "ticket": operation["ticket"], "result": result });
    assert_eq!(agent.call("relay_host_report", report).await?["reply"]["text"], "got it");
    Ok(())
}

async fn worker(relay: &Bound, agent: &mut Agent) -> Result<()> {
    let before = relay.host.sent().len();
    let steer = |key| json!({ "binding": "a", "key": key, "text": "left", "reason": "corrective" });
    let idle = agent.call("worker.steer", steer("idle")).await?;
    assert_eq!(idle["exchange"]["reason"], "not_generating");
    relay.host.say(&relay.target, "work");
    for _ in 0..2 {
        let steered = agent.call("worker.steer", steer("busy")).await?;
        assert_eq!(steered["exchange"]["delivery"], "delivered");
    }

    let schedule = |action| json!({ "binding": "a", "action": action });
    assert_eq!(agent.call("worker.checkpoints", schedule("start")).await?["state"], "running");
    let correct = json!({ "binding": "a", "action": "correct", "key": "c", "text": "right" });
    let mut seen = agent.call("worker.checkpoints", correct).await?;
    while seen["checkpoints"][0]["delivery"] != "delivered" {
        seen = news(agent, &seen).await?["schedule"].take();
    }
    relay.host.finish(&relay.target, "turned right");
    let report = wait_for("the report", async || {
        let mut reported = news(agent, &seen).await?;
        seen = reported["schedule"].take();
        Ok((seen["checkpoints"][0]["report_complete"] == true).then_some(reported))
    });
    assert_eq!(report.await?["report"]["text"], "turned right");
    assert_eq!(agent.call("worker.checkpoints", schedule("stop")).await?["state"], "ended");
    assert_eq!(relay.host.sent()[before..], ["left", "right"]);
    Ok(())
}

async fn news(agent: &mut Agent, seen: &Value) -> Result<Value> {
    agent
        .call("worker.reports", json!({ "binding": "a", "after_revision": seen["revision"] }))
        .await
}

async fn locks(relay: &Bound, agent: &mut Agent) -> Result<()> {
    relay.host.set(|host| host.lose_message = true);
    let lost =
        agent.call("relay_ask", json!({ "binding": "a", "id": "5", "text": "lost" })).await?;
    assert_eq!(lost["exchange"]["state"], "uncertain");
    says(&lost["next"], "Do not send it again");
    let lock = agent.call("relay_lock_diagnose", json!({ "receiptId": "5" })).await?;
    assert_eq!(json!([lock["holder"], lock["recoverable"]]), json!(["5", true]));
    let recover = |confirm| json!({ "receiptId": "5", "expectedLockToken": lock["lockToken"], "confirm": confirm });
    agent.refused("relay_lock_recover", recover(false)).await?;
    assert_eq!(agent.call("relay_lock_recover", recover(true)).await?["state"], "cancelled");
    assert_eq!(relay.host.sent().iter().filter(|text| *text == "lost").count(), 1);
    Ok(())
}
