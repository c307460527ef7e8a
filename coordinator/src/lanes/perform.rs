//! Makes the calls that a lane asks for, each as a span of its exchange's trace.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use relay_rules::{Answer, Attempt, Call, Cause, Exchange, Fate, Key, Operation, Outcome, Reason};
use relay_service::telemetry;

use tracing::{Span, info_span};

use crate::{
    Core,
    carriers::{Carrier, Read},
    refusal::Refusal,
};

/// A span under the call that started the exchange, however long ago and in whichever process.
pub fn span(exchange: &Exchange, name: &'static str, carrier: Option<&str>) -> Span {
    let Key { caller, id: exchange_id } = exchange.key();
    let binding = &exchange.frozen.binding.name;
    let span = info_span!(parent: None, "exchange", otel.name = name, exchange_id, caller, binding, carrier);
    relay_service::trace::set_parent(&span, &exchange.frozen.traceparent);
    span
}

pub fn span_of(exchange: &Exchange, call: &Call) -> Span {
    let name = match call.operation {
        // These log nothing, and thousands of waits may be open for minutes.
        Operation::Observe { .. } | Operation::Release { .. } if !telemetry::exports_traces() => {
            return Span::none();
        }
        Operation::Observe { wait: None, .. } => "exchange.observe",
        Operation::Observe { .. } => "exchange.wait",
        Operation::Describe => "exchange.describe",
        Operation::Submit(_) => "exchange.submit",
        Operation::Seal { .. } => "exchange.seal",
        Operation::Release { .. } => "exchange.release",
    };
    span(exchange, name, Some(&call.carrier))
}

/// Each kind of call is boxed apart, so that a read that waits for minutes holds only its own.
pub fn perform(
    core: Arc<Core>,
    exchange: &Exchange,
    Call { carrier: name, operation, .. }: Call,
) -> BoxFuture<'static, Result<Answer, Cause>> {
    let carrier = match &operation {
        Operation::Seal { seal, .. } | Operation::Release { seal: Some(seal) } => {
            core.carriers.keeper_of(&seal.journal.id, &name)
        }
        _ => core.carriers.get(&name),
    };
    let (Some(carrier), target) = (carrier.cloned(), exchange.target().clone()) else {
        let gone = Reason::CarrierUnavailable.because(format!("carrier {name} is not set up"));
        return Box::pin(async { Err(gone) });
    };
    match operation {
        Operation::Observe { window, hold, wait } => {
            let read = Read::of(exchange, &window, hold, wait);
            Box::pin(async move {
                let (observation, journal) = carrier.observe(read).await?;
                Ok(Answer::Observed(Box::new(observation), journal))
            })
        }
        Operation::Describe => {
            Box::pin(async move { carrier.describe(true).await.map(Answer::Described) })
        }
        Operation::Seal { seal, hurry } => {
            Box::pin(async move { carrier.seal(&target, seal, hurry).await })
        }
        Operation::Release { seal } => {
            Box::pin(async move { carrier.release(&target, seal).await })
        }
        Operation::Submit(attempt) => Box::pin(submit(core, carrier, exchange.clone(), attempt)),
    }
}

async fn submit(
    core: Arc<Core>,
    carrier: Arc<Carrier>,
    exchange: Exchange,
    attempt: Box<Attempt>,
) -> Result<Answer, Cause> {
    let _room = core.uploads.room_to_send(&exchange.frozen.attachments).await;
    let request = core.evidence.request(&exchange).await;
    match request.map_err(|error| Refusal::from(error).0)? {
        Ok(request) => {
            core.metrics.attempted(&attempt);
            tracing::info!(attempt_id = attempt.id, resend = attempt.resend, "sending");
            carrier.submit(&exchange, &attempt, request).await
        }
        Err(problem) => Ok(Answer::Fate(Fate {
            outcome: Outcome::NotAccepted,
            obstacle: Some(Reason::DigestMismatch.because(problem)),
            proof: "the carrier was not called".into(),
        })),
    }
}
