//! A TCP connection between two of the soak's own processes, which can be cut or stalled.

use std::{net::SocketAddr, time::Duration};

use anyhow::{Context, Result};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpStream,
        tcp::{OwnedReadHalf, OwnedWriteHalf},
    },
    sync::watch,
    task::JoinSet,
    time::{Instant, sleep_until},
};
use tokio_util::task::AbortOnDropHandle;

pub struct Link {
    /// The upstream's URL, with this link's address in it.
    pub url: String,
    cuts: watch::Sender<()>,
    stalled_until: watch::Sender<Instant>,
    _accepting: AbortOnDropHandle<()>,
}

impl Link {
    /// `upstream` is `scheme://ip:port`.
    pub async fn to(upstream: &str) -> Result<Self> {
        let (scheme, address) = upstream.split_once("://").context("not a URL")?;
        let address: SocketAddr = address.trim_end_matches('/').parse()?;
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("{scheme}://{}", listener.local_addr()?);
        let (cuts, stalled_until) = (watch::Sender::new(()), watch::Sender::new(Instant::now()));
        let (cutting, stall) = (cuts.clone(), stalled_until.subscribe());
        let accepting = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                let (mut cut, stall) = (cutting.subscribe(), stall.clone());
                connections.spawn(async move {
                    tokio::select! {
                        _ = join(client, address, stall) => {}
                        _ = cut.changed() => {}
                    }
                });
                while connections.try_join_next().is_some() {}
            }
        });
        Ok(Self { url, cuts, stalled_until, _accepting: AbortOnDropHandle::new(accepting) })
    }

    /// Closes every open connection, and loses what was on its way.
    pub fn cut(&self) {
        self.cuts.send_replace(());
    }

    /// Holds all bytes back. They arrive late, even if their sender has been killed meanwhile.
    pub fn stall(&self, time: Duration) {
        self.stalled_until.send_replace(Instant::now() + time);
    }
}

async fn join(client: TcpStream, to: SocketAddr, stall: watch::Receiver<Instant>) -> Result<()> {
    let server = TcpStream::connect(to).await?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let ((from_client, to_client), (from_server, to_server)) =
        (client.into_split(), server.into_split());
    let (up, down) =
        tokio::join!(pass(from_client, to_server, &stall), pass(from_server, to_client, &stall));
    up.and(down)
}

async fn pass(
    mut from: OwnedReadHalf,
    mut to: OwnedWriteHalf,
    stall: &watch::Receiver<Instant>,
) -> Result<()> {
    let mut buffer = vec![0; 16 << 10];
    while let count @ 1.. = from.read(&mut buffer).await? {
        let until = *stall.borrow();
        if Instant::now() < until {
            sleep_until(until).await;
        }
        to.write_all(&buffer[..count]).await?;
    }
    Ok(())
}
