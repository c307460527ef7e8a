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

#[derive(Clone, Debug, Default, Hash)]
pub struct Turn {
    pub id: String,
    pub said: Vec<Said>,
    pub end: Option<TurnEnd>,
    pub ran_tools: bool,
    /// It failed for a cause that a second try would meet again.
    pub fails_for_good: bool,
}

#[derive(Clone, Debug, Hash)]
pub struct Said {
    pub id: String,
    pub author: Author,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Hash)]
pub enum Author {
    Order {
        index: usize,
        attempt: String,
    },
    Stranger,
    Commentary,
    /// A part of the answer.
    Answer,
    /// A part that the host marks as the model's last word.
    LastWord,
    Other(Other),
}

/// What a turn can hold besides messages.
#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub enum Other {
    /// A person's input that shows as an item.
    Command,
    /// A person's input that no carrier can see.
    Unseen,
    /// Answer text of a kind that no carrier knows.
    NewText,
    /// A new kind of item that holds no text.
    NewMark,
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
    /// A part of the answer, with the turn going on.
    Draft,
    UseTool,
    Answer,
    /// It gives its last word, and the turn goes on with input that had been waiting unseen.
    AnswerAndGoOn,
    Add(Other),
    End(TurnEnd),
    FailForGood,
}

impl Host {
    pub fn running(&self) -> Option<&Turn> {
        self.turns.last().filter(|turn| turn.end.is_none())
    }

    pub fn end(&self) -> Boundary {
        let last = self.turns.iter().flat_map(|turn| &turn.said).rfind(|it| it.is_message());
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
            Move::AnswerAndGoOn => {
                self.add(Author::LastWord, &words);
                self.add(Author::Other(Other::Unseen), "");
            }
            Move::Add(other) => self.add(Author::Other(other), &words),
            Move::UseTool | Move::End(_) | Move::FailForGood => self.version += 1,
        }
        let turn = self.turns.last_mut().expect("a running turn");
        match step {
            Move::UseTool => turn.ran_tools = true,
            Move::Answer => turn.end = Some(TurnEnd::Completed),
            Move::End(end) => turn.end = Some(end),
            Move::FailForGood => (turn.end, turn.fails_for_good) = (Some(TurnEnd::Failed), true),
            Move::Comment | Move::Draft | Move::AnswerAndGoOn | Move::Add(_) => {}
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
            self.turns.push(Turn { id, ..Turn::default() });
        }
        let said = Said { id: format!("m{}", self.version), author, text: text.into() };
        self.turns.last_mut().expect("a turn").said.push(said);
    }
}

impl Turn {
    pub fn find(&self, id: &str) -> Option<&Said> {
        self.said.iter().find(|said| said.id == id)
    }

    pub fn holds(&self, other: Other) -> bool {
        self.said.iter().any(|said| said.author == Author::Other(other))
    }

    /// The newest run of answer text that no message interrupts.
    pub fn answer(&self) -> Vec<&Said> {
        let newest_first = self.said.iter().rev().skip_while(|said| !said.is_answer());
        let run = newest_first.take_while(|said| !said.is_request());
        let mut parts: Vec<_> = run.filter(|said| said.is_answer()).collect();
        parts.reverse();
        parts
    }

    /// The whole reply, if the turn ran to its end and gave one.
    pub fn reply(&self) -> Option<String> {
        let parts: Vec<_> = self.answer().into_iter().map(|said| said.text.as_str()).collect();
        (self.end == Some(TurnEnd::Completed) && !parts.is_empty()).then(|| parts.join("\n\n"))
    }
}

impl Said {
    pub fn is_message(&self) -> bool {
        !matches!(self.author, Author::Other(_))
    }

    pub fn is_request(&self) -> bool {
        matches!(self.author, Author::Order { .. } | Author::Stranger)
    }

    pub fn is_answer(&self) -> bool {
        matches!(self.author, Author::Answer | Author::LastWord | Author::Other(Other::NewText))
    }

    /// Its place among all that the host ever had.
    pub fn number(&self) -> u32 {
        self.id[1..].parse().unwrap()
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
