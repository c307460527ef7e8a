//! The ways in which a draft leaves. Each names the revision that the window previewed, so what
//! another window has changed since cannot leave unseen.

use axum::Json;
use axum::extract::{Path, State};
use relay_packs::{Handle, Model, Pack, bound};
use serde::Deserialize;
use serde_json::json;

use super::{Answer, App};
use crate::markdown;

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Json,
    Markdown,
    Backup,
}

#[derive(Deserialize)]
pub struct Leaving<T> {
    revision: Handle,
    allow_secrets: bool,
    to: T,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Task {
    Answer,
    Suggest,
}

pub async fn export(State(app): State<App>, Path(path): Path<(Handle, Format)>) -> Answer<String> {
    let exported = app.with_store(move |store| {
        let draft = store.draft_at(&path.0)?;
        Ok(match path.1 {
            Format::Json => draft.pack()?.to_json(),
            Format::Markdown => draft.pack()?.to_markdown(),
            Format::Backup => store.backup(draft)?.to_json(),
        })
    });
    Ok(exported.await?)
}

pub async fn send(State(app): State<App>, Json(leaving): Json<Leaving<String>>) -> Answer {
    let (pack, client) = (leaving.pack(&app).await?, app.coordinator.client().await?);
    let request = bound::request(&client, &pack, &leaving.to).await?;
    let repeated = client.exchange(&request.exchange_id).await.is_ok();
    let exchange = client.start(request).await?;
    Ok(Json(json!({ "id": exchange.exchange_id, "repeated": repeated })))
}

pub async fn about(State(app): State<App>) -> Answer {
    Ok(Json(json!({ "has_model": Model::is_set(&app.settings) })))
}

pub async fn model(State(app): State<App>) -> Answer {
    Ok(Json(Model::from_settings(&app.settings)?.name().into()))
}

/// Changes nothing: the page offers suggestions to the draft as an edit.
pub async fn ask_model(State(app): State<App>, Json(leaving): Json<Leaving<Task>>) -> Answer {
    let (pack, model) = (leaving.pack(&app).await?, Model::from_settings(&app.settings)?);
    Ok(Json(match leaving.to {
        Task::Answer => markdown::render(&model.answer(&pack).await?),
        Task::Suggest => json!(model.suggest(&pack).await?),
    }))
}

impl<T> Leaving<T> {
    async fn pack(&self, app: &App) -> relay_packs::Result<Pack> {
        let (revision, allowed) = (self.revision.clone(), self.allow_secrets);
        let checked = app.with_store(move |store| {
            let pack = store.draft_at(&revision)?.pack()?;
            if allowed { Ok(pack) } else { pack.refuse_secrets().map(|()| pack) }
        });
        checked.await
    }
}
