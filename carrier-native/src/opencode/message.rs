//! What one stored message is.

use relay_opencode::wire::{Mark, Message, Part};

/// A message's id is this and its attempt's id, so no two attempts or sessions share one. OpenCode
/// takes a repeated id as an order to overwrite, and may then run the prompt again.
pub const ID_PREFIX: &str = "msg_relay_";

/// What a tool call fails with when a person says no and gives the model nothing to go on with.
const REFUSALS: [&str; 2] = [
    "The user rejected permission to use this specific tool call.",
    "The user dismissed this question",
];

pub trait Stored {
    fn is_prompt(&self) -> bool;
    fn part(&self, kind: &str) -> Option<&Part>;
    /// Present on a prompt that Relay sent, and not on OpenCode's copy of one.
    fn mark(&self) -> Option<&Mark>;
    fn is_steer(&self) -> bool;
    /// Whether OpenCode wrote all of this prompt itself.
    fn is_synthetic(&self) -> bool;
    /// Whether this is a step after which the model had nothing more to do.
    fn is_answer(&self) -> bool;
    /// Whether this is a step at which a person stopped the run by saying no.
    fn was_refused(&self) -> bool;
    fn text(&self) -> String;
}

impl Stored for Message {
    fn is_prompt(&self) -> bool {
        self.info.role == "user"
    }

    fn part(&self, kind: &str) -> Option<&Part> {
        self.parts.iter().find(|part| part.kind == kind)
    }

    fn mark(&self) -> Option<&Mark> {
        let mark = self.parts.first()?.metadata.as_ref()?.relay.as_ref();
        mark.filter(|_| self.info.id.starts_with(ID_PREFIX))
    }

    fn is_steer(&self) -> bool {
        self.mark().is_some_and(|mark| mark.after.is_none())
    }

    fn is_synthetic(&self) -> bool {
        self.is_prompt()
            && self.parts.iter().all(|part| part.synthetic || part.kind == "compaction")
    }

    fn is_answer(&self) -> bool {
        self.info.time.completed.is_some()
            && self.info.error.is_none()
            && self.info.finish.as_deref() == Some("stop")
            && !self.info.summary
            && self.part("tool").is_none()
    }

    fn was_refused(&self) -> bool {
        let mut calls = self.parts.iter().filter_map(|part| part.state.as_ref());
        calls.any(|call| REFUSALS.contains(&call.error.as_str()))
    }

    fn text(&self) -> String {
        // A step that was retried begins again within the same message.
        let retry = self.parts.iter().rposition(|part| part.kind == "step-start").unwrap_or(0);
        let all_synthetic = self.is_synthetic();
        let parts = self.parts[retry..].iter();
        let written =
            parts.filter(|part| part.kind == "text" && (all_synthetic || !part.synthetic));
        written.map(|part| part.text.as_str()).collect()
    }
}
