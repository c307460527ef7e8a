//! The person's shared service, and keeping it from running a turn beside Relay's private server.
//!
//! Whenever the service starts, it takes up every turn that has begun and not ended, even one that
//! another server is still running. Relay may neither start the service nor hold it back. So the
//! private server runs only while there is none, and a plugin ends it as soon as one registers.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

use relay_base::if_found;
use relay_private_server::{Contact, Environment};
use serde::Deserialize;
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::{Api, Owner, Session};
use crate::{Error, environment::config_with_plugin};

const PLUGIN: &str = include_str!("guard-plugin.js");
const PLUGIN_ID: &str = "relay.guard";
const TIME_TO_LOAD: Duration = Duration::from_secs(45);

/// What the service writes once it listens, and before it takes up any turn.
#[derive(Deserialize)]
pub struct Registration {
    /// New at each start.
    pub id: String,
    pub url: String,
    pub pid: u32,
    pub password: Option<String>,
}

impl Registration {
    pub fn read() -> io::Result<Option<Self>> {
        let state = env::var_os("XDG_STATE_HOME").filter(|it| !it.is_empty()).map(PathBuf::from);
        let Some(state) = state.or_else(|| Some(env::home_dir()?.join(".local/state"))) else {
            return Ok(None);
        };
        let file = state.join("opencode/service.json");
        let Some(bytes) = if_found(fs::read(&file))? else { return Ok(None) };
        // The parser's own words could quote the password.
        let unreadable = |_| io::Error::other(format!("{} is not a registration", file.display()));
        serde_json::from_slice(&bytes).map_err(unreadable)
    }

    pub fn has_process(&self) -> bool {
        relay_private_server::is_running(self.pid)
    }

    pub fn into_contact(self) -> Contact {
        Contact { address: self.url, secret: self.password }
    }
}

/// Writes the plugin for a server that is about to start on `port`, and returns the inline
/// configuration that loads it. `dead` is the id in a registration that was left behind.
pub fn install_guard(
    dir: &Path,
    environment: &Environment,
    port: u16,
    dead: Option<String>,
) -> Result<String, Error> {
    let plugin = dir.join("guard-plugin");
    fs::create_dir_all(&plugin)?;
    fs::write(plugin.join("index.js"), PLUGIN)?;
    fs::write(plugin.join("start.json"), json!({ "port": port, "dead": dead }).to_string())?;
    config_with_plugin(&plugin, environment).ok_or(Error::Unguarded)
}

#[derive(Deserialize)]
struct Plugin {
    id: Option<String>,
    state: PluginState,
}

#[derive(Deserialize)]
struct PluginState {
    status: String,
}

impl Api {
    /// Has OpenCode load the folder of `session`, which takes seconds after its start. It would
    /// otherwise do so within the first prompt, where a crash leaves in doubt whether that was stored.
    pub async fn load_folder(&self, session: &Session) -> Result<(), Error> {
        match self.await_plugins(session, |all| !all.is_empty()).await {
            // The prompt itself will load it.
            Ok(_) | Err(Error::NotFound | Error::Unrecognised) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Fails if this is the private server, and a turn of `session` would run without the plugin.
    pub async fn check_guard(&self, session: &Session) -> Result<(), Error> {
        if self.owner != Owner::Relay {
            return Ok(());
        }
        let is_guard =
            |it: &Plugin| it.id.as_deref() == Some(PLUGIN_ID) && it.state.status == "active";
        let is_guarded = self.await_plugins(session, |all| all.iter().any(is_guard)).await?;
        if is_guarded { Ok(()) } else { Err(Error::Unguarded) }
    }

    /// Asking has OpenCode load the folder's plugins, its own included, which it lists once they are
    /// loaded. False if the list does not `suffice` in time.
    async fn await_plugins(
        &self,
        session: &Session,
        suffice: impl Fn(&[Plugin]) -> bool,
    ) -> Result<bool, Error> {
        let deadline = Instant::now() + TIME_TO_LOAD;
        while Instant::now() < deadline {
            let all: Vec<Plugin> =
                self.data(self.get_in(&session.location, &["api", "plugin"])).await?;
            if suffice(&all) {
                return Ok(true);
            }
            sleep(Duration::from_millis(100)).await;
        }
        Ok(false)
    }
}
