//! Coordinators with a home each, one database, and a carrier on a machine of its own.

use std::sync::Arc;

use anyhow::Result;
use relay_proto::v1::{CreateBindingRequest, Exchange, ExchangeState};
use relay_sdk::Client;
use relay_tests::{Service::Coordinator, Stack, TestHost, request, wait_for_exchange};
use rustix::process::Signal;
use scratch_postgres::{Database, Server};

pub const LEASE: &str = "2s";

pub struct Rig {
    pub database: Database,
    pub host: Arc<TestHost>,
    /// Where the carrier `test` runs.
    pub workstation: Stack,
    /// Of the binding `a`, which the first coordinator to join makes.
    pub target: String,
}

pub struct Node {
    pub stack: Stack,
    pub client: Client,
}

impl Rig {
    pub async fn new() -> Result<Self> {
        Self::on(Server::shared()?).await
    }

    pub async fn on(server: &Server) -> Result<Self> {
        let (mut workstation, host) = (Stack::on_redb()?, TestHost::new("test"));
        workstation.add_carrier("test", host.clone()).await?;
        Ok(Self { database: server.database()?, target: host.conversation(), host, workstation })
    }

    /// A coordinator's home and settings, with nothing started.
    pub fn machine(&mut self) -> Result<Stack> {
        let mut stack = Stack::on_redb()?;
        stack.env("RELAY_DATABASE_URL", &self.database.url).env("RELAY_DATABASE_CONNECTIONS", "3");
        stack.env("RELAY_CARRIERS", format!("test={}", self.workstation.carrier("test")?.url()));
        stack.env("RELAY_CARRIER_TOKEN", self.workstation.carrier_token()?.expose());
        Ok(stack)
    }

    /// With the default lease, which a loaded machine does not miss.
    pub async fn join(&mut self) -> Result<Node> {
        self.join_with(&[]).await
    }

    pub async fn join_with(&mut self, variables: &[(&str, &str)]) -> Result<Node> {
        let mut stack = self.machine()?;
        variables.iter().fold(&mut stack, |stack, (name, value)| stack.env(name, value));
        let node = Node::start(stack).await?;
        node.bind("a", &self.target).await?;
        Ok(node)
    }

    /// Whether the coordinator holds a lease on any lane.
    pub fn owns_a_lane(&self, node: &Node) -> Result<bool> {
        let home = std::fs::read_to_string(node.stack.home().join("coordinator-id"))?;
        let homes = "SELECT home FROM relay.coordinators JOIN relay.lanes ON owner = number";
        Ok(self.database.sql(homes)?.contains(home.trim()))
    }
}

impl Node {
    pub async fn start(mut stack: Stack) -> Result<Self> {
        stack.start(Coordinator).await?;
        Ok(Self { client: stack.client().await?, stack })
    }

    pub async fn bind(&self, name: &str, target: &str) -> Result<()> {
        let (name, target) = (name.into(), target.into());
        let binding = CreateBindingRequest { name, target, allow_send: true, ..Default::default() };
        Ok(self.client.bind(binding).await.map(drop)?)
    }

    /// Starts the exchange `text`, under that id, on the binding `a`.
    pub async fn begin(&self, text: &str) -> Result<Exchange> {
        Ok(self.client.start(request("a", text)).await?)
    }

    pub async fn reaches(&self, id: &str, state: ExchangeState) -> Result<Exchange> {
        wait_for_exchange(&self.client, id, |it| it.state() == state).await
    }

    pub async fn reply(&self, id: &str) -> Result<String> {
        Ok(self.reaches(id, ExchangeState::Completed).await?.remote_assistant_text().to_owned())
    }

    pub fn signal(&mut self, signal: Signal) -> Result<()> {
        self.stack.process(Coordinator)?.signal(signal)
    }
}
