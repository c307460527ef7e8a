//! What the advisor is told of the work.

use relay_kit::{Outcome, Secrets};
use relay_sdk::v1::{Delivery, Exchange, ExchangeState};

use crate::events;

/// The worker's answer as it stands, or else what became of the work.
///
/// An exchange's `detail` is in Relay's own words: no carrier reads a model provider's.
pub fn of(work: &Exchange) -> String {
    let cause = format!("{} ({})", work.detail, work.reason);
    match (work.state(), work.remote_assistant_text.as_deref()) {
        (ExchangeState::Completed, Some(answer))
            if relay_redact::plain(answer).trim().is_empty() =>
        {
            "The worker finished without a word.".to_owned()
        }
        (ExchangeState::Completed, Some(answer)) => answer.to_owned(),
        (ExchangeState::Completed, None) => {
            "The worker finished, but its answer has since been deleted.".to_owned()
        }
        (_, Some(answer)) if work.reason == "interleaved" => format!(
            "Someone else also wrote to the worker while it ran. It answered both:\n\n{answer}"
        ),
        (_, Some(answer)) => format!("The worker's answer may not be whole: {cause}.\n\n{answer}"),
        _ if work.delivery() == Delivery::NotSent => not_run(&cause),
        _ => unfinished(&cause),
    }
}

pub fn not_run(cause: &str) -> String {
    format!("The worker was not given the instruction: {cause}. Nothing was run.")
}

pub fn unfinished(cause: &str) -> String {
    format!(
        "The worker did not finish: {cause}. It may have done part of the work. The instruction \
         was not sent again."
    )
}

pub fn redact(text: &str, secrets: &Secrets) -> Outcome<String> {
    let redacted = secrets.redact(&relay_redact::plain(text))?;
    for (rule, count) in redacted.counts {
        events::text_redacted(rule, count);
    }
    Ok(redacted.text)
}
