//! Exchanges, bindings and messages as the public API shows them.

mod schedule;

use prost_types::Timestamp;
use relay_proto::v1;
use relay_rules::{
    Activity, AtHost, Attempt, Binding, Delivery, Exchange, Generation, Grade, Kind, Mode,
    Observation, Outcome, Readiness, Reply, Resend, Right, Role, State, SteerReason, TextForm,
    Time, TurnEnd, Waiting,
    wake_up::{News, WakeUp},
};
use relay_storage::Part;

pub use self::schedule::schedule;
use crate::Core;

pub fn time(time: Time) -> Option<Timestamp> {
    Some(relay_proto::time::timestamp(time.0))
}

pub fn exchange(exchange: &Exchange, reply_text: Option<String>, core: &Core) -> v1::Exchange {
    let (frozen, reason) = (&exchange.frozen, exchange.standing.reason);
    let reply = exchange.ending.as_ref().and_then(|ending| ending.reply.as_ref());
    let path = |part| {
        let (path, _) = core.evidence.files.locate(exchange, part).filter(|_| !exchange.pruned)?;
        Some(path.display().to_string())
    };
    v1::Exchange {
        exchange_id: frozen.key.id.clone(),
        caller: frozen.key.caller.clone(),
        binding: frozen.binding.name.clone(),
        kind: kind(exchange.is_steer()),
        state: state(exchange.state()),
        delivery: delivery(exchange.delivery()),
        reason: reason.code().into(),
        detail: exchange.standing.detail.clone(),
        remedy: exchange.remedy(|| core.carriers.how_to_open(exchange.target())),
        missing_proof: exchange.missing_proof(),
        notes: exchange.turn_notes.clone(),
        revision: exchange.revision,
        create_time: time(frozen.created),
        finish_time: exchange.ending.as_ref().and_then(|ending| time(ending.at)),
        constraints: Some(v1::Constraints {
            after_message_id: frozen.pin.as_ref().map(|pin| pin.id().to_owned()),
            via: frozen.via.clone(),
            send_by_time: time(frozen.send_by),
            resend: resend(frozen.resend),
        }),
        annotations: frozen.annotations.clone(),
        trace_id: frozen.traceparent.split('-').nth(1).unwrap_or_default().to_owned(),
        waiting: exchange.waiting.as_ref().map(waiting),
        blocked_by: exchange.blocked_by.clone().unwrap_or_default(),
        pruned: exchange.pruned,
        preview: None,
        reply_to: frozen.links.reply_to.as_ref().map(|it| it.binding.clone()).unwrap_or_default(),
        wake_up: exchange.wake_up.as_ref().map(|it| wake_up(it, &frozen.key.id)),
        wake_up_of: frozen.links.wake_up_of.clone().unwrap_or_default(),
        attachments: (frozen.attachments.iter().enumerate())
            .map(|(index, file)| {
                let (fate, host_media_type) = exchange.at_host(index).unzip();
                v1::Attachment {
                    name: file.name.clone(),
                    media_type: file.media_type.clone(),
                    size_bytes: file.size,
                    sha256: file.digest.to_string(),
                    path: path(Part::Attachment(index as u32)).unwrap_or_default(),
                    at_host: fate.map_or(0, at_host),
                    host_media_type: host_media_type.unwrap_or_default().to_owned(),
                }
            })
            .collect(),
        steer_reason: if let Kind::Steer(why) = frozen.kind { steer_reason(why) } else { 0 },
        target_identity: exchange.target().to_string(),
        target_mode_evidence: Some(readiness(&frozen.binding.readiness)),
        request_path: path(Part::Request).unwrap_or_default(),
        request_sha256: frozen.request.exact.to_string(),
        response_path: path(Part::Reply),
        remote_user_turn_id: exchange.sighting().map(|seen| seen.message_id.clone()),
        remote_assistant_turn_id: reply.map(|reply| reply.message_id.clone()),
        remote_assistant_text: reply_text,
        remote_assistant_sha256: reply.map(|reply| reply.digest.to_string()),
        transport_evidence: Some(transport(exchange, reply)),
        cleanup_evidence: (exchange.cleanups.iter())
            .map(|cleanup| v1::CleanupEvidence {
                carrier: cleanup.carrier.clone(),
                release_time: time(cleanup.at),
                released: cleanup.released,
                proof: cleanup.proof.clone(),
            })
            .collect(),
        receipt_path: path(Part::Receipt),
        receipt_sha256: exchange.receipt.map(|digest| digest.to_string()),
    }
}

fn wake_up(wake_up: &WakeUp, of: &str) -> v1::WakeUp {
    let none = v1::WakeUp::default();
    match wake_up {
        WakeUp::Owed => none,
        WakeUp::Started => v1::WakeUp { exchange_id: News::Outcome.id(of), ..none },
        WakeUp::Withheld(cause) => {
            v1::WakeUp { reason: cause.reason.code().into(), detail: cause.detail.clone(), ..none }
        }
    }
}

