//! The Exchanges view.

use std::{fs, os::unix::fs::PermissionsExt};

use anyhow::Result;
use relay_sdk::v1::{SteerReason, SteerRequest};
use relay_tests::{Service, wait_until};

use crate::rig::{Rig, with_host};

#[tokio::test]
async fn an_exchange_is_followed_live_and_its_receipt_is_really_checked() -> Result<()> {
    let (stack, host) = with_host().await?;
    let target = host.conversation();
    stack.bind("worker", &target).await?;
    host.reply_manually();
    let mut rig = Rig::empty(stack).await?;
    rig.press("Exchanges").await?;
    rig.sees("#list", "No exchanges").await?;

    let id = "review:4.2";
    rig.stack.json(&["ask", "worker", "Ping", "--id", id, "--no-wait"]).await?;
    rig.click("#list .entry", id).await?;
    for step in ["Attempt 1: acknowledged", "Request seen", "Waiting"] {
        rig.sees(".timeline li", step).await?;
    }
    rig.sees(".timeline .pill", "test").await?;
    let steer = SteerRequest {
        binding: "worker".into(),
        key: "nudge".into(),
        request: "Be brief".into(),
        reason: SteerReason::Corrective.into(),
        ..Default::default()
    };
    rig.stack.client().await?.steer(steer).await?;
    rig.sees(".timeline li", "Steered by localCorrective").await?;
    let reads = host.reads().len();
    rig.press("Inspect now").await?;
    rig.sees("#toast", "Read just now").await?;
    assert!(host.reads().len() > reads);

    host.finish(&target, "Pong");
    rig.sees("#receipt", "Verified").await?;
    rig.sees("#list [aria-current=true]", "Completed").await?;
    assert_eq!(rig.texts(".panel .text").await?, ["Ping", "Pong"]);
    let exchange = rig.stack.client().await?.exchange(id).await?;
    rig.press("Download").await?;
    let saved = rig.stack.dir().join(relay_receipt::file_name(exchange.receipt_sha256()));
    let receipt = fs::read(exchange.receipt_path())?;
    let is_saved = async || fs::read(&saved).is_ok_and(|bytes| bytes == receipt);
    relay_tests::wait_until("the receipt under the name that verifies", is_saved).await?;
    rig.press("View").await?;
    assert_eq!(rig.text("dialog pre").await?, fs::read_to_string(exchange.receipt_path())?);

    fs::set_permissions(exchange.response_path(), fs::Permissions::from_mode(0o600))?;
    fs::write(exchange.response_path(), "Forged")?;
    rig.visit(rig.tab.eval("location.href").await?.as_str().unwrap()).await?;
    rig.sees("#receipt", "Does not verify").await?;
    rig.sees("#receipt", "response.txt was changed").await?;

    rig.stack.terminate(Service::All).await?;
    rig.sees("#detail button", "Start Relay").await?;
    rig.stack.up().await?;
    rig.sees("#reply", "Pong").await
}

#[tokio::test]
async fn missing_proof_comes_with_its_remedy_and_cancelling_frees_the_lane() -> Result<()> {
    let (stack, host) = with_host().await?;
    stack.bind("worker", &host.conversation()).await?;
    host.set(|switches| switches.lose_message = true);
    let lost = stack.relay(&["ask", "worker", "Lost", "--id", "lost", "--json"]).await?;
    let lost = lost.exits(4)?.json()?;
    host.set(|switches| switches.lose_message = false);
    stack.json(&["ask", "worker", "Next", "--id", "next", "--no-wait"]).await?;

    let rig = Rig::empty(stack).await?;
    rig.press("Exchanges").await?;
    rig.click("#list .entry", "next").await?;
    rig.sees(".timeline", "Behind lost").await?;
    rig.click("#list .entry", "Uncertain").await?;
    let (proof, remedy) = (lost["missing_proof"][0].as_str().unwrap(), lost["remedy"].as_str());
    rig.sees("#trouble", &format!("Missing proof: {proof}")).await?;
    rig.sees("#trouble", &remedy.unwrap().replace('`', "")).await?;

    rig.press("Cancel…").await?;
    rig.press("Cancel the exchange").await?;
    rig.sees("#detail > header", "Cancelled").await?;
    wait_until("the next send", async || host.sent() == ["Lost", "Next"]).await?;
    rig.sees("#list", "Completed").await?;
    rig.click("label", "Unfinished only").await?;
    rig.sees("#list", "No exchanges").await
}
