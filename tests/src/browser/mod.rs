//! Real headless browsers in scratch profiles, driven as a person would use them.
//!
//! The tests' own driving goes through CDP in Chromium and BiDi in Firefox.

mod asked;
mod launch;
mod opened;
mod rig;
mod tab;
mod wire;

use std::path::{Path, PathBuf};

use anyhow::Result;
use tempfile::TempDir;

pub use self::asked::Asked;
use self::launch::Process;
pub use self::opened::Opened;
pub use self::rig::{Rig, Setup};
pub use self::tab::{DevTools, Tab};
use self::wire::Wire;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Chromium,
    Firefox,
}

/// A running browser. It is killed, and its profile removed, when this is dropped.
pub struct Browser {
    engine: Engine,
    process: Process,
    wire: Wire,
    cdp_port: Option<u16>,
    extension: Option<PathBuf>,
    home: TempDir,
}

impl Browser {
    /// Starts a browser, with the unpacked extension in the given folder if there is one.
    pub async fn start(engine: Engine, extension: Option<&Path>) -> Result<Self> {
        let home = tempfile::tempdir()?;
        let (process, wire, cdp_port) = run(engine, home.path(), extension, None).await?;
        Ok(Self { engine, process, wire, cdp_port, extension: extension.map(Path::to_owned), home })
    }

    /// The value for `RELAY_BROWSER_CDP_URL`. Firefox has none.
    pub fn cdp_url(&self) -> Option<String> {
        self.cdp_port.map(|port| format!("http://127.0.0.1:{port}"))
    }

    /// Opens `url` in a background tab, whose timers the browser slows.
    pub async fn open(&self, url: &str) -> Result<Tab> {
        Tab::open(self.engine, self.wire.clone(), url, false).await
    }

    /// Opens `url` in a window of its own, where it stays visible.
    pub async fn open_window(&self, url: &str) -> Result<Tab> {
        Tab::open(self.engine, self.wire.clone(), url, true).await
    }

    /// Chromium only: the extension's worker, in which to evaluate calls of the extension API.
    pub async fn extension_worker(&self) -> Result<Tab> {
        Tab::worker(self.wire.clone(), "background.js").await
    }

    /// Chromium only: quits as from its menu, which saves the profile.
    pub async fn quit(&mut self) -> Result<()> {
        // It may be gone before it answers.
        self.wire.call("Browser.close", serde_json::json!({})).await.ok();
        crate::wait_for("the browser to end", async || Ok(self.process.has_ended().then_some(())))
            .await
    }

    /// Kills it and starts it again with the same profile, port and extension, and no tabs.
    pub async fn restart(&mut self) -> Result<()> {
        self.process.kill();
        (self.process, self.wire, self.cdp_port) =
            run(self.engine, self.home.path(), self.extension.as_deref(), self.cdp_port).await?;
        Ok(())
    }
}

async fn run(
    engine: Engine,
    home: &Path,
    extension: Option<&Path>,
    cdp_port: Option<u16>,
) -> Result<(Process, Wire, Option<u16>)> {
    Ok(match engine {
        Engine::Chromium => {
            let (process, wire, port) =
                launch::chromium(home, extension, cdp_port.unwrap_or(0)).await?;
            (process, wire, Some(port))
        }
        Engine::Firefox => {
            let (process, wire) = launch::firefox(home, extension).await?;
            (process, wire, None)
        }
    })
}
