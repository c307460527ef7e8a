//! The real OpenCode 2, on the scripted model. As with [version 1](crate::opencode), each test has
//! a folder with a model and permissions of its own.

mod server;

use std::{fs, sync::Arc};

use anyhow::{Context, Result, ensure};
use reqwest::Method;
use serde_json::{Value, json};
pub use server::{Home, Kind, Server, program};

use crate::{
    PATIENCE, Stack,
    model::{Model, Reply},
    opencode::{CONTEXT_TOKENS, Project},
    wait_for,
};

/// A project on a server, and the calls of a person who works there.
pub struct OpenCode2 {
    pub server: Arc<Server>,
    pub project: Project,
}

impl OpenCode2 {
    /// A new project on the shared service.
    pub async fn start() -> Result<Self> {
        Self::on(Server::shared().await?).await
    }

    /// The shell command `touch guarded` needs a person's permission in the project.
    pub async fn on(server: Arc<Server>) -> Result<Self> {
        let project = Project::new().await?;
        let model = |input: &[&str]| {
            json!({
                "capabilities": {"tools": true, "input": input, "output": ["text"]},
                "limit": {"context": CONTEXT_TOKENS, "output": 4096},
            })
        };
        let config = json!({
            "permissions": [{"action": "shell", "resource": "touch guarded*", "effect": "ask"}],
            "providers": {"scripted": {
                "package": "aisdk:@ai-sdk/openai-compatible",
                "settings": {"baseURL": project.model.url(), "apiKey": "none"},
                "models": {"m": model(&["text", "image"]), "other": model(&["text"])},
            }},
        });
        fs::write(project.file("opencode.json"), config.to_string())?;
        Ok(Self { server, project })
    }

    pub fn model(&self) -> &Model {
        &self.project.model
    }

    /// A Relay installation of the server's user. Nothing of it is started.
    pub fn stack(&self) -> Result<Stack> {
        let mut stack = Stack::new()?;
        self.server.attach(&mut stack).map(|()| stack)
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        self.call(Method::GET, path, None).await.map(|mut answer| answer["data"].take())
    }

    pub async fn post(&self, path: &str, body: Value) -> Result<Value> {
        self.call(Method::POST, path, Some(body)).await.map(|mut answer| answer["data"].take())
    }

    pub async fn call(&self, method: Method, path: &str, body: Option<Value>) -> Result<Value> {
        let mut request = self.server.request(method, path).timeout(PATIENCE);
        if let Some(body) = body {
            request = request.json(&body);
        }
        let answer = request.send().await?;
        let (status, body) = (answer.status(), answer.text().await?);
        ensure!(status.is_success(), "{path}: {status}: {body}");
        Ok(serde_json::from_str(&body).unwrap_or_default())
    }

    pub async fn session(&self) -> Result<String> {
        self.session_with(json!({})).await
    }

    /// An empty session. It gets a title, which OpenCode would otherwise ask the model for.
    pub async fn session_with(&self, mut body: Value) -> Result<String> {
        body["title"] = "Parser review".into();
        body["location"] = json!({"directory": self.project.dir()});
        let session = self.post("/session", body).await?;
        session["id"].as_str().map(String::from).context("the session has no id")
    }

    /// Starts a turn, or steers the running one, as Enter does.
    pub async fn say(&self, session: &str, text: &str) -> Result<()> {
        self.post(&format!("/session/{session}/prompt"), json!({"text": text})).await.map(drop)
    }

    /// Runs a whole turn.
    pub async fn turn(&self, session: &str, text: &str) -> Result<()> {
        self.say(session, text).await?;
        self.idle(session).await
    }

    /// Waits until the session is not running.
    pub async fn idle(&self, session: &str) -> Result<()> {
        self.post(&format!("/experimental/session/{session}/wait"), json!({})).await.map(drop)
    }

    pub async fn interrupt(&self, session: &str) -> Result<()> {
        self.post(&format!("/session/{session}/interrupt"), json!({})).await?;
        self.idle(session).await
    }

    /// The whole history, oldest first.
    pub async fn rows(&self, session: &str) -> Result<Vec<Value>> {
        let (mut rows, mut query) = (Vec::new(), "order=asc".to_owned());
        loop {
            let path = format!("/session/{session}/message?limit=200&{query}");
            let page = self.call(Method::GET, &path, None).await?;
            rows.extend_from_slice(page["data"].as_array().context("no history")?);
            let Some(next) = page["cursor"]["next"].as_str() else { return Ok(rows) };
            query = format!("cursor={next}");
        }
    }

    /// The text of each prompt in the history, oldest first.
    pub async fn prompts(&self, session: &str) -> Result<Vec<String>> {
        let prompts = self.rows(session).await?.into_iter().filter(|row| row["type"] == "user");
        Ok(prompts.filter_map(|prompt| prompt["text"].as_str().map(String::from)).collect())
    }

    /// What is stored and has not been given to the model.
    pub async fn inbox(&self, session: &str) -> Result<Vec<Value>> {
        Ok(serde_json::from_value(self.get(&format!("/session/{session}/inbox")).await?)?)
    }

    /// Waits for a request for permission, and gives it this reply.
    pub async fn answer(&self, session: &str, reply: Value) -> Result<()> {
        let path = format!("/session/{session}/permission");
        let first = async || Ok(self.get(&path).await?[0]["id"].as_str().map(String::from));
        let id = wait_for("a request for permission", first).await?;
        self.post(&format!("{path}/{id}/reply"), reply).await.map(drop)
    }
}

impl Reply {
    /// Has OpenCode 2 run a shell command.
    pub fn opencode_shell(self, command: &str) -> Self {
        self.tool("shell", json!({"command": command}))
    }
}
