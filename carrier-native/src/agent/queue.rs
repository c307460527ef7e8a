//! Where operations wait for an agent, and where it is known whether one is there.

use std::{collections::HashMap, sync::Mutex, time::Duration};

use relay_proto::v1::{HostOperation, report_operation_request::Outcome};
use relay_service::lock;
use scopeguard::defer;
use serde_json::Value;
use tokio::{
    sync::{Notify, oneshot},
    time::{Instant, sleep_until, timeout},
};

use super::read::ThreadRead;

/// How long a read may stand in for the last check before a send.
const FRESH: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub(super) enum Tool {
    #[strum(to_string = "read_thread")]
    Read,
    #[strum(to_string = "send_message_to_thread")]
    Send,
}

const TOOLS: [Tool; 2] = [Tool::Read, Tool::Send];

/// Why an operation has no outcome. Only after `NoReport` may it have been performed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Unanswered {
    #[error("no agent is lending its host tools for this conversation")]
    NoAgent,
    #[error("the agent has no {0}")]
    Lacks(Tool),
    #[error("the agent took an operation and did not report it in time")]
    NoReport,
    #[error("the attempt was sealed before an agent took it")]
    Withdrawn,
}

pub(super) struct Queue {
    patience: Duration,
    conversations: Mutex<HashMap<String, Conversation>>,
    changed: Notify,
}

/// One conversation.
#[derive(Default)]
struct Conversation {
    /// By [`Tool`].
    presence: [Presence; 2],
    operations: Vec<Posted>,
    last_read: Option<(Instant, ThreadRead)>,
    /// The attempt that was last sealed, for which nothing more is handed out.
    sealed: Option<String>,
}

#[derive(Default)]
struct Presence {
    /// Agents that are waiting for an operation right now.
    waiting: usize,
    /// When an agent that is between calls counts as gone.
    until: Option<Instant>,
}

struct Posted {
    operation: HostOperation,
    tool: Tool,
    attempt: Option<String>,
    /// When the report is due, once an agent has it.
    due: Option<Instant>,
    answer: oneshot::Sender<Outcome>,
}

impl Posted {
    fn is_for(&self, attempt: &Option<String>) -> bool {
        attempt.is_some() && self.attempt == *attempt
    }
}

impl Conversation {
    fn has(&self, tool: Tool) -> bool {
        let Presence { waiting, until } = self.presence[tool as usize];
        waiting > 0 || until.is_some_and(|until| until > Instant::now())
    }

    fn expect(&self, tool: Tool) -> Result<(), Unanswered> {
        match self.has(tool) {
            true => Ok(()),
            false if TOOLS.iter().any(|other| self.has(*other)) => Err(Unanswered::Lacks(tool)),
            false => Err(Unanswered::NoAgent),
        }
    }

    fn declare(&mut self, tools: &[Tool], until: Instant) {
        for tool in TOOLS {
            self.presence[tool as usize].until = tools.contains(&tool).then_some(until);
        }
    }
}

impl Queue {
    pub fn new(patience: Duration) -> Self {
        Self { patience, conversations: Mutex::default(), changed: Notify::new() }
    }

    fn conversation<T>(&self, target: &str, act: impl FnOnce(&mut Conversation) -> T) -> T {
        let mut conversations = lock(&self.conversations);
        conversations.retain(|_, conversation| {
            !conversation.operations.is_empty() || TOOLS.iter().any(|tool| conversation.has(*tool))
        });
        act(conversations.entry(target.to_owned()).or_default())
    }

    fn change<T>(&self, target: &str, act: impl FnOnce(&mut Conversation) -> T) -> T {
        let done = self.conversation(target, act);
        self.changed.notify_waiters();
        done
    }

    /// An agent needs a moment between two calls to Relay.
    fn linger(&self) -> Instant {
        Instant::now() + self.patience / 4
    }

    pub fn expect(&self, target: &str, tool: Tool) -> Result<(), Unanswered> {
        self.conversation(target, |conversation| conversation.expect(tool))
    }

    pub fn remember(&self, target: &str, read: ThreadRead) {
        self.conversation(target, |it| it.last_read = Some((Instant::now(), read)));
    }

    pub fn just_read(&self, target: &str) -> Option<ThreadRead> {
        let last_read = self.conversation(target, |conversation| conversation.last_read.take());
        last_read.filter(|(at, _)| at.elapsed() < FRESH).map(|(_, read)| read)
    }

