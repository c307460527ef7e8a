//! What a session is doing, and whether each of its turns is over.

use std::time::{Duration, SystemTime};

use relay_proto::carrier::{Activity, Obstacle, ObstacleCode};

use super::{
    headless::Run,
    registry::{Process, Status},
    session::Session,
    turn::{Last, TurnLog},
    verdict::Over,
};
use crate::private::unix_millis;

/// A process says that it is idle before its last records are on the disk. Where no record marks
/// the turn's end, they are given this many milliseconds.
const TIME_TO_SETTLE: u64 = 3000;

/// How often to look while what is awaited would come with no notification.
const LOOK_EVERY: Duration = Duration::from_millis(100);

impl Session {
    /// Why no process may be sent to although the session is open.
    pub fn conflict(&self) -> Option<Obstacle> {
        let visitors = self.run.as_ref().map_or(&[][..], |run| &run.visitors);
        let visitor = self.processes.iter().find(|it| visitors.contains(&it.identity()));
        let detail = match (&self.processes[..], visitor) {
            (_, Some(Process { pid, .. })) => format!(
                "process {pid} opened the session during a headless turn, and does not know its \
                 answer; quit it and resume the session"
            ),
            ([first, second, ..], _) => format!(
                "the session is open in processes {} and {}, which forks it; quit one",
                first.pid, second.pid
            ),
            ([process], _) if !process.is_local() => format!(
                "the session is open in another container or on another machine; if it is not, \
                 delete sessions/{}.json in {}",
                process.pid,
                self.config.display()
            ),
            _ => return None,
        };
        Some(Obstacle::new(ObstacleCode::OwnedElsewhere, detail))
    }

    pub fn activity(&self) -> Activity {
        let any = |status| self.processes.iter().any(|process| process.status == status);
        // Of our own run, the lock has told.
        let is_unended = |log| self.run_of(log).is_none() && self.over(log, true).is_none();
        if any(Status::Waiting) {
            Activity::Paused
        } else if any(Status::Busy) || any(Status::Starting) || self.is_running {
            Activity::Generating
        } else if any(Status::Unknown) {
            Activity::Unspecified
        } else if self.newest().is_some_and(is_unended) || self.may_take_a_queued_message() {
            Activity::Generating
        } else {
            Activity::Idle
        }
    }

    /// A process can say that it is idle between a turn and the message that was queued behind it.
    fn may_take_a_queued_message(&self) -> bool {
        let queuing = self.newest().filter(|log| log.queued > 0);
        queuing.is_some_and(|log| self.processes.iter().any(|it| !has_settled(it, log.last_at)))
    }

    /// Whether a process says that it is in a turn, rather than merely not having written its end.
    pub fn is_working(&self) -> bool {
        self.processes.iter().any(|it| matches!(it.status, Status::Busy | Status::Waiting))
    }

    /// How long to wait for a notification before looking anyway.
    pub fn patience(&self) -> Duration {
        let is_quiet = self.processes.iter().all(|process| process.status == Status::Idle);
        let is_working = self.activity() == Activity::Generating;
        let is_run_working = self.run.as_ref().is_some_and(|run| !run.is_over);
        let is_settling = is_working && is_quiet && !is_run_working;
        let awaits_file = self.transcript.path.is_none() && (is_working || self.unseen().is_some());
        if is_settling || awaits_file { LOOK_EVERY } else { Duration::MAX }
    }

    /// The live turns, newest first. While our run works, another process's records do not count.
    pub fn branch(&self) -> impl Iterator<Item = usize> {
        let run = self.run.as_ref().filter(|run| !run.is_over && !run.visitors.is_empty());
        self.transcript.tree.branch(run.and_then(|run| self.transcript.tree.turn_of(&run.attempt)))
    }

    pub fn newest(&self) -> Option<&TurnLog> {
        self.branch().next().map(|turn| &self.transcript.turns[turn])
    }

    pub fn run_of(&self, log: &TurnLog) -> Option<&Run> {
        self.run.as_ref().filter(|run| run.attempt == log.id)
    }

    pub fn over(&self, log: &TurnLog, is_newest: bool) -> Option<Over> {
        if let Some(run) = self.run_of(log) {
            let tree = &self.transcript.tree;
            let is_on_disk = run.last_answer.as_ref().is_none_or(|it| tree.turn_of(it).is_some());
            return match run.completed {
                // With sub-agents there are several results, and only the exit shows the last.
                _ if self.is_running && is_newest && log.started_agents => None,
                Some(true) if is_on_disk && matches!(log.last, Last::Said(_)) => {
                    Some(Over::Finished)
                }
                None if self.is_running => None,
                _ if self.is_running && is_newest => None,
                Some(true) if is_on_disk => Some(Over::Finished),
                // The answer that it gave never reached the transcript.
                Some(true) => None,
                _ if is_newest => Some(Over::ProcessGone),
                _ => Some(Over::Followed),
            };
        }
        if log.is_closed {
            return Some(Over::Finished);
        }
        if !is_newest {
            return Some(Over::Followed);
        }
        let mut writers =
            self.processes.iter().filter(|it| it.started_at <= log.last_at).peekable();
        let is_marked = matches!(log.last, Last::Interrupted | Last::Error { .. });
        if writers.peek().is_none() {
            return Some(Over::ProcessGone);
        }
        let is_done =
            |it: &Process| has_settled(it, log.last_at) || is_marked && it.status != Status::Busy;
        writers.all(is_done).then_some(Over::Idle)
    }
}

/// Whether `process` has been idle for long enough, and nothing was written since `written_at`.
fn has_settled(process: &Process, written_at: u64) -> bool {
    let since = process.status_updated_at.max(written_at);
    process.status == Status::Idle
        && unix_millis(SystemTime::now()) >= since.saturating_add(TIME_TO_SETTLE)
}
