//! Attachments as frozen parts of a request: identity, evidence, backup and prune.

use std::fs;

use anyhow::Result;
use futures_util::future::try_join_all;
use relay_proto::v1::{AttachedFile, StartExchangeRequest};
use relay_tests::{Bound, Service, Stack, assert_gone, daily::png, request, says};

const DOCUMENT: &[u8] = b"%PDF\xff\0 a confidential figure";

fn with(id: &str, files: &[(&str, &[u8])]) -> StartExchangeRequest {
    let file = |(name, content): &(&str, &[u8])| AttachedFile {
        name: name.to_string(),
        content: content.to_vec(),
    };
    StartExchangeRequest { attachments: files.iter().map(file).collect(), ..request("a", id) }
}

#[tokio::test]
async fn their_bytes_are_part_of_the_id_the_receipt_and_a_backup_until_they_are_pruned()
-> Result<()> {
    let (relay, picture) = (Bound::start().await?, png(8, 8)?);
    let client = relay.client().await?;
    client.start(with("x", &[("shot", &picture), ("merger plan.pdf", DOCUMENT)])).await?;
    let done = client.wait("x", None).await?;
    let sent = relay.host.sends().remove(0).attachments;
    let sent: Vec<_> = sent.iter().map(|it| (&*it.name, &*it.media_type, &*it.content)).collect();
    assert_eq!(
        sent,
        [("shot", "image/png", &*picture), ("merger plan.pdf", "application/pdf", DOCUMENT)]
    );

    assert_eq!(client.start(with("x", &[("b", &picture), ("c", DOCUMENT)])).await?, done);
    for other in [&[][..], &[("shot", &*picture)], &[("c", DOCUMENT), ("b", &picture)]] {
        assert_eq!(client.start(with("x", other)).await.unwrap_err().reason(), "id_conflict");
    }

    relay.json(&["evidence", "x", "--out", "proof"]).await?;
    let copy = relay.dir().join("proof/attachment-2.pdf");
    assert_eq!(fs::read(&copy)?, DOCUMENT);
    for (file, verify) in [(copy, "proof"), (done.attachments[1].path.clone().into(), "--all")] {
        fs::remove_file(&file)?;
        fs::write(&file, "changed")?;
        says(
            &relay.relay(&["--json", "verify", verify]).await?.exits(1)?.stdout,
            "attachment-2.pdf was changed",
        );
    }

    let (backup, mut other) = (relay.dir().join("backup").display().to_string(), Stack::new()?);
    relay.json(&["backup", &backup]).await?;
    other.json(&["restore", &backup]).await?;
    other.up().await?;
    assert_eq!(other.json(&["verify", "--all"]).await?["checked"], 1);
    assert_eq!(other.client().await?.evidence("x").await?.attachments[1].content, DOCUMENT);

    relay.json(&["prune", "--older-than", "0s"]).await?;
    assert_gone(&relay.home(), "a confidential figure");
    assert_gone(&relay.home(), "merger plan");
    assert!(client.start(with("x", &[("b", &picture), ("c", DOCUMENT)])).await?.pruned);
    assert_eq!(relay.host.sent(), ["x"]);
    Ok(())
}

#[tokio::test]
async fn a_file_that_cannot_go_is_refused_before_anything_is_stored() -> Result<()> {
    let relay =
        Bound::start_with("test", |_, host| host.route.attachment_types = vec!["image/png".into()])
            .await?;
    let (client, picture) = (relay.client().await?, png(64, 64)?);
    let large = vec![1; (20 << 20) + 1];
    for (files, reason, words) in [
        (
            &[("cut.png", &picture[..picture.len() / 2])][..],
            "bad_attachment",
            "cut.png is a damaged",
        ),
        (&[("page.jpg", b"<html>")], "bad_attachment", "holds no PNG"),
        (&[("a.png", &picture), ("a.pdf", DOCUMENT)], "unsupported_attachment", "application/pdf"),
        (&[("../a.png", &picture)], "invalid_request", "no slash"),
        (&[("a.png", &*picture); 11], "request_too_large", "10 files"),
        (&[("large", &large)], "request_too_large", "20971520 bytes"),
    ] {
        let refusal = client.start(with("x", files)).await.unwrap_err();
        assert_eq!(refusal.reason(), reason);
        says(&refusal, words);
    }
    assert!(client.exchange("x").await.unwrap_err().is_not_found());
    Ok(())
}

#[tokio::test]
async fn a_reply_is_not_complete_if_the_host_lost_a_file_and_a_changed_file_is_not_sent()
-> Result<()> {
    let mut relay = Bound::start_with("test", |_, host| host.lose_attachment = true).await?;
    let client = relay.client().await?;
    relay.host.reply_manually();
    client.start(with("lost", &[("a", b"1"), ("b", b"2")])).await?;
    relay.reaches("lost", "state", "awaiting").await?;
    let queued = client.start(with("changed", &[("a", b"1")])).await?;
    fs::remove_file(&queued.attachments[0].path)?;
    fs::write(&queued.attachments[0].path, "2")?;
    relay.host.finish(&relay.target, "I see one file.");

    let lost = relay.reaches("lost", "reason", "attachment_not_seen").await?;
    assert_eq!([&lost["state"], &lost["remote_assistant_text"]], ["failed", "I see one file."]);
    assert_eq!([0, 1].map(|at| &lost["attachments"][at]["at_host"]), ["unchanged", "not_seen"]);
    assert_eq!(relay.reaches("changed", "state", "failed").await?["reason"], "digest_mismatch");
    relay.stack.restart(Service::All).await?;
    assert_eq!(relay.json(&["show", "lost"]).await?, lost);
    assert_eq!(relay.host.sent(), ["lost"]);
    Ok(())
}

#[tokio::test]
async fn an_upload_without_room_is_told_to_retry_and_the_sdk_does() -> Result<()> {
    let relay = Bound::start().await?;
    let (client, large) = (relay.client().await?, vec![1; 17 << 20]);
    let requests = ["0", "1", "2", "3"].map(|id| with(id, &[("large", &large)]));
    let api = client.api()?;
    let call = async |request: &StartExchangeRequest| {
        api.clone().start_exchange(request.clone()).await.err()
    };
    let refusals = futures_util::future::join_all(requests.iter().map(call)).await;
    let codes: Vec<_> = refusals.iter().flatten().map(tonic::Status::code).collect();
    assert!(
        !codes.is_empty() && codes.iter().all(|it| *it == tonic::Code::ResourceExhausted),
        "{refusals:?}"
    );

    try_join_all(requests.map(|request| client.start(request))).await?;
    try_join_all(["0", "1", "2", "3"].map(|id| client.wait(id, None))).await?;
    assert_eq!(relay.host.sends().len(), 4);
    Ok(())
}
