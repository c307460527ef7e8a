//! Codex's own terminal interface, with the shared daemon that it starts.

use std::fs;

use anyhow::{Result, ensure};
use serde_json::json;

use super::Home;
use crate::{screen::Screen, wait_for};

/// The daemon is stopped when this is dropped.
pub struct Terminal {
    pub screen: Screen,
    daemon: Daemon,
}

struct Daemon(Home);

impl Terminal {
    /// Runs a plain `codex` in a home that asks for approvals, and waits until it takes input.
    pub async fn open(home: &Home) -> Result<Self> {
        let file = home.path().join("config.toml");
        let config = fs::read_to_string(&file)?
            .replace("daemon_auto_start = false", "daemon_updates = false")
            .replace(r#"approval_policy = "never""#, r#"approval_policy = "on-request""#);
        let workspace = home.workspace().canonicalize()?;
        fs::write(
            file,
            format!("{config}\n[projects.{workspace:?}]\ntrust_level = \"trusted\"\n"),
        )?;
        // By default the daemon gives a running turn a minute before it stops or restarts.
        let settings = json!({"shutdownGraceSeconds": 3, "updater": {"autoUpdateEnabled": false}});
        let folder = home.path().join("app-server-daemon");
        fs::create_dir(&folder)?;
        fs::write(folder.join("settings.json"), settings.to_string())?;

        let daemon = Daemon(home.clone());
        let screen = Screen::start(home.command())?;
        screen.shows("scripted default").await?;
        Ok(Self { screen, daemon })
    }

    /// Types a line, and ends it with `key`: Enter to send it, or Tab to queue it.
    pub async fn enter(&self, line: &str, key: &str) -> Result<()> {
        // A paste has a marked end, so the key cannot be taken for a part of it.
        self.screen.press(&format!("\x1b[200~{line}\x1b[201~"))?;
        self.screen.shows(line.trim_start_matches('!')).await?;
        self.screen.press(key)
    }

    /// The id of the thread on the screen, once it has had a turn.
    pub async fn thread(&self) -> Result<String> {
        wait_for("the thread's rollout", async || {
            let rollouts = self.daemon.0.rollouts();
            let name = rollouts.first().and_then(|path| path.file_stem()?.to_str());
            Ok(name.and_then(|name| name.get(name.len().checked_sub(36)?..)).map(String::from))
        })
        .await
    }

    /// As an update of Codex does.
    pub async fn restart_daemon(&self) -> Result<()> {
        let restart =
            self.daemon.0.command().args(["app-server", "daemon", "restart"]).output().await?;
        ensure!(restart.status.success(), "{}", String::from_utf8_lossy(&restart.stderr));
        Ok(())
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.0.command().as_std_mut().args(["app-server", "daemon", "stop"]).output().ok();
    }
}
