//! A test's [`Host`] behind the real carrier shell, in a process that can be killed or measured.
//!
//! That process is the running program once more, whose `main` must begin by asking
//! [`CarrierProcess::is_this_one`].

use std::{env, net::SocketAddr, path::PathBuf, process::Command, sync::Arc, time::Duration};

use anyhow::Result;
use relay_carrier::{Carrier, Host};
use relay_service::{Channel, Listener, Settings};

use crate::{Process, Stack, wait_for};

const ADDRESS: &str = "TEST_CARRIER_ADDRESS";

/// The carrier `test` of a stack. Killed when dropped.
pub struct CarrierProcess {
    address: SocketAddr,
    process: Process,
    command: Command,
    channel: Channel,
    log: PathBuf,
}

impl CarrierProcess {
    pub fn is_this_one() -> bool {
        env::var_os(ADDRESS).is_some()
    }

    /// What the started process does.
    pub async fn serve(host: Arc<dyn Host>) -> Result<()> {
        let settings = Settings::load()?;
        let carrier = Carrier::open("test", host, &settings)?;
        let listener =
            Listener::bind(&settings, "test_listen", env::var(ADDRESS)?.parse()?).await?;
        Ok(carrier.serve(listener, relay_service::shutdown_on_signal()?).await?)
    }

    pub async fn start(stack: &Stack) -> Result<Self> {
        let (address, log) = (stack.address(7469), stack.dir().join("carrier-test.log"));
        let mut command = stack.program(env::current_exe()?);
        let process = Process::spawn(command.env(ADDRESS, address.to_string()), &log)?;
        let channel = stack.channel(&format!("http://{address}"), None)?;
        let mut carrier = Self { address, process, command, channel, log };
        carrier.serving().await?;
        Ok(carrier)
    }

    /// `kill -9`, then a new start.
    pub async fn restart(&mut self) -> Result<()> {
        self.process.check_alive()?;
        self.process.signal(rustix::process::Signal::KILL)?;
        self.process.reap();
        self.process = Process::spawn(&mut self.command, &self.log)?;
        self.serving().await
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn id(&self) -> u32 {
        self.process.id()
    }

    async fn serving(&mut self) -> Result<()> {
        wait_for("the test carrier to serve", async || {
            self.process.check_alive()?;
            Ok(self.channel.check_health(Duration::from_secs(1)).await.ok())
        })
        .await
    }
}
