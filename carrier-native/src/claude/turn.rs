//! What the records of one turn add up to.

use std::collections::BTreeSet;

use relay_claude::{Block, Class, Note, Prompt, Record, Reply, Sender, Stop, name};
use relay_proto::carrier::{Generation, Item, ItemClass, Message, Role, TextForm};

use crate::{images, tool_line};

const FRAME: &str = "shown to the model as a message from another session";

const LEAVING: [&str; 7] = ["/clear", "/new", "/reset", "/resume", "/continue", "/branch", "/fork"];

/// How much of a tool's input is kept, to show what a permission prompt is about.
const SHOWN_INPUT: usize = 2000;

#[derive(Default)]
pub struct TurnLog {
    /// The uuid of its first record.
    pub id: String,
    pub messages: Vec<Message>,
    pub items: Vec<Item>,
    /// What was not recognised after the turn had seemed to end. That is usually the next turn's.
    late_items: Vec<Item>,
    pub last: Last,
    /// When that was, in Unix milliseconds.
    pub last_at: u64,
    pub is_headless: bool,
    /// The terminal interface recorded its end.
    pub is_closed: bool,
    /// A process has left the session in an orderly way since `last`.
    pub was_left: bool,
    /// A later process found it unanswered.
    pub was_filled: bool,
    /// A command that takes the process to another session was queued during it.
    pub precedes_leaving: bool,
    /// How many messages were queued during it, and have not joined it.
    pub queued: usize,
    pub ran_tools: bool,
    /// It has started a sub-agent, and one of them has not reported.
    pub started_agents: bool,
    pub awaits_agents: bool,
    pub was_refused: bool,
    /// The calls of the newest answer.
    pub calls: Vec<Call>,
    pub denied_tools: BTreeSet<String>,
    answer: Answer,
}

pub struct Call {
    pub id: String,
    pub tool: String,
    pub input: String,
    pub summary: String,
}

/// The last thing that happened in a turn.
#[derive(Clone, Default, PartialEq)]
pub enum Last {
    /// The model was given something, and has not answered.
    #[default]
    Asked,
    /// It was asked for the rest of an answer, and has not given it.
    AskedForRest,
    Said(Stop),
    Interrupted,
    Error {
        kind: String,
        status: Option<u64>,
        is_refusal: bool,
    },
}

/// The model's newest answer, whose blocks and pieces make one message.
#[derive(Default)]
struct Answer {
    id: String,
    /// Where that message is, once it has text.
    message: Option<usize>,
    is_commentary: bool,
    was_aborted: bool,
}

impl TurnLog {
    pub fn opened_by(record: &Record) -> Self {
        let id = record.uuid.unwrap_or_default().to_owned();
        Self { id, is_headless: record.is_headless(), ..Self::default() }
    }

    pub fn add(&mut self, record: &Record) {
        let is_over = self.is_closed || matches!(self.last, Last::Interrupted | Last::Error { .. });
        let last = match &record.class {
            Class::Prompt(prompt) => self.add_prompt(record, prompt),
            Class::Reply(reply) => self.add_reply(record, reply),
            Class::Command => {
                self.add_item("command", ItemClass::Input);
                Last::Asked
            }
            // What a person's next command adds for the model hangs on the turn before it.
            Class::Note(_) if is_over || self.was_left => return,
            Class::Note(Note::Continue) => Last::AskedForRest,
            Class::Note(Note::Refused) => {
                self.was_refused = true;
                self.disown_answer();
                Last::Asked
            }
            Class::Note(Note::Other) if self.is_cut_at_limit() => return,
            Class::Note(Note::Other) => Last::Asked,
            Class::ToolResult { .. } if self.is_closed => {
                return self.add_item("a tool's result after the end", ItemClass::Unspecified);
            }
            Class::ToolResult { denied, agent } => {
                self.started_agents |= agent.is_some();
                let call = self.calls.iter().find(|call| Some(call.id.as_str()) == *denied);
                self.denied_tools.extend(call.map(|call| call.tool.clone()));
                Last::Asked
            }
            Class::Interruption => Last::Interrupted,
            &Class::Error { kind, status, is_refusal } => {
                Last::Error { kind: format!("{kind:.40}"), status, is_refusal }
            }
            Class::ToolStart => return self.ran_tools |= !is_over && !self.was_left,
            Class::Filler => return self.was_filled = true,
            Class::TurnEnd { .. } => return self.is_closed = !self.awaits_agents,
            Class::Exit => return self.was_left = true,
            Class::Unknown(kind) => return self.add_unknown(kind),
            Class::Queued(text) => {
                self.queued += 1;
                let command = text.split_whitespace().next().unwrap_or_default();
                return self.precedes_leaving |= LEAVING.contains(&command);
            }
            Class::Leaf(_) | Class::Title { .. } | Class::Bookkeeping => return,
        };
        (self.last, self.was_left) = (last, false);
        self.last_at = record.time().unwrap_or(self.last_at);
    }

