//! Waiting for an exchange within one call, and telling the agent how it stands and what to do.

use std::{future::pending, pin::pin, time::Duration};

use futures_util::TryStreamExt;
use relay_kit::{Outcome, harmless, render::word};
use relay_sdk::{
    Client, LiveText, Progress,
    v1::{Exchange, ExchangeKind, ExchangeState, LiveKind},
};
use schemars::JsonSchema;
use serde::Serialize;
use tokio::time::{Instant, sleep_until, timeout};

use crate::{
    call::Call,
    host_tools::{LentTools, Operation},
    piece::{PIECE_BYTES, Piece},
};

/// How long, and how often, to wait for an operation that is already on its way.
const LAST_TAKE: Duration = Duration::from_millis(200);
const LEAVINGS: u32 = 10;
const PROGRESS_BYTES: usize = 120;

pub(crate) const WOKEN: &str = "Relay sends the outcome to `reply_to` as a new message, once no turn \
    is running there. Do not wait or ask again: go on with other work, or end your turn.";

#[derive(Default, Serialize, JsonSchema)]
pub(crate) struct Standing {
    /// What to do now.
    pub next: String,
    pub operation: Option<Operation>,
    pub exchange: Option<Summary>,
    /// The reply, or a piece of it.
    pub reply: Option<Piece>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Summary {
    pub id: String,
    pub binding: String,
    /// queued, sending, awaiting or uncertain; or, for good: completed, failed or cancelled.
    pub state: String,
    /// pending, not_sent, unknown, acknowledged or delivered.
    pub delivery: String,
    pub reason: String,
    pub detail: String,
    pub missing_proof: Vec<String>,
    pub notes: Vec<String>,
    /// While paused: what the user is being asked in the host. Only the user may answer it.
    pub pending_prompt: Option<String>,
    /// When another look is worth it, if you have other work to do meanwhile.
    pub come_back_in_seconds: Option<u64>,
    pub receipt_path: Option<String>,
}

impl From<&Exchange> for Summary {
    fn from(exchange: &Exchange) -> Self {
        Self {
            id: exchange.exchange_id.clone(),
            binding: exchange.binding.clone(),
            state: word(exchange.state()),
            delivery: word(exchange.delivery()),
            reason: exchange.reason.clone(),
            detail: exchange.detail.clone(),
            missing_proof: exchange.missing_proof.clone(),
            notes: exchange.notes.clone(),
            pending_prompt: exchange.pending_prompt().map(str::to_owned),
            come_back_in_seconds: (!exchange.is_final()).then(|| come_back_in(exchange)),
            receipt_path: exchange.receipt_path.clone(),
        }
    }
}

/// Where the reply will be pushed there is no estimate, and no better time than now.
fn come_back_in(exchange: &Exchange) -> u64 {
    let waiting = exchange.waiting.as_ref().filter(|waiting| waiting.estimate.is_some());
    let due =
        waiting.and_then(|waiting| std::time::SystemTime::try_from(waiting.next_check_time?).ok());
    due.and_then(|due| due.duration_since(std::time::SystemTime::now()).ok())
        .map_or(0, |left| left.as_secs())
}

impl Standing {
    pub(crate) fn of(exchange: &Exchange, offset: usize) -> Outcome<Self> {
        Self::within(PIECE_BYTES, exchange, offset)
    }

    /// With at most `room` bytes of the reply.
    pub(crate) fn within(room: usize, exchange: &Exchange, offset: usize) -> Outcome<Self> {
        let reply = exchange.remote_assistant_text.as_deref();
        let reply = reply.map(|text| Piece::within(room, text, offset)).transpose()?;
        let mut next = advice(exchange);
        if !exchange.notes.is_empty() {
            next += " Tell the user what `exchange.notes` says.";
        }
        if let Some(offset) = reply.as_ref().and_then(|piece| piece.next_offset) {
            let id = &exchange.exchange_id;
            next +=
                &format!(" The reply goes on: call relay_wait with id {id:?} and offset {offset}.");
        }
        Ok(Self { next, operation: None, exchange: Some(exchange.into()), reply })
    }

