//! `relay console`

use std::{io, net::Ipv4Addr, ops::RangeInclusive, time::Duration};

use axum::middleware::from_fn_with_state;
use relay_kit::{
    Failure, Outcome, Output, Reason,
    console::{Console, failed, home},
};
use relay_packs::Store;
use relay_service::{Claim, Error, Settings, settings::Parsed, shutdown_on_signal};
use serde_json::json;
use tokio::net::TcpListener;

use crate::{api, assets, guard};

/// Tried in order when no port is named, since Context Relay has the same default.
const PORTS: RangeInclusive<u16> = 6400..=6409;

relay_base::group! {
    pub struct ConsoleSettings {
        /// The port of [the console](console.md), or `0` for any. Unset, it is the last one used,
        /// or else the first free one from 6400 to 6409. The flag is `--port`.
        console_port: Option<Parsed<u16>>,
    }
}

/// Serve the web console: ask and steer conversations, find exchanges, and make packs
///
/// It listens on 127.0.0.1 only, and prints a link that holds its token.
#[derive(Debug, clap::Args)]
pub struct Command {
    /// The port, also RELAY_CONSOLE_PORT; 0 for any [default: the last one used, or 6400]
    #[arg(long)]
    port: Option<u16>,

    /// Serve in the background, until `relay down`
    #[arg(long)]
    detach: bool,
}

impl Command {
    pub async fn run(self, out: &Output) -> Outcome {
        let settings = Settings::load().map_err(failed)?;
        if self.detach {
            return announce(&Console::ensure(&settings, self.port).await?, out);
        }
        let ConsoleSettings { console_port } = settings.read().map_err(failed)?;
        let port = self.port.or(console_port.map(|port| port.0));
        settings.home().create().map_err(failed)?;
        match home(settings.home()).claim() {
            Ok(claim) => serve(settings, port, &claim, out).await,
            Err(error @ Error::HomeInUse { .. }) => {
                let console = rival(&settings).await?.ok_or_else(|| failed(error))?;
                out.note("the console is already being served; `relay down` stops it");
                announce(&console, out)
            }
            Err(error) => Err(failed(error)),
        }
    }
}

async fn serve(settings: Settings, port: Option<u16>, claim: &Claim, out: &Output) -> Outcome {
    let shutdown = shutdown_on_signal().map_err(failed)?;
    let store = Store::open(settings.home().path())?;
    store.sweep()?;
    let token = home(settings.home()).local_token().map_err(failed)?;
    let listener = listen(&ports(port, claim)).await?;
    let address = listener.local_addr().map_err(failed)?;
    let api = api::routes(store, settings).layer(from_fn_with_state(token.clone(), guard::token));
    let site = assets::routes().nest("/api", api);
    let site = site.layer(from_fn_with_state(address.port(), guard::own_page));

    let console = Console { origin: format!("http://{address}"), token, pid: std::process::id() };
    claim.publish(&console.origin).map_err(failed)?;
    announce(&console, out)?;
    // Nothing needs draining: a save is one rename, and the coordinator owns every send.
    let serving = shutdown.run_until_cancelled(axum::serve(listener, site).into_future());
    tokio::select! {
        served = serving => served.transpose().map(drop).map_err(failed),
        () = claim.lost() => Ok(()),
    }
}

/// Unless a port is named, the last one comes first, so that links and open windows go on working.
fn ports(named: Option<u16>, claim: &Claim) -> Vec<u16> {
    let last = claim.previous_url().and_then(|url| url.rsplit(':').next()?.parse().ok());
    match named {
        None => last.into_iter().chain(PORTS).collect(),
        Some(0) => last.into_iter().chain([0]).collect(),
        Some(port) => vec![port],
    }
}

async fn listen(ports: &[u16]) -> Outcome<TcpListener> {
    for port in ports {
        match TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).await {
            Err(error) if error.kind() == io::ErrorKind::AddrInUse => {}
            bound => return bound.map_err(failed),
        }
    }
    let ports: Vec<_> = ports.iter().map(u16::to_string).collect();
    let detail = format!("another program listens on port {}", ports.join(", "));
    let remedy = "Name a free one with --port or RELAY_CONSOLE_PORT.";
    Err(Failure::new(Reason::PortInUse, detail, remedy))
}

/// The console that holds the lock, which may not have published its address yet.
async fn rival(settings: &Settings) -> Outcome<Option<Console>> {
    let home = home(settings.home());
    for _ in 0..600 {
        if home.running().is_some() || !home.is_claimed() {
            break;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    Console::find(settings)
}

fn announce(console: &Console, out: &Output) -> Outcome {
    out.result(json!({ "url": console.link(None), "pid": console.pid }), || console.link(None))
}
