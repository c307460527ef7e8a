//! Importing conversations, and reading the stored ones. An import changes no existing draft.

use std::io;

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, State};
use futures_util::TryStreamExt;
use relay_packs::import::MAX_INPUT_BYTES;
use relay_packs::{Code, Handle, Import, bound};
use serde::Deserialize;
use serde_json::json;
use tokio::io::AsyncWriteExt;

use super::{Answer, App, drafts};

#[derive(Deserialize)]
pub struct Bound {
    binding: String,
}

/// A pack or a backup comes back as a draft of its own.
pub async fn import(State(app): State<App>, body: Body) -> Answer {
    let file = spool(body).await?;
    let imported = app.with_store(|store| {
        let (catalog, mut report) = store.import(Import::file(file))?;
        let restored =
            report.restored.take().map(|draft| store.create(draft, Some(catalog.clone())));
        let draft = restored.transpose()?.map(drafts::view);
        let skipped: Vec<_> = report.skipped.iter().map(ToString::to_string).collect();
        let warnings = report.warnings;
        Ok(json!({ "catalog": catalog, "draft": draft, "skipped": skipped, "warnings": warnings }))
    });
    Ok(Json(imported.await?))
}

pub async fn import_bound(State(app): State<App>, Json(Bound { binding }): Json<Bound>) -> Answer {
    let history = bound::read(&app.coordinator.client().await?, &binding).await?;
    let warnings = history.warnings.clone();
    let catalog = app.with_store(move |store| store.put_catalog(&history)).await?;
    Ok(Json(json!({ "catalog": catalog, "draft": null, "skipped": [], "warnings": warnings })))
}

pub async fn catalog(State(app): State<App>, Path(handle): Path<Handle>) -> Answer {
    Ok(Json(app.with_store(move |store| Ok(json!(store.catalog(&handle)?))).await?))
}

pub async fn history(State(app): State<App>, Path(handle): Path<Handle>) -> Answer {
    let read = app.with_store(move |store| {
        let history = store.history(&handle)?;
        Ok(json!({ "label": history.label(), "messages": history.dialogue().collect::<Vec<_>>() }))
    });
    Ok(Json(read.await?))
}

/// An archive is read from its end, so the upload goes to a temporary file first.
async fn spool(body: Body) -> relay_packs::Result<std::fs::File> {
    let mut file = tokio::fs::File::from_std(tempfile::tempfile()?);
    let (mut chunks, mut size) = (body.into_data_stream(), 0);
    while let Some(chunk) = chunks.try_next().await.map_err(io::Error::other)? {
        size += chunk.len() as u64;
        if size > MAX_INPUT_BYTES {
            let detail = format!("the input is over the limit of {} GiB", MAX_INPUT_BYTES >> 30);
            return Err(Code::InputTooLarge.because(detail));
        }
        file.write_all(&chunk).await?;
    }
    file.flush().await?;
    Ok(file.into_std().await)
}