    pub fn add_unknown(&mut self, kind: &str) {
        let is_late = self.is_closed || self.was_left;
        let items = if is_late { &mut self.late_items } else { &mut self.items };
        items.push(item(kind, ItemClass::Unspecified));
    }

    pub fn is_cut_at_limit(&self) -> bool {
        matches!(self.last, Last::AskedForRest | Last::Said(Stop::OutputLimit))
    }

    fn add_item(&mut self, kind: &str, class: ItemClass) {
        self.items.push(item(kind, class));
    }

    fn add_prompt(&mut self, record: &Record, prompt: &Prompt) -> Last {
        // The turn goes on, so the end that was recorded is not its last.
        self.is_closed &= prompt.is_mid_turn;
        self.queued = self.queued.saturating_sub(1);
        if prompt.is_merged {
            self.add_item("merged messages", ItemClass::Input);
        }
        let generation =
            if prompt.is_mid_turn { Generation::Continued } else { Generation::Unspecified };
        // A long session can hold many of a person's screenshots, and nobody asks for their digests.
        let sent = prompt.images.iter().filter(|_| prompt.senders_id.is_some());
        self.messages.push(Message {
            client_id: prompt.senders_id.unwrap_or_default().replace('-', ""),
            synthetic: prompt.sender == Sender::Host,
            frame: if prompt.sender == Sender::Peer { FRAME.into() } else { String::new() },
            generation: generation.into(),
            text: prompt.parts.join("\n"),
            attachments: sent.map(|(media_type, data)| images::shown(media_type, data)).collect(),
            ..message(record, Role::User)
        });
        Last::Asked
    }

    fn add_reply(&mut self, record: &Record, reply: &Reply) -> Last {
        // The model may be answering one of those.
        self.items.append(&mut self.late_items);
        if self.answer.id != reply.id {
            // Claude Code asks again when a stream breaks, and drops what had come of it.
            if self.last == Last::Said(Stop::Unstated) {
                self.disown_answer();
            }
            if self.answer.was_aborted && self.answer.message.is_some() {
                self.add_item(
                    "an answer that may go on from an aborted one",
                    ItemClass::Unspecified,
                );
            }
            let goes_on = self.is_cut_at_limit() && !self.answer.is_commentary;
            let message = self.answer.message.filter(|_| goes_on);
            self.answer = Answer { id: reply.id.to_owned(), message, ..Answer::default() };
            self.calls.clear();
        }
        for block in &reply.blocks {
            match block {
                Block::Text(text) => {
                    let at = *self.answer.message.get_or_insert_with(|| {
                        self.messages.push(message(record, Role::Assistant));
                        self.messages.len() - 1
                    });
                    self.messages[at].text += text;
                }
                Block::Call { id, tool, input } => {
                    let (id, tool) = (id.to_string(), format!("{tool:.80}"));
                    let summary = tool_line::of(&tool, |key| name(input.get(key)));
                    let input = serde_json::to_string(input).unwrap_or_default();
                    let [input, summary] = [input, summary].map(|it| format!("{it:.SHOWN_INPUT$}"));
                    self.calls.push(Call { id, tool, input, summary });
                    self.ran_tools = true;
                }
                Block::ProviderTool => self.ran_tools = true,
                Block::Reasoning => {}
                Block::Unknown(kind) => self.add_item(kind, ItemClass::Unspecified),
            }
        }
        let stop = if self.calls.is_empty() { reply.stop } else { Stop::Tool };
        self.answer.was_aborted |= stop == Stop::Aborted;
        if self.answer.is_commentary || matches!(stop, Stop::Tool | Stop::Refusal | Stop::Aborted) {
            self.disown_answer();
        }
        Last::Said(stop)
    }

    /// The newest answer's text is no part of the reply.
    fn disown_answer(&mut self) {
        self.answer.is_commentary = true;
        if let Some(at) = self.answer.message {
            self.messages[at].commentary = true;
        }
    }
}

fn item(kind: &str, class: ItemClass) -> Item {
    Item { kind: format!("{kind:.80}"), class: class.into() }
}

fn message(record: &Record, role: Role) -> Message {
    Message {
        id: record.uuid.unwrap_or_default().to_owned(),
        role: role.into(),
        form: TextForm::Source.into(),
        ..Message::default()
    }
}
