//! The hosts that a soak runs against.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result};
use relay_proto::carrier::{
    carrier_service_client::CarrierServiceClient, carrier_service_server::CarrierServiceServer,
};
use relay_sdk::v1::Exchange;
use relay_tests::{
    CarrierProcess, Service, Stack, TestHost,
    browser::{self, Setup, Tab},
    codex::{self, Listen},
    model::Model,
    opencode,
    replica::{Chat, Kind, Page, Replica},
};
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;
use tonic::transport::{Endpoint, Server, server::TcpIncoming};

use super::{
    Rig,
    judge::Received,
    link::Link,
    remote::{Remote, Served},
};

const FAST_HOST_URL: &str = "TEST_HOST_URL";

pub trait Host: Sized {
    const CARRIER: &str;
    /// How long to wait for an exchange to end before the next kill comes anyway.
    const PATIENCE: Duration;

    /// Starts the host and its carrier, and makes the conversations.
    async fn start() -> Result<(Self, Rig)>;
    /// Kills the carrier and starts it again, or with `itself`, the host if it can be killed.
    async fn kill(&self, stack: &mut Stack, itself: bool) -> Result<()>;
    /// Everything that it was sent, by its own record.
    async fn log(&self) -> Result<Vec<Received>>;

    /// Does what the remedy of an exchange asks of a person.
    async fn tidy(&self, _lane: usize, _ending: &Exchange) -> Result<()> {
        Ok(())
    }
}

impl Rig {
    pub(super) async fn with(
        mut stack: Stack,
        carrier: Service,
        targets: Vec<String>,
        to_host: impl Into<Option<Link>>,
    ) -> Result<Self> {
        stack.start(carrier).await?;
        let to_host = to_host.into();
        Ok(Self { to_carrier: Link::to(&stack.url(carrier)).await?, stack, targets, to_host })
    }
}

/// The test host.
pub struct Fast {
    host: Arc<TestHost>,
    targets: Vec<String>,
    carrier: Mutex<CarrierProcess>,
    _serving: AbortOnDropHandle<Result<(), tonic::transport::Error>>,
}

/// Is the carrier in front of [`Fast`].
#[tokio::main]
pub async fn carry() -> Result<()> {
    let channel = Endpoint::try_from(std::env::var(FAST_HOST_URL)?)?.connect_lazy();
    CarrierProcess::serve(Arc::new(Remote(CarrierServiceClient::new(channel)))).await
}

impl Host for Fast {
    const CARRIER: &str = "test";
    const PATIENCE: Duration = Duration::from_millis(800);

    async fn start() -> Result<(Self, Rig)> {
        let (host, mut stack) = (TestHost::new("test"), Stack::new()?);
        host.set(|switches| switches.reply_delay = Duration::from_millis(10));
        let targets: Vec<_> = (0..8).map(|_| host.conversation()).collect();
        let incoming = TcpIncoming::bind(stack.address(7468))?.with_nodelay(Some(true));
        let service = CarrierServiceServer::new(Served(host.clone()));
        let serving = tokio::spawn(Server::builder().serve_with_incoming(service, incoming));
        let to_host = Link::to(&format!("http://{}", stack.address(7468))).await?;
        let carrier = CarrierProcess::start(stack.env(FAST_HOST_URL, &to_host.url)).await?;
        let to_carrier = Link::to(&format!("http://{}", carrier.address())).await?;
        let rig = Rig { stack, targets: targets.clone(), to_carrier, to_host: Some(to_host) };
        let (carrier, _serving) = (carrier.into(), AbortOnDropHandle::new(serving));
        Ok((Self { host, targets, carrier, _serving }, rig))
    }

    async fn kill(&self, _: &mut Stack, _: bool) -> Result<()> {
        self.carrier.lock().await.restart().await
    }

    async fn log(&self) -> Result<Vec<Received>> {
        let received = |send: relay_carrier::Action| {
            let lane = self.targets.iter().position(|it| *it == send.target).context("a stray")?;
            Ok(Received { lane, answer: Some(format!("re: {}", send.text)), text: send.text })
        };
        self.host.sends().into_iter().map(received).collect()
    }
}

pub struct Codex {
    codex: Mutex<codex::Codex>,
    threads: Vec<String>,
}

impl Host for Codex {
    const CARRIER: &str = "native";
    const PATIENCE: Duration = Duration::from_millis(1_500);

    async fn start() -> Result<(Self, Rig)> {
        let codex = codex::Codex::start_with(Listen::WebSocket, &[]).await?;
        let mut threads = Vec::new();
        for _ in 0..3 {
            threads.push(codex.client.thread().await?);
        }
        let (mut stack, to_host) = (codex.stack()?, Link::to(&codex.server.url).await?);
        stack.env("RELAY_CODEX_URL", &to_host.url);
        let targets = threads.iter().map(|thread| format!("codex:{thread}")).collect();
        let rig = Rig::with(stack, Service::Native, targets, to_host).await?;
        Ok((Self { codex: codex.into(), threads }, rig))
    }

