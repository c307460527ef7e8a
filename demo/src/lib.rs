//! The real Codex on a scripted model, to show Relay without an account.

mod model;
mod recording;

use std::{
    env,
    ffi::OsStr,
    fs,
    path::Path,
    process::{Output, Stdio},
};

use anyhow::{Context, Result, ensure};
pub use model::Model;
pub use recording::Recording;
use serde_json::Value;
use tempfile::TempDir;
use tokio::process::Command;

/// `MODEL_URL` in it stands for the model's address.
pub const CODEX_CONFIG: &str = include_str!("codex.toml");

/// A user's home folder, in which Codex is set up for the model. It is deleted when dropped.
pub struct ScratchHome(TempDir);

impl ScratchHome {
    pub fn new(model: &Model) -> Result<Self> {
        let folder = TempDir::new()?;
        let codex = folder.path().join(".codex");
        fs::create_dir(&codex)?;
        fs::write(codex.join("config.toml"), CODEX_CONFIG.replace("MODEL_URL", &model.url))?;
        Ok(Self(folder))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// A command that runs there, with nothing from our own environment but the PATH.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("HOME", self.0.path()).env("SHELL", "/bin/sh");
        command.envs(env::var_os("PATH").map(|path| ("PATH", path)));
        command.current_dir(self.0.path()).stdin(Stdio::null()).kill_on_drop(true);
        command
    }

    /// Says something to Codex, and returns the new thread as a target.
    pub async fn new_thread(&self) -> Result<String> {
        let mut codex = self.command("codex");
        let said =
            succeed(codex.args(["exec", "--json", "--skip-git-repo-check", "Good morning."]));
        let events = String::from_utf8(said.await?.stdout)?;
        let started: Value = serde_json::from_str(events.lines().next().unwrap_or_default())?;
        Ok(format!("codex:{}", started["thread_id"].as_str().context("Codex named no thread")?))
    }
}

/// Runs the command, and fails with its own words unless it succeeds.
pub async fn succeed(command: &mut Command) -> Result<Output> {
    let name = command.as_std().get_program().to_string_lossy().into_owned();
    let output = command.output().await.with_context(|| format!("cannot run {name}"))?;
    ensure!(output.status.success(), "{name}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(output)
}
