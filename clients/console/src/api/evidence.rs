//! An exchange's evidence: the request that it holds, a verdict on it, and all of it as a download.

use std::path::Path;

use axum::Json;
use axum::extract::State;
use relay_kit::{Failure, Reason, evidence};
use relay_receipt::Receipt;
use relay_sdk::v1::{EvidenceFile, Exchange, GetEvidenceResponse};
use serde_json::{Value, json};

use super::{Answer, App, coordinator::soon, exchanges::Named};

/// Does now what `relay verify` does: to the coordinator's copy, from which the page takes its
/// texts, and to the files too where they are on this machine.
pub async fn check(State(app): State<App>, Json(named): Json<Named>) -> Answer {
    let client = app.coordinator.client().await?;
    let exchange = soon(client.exchange(&named)).await?;
    let (files, is_local) = (client.evidence(&named).await?, !app.settings.is_remote());
    let checked = tokio::task::spawn_blocking(move || {
        let text = |file: &Option<EvidenceFile>| {
            file.as_ref().map(|file| String::from_utf8_lossy(&file.content).into_owned())
        };
        json!({
            "request": text(&files.request),
            "receipt": text(&files.receipt),
            "verdict": exchange.receipt_sha256.is_some().then(|| verdict(&exchange, &files, is_local)),
        })
    });
    Ok(Json(checked.await.map_err(internal)?))
}

fn verdict(exchange: &Exchange, files: &GetEvidenceResponse, is_local: bool) -> Value {
    let is_of_this_exchange = |receipt: Receipt| {
        let shown = exchange.remote_assistant_text.as_ref().map(relay_kit::sha256);
        let fits = receipt.receipt_sha256 == exchange.receipt_sha256()
            && receipt.remote_assistant_sha256 == shown;
        fits.then_some(()).ok_or("the receipt is not that of the reply shown".to_owned())
    };
    let files = evidence::files(files);
    let copy = relay_receipt::verify_files(Path::new("the coordinator's copy"), &files);
    let here = is_local.then(|| relay_receipt::verify(Path::new(exchange.receipt_path())));
    let fault = [copy].into_iter().chain(here).find_map(|checked| {
        checked.map_err(|error| error.to_string()).and_then(is_of_this_exchange).err()
    });
    let names: Vec<_> = files.iter().map(|(name, _)| name).collect();
    json!({ "fault": fault, "files": names, "on_disk": is_local, "time": jiff::Timestamp::now() })
}

pub async fn download(State(app): State<App>, Json(named): Json<Named>) -> Answer<Vec<u8>> {
    let files = app.coordinator.client().await?.evidence(&named).await?;
    let zipped = tokio::task::spawn_blocking(move || evidence::zip(&files)).await;
    Ok(zipped.map_err(internal)?.map_err(internal)?)
}

fn internal(cause: impl ToString) -> Failure {
    Failure::new(Reason::Internal, cause.to_string(), "Try again.")
}