    async fn kill(&self, stack: &mut Stack, itself: bool) -> Result<()> {
        match itself {
            true => self.codex.lock().await.restart().await,
            false => restart(stack, Service::Native).await,
        }
    }

    async fn log(&self) -> Result<Vec<Received>> {
        let (codex, mut log) = (self.codex.lock().await, Vec::new());
        for (lane, thread) in self.threads.iter().enumerate() {
            let mut query = json!({"threadId": thread, "limit": 100, "itemsView": "full"});
            loop {
                let page = codex.client.call("thread/turns/list", query.clone()).await?;
                let items = list(&page["data"]).flat_map(|turn| list(&turn["items"]));
                let said = items.filter(|item| item["type"] == "userMessage");
                let texts = said.filter_map(|item| item["content"][0]["text"].as_str());
                log.extend(texts.map(|text| echoed(lane, text)));
                query["cursor"] = page["nextCursor"].clone();
                if query["cursor"].is_null() {
                    break;
                }
            }
        }
        Ok(log)
    }
}

pub struct OpenCode {
    opencode: opencode::OpenCode,
    sessions: Vec<String>,
}

impl Host for OpenCode {
    const CARRIER: &str = "native";
    const PATIENCE: Duration = Duration::from_secs(3);

    async fn start() -> Result<(Self, Rig)> {
        let server = opencode::Server::start(&opencode::Home::new()?).await?;
        let opencode = opencode::OpenCode { server, project: opencode::Project::new().await? };
        let sessions = vec![opencode.session().await?, opencode.session().await?];
        opencode.turn(&sessions[0], "Hello.").await?;
        let (mut stack, to_host) = (opencode.stack()?, Link::to(&opencode.server.url).await?);
        stack.env("RELAY_OPENCODE_URL", &to_host.url);
        let targets = sessions.iter().map(|session| format!("opencode:{session}")).collect();
        let rig = Rig::with(stack, Service::Native, targets, to_host).await?;
        Ok((Self { opencode, sessions }, rig))
    }

    async fn kill(&self, stack: &mut Stack, itself: bool) -> Result<()> {
        match itself {
            true => self.opencode.server.restart().await,
            false => restart(stack, Service::Native).await,
        }
    }

    async fn log(&self) -> Result<Vec<Received>> {
        let mut log = Vec::new();
        for (lane, session) in self.sessions.iter().enumerate() {
            log.extend(self.opencode.prompts(session).await?.iter().map(|text| echoed(lane, text)));
        }
        Ok(log)
    }
}

/// The replica in Chromium, reached over the DevTools protocol.
pub struct Browser {
    chats: Vec<(Chat, Tab)>,
    _running: (browser::Browser, Replica),
}

impl Host for Browser {
    const CARRIER: &str = "browser";
    const PATIENCE: Duration = Duration::from_secs(3);

    async fn start() -> Result<(Self, Rig)> {
        let rig = browser::Rig::new(Setup::Chromium).await?;
        let chats = vec![rig.open(Page::default()).await?, rig.open(Page::default()).await?];
        let browser::Rig { mut stack, browser, replica, .. } = rig;
        let to_host = Link::to(&browser.cdp_url().context("no DevTools address")?).await?;
        stack.env("RELAY_BROWSER_CDP_URL", &to_host.url);
        let targets = chats.iter().map(|(chat, _)| chat.target()).collect();
        let rig = Rig::with(stack, Service::Browser, targets, to_host).await?;
        Ok((Self { chats, _running: (browser, replica) }, rig))
    }

    async fn kill(&self, stack: &mut Stack, _: bool) -> Result<()> {
        restart(stack, Service::Browser).await
    }

    async fn log(&self) -> Result<Vec<Received>> {
        let mut log = Vec::new();
        for (lane, (chat, _)) in self.chats.iter().enumerate() {
            let (received, turns) = (chat.log().await?.received, chat.turns());
            log.extend(received.into_iter().map(|text| {
                let turn = turns.iter().find(|turn| turn.items[0].text == text);
                let last = turn.and_then(|turn| turn.items.last());
                let answer = last.filter(|it| it.kind == Kind::Answer).map(|it| it.text.clone());
                Received { lane, text, answer }
            }));
        }
        Ok(log)
    }

    /// A carrier that is killed between typing and sending leaves its text in the composer.
    async fn tidy(&self, lane: usize, ending: &Exchange) -> Result<()> {
        let (chat, tab) = &self.chats[lane];
        if ending.reason == "draft_present" {
            tab.navigate(&chat.url()).await?;
        }
        Ok(())
    }
}

pub(super) async fn restart(stack: &mut Stack, carrier: Service) -> Result<()> {
    stack.process(carrier)?.check_alive()?;
    stack.restart(carrier).await
}

pub(super) fn echoed(lane: usize, text: &str) -> Received {
    Received { lane, text: text.to_owned(), answer: Some(Model::echo(text)) }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
