//! Codex's own record of a thread, by which a test judges what was sent.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use super::Home;

impl Home {
    /// The files of all threads, which lie in `sessions/YEAR/MONTH/DAY`.
    pub fn rollouts(&self) -> Vec<PathBuf> {
        (0..4).fold(vec![self.path().join("sessions")], |folders, _| {
            let entries = folders.iter().flat_map(fs::read_dir).flatten().flatten();
            entries.map(|entry| entry.path()).collect()
        })
    }

    pub fn rollout(&self, thread: &str) -> Result<PathBuf> {
        let is_its = |path: &PathBuf| path.to_string_lossy().contains(thread);
        self.rollouts().into_iter().find(is_its).context("the thread has no rollout")
    }

    /// What was said to the model in each turn. A person's command counts, as `!` and the command.
    pub fn inputs(&self, thread: &str) -> Result<Vec<Vec<String>>> {
        let mut turns: Vec<Vec<String>> = Vec::new();
        // The last line may be half written.
        for record in
            fs::read_to_string(self.rollout(thread)?)?.lines().flat_map(str::parse::<Value>)
        {
            let (event, item) = (&record["payload"], &record["payload"]["item"]);
            if event["type"] == "task_started" {
                turns.push(Vec::new());
            }
            let input = match item["type"].as_str() {
                Some("UserMessage") => item["content"][0]["text"].as_str().map(String::from),
                _ if item["source"] == "user_shell" => {
                    item["command"][2].as_str().map(|it| format!("!{it}"))
                }
                _ => None,
            };
            if let Some((input, turn)) = input.zip(turns.last_mut()) {
                turn.push(input);
            }
        }
        Ok(turns)
    }
}
