//! Starting a headless browser that talks to nothing but loopback.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, geteuid, kill_process_group};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::wire::Wire;

pub(super) const CHROMIUM_FLAGS: &[&str] = &[
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-breakpad",
    "--disable-component-update",
    "--disable-dev-shm-usage",
    "--disable-sync",
    "--password-store=basic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

/// On top of those that Firefox sets for any automated session.
pub(super) const FIREFOX_PREFERENCES: &str = r#"
user_pref("app.normandy.enabled", false);
user_pref("app.update.disabledForTesting", true);
user_pref("browser.sessionstore.resume_from_crash", false);
user_pref("datareporting.policy.dataSubmissionEnabled", false);
user_pref("dom.ipc.processPrelaunch.enabled", false);
user_pref("extensions.update.enabled", false);
user_pref("network.captive-portal-service.enabled", false);
user_pref("network.connectivity-service.enabled", false);
user_pref("network.dns.disabled", true);
user_pref("network.proxy.type", 0);
user_pref("network.trr.mode", 5);
user_pref("toolkit.telemetry.enabled", false);
"#;

pub(super) fn program(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/tools/bin").join(name)
}

/// A browser's processes, which are killed when this is dropped.
pub(super) struct Process(Child);

impl Process {
    fn spawn(name: &str, home: &Path, configure: impl FnOnce(&mut Command)) -> Result<Self> {
        let mut command = Command::new(program(name));
        let log = File::create(home.join("browser.log"))?;
        command.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", home).env("TMPDIR", home);
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).process_group(0);
        configure(&mut command);
        let child = command.spawn();
        Ok(Self(child.with_context(|| format!("cannot start {name}: run `cargo xtask install`"))?))
    }

    /// Waits for the line in which the browser says where it listens, and returns that address.
    async fn address(&mut self, home: &Path) -> Result<String> {
        let deadline = Instant::now() + Duration::from_secs(180);
        loop {
            let log = fs::read_to_string(home.join("browser.log"))?;
            let announced = log.split_once("listening on ws://");
            if let Some((address, _)) = announced.and_then(|(_, rest)| rest.split_once('\n')) {
                return Ok(format!("ws://{address}"));
            }
            let alive = self.0.try_wait()?.is_none();
            ensure!(alive && Instant::now() < deadline, "the browser did not start:\n{log}");
            sleep(Duration::from_millis(50)).await;
        }
    }

    pub fn has_ended(&mut self) -> bool {
        self.0.try_wait().is_ok_and(|status| status.is_some())
    }

    pub fn kill(&mut self) {
        if self.0.try_wait().is_ok_and(|status| status.is_none()) {
            kill_process_group(Pid::from_child(&self.0), Signal::KILL).ok();
            self.0.wait().ok();
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Also returns the debugging port, which the system chooses if `port` is 0.
pub(super) async fn chromium(
    home: &Path,
    extension: Option<&Path>,
    port: u16,
) -> Result<(Process, Wire, u16)> {
    let mut process = Process::spawn("chromium", home, |command| {
        command.args(CHROMIUM_FLAGS).arg(format!("--remote-debugging-port={port}"));
        command.arg(format!("--user-data-dir={}", home.join("profile").display()));
        command.args(extension.map(|folder| format!("--load-extension={}", folder.display())));
        // Chromium's sandbox refuses to run as root.
        command.args(geteuid().is_root().then_some("--no-sandbox")).arg("about:blank");
    })?;
    let address = process.address(home).await?;
    let port = reqwest::Url::parse(&address)?.port().context("Chromium named no port")?;
    Ok((process, Wire::connect(&address).await?, port))
}

pub(super) async fn firefox(home: &Path, extension: Option<&Path>) -> Result<(Process, Wire)> {
    let profile = home.join("profile");
    fs::create_dir_all(&profile)?;
    fs::write(profile.join("user.js"), FIREFOX_PREFERENCES)?;
    let mut process = Process::spawn("firefox", home, |command| {
        command.args(["--headless", "--no-remote", "--remote-debugging-port=0", "--profile"]);
        command.arg(&profile).env("MOZ_CRASHREPORTER_DISABLE", "1");
        command.env("MOZ_DISABLE_AUTO_SAFE_MODE", "1");
    })?;
    let wire = Wire::connect(&format!("{}/session", process.address(home).await?)).await?;
    wire.call("session.new", json!({ "capabilities": {} })).await?;
    if let Some(folder) = extension {
        let data: Value = json!({ "type": "path", "path": folder });
        wire.call("webExtension.install", json!({ "extensionData": data })).await?;
    }
    Ok((process, wire))
}
