//! Relay around one host, with a [`Link`] in each hop, and the trouble that is done to it.

use std::{
    cell::RefCell,
    fs,
    ops::Range,
    rc::Rc,
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use relay_rules::limits::REQUEST_BYTES;
use relay_sdk::{
    Client, Connector,
    v1::{CreateBindingRequest, StartExchangeRequest},
};
use relay_service::Home;
use relay_storage::WAL_FROM;
use relay_tests::{Service, Stack, wait_until};
use rustix::process::{Pid, Signal, kill_process};
use tokio::time::{sleep, timeout};

use super::{
    actions::Trouble,
    hosts::{Carrier, Host, Setup},
    link::Link,
};

const GRACE_PERIOD: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(2_500);

pub struct Rig {
    pub stack: Stack,
    /// It reaches the coordinator through a link.
    pub client: Client,
    /// How many conversations there are. Each is bound under its number.
    pub lanes: usize,
    /// For each restore, the time from its backup to the loss of the store.
    pub forgotten: Rc<RefCell<Vec<Range<SystemTime>>>>,
    carrier: Carrier,
    in_background: bool,
    backed_up_at: Option<SystemTime>,
    to_coordinator: Link,
    to_carrier: Link,
    to_host: Option<Link>,
}

impl Rig {
    pub async fn start(Setup { mut stack, carrier, targets, to_host }: Setup) -> Result<Self> {
        let (name, url) = match &carrier {
            Carrier::BuiltIn(service) => {
                stack.start(*service).await?;
                let name = if *service == Service::Native { "native" } else { "browser" };
                (name, stack.url(*service))
            }
            Carrier::Added(process) => ("test", format!("http://{}", process.address())),
        };
        let to_carrier = Link::to(&url).await?;
        stack.env("RELAY_GRACE_PERIOD", format!("{}s", GRACE_PERIOD.as_secs()));
        stack.env("RELAY_CARRIERS", format!("{name}={}", to_carrier.url));
        stack.start(Service::Coordinator).await?;

        let to_coordinator = Link::to(&stack.url(Service::Coordinator)).await?;
        let settings = stack.settings().with("url", &to_coordinator.url);
        let client = Connector::new(settings.with("token", stack.token()?.expose()));
        let (client, lanes) = (client.connect().await?, targets.len());
        for (lane, target) in targets.into_iter().enumerate() {
            let name = lane.to_string();
            let binding =
                CreateBindingRequest { name, target, allow_send: true, ..Default::default() };
            client.bind(binding).await?;
        }
        Ok(Self {
            stack,
            client,
            lanes,
            forgotten: Rc::default(),
            carrier,
            in_background: false,
            backed_up_at: None,
            to_coordinator,
            to_carrier,
            to_host,
        })
    }

    /// Grows the store until it keeps a write-ahead log, with requests that are never sent.
    pub async fn grow_store(&self) -> Result<()> {
        for number in 0..WAL_FROM / REQUEST_BYTES as u64 {
            let request = StartExchangeRequest {
                exchange_id: format!("large-{number}"),
                binding: "0".into(),
                request: vec![b'x'; REQUEST_BYTES],
                after_message_id: Some("no-such-message".into()),
                wait: Some(relay_proto::time::span(Duration::from_secs(30))),
                ..Default::default()
            };
            let exchange = self.client.start(request).await?;
            ensure!(
                exchange.reason == "boundary_moved",
                "{}: {}",
                exchange.reason,
                exchange.detail
            );
        }
        ensure!(self.stack.home().join("store.redb.wal").exists(), "the store keeps no log");
        Ok(())
    }

    /// Goes on with the same home under `relay up`, the only form that `relay restart` takes.
    pub async fn move_to_background(&mut self) -> Result<()> {
        self.stack.terminate(Service::Coordinator).await?;
        if let Carrier::BuiltIn(service) = self.carrier {
            self.stack.terminate(service).await?;
            self.stack.env("RELAY_CARRIERS", "");
        }
        self.in_background = true;
        self.start_coordinator().await
    }

    /// Cuts or stalls one every other time, and says whether it did.
    pub async fn break_a_link(&self, also_the_hosts: bool, random: &mut Rng) -> bool {
        let mut links = vec![&self.to_coordinator];
        links.extend(self.has_own_carrier().then_some(&self.to_carrier));
        links.extend(self.to_host.as_ref().filter(|_| also_the_hosts));
        let link = links[random.usize(..links.len())];
        match random.u8(..4) {
            0 => link.cut(),
            1 => link.stall(Duration::from_millis(random.u64(50..500))),
            _ => return false,
        }
        sleep(Duration::from_millis(random.u64(..60))).await;
        true
    }

    pub async fn suffer(
        &mut self,
        trouble: Trouble,
        host: &impl Host,
        random: &mut Rng,
    ) -> Result<()> {
        match trouble {
            Trouble::KillCarrier if self.has_own_carrier() => match &mut self.carrier {
                Carrier::Added(process) => process.restart().await,
                Carrier::BuiltIn(service) => {
                    self.stack.process(*service)?.check_alive()?;
                    self.stack.restart(*service).await
                }
            },
            Trouble::KillCoordinator | Trouble::KillCarrier => {
                self.kill_coordinator().await?;
                // Dropping a start kills the process, here while it opens the store or mends files.
                if !self.in_background && random.u8(..8) == 0 {
                    let moment = Duration::from_millis(random.u64(..100));
                    if let Ok(started) = timeout(moment, self.start_coordinator()).await {
                        return started;
                    }
                }
                self.start_coordinator().await
            }
            Trouble::KillHost => host.kill().await,
            Trouble::PauseCarrier if self.has_own_carrier() => match &self.carrier {
                Carrier::Added(process) => pause(process.id()).await,
                Carrier::BuiltIn(service) => pause(self.stack.process(*service)?.id()).await,
            },
            Trouble::PauseCoordinator | Trouble::PauseCarrier => pause(self.coordinator()?).await,
            Trouble::PauseHost => pause(host.process().await?).await,
            Trouble::Backup => {
                if self.backed_up_at.replace(SystemTime::now()).is_some() {
                    fs::remove_file(self.stack.dir().join("backup"))?;
                }
                self.stack.json(&["backup", "backup"]).await.map(drop)
            }
            Trouble::Restore => {
                let backed_up_at = self.backed_up_at.context("there is no backup")?;
                self.kill_coordinator().await?;
                self.forgotten.borrow_mut().push(backed_up_at..SystemTime::now());
                self.stack.lose_store()?;
                fs::remove_dir_all(self.stack.home().join("evidence"))?;
                self.stack.json(&["restore", "backup"]).await?;
                self.start_coordinator().await
            }
            Trouble::Restart => self.start_coordinator().await,
        }
    }

    /// Whether the carrier is another process than the coordinator.
    fn has_own_carrier(&self) -> bool {
        !self.in_background || matches!(self.carrier, Carrier::Added(_))
    }

    fn coordinator(&mut self) -> Result<u32> {
        if self.in_background {
            return Ok(Home::at(self.stack.home()).running().context("Relay has ended")?.pid);
        }
        let process = self.stack.process(Service::Coordinator)?;
        process.check_alive().map(|()| process.id())
    }

    async fn kill_coordinator(&mut self) -> Result<()> {
        let process = self.coordinator()?;
        if !self.in_background {
            return self.stack.kill(Service::Coordinator);
        }
        signal(process, Signal::KILL)?;
        let home = Home::at(self.stack.home());
        wait_until("Relay to end", async || !home.is_claimed()).await
    }

    async fn start_coordinator(&mut self) -> Result<()> {
        if !self.in_background {
            return self.stack.start(Service::Coordinator).await;
        }
        let address = self.stack.address(7440).to_string();
        self.stack.json(&["restart", "--listen", &address]).await.map(drop)
    }
}

async fn pause(process: u32) -> Result<()> {
    /// Lets it go on also if the soak fails meanwhile, so that it can be ended.
    struct Paused(u32);
    impl Drop for Paused {
        fn drop(&mut self) {
            signal(self.0, Signal::CONT).ok();
        }
    }
    signal(process, Signal::STOP)?;
    let _paused = Paused(process);
    sleep(PAUSE).await;
    Ok(())
}

fn signal(process: u32, signal: Signal) -> Result<()> {
    Ok(kill_process(Pid::from_raw(process.try_into()?).context("no process")?, signal)?)
}
