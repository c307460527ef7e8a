//! The `demo` service of `docker-compose.yml`.

use std::net::SocketAddr;

use anyhow::Result;
use clap::Parser;
use relay_sdk::{Client, v1::CreateBindingRequest};
use relay_tests::codex::{Home, Listen, Server};

const BINDING: &str = "demo";

/// Serves the real Codex on a model that echoes, and binds one thread of it as `demo`.
///
/// It needs `codex` on the PATH, and an admin's RELAY_URL and RELAY_TOKEN.
#[derive(Parser)]
struct Args {
    /// The loopback address at which the native carrier looks for Codex
    listen: SocketAddr,
}

#[tokio::main]
async fn main() -> Result<()> {
    let shutdown = relay_service::shutdown_on_signal()?;
    let home = Home::with_program("codex".into()).await?;
    let server = Server::start(&home, Listen::At(Args::parse().listen), &[]).await?;
    let owner = server.client().await?;
    let target = format!("codex:{}", owner.thread().await?);

    let relay = Client::connect().await?;
    // The last run's thread went with it.
    relay.unbind(BINDING).await.or_else(|error| error.is_not_found().then_some(()).ok_or(error))?;
    let name = BINDING.to_owned();
    relay
        .bind(CreateBindingRequest { name, target, allow_send: true, ..Default::default() })
        .await?;
    println!("Try: docker compose exec coordinator relay ask {BINDING} Hello");
    shutdown.cancelled().await;
    Ok(())
}
