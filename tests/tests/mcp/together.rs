//! An agent that only asks: few tools, several conversations, and being woken.

use anyhow::Result;
use relay_tests::{Bound, wait_until};
use serde_json::json;

use crate::{agent::Agent, says};

#[tokio::test]
async fn the_group_ask_is_small_and_does_the_daily_work() -> Result<()> {
    let relay = &Bound::start_with("codex", |_, _| ()).await?;
    let agent = &mut Agent::start(relay, &["--tools", "ask"]).await?;
    let tools = agent.session["tools"].as_array().unwrap();
    let names: Vec<_> = tools.iter().map(|tool| tool["name"].as_str().unwrap()).collect();
    assert_eq!(
        names,
        ["relay_bindings", "relay_ask", "relay_wait", "relay_receipts", "relay_read"]
    );
    // Such JSON takes four bytes or more for a token.
    let definitions = agent.session["tools"].to_string();
    assert!(definitions.len() < 4 * 1_500, "{} bytes", definitions.len());

    let [b, me] = [(); 2].map(|()| relay.host.conversation());
    relay.bind("b", &b).await?;
    relay.host.say(&b, "their own work");
    let read = agent.call("relay_read", json!({ "binding": "b" })).await?;
    assert_eq!(json!([read["busy"], read["messages"][0]["text"]]), json!([true, "their own work"]));
    let ask = json!({ "binding": "a,b", "id": "x", "text": "Safe?", "wait_seconds": 1 });
    says(&agent.call("relay_ask", ask).await?["next"], "Call relay_wait with id");
    relay.host.finish(&b, "done");
    let both = agent.call("relay_wait", json!({ "id": "x" })).await?["several"].take();
    assert_eq!(
        json!([both[0]["reply"]["text"], both[1]["exchange"]["id"]]),
        json!(["re: Safe?", "x:b"])
    );
    let read = agent.call("relay_read", json!({ "binding": "b", "turns": 1 })).await?;
    assert_eq!(json!([read["busy"], read["messages"][1]["text"]]), json!([false, "re: Safe?"]));

    let ask = json!({ "binding": "a", "id": "y", "text": "Later?", "reply_to": "self" });
    assert_eq!(agent.refused("relay_ask", ask.clone()).await?["code"], "not_in_conversation");
    agent.meta = json!({ "threadId": me.trim_start_matches("codex:") });
    assert_eq!(agent.refused("relay_ask", ask.clone()).await?["code"], "not_bound");
    relay.bind("me", &me).await?;
    relay.host.say(&relay.target, "busy");
    says(&agent.call("relay_ask", ask).await?["next"], "end your turn");
    relay.host.finish(&relay.target, "free");
    wait_until("the wake-up", async || relay.host.sent().len() == 4).await?;
    let woken = relay.host.sends().pop().unwrap();
    assert_eq!(woken.target, me);
    says(&json!(woken.text), "> re: Later?");
    Ok(())
}
