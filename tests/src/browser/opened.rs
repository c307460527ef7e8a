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
        let flags = match engine {
            Engine::Chromium => launch::CHROMIUM_FLAGS,
            Engine::Firefox => {
                let profile = stack.home().join("browser/firefox-profile");
                fs::create_dir_all(&profile)?;
                fs::write(profile.join("prefs.js"), launch::FIREFOX_PREFERENCES)?;
                &["--headless"][..]
            }
        };
        let program = Self::program(engine);
        stack.json(&[&["browser", "open", "--browser", &program, "--"], flags].concat()).await
    }

    pub fn program(engine: Engine) -> String {
        let name = if engine == Engine::Chromium { "chromium" } else { "firefox" };
        launch::program(name).display().to_string()
    }

    /// The TCP addresses on which the browser's main process listens, as the kernel writes them.
    #[cfg(target_os = "linux")]
    pub fn listening_ports(&self) -> Result<Vec<String>> {
        const LISTENING: &str = "0A";
        let process = std::path::Path::new("/proc").join(self.0.as_raw_nonzero().to_string());
        let descriptors = fs::read_dir(process.join("fd"))?.flatten();
        let open: Vec<_> = descriptors.filter_map(|it| fs::read_link(it.path()).ok()).collect();
        let tables = fs::read_to_string(process.join("net/tcp"))?
            + &fs::read_to_string(process.join("net/tcp6")).unwrap_or_default();
        let rows = tables.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
        let ours = |row: &Vec<&str>| open.contains(&format!("socket:[{}]", row[9]).into());
        Ok(rows.filter(|row| row[3] == LISTENING && ours(row)).map(|row| row[1].into()).collect())
    }

    #[cfg(not(target_os = "linux"))]
    pub fn listening_ports(&self) -> Result<Vec<String>> {
        let mut lsof = std::process::Command::new("lsof");
        lsof.args([
            "-nP",
            "-a",
            "-iTCP",
            "-sTCP:LISTEN",
            "-p",
            &self.0.as_raw_nonzero().to_string(),
        ]);
        Ok(String::from_utf8(lsof.output()?.stdout)?.lines().map(String::from).collect())
    }
}

impl Drop for Opened {
    fn drop(&mut self) {
        kill_process_group(self.0, Signal::KILL).ok();
    }
}
