//! The carrier contract's messages to and from the rules' own types.
//!
//! A value that this version does not know reads as the one that proves least.

use relay_proto::{carrier as pb, v1};
use relay_rules::{
    Activity, Attachment, Boundary, Cause, Fate, Generation, Item, ItemClass, JournalPosition,
    Label, Message, Mode, Observation, Outcome, Reason, Role, ShownAttachment, TextForm, Turn,
    TurnEnd, Window, Witness, route::Route,
};

/// What a carrier says is stored and shown, so its length is not left to the carrier.
const NOTE_BYTES: usize = 2_000;
const TITLE_CHARACTERS: usize = 200;
const PINNED_OPTIONS: usize = 20;

/// The rules' variant of the same name, or `None` if the carrier left the value unspecified.
macro_rules! specified {
    ($value:expr, $type:ident { $($variant:ident),* }) => {
        match $value {
            pb::$type::Unspecified => None,
            $(pb::$type::$variant => Some($type::$variant),)*
        }
    };
}

pub fn brief(mut note: String) -> String {
    note.truncate(note.floor_char_boundary(NOTE_BYTES));
    note
}

pub fn route(carrier: &str, healthy: bool, route: &pb::Route) -> Route {
    Route {
        carrier: carrier.to_owned(),
        healthy,
        can_observe: route.can_observe,
        can_send: route.can_send,
        can_steer: route.can_steer,
        through_agent: route.through_agent,
        cost: route.cost,
        gets_events: route.gets_events,
        stores_attempt_id: route.stores_attempt_id,
        trims_edges: route.trims_edges,
        max_bytes: Some(route.max_bytes).filter(|limit| *limit != 0),
        max_characters: Some(route.max_characters).filter(|limit| *limit != 0),
        forbidden_characters: route.forbidden_characters.clone(),
        attachment_types: route.attachment_types.clone(),
        max_attached_bytes: Some(route.max_attached_bytes).filter(|limit| *limit != 0),
    }
}

pub fn public_route(route: pb::Route) -> v1::CarrierRoute {
    v1::CarrierRoute {
        target_kind: route.target_kind,
        can_observe: route.can_observe,
        can_send: route.can_send,
        can_steer: route.can_steer,
        max_bytes: route.max_bytes,
        max_characters: route.max_characters,
        forbidden_characters: route.forbidden_characters,
        attachment_types: route.attachment_types,
        max_attached_bytes: route.max_attached_bytes,
    }
}

pub fn attachment(file: &Attachment, content: Vec<u8>) -> pb::Attachment {
    let (name, media_type) = (file.name.clone(), file.media_type.clone());
    pb::Attachment { name, media_type, content, sha256: file.digest.to_string() }
}

pub fn position(position: Option<pb::JournalPosition>) -> JournalPosition {
    let pb::JournalPosition { id, sequence } = position.unwrap_or_default();
    JournalPosition { id, sequence }
}

pub fn cite(position: &JournalPosition) -> pb::JournalPosition {
    pb::JournalPosition { id: position.id.clone(), sequence: position.sequence }
}

pub fn boundary(boundary: &Boundary) -> pb::Boundary {
    pb::Boundary { message_id: boundary.id().to_owned() }
}

pub fn window(window: &Window) -> pb::observe_request::Window {
    match window {
        Window::From(from) => pb::observe_request::Window::After(boundary(from)),
        Window::LastTurns(turns) => pb::observe_request::Window::LastTurns(*turns),
    }
}

pub fn fate(fate: pb::Fate) -> Fate {
    let outcome = specified!(fate.outcome(), Outcome { Acknowledged, NotAccepted, Unknown });
    let outcome = outcome.unwrap_or(Outcome::Unknown);
    Fate { outcome, obstacle: fate.obstacle.map(cause), proof: brief(fate.proof) }
}

pub fn observation(seen: pb::Observation) -> Observation {
    Observation {
        mode: specified!(seen.mode(), Mode { Chat, Work, Agent }),
        activity: specified!(seen.activity(), Activity { Idle, Generating, Paused })
            .unwrap_or(Activity::Unknown),
        identity: seen.identity,
        mode_evidence: brief(seen.mode_evidence),
        boundary_seen: seen.boundary_seen,
        turns: seen.turns.into_iter().map(turn).collect(),
        cut_off: seen.cut_off,
        obstacle: seen.obstacle.map(cause),
        cursor: Some(seen.cursor).filter(|cursor| !cursor.is_empty()),
        pending_prompt: brief(seen.pending_prompt),
        host_warning: brief(seen.host_warning),
        host_address: brief(seen.host_address),
        label: Label {
            title: seen.title.chars().take(TITLE_CHARACTERS).collect(),
            folder: brief(seen.folder),
        },
        pinned_options: (seen.pinned_options.into_iter().take(PINNED_OPTIONS))
            .map(|(key, value)| (brief(key), brief(value)))
            .collect(),
    }
}

