//! A bad stretch of network between a coordinator and its database or its carrier.

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex},
};

use anyhow::Result;
use relay_tests::gate::Gate;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    task::JoinSet,
};
use tokio_util::task::AbortOnDropHandle;

pub struct Proxy {
    pub address: SocketAddr,
    trap: Arc<Mutex<Option<Trap>>>,
    _task: AbortOnDropHandle<()>,
}

/// What befalls a connection when its client says certain words.
#[derive(Clone)]
pub enum Fault {
    /// Once: they wait at the gate, and all that follows waits behind them.
    Delay(Gate),
    /// Once: the server gets them, and its answer breaks the connection. The gate is then reached.
    LoseAnswer(Gate),
    /// Every time: the server never gets them.
    Swallow,
}

type Trap = (String, Fault);

impl Proxy {
    pub async fn to(server: SocketAddr) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let (address, trap) = (listener.local_addr()?, Arc::<Mutex<_>>::default());
        let traps = trap.clone();
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(carry(client, server, traps.clone()));
            }
        });
        Ok(Self { address, trap, _task: AbortOnDropHandle::new(task) })
    }

    pub fn on(&self, words: &str, fault: Fault) {
        *self.trap.lock().unwrap() = Some((words.to_owned(), fault));
    }
}

async fn carry(
    mut client: TcpStream,
    server: SocketAddr,
    trap: Arc<Mutex<Option<Trap>>>,
) -> Result<()> {
    let mut server = TcpStream::connect(server).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (mut said, mut answered) = (vec![0; 1 << 16], vec![0; 1 << 16]);
    loop {
        tokio::select! {
            count = client.read(&mut said) => {
                let said = &said[..count?];
                match spring(&trap, said) {
                    _ if said.is_empty() => return Ok(()),
                    Some(Fault::Swallow) => continue,
                    Some(Fault::Delay(gate)) => gate.pass().await,
                    Some(Fault::LoseAnswer(gate)) => {
                        server.write_all(said).await?;
                        server.read_u8().await?;
                        drop(client);
                        gate.pass().await;
                        return Ok(());
                    }
                    None => {}
                }
                server.write_all(said).await?;
            }
            count = server.read(&mut answered) => match count? {
                0 => return Ok(()),
                count => client.write_all(&answered[..count]).await?,
            },
        }
    }
}

fn spring(trap: &Mutex<Option<Trap>>, said: &[u8]) -> Option<Fault> {
    let mut trap = trap.lock().unwrap();
    let (_, fault) =
        trap.clone().filter(|(words, _)| String::from_utf8_lossy(said).contains(words))?;
    trap.take_if(|_| !matches!(fault, Fault::Swallow));
    Some(fault)
}
