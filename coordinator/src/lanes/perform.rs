//! Makes the calls that a lane asks for, each as a span of its exchange's trace.

use std::sync::Arc;

use relay_rules::{Answer, Call, Cause, Exchange, Fate, Key, Operation, Outcome, Reason};
use relay_storage::Part;
use tracing::{Span, info_span};

use crate::{Core, error::Refusal};

/// A span under the call that started the exchange, however long ago and in whichever process.
pub fn span(exchange: &Exchange, name: &'static str, carrier: Option<&str>) -> Span {
    let Key { caller, id: exchange_id } = exchange.key();
    let binding = &exchange.frozen.binding.name;
    let span = info_span!(parent: None, "exchange", otel.name = name, exchange_id, caller, binding, carrier);
    relay_service::trace::set_parent(&span, &exchange.frozen.traceparent);
    span
}

pub fn span_name(operation: &Operation) -> &'static str {
    match operation {
        Operation::Observe { wait: None, .. } => "exchange.observe",
        Operation::Observe { .. } => "exchange.wait",
        Operation::Describe => "exchange.describe",
        Operation::Submit(_) => "exchange.submit",
        Operation::Seal { .. } => "exchange.seal",
        Operation::Release { .. } => "exchange.release",
    }
}

pub async fn perform(core: Arc<Core>, exchange: Exchange, call: Call) -> Result<Answer, Cause> {
    let gone =
        || Reason::CarrierUnavailable.because(format!("carrier {} is not set up", call.carrier));
    let carrier = match &call.operation {
        Operation::Seal { seal, .. } | Operation::Release { seal: Some(seal) } => {
            core.carriers.keeper_of(&seal.journal.id, &call.carrier)
        }
        _ => core.carriers.get(&call.carrier),
    };
    let (carrier, target) = (carrier.ok_or_else(gone)?, exchange.target());
    match call.operation {
        Operation::Observe { window, hold, wait } => {
            let (observation, journal) = carrier.observe(target, &window, hold, wait).await?;
            Ok(Answer::Observed(Box::new(observation), journal))
        }
        Operation::Describe => carrier.describe(true).await.map(Answer::Described),
        Operation::Seal { seal, hurry } => carrier.seal(target, seal, hurry).await,
        Operation::Release { seal } => carrier.release(target, seal).await,
        Operation::Submit(attempt) => {
            let request = core.evidence.checked(&exchange, Part::Request).await;
            match request.map_err(|error| Refusal::from(error).0)? {
                Ok(text) => {
                    core.metrics.attempted(&attempt);
                    tracing::info!(attempt_id = attempt.id, resend = attempt.resend, "sending");
                    carrier.submit(&exchange, &attempt, text).await
                }
                Err(problem) => Ok(Answer::Fate(Fate {
                    outcome: Outcome::NotAccepted,
                    obstacle: Some(Reason::DigestMismatch.because(problem)),
                    proof: "the carrier was not called".into(),
                })),
            }
        }
    }
}
