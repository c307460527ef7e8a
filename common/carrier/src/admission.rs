//! The checks that a request passes before any host sees it.

use relay_proto::carrier::{Attachment, Obstacle, ObstacleCode, Route, SubmitKind, SubmitRequest};
use sha2::{Digest, Sha256};
use tonic::{Code, Status};

use crate::{Action, Placement};

/// The route for `target`'s kind.
pub(crate) fn route(routes: Vec<Route>, target: &str) -> Result<Route, Obstacle> {
    let kind = target.split_once(':').map(|(kind, _)| kind);
    let route = routes.into_iter().find(|route| Some(route.target_kind.as_str()) == kind);
    route.ok_or_else(|| incapable("serve"))
}

pub(crate) fn incapable(verb: &str) -> Obstacle {
    Obstacle::new(ObstacleCode::Incapable, format!("this carrier cannot {verb} such a target"))
}

pub(crate) fn check_attempt_id(id: &str) -> Result<(), Status> {
    if id.len() == 32 && id.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f')) {
        return Ok(());
    }
    Err(malformed("attempt_id must be 32 lower-case hex digits"))
}

/// The action asked for, and what forbids it, if anything does.
pub(crate) fn action(
    routes: Vec<Route>,
    request: SubmitRequest,
) -> Result<(Action, Option<Obstacle>), Status> {
    check_attempt_id(&request.attempt_id)?;
    let placement = match (request.kind(), request.expected_boundary) {
        (SubmitKind::Message, Some(boundary)) => {
            Placement::After(Some(boundary.message_id).filter(|id| !id.is_empty()))
        }
        (SubmitKind::Steer, _) if !request.expected_turn_id.is_empty() => {
            Placement::Steer { turn_id: request.expected_turn_id }
        }
        (SubmitKind::Message, None) => return Err(malformed("a message needs expected_boundary")),
        (SubmitKind::Steer, _) => return Err(malformed("a steer needs expected_turn_id")),
        (SubmitKind::Unspecified, _) => return Err(malformed("kind must be set")),
    };
    let SubmitRequest { target, attempt_id, text, sha256, env_file, options, attachments, .. } =
        request;
    let env_file = (!env_file.is_empty()).then(|| env_file.into());
    let action = Action { target, attempt_id, text, attachments, placement, env_file, options };
    let obstacle = check(routes, &action, &sha256).err();
    Ok((action, obstacle))
}

fn check(routes: Vec<Route>, action: &Action, sha256: &str) -> Result<(), Obstacle> {
    let text = &action.text;
    let differs = |bytes: &[u8], sha256: &str| hex::encode(Sha256::digest(bytes)) != sha256;
    if differs(text.as_bytes(), sha256)
        || action.attachments.iter().any(|it| differs(&it.content, &it.sha256))
    {
        let detail = "what reached the carrier does not have the stated SHA-256";
        return Err(Obstacle::new(ObstacleCode::DigestMismatch, detail));
    }
    let route = route(routes, &action.target)?;
    match action.placement {
        Placement::After(_) if !route.can_send => return Err(incapable("send to")),
        Placement::Steer { .. } if !route.can_steer => return Err(incapable("steer")),
        _ => {}
    }
    let exceeds = |limit: u64, size: usize| limit != 0 && size as u64 > limit;
    let types = &route.attachment_types;
    let is_taken = |it: &Attachment| types.iter().any(|ty| *ty == it.media_type || ty == "*/*");
    let is_message = matches!(action.placement, Placement::After(_));
    if !action.attachments.iter().all(|it| is_message && is_taken(it))
        || exceeds(
            route.max_attached_bytes,
            action.attachments.iter().map(|it| it.content.len()).sum(),
        )
    {
        let detail = "this route cannot carry these attachments";
        return Err(Obstacle::new(ObstacleCode::UnsupportedAttachment, detail));
    }
    let problem = if text.is_empty() {
        "the text is empty".to_owned()
    } else if exceeds(route.max_bytes, text.len()) {
        format!("this route carries at most {} bytes", route.max_bytes)
    } else if exceeds(route.max_characters, text.chars().count()) {
        format!("this route carries at most {} characters", route.max_characters)
    } else if let Some(found) = route.forbidden_characters.chars().find(|c| text.contains(*c)) {
        format!("this route cannot carry U+{:04X}", u32::from(found))
    } else {
        return Ok(());
    };
    Err(Obstacle::new(ObstacleCode::UnsupportedText, problem))
}

fn malformed(problem: &str) -> Status {
    let remedy = "Fill in the request as relay/carrier/v1/carrier.proto describes.";
    relay_service::status(Code::InvalidArgument, "invalid_request", problem, remedy, None)
}

#[cfg(test)]
mod tests {
    use relay_proto::carrier::Boundary;

    use super::*;

    fn obstacle(target: &str, kind: SubmitKind, text: &str) -> Option<ObstacleCode> {
        let route = Route {
            target_kind: "test".into(),
            can_send: true,
            max_bytes: 8,
            max_characters: 4,
            forbidden_characters: "\r\0".into(),
            ..Route::default()
        };
        let request = SubmitRequest {
            target: target.into(),
            attempt_id: "0".repeat(32),
            kind: kind.into(),
            text: text.into(),
            sha256: hex::encode(Sha256::digest(text)),
            expected_boundary: Some(Boundary::default()),
            expected_turn_id: "turn".into(),
            ..SubmitRequest::default()
        };
        action(vec![route], request).unwrap().1.map(|obstacle| obstacle.code())
    }

    #[test]
    fn a_route_takes_only_what_it_declares() {
        use {ObstacleCode::*, SubmitKind::*};
        for (target, kind, text, expected) in [
            ("test:a", Message, "éééé", None),
            ("test:a", Message, "abcde", Some(UnsupportedText)),
            ("test:a", Message, "€€€", Some(UnsupportedText)),
            ("test:a", Message, "a\0", Some(UnsupportedText)),
            ("test:a", Message, "", Some(UnsupportedText)),
            ("test:a", Steer, "a", Some(Incapable)),
            ("other:a", Message, "a", Some(Incapable)),
            ("test", Message, "a", Some(Incapable)),
        ] {
            assert_eq!(obstacle(target, kind, text), expected, "{target} {kind:?} {text:?}");
        }
    }
}
