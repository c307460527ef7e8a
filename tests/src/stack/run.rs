//! Running a command to its end.

use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tokio::process::{Child, Command};

use crate::PATIENCE;

/// What a finished command left.
#[derive(Debug)]
pub struct Run {
    /// -1 if a signal ended it.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub async fn of(command: &mut Command) -> Result<Self> {
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let child = command.spawn().with_context(|| format!("cannot start {command:?}"))?;
        Self::wait(child).await
    }

    /// For a command that was spawned earlier, with its output piped.
    pub async fn wait(child: Child) -> Result<Self> {
        let output = tokio::time::timeout(PATIENCE, child.wait_with_output()).await;
        let output = output.context("the command did not end")??;
        Ok(Self {
            code: output.status.code().unwrap_or(-1),
            stdout: String::from_utf8(output.stdout)?,
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        })
    }

    /// Fails, showing the output, unless the exit code is `code`.
    pub fn exits(self, code: i32) -> Result<Self> {
        let Self { code: actual, stdout, stderr } = &self;
        ensure!(*actual == code, "exit code {actual}, not {code}\n{stdout:.4000}\n{stderr:.4000}");
        Ok(self)
    }

    pub fn ok(self) -> Result<Self> {
        self.exits(0)
    }

    pub fn json(&self) -> Result<Value> {
        serde_json::from_str(&self.stdout).with_context(|| format!("not one JSON value: {self:?}"))
    }
}
