//! One result for several exchanges.

use futures_util::future::join_all;
use relay_kit::Outcome;
use relay_sdk::{Client, Progress, v1::Exchange};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::{
    piece::PIECE_BYTES,
    standing::{Standing, WOKEN, is_woken},
    tool::error_json,
};

/// About what one exchange takes of a result besides its reply.
const SUMMARY_BYTES: usize = 700;
const LEAST_REPLY_BYTES: usize = 200;

#[derive(Serialize, JsonSchema)]
pub(crate) struct Standings {
    #[serde(flatten)]
    standing: Standing,
    /// For several: a result of this same shape for each, in order, or its `id` and an `error`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    several: Vec<Value>,
}

impl From<Standing> for Standings {
    fn from(standing: Standing) -> Self {
        Self { standing, several: Vec::new() }
    }
}

/// Waits until each of these ids is settled or `deadline` has come. Their replies share the room.
pub(crate) async fn wait(
    client: &Client,
    started: Vec<(String, Outcome<Exchange>)>,
    deadline: Instant,
) -> Outcome<Standings> {
    let room = (PIECE_BYTES / started.len()).saturating_sub(SUMMARY_BYTES).max(LEAST_REPLY_BYTES);
    let left = deadline.saturating_duration_since(Instant::now());
    let settle = |(id, started): (String, Outcome<Exchange>)| async move {
        let latest = match started {
            Ok(open) if !open.is_settled() && !left.is_zero() => {
                Ok(client.wait(&id, Some(left)).await.unwrap_or(open))
            }
            other => other,
        };
        (id, latest)
    };
    let (mut several, mut open, mut will_wake) = (Vec::new(), Vec::new(), false);
    for (id, latest) in join_all(started.into_iter().map(settle)).await {
        match latest {
            Ok(exchange) => {
                several.push(json!(Standing::within(room, &exchange, 0)?));
                will_wake |= is_woken(&exchange) && !exchange.is_settled();
                open.extend((!exchange.is_settled() && !is_woken(&exchange)).then_some(id));
            }
            Err(failure) => several.push(json!({ "id": id, "error": error_json(failure) })),
        }
    }
    let next = match open.join(",") {
        ids if !ids.is_empty() => format!("Not all are finished. Call relay_wait with id {ids:?}."),
        _ if will_wake => WOKEN.to_owned(),
        _ => "Each in `several` says what to do.".to_owned(),
    };
    Ok(Standings { standing: Standing { next, ..Standing::default() }, several })
}
