//! Reads while a reply is being written.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use relay_proto::v1::{
    ExchangeState::{Awaiting, Failed},
    StartExchangeRequest,
};
use relay_tests::wait_until;

use crate::rig::{Rig, request};

#[tokio::test]
async fn with_events_neither_time_nor_a_clients_timeout_causes_a_read() -> Result<()> {
    let rig = Rig::with(|_, host| host.reply_manually()).await?;
    rig.begin("x", "hi").await?;
    rig.reaches("x", Awaiting).await?;
    let wait = ["wait", "x", "--timeout", "2s"];
    rig.stack.relay(&wait).await?.exits(3)?;
    let reads = rig.host.reads().len();
    rig.stack.relay(&wait).await?.exits(3)?;
    assert_eq!(rig.host.reads().len(), reads);
    rig.client.inspect("x").await?;
    assert!(rig.host.reads().len() > reads);
    Ok(())
}

#[tokio::test]
async fn without_events_the_next_check_is_stored_shown_and_kept_after_a_crash() -> Result<()> {
    let mut rig = Rig::with(|_, host| host.set(|host| host.route.gets_events = false)).await?;
    rig.host.reply_manually();
    rig.begin("x", "hi").await?;
    rig.reaches("x", Awaiting).await?;
    let shown = rig.stack.relay(&["show", "x"]).await?.ok()?.stdout;
    assert!(shown.contains("with no earlier reply to judge by"), "{shown}");

    // A slow machine may make a check between the two steps, but never one that is early.
    let waiting = rig.client.exchange("x").await?.waiting.unwrap();
    let planned = SystemTime::try_from(waiting.next_check_time.unwrap())?;
    let last = SystemTime::try_from(waiting.observe_time.unwrap())? + Duration::from_millis(1);
    assert!(waiting.estimate.is_some() && planned > last + Duration::from_secs(1));
    rig.crash().await?;
    let next_read = || rig.host.reads().into_iter().find(|read| *read > last);
    wait_until("the next check", async || next_read().is_some()).await?;
    assert!(next_read() >= Some(planned - Duration::from_millis(1)));

    rig.host.finish(&rig.target, "done");
    assert_eq!(rig.client.inspect("x").await?.remote_assistant_text(), "done");
    Ok(())
}

#[tokio::test]
async fn an_unloaded_lane_keeps_its_timers_takes_commands_and_hears_of_its_reply() -> Result<()> {
    let rig = Rig::with(|stack, host| {
        stack.env("RELAY_LOADED_LANES", "0");
        host.reply_manually();
    })
    .await?;
    rig.begin("x", "hi").await?;
    rig.reaches("x", Awaiting).await?;
    let send_within = Some(Duration::from_millis(300).try_into()?);
    rig.client.start(StartExchangeRequest { send_within, ..request("late", "late") }).await?;
    assert_eq!(rig.reaches("late", Failed).await?.reason, "send_by_passed");
    rig.begin("y", "next").await?;
    rig.client.inspect("x").await?;

    rig.host.finish(&rig.target, "first");
    assert_eq!(rig.reply("x").await?, "first");
    rig.once("y", |it| it.state() == Awaiting && it.waiting.is_some()).await?;
    // A lane in memory would have its answer from the read that is waiting, and make no other.
    let finished = SystemTime::now();
    rig.host.finish(&rig.target, "second");
    assert_eq!(rig.reply("y").await?, "second");
    assert!(rig.host.reads().last() > Some(&finished));
    assert_eq!(rig.host.sent(), ["hi", "next"]);
    Ok(())
}
