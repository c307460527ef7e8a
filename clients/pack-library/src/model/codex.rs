//! One `codex exec` in an empty folder, with every tool that could read more than the pack off.

use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use serde::Deserialize;
use tokio::process::Command;

use super::{ModelSettings, unavailable};
use crate::Result;
use crate::error::ensure;
use crate::text::abridge;

const FEATURES_OFF: &[&str] = &[
    "apps",
    "browser_use",
    "computer_use",
    "hooks",
    "image_generation",
    "memories",
    "multi_agent",
    "plugins",
    "shell_tool",
    "unified_exec",
    "view_image",
];

pub struct Codex {
    program: PathBuf,
    model: Option<String>,
}

#[derive(Deserialize)]
struct McpServer {
    name: String,
}

impl Codex {
    pub fn new(set: &ModelSettings) -> Self {
        Self { program: set.codex_program.or("codex"), model: set.model_name.clone() }
    }

    pub async fn ask(&self, prompt: &str) -> Result<String> {
        let folder = tempfile::tempdir()?;
        let mut input = tempfile::tempfile()?;
        input.write_all(prompt.as_bytes())?;
        input.rewind()?;

        let mut exec = self.command(folder.path());
        for server in self.mcp_servers(folder.path()).await? {
            exec.args(["-c", &format!("mcp_servers.{}.enabled=false", server.name)]);
        }
        exec.args(["exec", "--ephemeral", "--skip-git-repo-check", "--sandbox", "read-only"]);
        exec.args(self.model.iter().map(|model| format!("--model={model}")));
        exec.args(["--color", "never", "--output-last-message", "answer", "-"]).stdin(input);
        self.run(&mut exec).await?;
        Ok(std::fs::read_to_string(folder.path().join("answer")).unwrap_or_default())
    }

    /// Overrides are merged into the user's configuration, so servers go off only one by one.
    async fn mcp_servers(&self, folder: &Path) -> Result<Vec<McpServer>> {
        let listed = self.run(self.command(folder).args(["mcp", "list", "--json"])).await?;
        serde_json::from_slice(&listed)
            .map_err(|_| unavailable("Codex did not list its MCP servers, so it was not asked"))
    }

    fn command(&self, folder: &Path) -> Command {
        let mut command = Command::new(&self.program);
        command.current_dir(folder).stdin(Stdio::null()).kill_on_drop(true);
        for feature in FEATURES_OFF {
            command.args(["-c", &format!("features.{feature}=false")]);
        }
        command.args(["-c", "web_search=\"disabled\"", "-c", "project_doc_max_bytes=0"]);
        command
    }

    async fn run(&self, command: &mut Command) -> Result<Vec<u8>> {
        let output = command.output().await.map_err(|cause| {
            unavailable(format!("cannot run {:?} (RELAY_CODEX_PROGRAM): {cause}", self.program))
        })?;
        let log = String::from_utf8_lossy(&output.stderr);
        let last_words = abridge(log.trim_end().lines().last().unwrap_or_default(), 300);
        ensure!(output.status.success(), ModelUnavailable, "Codex failed: {last_words}");
        Ok(output.stdout)
    }
}