/// For a route without `may_frame`. The model was given more than the bare text, so the frame is
/// put back into it, and the message then matches no request.
pub fn count_frames_as_text(seen: &mut Observation) {
    let messages = seen.turns.iter_mut().flat_map(|turn| &mut turn.messages);
    for message in messages.filter(|it| it.role == Role::User && !it.frame.is_empty()) {
        let frame = std::mem::take(&mut message.frame);
        message.text.insert_str(0, &format!("[undeclared frame: {frame}]\n"));
    }
}

fn turn(turn: pb::Turn) -> Turn {
    let roleless = turn.messages.iter().find(|it| it.role() == pb::Role::Unspecified);
    let roleless = roleless
        .map(|_| Item { kind: "a message of an unknown role".into(), class: ItemClass::Unknown });
    Turn {
        end: specified!(turn.end(), TurnEnd { Completed, Failed, Interrupted, Crashed, Truncated }),
        witness: specified!(turn.witness(), Witness { Host, Lock, Page, Agent }),
        ran_tools: match turn.tools() {
            pb::ToolUse::Unspecified => None,
            pb::ToolUse::None => Some(false),
            pb::ToolUse::Some => Some(true),
        },
        id: turn.id,
        messages: turn.messages.into_iter().filter_map(message).collect(),
        holds_boundary: turn.holds_boundary,
        failure: turn.failure.map(cause),
        failure_is_passing: turn.failure_is_passing,
        other_items: turn.other_items.into_iter().map(item).chain(roleless).collect(),
        missing_proof: turn.missing_proof.into_iter().map(brief).collect(),
        notes: turn.notes.into_iter().map(brief).collect(),
    }
}

fn item(item: pb::Item) -> Item {
    let class = specified!(item.class(), ItemClass { Input, Harmless });
    Item { kind: brief(item.kind), class: class.unwrap_or(ItemClass::Unknown) }
}

fn message(message: pb::Message) -> Option<Message> {
    Some(Message {
        role: specified!(message.role(), Role { User, Assistant })?,
        form: specified!(message.form(), TextForm { Source, RenderedPlain, RenderedMarkdown })
            .unwrap_or(TextForm::RenderedMarkdown),
        generation: specified!(message.generation(), Generation { Continued, Restarted }),
        // An empty id would read as the start of the conversation.
        provisional: message.provisional || message.id.is_empty(),
        id: message.id,
        client_id: Some(message.client_id).filter(|id| !id.is_empty()),
        commentary: message.commentary,
        synthetic: message.synthetic,
        text: message.text,
        cut_off: message.cut_off,
        concludes: message.concludes,
        frame: brief(message.frame),
        attachments: (message.attachments.into_iter())
            .map(|it| ShownAttachment {
                media_type: brief(it.media_type),
                digest: it.sha256.parse().ok(),
            })
            .collect(),
    })
}

pub fn cause(obstacle: pb::Obstacle) -> Cause {
    use pb::ObstacleCode as Code;
    /// Each code that is listed stands for the reason of the same name.
    macro_rules! reason {
        ($($same:ident)*) => {
            match obstacle.code() {
                Code::Unspecified => Reason::HostError,
                Code::Unavailable => Reason::CarrierUnavailable,
                Code::Incapable => Reason::CarrierIncapable,
                Code::Busy => Reason::TargetBusy,
                $(Code::$same => Reason::$same,)*
            }
        };
    }
    let reason = reason! {
        HostError UnknownLayout AmbiguousTab TargetNotFound TargetArchived IdentityChanged
        LoginRequired Challenge ConsentRequired SafetyRefusal RateLimited LengthLimit ChoiceRequired
        OwnedElsewhere SandboxMismatch Denied DraftPresent DigestMismatch CleanupFailed
        UnsupportedText BoundaryMoved NotGenerating SteerRefused Sealed JournalLost
        UnsupportedVersion LoadFailed UnknownNotice EnvironmentFailed InterruptedByDown
        UnsupportedAttachment UploadFailed
    };
    reason.because(brief(obstacle.detail))
}
