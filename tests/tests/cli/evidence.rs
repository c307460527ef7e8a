//! `verify` and `evidence`.

use std::{fs, path::Path};

use anyhow::Result;
use relay_tests::{Bound, Stack, says};
use serde_json::json;

use crate::{printed, refused};

/// Evidence files are read-only, so one is changed by putting another in its place.
fn replace(path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> Result<()> {
    fs::remove_file(&path)?;
    Ok(fs::write(path, content)?)
}

#[tokio::test]
async fn a_moved_folder_verifies_offline_and_a_changed_file_is_named() -> Result<()> {
    let relay = Bound::start().await?;
    let result = relay.json(&["ask", "a", "ping", "--id", "x"]).await?;
    let receipt = Path::new(result["receipt_path"].as_str().unwrap());
    let elsewhere = Stack::new()?;
    let folder = elsewhere.dir().join("moved here");
    fs::rename(receipt.parent().unwrap(), &folder)?;
    drop(relay);

    let verified = elsewhere.json(&["verify", "moved here"]).await?;
    assert_eq!(verified["verified"], true);
    assert_eq!(verified["receipt_sha256"], result["receipt_sha256"]);
    let receipt = verified["receipt_path"].as_str().unwrap();
    says(&printed(&elsewhere, &["verify", receipt]).await?, "completed, delivered");
    let files = verified["files"].as_array().unwrap();
    assert_eq!(files.len(), 3);
    for file in files {
        let name = file.as_str().unwrap();
        let path = elsewhere.dir().join(name);
        let original = fs::read(&path)?;
        replace(&path, [&original[..], b" "].concat())?;
        let refusal = refused(&elsewhere, &["verify", receipt], 1, "digest_mismatch").await?;
        assert_eq!((&refusal["verified"], &refusal["path"]), (&json!(false), file));
        says(&refusal["detail"], name);
        replace(&path, original)?;
    }
    refused(&elsewhere, &["verify", "moved here/request.txt"], 1, "not_a_receipt").await?;
    fs::remove_file(folder.join("response.txt"))?;
    refused(&elsewhere, &["verify", receipt], 1, "unreadable_file").await?;
    assert!(!elsewhere.home().exists());
    Ok(())
}

#[tokio::test]
async fn the_whole_store_is_checked_and_its_own_copy_can_be_fetched() -> Result<()> {
    let relay = Bound::start().await?;
    relay.json(&["ask", "a", "one", "--id", "1"]).await?;
    let result = relay.json(&["ask", "a", "two", "--id", "2"]).await?;
    assert_eq!(printed(&relay, &["verify", "--all"]).await?, "Verified 2 exchanges.\n");

    let reply = result["response_path"].as_str().unwrap();
    replace(reply, "something else")?;
    let found = refused(&relay, &["verify", "--all"], 1, "digest_mismatch").await?;
    assert_eq!((&found["checked"], &found["failed"]), (&json!(2), &json!(1)));
    assert_eq!(found["problems"][0]["exchange_id"], "2");
    says(&relay.relay(&["verify", "--all"]).await?.exits(1)?.stdout, reply);

    let fetch = ["evidence", "2", "--out", "proof/2"];
    assert_eq!(relay.json(&fetch).await?["receipt_sha256"], result["receipt_sha256"]);
    relay.json(&fetch).await?;
    refused(&relay, &["evidence", "1", "--out", "proof/2"], 1, "file_exists").await?;
    relay.json(&["verify", "proof/2"]).await?;
    assert_eq!(fs::read_to_string(relay.dir().join("proof/2/response.txt"))?, "re: two");
    Ok(())
}

#[tokio::test]
async fn there_is_evidence_once_an_exchange_is_final_even_without_a_reply() -> Result<()> {
    let relay = Bound::start().await?;
    relay.host.reply_manually();
    relay.json(&["ask", "a", "hi", "--id", "x", "--no-wait"]).await?;
    let fetch = ["evidence", "x", "--out", "proof"];
    refused(&relay, &fetch, 3, "not_final").await?;
    assert!(!relay.dir().join("proof").exists());
    relay.json(&["cancel", "x"]).await?;
    let fetched = relay.json(&fetch).await?;
    assert_eq!(fetched["state"], "cancelled");
    assert_eq!(fetched["files"].as_array().unwrap().len(), 2);
    Ok(())
}
