//! `relay serve`, and what every serving process does first and last.

use std::net::{Ipv4Addr, SocketAddr};

use relay_cli::{Outcome, Output};
use relay_service::{CancellationToken, Listener, Settings, shutdown_on_signal, telemetry};
use serde_json::json;

use crate::{carriers::BuiltIn, failure};

#[derive(clap::Args)]
pub struct Serve {
    service: Service,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Service {
    /// Reaches Codex and OpenCode; 127.0.0.1:7441 by default
    CarrierNative,
    /// Reaches ChatGPT through your browser; 127.0.0.1:7442 by default
    CarrierBrowser,
}

/// The settings that can also be given as flags.
#[derive(clap::Args)]
pub struct Flags {
    /// The address to listen on, such as 127.0.0.1:7440
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<String>,
    /// Listen beyond loopback without TLS
    #[arg(long)]
    allow_plaintext: bool,
    /// How to write the log on stderr
    #[arg(long, value_name = "FORMAT", value_parser = ["text", "json"])]
    log_format: Option<String>,
}

impl Serve {
    pub async fn run(self, out: &Output) -> Outcome {
        let (name, carrier) = match self.service {
            Service::CarrierNative => ("relay-carrier-native", BuiltIn::Native),
            Service::CarrierBrowser => ("relay-carrier-browser", BuiltIn::Browser),
        };
        let flags = &self.flags;
        as_service(name, flags, async |settings, shutdown| {
            // The services may share one relay.toml, where `listen` is the coordinator's.
            let key = match flags.listen {
                Some(_) => "listen".to_owned(),
                None => format!("{}_listen", carrier.name()),
            };
            let listener = listen(settings, &key, carrier.port()).await?;
            let carrier = carrier.open(settings).await?;
            announce(out, settings, &listener.url())?;
            carrier.serve(listener, shutdown).await.map_err(failure::carrier)
        })
        .await
    }
}

/// Runs `serve` with the settings read, telemetry on and signals caught.
pub async fn as_service(
    name: &'static str,
    flags: &Flags,
    serve: impl AsyncFnOnce(&Settings, CancellationToken) -> Outcome,
) -> Outcome {
    let settings = Settings::load()
        .map_err(failure::service)?
        .with("listen", flags.listen.clone().unwrap_or_default())
        .with("log_format", flags.log_format.clone().unwrap_or_default())
        .with("allow_plaintext", if flags.allow_plaintext { "true" } else { "" });
    let shutdown = shutdown_on_signal().map_err(failure::service)?;
    let telemetry = telemetry::init(name, &settings).map_err(failure::service)?;
    let outcome = serve(&settings, shutdown).await;
    if outcome.is_ok() {
        tracing::info!("stopped");
    }
    telemetry.flush().await;
    outcome
}

/// Binds the address under `key`, or else `port` on loopback.
pub async fn listen(settings: &Settings, key: &str, port: u16) -> Outcome<Listener> {
    let default = SocketAddr::from((Ipv4Addr::LOCALHOST, port));
    Listener::bind(settings, key, default).await.map_err(failure::service)
}

/// Says that the service is ready: in the log, and with `--json` on stdout.
pub fn announce(out: &Output, settings: &Settings, url: &str) -> Outcome {
    let home = settings.home().path().display().to_string();
    tracing::info!(url, home, "serving");
    out.result(json!({ "url": url, "pid": std::process::id(), "home": home }), String::new)
}
