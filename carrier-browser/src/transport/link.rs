//! Calls over a WebSocket, in the DevTools protocol's envelope. The extension uses it too.

use std::time::Duration;

use futures_util::{Sink, Stream};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::broadcast::{self, error::RecvError};

use super::Error;

pub(super) struct Link {
    client: relay_rpc::Client,
    /// The sessions that end. The calls to a tab that has closed are never answered.
    ended: broadcast::Sender<String>,
}

impl Link {
    pub fn new<M: From<String> + Clone + Send + Sync + 'static>(
        sink: impl Sink<M> + Send + 'static,
        stream: impl Stream<Item = String> + Send + 'static,
    ) -> Self {
        let ended = broadcast::Sender::new(64);
        let tell = ended.clone();
        let hear = move |_, method: &str, params: &str| {
            if method == "Target.detachedFromTarget" {
                let params: Value = serde_json::from_str(params).ok()?;
                tell.send(params["sessionId"].as_str()?.to_owned()).ok();
            }
            None
        };
        Self { client: relay_rpc::Client::new(sink, stream, None, hear), ended }
    }

    pub fn is_open(&self) -> bool {
        !self.client.closed().is_cancelled()
    }

    #[tracing::instrument(name = "browser.call", level = "debug", skip_all, fields(method = method))]
    pub async fn call<T: DeserializeOwned>(
        &self,
        session: Option<&str>,
        method: &str,
        params: Value,
        within: Duration,
    ) -> Result<T, Error> {
        let mut request = json!({ "method": method, "params": params });
        if let Some(session) = session {
            request["sessionId"] = session.into();
        }
        let mut ended = self.ended.subscribe();
        let session_ends = async {
            let is_ours = |id: Result<String, RecvError>| id.is_ok_and(|id| Some(&*id) == session);
            while !is_ours(ended.recv().await) {}
        };
        let result = tokio::select! {
            biased;
            answer = self.client.call(request) => answer.map_err(|error| match error {
                relay_rpc::Error::Server(error) => Error::Refused(error.message),
                _ => Error::Closed,
            })?,
            () = session_ends => return Err(Error::Closed),
            () = tokio::time::sleep(within) => return Err(Error::Silent),
        };
        serde_json::from_str(result.get())
            .map_err(|_| Error::Refused(format!("something unexpected to {method}")))
    }
}
