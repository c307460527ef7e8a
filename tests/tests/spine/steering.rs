//! A checkpoint schedule across a crash.

use anyhow::Result;
use relay_proto::v1::ExchangeState::Awaiting;
use relay_tests::wait_for;

use crate::rig::Rig;

#[tokio::test]
async fn a_schedule_outlives_a_crash_and_each_intent_goes_out_once() -> Result<()> {
    let mut rig = Rig::with(|_, host| host.reply_manually()).await?;
    rig.begin("work", "work").await?;
    rig.reaches("work", Awaiting).await?;
    let start = ["checkpoints", "start", "a", "--text", "report", "--interval-min", "1s"];
    rig.stack.json(&[&start[..], &["--floor", "1h"]].concat()).await?;
    let correct = ["checkpoints", "correct", "a", "left", "--key", "k"];
    for _ in 0..2 {
        rig.stack.json(&correct).await?;
        rig.crash().await?;
    }
    let schedule = async || Ok::<_, anyhow::Error>(rig.client.checkpoints("a").await?.checkpoints);
    wait_for("both", async || Ok((schedule().await?.len() == 2).then_some(()))).await?;
    rig.client.stop_checkpoints("a").await?;
    rig.host.finish(&rig.target, "done");

    let work = rig.once("work", |it| it.remote_assistant_text() == "done").await?;
    assert_eq!(work.transport_evidence.unwrap().steers.len(), 2);
    let reported =
        async || Ok(Some(schedule().await?).filter(|all| all.iter().all(|it| it.report_complete)));
    let reports = wait_for("the reports", reported).await?;
    assert!(reports.iter().flat_map(|it| &it.report).map(|line| &line.text).eq(["done"]));
    let mut sent = rig.host.sent();
    sent.sort();
    assert_eq!(sent, ["left", "report", "work"]);
    Ok(())
}
