//! One ChatGPT conversation through the host route and a real browser together.

use std::fs;

use anyhow::Result;
use relay_tests::{
    browser::{Rig, Setup},
    replica::{Chat, Page, Step},
};
use serde_json::{Value, json};

use crate::{
    agent::Agent,
    desktop::{READ, SEND, copies, is_completed, is_send, obey, perform, report},
};

const TEXT: &str = "What do you make of it?";

#[tokio::test(flavor = "multi_thread")]
async fn the_host_route_and_the_browser_share_the_work() -> Result<()> {
    let mut rig = Rig::new(Setup::Chromium).await?;
    rig.stack.env("RELAY_HOST_PATIENCE", "20s").up().await?;
    tokio::try_join!(
        read_by_the_agent_and_sent_by_the_browser(&rig),
        sent_by_the_agent_and_read_by_the_browser(&rig),
        the_browser_goes_on_when_the_agent_has_gone(&rig),
        a_denial_is_not_gone_round(&rig),
    )?;
    Ok(())
}

async fn ask(rig: &Rig, chat: &Chat, tools: &[&str]) -> Result<(Agent, Value)> {
    chat.script(Step::reply("Not much."));
    let mut agent = Agent::start(&rig.stack, &[]).await?;
    let ask = json!({ "binding": chat.id(), "id": chat.id(), "text": TEXT, "host_tools": tools });
    let standing = agent.call("relay_ask", ask).await?;
    Ok((agent, standing))
}

/// From the verified receipt: who sent, and who saw the reply and whether on an agent's word.
async fn carriers(rig: &Rig, chat: &Chat) -> Result<Value> {
    let result = rig.stack.json(&["wait", &chat.id()]).await?;
    let path = result["receipt_path"].as_str().unwrap();
    rig.stack.json(&["verify", path]).await?;
    let receipt: Value = serde_json::from_slice(&fs::read(path)?)?;
    assert_eq!(receipt["remote_assistant_text"], "Not much.");
    assert_eq!(copies(chat, TEXT), 1);
    let evidence = &receipt["transport_evidence"];
    let senders: Vec<_> =
        evidence["attempts"].as_array().unwrap().iter().map(|it| &it["carrier"]).collect();
    let bound = evidence["observations"].as_array().unwrap().last().unwrap();
    assert_eq!(bound["outcome"], "reply_bound");
    Ok(json!([senders, bound["carrier"], bound["agent_reported"]]))
}

async fn read_by_the_agent_and_sent_by_the_browser(rig: &Rig) -> Result<()> {
    let (chat, _tab) = rig.bound(Page::default()).await?;
    // Otherwise the browser would take over whenever a read of the agent's came too early.
    let bind = ["bind", &chat.id(), &chat.target(), "--allow-send", "--allow-read=host"];
    rig.stack.json(&bind).await?;
    let (mut agent, standing) = ask(rig, &chat, &[READ]).await?;
    obey(&mut agent, &chat, standing, is_completed).await?;
    assert_eq!(carriers(rig, &chat).await?, json!([["browser"], "host", true]));
    assert_eq!(chat.log().await?.received, [TEXT]);
    Ok(())
}

async fn sent_by_the_agent_and_read_by_the_browser(rig: &Rig) -> Result<()> {
    let (chat, _tab) = rig.bound(Page::default()).await?;
    let (mut agent, standing) = ask(rig, &chat, &[SEND]).await?;
    obey(&mut agent, &chat, standing, is_completed).await?;
    assert_eq!(carriers(rig, &chat).await?, json!([["host"], "browser", false]));
    assert_eq!(chat.log().await?.actions(), []);
    Ok(())
}

async fn the_browser_goes_on_when_the_agent_has_gone(rig: &Rig) -> Result<()> {
    let (chat, _tab) = rig.bound(Page::default()).await?;
    let (mut agent, standing) = ask(rig, &chat, &[READ, SEND]).await?;
    let send = &obey(&mut agent, &chat, standing, is_send).await?["operation"];
    let standing = report(&mut agent, send, perform(&chat, send)).await?;
    assert_eq!(standing["operation"]["tool"], READ);
    drop(agent);
    assert_eq!(carriers(rig, &chat).await?, json!([["host"], "browser", false]));
    Ok(())
}

async fn a_denial_is_not_gone_round(rig: &Rig) -> Result<()> {
    let (chat, _tab) = rig.bound(Page::default()).await?;
    let (mut agent, standing) = ask(rig, &chat, &[SEND]).await?;
    let denied = json!({ "ticket": standing["operation"]["ticket"], "denied": true });
    let ended = &agent.call("relay_host_report", denied).await?["exchange"];
    assert_eq!(json!([ended["reason"], ended["delivery"]]), json!(["denied", "not_sent"]));
    assert_eq!(chat.log().await?.actions(), []);

    // With no agent about, the route leaves no trace in a receipt.
    let result = rig.stack.json(&["ask", &chat.id(), TEXT]).await?;
    assert!(!result["transport_evidence"].to_string().contains("\"host\""), "{result:#}");
    Ok(())
}
