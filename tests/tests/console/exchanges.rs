//! The Exchanges view.

use std::{fs, os::unix::fs::PermissionsExt};

use anyhow::Result;
use relay_sdk::v1::{SteerReason, SteerRequest};
use relay_tests::{Service, wait_until};

use crate::desk::{Desk, with_host};

#[tokio::test]
async fn an_exchange_is_followed_live_and_its_receipt_is_really_checked() -> Result<()> {
    let (stack, host) = with_host().await?;
    let target = host.conversation();
    stack.bind("worker", &target).await?;
    host.reply_manually();
    let mut desk = Desk::empty(stack).await?;
    desk.press("Exchanges").await?;
    desk.sees("#list", "No exchanges").await?;

    let id = "review:4.2";
    desk.stack.json(&["ask", "worker", "Ping", "--id", id, "--no-wait"]).await?;
    desk.click("#list .entry", id).await?;
    for step in ["Attempt 1: acknowledged", "Request seen", "Waiting"] {
        desk.sees(".timeline li", step).await?;
    }
    desk.sees(".timeline .pill", "test").await?;
    let steer = SteerRequest {
        binding: "worker".into(),
        key: "nudge".into(),
        request: "Be brief".into(),
        reason: SteerReason::Corrective.into(),
        ..Default::default()
    };
    desk.stack.client().await?.steer(steer).await?;
    desk.sees(".timeline li", "Steered by localCorrective").await?;
    let reads = host.reads().len();
    desk.press("Inspect now").await?;
    desk.sees("#toast", "Read just now").await?;
    assert!(host.reads().len() > reads);

    host.finish(&target, "Pong");
    desk.sees("#receipt", "Verified").await?;
    desk.sees("#list [aria-current=true]", "Completed").await?;
    assert_eq!(desk.texts(".panel .text").await?, ["Ping", "Pong"]);
    let exchange = desk.stack.client().await?.exchange(id).await?;
    desk.press("Download").await?;
    let saved = desk.stack.dir().join(relay_receipt::file_name(exchange.receipt_sha256()));
    let receipt = fs::read(exchange.receipt_path())?;
    let is_saved = async || fs::read(&saved).is_ok_and(|bytes| bytes == receipt);
    relay_tests::wait_until("the receipt under the name that verifies", is_saved).await?;
    desk.press("View").await?;
    assert_eq!(desk.text("dialog pre").await?, fs::read_to_string(exchange.receipt_path())?);

    fs::set_permissions(exchange.response_path(), fs::Permissions::from_mode(0o600))?;
    fs::write(exchange.response_path(), "Forged")?;
    desk.visit(desk.tab.eval("location.href").await?.as_str().unwrap()).await?;
    desk.sees("#receipt", "Does not verify").await?;
    desk.sees("#receipt", "response.txt was changed").await?;

    desk.stack.terminate(Service::All).await?;
    desk.sees("#detail button", "Start Relay").await?;
    desk.stack.up().await?;
    desk.sees("#reply", "Pong").await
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

    let desk = Desk::empty(stack).await?;
    desk.press("Exchanges").await?;
    desk.click("#list .entry", "next").await?;
    desk.sees(".timeline", "Behind lost").await?;
    desk.click("#list .entry", "Uncertain").await?;
    let (proof, remedy) = (lost["missing_proof"][0].as_str().unwrap(), lost["remedy"].as_str());
    desk.sees("#trouble", &format!("Missing proof: {proof}")).await?;
    desk.sees("#trouble", &remedy.unwrap().replace('`', "")).await?;

    desk.press("Cancel…").await?;
    desk.press("Cancel the exchange").await?;
    desk.sees("#detail > header", "Cancelled").await?;
    wait_until("the next send", async || host.sent() == ["Lost", "Next"]).await?;
    desk.sees("#list", "Completed").await?;
    desk.click("label", "Unfinished only").await?;
    desk.sees("#list", "No exchanges").await
}
