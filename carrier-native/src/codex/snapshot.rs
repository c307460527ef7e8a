//! One read of a thread's status and last turns, and what it shows in the carrier contract's terms.

use relay_proto::carrier::{
    Activity, Mode, Observation, Obstacle, ObstacleCode, Turn, TurnEnd, Witness,
    observe_request::Window,
};

use super::{
    KIND, TESTED,
    error::archived,
    history::{self, Tail},
    server::Server,
    turn::translate,
    watch::{Heard, Watch},
    wire::{Status, Thread},
};
use crate::boundary::keep_after;

const UNSAVED: &str = "Codex reports the thread as idle, but has not saved how its last turn ended. \
                       Its disk may be full";
const SAVED_END: &str = "the end of the turn, which Codex could not save; its disk may be full";

/// What a read can learn from events.
#[derive(Clone, Copy)]
pub enum Events<'a> {
    None,
    /// The thread has no turn yet.
    StatusOnly(&'a Watch),
    All(&'a Watch),
}

impl<'a> Events<'a> {
    pub fn watch(self) -> Option<&'a Watch> {
        match self {
            Self::None => None,
            Self::StatusOnly(watch) | Self::All(watch) => Some(watch),
        }
    }
}

/// What is read, through which server, and with the help of which events.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub server: &'a Server,
    pub id: &'a str,
    pub window: &'a Window,
    pub events: Events<'a>,
}

pub struct Snapshot {
    /// What had been heard before the read began.
    pub heard: Heard,
    pub thread: Thread,
    tail: Tail,
}

/// Why the history of an idle thread lacks the end of its last turn.
#[derive(Clone, Copy, PartialEq)]
pub enum Gap {
    Crash,
    /// The turn ended, and Codex could not write that down.
    Unsaved,
}

impl Snapshot {
    pub async fn read(View { server, id, window, events }: View<'_>) -> Result<Self, Obstacle> {
        let heard = events.watch().map(Watch::heard).unwrap_or_default();
        let connection = &server.connection;
        // The status goes last, so that it is the freshest thing known before a send.
        let (tail, thread) =
            tokio::join!(history::tail(connection, id, window), history::thread(connection, id));
        let thread = thread?;
        if thread.ephemeral {
            let why = "the thread is ephemeral, so Codex keeps no history to prove a reply by";
            return Err(Obstacle::new(ObstacleCode::Incapable, why));
        }
        Ok(Self::new(heard, thread, tail?))
    }

    pub fn new(heard: Heard, thread: Thread, mut tail: Tail) -> Self {
        if !thread.keeps_item_ids() {
            tail.number_messages();
        }
        Self { heard, thread, tail }
    }

    /// Whether the history lacks something that events had announced before it was read.
    pub fn trails_events(&self) -> bool {
        let (heard, turns) = (&self.heard, &self.tail.turns);
        let find = |id: &String| turns.iter().find(|turn| turn.id == *id);
        // A turn that is not in the window is either missing or older than it.
        let is_missing = |id: &String| turns.last().is_none_or(|last| last.id < *id);
        let lacks_end = |id| find(id).map_or(is_missing(id), |turn| turn.is_open());
        let lacks_message = |(id, item): &(String, String)| match find(id) {
            Some(turn) => self.thread.keeps_item_ids() && turn.items.iter().all(|i| i.id != *item),
            None => is_missing(id),
        };
        heard.ended.as_ref().is_some_and(lacks_end)
            || heard.message.as_ref().is_some_and(lacks_message)
    }

    pub fn last_is_open(&self) -> bool {
        self.tail.turns.last().is_some_and(|turn| turn.is_open())
    }

    pub fn has_gap(&self) -> bool {
        self.thread.status == Status::Idle && (self.last_is_open() || self.trails_events())
    }

    pub fn looks_crashed(&self) -> bool {
        self.thread.status == Status::Idle
            && self.last_is_open()
            && self.heard.running.is_none()
            && !self.trails_events()
    }

    pub fn describe(&self, view: View<'_>, gap: Option<Gap>) -> Observation {
        let View { server, window, events, .. } = view;
        let crashed = gap == Some(Gap::Crash);
        let (subscribed, settled) = match events {
            Events::None => (false, false),
            Events::StatusOnly(_) => (false, self.thread.status == Status::Idle),
            Events::All(_) => (true, !self.trails_events() && self.has_gap() == crashed),
        };
        let mut turns = self.turns(subscribed, crashed);
        if let (Some(Gap::Unsaved), Some(last)) = (gap, turns.last_mut()) {
            last.missing_proof.push(SAVED_END.into());
        }
        let boundary_seen = match window {
            Window::LastTurns(_) => false,
            Window::After(boundary) if boundary.message_id.is_empty() => !self.tail.cut_off,
            Window::After(boundary) => keep_after(&mut turns, &boundary.message_id),
        };
        let activity = self.activity(subscribed, gap);
        let unsaved =
            (gap == Some(Gap::Unsaved)).then(|| Obstacle::new(ObstacleCode::HostError, UNSAVED));
        let cursor = events.watch().filter(|_| settled).map(|watch| watch.cursor(&self.heard));
        Observation {
            identity: format!("{KIND}:{}", self.thread.id),
            mode: Mode::Agent.into(),
            mode_evidence: format!("a Codex thread, read through {}", server.kind),
            activity: activity.into(),
            boundary_seen,
            turns,
            cut_off: self.tail.cut_off,
            obstacle: obstacle(&self.thread).or(unsaved),
            cursor: cursor.unwrap_or_default(),
            pending_prompt: if activity == Activity::Paused {
                self.prompt()
            } else {
                String::new()
            },
            host_address: server.address.clone(),
            host_warning: TESTED.warning(&server.connection.version),
            title: self.thread.title().to_owned(),
            folder: self.thread.cwd.clone().unwrap_or_default(),
            ..Observation::default()
        }
    }

