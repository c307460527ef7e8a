//! A Relay installation in a scratch folder, run through the real `relay` binary.
//!
//! ```text
//! let host = TestHost::new("test");
//! let mut stack = Stack::new()?;
//! stack.add_carrier("test", host.clone()).await?;
//! stack.up().await?;
//! stack.bind("a", &host.conversation()).await?;
//! let exchange = stack.json(&["ask", "a", "hello"]).await?;
//! ```

mod calls;
mod process;
mod run;
mod store;

use std::{
    collections::BTreeMap,
    env,
    ffi::{OsStr, OsString},
    fs,
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
    process::{self as os, ExitStatus, Stdio},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use relay_carrier::Host;
use relay_proto::{MAX_MESSAGE_BYTES, v1::relay_service_client::RelayServiceClient};
use relay_sdk::{Client, Connector};
use relay_service::{Channel, Home, Settings, Token, Trust};
use rustix::process::Signal;
use scratch_postgres::Database;
use serde_json::Value;
use tempfile::TempDir;
use tokio::process::Command;

pub use self::{process::Process, run::Run};
use crate::{LocalCarrier, wait_for};

/// Variables that would let the developer's own set-up leak into a test.
const FOREIGN: [&str; 8] =
    ["RELAY_", "OTEL_", "TRACEPARENT", "CODEX_", "OPENCODE_", "CLAUDE", "ANTHROPIC_", "XDG_"];

/// A process that a stack can run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Service {
    /// `relay up`: the other three in one process.
    All,
    Coordinator,
    Native,
    Browser,
}

/// Dropping it ends everything that it or its commands started, and shows the services' logs.
pub struct Stack {
    /// Its own loopback address, so that no other test takes a port between a kill and a restart.
    ip: Ipv4Addr,
    variables: BTreeMap<String, OsString>,
    processes: BTreeMap<Service, Process>,
    carriers: BTreeMap<String, LocalCarrier>,
    database: Option<Database>,
    quiet: bool,
    binary: PathBuf,
    folder: TempDir,
}

/// The `relay` binary that was built beside the running test or benchmark.
pub fn relay_binary() -> Result<PathBuf> {
    let running = env::current_exe()?;
    let mut beside = running.ancestors().skip(1).take(2).map(|folder| folder.join("relay"));
    beside.find(|path| path.is_file()).context("build `relay` first: cargo build -p relay")
}

