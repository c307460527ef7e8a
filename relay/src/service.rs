//! What every serving process does first and last.

use std::net::{Ipv4Addr, SocketAddr};

use relay_kit::{Outcome, Output};
use relay_service::{CancellationToken, Listener, Settings, shutdown_on_signal, telemetry};
use serde_json::json;

use crate::failure;

/// The settings that can also be given as flags.
#[derive(clap::Args)]
pub struct Flags {
    /// The address to listen on, such as 127.0.0.1:7440
    #[arg(long, value_name = "ADDRESS")]
    pub listen: Option<String>,
    /// Listen beyond loopback without TLS
    #[arg(long)]
    allow_plaintext: bool,
    /// How to write the log on stderr
    #[arg(long, value_name = "FORMAT", value_parser = ["text", "json"])]
    log_format: Option<String>,
}

impl Flags {
    /// As they were given.
    pub fn to_args(&self) -> impl Iterator<Item = String> {
        let listen = self.listen.as_ref().map(|address| format!("--listen={address}"));
        let format = self.log_format.as_ref().map(|format| format!("--log-format={format}"));
        let plaintext = self.allow_plaintext.then(|| "--allow-plaintext".to_owned());
        [listen, format, plaintext].into_iter().flatten()
    }

    fn settings(&self) -> Outcome<Settings> {
        Ok(Settings::load()
            .map_err(failure::service)?
            .with("listen", self.listen.clone().unwrap_or_default())
            .with("log_format", self.log_format.clone().unwrap_or_default())
            .with("allow_plaintext", if self.allow_plaintext { "true" } else { "" }))
    }
}

/// Runs `serve` with the settings read, telemetry on and signals caught.
pub async fn as_service(
    name: &'static str,
    flags: &Flags,
    serve: impl AsyncFnOnce(&Settings, CancellationToken) -> Outcome,
) -> Outcome {
    let settings = flags.settings()?;
    let shutdown = shutdown_on_signal().map_err(failure::service)?;
    let telemetry = telemetry::init(name, &settings).map_err(failure::service)?;
    let outcome = serve(&settings, shutdown).await;
    if outcome.is_ok() {
        tracing::info!("stopped");
    }
    telemetry.flush().await;
    outcome
}

pub fn loopback(port: u16) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, port).into()
}

/// Binds the address under `key`, or else `default`.
pub async fn listen(settings: &Settings, key: &str, default: SocketAddr) -> Outcome<Listener> {
    Listener::bind(settings, key, default).await.map_err(failure::service)
}

/// Says that the service is ready: in the log, and with `--json` on stdout.
pub fn announce(out: &Output, settings: &Settings, url: &str) -> Outcome {
    let home = settings.home().path().display().to_string();
    tracing::info!(url, home, "serving");
    out.result(json!({ "url": url, "pid": std::process::id(), "home": home }), String::new)
}
