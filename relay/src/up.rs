//! `relay up`: the coordinator and the built-in carriers in one process.

use relay_cli::{Outcome, Output};
use relay_service::{CancellationToken, Claim, Listener, Settings};

use crate::{
    carriers::{self, BuiltIn},
    coordinator, detach, failure,
    serve::{Flags, as_service, listen, loopback},
};

#[derive(clap::Args)]
pub struct Up {
    /// Run in the background, and return once it is serving
    #[arg(short, long)]
    detach: bool,
    /// This is the process that `--detach` starts.
    #[arg(long, hide = true, conflicts_with = "detach")]
    detached: bool,
    #[command(flatten)]
    flags: Flags,
}

impl Up {
    pub async fn run(self, out: &Output) -> Outcome {
        if self.detach {
            return detach::start(&self.flags, out).await;
        }
        if self.detached {
            detach::leave_terminal();
        }
        as_service("relay", &self.flags, async |settings, stop| serve(settings, stop, out).await)
            .await
    }
}

async fn serve(settings: &Settings, shutdown: CancellationToken, out: &Output) -> Outcome {
    let claim = settings.home().claim().map_err(failure::service)?;
    let listener = front_door(settings, &claim).await?;
    let mut channels = carriers::configured(settings)?;

    // These hops begin and end in this process, at an address that no certificate names.
    let inner = settings.clone().without("listen").without("tls_cert").without("tls_key");
    let mut ready = Vec::new();
    for carrier in BuiltIn::ALL {
        if !channels.contains_key(carrier.name()) {
            let listener = listen(&inner, "listen", loopback(0)).await?;
            channels.insert(carrier.name().into(), carriers::channel(settings, &listener.url())?);
            ready.push(carrier.open(settings, listener)?);
        }
    }

    // The carriers stop last, since an attempt in flight still needs its answer from them.
    let carriers_stop = CancellationToken::new();
    let coordinating = async {
        let _then = carriers_stop.drop_guard_ref();
        coordinator::serve(settings, &claim, listener, channels, shutdown.clone(), out).await
    };
    let carrying =
        async { carriers::serve(ready, &carriers_stop).await.inspect_err(|_| shutdown.cancel()) };
    let (coordinated, carried) = tokio::join!(coordinating, carrying);
    coordinated.and(carried)
}

/// Unless an address is set: the home's last port, the usual one, or any, so homes never collide.
async fn front_door(settings: &Settings, claim: &Claim) -> Outcome<Listener> {
    let last = claim.previous_url().and_then(|url| url.rsplit_once(':')?.1.parse().ok());
    for port in last.into_iter().chain([coordinator::PORT]) {
        if let Ok(listener) = listen(settings, "listen", loopback(port)).await {
            return Ok(listener);
        }
    }
    listen(settings, "listen", loopback(0)).await
}
