//! A lane passes to another coordinator, and its attempt goes back to its journal.

use anyhow::{Context, Result};
use relay_proto::v1::{AttemptOutcome::*, Exchange, ExchangeState::*};
use relay_tests::{Service::Coordinator, TestHost, gate::Gate, wait_until};
use rustix::process::Signal;

use crate::{
    proxy::{Fault, Proxy},
    rig::{LEASE, Node, Rig},
};

fn outcomes(exchange: Exchange) -> Vec<(relay_proto::v1::AttemptOutcome, String)> {
    let attempts = exchange.transport_evidence.unwrap_or_default().attempts;
    attempts.into_iter().map(|attempt| (attempt.outcome(), attempt.reason)).collect()
}

/// A coordinator that has recorded an attempt to send `text`, whose call waits at the gate.
async fn about_to_send(rig: &mut Rig, text: &str) -> Result<(Node, Gate, Proxy)> {
    let (proxy, gate) = (Proxy::to(rig.workstation.address(7450)).await?, Gate::new());
    let carriers = format!("test=http://{}", proxy.address);
    let node = rig.join_with(&[("RELAY_CARRIERS", &carriers), ("RELAY_LEASE", LEASE)]).await?;
    proxy.on(text, Fault::Delay(gate.clone()));
    node.begin(text).await?;
    gate.reached().await?;
    Ok((node, gate, proxy))
}

