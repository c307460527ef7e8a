//! One server of OpenCode 2, in a scratch home with no account and every download turned off.

use std::{
    env,
    ffi::OsString,
    fs,
    net::Ipv4Addr,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::Result;
use reqwest::{Client, Method, RequestBuilder};
use serde_json::json;
use tokio::sync::OnceCell;

use crate::{Process, Stack, opencode, tool, wait_for};

const PORT: u16 = 7470;

/// Where OpenCode keeps its configuration, its sessions and its service's registration.
#[derive(Clone)]
pub struct Home {
    /// The same folder, as OpenCode 1 would be given it.
    pub version_1: opencode::Home,
    /// The service's own loopback address, since its default port is the same for every home.
    ip: Ipv4Addr,
}

impl Home {
    pub fn new() -> Result<Self> {
        let ip = crate::system::own_loopback();
        let home = Self { version_1: opencode::Home::new()?, ip };
        let service = json!({"hostname": ip, "port": PORT, "password": Server::PASSWORD});
        fs::write(home.path().join(".config/opencode/service.json"), service.to_string())?;
        Ok(home)
    }

    pub fn path(&self) -> &Path {
        self.version_1.path()
    }

    /// The file that a service writes when it starts, and removes when it is stopped.
    pub fn registration(&self) -> PathBuf {
        self.path().join(".local/state/opencode/service.json")
    }

    fn variables(&self) -> Vec<(String, OsString)> {
        let config = json!({
            "update": "disable", "share": "disabled", "lsp": false, "formatter": false,
            "websearch": false, "model": "scripted/m",
        });
        let off = ["AUTOUPDATE", "MODELS_FETCH", "FREE_MODELS"]
            .map(|what| (format!("OPENCODE_DISABLE_{what}"), "1".into()));
        let own =
            [("HOME", self.path().into()), ("OPENCODE_CONFIG_CONTENT", config.to_string().into())];
        own.into_iter().map(|(name, value)| (name.to_owned(), value)).chain(off).collect()
    }

    /// `opencode` in `folder`, with nothing from our own environment but the PATH.
    pub fn command(&self, folder: impl AsRef<Path>) -> Result<Command> {
        let mut command = Command::new(program()?);
        command.env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path)));
        command.envs(self.variables()).current_dir(folder).stdin(Stdio::null());
        Ok(command)
    }

    /// Makes `stack`'s user one who has this home, and the program on the PATH.
    pub fn install(&self, stack: &mut Stack) -> Result<()> {
        let (program, path) = (program()?, env::var_os("PATH").unwrap_or_default());
        let folders = program.parent().map(Into::into).into_iter();
        stack.env("PATH", env::join_paths(folders.chain(env::split_paths(&path)))?);
        for (name, value) in self.variables() {
            stack.env(&name, value);
        }
        Ok(())
    }
}

pub fn program() -> Result<PathBuf> {
    Ok(tool("opencode2")?.canonicalize()?)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// The person's shared service, which takes up unfinished turns when it starts.
    Service,
    /// `opencode serve`, which nobody finds unless they are told its address.
    Plain,
}

/// Killed when dropped.
pub struct Server {
    pub url: String,
    pub home: Home,
    kind: Kind,
    http: Client,
    process: Mutex<Option<Process>>,
}

impl Server {
    /// Plain words, which only their exact value gives away.
    pub const PASSWORD: &str = "otter-by-the-river";
    /// A variable that only the server's own environment has.
    pub const OWN_VARIABLE: &str = "OF_THE_SERVERS_SHELL";

    pub async fn start(home: &Home, kind: Kind) -> Result<Arc<Self>> {
        let (url, http) = (format!("http://{}:{PORT}", home.ip), opencode::http()?);
        let server = Self { url, home: home.clone(), kind, http, process: Mutex::default() };
        server.restart().await?;
        Ok(Arc::new(server))
    }

    /// The one service of all the tests that do not kill it, since a start takes seconds.
    pub async fn shared() -> Result<Arc<Self>> {
        static SHARED: OnceCell<(Arc<Server>, Child)> = OnceCell::const_new();
        let start = async || {
            let server = Self::start(&Home::new()?, Kind::Service).await?;
            let sweeper = opencode::sweep_at_exit(server.home.path(), server.process().as_ref())?;
            anyhow::Ok((server, sweeper))
        };
        Ok(SHARED.get_or_try_init(start).await?.0.clone())
    }

    /// `kill -9`.
    pub fn kill(&self) {
        self.process().take();
    }

    /// `kill -9` if it is running, then a start at the same address.
    pub async fn restart(&self) -> Result<()> {
        self.kill();
        let mut command = self.home.command(self.home.path())?;
        command.arg("serve").env(Self::OWN_VARIABLE, "1");
        match self.kind {
            Kind::Service => command.arg("--service"),
            Kind::Plain => command
                .args(["--hostname", &self.home.ip.to_string(), "--port", &PORT.to_string()])
                .env("OPENCODE_SERVER_PASSWORD", Self::PASSWORD),
        };
        let mut process = Process::spawn(&mut command, &self.home.path().join("server.log"))?;
        wait_for("OpenCode to serve", async || {
            process.check_alive()?;
            let info = self.request(Method::GET, "/info").timeout(Duration::from_secs(2));
            Ok(info.send().await.ok().filter(|answer| answer.status().is_success()))
        })
        .await?;
        *self.process() = Some(process);
        Ok(())
    }

    /// Lets `stack` find this server: the service through the home, and any other by the settings.
    pub fn attach(&self, stack: &mut Stack) -> Result<()> {
        if self.kind == Kind::Plain {
            stack
                .env("RELAY_OPENCODE_URL", &self.url)
                .env("RELAY_OPENCODE_PASSWORD", Self::PASSWORD);
        }
        self.home.install(stack)
    }

    /// `path` is what follows `/api`.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("{}/api{path}", self.url));
        request.basic_auth("opencode", Some(Self::PASSWORD))
    }

    pub fn id(&self) -> Option<u32> {
        self.process().as_ref().map(Process::id)
    }

    fn process(&self) -> MutexGuard<'_, Option<Process>> {
        self.process.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
