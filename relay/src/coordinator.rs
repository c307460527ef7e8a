//! The coordinator as this program runs it, and `relay restore`.

use std::path::PathBuf;

use relay_cli::{Outcome, Output};
use relay_coordinator::{Coordinator, Restored};
use relay_service::{CancellationToken, Claim, Listener, Settings};
use serde_json::json;

use crate::{carriers::Channels, failure, serve::announce};

pub const PORT: u16 = 7440;

/// Opens the store, tells the home's clients where to connect, and serves until `shutdown`.
pub async fn serve(
    settings: &Settings,
    claim: &Claim,
    listener: Listener,
    carriers: Channels,
    shutdown: CancellationToken,
    out: &Output,
) -> Outcome {
    let coordinator = Coordinator::open(settings, carriers).await.map_err(failure::coordinator)?;
    claim.publish(&listener.url()).map_err(failure::service)?;
    announce(out, settings, &listener.url())?;
    coordinator.serve(listener, shutdown).await.map_err(failure::coordinator)
}

#[derive(clap::Args)]
pub struct Restore {
    /// A file that `relay backup` wrote
    file: PathBuf,
}

impl Restore {
    pub fn run(self, out: &Output) -> Outcome {
        let settings = Settings::load().map_err(failure::service)?;
        let _claim = settings.home().claim().map_err(failure::service)?;
        let Restored { exchanges, unfinished } =
            relay_coordinator::restore(&settings, &self.file).map_err(failure::coordinator)?;
        let home = settings.home().path().display().to_string();
        out.result(
            json!({ "home": home, "exchanges": exchanges, "unfinished": unfinished }),
            || {
                format!(
                    "Restored into {home}. Exchanges: {exchanges}; unfinished: {unfinished}.\n\
                 The unfinished will be looked for, and never sent. Ids newer than the backup \
                 are protected only by the carriers' journals."
                )
            },
        )
    }
}
