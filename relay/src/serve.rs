//! `relay serve`, and what every serving process does first and last.

use std::net::{Ipv4Addr, SocketAddr};

use relay_kit::{Outcome, Output};
use relay_service::{CancellationToken, Listener, Settings, shutdown_on_signal, telemetry};
use serde_json::json;

use crate::{
    carriers::{self, BuiltIn},
    coordinator, failure,
    instance::Instance,
};

#[derive(clap::Args)]
pub struct Serve {
    service: Service,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Service {
    /// Keeps the store and serves the API; 127.0.0.1:7440 by default
    Coordinator,
    /// Reaches Codex and OpenCode; 127.0.0.1:7441 by default, and the host route on port 7443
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

impl Serve {
    pub async fn run(self, out: &Output) -> Outcome {
        match self.service {
            Service::Coordinator => self.coordinator(out).await,
            Service::CarrierNative => {
                self.carriers("relay-carrier-native", BuiltIn::Native, &[BuiltIn::Host], out).await
            }
            Service::CarrierBrowser => {
                self.carriers("relay-carrier-browser", BuiltIn::Browser, &[], out).await
            }
        }
    }

    async fn coordinator(&self, out: &Output) -> Outcome {
        as_service("relay-coordinator", &self.flags, async |settings, shutdown| {
            let claim = settings.home().claim().map_err(failure::service)?;
            Instance::record(settings.home(), None);
            let listener = listen(settings, "listen", loopback(coordinator::PORT)).await?;
            let mut channels = carriers::configured(settings)?;
            if channels.is_empty() {
                let scheme = if settings.text("tls_cert").is_some() { "https" } else { "http" };
                for carrier in BuiltIn::ALL {
                    let url = format!("{scheme}://{}", loopback(carrier.port()));
                    channels.insert(carrier.name().into(), carriers::channel(settings, &url)?);
                }
            }
            coordinator::serve(settings, &claim, listener, channels, shutdown, out).await
        })
        .await
    }

    /// Serves `main`, and each of `beside` on a port of its own at the same IP address.
    async fn carriers(
        &self,
        service: &'static str,
        main: BuiltIn,
        beside: &[BuiltIn],
        out: &Output,
    ) -> Outcome {
        // The services may share one relay.toml, where `listen` is the coordinator's.
        let own_key = |carrier: BuiltIn| format!("{}_listen", carrier.name());
        let key = if self.flags.listen.is_some() { "listen".into() } else { own_key(main) };
        as_service(service, &self.flags, async |settings, shutdown| {
            let listener = listen(settings, &key, loopback(main.port())).await?;
            let (url, ip) = (listener.url(), listener.address().ip());
            let mut ready = vec![main.open(settings, listener)?];
            for &carrier in beside {
                let default = (ip, carrier.port()).into();
                let listener = listen(settings, &own_key(carrier), default).await?;
                ready.push(carrier.open(settings, listener)?);
            }
            announce(out, settings, &url)?;
            carriers::serve(ready, &shutdown).await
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
