//! The OpenCode host by itself: what it does and reports in each state that a session can be in.

mod answers;
mod compaction;
mod endings;
mod sending;
mod waiting;

use anyhow::{Context, Result, ensure};
use relay_carrier::{Action, Host, Placement};
use relay_carrier_native::NativeHost;
use relay_proto::{
    carrier::{observe_request::Window, *},
    time::span,
};
use relay_service::{Home, Settings};
use relay_tests::{
    PATIENCE,
    gate::Gate,
    model::Reply,
    opencode::{OpenCode, Server},
};
use serde_json::{Value, json};
use tokio::time::timeout;

/// The host, pointed at one session.
struct Probe {
    host: NativeHost,
    opencode: OpenCode,
    session: String,
}

fn host(server: &Server, password: &str) -> Result<NativeHost> {
    let settings = Settings::new(Home::at("unused with an address"));
    let settings = settings.with("opencode_url", &server.url).with("opencode_password", password);
    Ok(NativeHost::new(&settings)?)
}

impl Probe {
    async fn start() -> Result<Self> {
        Self::on(OpenCode::start().await?, json!({})).await
    }

    async fn on(opencode: OpenCode, session: Value) -> Result<Self> {
        let host = host(&opencode.server, &opencode.server.password)?;
        Ok(Self { host, session: opencode.session_with(session).await?, opencode })
    }

    /// Queues the model's next replies.
    fn script(&self, replies: impl IntoIterator<Item = Reply>) {
        replies.into_iter().for_each(|reply| self.opencode.model().next(reply));
    }

    async fn observe(&self, window: Window, cursor: &str) -> Observation {
        let request = ObserveRequest {
            target: format!("opencode:{}", self.session),
            window: Some(window),
            hold: true,
            cursor: cursor.into(),
            wait: Some(span(PATIENCE * 2)),
            ..ObserveRequest::default()
        };
        self.host.observe(request).await
    }

    async fn peek(&self) -> Observation {
        self.observe(Window::LastTurns(1), "").await
    }

    fn action(&self, text: &str, placement: Placement) -> Action {
        let attempt_id = uuid::Uuid::new_v4().simple().to_string();
        Action {
            attachments: Vec::new(),
            env_file: None,
            options: Default::default(),
            target: format!("opencode:{}", self.session),
            attempt_id,
            text: text.into(),
            placement,
        }
    }

    /// An attempt that fits the session as it now stands.
    async fn message(&self, text: &str) -> Action {
        let last = self.peek().await.turns.into_iter().flat_map(|turn| turn.messages).next_back();
        self.action(text, Placement::After(last.map(|message| message.id)))
    }

    async fn submit(&self, action: &Action) -> Result<()> {
        let fate = self.host.submit(action.clone()).await;
        ensure!(fate.outcome() == Outcome::Acknowledged, "{fate:?}");
        Ok(())
    }

    /// Why `action` is not accepted, if it is not.
    async fn refusal(&self, action: Action) -> Option<ObstacleCode> {
        let fate = self.host.submit(action).await;
        fate.obstacle
            .as_ref()
            .filter(|_| fate.outcome() == Outcome::NotAccepted)
            .map(Obstacle::code)
    }

    async fn send(&self, text: &str) -> Result<Action> {
        let action = self.message(text).await;
        self.submit(&action).await.map(|()| action)
    }

    /// Sends `text`, and holds the model in the middle of its answer until the gate is opened.
    async fn occupy(&self, text: &str) -> Result<(Action, Gate)> {
        let gate = Gate::new();
        self.script([Reply::new().stream("First").wait(&gate).answer(" answer.")]);
        let sent = self.send(text).await?;
        gate.reached().await.map(|()| (sent, gate))
    }

    /// Follows what comes after `sent`'s boundary as the coordinator does, by cursors.
    async fn until(&self, sent: &Action, done: fn(&Observation) -> bool) -> Result<Observation> {
        let Placement::After(boundary) = sent.placement.clone() else { anyhow::bail!("a steer") };
        let window = Window::After(Boundary { message_id: boundary.unwrap_or_default() });
        let mut seen = Observation::default();
        let follow = async {
            while !done(&seen) {
                seen = self.observe(window.clone(), &seen.cursor).await;
            }
        };
        timeout(PATIENCE, follow).await.with_context(|| format!("stuck at {seen:?}"))?;
        Ok(seen)
    }

    /// `sent`'s turn, from the very first read that calls it over.
    async fn finish(&self, sent: &Action) -> Result<Turn> {
        fn is_over(turn: &Turn) -> bool {
            !turn.holds_boundary && turn.end() != TurnEnd::Unspecified
        }
        let seen = self.until(sent, |seen| seen.turns.iter().any(is_over)).await?;
        seen.turns.into_iter().find(is_over).context("no turn")
    }

    async fn exchange(&self, text: &str) -> Result<Turn> {
        self.finish(&self.send(text).await?).await
    }
}

/// The prompts and answers that count: no commentary, and nothing that OpenCode wrote itself.
fn dialogue(turn: &Turn) -> Vec<&str> {
    let counted = turn.messages.iter().filter(|message| !message.commentary && !message.synthetic);
    counted.map(|message| message.text.as_str()).collect()
}
