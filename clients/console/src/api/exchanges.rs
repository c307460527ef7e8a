//! Acting on an exchange, and the short form in which the page lists one.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use relay_kit::{Failure, Reason};
use relay_proto::json::object;
use relay_sdk::{ExchangeRef, Progress, v1};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Answer, App, coordinator::soon};

/// How long a person waits for a read of the conversation.
const READ_PATIENCE: Duration = Duration::from_secs(15);

#[derive(Clone, Deserialize)]
pub struct Named {
    id: String,
    #[serde(default)]
    caller: String,
}

#[derive(Deserialize)]
pub struct Cancelling {
    #[serde(flatten)]
    named: Named,
    abandon: bool,
}

impl From<&Named> for ExchangeRef {
    fn from(named: &Named) -> Self {
        Self { exchange_id: named.id.clone(), caller: named.caller.clone() }
    }
}

/// Starts the local stack if there is no other, and lists the bindings.
pub async fn connect(State(app): State<App>) -> Answer {
    let bindings = app.coordinator.start().await?.bindings().await?;
    Ok(Json(bindings.iter().map(object).collect()))
}

/// An inspection returns the exchange whether or not its read succeeded, so a read of our own goes
/// with it to tell.
pub async fn inspect(State(app): State<App>, Json(named): Json<Named>) -> Answer {
    let client = app.coordinator.client().await?;
    let v1::Exchange { binding, constraints, .. } = soon(client.exchange(&named)).await?;
    let via = constraints.unwrap_or_default().via;
    let read = v1::ReadConversationRequest { binding, last_turns: 1, via, ..Default::default() };
    let both = async { tokio::join!(client.inspect(&named), client.read(read)) };
    let (exchange, read) = tokio::time::timeout(READ_PATIENCE, both).await.map_err(|_| {
        let detail = format!("the host has not answered for {} s", READ_PATIENCE.as_secs());
        Failure::new(Reason::HostError, detail, "Check that it is running, and not stuck.")
    })?;
    let exchange = exchange?;
    if !exchange.is_final() {
        read?;
    }
    Ok(Json(row(&exchange)))
}

pub async fn cancel(State(app): State<App>, Json(cancelling): Json<Cancelling>) -> Answer {
    let client = app.coordinator.client().await?;
    let was_final = soon(client.exchange(&cancelling.named)).await?.is_final();
    let exchange = client.cancel(&cancelling.named, cancelling.abandon).await?;
    Ok(Json(json!({ "exchange": row(&exchange), "was_final": was_final })))
}

pub fn row(exchange: &v1::Exchange) -> Value {
    const KEPT: &str = "exchange_id caller binding kind state delivery reason detail remedy pruned \
        steer_reason create_time finish_time preview blocked_by wake_up_of remote_user_turn_id";
    // After a resend, the conversation holds the request twice.
    let attempts = exchange.transport_evidence.iter().flat_map(|evidence| &evidence.attempts);
    let copies =
        attempts.filter_map(|it| it.message_id.as_ref()).chain(&exchange.remote_user_turn_id);
    let kept = object(exchange).into_iter().filter(|(key, _)| KEPT.split(' ').any(|it| it == key));
    kept.chain([("message_ids".to_owned(), json!(Vec::from_iter(copies)))]).collect()
}
