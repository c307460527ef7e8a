//! A stand-in for the ChatGPT site: a server on loopback, and the page in `tests/replica`.
//!
//! The server holds the conversations, plays scripted replies and faults, and logs every message
//! and click. The page is written from what is known of the site's markup and shares nothing with
//! the browser carrier, so a wrong selector there fails here.

mod chat;
mod conversation;
mod log;
mod page;
mod script;
mod socket;
mod trap;

use std::collections::HashMap;
use std::path::{Component, Path as FilePath, PathBuf};

use anyhow::{Result, ensure};
use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Path, Query, State, WebSocketUpgrade};
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinHandle;

pub use self::chat::Chat;
pub use self::conversation::{Item, Turn};
pub use self::log::{Control, File, Log};
pub use self::page::{Bubble, Composer, Language, Layout, Notice, Page, Steering, Upload};
pub use self::script::{Kind, Look, Moment, Step};
pub use self::trap::Trap;
use crate::gate::Gate;

/// Like the site's, it forbids inline scripts and `eval`. It also keeps the page on loopback.
const POLICY: &str = "default-src 'self' data:; script-src 'self' 'nonce-replica'; \
                      style-src 'self' 'unsafe-inline'";

/// What the site has, by conversation id.
#[derive(Default)]
struct Contents {
    chats: HashMap<String, Chat>,
    saved: HashMap<String, String>,
    /// Where the home page leads.
    landing: Option<String>,
}

type Shared = watch::Sender<Contents>;

/// The site. It stops serving when dropped.
pub struct Replica {
    /// Holds up each request for `/gate`. A synchronous one stops its page at a known point.
    pub gate: Gate,
    origin: String,
    contents: Shared,
    server: JoinHandle<std::io::Result<()>>,
}

impl Replica {
    pub async fn start() -> Result<Self> {
        ensure!(
            packages().is_dir(),
            "the replica's packages are missing: run `cargo xtask install`"
        );
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let origin = format!("http://{}", listener.local_addr()?);
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let contents = Shared::default();
        let script = [(header::CONTENT_TYPE, "text/javascript")];
        let gate = Gate::new();
        let held = gate.clone();
        let app = Router::new()
            .route("/", get(home))
            .route("/c/{id}", get(conversation))
            .route("/socket/{id}", get(connect))
            .route("/upload/{id}", post(upload).layer(DefaultBodyLimit::disable()))
            .route("/gate", get(move || async move { held.pass().await }))
            .route("/page/{*path}", get(|Path(path): Path<PathBuf>| file(sources(), path)))
            .route("/packages/{*path}", get(|Path(path): Path<PathBuf>| file(packages(), path)))
            .route("/cdn-cgi/challenge-platform/main.js", get((script, "")))
            .fallback(|| file(sources(), "index.html".into()))
            .with_state(contents.clone());
        let server = tokio::spawn(axum::serve(listener, app).into_future());
        Ok(Self { gate, origin, contents, server })
    }

    /// The value for `RELAY_BROWSER_ORIGIN`.
    pub fn origin(&self) -> &str {
        &self.origin
    }

    /// Makes an empty conversation.
    pub fn chat(&self, page: Page) -> Chat {
        let chat = Chat::new(self.origin.clone(), page);
        self.contents.send_modify(|site| drop(site.chats.insert(chat.id(), chat.clone())));
        chat
    }

    /// Serves `html` as it is in place of the conversation `id`, and returns its URL.
    pub fn saved_page(&self, id: &str, html: String) -> String {
        self.contents.send_modify(|site| drop(site.saved.insert(id.into(), html)));
        format!("{}/c/{id}", self.origin)
    }

    /// Has the home page lead to `chat`, for a browser that the test cannot drive.
    pub fn land_on(&self, chat: &Chat) {
        self.contents.send_modify(|site| site.landing = Some(chat.path()));
    }

    pub fn find(&self, id: &str) -> Option<Chat> {
        self.contents.borrow().chats.get(id).cloned()
    }
}

impl Drop for Replica {
    fn drop(&mut self) {
        self.server.abort();
    }
}

fn sources() -> PathBuf {
    FilePath::new(env!("CARGO_MANIFEST_DIR")).join("replica")
}

fn packages() -> PathBuf {
    FilePath::new(env!("CARGO_MANIFEST_DIR")).join("../target/tools/bin/replica-packages")
}

async fn home(State(contents): State<Shared>) -> Result<Redirect, StatusCode> {
    contents.borrow().landing.as_deref().map(Redirect::to).ok_or(StatusCode::NOT_FOUND)
}

async fn conversation(State(contents): State<Shared>, Path(id): Path<String>) -> Response {
    let saved = contents.borrow().saved.get(&id).cloned();
    match saved {
        Some(html) => ([(header::CONTENT_SECURITY_POLICY, POLICY)], Html(html)).into_response(),
        None => file(sources(), "index.html".into()).await.into_response(),
    }
}

async fn connect(
    State(contents): State<Shared>,
    Path(id): Path<String>,
    upgrade: WebSocketUpgrade,
) -> Response {
    let Some(chat) = contents.borrow().chats.get(&id).cloned() else {
        return StatusCode::NOT_FOUND.into_response();
    };
    upgrade.on_upgrade(|socket| socket::serve(chat, socket))
}

async fn upload(
    State(contents): State<Shared>,
    Path(id): Path<String>,
    Query(file): Query<File>,
    content: Bytes,
) -> StatusCode {
    let Some(chat) = contents.borrow().chats.get(&id).cloned() else {
        return StatusCode::NOT_FOUND;
    };
    chat.state.send_modify(|it| it.backstage.log.uploads.push(File { content, ..file }));
    StatusCode::NO_CONTENT
}

async fn file(folder: PathBuf, path: PathBuf) -> Result<impl IntoResponse, StatusCode> {
    if !path.components().all(|part| matches!(part, Component::Normal(_))) {
        return Err(StatusCode::NOT_FOUND);
    }
    let media_type = match path.extension().and_then(|extension| extension.to_str()) {
        Some("html") => "text/html",
        Some("css") => "text/css",
        _ => "text/javascript",
    };
    let bytes = tokio::fs::read(folder.join(path)).await.map_err(|_| StatusCode::NOT_FOUND)?;
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::CACHE_CONTROL, "max-age=600"),
    ];
    Ok((headers, bytes))
}