    /// Posts an operation and waits for its report. Once this has returned or been dropped, no
    /// agent can be handed the operation any more.
    pub async fn perform(
        &self,
        target: &str,
        tool: Tool,
        arguments: &Value,
        attempt: Option<String>,
    ) -> Result<Outcome, Unanswered> {
        let id = uuid::Uuid::new_v4().simple().to_string();
        let ours = |posted: &Posted| posted.operation.operation_id == id;
        let (answer, mut answered) = oneshot::channel();
        let (operation_id, arguments_json) = (id.clone(), arguments.to_string());
        let operation = HostOperation { operation_id, tool: tool.to_string(), arguments_json };
        let posted = Posted { operation, tool, attempt, due: None, answer };
        self.change(target, |conversation| conversation.operations.push(posted));
        defer! {
            self.conversation(target, |conversation| conversation.operations.retain(|p| !ours(p)));
        }

        loop {
            let changed = self.changed.notified();
            // Giving up and withdrawing are one step, or an agent could take it in between.
            let look_again = self.conversation(target, |conversation| {
                let Some(index) = conversation.operations.iter().position(ours) else {
                    return Ok(self.linger());
                };
                let verdict = match conversation.operations[index].due {
                    Some(due) if due > Instant::now() => Ok(due),
                    Some(_) => Err(Unanswered::NoReport),
                    None if conversation.operations[index].is_for(&conversation.sealed) => {
                        Err(Unanswered::Withdrawn)
                    }
                    None => conversation.expect(tool).map(|()| {
                        let until = conversation.presence[tool as usize].until;
                        until.filter(|at| *at > Instant::now()).unwrap_or_else(|| self.linger())
                    }),
                };
                if verdict.is_err() {
                    conversation.operations.remove(index);
                }
                verdict
            })?;
            tokio::select! {
                outcome = &mut answered => return outcome.map_err(|_| Unanswered::NoReport),
                () = changed => {}
                () = sleep_until(look_again) => {}
            }
        }
    }

    pub fn withdraw(&self, target: &str, attempt_id: &str) {
        self.change(target, |conversation| conversation.sealed = Some(attempt_id.to_owned()));
    }

    /// Notes which tools the agent has, in place of what was declared before.
    pub fn declare(&self, target: &str, tools: &[Tool]) {
        self.change(target, |conversation| conversation.declare(tools, self.linger()));
    }

    /// Waits for an operation that one of `tools` can perform, or until the agent leaves.
    pub async fn take(
        &self,
        target: &str,
        tools: &[Tool],
        wait: Duration,
    ) -> Option<HostOperation> {
        self.change(target, |conversation| {
            conversation.declare(tools, self.linger());
            tools.iter().for_each(|tool| conversation.presence[*tool as usize].waiting += 1);
        });
        defer!(self.change(target, |conversation| {
            for tool in tools {
                let presence = &mut conversation.presence[*tool as usize];
                presence.waiting -= 1;
                // Unless the agent has left in the meantime.
                presence.until = presence.until.map(|until| until.max(self.linger()));
            }
        }));
        let next = async {
            loop {
                let changed = self.changed.notified();
                let (operation, left) = self.conversation(target, |conversation| {
                    let left = conversation.presence.iter().all(|it| it.until.is_none());
                    (self.hand_out(conversation, tools), left)
                });
                if operation.is_some() || left {
                    return operation;
                }
                changed.await;
            }
        };
        timeout(wait, next).await.ok().flatten()
    }

    /// A read is handed out again to an agent that comes back without having reported it.
    fn hand_out(&self, conversation: &mut Conversation, tools: &[Tool]) -> Option<HostOperation> {
        let posted = conversation.operations.iter_mut().find(|posted| {
            tools.contains(&posted.tool)
                && !posted.is_for(&conversation.sealed)
                && (posted.due.is_none() || posted.tool == Tool::Read)
        })?;
        // A send also waits for a person's approval.
        let allowed = if posted.tool == Tool::Send { self.patience * 2 } else { self.patience };
        let due = *posted.due.get_or_insert_with(|| Instant::now() + allowed);
        let operation = posted.operation.clone();
        conversation.declare(tools, due);
        Some(operation)
    }

    /// Whether anything was waiting for the report.
    pub fn report(&self, target: &str, operation_id: &str, outcome: Outcome) -> bool {
        self.change(target, |conversation| {
            let taken = |p: &Posted| p.due.is_some() && p.operation.operation_id == operation_id;
            let Some(index) = conversation.operations.iter().position(taken) else { return false };
            for presence in &mut conversation.presence {
                presence.until = presence.until.map(|_| self.linger());
            }
            conversation.operations.remove(index).answer.send(outcome).is_ok()
        })
    }
}
