//! The database is away, or its answer is lost.

use anyhow::Result;
use futures_util::TryStreamExt;
use relay_proto::v1::{ExchangeState::*, GetExchangeRequest};
use relay_tests::{PATIENCE, Service::Coordinator, gate::Gate, request, wait_until};
use scratch_postgres::Server;
use tokio::time::timeout;
use tonic::Code;

use crate::{
    proxy::{Fault, Proxy},
    rig::{LEASE, Node, Rig},
};

#[tokio::test(flavor = "multi_thread")]
async fn without_the_database_calls_fail_nothing_is_sent_and_work_resumes() -> Result<()> {
    // Its default would lose commits in a crash; Relay's sessions do not go by it.
    let server = Server::start(&["synchronous_commit = off", "wal_writer_delay = 10s"])?;
    let mut rig = Rig::on(&server).await?;
    let node = rig.join_with(&[("RELAY_LEASE", LEASE)]).await?;
    rig.host.say(&rig.target, "someone else's turn");
    node.begin("held-up").await?;
    // Open before the crash, since a new call would fail like any other.
    let mut changes = node.client.watch("held-up");
    changes.try_next().await?;
    wait_until("a read", async || rig.host.is_held(&rig.target)).await?;

    server.crash()?;
    let mut api = node.client.api()?;
    let get = GetExchangeRequest { exchange_id: "held-up".into(), ..Default::default() };
    assert_eq!(api.get_exchange(get).await.unwrap_err().code(), Code::Unavailable);
    assert_eq!(
        api.start_exchange(request("a", "refused")).await.unwrap_err().code(),
        Code::Unavailable
    );
    let status = node.stack.relay(&["status", "--json"]).await?.exits(1)?;
    assert_eq!(status.json()?["reason"], "store_unavailable");
    rig.host.finish(&rig.target, "the way is free");
    let given_up = async || node.stack.log(Coordinator).contains("lease has lapsed");
    wait_until("the lane to find that it cannot record", given_up).await?;
    assert_eq!(rig.host.submits(), 0);

    server.resume()?;
    let changes: Vec<_> = timeout(PATIENCE, changes.try_collect()).await??;
    assert_eq!(changes.last().unwrap().remote_assistant_text(), "re: held-up");
    assert!(node.client.exchange("refused").await.unwrap_err().is_not_found());
    assert_eq!(rig.host.sent(), ["held-up"]);
    Ok(())
}

async fn behind_a_proxy(rig: &mut Rig) -> Result<(Node, Proxy)> {
    let server = Server::shared()?.address();
    let proxy = Proxy::to(server).await?;
    let url = rig.database.url.replace(&server.to_string(), &proxy.address.to_string());
    Ok((rig.join_with(&[("RELAY_DATABASE_URL", &url)]).await?, proxy))
}

#[tokio::test(flavor = "multi_thread")]
async fn a_commit_whose_answer_was_lost_is_settled_by_reading() -> Result<()> {
    let mut rig = Rig::new().await?;
    let (node, proxy) = behind_a_proxy(&mut rig).await?;
    // Words that first reach the database in that commit, and the attempts that it then takes.
    let commits = [
        ("freeze", r#""reason":"queued""#, 1),
        ("attempt", r#""attempts":[{"#, 2),
        ("receipt", "schema_version", 1),
    ];
    for (id, words, attempts) in commits {
        let lost = Gate::new();
        proxy.on(words, Fault::LoseAnswer(lost.clone()));
        assert!(node.client.api()?.start_exchange(request("a", id)).await?.into_inner().created);
        lost.reached().await?;
        let done = node.reaches(id, Completed).await?;
        assert_eq!(done.remote_assistant_text(), format!("re: {id}"));
        node.stack.json(&["verify", done.receipt_path()]).await?;
        assert_eq!(done.transport_evidence.unwrap_or_default().attempts.len(), attempts, "{id}");
    }
    assert_eq!(rig.host.sent(), commits.map(|(id, ..)| id));
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_replica_that_missed_an_attempt_does_not_make_the_carrier_repeat_it() -> Result<()> {
    let mut rig = Rig::new().await?;
    let mut node = rig.join_with(&[("RELAY_GRACE_PERIOD", "1s")]).await?;
    rig.host.say(&rig.target, "someone else's turn");
    node.begin("x").await?;
    node.stack.terminate(Coordinator).await?;
    let (server, name) = (Server::shared()?, rig.database.sql("SELECT current_database()")?);
    server.administration().sql(&format!("CREATE DATABASE {name}_lagging TEMPLATE {name}"))?;

    rig.host.finish(&rig.target, "the way is free");
    node.stack.start(Coordinator).await?;
    node.reply("x").await?;
    node.stack.env("RELAY_DATABASE_URL", format!("{}_lagging", rig.database.url));
    node.stack.restart(Coordinator).await?;
    node.reaches("x", Uncertain).await?;
    assert_eq!(rig.host.submits(), 1);
    Ok(())
}
