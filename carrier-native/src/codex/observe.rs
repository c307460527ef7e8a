//! One observation: a thread's status and last turns, read until they agree with its events.

use std::time::Duration;

use relay_proto::carrier::{
    Activity, Mode, Observation, Obstacle, ObstacleCode, Role, ToolUse, Turn, TurnEnd, Witness,
    observe_request::Window,
};
use tokio::time::sleep;

use super::{
    KIND,
    error::archived,
    history::{self, Tail},
    hold::Hold,
    rollout::Rollout,
    server::Server,
    turn::translate,
    watch::{Heard, Rest, Watch},
    wire::{Status, Thread},
};
use crate::boundary::{keep_after, last_message};

/// The pauses between reads that have not settled.
const PAUSES: [Duration; 4] = [ms(2), ms(10), ms(50), ms(200)];

/// A turn looks crashed for an instant as it starts and as it ends, so it must do so this long.
const TIME_TO_CONFIRM_A_CRASH: Duration = ms(200);

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// What a read can learn from events.
#[derive(Clone, Copy)]
pub enum Events<'a> {
    None,
    /// The thread has no turn yet.
    StatusOnly(&'a Watch),
    All(&'a Watch),
}

pub struct Snapshot {
    /// What had been heard before the read began.
    heard: Heard,
    thread: Thread,
    tail: Tail,
}

/// `early` is from [`take_and_read`], and spares the first read if it still holds.
pub async fn observe(
    server: &Server,
    id: &str,
    window: &Window,
    events: Events<'_>,
    early: Option<Snapshot>,
) -> Result<Observation, Obstacle> {
    let watch = match events {
        Events::None => None,
        Events::StatusOnly(watch) | Events::All(watch) => Some(watch),
    };
    let read = || Snapshot::read(server, id, window, watch);
    let mut snapshot = match (early, events) {
        (Some(early), Events::All(watch)) if watch.is_unchanged_since(&early.heard) => early,
        _ => read().await?,
    };
    let mut crashed = false;
    if let Events::All(watch) = events {
        for pause in PAUSES {
            if !snapshot.trails_events() {
                break;
            }
            sleep(pause).await;
            snapshot = read().await?;
        }
        if snapshot.looks_crashed() {
            let cursor = watch.cursor(&snapshot.heard);
            watch.wait(&cursor, TIME_TO_CONFIRM_A_CRASH).await;
            snapshot = read().await?;
            crashed = snapshot.looks_crashed() && watch.cursor(&watch.heard()) == cursor;
        }
    }

    let settled = match events {
        Events::None => false,
        Events::StatusOnly(_) => snapshot.thread.status == Status::Idle,
        Events::All(_) => !snapshot.trails_events() && snapshot.looks_crashed() == crashed,
    };
    let subscribed = matches!(events, Events::All(_));
    let mut turns = snapshot.turns(subscribed, crashed);
    if let Some(last) = turns.last_mut().filter(|last| lacks_reply(last)) {
        last.set_tools(tool_use(server, &snapshot.thread, last).await);
    }
    let boundary_seen = match window {
        Window::LastTurns(_) => false,
        Window::After(boundary) if boundary.message_id.is_empty() => !snapshot.tail.cut_off,
        Window::After(boundary) => keep_after(&mut turns, &boundary.message_id),
    };
    let (activity, obstacle) =
        (snapshot.activity(subscribed && !crashed), obstacle(&snapshot.thread));
    if let (Events::All(watch), Window::LastTurns(_), Activity::Idle, None, true) =
        (events, window, activity, &obstacle, settled)
    {
        let last_message = last_message(&turns).map(String::from);
        let rest = Rest { last_message, file: snapshot.thread.path };
        watch.note_rest(&snapshot.heard, rest);
    }
    Ok(Observation {
        identity: format!("{KIND}:{}", snapshot.thread.id),
        mode: Mode::Agent.into(),
        mode_evidence: format!("a Codex thread, read through {}", server.describe()),
        activity: activity.into(),
        boundary_seen,
        turns,
        cut_off: snapshot.tail.cut_off,
        obstacle,
        cursor: watch.filter(|_| settled).map(|w| w.cursor(&snapshot.heard)).unwrap_or_default(),
        ..Observation::default()
    })
}

/// Takes the hold, as [`Hold::take`] does. Subscribing is the slowest call of an exchange, so the
/// end of an idle thread is read meanwhile. A turn in between would show as a change of status,
/// which Codex tells every connection.
pub async fn take_and_read(
    hold: &Hold,
    id: &str,
    window: &Window,
) -> (Result<bool, Obstacle>, Option<Snapshot>) {
    let connection = &hold.server.connection;
    let heard = hold.watch.heard();
    if hold.is_new()
        && matches!(window, Window::LastTurns(_))
        && let Ok(thread) = history::thread(connection, id).await
    {
        let known = Some((heard.unloads, thread.clone()));
        if thread.status != Status::Idle || thread.ephemeral {
            return (hold.take_knowing(known).await, None);
        }
        let (taken, tail) =
            tokio::join!(biased; hold.take_knowing(known), history::tail(connection, id, window));
        let early = tail.ok().map(|tail| Snapshot::new(heard, thread, tail));
        return (taken, early.filter(|early| !early.last_is_open()));
    }
    (hold.take().await, None)
}

impl Snapshot {
    async fn read(
        server: &Server,
        id: &str,
        window: &Window,
        watch: Option<&Watch>,
    ) -> Result<Self, Obstacle> {
        let heard = watch.map(Watch::heard).unwrap_or_default();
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

    fn new(heard: Heard, thread: Thread, mut tail: Tail) -> Self {
        if !thread.keeps_item_ids() {
            tail.number_messages();
        }
        Self { heard, thread, tail }
    }

    /// Whether the history lacks something that events had announced before it was read.
    fn trails_events(&self) -> bool {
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

    fn last_is_open(&self) -> bool {
        self.tail.turns.last().is_some_and(|turn| turn.is_open())
    }

    fn looks_crashed(&self) -> bool {
        self.thread.status == Status::Idle
            && self.last_is_open()
            && self.heard.running.is_none()
            && !self.trails_events()
    }

    /// `open_is_live`: an open turn would have been found out by now if it had crashed.
    fn activity(&self, open_is_live: bool) -> Activity {
        match &self.thread.status {
            Status::Active { active_flags } if active_flags.is_empty() => Activity::Generating,
            Status::Active { .. } => Activity::Paused,
            Status::Idle if self.last_is_open() && open_is_live => Activity::Generating,
            Status::Idle => Activity::Idle,
            // Without the lock, a crashed turn reads exactly like one live in another process.
            Status::NotLoaded if self.last_is_open() => Activity::Unspecified,
            Status::NotLoaded => Activity::Idle,
            Status::Unknown => Activity::Unspecified,
        }
    }

    fn turns(&self, subscribed: bool, last_crashed: bool) -> Vec<Turn> {
        let count = self.tail.turns.len();
        let turns = self.tail.turns.iter().enumerate().map(|(index, source)| {
            let mut turn = translate(source, &self.heard.generations);
            // A thread runs one turn at a time, so a later turn in its history buries an open one.
            if source.is_open() && (index + 1 < count || last_crashed) {
                turn.set_end(TurnEnd::Crashed);
                turn.set_witness(if subscribed { Witness::Lock } else { Witness::Host });
            }
            turn
        });
        turns.collect()
    }
}

/// Whether the turn is over without an answer, so that it may be sent again if it ran no tool.
fn lacks_reply(turn: &Turn) -> bool {
    match turn.end() {
        TurnEnd::Unspecified => false,
        TurnEnd::Completed => {
            !turn.messages.iter().any(|m| m.role() == Role::Assistant && !m.commentary)
        }
        _ => true,
    }
}

async fn tool_use(server: &Server, thread: &Thread, turn: &Turn) -> ToolUse {
    if turn.tools() == ToolUse::Some {
        return ToolUse::Some;
    }
    let Some(rollout) = Rollout::open(&server.connection, thread).await else {
        return ToolUse::Unspecified;
    };
    match rollout.called_tools(&turn.id).await {
        Some(true) => ToolUse::Some,
        Some(false) => ToolUse::None,
        None => ToolUse::Unspecified,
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
        events.iter().for_each(|(method, params)| watch.hear(method, &params.to_string()));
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
