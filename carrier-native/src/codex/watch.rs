//! What a held thread's events say. They are never evidence of a message or of a turn's end: they
//! tell a waiter when to read, and a reader whether the history has caught up.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

use relay_carrier::Live;
use relay_proto::carrier::Generation;
use relay_service::lock;
use serde::Deserialize;
use serde_json::Value;
use tokio::{sync::watch, time::timeout};
use tokio_util::sync::CancellationToken;

use super::{
    item::{Body, Item},
    live,
    prompt::Prompts,
    wire::Status,
};

/// How long a change inside a running turn waits for the turn's end, so that one read covers both.
const GATHER: Duration = Duration::from_millis(200);

pub struct Watch {
    /// Sets this watch's cursors apart from those of any other, in any process.
    id: String,
    heard: watch::Sender<Heard>,
    ended: CancellationToken,
    live: Mutex<Weak<Live>>,
}

#[derive(Clone, Default)]
pub struct Heard {
    /// Rises with every event that can change an observation.
    changes: u64,
    /// How often the server has unloaded the thread, which ends a subscription.
    pub unloads: u64,
    /// The turn that has started and not ended.
    pub running: Option<String>,
    active: bool,
    /// The last turn to end.
    pub ended: Option<String>,
    /// The turn and item of the last whole message.
    pub message: Option<(String, String)>,
    /// Our steers by client id: whether any work has finished since each was sent.
    waiting_steers: HashMap<String, bool>,
    /// Whether the model is in the middle of an item.
    streaming: bool,
    /// What each mid-turn message did to the reply, by item id and by client id.
    pub generations: HashMap<String, Generation>,
    /// The commands that a person began and that still run, each with its turn, which it may outlast.
    pub commands: HashMap<String, String>,
    /// Likewise, as an earlier watch left them. One may have ended while nobody listened.
    pub earlier_commands: HashMap<String, String>,
    /// A prompt has been put to whoever else has the thread open.
    pub has_prompted: bool,
    pub prompts: Prompts,
    /// We have sent a message, and no read has followed it yet.
    sent: bool,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Event {
    status: Option<Status>,
    turn: Option<TurnId>,
    turn_id: Option<String>,
    item: Option<Item>,
}

#[derive(Deserialize)]
struct TurnId {
    id: String,
}

impl Watch {
    pub fn new(ended: CancellationToken) -> Self {
        let id = uuid::Uuid::new_v4().simple().to_string();
        Self { id, heard: watch::Sender::default(), ended, live: Mutex::default() }
    }

    /// Takes over the commands that `earlier` heard begin and not end.
    pub fn continue_from(&self, earlier: &Self) {
        let Heard { commands, earlier_commands, .. } = earlier.heard();
        self.heard.send_modify(|it| {
            it.earlier_commands.extend(commands.into_iter().chain(earlier_commands))
        });
    }

    pub fn knows_of_commands(&self) -> bool {
        let heard = self.heard.borrow();
        !heard.commands.is_empty() || !heard.earlier_commands.is_empty()
    }

    /// Passes the thread's text on, until this watch ends.
    pub async fn write_into(&self, live: &Arc<Live>) {
        *lock(&self.live) = Arc::downgrade(live);
        self.ended.cancelled().await;
    }

    pub fn hear(&self, method: &str, params: &Value) {
        if let Some(text) = lock(&self.live).upgrade() {
            live::hear(&text, method, params);
        }
        let event = Event::deserialize(params).unwrap_or_default();
        self.heard.send_if_modified(|heard| {
            let changed = heard.take_in(method, event) | heard.prompts.hear(method, params);
            heard.changes += u64::from(changed);
            changed
        });
    }

    /// Notes a request of Codex's, which is some other client's to answer.
    pub fn hear_request(&self, request: &Value, method: &str, params: &Value) {
        self.heard.send_modify(|heard| {
            heard.prompts.add(request, method, params);
            (heard.changes, heard.has_prompted) = (heard.changes + 1, true);
        });
    }

    pub fn heard(&self) -> Heard {
        self.heard.borrow().clone()
    }

    /// Stands for `heard`. Taken before a read, it makes any change during the read count as new.
    pub fn cursor(&self, heard: &Heard) -> String {
        format!("{}-{}", self.id, heard.changes)
    }

    pub fn is_unchanged_since(&self, heard: &Heard) -> bool {
        self.heard.borrow().changes == heard.changes
    }

    /// Gives a turn that we have just started a moment, so that one read covers a quick one whole.
    pub async fn gather_own_turn(&self) {
        let mut heard = self.heard.subscribe();
        timeout(GATHER, self.ended.run_until_cancelled(heard.wait_for(|it| !it.sent))).await.ok();
        self.heard.send_if_modified(|heard| std::mem::take(&mut heard.sent));
    }

