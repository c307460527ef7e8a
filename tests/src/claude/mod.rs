//! The real Claude Code, in a scratch home with a made-up key, on the scripted model.

mod records;
mod terminal;

use std::{
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
};

use anyhow::Result;
pub use records::{list, unframed};
use serde_json::{Value, json};
use tempfile::TempDir;
pub use terminal::Terminal;
use tokio::{io::AsyncWriteExt, net::UnixStream, process::Command};

use crate::{
    Run, Stack,
    model::{Model, Reply},
    tool,
};

const KEY: &str = "made-up";

/// What keeps Claude Code from dialling out, and from calling the model again by itself.
const QUIET: [(&str, &str); 5] = [
    ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
    ("DISABLE_AUTOUPDATER", "1"),
    ("DISABLE_TELEMETRY", "1"),
    ("DISABLE_ERROR_REPORTING", "1"),
    ("CLAUDE_CODE_MAX_RETRIES", "0"),
];

/// A user's home, and the model that Claude Code reaches from it.
#[derive(Clone)]
pub struct Claude {
    pub model: Arc<Model>,
    dir: Arc<TempDir>,
    program: PathBuf,
}

impl Claude {
    pub async fn new() -> Result<Self> {
        let (model, dir) = (Arc::new(Model::start().await?), Arc::new(TempDir::new()?));
        let claude = Self { model, dir, program: tool("claude")?.canonicalize()? };
        fs::create_dir(claude.config())?;
        fs::create_dir(claude.workspace())?;
        let state = json!({
            "hasCompletedOnboarding": true,
            "hasSeenAutoDefaultNudge": true,
            "customApiKeyResponses": {"approved": [KEY]},
            "projects": {claude.workspace().display().to_string(): {"hasTrustDialogAccepted": true}},
        });
        fs::write(claude.home().join(".claude.json"), state.to_string())?;
        // A headless run gets the login environment, and little of the one that Relay has.
        let exports = claude.variables().into_iter();
        let exports = exports.map(|(name, it)| format!("export {name}='{}'\n", it.display()));
        fs::write(claude.home().join(".profile"), exports.collect::<String>())?;
        claude.configure(json!({})).map(|()| claude)
    }

    /// Replaces the user's settings.
    pub fn configure(&self, mut settings: Value) -> Result<()> {
        settings["skipDangerousModePermissionPrompt"] = true.into();
        settings["promptSuggestionEnabled"] = false.into();
        // Left to itself, the terminal interface would have the model judge each command.
        if settings["permissions"]["defaultMode"].is_null() {
            settings["permissions"]["defaultMode"] = "default".into();
        }
        Ok(fs::write(self.config().join("settings.json"), settings.to_string())?)
    }

    pub fn home(&self) -> &Path {
        self.dir.path()
    }

    pub fn config(&self) -> PathBuf {
        self.home().join(".claude")
    }

    /// The folder that sessions work in.
    pub fn workspace(&self) -> PathBuf {
        self.home().join("work")
    }

    fn variables(&self) -> Vec<(&'static str, OsString)> {
        let folders = ["HOME", "XDG_RUNTIME_DIR", "TMPDIR"].map(|it| (it, self.home().into()));
        let url = self.model.url().trim_end_matches("/v1");
        let others = [("ANTHROPIC_BASE_URL", url), ("ANTHROPIC_API_KEY", KEY), ("LANG", "C.UTF-8")];
        let others = others.into_iter().chain(QUIET).map(|(name, value)| (name, value.into()));
        folders.into_iter().chain(others).collect()
    }

    /// `claude`, with nothing from our own environment.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.env_clear().envs(self.variables());
        command.envs([("PATH", "/usr/bin:/bin"), ("SHELL", "/bin/bash")]);
        command.current_dir(self.workspace()).stdin(Stdio::null()).kill_on_drop(true);
        command
    }

    /// A Relay installation of this user's. Nothing of it is started.
    pub fn stack(&self) -> Result<Stack> {
        let mut stack = Stack::new()?;
        for (name, value) in self.variables() {
            stack.env(name, value);
        }
        stack.env("RELAY_CLAUDE_PROGRAM", &self.program);
        Ok(stack)
    }

    /// The id of a new, closed session with one finished turn.
    pub async fn session(&self, flags: &[&str]) -> Result<String> {
        let id = uuid::Uuid::new_v4().to_string();
        self.print(&[flags, &["--session-id", &id]].concat(), "Hello.").await.map(|_| id)
    }

    /// Runs one turn of `claude -p`, and returns its answer.
    pub async fn print(&self, flags: &[&str], prompt: &str) -> Result<String> {
        Ok(Run::of(self.command().args(flags).args(["-p", "--", prompt])).await?.ok()?.stdout)
    }

    /// Writes to the inbox of the process that has `session` open, as another session would.
    pub async fn post(&self, session: &str, text: &str, mut fields: Value) -> Result<()> {
        (fields["type"], fields["session_id"]) = ("user".into(), session.into());
        fields["message"] = json!({"role": "user", "content": text});
        let mut stream = UnixStream::connect(self.socket(session)?).await?;
        Ok(stream.write_all(format!("{fields}\n").as_bytes()).await?)
    }
}

impl Reply {
    /// Has Claude Code run a shell command.
    pub fn claude_runs(self, command: &str) -> Self {
        self.tool("Bash", json!({"command": command}))
    }
}
