//! One exchange in full: what it says must be so.

use std::{fs, os::unix::fs::PermissionsExt};

use anyhow::Result;
use relay_proto::carrier::{Obstacle, ObstacleCode};
use relay_tests::{daily::png, wait_until};

use crate::rig::{Rig, with_host};

#[tokio::test]
async fn an_exchange_is_followed_live_and_its_verdict_says_what_was_checked_when() -> Result<()> {
    let (stack, host) = with_host().await?;
    let target = host.conversation();
    stack.bind("worker", &target).await?;
    host.reply_manually();
    let rig = Rig::at(stack, "Exchanges").await?;
    rig.sees("#list", "No exchanges").await?;

    let id = "review:4.2";
    fs::write(rig.stack.dir().join("shot.png"), png(8, 8)?)?;
    let ask = ["ask", "worker", "Ping", "--id", id, "--attach", "shot.png", "--no-wait"];
    rig.stack.json(&ask).await?;
    rig.open_exchange(id).await?;
    for step in ["Attempt 1: acknowledged", "Request seen", "Waiting"] {
        rig.sees(".timeline li", step).await?;
    }
    rig.stack.json(&["steer", "worker", "Be brief", "--key", "nudge"]).await?;
    rig.sees(".timeline li", "Steered by localCorrective").await?;
    rig.sees("#related blockquote", "Be brief").await?;
    rig.click("#related a", "steer:nudge").await?;
    rig.sees("#reply", "A steer has no reply").await?;
    rig.click("#related a", id).await?;
    let reads = host.reads().len();
    rig.press("Inspect now").await?;
    rig.sees("#toast", "Read at").await?;
    assert!(host.reads().len() > reads);

    rig.press("Cancel…").await?;
    host.finish(&target, "Pong");
    rig.sees("#verdict", "Verified").await?;
    rig.press("Cancel the exchange").await?;
    rig.sees("#notices", "had already completed").await?;
    rig.sees("#list [aria-current=true]", "Completed").await?;
    assert_eq!(rig.texts(".reading > :last-child").await?, ["Ping", "Pong"]);
    rig.sees("#verdict", "request.txt, attachment-1.png, response.txt, the receipt").await?;

    rig.press("Download").await?;
    let saved = "evidence-review_4.2.zip";
    wait_until("the download", async || rig.stack.dir().join(saved).exists()).await?;
    assert_eq!(rig.stack.json(&["verify", saved]).await?["files"].as_array().unwrap().len(), 4);
    let exchange = rig.stack.client().await?.exchange(id).await?;
    rig.press("View").await?;
    assert_eq!(rig.text("dialog pre").await?, fs::read_to_string(exchange.receipt_path())?);
    rig.press("Close").await?;

    fs::set_permissions(exchange.response_path(), fs::Permissions::from_mode(0o600))?;
    fs::write(exchange.response_path(), "Forged")?;
    rig.press("Check again").await?;
    rig.sees("#verdict", "Does not verify").await?;
    rig.sees("#verdict", "response.txt was changed").await?;

    rig.stack.json(&["prune", "--older-than", "0s"]).await?;
    rig.sees("#reply", "It was pruned").await?;
    rig.sees("#receipt", exchange.remote_assistant_sha256()).await?;
    assert!(rig.texts("#receipt .bad, #verdict").await?.is_empty());
    Ok(())
}

#[tokio::test]
async fn a_blocker_is_linked_and_cancelling_it_frees_the_lane() -> Result<()> {
    let (stack, host) = with_host().await?;
    stack.bind("worker", &host.conversation()).await?;
    host.set(|switches| switches.lose_message = true);
    let lost = stack.relay(&["ask", "worker", "Lost", "--id", "lost", "--json"]).await?;
    let lost = lost.exits(4)?.json()?;
    host.set(|switches| switches.lose_message = false);
    for id in ["unsent", "next"] {
        stack.json(&["ask", "worker", id, "--id", id, "--no-wait"]).await?;
    }
    stack.json(&["cancel", "unsent"]).await?;
    stack.json(&["prune", "--older-than", "0s"]).await?;

    let rig = Rig::at(stack, "Exchanges").await?;
    rig.open_exchange("unsent").await?;
    rig.sees("#reply", "There is no reply.").await?;
    rig.open_exchange("next").await?;
    rig.sees("#trouble", "the exchange that blocks it").await?;
    rig.click("#related a", "lost").await?;
    rig.sees("#related", "Holds up next").await?;
    let (proof, remedy) = (lost["missing_proof"][0].as_str().unwrap(), lost["remedy"].as_str());
    rig.sees("#trouble", &format!("Missing proof: {}", proof.replace('`', ""))).await?;
    rig.sees("#trouble", &remedy.unwrap().replace('`', "")).await?;

    rig.press("Cancel…").await?;
    rig.press("Cancel the exchange").await?;
    rig.sees("#detail > header", "Cancelled").await?;
    wait_until("the next send", async || host.sent() == ["Lost", "next"]).await?;

    let signed_out = Obstacle::new(ObstacleCode::LoginRequired, "the provider said 401");
    host.set(|switches| switches.refuse_sends = Some(signed_out));
    rig.stack.relay(&["ask", "worker", "Refused"]).await?.exits(1)?;
    rig.open_exchange("Refused").await?;
    rig.sees("#trouble", "ask again under a new id").await?;
    let advice = rig.text("#trouble").await?;
    assert!(advice.contains("ign in") && !advice.contains("inspect"), "{advice}");
    Ok(())
}

#[tokio::test]
async fn a_fan_out_and_a_wake_up_link_to_each_other() -> Result<()> {
    let (stack, host) = with_host().await?;
    for name in ["left", "right", "asker"] {
        stack.bind(name, &host.conversation()).await?;
    }
    stack.json(&["ask", "left,right", "Both", "--id", "poll", "--reply-to", "asker"]).await?;
    stack.reaches("poll:right", "state", "completed").await?;
    let rig = Rig::at(stack, "Exchanges").await?;
    rig.open_exchange("wake:poll:left").await?;
    rig.click("#related a", "poll:left").await?;
    rig.sees("#related", "Wakes with wake:poll:left").await?;
    rig.click("#related a", "right").await?;
    rig.sees("#related", "Asked together with left").await
}