    /// Returns once there is something new since `cursor`, the watch has ended, or `wait` is up.
    pub async fn wait(&self, cursor: &str, wait: Duration) {
        if !cursor.starts_with(&self.id) {
            return;
        }
        let mut heard = self.heard.subscribe();
        let change = async {
            heard.wait_for(|heard| self.cursor(heard) != cursor).await.ok();
            timeout(GATHER, heard.wait_for(|heard| !heard.active && heard.running.is_none()))
                .await
                .ok();
        };
        timeout(wait, self.ended.run_until_cancelled(change)).await.ok();
    }

    /// Ends every wait on this watch.
    pub fn end(&self) {
        self.ended.cancel();
    }

    pub fn has_ended(&self) -> bool {
        self.ended.is_cancelled()
    }

    /// To be called just before a message is sent.
    pub fn expect_turn(&self) {
        self.heard.send_modify(|heard| heard.sent = true);
    }

    /// To be called just before a steer is sent.
    pub fn expect_steer(&self, client_id: &str) {
        self.heard.send_modify(|heard| {
            heard.waiting_steers.insert(client_id.into(), false);
        });
    }
}

impl Heard {
    /// Says whether the event can change an observation.
    fn take_in(&mut self, method: &str, event: Event) -> bool {
        match method {
            "thread/status/changed" => {
                self.active = matches!(event.status, Some(Status::Active { .. }));
                if event.status == Some(Status::NotLoaded) {
                    self.unloads += 1;
                    (self.running, self.ended, self.message) = (None, None, None);
                    self.commands.clear();
                    self.earlier_commands.clear();
                }
            }
            "turn/started" => {
                self.running = event.turn.map(|turn| turn.id);
                self.earlier_commands.clear();
            }
            "turn/completed" => {
                (self.running, self.ended) = (None, event.turn.map(|turn| turn.id));
                (self.streaming, self.sent) = (false, false);
                self.waiting_steers.clear();
            }
            "thread/reverted" => (self.ended, self.message) = (None, None),
            "thread/archived" | "thread/deleted" | "thread/closed" => {}
            "item/started" => {
                let commands = self.commands.len();
                if let Some(item) = event.item {
                    self.start(event.turn_id.unwrap_or_default(), item);
                }
                return self.commands.len() != commands;
            }
            "item/completed" => {
                if let Some((turn, item)) = event.turn_id.zip(event.item) {
                    self.finish(turn, item);
                }
            }
            // Polling a running command is work that has no item of its own.
            "item/commandExecution/terminalInteraction" => {
                self.note_finished_work();
                return false;
            }
            // Codex retries a broken stream, and the item that was open never completes.
            "error" => {
                self.streaming = false;
                return false;
            }
            _ => return false,
        }
        true
    }

    /// Codex either lets the work in hand finish before it takes in a steer, or drops it.
    fn start(&mut self, turn: String, item: Item) {
        match item.body {
            Body::Output { .. } | Body::Reasoning => self.streaming = true,
            Body::PersonsCommand => drop(self.commands.insert(item.id, turn)),
            Body::Input { client_id, .. } => {
                let waited = client_id.as_ref().and_then(|id| self.waiting_steers.remove(id));
                let generation = match (std::mem::take(&mut self.streaming), waited) {
                    (true, _) | (false, Some(false)) => Generation::Restarted,
                    (false, Some(true)) => Generation::Continued,
                    (false, None) => return,
                };
                self.generations.insert(client_id.unwrap_or(item.id), generation);
            }
            _ => {}
        }
    }

    fn finish(&mut self, turn: String, item: Item) {
        if matches!(item.body, Body::Output { .. } | Body::Reasoning) {
            self.streaming = false;
        }
        if matches!(item.body, Body::PersonsCommand) {
            self.commands.remove(&item.id);
            self.earlier_commands.remove(&item.id);
        } else if !item.body.is_input() {
            self.note_finished_work();
        }
        if item.body.is_message() {
            self.message = Some((turn, item.id));
        }
    }

    fn note_finished_work(&mut self) {
        self.waiting_steers.values_mut().for_each(|waited| *waited = true);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use serde_json::json;

    use super::*;

    const LONG: Duration = Duration::from_secs(300);

    #[tokio::test]
    async fn a_change_between_read_and_wait_is_not_missed() {
        let watch = Watch::new(CancellationToken::new());
        let cursor = watch.cursor(&watch.heard());
        watch.hear("item/agentMessage/delta", &json!({"delta": "x"}));
        assert!(watch.wait(&cursor, LONG).now_or_never().is_none());

        watch.hear("turn/completed", &json!({"turn": {"id": "u"}}));
        assert!(watch.wait(&cursor, LONG).now_or_never().is_some());
    }

    #[tokio::test]
    async fn another_watchs_cursor_is_answered_at_once() {
        let [old, new] = [(); 2].map(|()| Watch::new(CancellationToken::new()));
        assert!(new.wait(&old.cursor(&old.heard()), LONG).now_or_never().is_some());
    }
}
