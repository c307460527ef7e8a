//! What an orchestrator asks for.

use std::time::Duration;

use relay_rules::{
    Adoption, Attachment, Binding, Boundary, Fingerprint, Frozen, Grants, Key, Kind, Mode,
    Readiness, Resend, SteerReason, Target, Time, wake_up::Links,
};

use super::{TARGET, carrier::NAMES};

/// The conversation opens with this very text, so every world has an older identical prompt.
pub const TEXT: &str = "hello";

#[derive(Clone, Debug, Hash)]
pub struct Order {
    pub text: &'static str,
    pub attachments: Vec<Attachment>,
    pub kind: Kind,
    pub resend: Resend,
    pub unless_already_asked: bool,
    pub pin: Option<Boundary>,
    pub send_within: Duration,
    /// `None` allows both carriers.
    pub reader: Option<usize>,
    pub sender: Option<usize>,
    pub adoption: Option<Adoption>,
    /// When its binding was made.
    pub bound: Time,
    pub links: Links,
}

impl Order {
    pub fn message() -> Self {
        Self {
            text: TEXT,
            attachments: Vec::new(),
            kind: Kind::Message,
            resend: Resend::Auto,
            unless_already_asked: false,
            pin: None,
            send_within: Duration::from_secs(86_400),
            reader: None,
            sender: None,
            adoption: None,
            bound: Time(0),
            links: Links::default(),
        }
    }

    pub fn steer() -> Self {
        Self { text: "go left", kind: Kind::Steer(SteerReason::Corrective), ..Self::message() }
    }

    pub fn via(self, carrier: usize) -> Self {
        Self { reader: Some(carrier), sender: Some(carrier), ..self }
    }

    pub fn is_steer(&self) -> bool {
        self.kind != Kind::Message
    }

    /// Two callers take turns, and use the same ids.
    pub fn key(index: usize) -> Key {
        Key { caller: ["ann", "bob"][index % 2].into(), id: format!("x{}", index / 2) }
    }

    pub fn freeze(&self, index: usize, now: Time) -> Frozen {
        let only = |carrier: Option<usize>| carrier.iter().map(|at| NAMES[*at].into()).collect();
        let readiness = Readiness {
            mode: Mode::Chat,
            mode_stated: false,
            stated: String::new(),
            observed: String::new(),
            carrier: NAMES[0].into(),
            at: self.bound,
            end: Some(Boundary::After("m2".into())),
        };
        let target = Target::parse(TARGET).expect("a valid target");
        Frozen {
            key: Self::key(index),
            binding: Binding {
                name: "b".into(),
                target,
                grants: Grants::default(),
                readiness,
                env_file: None,
                options: Default::default(),
                label: Default::default(),
            },
            kind: self.kind,
            request: Fingerprint::of(self.text),
            attachments: self.attachments.clone(),
            readers: only(self.reader),
            senders: only(self.sender),
            via: Vec::new(),
            pin: self.pin.clone(),
            send_by: now + self.send_within,
            resend: self.resend,
            unless_already_asked: self.unless_already_asked,
            adoption: self.adoption.clone(),
            annotations: Default::default(),
            links: self.links.clone(),
            traceparent: String::new(),
            created: now,
        }
    }
}
