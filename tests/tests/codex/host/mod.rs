//! The Codex host by itself: what it reports of each state that a thread can be in.

mod loading;
mod reading;
mod schema;
mod sending;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use relay_carrier::{Action, Host, Placement};
use relay_carrier_native::NativeHost;
use relay_proto::{
    carrier::{
        Boundary, Fate, Observation, ObserveRequest, ObstacleCode, Outcome, Turn, TurnEnd,
        observe_request::Window,
    },
    time::span,
};
use relay_service::{Home, Settings};
use tokio::time::timeout;

const PATIENCE: Duration = Duration::from_secs(120);

/// The host, pointed at one thread and driven as the coordinator drives it.
struct Probe {
    host: NativeHost,
    target: String,
}

impl Probe {
    fn new(url: &str, thread: &str) -> Result<Self> {
        let settings = Settings::new(Home::at("unused with an address")).with("codex_url", url);
        Ok(Self { host: NativeHost::new(&settings)?, target: format!("codex:{thread}") })
    }

    async fn observe(&self, window: Window, hold: bool, cursor: &str) -> Observation {
        let (target, window, wait) = (self.target.clone(), Some(window), Some(span(PATIENCE * 2)));
        self.host
            .observe(ObserveRequest {
                target,
                window,
                hold,
                cursor: cursor.into(),
                wait,
                ..ObserveRequest::default()
            })
            .await
    }

    async fn peek(&self) -> Observation {
        self.observe(Window::LastTurns(1), false, "").await
    }

    async fn hold(&self) -> Observation {
        self.observe(Window::LastTurns(1), true, "").await
    }

    async fn boundary(&self) -> Option<String> {
        self.hold().await.turns.into_iter().flat_map(|turn| turn.messages).next_back().map(|m| m.id)
    }

    async fn submit(&self, text: &str, placement: Placement) -> Fate {
        let attempt_id = uuid::Uuid::new_v4().simple().to_string();
        let target = self.target.clone();
        self.host
            .submit(Action {
                target,
                attempt_id,
                text: text.into(),
                placement,
                attachments: Vec::new(),
                env_file: None,
                options: Default::default(),
            })
            .await
    }

    /// Sends at the thread's end, and returns that boundary.
    async fn send(&self, text: &str) -> Result<Option<String>> {
        let boundary = self.boundary().await;
        let fate = self.submit(text, Placement::After(boundary.clone())).await;
        ensure!(fate.outcome() == Outcome::Acknowledged, "{fate:?}");
        Ok(boundary)
    }

    /// Waits on cursors alone, so a missed event fails the test.
    async fn until(
        &self,
        boundary: &Option<String>,
        done: impl Fn(&Observation) -> bool,
    ) -> Result<Observation> {
        let mut seen = Observation::default();
        let follow = async {
            loop {
                seen = self.observe(after(boundary), true, &seen.cursor).await;
                if done(&seen) {
                    return;
                }
            }
        };
        timeout(PATIENCE, follow).await.with_context(|| format!("stuck at {seen:?}"))?;
        Ok(seen)
    }

    /// The first turn after the boundary's, once it is over.
    async fn finish(&self, boundary: &Option<String>) -> Result<Turn> {
        let ended = |turn: &Turn| !turn.holds_boundary && turn.end() != TurnEnd::Unspecified;
        let seen = self.until(boundary, |seen| seen.turns.iter().any(ended)).await?;
        seen.turns.into_iter().find(ended).context("no turn")
    }

    async fn exchange(&self, text: &str) -> Result<Turn> {
        self.finish(&self.send(text).await?).await
    }
}

fn after(boundary: &Option<String>) -> Window {
    Window::After(Boundary { message_id: boundary.clone().unwrap_or_default() })
}

fn texts(turn: &Turn) -> Vec<&str> {
    turn.messages.iter().map(|message| message.text.as_str()).collect()
}

fn obstacle(seen: &Observation) -> Option<ObstacleCode> {
    seen.obstacle.as_ref().map(|obstacle| obstacle.code())
}

/// Why nothing was accepted, if that is the fate.
fn refusal(fate: &Fate) -> Option<ObstacleCode> {
    fate.obstacle.as_ref().filter(|_| fate.outcome() == Outcome::NotAccepted).map(|o| o.code())
}
