//! The settings that say how to reach Codex.

use std::{
    env,
    path::{PathBuf, absolute},
};

use relay_service::{Error, Settings, settings::Program};

relay_service::group! {
    #[derive(Default)]
    #[serde(default)]
    pub struct CodexSettings {
        /// Your own Codex server, as `ws://HOST:PORT` or `unix://PATH`. Unset, Relay uses Codex's
        /// shared daemon if that is running, and otherwise starts a private server.
        codex_url: Option<String>,
        /// The token of a Codex server that was started with `--ws-auth`.
        codex_token: Option<String>,
        /// The program to start as the private Codex server. Unset, it is `codex`.
        pub codex_program: Program,
    }
    secrets: codex_token
}

pub struct Options {
    /// With an address, no other server is ever tried.
    pub url: Option<String>,
    pub token: Option<String>,
    /// `CODEX_HOME`, if it is set.
    pub home: Option<PathBuf>,
    /// What to start as a private server.
    pub program: PathBuf,
}

impl Options {
    pub fn read(settings: &Settings) -> Result<Self, Error> {
        // A private server runs in another folder, so its paths must not be relative.
        let home = env::var_os("CODEX_HOME").and_then(|home| absolute(home).ok());
        let CodexSettings { codex_url, codex_token: token, codex_program } = settings.read()?;
        let url = codex_url.map(|url| url.trim().to_owned());
        let has_scheme = |url: &String| url.starts_with("ws://") || url.starts_with("unix://");
        let fix = "give what `codex app-server --listen` was given: ws://HOST:PORT or unix://PATH";
        settings.ensure(url.iter().all(has_scheme), "codex_url", fix)?;
        Ok(Self { url, token, home, program: codex_program.or("codex") })
    }

    /// Where the shared daemon listens, which is also what a bare `unix://` means.
    pub fn daemon_socket(&self) -> PathBuf {
        let default = || env::home_dir().unwrap_or_default().join(".codex");
        self.home.clone().unwrap_or_else(default).join("app-server-control/app-server-control.sock")
    }
}
