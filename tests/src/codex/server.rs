//! One `codex app-server` process.

use std::{
    fs::{self, File},
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, kill_process};
use tokio::{
    process::Child,
    time::{Instant, sleep},
};

use super::{Client, Home};

/// Where a server listens.
#[derive(Clone, Copy, PartialEq)]
pub enum Listen {
    Unix,
    /// Where Codex's shared daemon does.
    AsDaemon,
    WebSocket,
    WebSocketWithToken,
}

/// Killed when dropped.
pub struct Server {
    /// What `RELAY_CODEX_URL` takes.
    pub url: String,
    pub token: Option<String>,
    child: Option<Child>,
    flags: Vec<String>,
    log: PathBuf,
    home: Home,
}

impl Server {
    /// `config` holds `key=value` overrides of Codex's configuration.
    pub async fn start(home: &Home, listen: Listen, config: &[&str]) -> Result<Self> {
        let own = home.path().join(format!("server-{}", fastrand::u32(..)));
        let url = match listen {
            Listen::Unix => format!("unix://{}.sock", own.display()),
            Listen::AsDaemon => {
                let socket = home.path().join("app-server-control/app-server-control.sock");
                format!("unix://{}", socket.display())
            }
            Listen::WebSocket | Listen::WebSocketWithToken => "ws://127.0.0.1:0".into(),
        };
        let mut flags: Vec<_> = config.iter().map(|pair| format!("--config={pair}")).collect();
        let token =
            (listen == Listen::WebSocketWithToken).then(|| uuid::Uuid::new_v4().to_string());
        if let Some(token) = &token {
            fs::write(own.with_extension("token"), token)?;
            flags.push("--ws-auth=capability-token".into());
            flags.push(format!("--ws-token-file={}.token", own.display()));
        }
        let log = own.with_extension("log");
        let mut server = Self { url, token, child: None, flags, log, home: home.clone() };
        server.restart().await?;
        Ok(server)
    }

    pub async fn client(&self) -> Result<Client> {
        Client::connect(&self.url, self.token.as_deref(), &self.home).await
    }

    /// `kill -9`.
    pub async fn kill(&mut self) -> Result<()> {
        if let Some(mut child) = self.child.take() {
            child.kill().await?;
        }
        Ok(())
    }

    /// SIGTERM, upon which it takes no new work, and ends once its turns have.
    pub fn drain(&self) -> Result<()> {
        Ok(kill_process(self.pid()?, Signal::TERM)?)
    }

    /// Makes its writes to files fail, as on a full disk, or work again.
    #[cfg(target_os = "linux")]
    pub fn set_disk_full(&self, full: bool) -> Result<()> {
        use rustix::process::{Resource, Rlimit, prlimit};
        let limit = Rlimit { current: full.then_some(1), maximum: None };
        Ok(prlimit(Some(self.pid()?), Resource::Fsize, limit).map(drop)?)
    }

    pub fn pid(&self) -> Result<Pid> {
        let id = self.child.as_ref().and_then(Child::id).context("Codex is not running")?;
        Pid::from_raw(id.try_into()?).context("no process id")
    }

    pub(super) async fn restart(&mut self) -> Result<()> {
        self.kill().await?;
        let log = File::create(&self.log)?;
        // A write beyond the limit on a file's size is to fail, not to end the process.
        let mut command = self.home.other_command("sh".as_ref());
        command.args(["-c", r#"trap '' XFSZ; exec "$0" "$@""#]).arg(self.home.program());
        command.args(["app-server", "--listen", &self.url]).args(&self.flags);
        let mut child = command.stdout(log.try_clone()?).stderr(log).spawn()?;

        let deadline = Instant::now() + Duration::from_secs(120);
        loop {
            // Asked for any free port, Codex prints the one that it took.
            let said = fs::read_to_string(&self.log)?;
            if let Some(url) = said.split_whitespace().find(|word| word.starts_with("ws://127.")) {
                self.url = url.into();
            }
            if !self.url.ends_with(":0") && self.client().await.is_ok() {
                self.child = Some(child);
                return Ok(());
            }
            if child.try_wait()?.is_some() || Instant::now() > deadline {
                bail!("Codex did not start:\n{said}");
            }
            sleep(Duration::from_millis(20)).await;
        }
    }
}

impl Drop for Server {
    /// The socket itself lies outside the home, and a killed Codex leaves it behind.
    fn drop(&mut self) {
        if let Some(socket) = self.url.strip_prefix("unix://").and_then(|p| fs::read_link(p).ok()) {
            fs::remove_file(socket).ok();
        }
    }
}