    pub(crate) fn with(self, operation: Option<Operation>) -> Self {
        let Some(operation) = operation else { return self };
        let next = format!(
            "Call your own tool {} once with exactly `operation.arguments`, then call \
             relay_host_report with `operation.ticket` and the raw result. Never repeat a send, even \
             after an error.",
            operation.tool
        );
        Self { next, operation: Some(operation), ..self }
    }
}

pub(crate) fn is_woken(exchange: &Exchange) -> bool {
    exchange.wake_up.as_ref().is_some_and(|wake_up| wake_up.reason.is_empty())
}

fn advice(exchange: &Exchange) -> String {
    let (id, remedy) = (&exchange.exchange_id, &exchange.remedy);
    let delivery = relay_kit::delivery(exchange);
    let sentences: &[&str] = match exchange.state() {
        ExchangeState::Completed if exchange.pruned => &["Done, but the reply has been pruned."],
        ExchangeState::Completed if exchange.kind() == ExchangeKind::Steer => &[&delivery],
        ExchangeState::Completed => &["Done."],
        ExchangeState::Failed if exchange.reason == "interleaved" => {
            &["Someone else wrote in the same turn, so the reply may not answer your message."]
        }
        ExchangeState::Failed | ExchangeState::Cancelled => &["It is over.", &delivery, remedy],
        ExchangeState::Uncertain => &[
            &delivery,
            "Do not send it again. Relay goes on looking; tell the user, or call relay_wait later.",
            remedy,
        ],
        _ if is_woken(exchange) => &[WOKEN, remedy],
        _ => &[
            &format!("Not finished. Call relay_wait with id {id:?}; it returns as soon as it is."),
            "Do not ask again under a new id.",
            remedy,
        ],
    };
    sentences.join(" ").trim_end().to_owned()
}

/// Waits until the exchange is final or turns uncertain, there is an operation for the agent, or
/// `deadline` has come.
pub(crate) async fn wait(
    call: &Call,
    client: &Client,
    mut latest: Exchange,
    lent: Option<&LentTools>,
    deadline: Instant,
) -> Outcome<Standing> {
    let was_uncertain = latest.state() == ExchangeState::Uncertain;
    let (mut changes, mut text) = (client.tail(&latest.exchange_id), LiveText::default());
    let follow = async {
        while !(latest.is_final() || latest.is_settled() && !was_uncertain) {
            call.progress(progress(&latest, &text));
            let Some(change) = changes.try_next().await? else { break };
            change.live.inspect(|update| text.apply(update));
            if let Some(exchange) = change.exchange {
                latest = exchange;
            }
        }
        Ok(())
    };
    let operation = attend(client, lent, deadline, follow).await?;
    Ok(Standing::of(&latest, 0)?.with(operation))
}

/// One line: how the exchange stands, and the last words of its live text.
fn progress(exchange: &Exchange, text: &LiveText) -> String {
    let standing = format!("{} is {}", exchange.exchange_id, word(exchange.state()));
    let Some(part) = text.parts().iter().rfind(|part| !part.text.is_empty()) else {
        return standing;
    };
    let (start, doing) = match part.kind {
        LiveKind::Tool => (0, "using"),
        _ => (
            part.text.ceil_char_boundary(part.text.len().saturating_sub(PROGRESS_BYTES)),
            "writing",
        ),
    };
    let words: Vec<_> = part.text[start..].split_whitespace().collect();
    let cut = if start > 0 { "…" } else { "" };
    format!("{standing}, {doing}: {cut}{}", harmless(&words.join(" ")))
}

/// Runs `work` until it is done or `deadline` has come, unless the agent is needed first.
pub(crate) async fn attend(
    client: &Client,
    lent: Option<&LentTools>,
    deadline: Instant,
    work: impl Future<Output = Outcome>,
) -> Outcome<Option<Operation>> {
    let mut work = pin!(work);
    loop {
        let mut take = pin!(async {
            match lent {
                Some(lent) => lent.take(client, deadline).await,
                None => pending().await,
            }
        });
        let done = tokio::select! {
            biased;
            done = &mut work => done,
            taken = &mut take => match taken? {
                None if Instant::now() < deadline => continue,
                taken => return Ok(taken),
            },
            () = sleep_until(deadline), if lent.is_none() => Ok(()),
        };
        let Some(lent) = lent else { return done.map(|()| None) };
        // Leaving ends the wait for an operation. Dropping it instead could lose a send.
        // A wait that was still on its way outlasts the leaving, which is then repeated.
        for _ in 0..LEAVINGS {
            match tokio::join!(lent.leave(client), timeout(LAST_TAKE, &mut take)).1 {
                Ok(Ok(Some(operation))) => return Ok(Some(operation)),
                Ok(_) => break,
                Err(_) => {}
            }
        }
        return done.map(|()| None);
    }
}
