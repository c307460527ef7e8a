//! Any coordinator answers any call.

use std::{fs, path::Path, time::Duration};

use anyhow::{Context, Result};
use futures_util::{StreamExt, TryStreamExt, future::try_join_all};
use relay_proto::{
    time::span,
    v1::{ExchangeState::*, *},
};
use relay_tests::{PATIENCE, Service, TestHost, daily, request, wait_for, wait_until};
use scratch_postgres::Server;
use tokio::time::timeout;

use crate::{
    proxy::{Fault, Proxy},
    rig::{LEASE, Node, Rig},
};

/// `owner` runs the lane, and everything is asked of `other`.
async fn serve_anothers_lane(rig: &Rig, owner: &Node, other: &Node) -> Result<()> {
    rig.host.reply_manually();
    owner.begin("first").await?;
    other.reaches("first", Awaiting).await?;
    let mut changes = other.client.watch("first");
    assert_eq!(changes.try_next().await?.context("no change")?.state(), Awaiting);
    for id in ["unwanted", "second"] {
        other.begin(id).await?;
    }
    let lock = other.client.diagnose_lock("a").await?;
    assert_eq!((&*lock.exchange_id, lock.waiting), ("first", 2));
    assert_eq!(other.client.cancel("unwanted", false).await?.state(), Cancelled);

    let reads = rig.host.reads().len();
    other.client.inspect("first").await?;
    assert!(rig.host.reads().len() > reads);
    let steer = SteerRequest {
        key: "s".into(),
        binding: "a".into(),
        request: "steer".into(),
        ..Default::default()
    };
    try_join_all([other, owner].map(|node| node.client.steer(steer.clone()))).await?;
    other.reaches("steer:s", Completed).await?;
    assert!(rig.owns_a_lane(owner)? && !rig.owns_a_lane(other)?);

    rig.host.reply_with(|text| Some(format!("re: {text}")));
    let wait = WaitExchangeRequest {
        exchange_id: "second".into(),
        timeout: Some(span(PATIENCE * 2)),
        ..Default::default()
    };
    let mut api = other.client.api()?;
    let waiting = tokio::spawn(async move { api.wait_exchange(wait).await });
    rig.host.finish(&rig.target, "done");
    let last =
        timeout(PATIENCE, changes.try_collect::<Vec<_>>()).await??.pop().context("no end")?;
    assert_eq!(last.remote_assistant_text(), "done");
    let second =
        timeout(PATIENCE, waiting).await???.into_inner().exchange.context("no exchange")?;
    assert_eq!(second.remote_assistant_text(), "re: second");
    assert_eq!(rig.host.sent(), ["first", "steer", "second"]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn one_coordinator_waits_watches_steers_and_cancels_in_anothers_lane() -> Result<()> {
    let mut rig = Rig::new().await?;
    let (owner, other) = (rig.join().await?, rig.join().await?);
    serve_anothers_lane(&rig, &owner, &other).await
}

#[tokio::test(flavor = "multi_thread")]
async fn all_of_that_works_with_every_notification_lost() -> Result<()> {
    let (server, mut rig) = (Server::shared()?, Rig::new().await?);
    let proxy = Proxy::to(server.address()).await?;
    proxy.on("LISTEN relay", Fault::Swallow);
    let url = rig.database.url.replace(&server.address().to_string(), &proxy.address.to_string());
    let deaf = [("RELAY_DATABASE_URL", &*url)];
    let (owner, other) = (rig.join_with(&deaf).await?, rig.join_with(&deaf).await?);
    serve_anothers_lane(&rig, &owner, &other).await?;
    let listeners = "SELECT count(*) FROM pg_stat_activity
        WHERE datname = current_database() AND query = 'LISTEN relay'";
    assert_eq!(rig.database.sql(listeners)?, "0");
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn an_id_started_everywhere_at_once_is_one_exchange() -> Result<()> {
    let mut rig = Rig::new().await?;
    let nodes = [rig.join().await?, rig.join().await?];
    let ids: Vec<_> = (0..10).map(|n| format!("twin-{n}")).collect();
    for id in &ids {
        let start = async |node: &Node| {
            anyhow::Ok(
                node.client.api()?.start_exchange(request("a", id)).await?.into_inner().created,
            )
        };
        let created = try_join_all(nodes.iter().map(start)).await?;
        assert_eq!(created.into_iter().filter(|created| *created).count(), 1);
    }
    let with = |text: &str| StartExchangeRequest { request: text.into(), ..request("a", "rivals") };
    let rivals = tokio::join!(nodes[0].client.start(with("x")), nodes[1].client.start(with("y")));
    let (winner, refusal) = match rivals {
        (Ok(_), Err(refusal)) => ("x", refusal),
        (Err(refusal), Ok(_)) => ("y", refusal),
        both => panic!("{both:?}"),
    };
    assert_eq!(refusal.reason(), "id_conflict");
    for node in &nodes {
        assert_eq!(
            fs::read_to_string(node.reaches("rivals", Completed).await?.request_path)?,
            winner
        );
    }
    assert_eq!(rig.host.sent(), [&ids[..], &[winner.into()]].concat());
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn evidence_verifies_wherever_it_is_fetched_and_is_pruned_everywhere() -> Result<()> {
    let mut rig = Rig::new().await?;
    let (mut maker, other) = (rig.join().await?, rig.join().await?);
    let made = maker.client.ask("a", "x", "nul \0 and é\r\n").await?;
    maker.stack.terminate(Service::Coordinator).await?;

    let shown = other.client.exchange("x").await?;
    assert!(Path::new(shown.receipt_path()).starts_with(other.stack.home()));
    assert_eq!(fs::read(shown.receipt_path())?, fs::read(made.receipt_path())?);
    other.stack.json(&["verify", shown.receipt_path()]).await?;
    other.stack.json(&["evidence", "x", "--out", "fetched"]).await?;
    assert_eq!(
        other.stack.json(&["verify", "fetched"]).await?["receipt_sha256"],
        made.receipt_sha256()
    );

    // A file that is missing is written again; one that was changed is a finding.
    fs::remove_file(shown.response_path())?;
    assert_eq!(other.client.verify_store().await?.failed, 0);
    fs::remove_file(shown.response_path())?;
    fs::write(shown.response_path(), "something else")?;
    assert_eq!(other.client.verify_store().await?.failed, 1);

    let third = rig.join().await?;
    let answer = third.client.prune(Duration::ZERO).await?;
    assert_eq!(answer, PruneResponse { pruned: 1, not_erased: None });
    maker.stack.start(Service::Coordinator).await?;
    let gone = async || [&made, &shown].iter().all(|it| !Path::new(&it.request_path).exists());
    wait_until("every copy to be removed", gone).await
}

#[tokio::test(flavor = "multi_thread")]
async fn tokens_and_bindings_take_effect_everywhere_at_once() -> Result<()> {
    let mut rig = Rig::new().await?;
    let (here, there) = (rig.join().await?, rig.join().await?);
    let target = rig.host.conversation();
    here.bind("b", &target).await?;
    let grants = vec![Grant { binding: "b".into(), right: Right::Send.into() }];
    let secret =
        here.client.create_token(CreateTokenRequest { name: "ci".into(), grants }).await?.secret;
    let guest = there.stack.client_as(&secret).await?;
    rig.host.reply_manually();
    guest.start(request("b", "x")).await?;
    assert_eq!(here.client.unbind("b").await.unwrap_err().reason(), "binding_in_use");
    let mut changes = guest.watch("x");
    changes.try_next().await?;

    here.client.revoke_token("ci").await?;
    assert_eq!(guest.exchange("x").await.unwrap_err().reason(), "unauthenticated");
    let end = timeout(PATIENCE, changes.collect::<Vec<_>>()).await?.pop().context("no end")?;
    assert_eq!(end.unwrap_err().reason(), "unauthenticated");

    here.client.unbind("a").await?;
    assert_eq!(
        there.client.start(request("a", "y")).await.unwrap_err().reason(),
        "binding_not_found"
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_schedule_fires_once_whoever_edits_it_and_whoever_dies() -> Result<()> {
    let mut rig = Rig::new().await?;
    let mut nodes = Vec::new();
    for _ in 0..3 {
        nodes.push(rig.join_with(&[("RELAY_LEASE", LEASE)]).await?);
    }
    let interval = Some(span(Duration::from_millis(300)));
    let start = StartCheckpointsRequest {
        binding: "a".into(),
        text: "Report.".into(),
        interval_min: interval,
        keep_prodding: true,
        ..Default::default()
    };
    try_join_all(nodes.iter().map(|node| node.client.start_checkpoints(start.clone()))).await?;
    let corrections = ["one", "two", "three"];
    let correct = async |(node, text): (&Node, &str)| {
        let (binding, key) = ("a".into(), text.into());
        node.client
            .add_correction(AddCorrectionRequest { binding, key, request: text.into() })
            .await
    };
    try_join_all(nodes.iter().flat_map(|node| corrections.map(|text| (node, text))).map(correct))
        .await?;

    let sent =
        async |count| wait_until("checkpoints", async || rig.host.sent().len() >= count).await;
    sent(5).await?;
    // The last to edit it runs it, so at least one of these is the owner's death.
    nodes[2].client.start_checkpoints(start).await?;
    for _ in 0..2 {
        nodes.pop().context("no node")?.stack.kill(Service::Coordinator)?;
        sent(rig.host.sent().len() + 2).await?;
    }
    nodes[0].client.stop_checkpoints("a").await?;
    let changes = nodes[0].client.watch_checkpoints("a").try_collect::<Vec<_>>();
    let schedule = timeout(PATIENCE, changes).await??.pop().context("no schedule")?;

    let sent = rig.host.sent();
    assert_eq!(schedule.checkpoints.last().map(|last| last.number), Some(sent.len() as u64));
    for text in corrections {
        assert_eq!(sent.iter().filter(|it| *it == text).count(), 1, "{sent:?}");
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn an_agent_lends_its_tools_through_one_coordinator_to_anothers_lane() -> Result<()> {
    let mut rig = Rig::new().await?;
    // One carrier reads the conversation, and only the agent may send to it.
    let (reader, target) = (TestHost::new("chatgpt"), format!("chatgpt:{}", uuid::Uuid::new_v4()));
    reader.create(&target);
    rig.workstation.add_carrier("reader", reader).await?;
    rig.workstation.start(Service::Native).await?;
    let (test, reader) = (rig.workstation.address(7450), rig.workstation.address(7451));
    let host = rig.workstation.address(7443);
    let carriers = format!("test=http://{test},reader=http://{reader},host=http://{host}");
    let variables = [("RELAY_CARRIERS", &*carriers)];
    let (owner, other) = (rig.join_with(&variables).await?, rig.join_with(&variables).await?);
    owner
        .stack
        .json(&["bind", "thread", &target, "--allow-send=host", "--allow-read=reader"])
        .await?;

    let offer = TakeOperationRequest {
        binding: "thread".into(),
        can_read: true,
        can_send: true,
        wait: Some(span(Duration::from_secs(1))),
        ..Default::default()
    };
    owner.client.start(request("thread", "hello")).await?;
    let taken =
        wait_for("an operation", async || Ok(other.client.take_operation(offer.clone()).await?));
    assert!(taken.await?.arguments_json.contains(&target["chatgpt:".len()..]));
    assert!(rig.owns_a_lane(&owner)?);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn live_text_and_attachments_come_through_any_coordinator() -> Result<()> {
    let mut rig = Rig::new().await?;
    let (owner, other) = (rig.join().await?, rig.join().await?);
    rig.host.reply_manually();
    let attachments = vec![AttachedFile { name: "a.bin".into(), content: vec![0xff, 0] }];
    owner.client.start(StartExchangeRequest { attachments, ..request("a", "x") }).await?;
    rig.host.live(&rig.target).await.append("a", "So far");
    for node in [&owner, &other] {
        daily::live_text(&node.client, "x", |it| it == [(LiveKind::Text, "So far")]).await?;
    }
    rig.host.finish(&rig.target, "Done.");
    let done = other.reaches("x", Completed).await?;
    other.stack.json(&["verify", done.receipt_path()]).await?;
    assert_eq!(std::fs::read(&done.attachments[0].path)?, [0xff, 0]);
    Ok(())
}
