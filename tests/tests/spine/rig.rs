//! A coordinator with one conversation, bound as `a`, on the test host.

use std::sync::Arc;

use anyhow::{Context, Result};
use relay_proto::v1::{Exchange, ExchangeState, StartExchangeRequest};
use relay_sdk::Client;
use relay_tests::{Service, Stack, TestHost, wait_for_exchange};

pub struct Rig {
    pub stack: Stack,
    pub host: Arc<TestHost>,
    pub target: String,
    pub client: Client,
}

impl Rig {
    pub async fn start() -> Result<Self> {
        Self::with(|_, _| ()).await
    }

    pub async fn with(adjust: impl FnOnce(&mut Stack, &TestHost)) -> Result<Self> {
        let (mut stack, host) = (Stack::new()?, TestHost::new("test"));
        adjust(&mut stack, &host);
        stack.add_carrier("test", host.clone()).await?;
        let carriers = format!("test={}", stack.carrier("test")?.url());
        stack.env("RELAY_CARRIERS", carriers).start(Service::Coordinator).await?;
        let target = host.conversation();
        stack.bind("a", &target).await?;
        Ok(Self { client: stack.client().await?, stack, host, target })
    }

    pub async fn begin(&self, id: &str, text: &str) -> Result<Exchange> {
        Ok(self.client.start(request(id, text)).await?)
    }

    pub async fn once(&self, id: &str, holds: impl Fn(&Exchange) -> bool) -> Result<Exchange> {
        wait_for_exchange(&self.client, id, holds).await
    }

    pub async fn reaches(&self, id: &str, state: ExchangeState) -> Result<Exchange> {
        self.once(id, |exchange| exchange.state() == state).await
    }

    pub async fn reply(&self, id: &str) -> Result<String> {
        let exchange = self.reaches(id, ExchangeState::Completed).await?;
        exchange.remote_assistant_text.context("a completed exchange has a reply")
    }

    pub async fn crash(&mut self) -> Result<()> {
        self.stack.restart(Service::Coordinator).await
    }
}

pub fn request(id: &str, text: &str) -> StartExchangeRequest {
    let (exchange_id, binding) = (id.into(), "a".into());
    StartExchangeRequest { exchange_id, binding, request: text.into(), ..Default::default() }
}
