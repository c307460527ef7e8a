//! Claude Code's own files, read without any of Relay's code, so that they can judge it.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::Claude;

impl Claude {
    pub fn transcript(&self, session: &str) -> Result<PathBuf> {
        let projects = fs::read_dir(self.config().join("projects"))?.flatten();
        let mut files = projects.map(|project| project.path().join(format!("{session}.jsonl")));
        files.find(|file| file.exists()).context("the session has no transcript")
    }

    /// A line that is being written, or that a kill has torn, is left out.
    pub fn records(&self, session: &str) -> Result<Vec<Value>> {
        let bytes = fs::read(self.transcript(session)?)?;
        let lines = bytes.split(|byte| *byte == b'\n');
        Ok(lines.filter_map(|line| serde_json::from_slice(line).ok()).collect())
    }

    /// What was said to the model in `session`, on any branch and without frames.
    pub fn prompts(&self, session: &str) -> Result<Vec<String>> {
        let text = |record: &Value| {
            let opening =
                record["promptSource"].as_str().and(record["message"]["content"].as_str());
            opening.map(unframed).or(record["attachment"]["prompt"].as_str()).map(String::from)
        };
        Ok(self.records(session)?.iter().filter_map(text).collect())
    }

    /// The registry's entries of the processes that are alive.
    pub fn processes(&self) -> Vec<Value> {
        let files = fs::read_dir(self.config().join("sessions")).into_iter().flatten().flatten();
        let entries =
            files.filter_map(|it| serde_json::from_slice(&fs::read(it.path()).ok()?).ok());
        let is_alive = |entry: &Value| {
            if !cfg!(target_os = "linux") {
                return crate::system::is_running(&entry["pid"]);
            }
            let stat = fs::read_to_string(format!("/proc/{}/stat", entry["pid"]));
            let fields = Vec::from_iter(stat.iter().flat_map(|stat| stat.split(' ')));
            fields.get(21).is_some_and(|start| entry["procStart"] == *start) && fields[2] != "Z"
        };
        entries.filter(is_alive).collect()
    }

    /// The entry of a process that has `session` open.
    pub fn process(&self, session: &str) -> Option<Value> {
        self.processes().into_iter().find(|process| process["sessionId"] == session)
    }

    pub fn socket(&self, session: &str) -> Result<PathBuf> {
        let process = self.process(session).context("the session is not open")?;
        Ok(process["messagingSocketPath"].as_str().context("no socket")?.into())
    }

    /// `kill -9` of the process that has `session` open, and whether there was one.
    pub fn kill(&self, session: &str) -> bool {
        let pid = self.process(session).and_then(|it| Pid::from_raw(it["pid"].as_i64()? as i32));
        pid.is_some_and(|pid| kill_process(pid, Signal::KILL).is_ok())
    }
}

/// The text of a message from the inbox. Any other text is left as it is.
pub fn unframed(text: &str) -> &str {
    let inner = text.strip_prefix("Another Claude session sent a message:\n");
    let inner = inner.and_then(|it| it.rsplit_once("\n\nThis came from another Claude session"));
    inner.map_or(text, |(inner, _)| inner)
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
