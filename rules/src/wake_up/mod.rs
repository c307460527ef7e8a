//! Wake-ups: delivering how an exchange has ended into the conversation that asked.
//!
//! A wake-up is an ordinary exchange whose id follows from the first one's. So any coordinator may
//! start it, as often as crashes make that necessary, and it is still sent once.

mod text;

pub use self::text::{Quoted, compose};
use crate::{Cause, Exchange, Reason, State, Target, check_name, limits};

/// How an exchange is tied to others.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Links {
    pub reply_to: Option<ReplyTo>,
    /// For a wake-up: the id of the exchange that it tells of, which is the same caller's.
    pub wake_up_of: Option<String>,
    /// How many wake-ups have led to it with no person in between, its own included.
    pub chain: u32,
}

/// The conversation to wake. The target keeps a name that is bound anew from leading elsewhere.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ReplyTo {
    pub binding: String,
    pub target: Target,
}

/// What has become of the wake-up that tells of an exchange's end.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum WakeUp {
    Owed,
    Started,
    Withheld(Cause),
}

/// What a wake-up tells of. An exchange has at most one of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum News {
    Doubt,
    Outcome,
}

impl News {
    pub fn id(self, of: &str) -> String {
        match self {
            Self::Doubt => format!("doubt:{of}"),
            Self::Outcome => format!("wake:{of}"),
        }
    }
}

impl Links {
    /// For a caller's request. `nearby` are the unfinished exchanges of the conversations that it
    /// may come from, and a turn that one of them began passes its chain on.
    pub fn of_request(
        id: &str,
        reply_to: Option<ReplyTo>,
        nearby: &[Exchange],
    ) -> Result<Self, Cause> {
        let running = nearby.iter().filter(|it| it.current().is_some());
        let before = running.map(|it| it.frozen.links.chain).max().unwrap_or(0);
        if reply_to.is_some() {
            check_name("id, with the prefix of its wake-up,", &News::Doubt.id(id))?;
            if before >= limits::WAKE_UP_CHAIN {
                return Err(Reason::TooManyWakeUps.because(format!(
                    "{before} wake-ups have led to each other, which is the limit of a chain"
                )));
            }
        }
        Ok(Self { chain: before + u32::from(reply_to.is_some()), reply_to, wake_up_of: None })
    }

    pub fn of_wake_up(first: &Exchange) -> Self {
        let wake_up_of = Some(first.key().id.clone());
        Self { reply_to: None, wake_up_of, chain: first.frozen.links.chain }
    }
}

impl Exchange {
    pub fn owes_wake_up(&self) -> bool {
        self.wake_up == Some(WakeUp::Owed)
    }

    /// What its asker is to be told as it stands. Whoever cancels an exchange wants no answer.
    pub fn news(&self) -> Option<News> {
        match self.state() {
            _ if !self.owes_wake_up() => None,
            State::Uncertain if !self.cancelling => Some(News::Doubt),
            State::Completed | State::Failed => Some(News::Outcome),
            _ => None,
        }
    }

    /// Records the wake-up's exchange as started, or why it never will be.
    pub fn settle_wake_up(&mut self, started: Result<(), Cause>) {
        if self.owes_wake_up() {
            self.wake_up = Some(started.map_or_else(WakeUp::Withheld, |()| WakeUp::Started));
            self.revision += 1;
        }
    }
}
