//! What one stored message is.

use crate::{
    names::{Finish, PartKind, Role},
    part::{Mark, Part},
    wire::Message,
};

/// A message's id is this and its attempt's id, so no two attempts or sessions share one. OpenCode
/// takes a repeated id as an order to overwrite, and may then run the prompt again.
pub const ID_PREFIX: &str = "msg_relay_";

/// What a tool call fails with when a person says no and gives the model nothing to go on with.
const REJECTIONS: [&str; 2] = [
    "The user rejected permission to use this specific tool call.",
    "The user dismissed this question",
];

impl Message {
    /// Whether `id` is its own, or that of one of its parts.
    pub fn has_id(&self, id: &str) -> bool {
        self.info.id == id || self.parts.iter().any(|part| part.id == id)
    }

    pub fn is_prompt(&self) -> bool {
        self.info.role == Role::User
    }

    pub fn is_step(&self) -> bool {
        self.info.role == Role::Assistant
    }

    pub fn compaction(&self) -> Option<&Part> {
        self.parts.iter().find(|part| part.kind == PartKind::Compaction)
    }

    pub fn is_auto_compaction(&self) -> bool {
        self.compaction().is_some_and(|part| part.auto)
    }

    /// Present on a prompt that Relay sent, and not on OpenCode's copy of one.
    pub fn mark(&self) -> Option<&Mark> {
        let mark = self.parts.first()?.metadata.relay.as_ref();
        mark.filter(|_| self.info.id.starts_with(ID_PREFIX))
    }

    /// A prompt of Relay's whose mark is in a part of an unknown kind may be one too.
    pub fn is_steer(&self) -> bool {
        match self.parts.first().map(|part| &part.kind) {
            Some(PartKind::Other(_)) => self.info.id.starts_with(ID_PREFIX),
            _ => self.mark().is_some_and(|mark| mark.after.is_none()),
        }
    }

    /// Whether nobody typed any of this prompt.
    pub fn is_synthetic(&self) -> bool {
        self.is_prompt()
            && self.parts.iter().all(|part| part.synthetic || part.kind == PartKind::Compaction)
    }

    /// Whether this step holds a tool call of any kind, even one that never ran.
    pub fn has_tool(&self) -> bool {
        self.parts.iter().any(|part| part.kind == PartKind::Tool)
    }

    /// Whether this step holds a call whose result OpenCode gives to the model in another step.
    /// This is the test that OpenCode's own loop makes.
    pub fn awaits_tool(&self) -> bool {
        let mut calls = self.parts.iter().filter(|part| part.kind == PartKind::Tool);
        calls.any(|call| !call.metadata.provider_executed && !call.state.metadata.interrupted)
    }

    /// Whether this is a step after which the model had nothing more to do.
    pub fn is_answer(&self) -> bool {
        self.info.time.completed.is_some()
            && self.info.error.is_none()
            && self.info.finish == Some(Finish::Stop)
            && !self.info.summary
            && !self.awaits_tool()
    }

    /// Whether this step broke off without an error, so that OpenCode asks the model again.
    pub fn was_cut(&self) -> bool {
        self.info.time.completed.is_some()
            && self.info.error.is_none()
            && matches!(self.info.finish, None | Some(Finish::Unknown))
    }

    /// Whether this is a step at which a person stopped the run by saying no.
    pub fn was_refused(&self) -> bool {
        self.parts.iter().any(|part| REJECTIONS.contains(&part.state.error.as_str()))
    }

    /// The parts of a step's last try. A step that was retried begins again in the same message.
    pub fn last_try(&self) -> &[Part] {
        let start = self.parts.iter().rposition(|part| part.kind == PartKind::StepStart);
        &self.parts[start.unwrap_or(0)..]
    }

    pub fn text(&self) -> String {
        let all_synthetic = self.is_synthetic();
        let texts = self.last_try().iter().filter(|part| part.kind == PartKind::Text);
        let written = texts.filter(|part| all_synthetic || !part.synthetic);
        written.map(|part| part.text.as_str()).collect()
    }
}
