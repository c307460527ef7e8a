//! `relay serve`

use relay_kit::{Outcome, Output};

use crate::{
    carriers::{self, BuiltIn},
    coordinator, failure,
    instance::Instance,
    service::{Flags, announce, as_service, listen, loopback},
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
    /// Reaches the hosts that have an API of their own; 127.0.0.1:7441 by default, and the host route on port 7443
    CarrierNative,
    /// Reaches ChatGPT through your browser; 127.0.0.1:7442 by default
    CarrierBrowser,
}

impl Serve {
    pub async fn run(self, out: &Output) -> Outcome {
        match self.service {
            Service::Coordinator => self.coordinator(out).await,
            Service::CarrierNative => {
                self.carriers("relay-carrier-native", BuiltIn::Native, &[BuiltIn::Agent], out).await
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
        let key = if self.flags.listen.is_some() { "listen".into() } else { main.listen_key() };
        as_service(service, &self.flags, async |settings, shutdown| {
            let listener = listen(settings, &key, loopback(main.port())).await?;
            let (url, ip) = (listener.url(), listener.address().ip());
            let mut ready = vec![main.open(settings, listener)?];
            for &carrier in beside {
                let default = (ip, carrier.port()).into();
                let listener = listen(settings, &carrier.listen_key(), default).await?;
                ready.push(carrier.open(settings, listener)?);
            }
            announce(out, settings, &url)?;
            carriers::serve(ready, &shutdown).await
        })
        .await
    }
}
