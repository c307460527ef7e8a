//! One exchange with those that it has to do with, and its reply as it is written.

use std::time::Duration;

use futures_util::{FutureExt, StreamExt, TryStreamExt};
use relay_kit::{Outcome, several};
use relay_proto::json::object;
use relay_sdk::{
    Client, ExchangeRef, LiveText, Progress,
    v1::{Exchange, ExchangeKind, ExchangeState, ListExchangesRequest, LiveKind},
};
use serde_json::{Value, json};

use super::{Changes, Feed};
use crate::{
    api::{
        coordinator::soon,
        exchanges::{Named, row},
    },
    markdown,
};

/// How many of a binding's newest exchanges are looked through for the one that a steer joined.
const SEARCHED_FOR_STEERED: usize = 1_000;
/// All of a live reply is sent each time, so a longer one is sent less often.
const LIVE_GAP: Duration = Duration::from_millis(40);
const LIVE_BYTES_PER_GAP: usize = 20_000;

pub async fn follow(client: &Client, named: &Named, feed: &mut Feed) -> Outcome {
    let binding = soon(client.exchange(named)).await?.binding;
    let mut changes = Changes::under(client, &binding).await?;
    let mut is_settled = false;
    loop {
        let change = changes.next(feed).await?;
        let id = ExchangeRef::from(named).exchange_id;
        if is_settled && !change.outdated && change.exchanges.iter().all(|it| it.exchange_id != id)
        {
            continue;
        }
        let mut exchange = soon(client.exchange(named)).await?;
        // The exchange that a steer joined may name it only later.
        is_settled = exchange.is_final() && exchange.kind() != ExchangeKind::Steer;
        let reply = exchange.remote_assistant_text.take().map(|text| markdown::render(&text));
        let related = soon(related(client, &exchange).map(Ok)).await?;
        feed.show(json!({ "exchange": object(&exchange), "reply": reply, "related": related }))
            .await;
    }
}

/// Each with how it is related. One that is not the caller's to read is left out.
async fn related(client: &Client, exchange: &Exchange) -> Vec<Value> {
    let Exchange { exchange_id: id, caller, binding, .. } = exchange;
    let of = |id: &str, caller: &str| ExchangeRef { exchange_id: id.into(), caller: caller.into() };
    let mut named = Vec::new();
    if exchange.state() == ExchangeState::Queued
        && let Ok(lock) = client.diagnose_lock(binding).await
    {
        named.push(("blocker", of(&lock.exchange_id, &lock.caller)));
    }
    for steer in exchange.transport_evidence.iter().flat_map(|evidence| &evidence.steers) {
        named.push(("steer", of(&steer.exchange_id, &steer.caller)));
    }
    if let Some(common) = id.strip_suffix(&several::id_for("", binding)) {
        let members = several::expand(client, &of(common, caller)).await;
        named.extend(members.iter().map(|member| ("sibling", of(member, caller))));
    }
    named.push(("cause", of(&exchange.wake_up_of, caller)));
    if !exchange.reply_to.is_empty() {
        named.extend(["doubt", "wake"].map(|it| ("wake_up", of(&format!("{it}:{id}"), caller))));
    }
    let mut related = Vec::new();
    for (relation, other) in named {
        let is_another = !other.exchange_id.is_empty() && other != of(id, caller);
        if is_another && let Ok(found) = client.exchange(other.clone()).await {
            let evidence =
                if relation == "steer" { client.evidence(other).await.ok() } else { None };
            let request = evidence.and_then(|evidence| evidence.request);
            let text = request.map(|file| String::from_utf8_lossy(&file.content).into_owned());
            related.push(json!({ "relation": relation, "row": row(&found), "text": text }));
        }
    }
    related.extend(neighbours(client, exchange).await);
    related
}

/// The exchanges that name this one: that which a steer joined, or those that wait behind it.
async fn neighbours(client: &Client, exchange: &Exchange) -> Vec<Value> {
    let (relation, states) = match exchange.kind() {
        ExchangeKind::Steer => ("steered", Vec::new()),
        _ if exchange.state() == ExchangeState::Uncertain => {
            ("blocked", vec![ExchangeState::Queued.into()])
        }
        _ => return Vec::new(),
    };
    let binding = exchange.binding.clone();
    let filter = ListExchangesRequest { binding, states, all_callers: true, ..Default::default() };
    let names_it = |other: &&Exchange| {
        let mut steers = other.transport_evidence.iter().flat_map(|evidence| &evidence.steers);
        other.blocked_by == exchange.exchange_id
            || steers
                .any(|it| it.exchange_id == exchange.exchange_id && it.caller == exchange.caller)
    };
    let others = client.exchanges(filter, SEARCHED_FOR_STEERED).await.unwrap_or_default();
    let found = others.iter().filter(names_it);
    found.map(|other| json!({ "relation": relation, "row": row(other) })).collect()
}

pub async fn reply(client: &Client, named: &Named, feed: &mut Feed) -> Outcome {
    let (mut changes, mut live) = (client.tail(named).fuse(), LiveText::default());
    while let Some(first) = changes.try_next().await? {
        let mut next = Some(first);
        while let Some(change) = next {
            change.live.inspect(|update| live.apply(update));
            next = changes.try_next().now_or_never().transpose()?.flatten();
        }
        let parts = live.parts().iter().map(|part| match part.kind {
            LiveKind::Tool => json!({ "is_tool": true, "text": part.text }),
            _ => markdown::render(&part.text),
        });
        feed.show(parts.collect()).await;
        tokio::time::sleep(LIVE_GAP * (1 + feed.sent.len() / LIVE_BYTES_PER_GAP) as u32).await;
    }
    Ok(())
}
