//! Finding the coordinator, and starting the local one.

use std::{env, process::Stdio, sync::Arc, time::Duration};

use relay_base::{CallerSettings, Channel, Settings, Token, Trust, program};
use tokio::process::Command;

use crate::{Error, Result};

const HEALTH_TIMEOUT: Duration = Duration::from_secs(15);
/// How the name of the variable ends that an agent's sandbox sets when it has no network.
const NO_NETWORK: &[u8] = b"_SANDBOX_NETWORK_DISABLED";

/// Something that a person who is waiting would want to be told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[non_exhaustive]
pub enum Notice {
    #[strum(to_string = "starting Relay in the background; `relay down` stops it")]
    Starting,
    #[strum(to_string = "the coordinator does not answer; waiting for it to come back")]
    Lost,
    #[strum(to_string = "the coordinator is back")]
    Back,
}

/// How to reach the coordinator: at `RELAY_URL` with `RELAY_TOKEN`, or else through `RELAY_HOME`.
#[derive(Clone)]
pub struct Connector {
    settings: Settings,
    named_url: Option<String>,
    start_local: bool,
    pub(crate) patience: Duration,
    pub(crate) notify: Arc<dyn Fn(Notice) + Send + Sync>,
}

/// A channel to where the coordinator was last found.
#[derive(Clone)]
pub(crate) struct Link {
    pub url: String,
    pub channel: Channel,
}

impl Connector {
    pub fn from_env() -> Result<Self> {
        Ok(Self::new(Settings::load()?))
    }

    /// Reads the keys `url`, `token` and `token_file`, and those of [`Trust`].
    pub fn new(settings: Settings) -> Self {
        let (named_url, patience) = (settings.text("url"), Duration::from_secs(60));
        Self { named_url, settings, start_local: false, patience, notify: Arc::new(drop) }
    }

    /// If no coordinator is configured or running, [`connect`](Self::connect) starts one by running
    /// this very program with `up --detach`. So it is for the `relay` program only.
    #[must_use]
    pub fn start_local(self) -> Self {
        Self { start_local: true, ..self }
    }

    /// How long starting and waiting bear with a coordinator that is away; a minute by default.
    #[must_use]
    pub fn patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    #[must_use]
    pub fn on_notice(self, notify: impl Fn(Notice) + Send + Sync + 'static) -> Self {
        Self { notify: Arc::new(notify), ..self }
    }

    /// Returns once the coordinator has answered a health check.
    pub(crate) async fn reach(&self) -> Result<Link> {
        let sandboxed =
            env::vars_os().any(|(name, _)| name.as_encoded_bytes().ends_with(NO_NETWORK));
        if self.start_local && !sandboxed && self.url().is_none() {
            self.start().await?;
        }
        let reach = async {
            let link = self.link(self.url().ok_or(Error::NotRunning)?)?;
            match link.channel.check_health(HEALTH_TIMEOUT).await {
                Ok(()) => Ok(link),
                Err(cause) => Err(Error::Unreachable { url: link.url, cause }),
            }
        };
        match reach.await {
            Err(Error::NotRunning | Error::Unreachable { .. }) if sandboxed => {
                Err(Error::Sandboxed)
            }
            reached => reached,
        }
    }

    /// Asked before every call: a local coordinator may come back on another port, and whoever
    /// has its old port must not be shown the token.
    pub(crate) fn url(&self) -> Option<String> {
        self.named_url.clone().or_else(|| self.local_url())
    }

    fn local_url(&self) -> Option<String> {
        self.settings.home().running().map(|running| running.url)
    }

    /// The home's own token is shown only to the home's own coordinator.
    pub fn token_for(&self, url: &str) -> Result<Token> {
        let settings = &self.settings;
        match settings.read::<CallerSettings>()?.token {
            Some(token) => Ok(token),
            None if !settings.is_remote() || self.local_url().as_deref() == Some(url) => {
                Ok(Token::read(&settings.home().local_token_file())?)
            }
            None => {
                let problem = "RELAY_URL needs one; `relay token create` makes it";
                Err(settings.invalid("token", problem).into())
            }
        }
    }

    pub(crate) fn link(&self, url: String) -> Result<Link> {
        let (settings, token) = (&self.settings, self.token_for(&url)?);
        let mut channel = Channel::new(&url, Some(&token), &settings.read::<Trust>()?)
            .map_err(|error| settings.invalid("url", error))?;
        if let Ok(traceparent) = env::var("TRACEPARENT") {
            channel = channel.with_traceparent(&traceparent);
        }
        Ok(Link { url, channel })
    }

    async fn start(&self) -> Result<()> {
        (self.notify)(Notice::Starting);
        let home = self.settings.home();
        let see_log =
            || format!("See {}, or run `relay up` to watch it.", home.log_file().display());
        let output = Command::new(program::own())
            .args(["up", "--detach", "--json"])
            .env("RELAY_HOME", home.path())
            .stdin(Stdio::null())
            .output()
            .await
            .map_err(|cause| Error::StartFailed { detail: cause.to_string(), remedy: see_log() })?;
        // Another client may have won the race to start it.
        if output.status.success() || self.url().is_some() {
            return Ok(());
        }
        let told: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        let text = |key| told[key].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        Err(Error::StartFailed {
            detail: text("detail").unwrap_or_else(|| output.status.to_string()),
            remedy: text("remedy").unwrap_or_else(see_log),
        })
    }
}
