//! Loading and editing drafts.

use axum::Json;
use axum::extract::{Path, State};
use relay_packs::{Draft, Edit, Handle, Saved, Size};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Answer, App};

#[derive(Deserialize)]
pub struct Change {
    /// What the window was showing.
    revision: Handle,
    edit: Edit,
}

pub async fn list(State(app): State<App>) -> Answer {
    Ok(Json(json!(app.with_store(|store| store.drafts()).await?)))
}

pub async fn create(State(app): State<App>) -> Answer {
    Ok(Json(app.with_store(|store| store.create(Draft::default(), None).map(view)).await?))
}

pub async fn load(State(app): State<App>, Path(id): Path<String>) -> Answer {
    Ok(Json(app.with_store(move |store| store.load(&id).map(view)).await?))
}

pub async fn edit(State(app): State<App>, Path(id): Path<String>, change: Json<Change>) -> Answer {
    let Json(Change { revision, edit }) = change;
    Ok(Json(app.with_store(move |store| store.edit(&id, &revision, edit).map(view)).await?))
}

pub async fn delete(State(app): State<App>, Path(id): Path<String>) -> Answer {
    app.with_store(move |store| store.delete(&id)).await?;
    Ok(Json(Value::Null))
}

/// The preview is made here, by the code that sends, so the two cannot differ.
pub fn view(Saved { id, revision, draft, branched }: Saved) -> Value {
    let preview = draft.pack().ok().map(|pack| {
        let prompt = pack.prompt();
        let secrets: Vec<_> = pack.secrets().iter().map(ToString::to_string).collect();
        json!({ "size": Size::of(&prompt), "prompt": prompt, "secrets": secrets })
    });
    json!({
        "id": id,
        "revision": revision,
        "branched": branched,
        "catalog": draft.catalog,
        "history": draft.history,
        "basket": draft.basket(),
        "question": draft.question(),
        "preview": preview,
    })
}