    fn activity(&self, subscribed: bool, gap: Option<Gap>) -> Activity {
        match &self.thread.status {
            Status::Active { .. } if self.heard.prompts.has_tool_call() => Activity::Paused,
            Status::Active { active_flags } if active_flags.is_empty() => Activity::Generating,
            Status::Active { .. } => Activity::Paused,
            Status::Idle if gap == Some(Gap::Unsaved) => Activity::Unspecified,
            // The turn is just starting or ending, or the gap would have been explained.
            Status::Idle if self.last_is_open() && subscribed && gap.is_none() => {
                Activity::Generating
            }
            // Its output would go to whichever turn runs when it ends.
            Status::Idle if self.runs_a_command() => Activity::Generating,
            Status::Idle => Activity::Idle,
            // Without the lock, a crashed turn reads exactly like one live in another process.
            Status::NotLoaded if self.last_is_open() => Activity::Unspecified,
            Status::NotLoaded => Activity::Idle,
            Status::Unknown => Activity::Unspecified,
        }
    }

    /// A command that has ended stands in the history of the turn in which it began.
    fn runs_a_command(&self) -> bool {
        let is_unfiled = |(item, turn): (&String, &String)| {
            let last = self.tail.turns.last().filter(|last| last.id == *turn);
            last.is_some_and(|last| last.items.iter().all(|it| it.id != *item))
        };
        !self.heard.commands.is_empty() || self.heard.earlier_commands.iter().any(is_unfiled)
    }

    /// Only a subscriber is told what is being asked. Anyone else sees which kind of thing it is.
    fn prompt(&self) -> String {
        let wants_approval = matches!(&self.thread.status, Status::Active { active_flags }
            if active_flags.iter().any(|flag| flag == "waitingOnApproval"));
        let kind = if wants_approval { "an approval" } else { "an answer" };
        self.heard.prompts.text().unwrap_or_else(|| format!("Codex waits for {kind}"))
    }

    fn turns(&self, subscribed: bool, last_crashed: bool) -> Vec<Turn> {
        let count = self.tail.turns.len();
        let turns = self.tail.turns.iter().enumerate().map(|(index, source)| {
            let mut turn = translate(source, &self.heard.generations);
            // A thread runs one turn at a time, so an open turn that another follows has crashed.
            if source.is_open() && (index + 1 < count || last_crashed) {
                turn.set_end(TurnEnd::Crashed);
                turn.set_witness(if subscribed { Witness::Lock } else { Witness::Host });
            }
            turn
        });
        turns.collect()
    }
}

fn obstacle(thread: &Thread) -> Option<Obstacle> {
    if thread.can_accept_direct_input == Some(false) {
        let why = "this thread takes input only from the agent that spawned it; bind that one";
        return Some(Obstacle::new(ObstacleCode::Denied, why));
    }
    thread.is_archived().then(archived)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn snapshot(events: &[(&str, serde_json::Value)], turns: serde_json::Value) -> Snapshot {
        let watch = Watch::new(tokio_util::sync::CancellationToken::new());
        events.iter().for_each(|(method, params)| watch.hear(method, params));
        let thread = json!({"id": "t", "status": {"type": "idle"}, "historyMode": "paginated"});
        Snapshot {
            heard: watch.heard(),
            thread: serde_json::from_value(thread).unwrap(),
            tail: Tail { turns: serde_json::from_value(turns).unwrap(), cut_off: false },
        }
    }

    #[test]
    fn a_turn_that_events_vouch_for_is_never_taken_for_crashed() {
        let open = json!([{"id": "u", "status": "interrupted", "items": []}]);
        assert!(snapshot(&[], open.clone()).looks_crashed());
        for event in ["turn/started", "turn/completed"] {
            let events = [(event, json!({"turn": {"id": "u"}}))];
            assert!(!snapshot(&events, open.clone()).looks_crashed(), "{event}");
        }
    }

    #[test]
    fn a_read_that_lacks_an_announced_message_has_not_settled() {
        let item = json!({"type": "agentMessage", "id": "a", "text": ""});
        let events = [("item/completed", json!({"turnId": "u2", "item": item}))];
        let turn = |id, items| json!([{"id": id, "status": "inProgress", "items": items}]);
        assert!(snapshot(&events, turn("u1", json!([]))).trails_events());
        assert!(snapshot(&events, turn("u2", json!([]))).trails_events());
        assert!(!snapshot(&events, turn("u2", json!([item]))).trails_events());
        assert!(!snapshot(&events, turn("u3", json!([]))).trails_events());
    }
}
