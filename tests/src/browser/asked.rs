//! An exchange under way, and the ways in which a test waits on it.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures_util::StreamExt;
use relay_sdk::{
    Client, Progress,
    v1::{Delivery, Exchange, ExchangeState, TransportEvidence},
};
use tokio::time::timeout;

use crate::PATIENCE;

pub struct Asked {
    client: Client,
    pub id: String,
}

impl Asked {
    pub(super) fn new(client: Client, id: &str) -> Self {
        Self { client, id: id.to_owned() }
    }

    /// Waits until `condition` holds. It fails at once if the exchange ends otherwise.
    pub async fn until(&self, condition: impl Fn(&Exchange) -> bool) -> Result<Exchange> {
        let exchange = self.follow(PATIENCE, &condition).await?;
        ensure!(condition(&exchange), "the exchange came no further than {}", brief(&exchange));
        Ok(exchange)
    }

    pub async fn reaches(&self, state: ExchangeState) -> Result<Exchange> {
        let reached = self.until(|exchange| exchange.state() == state).await;
        reached.with_context(|| format!("waiting for {state:?}"))
    }

    /// Waits until it is completed.
    pub async fn reply(&self) -> Result<String> {
        let exchange = self.reaches(ExchangeState::Completed).await?;
        exchange.remote_assistant_text.context("it completed with no reply")
    }

    /// Waits until it has failed for `reason`, with the promise that nothing was sent.
    pub async fn is_refused(&self, reason: &str) -> Result<Exchange> {
        let exchange = self.reaches(ExchangeState::Failed).await?;
        let unsent = exchange.delivery() == Delivery::NotSent;
        ensure!(exchange.reason == reason && unsent, "not {reason}, but {}", brief(&exchange));
        Ok(exchange)
    }

    /// Waits until it is uncertain for `reason`.
    pub async fn is_uncertain(&self, reason: &str) -> Result<Exchange> {
        let doubted =
            self.until(|it| it.state() == ExchangeState::Uncertain && it.reason == reason);
        doubted.await.with_context(|| format!("waiting for it to be uncertain, with {reason}"))
    }

    /// What the result says of its carriers, once it is completed.
    pub async fn evidence(&self) -> Result<TransportEvidence> {
        let exchange = self.reaches(ExchangeState::Completed).await?;
        exchange.transport_evidence.context("it completed with no evidence")
    }

    /// Fails if it ends within `time`.
    pub async fn stays_open(&self, time: Duration) -> Result<Exchange> {
        let exchange = self.follow(time, |_| false).await?;
        ensure!(!exchange.is_final(), "the exchange ended early, as {}", brief(&exchange));
        Ok(exchange)
    }

    /// The exchange once `enough` holds, it is final, or `time` has passed.
    async fn follow(&self, time: Duration, enough: impl Fn(&Exchange) -> bool) -> Result<Exchange> {
        let mut latest = self.client.exchange(self.id.as_str()).await?;
        let mut changes = self.client.watch(self.id.as_str());
        let follow = async {
            while !(enough(&latest) || latest.is_final()) {
                let Some(change) = changes.next().await else { bail!("the watch ended") };
                latest = change?;
            }
            Ok(())
        };
        timeout(time, follow).await.unwrap_or(Ok(()))?;
        Ok(latest)
    }
}

fn brief(exchange: &Exchange) -> String {
    let Exchange { reason, detail, transport_evidence, .. } = exchange;
    let (state, delivery) = (exchange.state(), exchange.delivery());
    let reply = exchange.remote_assistant_text();
    format!("{state:?}, {delivery:?}, [{reason}] {detail}: {reply:.200}\n{transport_evidence:?}")
}
