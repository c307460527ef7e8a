//! What the advisor is told of the work.

use relay_kit::{Failure, Outcome, Reason, Secrets};
use relay_sdk::v1::{Delivery, Exchange, ExchangeState};

use crate::events;

/// The reasons for an unsent instruction that the advisor can put right.
pub const REWORDING_HELPS: [&str; 2] = ["request_too_large", "unsupported_text"];

/// The endings of a turn after which a further instruction would be unwanted, or fail alike.
const HALTS: [&str; 5] =
    ["interrupted", "interrupted_by_down", "login_required", "rate_limited", "length_limit"];

/// Why the loop should not go on by itself after this work.
pub fn needs_a_person(work: &Exchange) -> Option<Failure> {
    let is_unreachable =
        work.delivery() == Delivery::NotSent && !REWORDING_HELPS.contains(&&*work.reason);
    (is_unreachable || HALTS.contains(&&*work.reason)).then(|| {
        let detail = format!("the worker did not finish: {} ({})", work.detail, work.reason);
        let remedy = "The same command tells the advisor so, and goes on from here.";
        Failure::new(Reason::WorkerStopped, detail, remedy)
    })
}

/// The outcome of the work, followed by all that Relay knows of the turn and the worker may not say.
pub fn of(work: &Exchange) -> String {
    let notes = work.notes.iter().map(|note| format!("A note from Relay for the user: {note}"));
    let missing = work.missing_proof.iter().map(|proof| format!("Relay lacks a proof: {proof}."));
    [outcome(work)].into_iter().chain(notes).chain(missing).collect::<Vec<_>>().join("\n\n")
}

/// The worker's answer as it stands, or else what became of the work.
///
/// An exchange's `detail` is in Relay's own words: no carrier reads a model provider's.
fn outcome(work: &Exchange) -> String {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_advisor_is_told_the_notes_and_the_missing_proofs() {
        let mut work = Exchange {
            state: ExchangeState::Completed.into(),
            remote_assistant_text: Some("Done.".into()),
            ..Exchange::default()
        };
        assert_eq!(of(&work), "Done.");
        work.notes.push("Permission was denied for Edit.".into());
        work.missing_proof.push("that nobody stopped the reply".into());
        let added = "\n\nA note from Relay for the user: Permission was denied for Edit.\n\n\
                     Relay lacks a proof: that nobody stopped the reply.";
        assert_eq!(of(&work), format!("Done.{added}"));
        work.set_state(ExchangeState::Failed);
        assert!(of(&work).ends_with(added));
    }
}
