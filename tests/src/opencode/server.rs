//! One `opencode serve` process, in a scratch home with no account and every download turned off.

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
use tempfile::TempDir;
use tokio::sync::OnceCell;

use crate::{Process, Stack, tool, wait_for};

const TURNED_OFF: [&str; 7] = [
    "AUTOUPDATE",
    "MODELS_FETCH",
    "SHARE",
    "DEFAULT_PLUGINS",
    "LSP_DOWNLOAD",
    "EXTERNAL_SKILLS",
    "CLAUDE_CODE",
];

/// Where OpenCode keeps its configuration and its sessions.
#[derive(Clone)]
pub struct Home(Arc<TempDir>);

impl Home {
    pub fn new() -> Result<Self> {
        let home = Self(Arc::new(TempDir::new()?));
        // Unless its plugin package seems to be installed, OpenCode fetches it.
        let config = home.0.path().join(".config/opencode");
        fs::create_dir_all(config.join("node_modules"))?;
        let lock = json!({"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}});
        fs::write(config.join("package-lock.json"), lock.to_string())?;
        // A private server takes its PATH from the login shell, and fetches `rg` if that has none.
        let path = env::var("PATH")?.replace('\'', r"'\''");
        fs::write(home.0.path().join(".profile"), format!("export PATH='{path}'\n"))?;
        Ok(home)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// What keeps an OpenCode inside this home, and off the network.
    pub fn variables(&self) -> Vec<(String, OsString)> {
        let config = json!({
            "autoupdate": false, "share": "disabled", "lsp": false, "formatter": false,
            "enabled_providers": ["scripted"], "model": "scripted/m", "small_model": "scripted/m",
            "permission": {"webfetch": "deny", "websearch": "deny"},
        });
        let off = TURNED_OFF.map(|what| (format!("OPENCODE_DISABLE_{what}"), "1".into()));
        let own = [
            ("HOME", self.0.path().into()),
            ("OPENCODE_PURE", "1".into()),
            ("OPENCODE_CONFIG_CONTENT", config.to_string().into()),
        ];
        own.into_iter().map(|(name, value)| (name.to_owned(), value)).chain(off).collect()
    }

    /// `opencode` in `folder`, with nothing from our own environment but the PATH.
    pub fn command(&self, folder: &str) -> Result<tokio::process::Command> {
        let mut command = tokio::process::Command::new(program()?);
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

/// The newest pinned `opencode`, or the tool that `TEST_OPENCODE` names, such as `opencode-oldest`.
pub fn program() -> Result<PathBuf> {
    Ok(tool(&env::var("TEST_OPENCODE").unwrap_or_else(|_| "opencode".into()))?.canonicalize()?)
}

/// A client for plain HTTP on loopback.
pub fn http() -> Result<Client> {
    #[expect(deprecated, reason = "ring is the provider that tonic is built with")]
    rustls::crypto::ring::default_provider().install_default().ok();
    // A pooled connection would belong to the runtime of the test that opened it.
    Ok(Client::builder().no_proxy().pool_max_idle_per_host(0).tls_certs_only([]).build()?)
}

/// Kills `server` and removes `home` when the test program ends. A static is never dropped, but its
/// end of the child's pipe closes with the program.
pub(crate) fn sweep_at_exit(home: &Path, server: Option<&Process>) -> Result<Child> {
    let mut sweeper = Command::new("sh");
    sweeper.args(["-c", r#"read -r _; kill -9 "$1"; rm -rf "$0""#]);
    sweeper.arg(home).args(server.map(|process| process.id().to_string()));
    Ok(sweeper.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?)
}

/// Killed when dropped.
pub struct Server {
    pub url: String,
    pub password: String,
    ip: Ipv4Addr,
    http: Client,
    process: Mutex<Option<Process>>,
    program: PathBuf,
    home: Home,
}

impl Server {
    pub async fn start(home: &Home) -> Result<Arc<Self>> {
        Self::start_program(program()?, home).await
    }

    pub async fn start_program(program: PathBuf, home: &Home) -> Result<Arc<Self>> {
        // Its own loopback address, so that nothing takes the port between a kill and a restart.
        let ip = crate::system::own_loopback();
        // Plain words, which only their exact value gives away.
        let password = format!("otter-{}", fastrand::u32(100_000..));
        let (url, process) = (format!("http://{ip}:7470"), Default::default());
        let server =
            Self { url, password, ip, http: http()?, process, program, home: home.clone() };
        server.restart().await?;
        Ok(Arc::new(server))
    }

    /// The one server of all the tests that do not kill it, since a start takes seconds.
    pub async fn shared() -> Result<Arc<Self>> {
        static SHARED: OnceCell<(Arc<Server>, Child)> = OnceCell::const_new();
        let start = async || {
            let server = Self::start(&Home::new()?).await?;
            let sweeper = sweep_at_exit(server.home.path(), server.process().as_ref())?;
            anyhow::Ok((server, sweeper))
        };
        Ok(SHARED.get_or_try_init(start).await?.0.clone())
    }

    /// `kill -9` if it is running, then a start at the same address.
    pub async fn restart(&self) -> Result<()> {
        self.process().take();
        let mut command = Command::new(&self.program);
        command.args(["serve", "--hostname", &self.ip.to_string(), "--port", "7470"]);
        command.env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path)));
        command.envs(self.home.variables()).env("OPENCODE_SERVER_PASSWORD", &self.password);
        let log = self.home.0.path().join(format!("{}.log", self.ip));
        let mut process = Process::spawn(command.current_dir(self.home.0.path()), &log)?;
        wait_for("OpenCode to serve", async || {
            process.check_alive()?;
            let health = self.request(Method::GET, "/global/health");
            Ok(health.timeout(Duration::from_secs(2)).send().await.ok())
        })
        .await?;
        *self.process() = Some(process);
        Ok(())
    }

    /// Sets `stack` to use this server.
    pub fn attach(&self, stack: &mut Stack) {
        stack.env("RELAY_OPENCODE_URL", &self.url).env("RELAY_OPENCODE_PASSWORD", &self.password);
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("{}{path}", self.url));
        request.basic_auth("opencode", Some(&self.password))
    }

    pub fn id(&self) -> Option<u32> {
        self.process().as_ref().map(Process::id)
    }

    fn process(&self) -> MutexGuard<'_, Option<Process>> {
        self.process.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
