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
        (ExchangeState::Completed, Some(answer)) => answer.to_owned(),
        (ExchangeState::Completed, None) => {
            "The worker finished, but its answer has since been deleted.".to_owned()
        }
        (_, Some(answer)) => format!(
            "Someone else also wrote to the worker while it ran. It answered both:\n\n{answer}"
        ),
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

/// Removes the secrets, and the two characters that a page's editor cannot carry. Those go first,
/// since taking them out could join the halves of a secret.
pub fn redact(text: &str, secrets: &Secrets) -> Outcome<String> {
    let plain = text.replace('\0', "").replace("\r\n", "\n").replace('\r', "\n");
    let redacted = secrets.redact(&plain)?;
    for (rule, count) in redacted.counts {
        events::text_redacted(rule, count);
    }
    let is_blank = redacted.text.trim().is_empty();
    Ok(if is_blank { "The worker finished without a word.".to_owned() } else { redacted.text })
}
