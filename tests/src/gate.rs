//! A place where a test holds something up, to act at a known moment instead of after a sleep.

use std::time::Duration;

use anyhow::{Context, Result};
use tokio::{sync::watch, time::timeout};

#[derive(Clone, Debug, Default)]
pub struct Gate(watch::Sender<State>);

#[derive(Debug, Default)]
struct State {
    reached: bool,
    open: bool,
}

impl Gate {
    pub fn new() -> Self {
        Self::default()
    }

    /// Returns once something has come to the gate.
    pub async fn reached(&self) -> Result<()> {
        let mut state = self.0.subscribe();
        let reached = timeout(Duration::from_secs(120), state.wait_for(|state| state.reached));
        reached.await.context("nothing came to the gate")??;
        Ok(())
    }

    /// Lets through whatever waits, now and from now on.
    pub fn open(&self) {
        self.0.send_modify(|state| state.open = true);
    }

    /// Waits at the gate until it is open.
    pub async fn pass(&self) {
        self.0.send_modify(|state| state.reached = true);
        self.0.subscribe().wait_for(|state| state.open).await.ok();
    }
}
