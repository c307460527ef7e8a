//! Three coordinators under load, through every kind of failure, judged by the host's log.

use std::{cell::Cell, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use futures_util::future::try_join_all;
use relay_proto::{
    time::span,
    v1::{ExchangeState, WaitExchangeRequest, relay_service_client::RelayServiceClient},
};
use relay_service::Channel;
use relay_tests::{Service::Coordinator, request, wait_for, wait_until};
use rustix::process::Signal;
use scratch_postgres::Server;
use tokio::{task::block_in_place, time::timeout};
use tonic::{Code, Response, Status};

use crate::rig::{LEASE, Node, Rig};

const LANES: usize = 8;
/// How many exchanges each lane is given before the first of them is waited for.
const QUEUED: usize = 3;
const CALL: Duration = Duration::from_secs(2);

/// An orchestrator behind a load balancer that knows nothing of health.
struct Load {
    coordinators: Vec<RelayServiceClient<Channel>>,
    finished: Cell<usize>,
    ending: Cell<bool>,
}

impl Load {
    async fn call<T>(
        &self,
        call: impl AsyncFn(RelayServiceClient<Channel>) -> Result<Response<T>, Status>,
    ) -> Result<T> {
        wait_for("some coordinator to answer", async || {
            let api = self.coordinators[fastrand::usize(..self.coordinators.len())].clone();
            match timeout(CALL, call(api)).await {
                Ok(Ok(answer)) => Ok(Some(answer.into_inner())),
                // A status with a source is a broken connection, and no coordinator's word.
                Ok(Err(status))
                    if status.code() != Code::Unavailable
                        && std::error::Error::source(&status).is_none() =>
                {
                    bail!("{status:?}")
                }
                _ => Ok(None),
            }
        })
        .await
    }

    /// Returns the texts that were accepted, in their order.
    async fn converse(&self, binding: String) -> Result<Vec<String>> {
        let mut texts = Vec::new();
        while !self.ending.get() {
            let first = texts.len();
            texts.extend((first..first + QUEUED).map(|n| format!("{binding}.{n}")));
            for text in &texts[first..] {
                self.call(async |mut api| api.start_exchange(request(&binding, text)).await)
                    .await?;
            }
            for text in &texts[first..] {
                let wait = WaitExchangeRequest {
                    exchange_id: text.clone(),
                    timeout: Some(span(CALL / 2)),
                    ..Default::default()
                };
                let finished = wait_for(text, async || {
                    let seen = self.call(async |mut api| api.wait_exchange(wait.clone()).await);
                    Ok(seen.await?.exchange.filter(|it| it.finish_time.is_some()))
                });
                let exchange = finished.await?;
                ensure!(exchange.state() == ExchangeState::Completed, "{exchange:#?}");
                ensure!(exchange.remote_assistant_text() == format!("re: {text}"), "{exchange:#?}");
                self.finished.set(self.finished.get() + 1);
            }
        }
        Ok(texts)
    }

    async fn progress(&self) -> Result<()> {
        let enough = self.finished.get() + 2 * LANES;
        wait_until("the load to go on", async || self.finished.get() >= enough).await
    }
}

/// Stops a coordinator at a moment when it owns a lane, so that there is something to take over.
async fn freeze_an_owner<'a>(rig: &Rig, nodes: &'a mut [Node]) -> Result<&'a mut Node> {
    let found = wait_for("a coordinator to own a lane", async || {
        let index = fastrand::usize(..nodes.len());
        nodes[index].signal(Signal::STOP)?;
        if rig.owns_a_lane(&nodes[index])? {
            return Ok(Some(index));
        }
        nodes[index].signal(Signal::CONT).map(|()| None)
    });
    let index = found.await?;
    nodes.get_mut(index).context("no such node")
}

async fn mishaps(rig: &Rig, server: &Server, nodes: &mut [Node], load: &Load) -> Result<()> {
    let taken_over = async |node: &Node| {
        wait_for("the takeover", async || Ok((!rig.owns_a_lane(node)?).then_some(()))).await?;
        load.progress().await
    };
    load.progress().await?;
    let killed = freeze_an_owner(rig, nodes).await?;
    killed.stack.kill(Coordinator)?;
    taken_over(killed).await?;
    killed.stack.start(Coordinator).await?;

    let paused = freeze_an_owner(rig, nodes).await?;
    taken_over(paused).await?;
    paused.signal(Signal::CONT)?;
    load.progress().await?;

    for node in &mut *nodes {
        ensure!(node.stack.terminate(Coordinator).await?.success());
        node.stack.start(Coordinator).await?;
        load.progress().await?;
    }

    block_in_place(|| server.crash().and_then(|()| server.resume()))?;
    load.progress().await?;
    load.ending.set(true);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_is_repeated_lost_mismatched_or_reordered() -> Result<()> {
    let server = Server::start(&[])?;
    let mut rig = Rig::on(&server).await?;
    rig.host.set(|host| host.reply_delay = Duration::from_millis(30));
    let (mut nodes, mut coordinators) = (Vec::new(), Vec::new());
    for _ in 0..3 {
        let node = rig.join_with(&[("RELAY_LEASE", LEASE)]).await?;
        coordinators.push(node.stack.api(&node.stack.token()?)?);
        nodes.push(node);
    }
    let targets: Vec<_> = (0..LANES).map(|_| rig.host.conversation()).collect();
    for (lane, target) in targets.iter().enumerate() {
        nodes[lane % 3].bind(&format!("lane{lane}"), target).await?;
    }

    let load = Load { coordinators, finished: Cell::new(0), ending: Cell::new(false) };
    let lanes = try_join_all((0..LANES).map(|lane| load.converse(format!("lane{lane}"))));
    let (accepted, ()) = tokio::try_join!(lanes, mishaps(&rig, &server, &mut nodes, &load))?;

    let log = rig.host.sends();
    for (target, accepted) in targets.iter().zip(accepted) {
        let sent = log.iter().filter(|send| send.target == *target).map(|send| send.text.clone());
        assert_eq!(sent.collect::<Vec<_>>(), accepted);
    }
    for node in &nodes {
        let report = node.client.verify_store().await?;
        assert_eq!((report.checked, report.problems), (log.len() as u64, vec![]));
    }
    eprintln!("{} exchanges", log.len());
    Ok(())
}