impl Stack {
    /// Makes the scratch folder and starts nothing. It has no database, whatever `TEST_STORE` says.
    pub fn on_redb() -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("relay-").tempdir()?;
        let mut stack = Self {
            ip: crate::system::own_loopback(),
            variables: BTreeMap::new(),
            processes: BTreeMap::new(),
            carriers: BTreeMap::new(),
            database: None,
            quiet: false,
            binary: relay_binary()?,
            folder,
        };
        let dir = stack.dir().to_owned();
        stack.env("HOME", &dir).env("SHELL", "/bin/bash").env("RELAY_HOME", dir.join("home"));
        Ok(stack)
    }

    /// Sets a variable for every service and command started from now on.
    pub fn env(&mut self, name: &str, value: impl AsRef<OsStr>) -> &mut Self {
        self.variables.insert(name.to_owned(), value.as_ref().to_owned());
        self
    }

    /// Keeps the logs from being shown at the end, for a benchmark or a demonstration.
    pub fn quiet(&mut self) -> &mut Self {
        self.quiet = true;
        self
    }

    /// The scratch folder, which is every command's working directory and `HOME`.
    pub fn dir(&self) -> &Path {
        self.folder.path()
    }

    /// `RELAY_HOME`.
    pub fn home(&self) -> PathBuf {
        PathBuf::from(&self.variables["RELAY_HOME"])
    }

    /// What the stack's variables amount to.
    pub fn settings(&self) -> Settings {
        let ours = self.variables.iter().filter_map(|(name, value)| {
            Some((name.strip_prefix("RELAY_")?.to_lowercase(), value.to_str()?))
        });
        ours.fold(Settings::new(Home::at(self.home())), |all, (key, value)| all.with(&key, value))
    }

    /// A port on this stack's own loopback address. 7440 to 7469 are the stack's.
    pub fn address(&self, port: u16) -> SocketAddr {
        (self.ip, port).into()
    }

    /// Where `service` listens when this stack starts it.
    pub fn url(&self, service: Service) -> String {
        let scheme = if self.settings().text("tls_cert").is_some() { "https" } else { "http" };
        format!("{scheme}://{}", self.address(service.port()))
    }

    /// Serves `host` from this process, behind the real shell. Add it before the coordinator starts.
    pub async fn add_carrier(&mut self, name: &str, host: Arc<dyn Host>) -> Result<()> {
        let address = self.address(7450 + self.carriers.len() as u16);
        let carrier = LocalCarrier::serve(name, host, self.settings(), address).await?;
        self.carriers.insert(name.to_owned(), carrier);
        Ok(())
    }

    pub fn carrier(&mut self, name: &str) -> Result<&mut LocalCarrier> {
        self.carriers.get_mut(name).with_context(|| format!("no carrier {name} was added"))
    }

    /// Starts `relay up`.
    pub async fn up(&mut self) -> Result<()> {
        self.start(Service::All).await
    }

    /// Starts the three services as separate `relay serve` processes.
    pub async fn serve_separately(&mut self) -> Result<()> {
        for service in [Service::Native, Service::Browser, Service::Coordinator] {
            self.start(service).await?;
        }
        Ok(())
    }

    /// Starts a service, or starts it again at the same address, and waits until it is serving.
    pub async fn start(&mut self, service: Service) -> Result<()> {
        ensure!(!self.processes.contains_key(&service), "{service:?} is already running");
        let mut command = self.program(&self.binary);
        if service != Service::All {
            command.arg("serve");
        }
        command.args([service.name(), "--listen", &self.address(service.port()).to_string()]);
        if service == Service::Coordinator && !self.variables.contains_key("RELAY_CARRIERS") {
            let (native, browser) = (self.url(Service::Native), self.url(Service::Browser));
            let host = native.replace(":7441", ":7443");
            let built_in = format!("native={native},host={host},browser={browser}");
            command.env("RELAY_CARRIERS", format!("{built_in},{}", self.added_carriers()));
        }
        let mut process = Process::spawn(&mut command, &self.log_file(service))?;
        let channel = self.channel(&self.url(service), None)?;
        wait_for("the service to serve", async || {
            process.check_alive()?;
            Ok(channel.check_health(Duration::from_secs(1)).await.ok())
        })
        .await?;
        self.processes.insert(service, process);
        Ok(())
    }

    /// `kill -9`.
    pub fn kill(&mut self, service: Service) -> Result<()> {
        self.take(service).map(drop)
    }

    /// Sends SIGTERM and waits for the end.
    pub async fn terminate(&mut self, service: Service) -> Result<ExitStatus> {
        let mut process = self.take(service)?;
        process.signal(Signal::TERM)?;
        process.ended().await
    }

    /// `kill -9`, then a new start.
    pub async fn restart(&mut self, service: Service) -> Result<()> {
        self.kill(service)?;
        self.start(service).await
    }

    pub fn process(&mut self, service: Service) -> Result<&mut Process> {
        self.processes.get_mut(&service).with_context(|| format!("{service:?} is not running"))
    }

    /// Everything that `service` has printed, over all its starts.
    pub fn log(&self, service: Service) -> String {
        fs::read_to_string(self.log_file(service)).unwrap_or_default()
    }

    /// Any program, with this stack's variables and working directory.
    pub fn program(&self, program: impl AsRef<OsStr>) -> os::Command {
        let mut command = os::Command::new(program);
        for (name, _) in env::vars_os() {
            if FOREIGN.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        command.env("RELAY_CARRIERS", self.added_carriers()).envs(&self.variables);
        command.current_dir(self.dir()).stdin(Stdio::null());
        command
    }

    /// A `relay` command with its output piped, to adjust and give to [`Run::of`], or to spawn.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::from(self.program(&self.binary));
        command.args(args).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        command
    }

    /// Runs a `relay` command, whatever its exit code.
    pub async fn relay(&self, args: &[&str]) -> Result<Run> {
        Run::of(&mut self.command(args)).await.with_context(|| format!("relay {args:?}"))
    }

    /// Runs a `relay` command that must succeed, with `--json`.
    pub async fn json(&self, args: &[&str]) -> Result<Value> {
        let run = self.relay(&[&["--json"], args].concat()).await?;
        run.ok().with_context(|| format!("relay {args:?}"))?.json()
    }

    /// Binds `target` with the grant to send.
    pub async fn bind(&self, name: &str, target: &str) -> Result<Value> {
        self.json(&["bind", name, target, "--allow-send"]).await
    }

    /// The token of the caller `local`.
    pub fn token(&self) -> Result<Token> {
        Ok(Home::at(self.home()).local_token()?)
    }

    pub fn carrier_token(&self) -> Result<Token> {
        Ok(relay_service::CarrierToken::find(&self.settings())?)
    }

    pub fn channel(&self, url: &str, token: Option<&Token>) -> Result<Channel> {
        Ok(Channel::new(url, token, &self.settings().read::<Trust>()?)?)
    }

    /// An SDK client, as the caller `local`.
    pub async fn client(&self) -> Result<Client> {
        Ok(Connector::new(self.settings()).connect().await?)
    }

    /// An SDK client, as the caller whose secret this is.
    pub async fn client_as(&self, secret: &str) -> Result<Client> {
        Ok(Connector::new(self.settings().with("token", secret)).connect().await?)
    }

    /// The bare gRPC client, as the caller whose token this is.
    pub fn api(&self, token: &Token) -> Result<RelayServiceClient<Channel>> {
        let client = RelayServiceClient::new(self.channel(&self.coordinator_url(), Some(token))?);
        Ok(client.max_decoding_message_size(MAX_MESSAGE_BYTES))
    }

    /// Also right for a stack that a command started by itself.
    pub fn coordinator_url(&self) -> String {
        let running = Home::at(self.home()).running();
        running.map_or_else(|| self.url(Service::Coordinator), |running| running.url)
    }

    fn take(&mut self, service: Service) -> Result<Process> {
        self.processes.remove(&service).with_context(|| format!("{service:?} is not running"))
    }

    fn added_carriers(&self) -> String {
        let pairs = self.carriers.iter().map(|(name, added)| format!("{name}={}", added.url()));
        pairs.collect::<Vec<_>>().join(",")
    }

    fn log_file(&self, service: Service) -> PathBuf {
        self.dir().join(format!("{}.log", service.name()))
    }
}

impl Service {
    fn name(self) -> &'static str {
        match self {
            Self::All => "up",
            Self::Coordinator => "coordinator",
            Self::Native => "carrier-native",
            Self::Browser => "carrier-browser",
        }
    }

    fn port(self) -> u16 {
        match self {
            Self::All | Self::Coordinator => 7440,
            Self::Native => 7441,
            Self::Browser => 7442,
        }
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        self.processes.clear();
        // For a stack that a command started in the background, and for private host servers.
        let _ = self.program(&self.binary).args(["down", "--force"]).output();
        let services = [Service::All, Service::Coordinator, Service::Native, Service::Browser];
        for service in services.into_iter().filter(|_| !self.quiet) {
            let log = self.log(service);
            let lines: Vec<_> = log.lines().collect();
            for line in &lines[lines.len().saturating_sub(40)..] {
                eprintln!("[{}] {line}", service.name());
            }
        }
    }
}
