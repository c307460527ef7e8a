//! `token`, `lock`, `backup`, `restore` and `prune`.

use anyhow::Result;
use relay_tests::{Bound, Stack, says};
use serde_json::json;

use crate::{printed, refused};

#[tokio::test]
async fn a_token_is_printed_once_and_holds_only_its_rights() -> Result<()> {
    let (relay, mut ci) = (Bound::start().await?, Stack::new()?);
    relay.bind("b", &relay.host.conversation()).await?;
    let secret = printed(&relay, &["token", "create", "ci", "--send", "a", "--read", "*"]).await?;
    ci.env("RELAY_URL", relay.coordinator_url()).env("RELAY_TOKEN", secret.trim());
    assert_eq!(ci.json(&["ask", "a", "hi", "--id", "x"]).await?["caller"], "ci");
    refused(&ci, &["ask", "b", "hi"], 1, "permission_denied").await?;
    refused(&ci, &["verify", "--all"], 1, "permission_denied").await?;

    refused(&relay, &["show", "x"], 1, "exchange_not_found").await?;
    assert_eq!(printed(&relay, &["wait", "x", "--caller", "ci"]).await?, "re: hi");
    says(&printed(&relay, &["list", "--all-callers"]).await?, "x (ci)");

    let listed = printed(&relay, &["token", "list"]).await?;
    says(&listed, "read *, send a");
    assert!(!relay.json(&["token", "list"]).await?.to_string().contains(secret.trim()));
    assert_eq!(relay.json(&["token", "revoke", "ci"]).await?, json!({ "name": "ci" }));
    refused(&ci, &["bindings"], 1, "unauthenticated").await?;
    Ok(())
}

#[tokio::test]
async fn the_advice_about_another_callers_exchange_names_that_caller() -> Result<()> {
    let relay = Bound::start().await?;
    relay.host.reply_manually();
    let secret = printed(&relay, &["token", "create", "ci", "--send", "a"]).await?;
    let mut ask = relay.command(&["ask", "a", "hi", "--id", "x", "--no-wait"]);
    relay_tests::Run::of(ask.env("RELAY_TOKEN", secret.trim())).await?.ok()?;
    let run = relay.relay(&["wait", "x", "--caller", "ci", "--timeout", "0"]).await?.exits(3)?;
    says(&run.stderr, "relay cancel x --caller ci\n");
    Ok(())
}

#[tokio::test]
async fn a_blocked_lane_is_freed_with_the_command_that_diagnose_prints() -> Result<()> {
    let relay = Bound::losing_messages().await?;
    assert_eq!(relay.json(&["lock", "diagnose", "a"]).await?["held"], false);
    relay.relay(&["ask", "a", "lost", "--id", "x"]).await?.exits(4)?;
    relay.host.set(|host| host.lose_message = false);
    relay.json(&["ask", "a", "next", "--id", "y", "--no-wait"]).await?;
    assert_eq!(relay.reaches("y", "reason", "lane_blocked").await?["blocked_by"], "x");
    says(&relay.relay(&["wait", "y", "--timeout", "0"]).await?.stderr, "uncertain exchange x");

    refused(&relay, &["lock", "recover", "a", "old", "--confirm"], 1, "stale_token").await?;
    let diagnosis = printed(&relay, &["lock", "diagnose", "a"]).await?;
    let advice: Vec<_> =
        diagnosis.split("yes: relay ").nth(1).unwrap().split_whitespace().collect();
    assert_eq!(relay.json(&advice).await?["state"], "cancelled");
    assert_eq!(printed(&relay, &["wait", "y"]).await?, "re: next");
    assert_eq!(relay.host.sent(), ["lost", "next"]);
    Ok(())
}

#[tokio::test]
async fn a_backup_keeps_what_prune_deletes_and_the_id_stays_spent() -> Result<()> {
    let (relay, mut other) = (Bound::start().await?, Stack::new()?);
    let ask = ["ask", "a", "hi", "--id", "x"];
    relay.json(&ask).await?;
    let file = relay.dir().join("relay.backup");
    let backup = ["backup", file.to_str().unwrap()];
    assert_eq!(relay.json(&backup).await?["bytes"], file.metadata()?.len());
    refused(&relay, &backup, 1, "file_exists").await?;

    assert_eq!(relay.json(&["prune", "--older-than", "30d"]).await?["pruned"], 0);
    assert_eq!(printed(&relay, &["prune", "--older-than", "0s"]).await?, "Pruned 1 exchange.\n");
    refused(&relay, &ask, 1, "pruned").await?;
    refused(&relay, &["evidence", "x", "--out", "proof"], 1, "pruned").await?;
    assert_eq!(relay.host.sent(), ["hi"]);

    other.json(&["restore", backup[1]]).await?;
    other.up().await?;
    assert_eq!(printed(&other, &["wait", "x"]).await?, "re: hi");
    Ok(())
}
