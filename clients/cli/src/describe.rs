//! One exchange in full, for a person.

use relay_kit::{
    follow,
    render::{Fields, count, joined, phrase, when},
};
use relay_sdk::{
    Progress,
    v1::{
        AtHost, Attachment, AttemptEvidence, AttemptOutcome, Exchange, Generation, MatchGrade,
        Waiting, WakeUp,
    },
};

/// A question with its files can run to thousands of lines.
const QUESTION_LINES: usize = 40;

pub(crate) fn exchange(exchange: &Exchange) -> String {
    let mut fields = Fields::default();
    fields
        .add("exchange", format!("{} ({})", exchange.exchange_id, exchange.caller))
        .add("binding", format!("{} ({})", exchange.binding, exchange.target_identity))
        .add("state", phrase(exchange.state()))
        .add("delivery", phrase(exchange.delivery()))
        .add("why", follow::cause(exchange))
        .add("asks", exchange.pending_prompt().unwrap_or_default())
        .add("remedy", &exchange.remedy)
        .add("blocked by", &exchange.blocked_by)
        .add("reply to", &exchange.reply_to)
        .add("wake-up", exchange.wake_up.as_ref().map(wake_up).unwrap_or_default())
        .add("wake-up for", &exchange.wake_up_of);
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
        fields.add("found by", found_by(evidence.match_grade())).add("frame", &evidence.frame);
        if evidence.generation() != Generation::Unspecified {
            fields.add("generation", phrase(evidence.generation()));
        }
        if evidence.reply_message_ids.len() > 1 {
            fields.add("reply parts", evidence.reply_message_ids.join(", "));
        }
        fields.add("unrecognised", evidence.unrecognised_items.join(", "));
        for steer in &evidence.steers {
            fields.add("steered by", format!("{} ({})", steer.exchange_id, steer.caller));
        }
    }
    for file in &exchange.attachments {
        fields.add("attachment", attachment(file));
    }
    for (key, value) in &exchange.annotations {
        fields.add("annotation", format!("{key}={value}"));
    }
    fields.add("trace", &exchange.trace_id);
    if exchange.pruned {
        fields.add("files", "pruned");
    } else {
        fields.add("request", &exchange.request_path).add("reply", exchange.response_path());
        fields.add("receipt", exchange.receipt_path());
    }
    fields.finish()
}

/// The question and the reply. They are indented, so that neither can pass for a line of ours.
pub(crate) fn texts(question: &str, exchange: &Exchange) -> String {
    let indent = |line| format!("  {line}\n");
    let mut text = String::new();
    if !question.is_empty() {
        text += "\nQuestion\n";
        text.extend(question.lines().take(QUESTION_LINES).map(indent));
    }
    if let rest @ 1.. = question.lines().skip(QUESTION_LINES).count() {
        text += &format!("The request's file has {}.\n", count(rest as u64, "more line"));
    }
    if let Some(reply) = &exchange.remote_assistant_text {
        text += "\nReply\n";
        text.extend(reply.lines().map(indent));
    }
    text
}

fn wake_up(WakeUp { exchange_id, reason, detail }: &WakeUp) -> String {
    match (exchange_id.is_empty(), reason.is_empty()) {
        (false, _) => exchange_id.clone(),
        (true, true) => "still to come".to_owned(),
        (true, false) => format!("withheld: {detail}"),
    }
}

fn attachment(file: &Attachment) -> String {
    let fate = match file.at_host() {
        AtHost::Unspecified => "",
        AtHost::Unchanged => "the host stores it unchanged",
        AtHost::Changed => &format!("the host stores a changed copy, as {}", file.host_media_type),
        AtHost::Listed => "the message lists it",
        AtHost::NotSeen => "it is not on the message",
    };
    joined([&file.name, &file.media_type, &count(file.size_bytes.into(), "byte"), fate], ", ")
}

fn found_by(grade: MatchGrade) -> &'static str {
    match grade {
        MatchGrade::ClientId => "the id that the host stores with it",
        MatchGrade::ExactText => "its exact text",
        MatchGrade::RenderedText => "its text, as the page shows it",
        MatchGrade::Unspecified => "",
    }
}

fn add_waiting(fields: &mut Fields, waiting: &Waiting) {
    if waiting.observe_time.is_some() {
        let seen = when(waiting.observe_time.as_ref());
        fields.add("last read", format!("{seen}: {}", phrase(waiting.activity())));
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
        outcome => phrase(outcome),
    };
    let head = format!("{} {by}: {outcome}", when(attempt.start_time.as_ref()));
    joined([head.trim_start(), &attempt.reason.replace('_', " "), &attempt.proof], "; ")
}
