//! A conversation as its host has it. It de-duplicates nothing, and lets a message that arrives
//! mid-turn join that turn.

use relay_rules::{Boundary, Time, TurnEnd};

#[derive(Clone, Debug, Default, Hash)]
pub struct Host {
    pub turns: Vec<Turn>,
    pub reverted: Vec<Turn>,
    /// Accepted, and not yet to be seen.
    pub pending: Vec<Pending>,
    /// Rises with each change, and so gives the ids.
    pub version: u32,
}

#[derive(Clone, Debug, Hash)]
pub struct Turn {
    pub id: String,
    pub said: Vec<Said>,
    pub end: Option<TurnEnd>,
    pub ran_tools: bool,
}

#[derive(Clone, Debug, Hash)]
pub struct Said {
    pub id: String,
    pub author: Author,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Hash)]
pub enum Author {
    Order { index: usize, attempt: String },
    Stranger,
    Commentary,
    Answer,
}

#[derive(Clone, Debug, Hash)]
pub struct Pending {
    pub author: Author,
    pub text: String,
    /// A steer is dropped unless this turn still runs.
    pub turn: Option<String>,
    pub at: Time,
}

/// What the model can do in a running turn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Move {
    Comment,
    /// An answer, with the turn going on.
    Draft,
    UseTool,
    Answer,
    End(TurnEnd),
}

impl Host {
    pub fn running(&self) -> Option<&Turn> {
        self.turns.last().filter(|turn| turn.end.is_none())
    }

    pub fn end(&self) -> Boundary {
        let last = self.turns.last().and_then(|turn| turn.said.last());
        last.map_or(Boundary::Start, |said| Boundary::After(said.id.clone()))
    }

    /// The turn that holds a message, or once did.
    pub fn turn_of(&self, id: &str) -> Option<&Turn> {
        self.turns.iter().chain(&self.reverted).find(|turn| turn.find(id).is_some())
    }

    /// A host takes messages in order: any that were pending before this one are lost.
    pub fn say(&mut self, author: Author, text: &str) {
        self.pending.clear();
        self.add(author, text);
    }

    pub fn show_pending(&mut self, now: Time) {
        while self.pending.first().is_some_and(|pending| pending.at <= now) {
            let Pending { author, text, turn, .. } = self.pending.remove(0);
            if turn.is_none() || turn.as_ref() == self.running().map(|turn| &turn.id) {
                self.add(author, &text);
            }
        }
    }

    pub fn act(&mut self, step: Move) {
        let words = format!("words {}", self.version);
        match step {
            Move::Comment => self.add(Author::Commentary, &words),
            Move::Draft | Move::Answer | Move::End(TurnEnd::Truncated) => {
                self.add(Author::Answer, &words);
            }
            Move::UseTool | Move::End(_) => self.version += 1,
        }
        let turn = self.turns.last_mut().expect("a running turn");
        match step {
            Move::UseTool => turn.ran_tools = true,
            Move::Answer => turn.end = Some(TurnEnd::Completed),
            Move::End(end) => turn.end = Some(end),
            Move::Comment | Move::Draft => {}
        }
    }

    pub fn revert(&mut self) {
        self.version += 1;
        self.pending.clear();
        self.reverted.extend(self.turns.pop());
    }

    fn add(&mut self, author: Author, text: &str) {
        self.version += 1;
        if self.running().is_none() {
            let id = format!("t{}", self.version);
            self.turns.push(Turn { id, said: Vec::new(), end: None, ran_tools: false });
        }
        let said = Said { id: format!("m{}", self.version), author, text: text.into() };
        self.turns.last_mut().expect("a turn").said.push(said);
    }
}

impl Turn {
    pub fn find(&self, id: &str) -> Option<&Said> {
        self.said.iter().find(|said| said.id == id)
    }

    /// The reply, if the turn ran to its end and gave one.
    pub fn reply(&self) -> Option<&Said> {
        let answer = self.said.iter().rfind(|said| said.author == Author::Answer);
        answer.filter(|_| self.end == Some(TurnEnd::Completed))
    }
}

impl Author {
    pub fn order(&self) -> Option<usize> {
        match self {
            Self::Order { index, .. } => Some(*index),
            _ => None,
        }
    }
}
