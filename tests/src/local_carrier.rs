//! A [`Host`] served from the test's own process, behind the real carrier shell.

use std::{net::SocketAddr, path::PathBuf, sync::Arc};

use anyhow::{Context, Result};
use relay_carrier::{Carrier, Host};
use relay_proto::carrier::carrier_service_client::CarrierServiceClient;
use relay_service::{CancellationToken, Channel, Listener, Settings, Trust};
use tokio::task::JoinHandle;
use tokio_util::sync::DropGuard;

/// Stops when dropped.
pub struct LocalCarrier {
    name: String,
    host: Arc<dyn Host>,
    settings: Settings,
    address: SocketAddr,
    url: String,
    running: Option<(DropGuard, JoinHandle<Result<(), relay_carrier::Error>>)>,
}

impl LocalCarrier {
    pub async fn serve(
        name: &str,
        host: Arc<dyn Host>,
        settings: Settings,
        address: SocketAddr,
    ) -> Result<Self> {
        let name = name.to_owned();
        let mut carrier = Self { name, host, settings, address, url: String::new(), running: None };
        carrier.start().await?;
        Ok(carrier)
    }

    /// Starts again after [`LocalCarrier::stop`].
    pub async fn start(&mut self) -> Result<()> {
        let carrier = Carrier::open(&self.name, self.host.clone(), &self.settings)?;
        let listener = Listener::bind(&self.settings, "test_listen", self.address).await?;
        self.url = listener.url();
        let shutdown = CancellationToken::new();
        let task = tokio::spawn(carrier.serve(listener, shutdown.clone()));
        self.running = Some((shutdown.drop_guard(), task));
        Ok(())
    }

    /// Stops as on SIGTERM.
    pub async fn stop(&mut self) -> Result<()> {
        let (shutdown, task) = self.running.take().context("the carrier is not running")?;
        drop(shutdown);
        Ok(task.await??)
    }

    /// Sets where the next start listens.
    pub fn move_to(&mut self, address: SocketAddr) {
        self.address = address;
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn journal_file(&self) -> PathBuf {
        self.settings.home().path().join(format!("journals/{}.redb", self.name))
    }

    /// A client that calls as the coordinator does.
    pub fn client(&self) -> Result<CarrierServiceClient<Channel>> {
        let token = relay_service::CarrierToken::find(&self.settings)?;
        let channel = Channel::new(&self.url, Some(&token), &self.settings.read::<Trust>()?);
        Ok(CarrierServiceClient::new(channel?))
    }
}
