//! Exchanges and bindings, through the public API.

use axum::Json;
use axum::extract::{Query, State};
use relay_proto::json::object;
use relay_sdk::v1::{EvidenceFile, ExchangeState, ListExchangesRequest};
use relay_sdk::{ExchangeRef, v1};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Answer, App};

const MAX_LISTED: usize = 1000;

#[derive(Deserialize)]
pub struct Listing {
    limit: usize,
    unfinished: bool,
}

#[derive(Deserialize)]
pub struct Named {
    id: String,
    #[serde(default)]
    caller: String,
    /// The revision that the page has already.
    seen: Option<u64>,
    #[serde(default)]
    abandon: bool,
}

/// Starts the local stack if there is no other, and lists the bindings.
pub async fn connect(State(app): State<App>) -> Answer {
    let client = app.connector().start_local().connect().await?;
    Ok(Json(client.bindings().await?.iter().map(object).collect()))
}

pub async fn list(State(app): State<App>, Query(listing): Query<Listing>) -> Answer {
    use ExchangeState::*;
    let states = [Queued, Sending, Awaiting, Uncertain].map(i32::from);
    let states = if listing.unfinished { states.into() } else { Vec::new() };
    let filter = ListExchangesRequest { all_callers: true, states, ..Default::default() };
    let found = app.client().await?.exchanges(filter, listing.limit.min(MAX_LISTED)).await?;
    Ok(Json(found.iter().map(summary).collect()))
}

/// Null if nothing has changed since the revision seen.
pub async fn show(State(app): State<App>, Query(named): Query<Named>) -> Answer {
    let client = app.client().await?;
    let exchange = client.exchange(named.exchange()).await?;
    if named.seen == Some(exchange.revision) {
        return Ok(Json(Value::Null));
    }
    let mut steers = Vec::new();
    for steer in exchange.transport_evidence.iter().flat_map(|evidence| &evidence.steers) {
        let (exchange_id, caller) = (steer.exchange_id.clone(), steer.caller.clone());
        // Another caller's steer may not be ours to read; the timeline then shows only its id.
        let found = client.exchange(ExchangeRef { exchange_id, caller }).await;
        steers.extend(found.as_ref().map(summary));
    }
    let (files, unreadable) = match client.evidence(named.exchange()).await {
        Ok(files) => (files, None),
        Err(refused @ relay_sdk::Error::Refused(_)) => (Default::default(), Some(refused)),
        Err(error) => return Err(error.into()),
    };
    let text = |file: &Option<EvidenceFile>| {
        file.as_ref().map(|file| String::from_utf8_lossy(&file.content).into_owned())
    };
    Ok(Json(json!({
        "exchange": object(&exchange),
        "steers": steers,
        "request": text(&files.request),
        "receipt": text(&files.receipt),
        "fault": unreadable.map(|error| error.to_string()),
    })))
}

pub async fn inspect(State(app): State<App>, Json(named): Json<Named>) -> Answer {
    Ok(Json(summary(&app.client().await?.inspect(named.exchange()).await?)))
}

pub async fn cancel(State(app): State<App>, Json(named): Json<Named>) -> Answer {
    Ok(Json(summary(&app.client().await?.cancel(named.exchange(), named.abandon).await?)))
}

impl Named {
    fn exchange(&self) -> ExchangeRef {
        ExchangeRef { exchange_id: self.id.clone(), caller: self.caller.clone() }
    }
}

fn summary(exchange: &v1::Exchange) -> Value {
    const KEPT: [&str; 8] = [
        "exchange_id",
        "caller",
        "binding",
        "kind",
        "state",
        "reason",
        "steer_reason",
        "create_time",
    ];
    object(exchange).into_iter().filter(|(key, _)| KEPT.contains(&key.as_str())).collect()
}
