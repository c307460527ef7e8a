//! A browser that `relay browser open` starts, kept headless and on loopback.

use std::fs;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::Value;

use super::{Engine, launch};
use crate::Stack;

/// Killed when dropped.
pub struct Opened(Pid);

impl Opened {
    pub async fn start(stack: &Stack, engine: Engine) -> Result<Self> {
        let result = Self::run(stack, engine).await?;
        let pid = result["pid"].as_i64().and_then(|pid| Pid::from_raw(pid.try_into().ok()?));
        pid.map(Self).with_context(|| format!("no browser was started: {result}"))
    }

    /// Runs the command, and returns what it prints.
    pub async fn run(stack: &Stack, engine: Engine) -> Result<Value> {
        let (name, flags) = match engine {
            Engine::Chromium => ("chromium", launch::CHROMIUM_FLAGS),
            Engine::Firefox => {
                let profile = stack.home().join("browser/firefox-profile");
                fs::create_dir_all(&profile)?;
                fs::write(profile.join("prefs.js"), launch::FIREFOX_PREFERENCES)?;
                ("firefox", &["--headless"][..])
            }
        };
        let program = launch::program(name).display().to_string();
        stack.json(&[&["browser", "open", "--browser", &program, "--"], flags].concat()).await
    }
}

impl Drop for Opened {
    fn drop(&mut self) {
        kill_process_group(self.0, Signal::KILL).ok();
    }
}
