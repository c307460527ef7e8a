//! Live text: the reply as the held tab draws it.
//!
//! It reads through the tab that the lane has attached and attaches none itself, so it cannot outlast
//! a release. What it reads never enters the session's transcript.

use std::{collections::HashMap, sync::Arc, time::Duration};

use relay_carrier::Live;
use tokio::time::{Instant, sleep};

use crate::{
    chatgpt::page::{LiveKind, LivePart, Stamped},
    session::Session,
};

/// The least pause between two reads of a page that keeps changing.
const LEAST_PAUSE: Duration = Duration::from_millis(40);
/// The pause while no tab is held, or it cannot be read.
const RETRY: Duration = Duration::from_millis(500);
/// How long a still page is waited on, before the session is asked whether it has another tab.
const LONGEST_WAIT: Duration = Duration::from_secs(5);

pub(crate) struct Follower {
    message_id: String,
    live: Arc<Live>,
    /// Each part's text, as `live` has it.
    written: HashMap<String, String>,
}

impl Follower {
    pub fn new(message_id: String, live: Arc<Live>) -> Self {
        Self { message_id, live, written: HashMap::new() }
    }

    /// Runs until dropped. `held` gives the conversation's session while an exchange holds it.
    pub async fn run(mut self, held: impl Fn() -> Option<Arc<Session>>) {
        loop {
            self.live.watched().await;
            let pause = match held() {
                Some(session) => {
                    session.ended.run_until_cancelled(self.read(&session)).await.flatten()
                }
                None => None,
            };
            sleep(pause.unwrap_or(RETRY)).await;
        }
    }

    /// Reads once, and waits for the page to change. Returns what is left of the pause after a read.
    async fn read(&mut self, session: &Session) -> Option<Duration> {
        let page = session.page().await?;
        let began = Instant::now();
        let Stamped { revision, value: parts } = page.live(&self.message_id).await.ok()?;
        parts.into_iter().for_each(|part| self.write(part));
        // A large page gets more time to itself.
        let next = Instant::now() + LEAST_PAUSE.max(began.elapsed());
        page.changed(revision, LONGEST_WAIT).await;
        Some(next.saturating_duration_since(Instant::now()))
    }

    fn write(&mut self, LivePart { id, kind, text }: LivePart) {
        // The page script holds back an end that may still change, so a text can seem to shrink.
        if self.written.get(&id).is_some_and(|written| written.starts_with(&text)) {
            return;
        }
        match kind {
            LiveKind::Tool => self.live.tool(&id, &text),
            LiveKind::Answer => self.live.set(&id, &text),
            LiveKind::Commentary => {
                self.live.mark_commentary(&id);
                self.live.set(&id, &text);
            }
        }
        self.written.insert(id, text);
    }
}
