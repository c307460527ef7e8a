//! Whether the hosts that this shell's settings name are there at all.

use std::{
    env, io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::Duration,
};

use relay_service::Settings;
use tokio::{
    net::{TcpStream, UnixStream},
    time::timeout,
};
use url::Url;

use super::Check;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) async fn check(settings: &Settings) -> Vec<Check> {
    let mut checks = Vec::new();
    for (host, start) in [("codex", "codex app-server --listen"), ("opencode", "opencode serve")] {
        checks.push(match settings.text(&format!("{host}_url")) {
            Some(url) => address(host, url, start).await,
            None => program(settings, host).await,
        });
    }
    checks
}

async fn address(host: &str, url: &str, start: &str) -> Check {
    let (name, variable) = (format!("host {host}"), format!("RELAY_{}_URL", host.to_uppercase()));
    match timeout(CONNECT_TIMEOUT, reach(url.trim())).await.unwrap_or_else(|late| Err(late.into()))
    {
        Ok(()) => Check::ok(name, format!("something listens at {variable}")),
        Err(cause) => Check::failed(
            name,
            format!("cannot connect to {variable}: {cause}"),
            format!("Start `{start}` at that address, or unset it to have Relay start {host}."),
        ),
    }
}

async fn reach(url: &str) -> io::Result<()> {
    match url.strip_prefix("unix://") {
        Some("") => UnixStream::connect(codex_daemon()).await.map(drop),
        Some(path) => UnixStream::connect(path).await.map(drop),
        None => {
            let url = Url::parse(url).map_err(io::Error::other)?;
            let port = url.port_or_known_default().unwrap_or_default();
            let host = url.host_str().ok_or_else(|| io::Error::other("it names no host"))?;
            TcpStream::connect(format!("{host}:{port}")).await.map(drop)
        }
    }
}

fn codex_daemon() -> PathBuf {
    let default = || env::home_dir().unwrap_or_default().join(".codex");
    let home = env::var_os("CODEX_HOME").map_or_else(default, PathBuf::from);
    home.join("app-server-control/app-server-control.sock")
}

async fn program(settings: &Settings, host: &str) -> Check {
    let (name, key) = (format!("host {host}"), format!("{host}_program"));
    if host == "codex" && reach("unix://").await.is_ok() {
        return Check::ok(
            name,
            "its shared daemon is running, so relayed turns show live in Codex",
        );
    }
    let named = settings.text(&key);
    let found = match settings.program(host) {
        path if path.is_absolute() => runnable(&path).then_some(path),
        bare => env::split_paths(&env::var_os("PATH").unwrap_or_default())
            .map(|folder| folder.join(&bare))
            .find(|path| runnable(path)),
    };
    let prefix = format!("RELAY_{}", host.to_uppercase());
    let fix = format!("For {host} targets, install it, or set {prefix}_PROGRAM or {prefix}_URL.");
    match (found, named) {
        (Some(path), _) => Check::ok(name, format!("{} is started when needed", path.display())),
        (None, Some(named)) => Check::failed(name, format!("{named} is not a program"), fix),
        (None, None) => Check::unused(name, "it is not on PATH", fix),
    }
}

fn runnable(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
}
