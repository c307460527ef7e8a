//! What a carrier saw. `relay/carrier/v1/observation.proto` describes each field.

use std::collections::BTreeMap;

use crate::{Cause, Label, Reason, Severity, ShownAttachment, Target};

/// A place in a conversation.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Boundary {
    Start,
    After(String),
}

/// The part of a conversation to read.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Window {
    From(Boundary),
    LastTurns(u32),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Observation {
    /// Empty when nothing could be read.
    pub identity: String,
    pub mode: Option<Mode>,
    pub mode_evidence: String,
    pub activity: Activity,
    pub boundary_seen: bool,
    pub turns: Vec<Turn>,
    pub cut_off: bool,
    pub obstacle: Option<Cause>,
    pub cursor: Option<String>,
    pub pending_prompt: String,
    pub host_warning: String,
    pub host_address: String,
    pub label: Label,
    pub pinned_options: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::VariantArray)]
pub enum Mode {
    Chat,
    Work,
    Agent,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Activity {
    Idle,
    Generating,
    Paused,
    #[default]
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Turn {
    pub id: String,
    pub messages: Vec<Message>,
    pub holds_boundary: bool,
    pub end: Option<TurnEnd>,
    pub witness: Option<Witness>,
    /// `None` where it could not be told.
    pub ran_tools: Option<bool>,
    pub failure: Option<Cause>,
    pub failure_is_passing: bool,
    pub other_items: Vec<Item>,
    pub missing_proof: Vec<String>,
    pub notes: Vec<String>,
}

/// Something in a turn that is not a message.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Item {
    pub kind: String,
    pub class: ItemClass,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ItemClass {
    /// It could be answer text or someone's input.
    Unknown,
    Input,
    /// Not recognised, but it holds nothing that could be text or input.
    Harmless,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TurnEnd {
    Completed,
    Failed,
    Interrupted,
    Crashed,
    Truncated,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Witness {
    Host,
    Lock,
    Page,
    Agent,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Message {
    pub id: String,
    pub client_id: Option<String>,
    pub role: Role,
    pub commentary: bool,
    pub synthetic: bool,
    pub text: String,
    pub form: TextForm,
    pub provisional: bool,
    pub cut_off: bool,
    pub generation: Option<Generation>,
    pub concludes: bool,
    pub frame: String,
    pub attachments: Vec<ShownAttachment>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Role {
    #[default]
    User,
    Assistant,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum TextForm {
    #[default]
    Source,
    RenderedPlain,
    RenderedMarkdown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Generation {
    Continued,
    Restarted,
}

impl Boundary {
    /// The contracts write the start as an empty id.
    pub fn from_id(id: String) -> Self {
        if id.is_empty() { Self::Start } else { Self::After(id) }
    }

    pub fn id(&self) -> &str {
        match self {
            Self::Start => "",
            Self::After(id) => id,
        }
    }
}

impl Observation {
    /// Whether this shows `target` at all.
    pub fn shows(&self, target: &Target) -> Result<(), Cause> {
        if self.identity.is_empty() {
            Err(self.obstacle.clone().unwrap_or_else(|| Reason::HostError.into()))
        } else if self.identity != target.as_str() {
            let detail = format!("the carrier shows {:.200} instead of {target}", self.identity);
            Err(Reason::IdentityChanged.because(detail))
        } else {
            Ok(())
        }
    }

    /// The obstacle, if it is one that ends sending.
    pub fn stop(&self) -> Option<&Cause> {
        self.obstacle.as_ref().filter(|cause| cause.reason.severity() == Severity::Stop)
    }

    pub fn messages(&self) -> impl DoubleEndedIterator<Item = &Message> {
        self.turns.iter().flat_map(|turn| &turn.messages)
    }

    /// The newest message that someone said to the model, leaving out any that may still vanish.
    pub fn last_request(&self) -> Option<&Message> {
        self.messages().rfind(|message| message.is_request() && !message.provisional)
    }

    /// Where the conversation ends, if that can be told.
    pub fn end(&self) -> Option<Boundary> {
        match self.messages().rfind(|message| !message.provisional) {
            _ if self.cut_off => None,
            Some(message) => Some(Boundary::After(message.id.clone())),
            None => self.messages().next().is_none().then_some(Boundary::Start),
        }
    }

    pub(crate) fn is_agent_reported(&self) -> bool {
        self.turns.iter().any(|turn| turn.witness == Some(Witness::Agent))
    }
}

impl Turn {
    /// How it ended, provided that someone vouches for it.
    pub fn ended(&self) -> Option<TurnEnd> {
        self.witness.and(self.end)
    }

    /// Whether the end is a fact of the host's, not a reading of a page or an agent's word.
    pub(crate) fn is_provably_over(&self) -> bool {
        self.end.is_some() && matches!(self.witness, Some(Witness::Host | Witness::Lock))
    }

    /// Whether it ended by a fault that a second try may well not meet.
    pub(crate) fn ended_by_passing_fault(&self) -> bool {
        match self.ended() {
            Some(TurnEnd::Crashed) => true,
            Some(TurnEnd::Failed) => self.failure_is_passing,
            Some(TurnEnd::Completed | TurnEnd::Interrupted | TurnEnd::Truncated) | None => false,
        }
    }
}

impl Message {
    /// Someone said it to the model.
    pub fn is_request(&self) -> bool {
        self.role == Role::User && !self.synthetic
    }

    pub fn is_answer(&self) -> bool {
        self.role == Role::Assistant && !self.commentary
    }

    /// An answer that has text, or may turn out to have some.
    pub fn is_part(&self) -> bool {
        self.is_answer() && (self.cut_off || self.provisional || !self.text.trim().is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_request_is_a_settled_message_to_the_model() {
        let said = |id: &str| Message { id: id.into(), ..Message::default() };
        let messages = vec![
            said("older"),
            said("request"),
            Message { role: Role::Assistant, ..said("answer") },
            Message { provisional: true, ..said("unsettled") },
        ];
        let turns = vec![Turn { messages, ..Turn::default() }];
        let observation = Observation { turns, ..Observation::default() };
        assert_eq!(observation.last_request().unwrap().id, "request");
        assert_eq!(observation.end().unwrap().id(), "answer");
    }

    #[test]
    fn only_an_end_that_the_host_or_its_lock_vouches_for_is_proof() {
        let failed = Some(TurnEnd::Failed);
        for (end, witness, proof) in [
            (failed, Some(Witness::Host), true),
            (failed, Some(Witness::Lock), true),
            (failed, Some(Witness::Page), false),
            (failed, Some(Witness::Agent), false),
            (failed, None, false),
            (None, Some(Witness::Host), false),
        ] {
            let turn = Turn { end, witness, ..Turn::default() };
            assert_eq!(turn.is_provably_over(), proof, "{end:?} {witness:?}");
        }
    }
}
