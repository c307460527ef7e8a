//! A receipt of schema version 1, which `docs/receipt.schema.json` describes. Its keys are written
//! out here, so that no change to the API's messages or to the rules' types can reach the disk.

use std::fmt::Write;

use relay_rules::{Attempt, Exchange, Kind, TextForm, Time};
use serde_json::{Value, json};

use super::Stored;
use crate::{Files, Part};

/// What a receipt comes to without its reply.
const USUAL_BYTES: usize = 4 << 10;

/// The text of a final exchange's receipt.
pub fn receipt(exchange: &Exchange, text: Option<&str>, remedy: &str, files: &Files) -> String {
    let (frozen, ending) = (&exchange.frozen, exchange.ending.as_ref());
    let (reply, ready) = (ending.and_then(|it| it.reply.as_ref()), &frozen.binding.readiness);
    let path = |part| files.locate(exchange, part).map(|(path, _)| path.display().to_string());
    let seen = exchange.sighting();
    let notes = exchange.notes.iter().map(|note| {
        json!({
            "carrier": note.carrier, "observe_time": time(note.at), "outcome": note.outcome,
            "agent_reported": note.agent_reported,
        })
    });
    let steers = exchange.steers.iter().map(|steer| {
        json!({
            "exchange_id": steer.key.id, "caller": steer.key.caller,
            "message_id": steer.message_id, "request_sha256": steer.request,
        })
    });
    let cleanups = exchange.cleanups.iter().map(|cleanup| {
        json!({
            "carrier": cleanup.carrier, "release_time": time(cleanup.at),
            "released": cleanup.released, "proof": cleanup.proof,
        })
    });
    let attachments = frozen.attachments.iter().enumerate().map(|(index, it)| {
        let (at_host, host_media_type) = exchange.at_host(index).unzip();
        json!({
            "name": it.name, "media_type": it.media_type, "size_bytes": it.size, "sha256": it.digest,
            "path": path(Part::Attachment(index as u32)), "at_host": at_host.to_form(),
            "host_media_type": host_media_type.unwrap_or_default(),
        })
    });
    let parts = reply.iter().flat_map(|it| it.earlier_ids.iter().chain([&it.message_id]));
    let transport = json!({
        "attempts": Value::from_iter(exchange.attempts.iter().map(attempt)),
        "observations": Value::from_iter(notes),
        "match_grade": seen.map(|seen| seen.grade.to_form()),
        "host_trimmed": seen.is_some_and(|seen| seen.host_trimmed),
        "reply_form": reply.map(|it| if it.form == TextForm::Source { "source" } else { "rendered" }),
        "steers": Value::from_iter(steers),
        "generation": seen.filter(|_| exchange.is_steer()).and_then(|it| it.generation).to_form(),
        "reply_message_ids": Vec::from_iter(parts),
        "unrecognised_items": exchange.unrecognised,
        "frame": seen.map_or("", |seen| &seen.frame),
    });
    let receipt = json!({
        "schema_version": relay_receipt::SCHEMA_VERSION,
        "exchange_id": frozen.key.id, "caller": frozen.key.caller, "binding": frozen.binding.name,
        "kind": if exchange.is_steer() { "steer" } else { "message" },
        "state": exchange.state().to_form(), "delivery": exchange.delivery().to_form(),
        "reason": exchange.standing.reason.code(), "detail": exchange.standing.detail,
        "remedy": remedy, "missing_proof": exchange.missing_proof(), "notes": exchange.turn_notes,
        "create_time": time(frozen.created), "finish_time": ending.and_then(|it| time(it.at)),
        "constraints": {
            "after_message_id": frozen.pin.as_ref().map(|pin| pin.id()), "via": frozen.via,
            "send_by_time": time(frozen.send_by), "resend": frozen.resend.to_form(),
        },
        "annotations": frozen.annotations,
        "reply_to": frozen.links.reply_to.as_ref().map_or("", |it| &it.binding),
        "wake_up_of": frozen.links.wake_up_of.as_deref().unwrap_or_default(),
        "trace_id": frozen.traceparent.split('-').nth(1).unwrap_or_default(),
        "steer_reason": if let Kind::Steer(why) = frozen.kind { Some(why.to_form()) } else { None },
        "target_identity": exchange.target(),
        "target_mode_evidence": {
            "mode": ready.mode.to_form(), "stated": ready.stated, "observed": ready.observed,
            "carrier": ready.carrier, "observe_time": time(ready.at),
        },
        "request_path": path(Part::Request), "request_sha256": frozen.request.exact,
        "attachments": Value::from_iter(attachments),
        "response_path": path(Part::Reply), "remote_user_turn_id": seen.map(|it| &it.message_id),
        "remote_assistant_turn_id": reply.map(|it| &it.message_id),
        "remote_assistant_text": text, "remote_assistant_sha256": reply.map(|it| it.digest),
        "transport_evidence": transport, "cleanup_evidence": Value::from_iter(cleanups),
    });
    // Growing by doubling would copy a long reply once more.
    let length = text.map_or(0, str::len);
    let mut written = String::with_capacity(length + length / 8 + USUAL_BYTES);
    let _ = writeln!(written, "{receipt:#}");
    written
}

fn attempt(attempt: &Attempt) -> Value {
    let fate = attempt.fate.as_ref();
    json!({
        "attempt_id": attempt.id, "carrier": attempt.carrier.as_deref().unwrap_or_default(),
        "start_time": time(attempt.at),
        "boundary_message_id": attempt.boundary.as_ref().map(|boundary| boundary.id()),
        "outcome": attempt.outcome().to_form(),
        "reason": fate.and_then(|it| it.obstacle.as_ref()).map_or("", |it| it.reason.code()),
        "proof": fate.map_or("", |fate| &fate.proof),
        "resend": attempt.resend, "adopted": attempt.carrier.is_none(),
        "message_id": attempt.seen.as_ref().map(|seen| &seen.message_id),
    })
}

fn time(time: Time) -> Option<String> {
    let instant = jiff::Timestamp::from_millisecond(time.0.try_into().ok()?).ok()?;
    Some(format!("{instant:.3}"))
}
