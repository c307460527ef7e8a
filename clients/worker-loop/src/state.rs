//! What a loop remembers of one advisor conversation.

use relay_kit::{Failure, Outcome, Reason};
use relay_opencode::Major;
use serde::{Deserialize, Serialize};

use crate::instruction::Consumed;

pub const FORMAT: u32 = 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// No round is open.
    #[default]
    Listening,
    /// The message that tells the advisor the task is kept, as a handover is.
    Opening,
    /// The instruction is consumed.
    Working,
    /// The handover is redacted and kept.
    Posting,
}

/// A worker that the user has bound, and the conversation that its name stood for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BoundWorker {
    pub name: String,
    pub conversation: String,
}

/// Each change is saved before anything that follows from it is done.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct State {
    pub format: u32,
    /// Sets this loop's exchanges apart from those of any other.
    pub id: String,
    pub advisor: String,
    pub conversation: String,
    pub dir: String,
    /// Without one, the loop makes a `session` of its own.
    pub bound_worker: Option<BoundWorker>,
    pub session: Option<String>,
    /// The version of OpenCode that has the session.
    #[serde(default)]
    pub major_version: Major,
    /// The open round, or else the last one. It counts on from run to run.
    pub round: u32,
    pub step: Step,
    /// The coordinator has confirmed this step's exchange.
    pub frozen: bool,
    /// How many posts of this round's handover have ended as `not_sent`.
    pub unsent_posts: u32,
    pub consumed: Option<Consumed>,
    /// The message that a new reply has to follow.
    pub after: Option<String>,
    /// The SHA-256 of the task that the advisor has been given, until that is done.
    pub task: Option<String>,
    /// How many tasks it has been given.
    #[serde(default)]
    pub tasks: u32,
    /// What counts towards the cap.
    pub rounds_in_run: u32,
    /// Why the last run ended. A run that is going on, or crashed, has no reason.
    pub stopped: Option<String>,
}

impl State {
    pub fn begin_run(
        &mut self,
        advisor: &str,
        conversation: &str,
        dir: String,
        bound_worker: Option<BoundWorker>,
        from_newest: bool,
    ) -> Outcome {
        if self.id.is_empty() {
            self.id = uuid::Uuid::new_v4().simple().to_string()[..12].to_owned();
            (self.format, self.conversation) = (FORMAT, conversation.to_owned());
        }
        if self.bound_worker != bound_worker && self.step == Step::Working {
            let worker = self.worker().unwrap_or_default();
            let detail = format!("round {} is still being worked on by `{worker}`", self.round);
            let remedy =
                "Finish it first, with the last run's --worker or --dir, and --max-rounds 1.";
            return Err(Failure::new(Reason::RoundOpen, detail, remedy));
        }
        self.bound_worker = bound_worker;
        if self.dir != dir {
            if self.step == Step::Working {
                let detail =
                    format!("round {} is still being worked on in {}", self.round, self.dir);
                let remedy = "Finish it there first, with that --dir and --max-rounds 1.";
                return Err(Failure::new(Reason::RoundOpen, detail, remedy));
            }
            // A session cannot leave its folder.
            (self.dir, self.session) = (dir, None);
        }
        // Starting a crashed loop again must not be a way round the cap.
        if self.stopped.take().is_some() {
            self.rounds_in_run = 0;
        }
        if from_newest {
            self.after = None;
        }
        self.advisor = advisor.to_owned();
        Ok(())
    }

    /// The worker's binding.
    pub fn worker(&self) -> Option<String> {
        let bound = self.bound_worker.as_ref().map(|worker| worker.name.clone());
        bound.or_else(|| self.session.as_ref().map(|session| session_binding(session)))
    }

    /// The exchange of the present step.
    pub fn exchange_id(&self) -> Option<String> {
        let Self { id, round, .. } = self;
        match self.step {
            Step::Listening => None,
            Step::Opening => {
                Some(format!("loop:{id}:task:{}:{}", self.tasks, self.unsent_posts + 1))
            }
            Step::Working => Some(format!("loop:{id}:{round}:work")),
            Step::Posting => Some(format!("loop:{id}:{round}:post:{}", self.unsent_posts + 1)),
        }
    }
}

/// What Relay knows a session by that the loop has made.
pub fn session_binding(session: &str) -> String {
    format!("loop-{session}")
}
