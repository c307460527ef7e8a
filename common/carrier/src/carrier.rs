//! A carrier's life: open, serve, stop.

use std::{fs, path::PathBuf, sync::Arc, time::Duration};

use relay_disk::{Disk, RealDisk};
use relay_proto::{MAX_MESSAGE_BYTES, carrier::carrier_service_server::CarrierServiceServer};
use relay_service::{
    CancellationToken, Listener, Settings, Token,
    settings::{Interval, Parsed},
};
use tokio_util::task::TaskTracker;

use crate::{Host, JournalError, feeds::Feeds, holds::Holds, journal::Journal, shell::Shell};

/// Why a carrier cannot start or go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(transparent)]
    Service(#[from] relay_service::Error),
    #[error("cannot open the journal {}: {cause}", path.display())]
    Journal { path: PathBuf, cause: JournalError },
}

relay_service::group! {
    pub struct CarrierSettings {
        /// How many attempts each carrier's journal remembers.
        journal_capacity: Parsed<u64> = "100000",
        /// How long a conversation stays held when no coordinator renews the hold, at least
        /// `100ms`.
        hold_lapse: Interval = "2m",
    }
}

/// A [`Host`] with its journal open, ready to serve.
pub struct Carrier {
    host: Arc<dyn Host>,
    journal: Journal,
    token: Token,
    lapse: Duration,
}

impl Carrier {
    /// Opens `journals/<name>.redb` in the home, which only one process can have open.
    ///
    /// Reads the carrier token, `journal_capacity` and `hold_lapse`.
    pub fn open(name: &str, host: Arc<dyn Host>, settings: &Settings) -> Result<Self, Error> {
        Self::open_on(Arc::new(RealDisk), name, host, settings)
    }

    /// As [`Carrier::open`], with the journal on another disk, such as a faulty one.
    pub fn open_on(
        disk: Arc<dyn Disk>,
        name: &str,
        host: Arc<dyn Host>,
        settings: &Settings,
    ) -> Result<Self, Error> {
        let CarrierSettings { journal_capacity, hold_lapse } = settings.read()?;
        let capacity = journal_capacity.0;
        settings.ensure(capacity > 0, "journal_capacity", "it must be at least 1")?;
        let lapse = hold_lapse.0;
        settings.ensure(lapse.as_millis() >= 100, "hold_lapse", "it must be at least 100ms")?;
        let token = relay_service::CarrierToken::find(settings)?;
        let folder = settings.home().create()?.join("journals");
        fs::create_dir_all(&folder).map_err(relay_service::Error::file("create", &folder))?;
        let path = folder.join(format!("{name}.redb"));
        let journal =
            Journal::open(&path, disk, capacity).map_err(|cause| Error::Journal { path, cause })?;
        Ok(Self { host, journal, token, lapse })
    }

    /// Serves until `shutdown`, then lets each running action record its outcome and answer.
    pub async fn serve(self, listener: Listener, shutdown: CancellationToken) -> Result<(), Error> {
        let shell = Shell {
            holds: Arc::new(Holds::new(self.host.clone(), self.lapse)),
            feeds: Arc::new(Feeds::new(self.host.clone())),
            host: self.host,

            journal: self.journal.clone(),
            work: TaskTracker::new(),
            shutdown: shutdown.clone(),
        };
        let service = CarrierServiceServer::new(shell.clone())
            .max_decoding_message_size(MAX_MESSAGE_BYTES)
            .max_encoding_message_size(MAX_MESSAGE_BYTES);

        let drained = CancellationToken::new();
        let serve = async {
            let served = listener.serve(service, self.token, drained.clone()).await;
            drained.cancel();
            served
        };
        let drain = drained.run_until_cancelled(async {
            let upkeep = async { tokio::join!(shell.host.tidy(), shell.holds.lapse_unrenewed()) };
            shutdown.run_until_cancelled(upkeep).await;
            shell.work.close();
            shell.work.wait().await;
            drained.cancel();
        });
        let (served, _) = tokio::join!(serve, drain);
        self.journal.close().await;
        Ok(served?)
    }
}
