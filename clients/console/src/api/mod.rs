//! What the page calls. It is private to the page, and may change with it.
//!
//! What changes is pushed over one WebSocket, by `live`. The rest are plain calls.

mod asking;
mod coordinator;
mod drafts;
mod evidence;
mod exchanges;
mod live;
mod outgoing;
mod sources;

use std::io;

use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use relay_kit::Failure;
use relay_packs::Store;
use relay_service::Settings;
use serde_json::Value;

use self::coordinator::Coordinator;

/// Room for the most that can be attached, in Base64, and for the longest text.
const MAX_JSON_BYTES: usize = 64 << 20;

#[derive(Clone)]
struct App {
    store: Store,
    settings: Settings,
    coordinator: Coordinator,
}

type Answer<T = Json<Value>> = Result<T, Refusal>;

/// A failure in the JSON that the command line would print for it.
pub struct Refusal(pub StatusCode, pub Failure);

pub fn routes(store: Store, settings: Settings) -> Router {
    Router::new()
        .route("/live", get(live::open))
        .route("/drafts", get(drafts::list).post(drafts::create))
        .route("/drafts/{id}", get(drafts::load).patch(drafts::edit).delete(drafts::delete))
        .route("/imports", post(sources::import))
        .route("/imports/bound", post(sources::import_bound))
        .route("/catalogs/{handle}", get(sources::catalog))
        .route("/histories/{handle}", get(sources::history))
        .route("/revisions/{handle}/{format}", get(outgoing::export))
        .route("/send", post(outgoing::send))
        .route("/about", get(outgoing::about))
        .route("/model", get(outgoing::model).post(outgoing::ask_model))
        .route("/connect", post(exchanges::connect))
        .route("/messages", post(asking::send))
        .route("/messages/{key}", get(asking::find))
        .route("/exchange/inspect", post(exchanges::inspect))
        .route("/exchange/cancel", post(exchanges::cancel))
        .route("/exchange/check", post(evidence::check))
        .route("/exchange/download", post(evidence::download))
        .layer(DefaultBodyLimit::max(MAX_JSON_BYTES))
        .with_state(App { store, coordinator: Coordinator::new(&settings), settings })
}

impl App {
    /// Runs `work` where it may block.
    async fn with_store<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Store) -> relay_packs::Result<T> + Send + 'static,
    ) -> relay_packs::Result<T> {
        let store = self.store.clone();
        tokio::task::spawn_blocking(move || work(&store)).await.map_err(io::Error::from)?
    }
}

impl<E: Into<Failure>> From<E> for Refusal {
    fn from(error: E) -> Self {
        Self(StatusCode::UNPROCESSABLE_ENTITY, error.into())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, Json(self.1.into_json())).into_response()
    }
}
