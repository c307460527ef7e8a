//! What the scripted model does with one request, whichever API it came through.

use std::time::Duration;

use serde_json::Value;

use crate::gate::Gate;

/// A sequence of steps. Unless one of them ends it otherwise, the stream then ends well.
#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub(super) http_error: Option<u16>,
    pub(super) steps: Vec<Step>,
    pub(super) input_tokens: u64,
}

#[derive(Clone, Debug)]
pub(super) enum Step {
    /// Text of the open message, opening one if need be.
    Stream(String),
    /// Closes the open message.
    Finish {
        phase: &'static str,
    },
    Tool {
        name: String,
        arguments: Value,
    },
    Wait(Gate),
    Sleep(Duration),
    /// The connection closes with no last event.
    Cut,
    Fail {
        code: String,
    },
    Incomplete {
        reason: String,
    },
}

impl Reply {
    pub fn new() -> Self {
        Self::default()
    }

    /// An HTTP error in place of a stream.
    pub fn http_error(status: u16) -> Self {
        Self { http_error: Some(status), ..Self::default() }
    }

    /// Begins or continues a message, and leaves it unfinished.
    pub fn stream(self, text: &str) -> Self {
        self.then(Step::Stream(text.into()))
    }

    /// A final answer, or the rest of one.
    pub fn answer(self, text: &str) -> Self {
        self.stream(text).then(Step::Finish { phase: "final_answer" })
    }

    /// Answer text that more may follow.
    pub fn partial_answer(self, text: &str) -> Self {
        self.stream(text).then(Step::Finish { phase: "partial_answer" })
    }

    pub fn commentary(self, text: &str) -> Self {
        self.stream(text).then(Step::Finish { phase: "commentary" })
    }

    /// Calls a tool, as `name` or `namespace/name`. The host then asks again, with the same prompt.
    pub fn tool(self, name: &str, arguments: Value) -> Self {
        self.then(Step::Tool { name: name.into(), arguments })
    }

    pub fn wait(self, gate: &Gate) -> Self {
        self.then(Step::Wait(gate.clone()))
    }

    pub fn sleep(self, time: Duration) -> Self {
        self.then(Step::Sleep(time))
    }

    pub fn cut(self) -> Self {
        self.then(Step::Cut)
    }

    /// Ends with a provider's error code, such as `context_length_exceeded`.
    pub fn fail(self, code: &str) -> Self {
        self.then(Step::Fail { code: code.into() })
    }

    /// Ends early for a reason such as `max_output_tokens` or `content_filter`.
    pub fn incomplete(self, reason: &str) -> Self {
        self.then(Step::Incomplete { reason: reason.into() })
    }

    /// The request's size as the provider reports it, by which a host decides to compact.
    pub fn input_tokens(self, input_tokens: u64) -> Self {
        Self { input_tokens, ..self }
    }

    fn then(mut self, step: Step) -> Self {
        self.steps.push(step);
        self
    }
}
