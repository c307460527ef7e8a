//! A conversation as the server holds it. Serialised, it is what a page draws.

use std::collections::{HashMap, VecDeque};
use std::mem;
use std::time::Instant;

use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedSender;
use uuid::Uuid;

use super::{File, Kind, Log, Look, Moment, Notice, Page, Steering, Step};

#[derive(Clone, Debug, Serialize)]
pub struct Item {
    pub id: String,
    pub kind: Kind,
    pub text: String,
}

impl Item {
    pub(super) fn new(kind: Kind, text: String) -> Self {
        Self { id: Uuid::new_v4().to_string(), kind, text }
    }
}

/// A user's message and all that followed from it.
#[derive(Clone, Debug, Serialize)]
pub struct Turn {
    /// The id of the message that opened it.
    pub id: String,
    pub items: Vec<Item>,
    /// The truth, which a page knows only through `look`.
    #[serde(skip)]
    pub running: bool,
    look: Look,
    error: Option<String>,
    versions: usize,
}

impl Turn {
    fn opened_by(message: Item) -> Self {
        let id = message.id.clone();
        Self { id, items: vec![message], running: true, look: Look::Busy, error: None, versions: 1 }
    }

    pub(super) fn finished(question: &str, answer: &str) -> Self {
        let mut turn = Self::opened_by(Item::new(Kind::User, question.into()));
        turn.items.push(Item::new(Kind::Answer, answer.into()));
        turn.end();
        turn
    }

    fn end(&mut self) {
        self.running = false;
        self.look = Look::Finished;
    }

    fn answer(&mut self) -> &mut String {
        if self.items.last().is_none_or(|item| item.kind != Kind::Answer) {
            self.items.push(Item::new(Kind::Answer, String::new()));
        }
        let last = self.items.len() - 1;
        &mut self.items[last].text
    }
}

/// A page that shows the conversation.
pub(super) struct Viewer {
    pub pushes: UnboundedSender<Value>,
    /// The newest ping that it has answered.
    pub pong: u64,
}

#[derive(Default, Serialize)]
pub(super) struct Conversation {
    pub id: String,
    pub page: Page,
    pub turns: Vec<Turn>,
    /// By the id of their message.
    pub files: HashMap<String, Vec<File>>,
    queued: VecDeque<Item>,
    notice: Option<Notice>,
    pub watches_insert: bool,
    #[serde(skip)]
    pub backstage: Backstage,
}

/// What no page is told.
#[derive(Default)]
pub(super) struct Backstage {
    pub log: Log,
    pub scripts: VecDeque<Vec<Step>>,
    pub traps: HashMap<Moment, Vec<Step>>,
    pub viewers: HashMap<Uuid, Viewer>,
    pub pings: u64,
    /// Counts the replies begun or stopped. A script runs only as long as this stands still.
    pub run: u64,
    /// The script of a reply just begun, for whoever made the change to start.
    pub due: Option<Vec<Step>>,
    stalled: bool,
    other_branch: Option<Turn>,
}

impl Conversation {
    pub fn new(page: Page) -> Self {
        Self { id: Uuid::new_v4().to_string(), page, ..Self::default() }
    }

    pub fn push(&self, push: &Value) {
        for viewer in self.backstage.viewers.values() {
            // A tab that has just closed is about to be forgotten.
            viewer.pushes.send(push.clone()).ok();
        }
    }

    pub fn publish(&self) {
        if !self.backstage.stalled {
            self.push(&json!({ "state": self }));
        }
    }

    /// Does with a user's message what the site would.
    pub fn take(&mut self, message: Item) {
        let Some(turn) = self.turns.last_mut().filter(|turn| turn.running) else {
            return self.open(Turn::opened_by(message));
        };
        match self.page.steering {
            Steering::Accepted => turn.items.push(message),
            Steering::Queued => self.queued.push_back(message),
            Steering::Interrupting => {
                turn.end();
                self.open(Turn::opened_by(message));
            }
            Steering::NotOffered | Steering::Rejected => self.notice = Some(Notice::SteerRejected),
        }
    }

    pub fn stop(&mut self) {
        self.backstage.run += 1;
        self.finish();
    }

    pub fn apply(&mut self, step: Step) {
        match step {
            Step::Write(text) => self.newest().answer().push_str(&text),
            Step::Rewrite(text) => *self.newest().answer() = text,
            Step::Add(kind, text) => self.newest().items.push(Item::new(kind, text)),
            Step::Show(look) => self.newest().look = look,
            Step::Finish => self.finish(),
            Step::Error(text) => self.newest().error = Some(text),
            Step::Notice(notice) => self.notice = notice,
            // The one who plays the steps does the waiting.
            Step::PauseMs(_) => {}
            Step::Stall(stalled) => self.backstage.stalled = stalled,
            Step::Ask(text) => self.take(Item::new(Kind::User, text)),
            Step::Edit(text) => self.branch(Item::new(Kind::User, text)),
            Step::Regenerate => {
                let question = self.newest().items[0].clone();
                self.branch(question);
            }
            Step::SwitchBranch => {
                let other = self.backstage.other_branch.take().expect("the script made no branch");
                self.backstage.other_branch = Some(mem::replace(self.newest(), other));
                self.backstage.run += 1;
            }
            Step::Navigate(path) => self.push(&json!({ "navigate": path })),
            Step::Type(text) => self.push(&json!({ "type": text })),
            Step::Attach(name) => self.push(&json!({ "attach": name })),
            Step::Pick(name) => self.push(&json!({ "pick": name })),
        }
    }

    fn newest(&mut self) -> &mut Turn {
        self.turns.last_mut().expect("the script needs a turn, and there is none")
    }

    fn open(&mut self, turn: Turn) {
        self.turns.push(turn);
        let unscripted = || Step::reply(&format!("Reply {}.", self.turns.len()));
        self.backstage.due = Some(self.backstage.scripts.pop_front().unwrap_or_else(unscripted));
        self.backstage.run += 1;
    }

    fn finish(&mut self) {
        self.newest().end();
        self.backstage.log.finished_at = Some(Instant::now());
        if let Some(message) = self.queued.pop_front() {
            self.open(Turn::opened_by(message));
        }
    }

    fn branch(&mut self, question: Item) {
        self.newest().end();
        self.newest().versions += 1;
        let versions = self.newest().versions;
        self.backstage.other_branch = self.turns.pop();
        self.open(Turn { versions, ..Turn::opened_by(question) });
    }
}
