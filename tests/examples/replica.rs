//! Runs the ChatGPT replica for work by hand, if wanted with a headless browser.
//!
//! ```sh
//! cargo run -p relay-tests --example replica -- [chromium|firefox [EXTENSION_FOLDER]]
//! curl $CONTROL/chats --json '{"layout": "classic"}'   # a Page; opens it in a tab, prints its id
//! curl $CONTROL/chats/$ID/script --json '[{"write": "Hi"}, {"pause_ms": 500}, "finish"]'
//! curl $CONTROL/chats/$ID/play --json '[{"notice": "login_wall"}]'
//! curl $CONTROL/chats/$ID/at/inserted --json '[{"type": "a draft"}]'
//! curl $CONTROL/chats/$ID/log
//! ```

use std::env;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};
use axum::extract::{Path, State};
use axum::routing::{get, post};
use axum::{Json, Router};
use relay_tests::browser::{Browser, Engine};
use relay_tests::replica::{Chat, Log, Moment, Page, Replica, Step};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

struct Site {
    replica: Replica,
    browser: Option<Browser>,
}

impl Site {
    fn chat(&self, id: &str) -> Result<Chat, String> {
        self.replica.find(id).ok_or_else(|| format!("no conversation {id}\n"))
    }
}

type Shared = State<Arc<Site>>;
type Steps = Json<Vec<Step>>;

#[tokio::main]
async fn main() -> Result<()> {
    let extension = env::args().nth(2).map(PathBuf::from);
    let browser = match env::args().nth(1).as_deref() {
        None => None,
        Some("chromium") => Some(Browser::start(Engine::Chromium, extension.as_deref()).await?),
        Some("firefox") => Some(Browser::start(Engine::Firefox, extension.as_deref()).await?),
        Some(other) => bail!("no browser {other}; choose chromium or firefox"),
    };
    let replica = Replica::start().await?;
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!("export CONTROL=http://{}", listener.local_addr()?);
    println!("export RELAY_BROWSER_ORIGIN={}", replica.origin());
    if let Some(url) = browser.as_ref().and_then(Browser::cdp_url) {
        println!("export RELAY_BROWSER_CDP_URL={url}");
    }
    let control = Router::new()
        .route("/chats", post(create))
        .route("/chats/{id}/script", post(script))
        .route("/chats/{id}/play", post(play))
        .route("/chats/{id}/at/{moment}", post(at))
        .route("/chats/{id}/log", get(log))
        .with_state(Arc::new(Site { replica, browser }));
    let mut terminate = signal(SignalKind::terminate())?;
    tokio::select! {
        served = axum::serve(listener, control) => served?,
        _ = tokio::signal::ctrl_c() => {}
        _ = terminate.recv() => {}
    }
    Ok(())
}

async fn create(State(site): Shared, Json(page): Json<Page>) -> Result<String, String> {
    let chat = site.replica.chat(page);
    chat.earlier("An earlier question.", "An earlier answer.");
    if let Some(browser) = &site.browser {
        browser.open(&chat.url()).await.map_err(|error| error.to_string())?;
    }
    Ok(chat.id())
}

async fn script(
    State(site): Shared,
    Path(id): Path<String>,
    Json(steps): Steps,
) -> Result<(), String> {
    site.chat(&id).map(|chat| chat.script(steps))
}

async fn play(
    State(site): Shared,
    Path(id): Path<String>,
    Json(steps): Steps,
) -> Result<(), String> {
    site.chat(&id)?.play(steps).await;
    Ok(())
}

async fn at(
    State(site): Shared,
    Path((id, moment)): Path<(String, Moment)>,
    Json(steps): Steps,
) -> Result<(), String> {
    site.chat(&id).map(|chat| chat.at(moment, steps))
}

async fn log(State(site): Shared, Path(id): Path<String>) -> Result<Json<Log>, String> {
    site.chat(&id)?.log().await.map(Json).map_err(|error| error.to_string())
}
