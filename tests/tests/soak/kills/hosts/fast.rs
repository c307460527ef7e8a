//! The test host. It lives in the soak's own process, behind a carrier that can be killed.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use relay_proto::carrier::{
    Message, Role, carrier_service_client::CarrierServiceClient,
    carrier_service_server::CarrierServiceServer,
};
use relay_tests::{CarrierProcess, Stack, TestHost};
use tokio_util::task::AbortOnDropHandle;
use tonic::transport::{Endpoint, Server, server::TcpIncoming};

use super::{
    Carrier, Host, NO_SHARED_COMPOSER, Setup,
    remote::{Remote, Served, answer_later},
};
use crate::kills::{
    actions::{Action, Trouble, Work},
    judge::{Conversation, Entry},
    link::Link,
};

const URL: &str = "TEST_HOST_URL";
const IN_THE_SOAK: &str = "the host is part of the soak's own process";

pub struct Fast {
    host: Arc<TestHost>,
    targets: Vec<String>,
    _serving: AbortOnDropHandle<Result<(), tonic::transport::Error>>,
}

/// Is the carrier in front of [`Fast`].
#[tokio::main]
pub async fn carry() -> Result<()> {
    let channel = Endpoint::try_from(std::env::var(URL)?)?.connect_lazy();
    CarrierProcess::serve(Arc::new(Remote(CarrierServiceClient::new(channel)))).await
}

impl Host for Fast {
    const PATIENCE: Duration = Duration::from_millis(800);
    const CANNOT: &[(Action, &str)] = &[
        NO_SHARED_COMPOSER,
        (Action::Work(Work::Command), "the host has no shell"),
        (Action::Trouble(Trouble::KillHost), IN_THE_SOAK),
        (Action::Trouble(Trouble::PauseHost), IN_THE_SOAK),
    ];

    async fn start() -> Result<(Self, Setup)> {
        let (host, mut stack) = (TestHost::new("test"), Stack::new()?);
        host.reply_manually();
        let targets: Vec<_> = (0..8).map(|_| host.conversation()).collect();
        let incoming = TcpIncoming::bind(stack.address(7468))?.with_nodelay(Some(true));
        let service = CarrierServiceServer::new(Served(host.clone()));
        let serving = tokio::spawn(Server::builder().serve_with_incoming(service, incoming));
        let to_host = Link::to(&format!("http://{}", stack.address(7468))).await?;
        let carrier = CarrierProcess::start(stack.env(URL, &to_host.url)).await?;
        let carrier = Carrier::Added(carrier.into());
        let setup = Setup { stack, carrier, targets: targets.clone(), to_host: Some(to_host) };
        Ok((Self { host, targets, _serving: AbortOnDropHandle::new(serving) }, setup))
    }

    async fn record(&self) -> Result<Vec<Conversation>> {
        let entry = |message: Message| match message.role() {
            Role::User => Entry::Said { files: message.attachments.len(), text: message.text },
            _ => Entry::Answered(message.text),
        };
        let conversation = |target: &String| {
            let turns = self.host.edit(target, |turns| turns.clone());
            let entries = turns.into_iter().flat_map(|turn| turn.messages).map(entry).collect();
            Conversation { entries, unlisted: Vec::new() }
        };
        Ok(self.targets.iter().map(conversation).collect())
    }

    async fn person(&self, _: Work, lane: usize, text: &str) -> Result<()> {
        self.host.say(&self.targets[lane], text);
        answer_later(&self.host, &self.targets[lane]);
        Ok(())
    }
}
