//! The coordinator as this program runs it.

use std::path::Path;

use relay_coordinator::Coordinator;
use relay_kit::{Outcome, Output, Secrets};
use relay_redact::Redactor;
use relay_service::{CancellationToken, Claim, Listener, Settings};
use tokio::runtime::Handle;

use crate::{carriers::Channels, failure, service::announce};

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
    let coordinator =
        Coordinator::open(settings, carriers, find_secrets).await.map_err(failure::coordinator)?;
    let url = listener.url();
    let published = claim.publish(&url).map_err(failure::service);
    if let Err(failure) = published.and_then(|()| announce(out, settings, &url)) {
        coordinator.abandon().await;
        return Err(failure);
    }
    coordinator.serve(listener, shutdown).await.map_err(failure::coordinator)
}

fn find_secrets(kind: &str, folder: &str, env_file: &str) -> Result<Redactor, String> {
    let host = relay_kit::hosts::all().iter().find(|host| host.kind == kind);
    let foreign = host.and_then(|host| host.foreign_variables);
    let foreign = foreign.map(|find| Handle::current().block_on(find())).transpose()?;
    let gather = || {
        let folder = Path::new(folder);
        let mut secrets =
            if folder.is_dir() { Secrets::around(folder) } else { Secrets::of_home() }?;
        secrets.add_variables(foreign.unwrap_or_default());
        secrets.add_dotenv_file(Path::new(env_file))?;
        secrets.redactor()
    };
    gather().map_err(|failure| failure.detail)
}
