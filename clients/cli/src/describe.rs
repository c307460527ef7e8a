//! One exchange in full, for a person.

use relay_kit::render::{Fields, count, joined, when, word};
use relay_sdk::{
    Progress,
    v1::{AttemptEvidence, AttemptOutcome, Exchange, Generation, MatchGrade, Waiting},
};

pub(crate) fn exchange(exchange: &Exchange) -> String {
    let mut fields = Fields::default();
    fields
        .add("exchange", format!("{} ({})", exchange.exchange_id, exchange.caller))
        .add("binding", format!("{} ({})", exchange.binding, exchange.target_identity))
        .add("state", word(exchange.state()))
        .add("delivery", word(exchange.delivery()))
        .add("reason", joined([&exchange.reason, &exchange.detail], ": "))
        .add("asks", exchange.pending_prompt().unwrap_or_default())
        .add("remedy", &exchange.remedy)
        .add("blocked by", &exchange.blocked_by);
    for proof in &exchange.missing_proof {
        fields.add("missing proof", proof);
    }
    for note in &exchange.notes {
        fields.add("note", note);
    }
    fields.add("started", when(exchange.create_time.as_ref()));
    fields.add("finished", when(exchange.finish_time.as_ref()));
    if let Some(waiting) = &exchange.waiting {
        add_waiting(&mut fields, waiting);
    }
    if let Some(evidence) = &exchange.transport_evidence {
        for each in &evidence.attempts {
            fields.add(if each.resend { "resend" } else { "attempt" }, attempt(each));
        }
        if evidence.match_grade() != MatchGrade::Unspecified {
            fields.add("matched by", word(evidence.match_grade()));
        }
        fields.add("frame", &evidence.frame);
        if evidence.generation() != Generation::Unspecified {
            fields.add("generation", word(evidence.generation()));
        }
        if evidence.reply_message_ids.len() > 1 {
            fields.add("reply parts", evidence.reply_message_ids.join(", "));
        }
        fields.add("unrecognised", evidence.unrecognised_items.join(", "));
        for steer in &evidence.steers {
            fields.add("steered by", format!("{} ({})", steer.exchange_id, steer.caller));
        }
    }
    for (key, value) in &exchange.annotations {
        fields.add("annotation", format!("{key}={value}"));
    }
    fields.add("trace", &exchange.trace_id);
    if exchange.pruned {
        fields.add("files", "pruned");
    } else {
        fields
            .add("request", &exchange.request_path)
            .add("reply", exchange.response_path())
            .add("receipt", exchange.receipt_path());
    }
    fields.finish()
}

fn add_waiting(fields: &mut Fields, waiting: &Waiting) {
    if waiting.observe_time.is_some() {
        let seen = when(waiting.observe_time.as_ref());
        fields.add("last read", format!("{seen}: {}", word(waiting.activity())));
    }
    let next = when(waiting.next_check_time.as_ref());
    fields.add("next read", joined([&next, &waiting.next_check_reason], ": "));
    if let Some(estimate) = &waiting.estimate {
        let [expected, early, late] =
            [estimate.expect_time, estimate.early_time, estimate.late_time]
                .map(|time| when(time.as_ref()));
        let basis = match estimate.samples {
            0 => "a guess".to_owned(),
            n => format!("from {}", count(n.into(), "earlier exchange")),
        };
        fields.add("reply expected", format!("{expected} ({early} to {late}; {basis})"));
    }
}

fn attempt(attempt: &AttemptEvidence) -> String {
    let by = match attempt.adopted {
        true => "by another sender".to_owned(),
        false => format!("through {}", attempt.carrier),
    };
    let outcome = match attempt.outcome() {
        AttemptOutcome::Unspecified => "under way".to_owned(),
        outcome => word(outcome),
    };
    let head = format!("{} {by}: {outcome}", when(attempt.start_time.as_ref()));
    joined([head.trim_start(), &attempt.reason, &attempt.proof], "; ")
}
