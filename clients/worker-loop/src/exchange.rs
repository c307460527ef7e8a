//! Starting, finding and following a round's exchanges, through any outage of the coordinator.

use std::time::Duration;

use futures_util::TryStreamExt;
use relay_kit::{Failure, Outcome, Reason};
use relay_sdk::{
    Client, Error, Progress, Result,
    v1::{Binding, Exchange, ResendPolicy, StartExchangeRequest},
};
use tokio::sync::watch;

use crate::state::State;

/// Repeats a call that is safe to repeat until the coordinator answers it.
pub async fn patiently<T>(call: impl AsyncFn() -> Result<T>) -> Result<T> {
    let mut is_lost = false;
    loop {
        match call().await {
            Err(error @ Error::Unreachable { .. }) if !is_lost => {
                tracing::warn!("{error}; waiting for it to come back");
                is_lost = true;
            }
            Err(Error::Unreachable { .. }) => tokio::time::sleep(Duration::from_millis(200)).await,
            answer => return answer,
        }
    }
}

/// A binding that the loop may send to.
pub async fn writable_binding(client: &Client, name: &str) -> Outcome<Binding> {
    let binding = patiently(async || client.binding(name).await).await?;
    if !binding.allow_send {
        let detail = format!("`{name}` is bound for reading only, so the loop cannot write to it");
        return Err(Failure::new(Reason::SendNotGranted, detail, "Bind it with --allow-send."));
    }
    relay_kit::refuse_own_thread(client, name, &relay_kit::own_threads()).await?;
    Ok(binding)
}

/// Whether the coordinator has the exchange of the present step.
pub async fn exists(client: &Client, state: &State) -> Result<bool> {
    let id = state.exchange_id().unwrap_or_default();
    match patiently(async || client.exchange(&id).await).await {
        Err(error) if Reason::of(&error) == Reason::ExchangeNotFound => Ok(false),
        found => found.map(|_| true),
    }
}

/// Freezes `text` as the exchange of the present step.
pub async fn start(client: &Client, state: &State, binding: &str, text: String) -> Result<()> {
    let labels = [("loop", state.id.clone()), ("round", state.round.to_string())];
    let request = StartExchangeRequest {
        exchange_id: state.exchange_id().unwrap_or_default(),
        binding: binding.to_owned(),
        request: text.into(),
        resend: ResendPolicy::Never.into(),
        annotations: labels.into_iter().map(|(key, value)| (key.to_owned(), value)).collect(),
        ..Default::default()
    };
    client.start(request).await.map(drop)
}

/// Returns the exchange once it is final. An uncertain one can still complete, so it is waited for.
pub async fn follow(
    client: &Client,
    id: &str,
    latest: watch::Sender<Exchange>,
) -> Result<Exchange> {
    loop {
        let mut changes = client.watch(id);
        while let Some(exchange) = changes.try_next().await? {
            latest.send_replace(exchange.clone());
            if exchange.is_final() {
                return Ok(exchange);
            }
        }
    }
}
