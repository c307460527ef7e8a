//! A running Relay with no setting for OpenCode, and one session that is bound as `worker`.

use anyhow::{Context, Result, ensure};
use relay_tests::{
    Stack,
    gate::Gate,
    model::{Model, Reply},
    opencode2::OpenCode2,
    wait_for,
};
use serde_json::{Value, json};

pub struct Rig {
    pub stack: Stack,
    pub opencode: OpenCode2,
    pub session: String,
}

impl Rig {
    /// On the shared service.
    pub async fn start() -> Result<Self> {
        Self::on(OpenCode2::start().await?).await
    }

    pub async fn on(opencode: OpenCode2) -> Result<Self> {
        let (mut stack, session) = (opencode.stack()?, opencode.session().await?);
        stack.env("RELAY_GRACE_PERIOD", "2s");
        // As when a command in another session has started Relay.
        stack.env("OPENCODE_SESSION_ID", "ses_of_the_starter").up().await?;
        stack.bind("worker", &format!("opencode:{session}")).await?;
        Ok(Self { stack, opencode, session })
    }

    pub fn model(&self) -> &Model {
        self.opencode.model()
    }

    pub fn script(&self, replies: impl IntoIterator<Item = Reply>) {
        replies.into_iter().for_each(|reply| self.model().next(reply));
    }

    /// A person's call on the session.
    pub async fn post(&self, route: &str, body: Value) -> Result<Value> {
        self.opencode.post(&format!("/session/{}/{route}", self.session), body).await
    }

    /// Runs a person's `!command`, whose output then waits in the inbox for the model's next step.
    pub async fn run_command(&self) -> Result<()> {
        self.post("shell", json!({"command": "true"})).await?;
        self.waiting("synthetic").await.map(drop)
    }

    /// Waits until the inbox holds something of this type.
    pub async fn waiting(&self, kind: &str) -> Result<Value> {
        wait_for("the inbox", async || {
            Ok(self.opencode.inbox(&self.session).await?.into_iter().find(|it| it["type"] == kind))
        })
        .await
    }

    pub async fn prompts(&self) -> Result<Vec<String>> {
        self.opencode.prompts(&self.session).await
    }

    /// Sends the text `id` under that id.
    pub async fn begin(&self, id: &str) -> Result<()> {
        self.stack.json(&["ask", "worker", id, "--id", id, "--no-wait"]).await.map(drop)
    }

    /// Begins, and holds the model in its first step, which then goes on as `rest` says.
    pub async fn begin_held(&self, id: &str, rest: impl FnOnce(Reply) -> Reply) -> Result<Gate> {
        let gate = Gate::new();
        self.model().on(id, rest(Reply::new().wait(&gate)));
        self.begin(id).await?;
        gate.reached().await.map(|()| gate)
    }

    pub async fn ends(&self, id: &str, reason: &str) -> Result<Value> {
        let result = self.stack.relay(&["--json", "wait", id, "--until-final"]).await?.json()?;
        ensure!(result["reason"] == reason, "{id} did not end as {reason}: {result:#}");
        Ok(result)
    }

    /// Has the model give `replies` to the text `id`, and expects that end.
    pub async fn exchange(
        &self,
        id: &str,
        replies: impl IntoIterator<Item = Reply>,
        reason: &str,
    ) -> Result<Value> {
        self.script(replies);
        self.begin(id).await?;
        self.ends(id, reason).await
    }

    /// The reply, which must be bound.
    pub async fn reply(&self, id: &str) -> Result<String> {
        Ok(text(&self.ends(id, "reply_bound").await?["remote_assistant_text"]).to_owned())
    }
}

/// What `relay doctor` says of OpenCode.
pub async fn doctor(stack: &Stack) -> Result<String> {
    let report = stack.relay(&["doctor", "--json"]).await?.json()?;
    let mut checks = report["checks"].as_array().context("no checks")?.iter();
    let check = checks.find(|check| check["name"] == "host opencode").context("no such check")?;
    Ok(format!("{}: {}", text(&check["status"]), text(&check["detail"])))
}

pub fn answers(text: &str) -> Reply {
    Reply::new().answer(text)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
