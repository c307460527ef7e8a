//! The tools that follow, find and end exchanges.

use relay_kit::Outcome;
use relay_sdk::{
    Progress, UNFINISHED_STATES,
    v1::{AttemptOutcome, Delivery, Exchange, ExchangeState, ListExchangesRequest},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::timeout_at;

use crate::{
    call::Call,
    host_tools::{HostTool, LentTools, Purpose},
    several::{self, Standings},
    standing::{self, Standing, Summary},
    tool::invalid,
};

pub(super) const NOTE: &str = "mcp.note";
pub(super) const THREAD: &str = "mcp.thread";

/// Wait for an exchange and get its reply, or the next piece of a long one. It returns as soon as
/// there is news, so call it again rather than sleeping.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Wait {
    /// One id, or several as "a,b,c".
    pub id: String,
    /// The reply's `next_offset`, to read on.
    #[serde(default)]
    pub offset: usize,
    /// As for relay_ask. It may hand you the one send of an exchange that you have started.
    #[serde(default)]
    pub host_tools: Vec<HostTool>,
    /// Return sooner than the server's limit of about 50 s; 0 only looks.
    pub wait_seconds: Option<u32>,
}

pub(super) async fn wait_for_all(args: Wait, call: Call) -> Outcome<Standings> {
    let (client, mut ids) = (call.client().await?, Vec::new());
    for id in relay_kit::several::split(&args.id)? {
        ids.extend(relay_kit::several::expand(&client, &id.into()).await);
    }

    if ids.len() == 1 {
        return Ok(wait(args, call).await?.into());
    }
    if args.offset > 0 || !args.host_tools.is_empty() {
        return Err(invalid("`offset` and `host_tools` go with one id"));
    }
    let mut found = Vec::new();
    for id in ids {
        found.push((id.clone(), Ok(client.exchange(&id).await?)));
    }
    several::wait(&client, found, call.deadline(args.wait_seconds)).await
}

pub(super) async fn wait(args: Wait, call: Call) -> Outcome<Standing> {
    let client = call.client().await?;
    let exchange = client.exchange(&args.id).await?;
    if exchange.is_final() {
        return Standing::of(&exchange, args.offset);
    }
    let lent = lend(&args.host_tools, &exchange);
    if let Some(lent) = &lent {
        lent.arrive(&client).await?;
    }
    standing::wait(&call, &client, exchange, lent.as_ref(), call.deadline(args.wait_seconds)).await
}

fn lend(tools: &[HostTool], exchange: &Exchange) -> Option<LentTools> {
    let (binding, id) = (exchange.binding.clone(), exchange.exchange_id.clone());
    LentTools::lend(tools, &exchange.target_identity, Purpose::Exchange { binding, id })
}

/// Read an exchange's conversation right now and say how the exchange stands. For when you have
/// reason to think that something changed; to wait, use relay_wait.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Inspect {
    pub id: String,
    /// As for relay_ask.
    #[serde(default)]
    pub host_tools: Vec<HostTool>,
}

pub(super) async fn inspect(args: Inspect, call: Call) -> Outcome<Standing> {
    let client = call.client().await?;
    let mut exchange = client.exchange(&args.id).await?;
    let lent = lend(&args.host_tools, &exchange).filter(|_| !exchange.is_final());
    // Tools lent now could be given the send, which is not what looking is for.
    if lent.is_some() && (exchange.delivery() == Delivery::Pending || is_with_agent(&exchange)) {
        return Standing::of(&exchange, 0);
    }
    if let Some(lent) = &lent {
        lent.arrive(&client).await?;
    }
    let read = async {
        exchange = client.inspect(&args.id).await?;
        Ok(())
    };
    let operation = standing::attend(&client, lent.as_ref(), call.deadline(None), read).await?;
    Ok(Standing::of(&exchange, 0)?.with(operation))
}

/// Give up an exchange. One that has not been sent never will be; one that has is not taken back,
/// and the other model is not stopped.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Cancel {
    id: String,
    /// End it even if its carrier is gone, leaving it unknown whether the message arrived.
    #[serde(default)]
    abandon: bool,
}

pub(super) async fn cancel(args: Cancel, call: Call) -> Outcome<Standing> {
    let (client, Cancel { id, abandon }) = (call.client().await?, args);
    let exchange = client.exchange(&id).await?;
    let cancelling = tokio::spawn({
        let (client, id) = (client.clone(), id.clone());
        async move { client.cancel(&id, abandon).await }
    });
    // A send that has been handed out waits for the report, which this call must not hold up.
    let deadline = call.deadline((is_with_agent(&exchange) && !abandon).then_some(2));
    let exchange = match timeout_at(deadline, cancelling).await {
        Ok(Ok(cancelled)) => cancelled?,
        _ => client.exchange(&id).await?,
    };
    let mut standing = Standing::of(&exchange, 0)?;
    if !exchange.is_final() {
        standing.next = "It ends once it is known what became of the send. If you hold an \
                         operation for it, report that: as `denied` if you never made the call."
            .into();
    }
    Ok(standing)
}

fn is_with_agent(exchange: &Exchange) -> bool {
    let attempt = exchange.transport_evidence.as_ref().and_then(|it| it.attempts.last());
    attempt.is_some_and(|it| it.carrier == "host" && it.outcome() == AttemptOutcome::Unspecified)
}

/// List your exchanges: the unfinished ones, then the newest finished. Call this first after an
/// interruption or a loss of context, so that you wait for a message instead of sending it again.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Receipts {
    /// Only those of this binding.
    binding: Option<String>,
    /// The most of each kind; 10 by default.
    limit: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Found {
    /// There are more than `limit` of one kind.
    more: bool,
    /// Newest first. Go on with relay_wait.
    unfinished: Vec<Row>,
    /// Newest first. relay_wait gives a reply again.
    finished: Vec<Row>,
}

#[derive(Serialize, JsonSchema)]
struct Row {
    #[serde(flatten)]
    summary: Summary,
    note: Option<String>,
    /// Whether your own thread started it; null where that is not known.
    yours: Option<bool>,
    started: Option<String>,
}

pub(super) async fn receipts(args: Receipts, call: Call) -> Outcome<Found> {
    use ExchangeState::*;
    let (client, thread) = (call.client().await?, call.thread_id());
    let (binding, limit) = (args.binding.unwrap_or_default(), args.limit.unwrap_or(10));
    let row = |exchange: &Exchange| Row {
        summary: exchange.into(),
        note: exchange.annotations.get(NOTE).cloned(),
        yours: thread.as_ref().zip(exchange.annotations.get(THREAD)).map(|(a, b)| a == b),
        started: exchange.create_time.map(|time| time.to_string()),
    };
    let list = |filter| {
        let filter = ListExchangesRequest { binding: binding.clone(), ..filter };
        client.exchanges(filter, limit.saturating_add(1))
    };
    // In this order, one that finishes in between is listed twice rather than not at all.
    let open = list(unfinished()).await?;
    let closed = list(in_states(&[Completed, Failed, Cancelled])).await?;
    Ok(Found {
        more: open.len().max(closed.len()) > limit,
        unfinished: open.iter().take(limit).map(row).collect(),
        finished: closed.iter().take(limit).map(row).collect(),
    })
}

pub(super) fn unfinished() -> ListExchangesRequest {
    in_states(&UNFINISHED_STATES)
}

fn in_states(states: &[ExchangeState]) -> ListExchangesRequest {
    let states = states.iter().copied().map(i32::from).collect();
    ListExchangesRequest { states, ..Default::default() }
}