#[tokio::test(flavor = "multi_thread")]
async fn a_coordinator_that_wakes_after_its_lease_cannot_send_again() -> Result<()> {
    let mut rig = Rig::new().await?;
    let (mut sleeper, gate, _proxy) = about_to_send(&mut rig, "only-once").await?;
    sleeper.signal(Signal::STOP)?;
    let heir = rig.join().await?;
    let done = heir.reaches("only-once", Completed).await?;
    assert_eq!(
        outcomes(done.clone()),
        [(NotAccepted, "sealed".into()), (Acknowledged, String::new())]
    );

    // Its next exchange follows the late call down the same connection.
    gate.open();
    sleeper.signal(Signal::CONT)?;
    sleeper.begin("afterwards").await?;
    assert_eq!(sleeper.reply("afterwards").await?, "re: afterwards");
    assert_eq!(
        (rig.host.submits(), rig.host.sent()),
        (2, vec!["only-once".into(), "afterwards".into()])
    );
    assert_eq!(sleeper.client.exchange("only-once").await?.receipt_sha256, done.receipt_sha256);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cancellation_outlives_the_owner_that_it_was_meant_for() -> Result<()> {
    let mut rig = Rig::new().await?;
    rig.host.reply_manually();
    let mut owner = rig.join_with(&[("RELAY_LEASE", LEASE)]).await?;
    owner.begin("x").await?;
    owner.reaches("x", Awaiting).await?;
    let heir = rig.join().await?;
    owner.stack.kill(Coordinator)?;
    assert_eq!(heir.client.cancel("x", false).await?.state(), Cancelled);
    assert_eq!(rig.host.sent(), ["x"]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn the_heir_reads_a_waiting_cancellation_before_it_sends() -> Result<()> {
    let mut rig = Rig::new().await?;
    rig.host.say(&rig.target, "busy");
    let mut owner = rig.join_with(&[("RELAY_LEASE", "6s")]).await?;
    owner.begin("x").await?;
    wait_until("the owner to look", async || rig.host.is_held(&rig.target)).await?;
    let heir = rig.join().await?;
    owner.stack.kill(Coordinator)?;
    rig.host.finish(&rig.target, "done");
    assert_eq!(heir.client.cancel("x", false).await?.state(), Cancelled);
    assert_eq!(rig.host.submits(), 0);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_start_that_keeps_failing_does_not_keep_its_lanes() -> Result<()> {
    let mut rig = Rig::new().await?;
    rig.host.reply_manually();
    let mut owner = rig.join_with(&[("RELAY_LEASE", LEASE)]).await?;
    owner.begin("x").await?;
    owner.reaches("x", Awaiting).await?;
    let heir = rig.join().await?;
    owner.stack.kill(Coordinator)?;
    rig.host.finish(&rig.target, "done");
    owner.stack.env("RELAY_GRACE_PERIOD", "0s");
    wait_until("the heir to finish it", async || {
        assert!(owner.stack.start(Coordinator).await.is_err());
        heir.client.exchange("x").await.is_ok_and(|it| it.state() == Completed)
    })
    .await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_coordinator_that_stops_or_restarts_does_not_wait_out_its_lease() -> Result<()> {
    let mut rig = Rig::new().await?;
    rig.host.reply_manually();
    let (mut owner, heir) = (rig.join_with(&[("RELAY_LEASE", "1h")]).await?, rig.join().await?);
    for id in ["first", "second"] {
        owner.begin(id).await?;
    }
    owner.reaches("first", Awaiting).await?;
    owner.stack.restart(Coordinator).await?;
    rig.host.finish(&rig.target, "one");
    heir.reaches("second", Awaiting).await?;

    assert!(owner.stack.terminate(Coordinator).await?.success());
    rig.host.finish(&rig.target, "two");
    assert_eq!([heir.reply("first").await?, heir.reply("second").await?], ["one", "two"]);
    assert_eq!(rig.host.sent(), ["first", "second"]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn an_attempt_is_sealed_in_its_own_journal_under_whatever_name() -> Result<()> {
    let mut rig = Rig::new().await?;
    let (mut first, _gate, _proxy) = about_to_send(&mut rig, "renamed").await?;
    first.stack.kill(Coordinator)?;
    let carriers = format!("laptop={}", rig.workstation.carrier("test")?.url());
    let heir = rig.join_with(&[("RELAY_CARRIERS", &carriers)]).await?;
    let done = heir.reaches("renamed", Completed).await?;
    assert_eq!(outcomes(done), [(NotAccepted, "sealed".into()), (Acknowledged, String::new())]);
    assert_eq!(rig.host.sent(), ["renamed"]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_binding_keeps_to_the_carrier_instance_that_it_names() -> Result<()> {
    let mut rig = Rig::new().await?;
    // The same id on two machines is two conversations, and by name `test` would be asked first.
    let theirs = TestHost::new("test");
    theirs.create(&rig.target);
    rig.workstation.add_carrier("yours", theirs.clone()).await?;
    let [test, yours] = [7450, 7451].map(|port| rig.workstation.address(port));
    let carriers = format!("test=http://{test},yours=http://{yours}");
    let variables = [("RELAY_CARRIERS", &*carriers), ("RELAY_LEASE", LEASE)];
    let mut first = rig.join_with(&variables).await?;
    first.stack.json(&["bind", "a", &rig.target, "--allow-send", "--carrier", "yours"]).await?;
    let reads = rig.host.reads().len();

    theirs.set(|host| host.stall_after_send = true);
    first.begin("x").await?;
    wait_until("the send", async || theirs.sent() == ["x"]).await?;
    first.stack.kill(Coordinator)?;
    theirs.set(|host| host.stall_after_send = false);
    let mut heir = rig.machine()?;
    heir.env("RELAY_CARRIERS", &carriers);
    let done = Node::start(heir).await?.reaches("x", Completed).await?;
    let attempts = done.transport_evidence.context("no evidence")?.attempts;
    assert_eq!(
        attempts.iter().map(|it| (&*it.carrier, it.outcome())).collect::<Vec<_>>(),
        [("yours", Acknowledged)]
    );
    assert_eq!((theirs.submits(), rig.host.submits(), rig.host.reads().len()), (1, 0, reads));
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_start_that_fails_after_joining_keeps_no_lease() -> Result<()> {
    let mut rig = Rig::new().await?;
    let mut stack = rig.machine()?;
    let listen = stack.env("RELAY_LEASE", "1h").address(7440).to_string();
    let mut serve = stack.command(&["serve", "coordinator", "--json", "--listen", &listen]);
    // It cannot say that it is ready.
    let ended = serve.stdout(std::fs::File::create("/dev/full")?).status();
    assert!(!tokio::time::timeout(relay_tests::PATIENCE, ended).await??.success());
    let leases = "SELECT expires > now() FROM relay.coordinators WHERE number > 0";
    assert_eq!(rig.database.sql(leases)?, "f");
    Ok(())
}
