//! The coordinator as this program runs it.

use relay_coordinator::Coordinator;
use relay_kit::{Outcome, Output};
use relay_service::{CancellationToken, Claim, Listener, Settings};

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
    let coordinator = Coordinator::open(settings, carriers).await.map_err(failure::coordinator)?;
    let url = listener.url();
    let published = claim.publish(&url).map_err(failure::service);
    if let Err(failure) = published.and_then(|()| announce(out, settings, &url)) {
        coordinator.abandon().await;
        return Err(failure);
    }
    coordinator.serve(listener, shutdown).await.map_err(failure::coordinator)
}
