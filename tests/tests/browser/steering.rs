//! Steers, on each kind of page. `has_received` also fails on any click of Stop or Retry.

use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use relay_sdk::v1::{Delivery, ExchangeState, Generation};
use relay_tests::{
    browser::{Asked, Rig, Setup, Tab},
    replica::{Chat, Kind, Layout, Moment, Page, Steering, Step},
    wait_for,
};

const TASK: &str = "A long task";
const STEER: &str = "Use *fewer* words_here.";

in_both_browsers!(scenarios);

async fn scenarios(setup: Setup) -> Result<()> {
    use Layout::*;
    let mut rig = Rig::new(setup).await?.impatient();
    rig.stack.up().await?;
    let rig = &rig;
    together![
        rejected(rig, Shell),
        rejected(rig, Classic),
        not_offered(rig, Shell),
        not_offered(rig, Classic),
        accepted(rig, Shell),
        accepted(rig, Classic),
        queued(rig, Shell),
        queued(rig, Classic),
        interrupting(rig, Shell),
        interrupting(rig, Classic),
        a_checkpoint_gets_its_report(rig),
        eight_retries_of_one_key(rig),
        the_turn_ends_before_the_click(rig),
        an_ordinary_send_waits_for_the_turn(rig),
    ]
    .await
}

/// An exchange whose reply has begun.
async fn working(rig: &Rig, layout: Layout, steering: Steering) -> Result<(Chat, Tab, Asked)> {
    let (chat, tab) = rig.bound(Page { steering, ..Page::of(layout) }).await?;
    let asked = rig.running(&chat, TASK).await?;
    chat.play([Step::write("A wordy start")]).await;
    Ok((chat, tab, asked))
}

/// Ends the running turn, whose answer must complete `asked` with `steer` in its receipt.
async fn concludes(chat: &Chat, asked: &Asked, steer: &Asked) -> Result<()> {
    chat.play(Step::reply("Brief.")).await;
    assert_eq!(asked.reply().await?, "Brief.");
    let path = asked.reaches(ExchangeState::Completed).await?.receipt_path.context("no receipt")?;
    let receipt: serde_json::Value = serde_json::from_slice(&std::fs::read(path)?)?;
    let steers = receipt["transport_evidence"]["steers"].as_array().context("no steers")?;
    assert_eq!(steers.iter().map(|it| &it["exchange_id"]).collect::<Vec<_>>(), [&*steer.id]);
    chat.has_received(&[TASK, STEER]).await
}

async fn accepted(rig: &Rig, layout: Layout) -> Result<()> {
    let (chat, _, asked) = working(rig, layout, Steering::Accepted).await?;
    let steer = rig.steer(&chat, STEER).await?;
    assert_eq!(steer.evidence().await?.generation(), Generation::Continued);
    concludes(&chat, &asked, &steer).await
}

async fn queued(rig: &Rig, layout: Layout) -> Result<()> {
    let (chat, _, asked) = working(rig, layout, Steering::Queued).await?;
    let steer = rig.steer(&chat, STEER).await?;
    let waiting = steer.until(|it| it.delivery() == Delivery::Acknowledged).await?;
    assert_eq!(waiting.state(), ExchangeState::Sending);

    chat.script([]);
    chat.play([Step::Finish]).await;
    assert_eq!(steer.evidence().await?.generation(), Generation::Continued);
    concludes(&chat, &asked, &steer).await
}

async fn interrupting(rig: &Rig, layout: Layout) -> Result<()> {
    let (chat, _, asked) = working(rig, layout, Steering::Interrupting).await?;
    chat.script([]);
    let steer = rig.steer(&chat, STEER).await?;
    assert_eq!(steer.evidence().await?.generation(), Generation::Restarted);
    concludes(&chat, &asked, &steer).await
}

