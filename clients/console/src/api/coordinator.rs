//! The console's one connection to the coordinator.

use std::{sync::Arc, time::Duration};

use relay_kit::{Failure, Outcome};
use relay_sdk::{Client, Connector};
use relay_service::Settings;
use tokio::sync::Mutex;

/// A person is looking at the page, so an outage is reported rather than sat out.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Coordinator {
    connector: Connector,
    client: Arc<Mutex<Option<Client>>>,
}

impl Coordinator {
    pub fn new(settings: &Settings) -> Self {
        let connector = Connector::new(settings.clone()).patience(PATIENCE);
        Self { connector, client: Arc::default() }
    }

    /// Starts nothing.
    pub async fn client(&self) -> Outcome<Client> {
        soon(async {
            let mut kept = self.client.lock().await;
            match kept.clone() {
                Some(client) => Ok(client),
                None => Ok(kept.insert(self.connector.connect().await?).clone()),
            }
        })
        .await
    }

    /// Starts the local stack if there is no other.
    pub async fn start(&self) -> Outcome<Client> {
        Ok(self.connector.clone().start_local().connect().await?)
    }

    /// Has the next call connect anew, and so read the token and the address again.
    pub fn forget(&self) {
        if let Ok(mut kept) = self.client.try_lock() {
            *kept = None;
        }
    }
}

/// For a call that a healthy coordinator answers at once.
pub async fn soon<T>(call: impl Future<Output = relay_sdk::Result<T>>) -> Outcome<T> {
    let silent = |_| {
        let detail = format!("the coordinator has not answered for {} s", PATIENCE.as_secs());
        let remedy = "`relay status` shows its state, and `relay restart` starts it anew.";
        Failure::new("coordinator_unreachable".into(), detail, remedy)
    };
    Ok(tokio::time::timeout(PATIENCE, call).await.map_err(silent)??)
}
