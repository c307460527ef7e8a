//! Pushes whatever the page shows of the coordinator, over one WebSocket.
//!
//! The page sends the list of topics that it wants, each as JSON text. For each, a task sends
//! `{topic, data}` with all of the topic whenever that changes. If the task fails it sends
//! `{topic, failure, since}`, and starts again. So the page always knows whether what it shows is
//! current. An empty object every few seconds tells it that the console itself is there.

mod conversation;
mod exchange;
mod list;

use std::{collections::HashMap, time::Duration};

use axum::extract::ws::{Message, WebSocket};
use axum::extract::{State, WebSocketUpgrade};
use axum::response::Response;
use futures_util::{TryStreamExt, stream::BoxStream};
use jiff::Timestamp;
use relay_kit::{Failure, Outcome};
use relay_sdk::{
    Client,
    v1::{ListExchangesRequest, WatchExchangesResponse},
};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::{App, coordinator::soon, exchanges::Named};

const BEAT: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_secs(1);
const MOST_TOPICS: usize = 100;

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Topic {
    Bindings,
    /// With no turns, only what the conversation is doing.
    Conversation {
        binding: String,
        turns: u32,
    },
    Lane {
        binding: String,
    },
    Exchanges(list::Query),
    Exchange(Named),
    /// The reply as it is written.
    Reply(Named),
}

/// One topic's way to the page.
struct Feed {
    topic: String,
    page: mpsc::Sender<String>,
    /// The last message, which is not sent twice.
    sent: String,
    /// When the coordinator last confirmed what was sent.
    confirmed: Option<Timestamp>,
}

/// The coordinator's word on what has changed.
struct Changes(BoxStream<'static, relay_sdk::Result<WatchExchangesResponse>>);

pub async fn open(State(app): State<App>, upgrade: WebSocketUpgrade) -> Response {
    upgrade.protocols(["relay"]).on_upgrade(async |socket| _ = serve(app, socket).await)
}

async fn serve(app: App, mut socket: WebSocket) -> Option<()> {
    let ((page, mut outgoing), mut beat) = (mpsc::channel(1), tokio::time::interval(BEAT));
    let mut tasks = HashMap::new();
    loop {
        let text = tokio::select! {
            Some(text) = outgoing.recv() => text,
            _ = beat.tick() => "{}".to_owned(),
            message = socket.recv() => {
                let Message::Text(wanted) = message?.ok()? else { continue };
                let wanted: Vec<String> = serde_json::from_str(&wanted).ok()?;
                tasks.retain(|topic, _| wanted.contains(topic));
                for topic in wanted.into_iter().take(MOST_TOPICS) {
                    tasks.entry(topic.clone()).or_insert_with(|| {
                        let feed = Feed::new(topic, page.clone());
                        AbortOnDropHandle::new(tokio::spawn(feed.run(app.clone())))
                    });
                }
                continue;
            }
        };
        socket.send(Message::text(text)).await.ok()?;
    }
}

impl Feed {
    fn new(topic: String, page: mpsc::Sender<String>) -> Self {
        Self { topic, page, sent: String::new(), confirmed: None }
    }

    async fn run(mut self, app: App) {
        while let Err(failure) = self.follow(&app).await {
            if !is_about_topic(&failure) {
                app.coordinator.forget();
            }
            let (is_outage, since) = (!is_about_topic(&failure), self.confirmed);
            let (topic, failure) = (&self.topic, failure.into_json());
            let told = json!({ "topic": topic, "failure": failure, "is_outage": is_outage, "since": since });
            self.send(told).await;
            tokio::time::sleep(if is_outage { RETRY } else { RETRY * 5 }).await;
        }
    }

    async fn follow(&mut self, app: &App) -> Outcome {
        let topic = serde_json::from_str(&self.topic)
            .map_err(|error| Failure::usage(error.to_string(), "Correct the address."))?;
        let client = &app.coordinator.client().await?;
        match topic {
            Topic::Bindings => conversation::bindings(client, self).await,
            Topic::Conversation { binding, turns } => {
                conversation::turns(client, binding, turns, self).await
            }
            Topic::Lane { binding } => conversation::lane(client, &binding, self).await,
            Topic::Exchanges(query) => list::follow(client, &query, self).await,
            Topic::Exchange(named) => exchange::follow(client, &named, self).await,
            Topic::Reply(named) => exchange::reply(client, &named, self).await,
        }
    }

    async fn show(&mut self, data: Value) {
        self.confirmed = Some(Timestamp::now());
        self.send(json!({ "topic": self.topic, "data": data })).await;
    }

    async fn send(&mut self, message: Value) {
        let message = message.to_string();
        if self.sent != message {
            self.sent.clone_from(&message);
            // The page is gone only as this task is being ended.
            let _ = self.page.send(message).await;
        }
    }
}

impl Changes {
    async fn of(client: &Client, filter: ListExchangesRequest) -> Outcome<Self> {
        Ok(Self(soon(client.watch_exchanges(filter)).await?))
    }

    /// Of all callers' exchanges under one binding, and of the bindings themselves.
    async fn under(client: &Client, binding: &str) -> Outcome<Self> {
        let (binding, all_callers) = (binding.to_owned(), true);
        Self::of(client, ListExchangesRequest { binding, all_callers, ..Default::default() }).await
    }

    /// The next response that is more than a sign of life.
    async fn next(&mut self, feed: &mut Feed) -> Outcome<WatchExchangesResponse> {
        loop {
            let change = soon(self.0.try_next()).await?.ok_or_else(ended)?;
            if change != WatchExchangesResponse::default() {
                return Ok(change);
            }
            feed.confirmed = Some(Timestamp::now());
        }
    }
}

fn ended() -> Failure {
    Failure::new("coordinator_unreachable".into(), "the coordinator has hung up", "")
}

/// Whether the coordinator is there, and refuses only this topic.
fn is_about_topic(failure: &Failure) -> bool {
    let reason = failure.reason.to_string();
    reason.ends_with("_not_found")
        || ["usage", "invalid_request", "invalid_id", "permission_denied"].contains(&&*reason)
}