/// The page took the text and its server did not, which nothing on the page proves.
async fn rejected(rig: &Rig, layout: Layout) -> Result<()> {
    let (chat, _, asked) = working(rig, layout, Steering::Rejected).await?;
    let steer = rig.steer(&chat, STEER).await?;
    steer.until(|it| it.delivery() == Delivery::Acknowledged).await?;
    chat.sync().await?;
    chat.play([Step::Finish]).await;
    steer.is_uncertain("request_not_seen").await?;
    assert_eq!(asked.reply().await?, "A wordy start");
    assert!(asked.evidence().await?.steers.is_empty());

    rig.steer(&chat, STEER).await?.is_uncertain("request_not_seen").await?;
    assert_eq!(rig.ask(&chat, "Next").await?.reply().await?, "Reply 3.");
    chat.has_received(&[TASK, STEER, "Next"]).await
}

async fn not_offered(rig: &Rig, layout: Layout) -> Result<()> {
    let (chat, tab, asked) = working(rig, layout, Steering::NotOffered).await?;
    rig.steer(&chat, STEER).await?.is_refused("steer_refused").await?;
    assert_eq!(tab.draft().await?, "");
    chat.play([Step::Finish]).await;
    assert_eq!(asked.reply().await?, "A wordy start");
    chat.has_received(&[TASK]).await
}

async fn eight_retries_of_one_key(rig: &Rig) -> Result<()> {
    let (chat, _, asked) = working(rig, Layout::Shell, Steering::Accepted).await?;
    let retries = try_join_all((0..8).map(|_| rig.steer(&chat, STEER))).await?;
    try_join_all(retries.iter().map(Asked::evidence)).await?;
    concludes(&chat, &asked, &retries[0]).await
}

async fn a_checkpoint_gets_its_report(rig: &Rig) -> Result<()> {
    let (chat, _, asked) = working(rig, Layout::Shell, Steering::Accepted).await?;
    let (name, client) = (chat.id(), rig.stack.client().await?);
    let times = ["--interval-min", "5s", "--floor", "5s"];
    let start = [&["checkpoints", "start", &name, "--text", "Report."][..], &times].concat();
    rig.stack.json(&start).await?;
    chat.until_received(2).await?;
    client.stop_checkpoints(&name).await?;

    let reports = async |texts: &[&str], complete| {
        wait_for("the report", async || {
            let checkpoint = client.checkpoints(&name).await?.checkpoints.pop().unwrap_or_default();
            let same = checkpoint.report.iter().map(|message| &message.text).eq(texts);
            Ok((same && checkpoint.report_complete == complete).then_some(()))
        })
        .await
    };
    let commentary = Step::Add(Kind::Commentary, "Half is done.".into());
    chat.play([commentary, Step::Add(Kind::Commentary, "Now the rest.".into())]).await;
    reports(&["Half is done.", "Now the rest."], false).await?;
    chat.play(Step::reply("All done.")).await;
    reports(&["Half is done.", "Now the rest.", "All done."], true).await?;
    assert_eq!(asked.reply().await?, "All done.");
    chat.has_received(&[TASK, "Report."]).await
}

async fn the_turn_ends_before_the_click(rig: &Rig) -> Result<()> {
    let (chat, tab, asked) = working(rig, Layout::Shell, Steering::Accepted).await?;
    chat.at(Moment::Inserted, [Step::Finish]);
    chat.sync().await?;
    rig.steer(&chat, STEER).await?.is_refused("not_generating").await?;
    assert_eq!(tab.draft().await?, "");
    assert_eq!(asked.reply().await?, "A wordy start");

    rig.steer(&chat, "To an idle page").await?.is_refused("not_generating").await?;
    chat.has_received(&[TASK]).await
}

async fn an_ordinary_send_waits_for_the_turn(rig: &Rig) -> Result<()> {
    let (chat, _) = rig.bound(Page { steering: Steering::Accepted, ..Page::default() }).await?;
    chat.script([]);
    chat.play([Step::Ask(TASK.into())]).await;
    chat.sync().await?;
    let asked = rig.ask(&chat, "Next").await?;
    asked.until(|it| it.reason == "target_busy").await?;

    rig.steer(&chat, STEER).await?.evidence().await?;
    chat.play(Step::reply("Brief.")).await;
    assert_eq!(asked.reply().await?, "Reply 3.");
    chat.has_received(&[STEER, "Next"]).await
}
