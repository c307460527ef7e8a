//! One conversation of the test host.

use relay_proto::carrier::{
    Message, Role, TextForm, ToolUse, Turn, TurnEnd, Witness, observe_request::Window,
};

#[derive(Default)]
pub(super) struct Conversation {
    pub(super) turns: Vec<Turn>,
    pub(super) held: bool,
    /// Rises with each change; it is the cursor.
    pub(super) revision: u64,
}

impl Conversation {
    pub(super) fn running(&mut self) -> Option<&mut Turn> {
        self.turns.last_mut().filter(|turn| turn.end() == TurnEnd::Unspecified)
    }

    pub(super) fn last_message_id(&self) -> Option<&str> {
        let last = self.turns.iter().rev().find_map(|turn| turn.messages.last());
        last.map(|message| message.id.as_str())
    }

    /// Adds a message to the running turn, or else to a new one, and returns its id.
    pub(super) fn add(&mut self, role: Role, text: &str, client_id: &str) -> String {
        self.revision += 1;
        let message = Message {
            id: format!("message-{}", self.revision),
            client_id: client_id.to_owned(),
            role: role.into(),
            text: text.to_owned(),
            form: TextForm::Source.into(),
            ..Message::default()
        };
        let id = message.id.clone();
        match self.running() {
            Some(turn) => turn.messages.push(message),
            None => self.turns.push(Turn {
                id: format!("turn-{}", self.revision),
                messages: vec![message],
                tools: ToolUse::None.into(),
                ..Turn::default()
            }),
        }
        id
    }

    /// Ends the running turn, if there is one, after adding `answer` to it. A failure is passing.
    pub(super) fn end(&mut self, answer: Option<&str>, end: TurnEnd, witness: Witness) {
        if let Some(answer) = answer.filter(|_| self.running().is_some()) {
            self.add(Role::Assistant, answer, "");
        }
        if let Some(turn) = self.running() {
            turn.set_end(end);
            turn.set_witness(witness);
            turn.failure_is_passing = end == TurnEnd::Failed;
            self.revision += 1;
        }
    }

    /// The turns in `window`, and whether its boundary was found.
    pub(super) fn read(&self, window: Option<&Window>) -> (Vec<Turn>, bool) {
        let boundary = match window {
            None => return (Vec::new(), false),
            Some(Window::LastTurns(count)) => {
                let first = self.turns.len().saturating_sub(*count as usize);
                return (self.turns[first..].to_vec(), false);
            }
            Some(Window::After(boundary)) if boundary.message_id.is_empty() => {
                return (self.turns.clone(), true);
            }
            Some(Window::After(boundary)) => &boundary.message_id,
        };
        let place = self.turns.iter().enumerate().rev().find_map(|(index, turn)| {
            Some((index, turn.messages.iter().position(|message| message.id == *boundary)?))
        });
        let Some((turn, message)) = place else { return (Vec::new(), false) };
        let mut turns = self.turns[turn..].to_vec();
        turns[0].messages.drain(..=message);
        turns[0].holds_boundary = true;
        (turns, true)
    }
}
