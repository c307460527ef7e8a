//! The real `codex app-server`, in a scratch home with no account, on the scripted model.

mod client;
mod rollout;
mod server;
mod tap;
mod terminal;

use std::{
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
};

use anyhow::Result;
pub use client::Client;
use serde_json::json;
pub use server::{Listen, Server};
pub use tap::Tap;
use tempfile::TempDir;
pub use terminal::Terminal;
use tokio::process::Command;

use crate::{
    Stack,
    model::{Model, Reply},
    tool,
};

/// A server and a client of it that stands for the thread's owner.
pub struct Codex {
    pub client: Client,
    pub server: Server,
    pub model: Arc<Model>,
    pub home: Home,
}

impl Codex {
    pub async fn start() -> Result<Self> {
        Self::start_with(Listen::Unix, &[]).await
    }

    /// `config` holds `key=value` overrides of Codex's configuration.
    pub async fn start_with(listen: Listen, config: &[&str]) -> Result<Self> {
        let home = Home::new().await?;
        let server = Server::start(&home, listen, config).await?;
        Ok(Self { client: server.client().await?, server, model: home.model.clone(), home })
    }

    /// A Relay installation that is set to use this server. Nothing of it is started.
    pub fn stack(&self) -> Result<Stack> {
        let mut stack = Stack::new()?;
        stack.env("RELAY_CODEX_URL", &self.server.url);
        Ok(stack)
    }

    /// Kills the server if it is running, and starts it again at the same address.
    pub async fn restart(&mut self) -> Result<()> {
        self.server.restart().await?;
        self.client = self.server.client().await?;
        Ok(())
    }
}

/// A `CODEX_HOME` and the model that it is set up for.
#[derive(Clone)]
pub struct Home {
    pub model: Arc<Model>,
    dir: Arc<TempDir>,
    program: PathBuf,
}

impl Home {
    /// For the newest pinned Codex, or the tool that `TEST_CODEX` names, such as `codex-oldest`.
    pub async fn new() -> Result<Self> {
        let name = std::env::var("TEST_CODEX").unwrap_or_else(|_| "codex".into());
        let program = tool(&name)?.canonicalize()?;
        let model = Arc::new(Model::start().await?);
        let home = Self { dir: Arc::new(TempDir::new()?), program, model };
        fs::create_dir(home.path())?;
        fs::create_dir(home.workspace())?;
        let config = relay_demo::CODEX_CONFIG.replace("MODEL_URL", home.model.url());
        fs::write(home.path().join("config.toml"), config)?;
        Ok(home)
    }

    pub fn path(&self) -> PathBuf {
        self.dir.path().join(".codex")
    }

    /// The folder that threads work in.
    pub fn workspace(&self) -> PathBuf {
        self.dir.path().join("work")
    }

    pub fn program(&self) -> &Path {
        &self.program
    }

    /// What keeps a Codex inside this home.
    pub fn variables(&self) -> [(&'static str, OsString); 2] {
        [("HOME", self.dir.path().into()), ("CODEX_HOME", self.path().into())]
    }

    /// `codex`, with nothing from our own environment but the PATH.
    pub fn command(&self) -> Command {
        self.other_command(&self.program)
    }

    fn other_command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.variables());
        command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.current_dir(self.workspace()).stdin(Stdio::null()).kill_on_drop(true);
        command
    }
}

impl Reply {
    /// Has Codex run a shell command.
    pub fn run(self, command: &str) -> Self {
        self.tool("exec_command", json!({"cmd": command, "login": false, "yield_time_ms": 30_000}))
    }

    /// Puts a question to the person without waiting for the answer. Not every model may.
    pub fn ask_aside(self, question: &str) -> Self {
        self.tool("request_user_input_async", json!({"questions": [{"title": question}]}))
    }

    /// Has Codex ask a person for leave to run a command, in a thread whose policy is `on-request`.
    pub fn ask_approval(self) -> Self {
        let call = json!({"cmd": "true", "sandbox_permissions": "require_escalated", "justification": "?"});
        self.tool("exec_command", call)
    }
}