fn transport(exchange: &Exchange, reply: Option<&Reply>) -> v1::TransportEvidence {
    let seen = exchange.sighting();
    let steered = seen.filter(|_| exchange.is_steer());
    v1::TransportEvidence {
        attempts: exchange.attempts.iter().map(attempt).collect(),
        observations: (exchange.notes.iter())
            .map(|note| v1::ObservationEvidence {
                carrier: note.carrier.clone(),
                observe_time: time(note.at),
                outcome: note.outcome.clone(),
                agent_reported: note.agent_reported,
            })
            .collect(),
        match_grade: seen.map_or(0, |seen| grade(seen.grade)),
        host_trimmed: seen.is_some_and(|seen| seen.host_trimmed),
        reply_form: reply.map_or(0, |reply| form(reply.form)),
        steers: (exchange.steers.iter())
            .map(|steer| v1::SteerEvidence {
                exchange_id: steer.key.id.clone(),
                caller: steer.key.caller.clone(),
                message_id: steer.message_id.clone(),
                request_sha256: steer.request.to_string(),
            })
            .collect(),
        generation: steered.and_then(|seen| seen.generation).map_or(0, generation),
        reply_message_ids: (reply.iter())
            .flat_map(|reply| reply.earlier_ids.iter().chain([&reply.message_id]).cloned())
            .collect(),
        unrecognised_items: exchange.unrecognised.clone(),
        frame: seen.map(|seen| seen.frame.clone()).unwrap_or_default(),
    }
}

fn attempt(attempt: &Attempt) -> v1::AttemptEvidence {
    let fate = attempt.fate.as_ref();
    let obstacle = fate.and_then(|fate| fate.obstacle.as_ref());
    v1::AttemptEvidence {
        attempt_id: attempt.id.clone(),
        carrier: attempt.carrier.clone().unwrap_or_default(),
        start_time: time(attempt.at),
        boundary_message_id: attempt.boundary.as_ref().map(|boundary| boundary.id().to_owned()),
        outcome: attempt.outcome().map_or(0, outcome),
        reason: obstacle.map_or("", |cause| cause.reason.code()).into(),
        proof: fate.map(|fate| fate.proof.clone()).unwrap_or_default(),
        resend: attempt.resend,
        adopted: attempt.carrier.is_none(),
        message_id: attempt.seen.as_ref().map(|seen| seen.message_id.clone()),
    }
}

fn waiting(waiting: &Waiting) -> v1::Waiting {
    v1::Waiting {
        observe_time: waiting.observed.and_then(|(at, _)| time(at)),
        activity: waiting.observed.map_or(0, |(_, seen)| activity(seen)),
        next_check_time: time(waiting.next_check),
        next_check_reason: waiting.why.clone(),
        pending_prompt: waiting.prompt.clone(),
        estimate: waiting.estimate.map(|estimate| v1::Estimate {
            expect_time: time(estimate.expected),
            early_time: time(estimate.early),
            late_time: time(estimate.late),
            samples: estimate.samples,
        }),
    }
}

pub fn binding(binding: Binding) -> v1::Binding {
    let evidence = readiness(&binding.readiness);
    v1::Binding {
        name: binding.name,
        target: binding.target.to_string(),
        mode: evidence.mode,
        read_carriers: binding.grants.read,
        allow_send: binding.grants.send.is_some(),
        send_carriers: binding.grants.send.unwrap_or_default(),
        evidence: Some(evidence),
        env_file: binding.env_file.unwrap_or_default(),
        options: binding.options.merged(),
        title: binding.label.title,
        folder: binding.label.folder,
    }
}

fn readiness(readiness: &Readiness) -> v1::ModeEvidence {
    v1::ModeEvidence {
        mode: mode(readiness.mode),
        stated: readiness.stated.clone(),
        observed: readiness.observed.clone(),
        carrier: readiness.carrier.clone(),
        observe_time: time(readiness.at),
    }
}

pub fn messages(observation: Observation) -> Vec<v1::Message> {
    let mut messages = Vec::new();
    for turn in observation.turns {
        let completed = turn.ended() == Some(TurnEnd::Completed);
        let answers = if completed { turn.answer_places() } else { Vec::new() };
        for (index, message) in turn.messages.into_iter().enumerate() {
            messages.push(v1::Message {
                id: message.id,
                role: role(message.role),
                text: message.text,
                turn_id: turn.id.clone(),
                final_answer: answers.contains(&index),
                commentary: message.commentary,
                synthetic: message.synthetic,
                provisional: message.provisional,
                cut_off: message.cut_off,
                form: form(message.form),
            });
        }
    }
    messages
}

/// Declares functions that give a variant the number of the API's variant of the same name.
macro_rules! same_names {
    ($($function:ident: $ours:ident => $api:ident { $($variant:ident),* })*) => {$(
        pub fn $function(value: $ours) -> i32 {
            match value { $($ours::$variant => v1::$api::$variant.into(),)* }
        }
    )*};
}

same_names! {
    activity: Activity => Activity { Idle, Generating, Paused, Unknown }
    at_host: AtHost => AtHost { Unchanged, Changed, Listed, NotSeen }
    delivery: Delivery => Delivery { Pending, NotSent, Unknown, Acknowledged, Delivered }
    generation: Generation => Generation { Continued, Restarted }
    grade: Grade => MatchGrade { ClientId, ExactText, RenderedText }
    mode: Mode => Mode { Chat, Work, Agent }
    outcome: Outcome => AttemptOutcome { Acknowledged, NotAccepted, Unknown }
    resend: Resend => ResendPolicy { Auto, Once, Never }
    right: Right => Right { Read, Send, Admin }
    role: Role => Role { User, Assistant }
    state: State => ExchangeState {
        Queued, Sending, Awaiting, Uncertain, Completed, Failed, Cancelled
    }
    steer_reason: SteerReason => SteerReason { Corrective, Checkpoint }
}

pub fn kind(steer: bool) -> i32 {
    i32::from(if steer { v1::ExchangeKind::Steer } else { v1::ExchangeKind::Message })
}

pub fn form(form: TextForm) -> i32 {
    i32::from(if form == TextForm::Source { v1::TextForm::Source } else { v1::TextForm::Rendered })
}
