//! The person who looks after Relay, and gives up the exchanges that stay uncertain.
//!
//! That is not left to the callers, since a lane can also be held by an exchange that none of them
//! waits for, such as one that a restore has brought back.

use std::{collections::HashSet, time::Duration};

use anyhow::{Result, bail};
use relay_sdk::{
    Client,
    v1::{Exchange, ExchangeState, ListExchangesRequest},
};
use tokio::time::{Instant, sleep};

use super::{
    callers::{STUCK, found, insist},
    hosts::Host,
    tally::Tally,
};

const BETWEEN_ROUNDS: Duration = Duration::from_secs(1);

pub struct Operator<'a, H> {
    pub client: Client,
    pub host: &'a H,
    pub tally: &'a Tally,
}

impl<H: Host> Operator<'_, H> {
    /// Makes rounds while `work` runs, and then until every exchange has ended.
    pub async fn attend(&self, work: impl Future<Output = Result<()>>) -> Result<()> {
        let mut doubted = HashSet::new();
        let rounds = async {
            loop {
                self.round(&mut doubted).await?;
                sleep(BETWEEN_ROUNDS).await;
            }
        };
        tokio::select! {
            done = work => done?,
            failed = rounds => return failed,
        }
        let deadline = Instant::now() + STUCK;
        loop {
            match &self.round(&mut doubted).await?[..] {
                [] => return Ok(()),
                open if Instant::now() > deadline => bail!("these are stuck: {open:#?}"),
                _ => sleep(BETWEEN_ROUNDS).await,
            }
        }
    }

    /// Gives up what was `doubted` in the last round too, and returns what was unfinished.
    async fn round(&self, doubted: &mut HashSet<String>) -> Result<Vec<Exchange>> {
        use ExchangeState::{Awaiting, Queued, Sending, Uncertain};
        let states = [Queued, Sending, Awaiting, Uncertain].map(i32::from).into();
        let filter = ListExchangesRequest { states, ..Default::default() };
        let open = insist(async || self.client.exchanges(filter.clone(), 1_000).await).await?;
        let before = std::mem::take(doubted);
        for exchange in &open {
            self.host.tidy(exchange.binding.parse()?, exchange).await?;
            if exchange.state() != Uncertain {
                continue;
            }
            let id = &exchange.exchange_id;
            let looked = found(insist(async || self.client.inspect(id).await).await)?;
            // While the carrier or the host is away, there is still hope of a proof.
            let is_hopeless = |it: &Exchange| {
                it.state() == Uncertain
                    && !matches!(&*it.reason, "carrier_unavailable" | "host_error")
            };
            let Some(looked) = looked.filter(is_hopeless) else { continue };
            if before.contains(id) {
                self.tally.give_up(&looked);
                found(insist(async || self.client.cancel(id, true).await).await)?;
            }
            doubted.insert(id.clone());
        }
        Ok(open)
    }
}
