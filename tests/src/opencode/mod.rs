//! The real `opencode serve`, on the scripted model.
//!
//! OpenCode reads its configuration folder by folder, so tests that share a server still each have
//! a model and permissions of their own.

mod server;

use std::{fs, path::PathBuf, sync::Arc};

use anyhow::{Context, Result};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
pub(crate) use server::sweep_at_exit;
pub use server::{Home, Server, http, program};
use tempfile::TempDir;

use crate::{
    PATIENCE, Stack,
    model::{Model, Reply},
    wait_for,
};

/// The model's context. A request of this many tokens makes OpenCode compact the session.
pub const CONTEXT_TOKENS: u64 = 1_000_000;

/// A folder to work in, and the model that answers there.
pub struct Project {
    pub model: Model,
    folder: TempDir,
}

impl Project {
    /// The shell command `touch guarded` needs a person's permission here.
    pub async fn new() -> Result<Self> {
        Self::with_provider("@ai-sdk/openai-compatible").await
    }

    /// `package` is one of the provider packages that OpenCode bundles.
    pub async fn with_provider(package: &str) -> Result<Self> {
        let project = Self { model: Model::start().await?, folder: TempDir::new()? };
        let model =
            json!({"tool_call": true, "limit": {"context": CONTEXT_TOKENS, "output": 4096}});
        let mut seeing = model.clone();
        seeing["modalities"] = json!({"input": ["text", "image"], "output": ["text"]});
        let config = json!({
            "permission": {"bash": {"*": "allow", "touch guarded*": "ask"}},
            "provider": {"scripted": {
                "npm": package,
                "options": {"baseURL": project.model.url(), "apiKey": "none"},
                "models": {"m": seeing, "other": model},
            }},
        });
        fs::write(project.file("opencode.json"), config.to_string())?;
        Ok(project)
    }

    pub fn dir(&self) -> &str {
        self.folder.path().to_str().unwrap_or_default()
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }
}

/// A project on a server, and the calls of a person who works there.
pub struct OpenCode {
    pub server: Arc<Server>,
    pub project: Project,
}

impl OpenCode {
    /// A new project on the shared server.
    pub async fn start() -> Result<Self> {
        Ok(Self { server: Server::shared().await?, project: Project::new().await? })
    }

    pub fn model(&self) -> &Model {
        &self.project.model
    }

    /// A Relay installation that is set to use this server. Nothing of it is started.
    pub fn stack(&self) -> Result<Stack> {
        let mut stack = Stack::new()?;
        self.server.attach(&mut stack);
        Ok(stack)
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        self.call(self.server.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Result<Value> {
        self.call(self.server.request(Method::POST, path).json(&body)).await
    }

    /// Makes a request within the project's folder.
    pub async fn call(&self, request: RequestBuilder) -> Result<Value> {
        let request = request.query(&[("directory", self.project.dir())]).timeout(PATIENCE);
        let body = request.send().await?.error_for_status()?.bytes().await?;
        Ok(serde_json::from_slice(&body).unwrap_or_default())
    }

    pub async fn session(&self) -> Result<String> {
        self.session_with(json!({})).await
    }

    /// An empty session. It gets a title, which OpenCode would otherwise ask the model for.
    pub async fn session_with(&self, mut body: Value) -> Result<String> {
        body["title"] = "test".into();
        let session = self.post("/session", body).await?;
        session["id"].as_str().map(String::from).context("the session has no id")
    }

    /// Starts a turn, or joins the running one.
    pub async fn say(&self, session: &str, text: &str) -> Result<()> {
        self.post(&format!("/session/{session}/prompt_async"), prompt(text)).await.map(drop)
    }

    /// Runs a whole turn.
    pub async fn turn(&self, session: &str, text: &str) -> Result<()> {
        self.post(&format!("/session/{session}/message"), prompt(text)).await.map(drop)
    }

    /// The text of each stored prompt, oldest first.
    pub async fn prompts(&self, session: &str) -> Result<Vec<String>> {
        let history = self.get(&format!("/session/{session}/message")).await?;
        let messages = history.as_array().context("no history")?.iter();
        let prompts = messages.filter(|message| message["info"]["role"] == "user");
        let parts = prompts.filter_map(|prompt| prompt["parts"].as_array()).flatten();
        Ok(parts.filter_map(|part| part["text"].as_str()).map(String::from).collect())
    }

    /// Waits until nothing is running in the project.
    pub async fn idle(&self) -> Result<()> {
        let is_idle = async || Ok((self.get("/session/status").await? == json!({})).then_some(()));
        wait_for("OpenCode to be idle", is_idle).await
    }

    /// Waits for a request for permission, and answers it with `once` or `reject`.
    pub async fn answer(&self, reply: &str) -> Result<()> {
        let first = async || Ok(self.get("/permission").await?[0]["id"].as_str().map(String::from));
        let id = wait_for("a request for permission", first).await?;
        self.post(&format!("/permission/{id}/reply"), json!({"reply": reply})).await.map(drop)
    }
}

fn prompt(text: &str) -> Value {
    json!({"parts": [{"type": "text", "text": text}]})
}

impl Reply {
    /// Has OpenCode run a shell command.
    pub fn bash(self, command: &str) -> Self {
        self.tool("bash", json!({"command": command, "description": "scripted"}))
    }

    /// Begins a tool call whose arguments never end.
    pub fn unfinished_call(self) -> Self {
        self.tool("bash", Value::Null)
    }
}
