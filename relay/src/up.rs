//! `relay up`: the coordinator and the built-in carriers in one process.

use std::time::Duration;

use relay_carrier_native::end_with_home;
use relay_kit::{Exit, Outcome, Output};
use relay_service::{CancellationToken, Claim, Listener, Settings};

use crate::{
    carriers::{self, BuiltIn},
    coordinator, detach, failure,
    instance::Instance,
    service::{Flags, as_service, listen, loopback},
};

/// How long the stack of a deleted home may still hold the address that is set.
const TIME_TO_LEAVE: Duration = Duration::from_secs(1);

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
        as_service("relay", &self.flags, async |settings, stop| {
            let home = settings.home();
            let claim = home.claim().map_err(failure::service)?;
            Instance::record(home, self.detached.then(|| self.flags.to_args().collect()));
            tokio::select! {
                served = serve(settings, &claim, stop, out) => served,
                () = end_with_home(home.path(), || claim.is_lost()) => {
                    tracing::error!("the home was deleted or moved");
                    // An orderly end would write into whichever home is next at that path.
                    std::process::exit(Exit::Failed as i32)
                }
            }
        })
        .await
    }
}

async fn serve(
    settings: &Settings,
    claim: &Claim,
    shutdown: CancellationToken,
    out: &Output,
) -> Outcome {
    let listener = bind_coordinator(settings, claim).await?;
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
        coordinator::serve(settings, claim, listener, channels, shutdown.clone(), out).await
    };
    let carrying =
        async { carriers::serve(ready, &carriers_stop).await.inspect_err(|_| shutdown.cancel()) };
    let (coordinated, carried) = tokio::join!(coordinating, carrying);
    coordinated.and(carried)
}

/// Unless an address is set: the home's last port, the usual one, or any, so homes never collide.
async fn bind_coordinator(settings: &Settings, claim: &Claim) -> Outcome<Listener> {
    let last = claim.previous_url().and_then(|url| url.rsplit_once(':')?.1.parse().ok());
    for port in last.into_iter().chain([coordinator::PORT]) {
        if let Ok(listener) = listen(settings, "listen", loopback(port)).await {
            return Ok(listener);
        }
    }
    if settings.text("listen").is_some() && claim.previous_url().is_none() {
        tokio::time::sleep(TIME_TO_LEAVE).await;
    }
    listen(settings, "listen", loopback(0)).await
}
