//! The `demo` service of `docker-compose.yml`: the real Codex on a model that echoes, with one
//! thread bound as `demo`.
//!
//! It needs `codex` and `relay` on the PATH, and an admin's `RELAY_URL` and `RELAY_TOKEN`.

use std::{env, time::Duration};

use anyhow::{Context, Result, bail};
use relay_demo::{Model, ScratchHome, succeed};
use tokio::{
    net::TcpStream,
    process::Command,
    signal::unix::{SignalKind, signal},
};

#[tokio::main]
async fn main() -> Result<()> {
    let address = env::args().nth(1).context("give the address at which Codex is to listen")?;
    let mut terminated = signal(SignalKind::terminate())?;
    let home = ScratchHome::new(&Model::start().await?)?;
    let thread = home.new_thread().await?;
    let listen = format!("--listen=ws://{address}");
    let mut server = home.command("codex").args(["app-server", &listen]).spawn()?;
    tokio::select! {
        ended = server.wait() => bail!("Codex ended with {}", ended?),
        Err(error) = bind(&address, &thread) => Err(error),
        _ = terminated.recv() => Ok(()),
    }
}

async fn bind(address: &str, thread: &str) -> Result<()> {
    while TcpStream::connect(address).await.is_err() {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    // The last run's thread went with it. On a first run there is nothing to unbind.
    Command::new("relay").args(["unbind", "demo"]).output().await?;
    succeed(Command::new("relay").args(["bind", "demo", thread, "--allow-send"])).await?;
    println!("Try: docker compose exec coordinator relay ask demo Hello");
    Ok(())
}
