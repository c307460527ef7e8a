//! Exchanges and bindings, through the public API.

use std::{fs, io, path::PathBuf};

use axum::Json;
use axum::extract::{Query, State};
use relay_proto::json::object;
use relay_receipt::{REQUEST_FILE, RESPONSE_FILE};
use relay_sdk::v1::{EvidenceFile, ListExchangesRequest};
use relay_sdk::{ExchangeRef, UNFINISHED_STATES, v1};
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
    let states = UNFINISHED_STATES.map(i32::from);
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
    let (files, refusal) = match client.evidence(named.exchange()).await {
        Ok(files) => (files, None),
        Err(refused @ relay_sdk::Error::Refused(_)) => (Default::default(), Some(refused)),
        Err(error) => return Err(error.into()),
    };
    let text = |file: &Option<EvidenceFile>| {
        file.as_ref().map(|file| String::from_utf8_lossy(&file.content).into_owned())
    };
    let (request, receipt) = (text(&files.request), text(&files.receipt));
    let fault = match &receipt {
        Some(receipt) => {
            let is_local = !app.settings.is_remote();
            verify(&exchange, request.as_deref(), receipt, is_local).await.err()
        }
        None => refusal.map(|refusal| refusal.to_string()),
    };
    Ok(Json(json!({
        "exchange": object(&exchange),
        "steers": steers,
        "request": request,
        "receipt": receipt,
        "fault": fault,
    })))
}

/// Does what `relay verify` does: to the very texts that the page shows, and to the evidence files
/// too where they are on this machine.
async fn verify(
    exchange: &v1::Exchange,
    request: Option<&str>,
    receipt: &str,
    is_local: bool,
) -> Result<(), String> {
    let digest: String = exchange.receipt_sha256().matches(char::is_alphanumeric).collect();
    let shown = [
        (relay_receipt::file_name(&digest), Some(receipt.to_owned())),
        (REQUEST_FILE.to_owned(), request.map(str::to_owned)),
        (RESPONSE_FILE.to_owned(), exchange.remote_assistant_text.clone()),
    ];
    let stored = is_local.then(|| PathBuf::from(exchange.receipt_path()));
    let check = move || -> io::Result<()> {
        let folder = tempfile::tempdir()?;
        for (name, text) in shown {
            text.map_or(Ok(()), |text| fs::write(folder.path().join(name), text))?;
        }
        let mut places = stored.iter().map(PathBuf::as_path).chain([folder.path()]);
        places
            .try_for_each(|place| relay_receipt::verify(place).map(drop).map_err(io::Error::other))
    };
    let checked = tokio::task::spawn_blocking(check).await.unwrap_or_else(|lost| Err(lost.into()));
    checked.map_err(|error| error.to_string())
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
    const KEPT: &str = "exchange_id caller binding kind state reason steer_reason create_time";
    object(exchange).into_iter().filter(|(key, _)| KEPT.split(' ').any(|it| it == key)).collect()
}
