//! Waiting on conditions rather than for fixed times.

use std::time::Duration;

use anyhow::{Context, Result};
use relay_proto::v1::Exchange;
use relay_sdk::Client;

/// Long enough for a loaded machine. Only a failing test waits it out.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// Repeats `probe` until it finds something. An error ends the wait at once.
pub async fn wait_for<T>(
    what: &str,
    mut probe: impl AsyncFnMut() -> Result<Option<T>>,
) -> Result<T> {
    let poll = async {
        let mut pause = Duration::from_millis(5);
        loop {
            if let Some(found) = probe().await? {
                return Ok(found);
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(Duration::from_millis(100));
        }
    };
    tokio::time::timeout(PATIENCE, poll).await.with_context(|| format!("waited in vain: {what}"))?
}

/// Repeats `holds` until it is true.
pub async fn wait_until(what: &str, mut holds: impl AsyncFnMut() -> bool) -> Result<()> {
    wait_for(what, async || Ok(holds().await.then_some(()))).await
}

/// The exchange once it `holds`. Until then it need not exist, nor its coordinator answer.
pub async fn wait_for_exchange(
    client: &Client,
    id: &str,
    holds: impl Fn(&Exchange) -> bool,
) -> Result<Exchange> {
    let mut last = None;
    let found = wait_for(id, async || {
        last = client.exchange(id).await.ok();
        Ok(last.clone().filter(&holds))
    });
    found.await.with_context(|| format!("it stands at {last:#?}"))
}
