//! The load: callers that ask one thing after another, and repeat any call that fails.

use std::{
    cell::{Cell, RefCell},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use relay_sdk::{
    Client, Error, Progress,
    v1::{Exchange, ExchangeState, ResendPolicy, StartExchangeRequest},
};
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

use super::{Victims, hosts::Host};

/// Far longer than any run of trouble keeps one exchange from its end.
const STUCK: Duration = Duration::from_secs(240);
/// How long a caller gives an uncertain exchange to complete after all.
const DOUBT: Duration = Duration::from_secs(2);

/// One request, and how its caller was told that it ended.
pub struct Asked {
    pub lane: usize,
    pub text: String,
    pub ending: Exchange,
}

pub struct Callers {
    client: Client,
    victims: Victims,
    begun: Cell<usize>,
    asked: RefCell<Vec<Asked>>,
    stopped: Cell<bool>,
    progress: Notify,
}

impl Callers {
    pub fn new(client: Client, victims: Victims) -> Self {
        let (begun, asked, stopped, progress) = Default::default();
        Self { client, victims, begun, asked, stopped, progress }
    }

    /// Returns when the next exchange ends.
    pub async fn progress(&self) {
        self.progress.notified().await;
    }

    /// Lets each caller see its exchange to the end, and begin no other.
    pub fn stop(&self) {
        self.stopped.set(true);
    }

    pub fn into_asked(self) -> Vec<Asked> {
        self.asked.into_inner()
    }

    /// Is one caller.
    pub async fn call(&self, host: &impl Host, lane: usize) -> Result<()> {
        while !self.stopped.get() {
            let id = format!("{:?}-{}", self.victims, self.begun.replace(self.begun.get() + 1));
            let text = format!("Question {id}");
            let Ok(ending) = timeout(STUCK, self.ask(lane, &id, &text)).await else {
                bail!("{id} is stuck: {:#?}", self.client.exchange(&id).await);
            };
            let ending = ending.with_context(|| format!("exchange {id}"))?;
            host.tidy(lane, &ending).await?;
            self.asked.borrow_mut().push(Asked { lane, text, ending });
            self.progress.notify_waiters();
        }
        Ok(())
    }

    /// An exchange that was started and then is not found fails here, as a loss.
    async fn ask(&self, lane: usize, id: &str, text: &str) -> Result<Exchange> {
        let request = StartExchangeRequest {
            exchange_id: id.to_owned(),
            binding: lane.to_string(),
            request: text.into(),
            // So that any second copy at the host is a fault.
            resend: ResendPolicy::Never.into(),
            ..Default::default()
        };
        insist(async || self.client.start(request.clone()).await).await?;
        let mut doubted = false;
        loop {
            let exchange = insist(async || self.client.wait(id, None).await).await?;
            if exchange.is_final() {
                return Ok(exchange);
            }
            sleep(DOUBT / 2).await;
            let looked = insist(async || self.client.inspect(id).await).await?;
            // While the carrier or the host is away, there is still hope of a proof.
            let hopeless = looked.state() == ExchangeState::Uncertain
                && !matches!(&*looked.reason, "carrier_unavailable" | "host_error");
            if hopeless && doubted {
                insist(async || self.client.cancel(id, true).await).await?;
            }
            doubted = hopeless;
        }
    }
}

async fn insist<T>(call: impl AsyncFn() -> Result<T, Error>) -> Result<T> {
    loop {
        match call().await {
            Err(Error::Refused(refusal)) if refusal.retry_after.is_some() => {}
            Err(Error::Unreachable { .. } | Error::Unconfirmed { .. }) => {}
            answer => return Ok(answer?),
        }
        sleep(Duration::from_millis(20)).await;
    }
}
