//! Wake-ups among several coordinators.

use anyhow::Result;
use relay_proto::v1::{ExchangeState::*, StartExchangeRequest};
use relay_tests::{Service::Coordinator, request, wait_until};

use crate::rig::{LEASE, Rig};

#[tokio::test(flavor = "multi_thread")]
async fn the_survivor_wakes_the_asker_for_a_coordinator_that_never_returns() -> Result<()> {
    let mut rig = Rig::new().await?;
    rig.host.reply_with(|text| (text != "q").then(|| "Thanks.".into()));
    let (mut doomed, survivor) =
        (rig.join_with(&[("RELAY_LEASE", LEASE)]).await?, rig.join().await?);
    doomed.bind("me", &rig.host.conversation()).await?;
    doomed
        .client
        .start(StartExchangeRequest { reply_to: "me".into(), ..request("a", "q") })
        .await?;
    doomed.reaches("q", Awaiting).await?;
    doomed.stack.kill(Coordinator)?;
    rig.host.finish(&rig.target, "An answer.");

    wait_until("the wake-up", async || survivor.client.exchange("wake:q").await.is_ok()).await?;
    assert_eq!(survivor.reply("wake:q").await?, "Thanks.");
    assert_eq!(rig.host.sent().len(), 2);
    Ok(())
}
