//! One observation: a thread's status and last turns, read until they agree with its events.

use std::time::Duration;

use relay_proto::carrier::{
    Activity, Mode, Observation, Obstacle, ObstacleCode, Turn, TurnEnd, Witness,
    observe_request::Window,
};
use tokio::time::sleep;

use super::{
    KIND,
    audit::audit,
    error::archived,
    history::{self, Tail},
    hold::Hold,
    server::{Kind, Server},
    turn::translate,
    watch::{Heard, Watch},
    wire::{Status, Thread},
};
use crate::{boundary::keep_after, version::CODEX};

/// The pauses between reads that have not settled.
const PAUSES: [Duration; 4] = [ms(2), ms(10), ms(50), ms(200)];

/// A turn looks crashed for an instant as it starts and as it ends, so it must do so this long.
const TIME_TO_CONFIRM_A_CRASH: Duration = ms(200);

/// A daemon that has just started may yet go on with a turn that its restart cut off.
const TIME_FOR_A_DAEMON_TO_CONTINUE: Duration = Duration::from_secs(5);

const UNSAVED: &str = "Codex reports the thread as idle, but has not saved how its last turn ended. \
                       Its disk may be full";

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

/// Why the history of an idle thread lacks the end of its last turn.
#[derive(Clone, Copy, PartialEq)]
enum Gap {
    Crash,
    /// The turn ended, and Codex could not write that down.
    Unsaved,
}

/// `early` is from [`take_and_read`], and spares the first read if it still holds.
pub async fn observe(
    server: &Server,
    id: &str,
    window: &Window,
    events: Events<'_>,
    early: Option<Snapshot>,
) -> Result<Observation, Obstacle> {
    let (snapshot, gap) = settle(server, id, window, events, early).await?;
    let mut observation = snapshot.describe(server, window, events, gap);
    audit(&server.connection, &snapshot.thread, &mut observation.turns).await;
    Ok(observation)
}

/// Reads where the thread ends and whether it is idle, with nothing slow after the read.
pub async fn glance(
    server: &Server,
    id: &str,
    events: Events<'_>,
) -> Result<Observation, Obstacle> {
    let window = Window::LastTurns(1);
    let (snapshot, gap) = settle(server, id, &window, events, None).await?;
    Ok(snapshot.describe(server, &window, events, gap))
}

/// Reads until the history agrees with the events and the status, or it is clear why it does not.
async fn settle(
    server: &Server,
    id: &str,
    window: &Window,
    events: Events<'_>,
    early: Option<Snapshot>,
) -> Result<(Snapshot, Option<Gap>), Obstacle> {
    let read = || Snapshot::read(server, id, window, events.watch());
    let Events::All(watch) = events else { return Ok((read().await?, None)) };
    let mut snapshot = match early {
        Some(early) if watch.is_unchanged_since(&early.heard) => early,
        _ => read().await?,
    };
    for pause in PAUSES {
        if !snapshot.trails_events() {
            break;
        }
        sleep(pause).await;
        snapshot = read().await?;
    }
    if !snapshot.has_gap() {
        return Ok((snapshot, None));
    }

    let heard = snapshot.heard;
    let patience = match server.kind {
        Kind::Daemon => TIME_FOR_A_DAEMON_TO_CONTINUE.saturating_sub(server.connection.age()),
        Kind::Configured | Kind::Private => Duration::ZERO,
    };
    watch.wait(&watch.cursor(&heard), patience.max(TIME_TO_CONFIRM_A_CRASH)).await;
    let saved = watch.is_unchanged_since(&heard) && history::save(&server.connection, id).await?;
    let snapshot = read().await?;
    let lasts = snapshot.has_gap() && watch.is_unchanged_since(&heard);
    let gap = if saved && snapshot.looks_crashed() { Gap::Crash } else { Gap::Unsaved };
    Ok((snapshot, lasts.then_some(gap)))
}

impl<'a> Events<'a> {
    fn watch(self) -> Option<&'a Watch> {
        match self {
            Self::None => None,
            Self::StatusOnly(watch) | Self::All(watch) => Some(watch),
        }
    }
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

    fn has_gap(&self) -> bool {
        self.thread.status == Status::Idle && (self.last_is_open() || self.trails_events())
    }

    fn looks_crashed(&self) -> bool {
        self.thread.status == Status::Idle
            && self.last_is_open()
            && self.heard.running.is_none()
            && !self.trails_events()
    }

    fn describe(
        &self,
        server: &Server,
        window: &Window,
        events: Events<'_>,
        gap: Option<Gap>,
    ) -> Observation {
        let crashed = gap == Some(Gap::Crash);
        let (subscribed, settled) = match events {
            Events::None => (false, false),
            Events::StatusOnly(_) => (false, self.thread.status == Status::Idle),
            Events::All(_) => (true, !self.trails_events() && self.has_gap() == crashed),
        };
        let mut turns = self.turns(subscribed, crashed);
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
            mode_evidence: format!("a Codex thread, read through {}", server.describe()),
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
            host_warning: CODEX.warning(&server.connection.version),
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
            Status::Idle if !self.heard.commands.is_empty() => Activity::Generating,
            Status::Idle => Activity::Idle,
            // Without the lock, a crashed turn reads exactly like one live in another process.
            Status::NotLoaded if self.last_is_open() => Activity::Unspecified,
            Status::NotLoaded => Activity::Idle,
            Status::Unknown => Activity::Unspecified,
        }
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
