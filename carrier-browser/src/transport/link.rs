//! Numbered calls over a WebSocket, in the DevTools protocol's envelope. The extension uses it too.

use std::{
    collections::HashMap,
    pin::pin,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use futures_util::{Sink, SinkExt, Stream, StreamExt};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json, value::RawValue};
use tokio::sync::{mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;

use super::Error;

pub(super) struct Link {
    outgoing: mpsc::Sender<String>,
    calls: Arc<Calls>,
    next_id: AtomicU64,
    _pump: AbortOnDropHandle<()>,
}

/// The calls that wait for an answer.
#[derive(Default)]
struct Calls(Mutex<HashMap<u64, Waiting>>);

struct Waiting {
    session: Option<String>,
    answer: oneshot::Sender<Result<Option<Box<RawValue>>, Error>>,
}

/// Payloads stay raw: another tab's title can hold half a surrogate pair, which no `String` can.
#[derive(Deserialize)]
struct Incoming {
    id: Option<u64>,
    result: Option<Box<RawValue>>,
    error: Option<Refusal>,
    method: Option<String>,
    params: Option<Event>,
}

#[derive(Deserialize)]
struct Refusal {
    message: String,
}

#[derive(Deserialize)]
struct Event {
    #[serde(rename = "sessionId")]
    session: Option<String>,
}

impl Link {
    pub fn new(
        sink: impl Sink<String> + Send + 'static,
        stream: impl Stream<Item = String> + Send + 'static,
    ) -> Self {
        let (outgoing, mut queue) = mpsc::channel(16);
        let calls = Arc::new(Calls::default());
        let answered = calls.clone();
        let pump = tokio::spawn(async move {
            let write = async {
                let mut sink = pin!(sink);
                while let Some(text) = queue.recv().await {
                    if sink.send(text).await.is_err() {
                        break;
                    }
                }
            };
            let read = async {
                let mut stream = pin!(stream);
                while let Some(text) = stream.next().await {
                    answered.receive(&text);
                }
            };
            tokio::select! { () = write => {}, () = read => {} }
            // In this order, no call can slip in after the others were failed.
            queue.close();
            answered.lock().clear();
        });
        Self { outgoing, calls, next_id: AtomicU64::new(1), _pump: AbortOnDropHandle::new(pump) }
    }

    pub fn is_open(&self) -> bool {
        !self.outgoing.is_closed()
    }

    #[tracing::instrument(name = "browser.call", level = "debug", skip_all, fields(method = method))]
    pub async fn call<T: DeserializeOwned>(
        &self,
        session: Option<&str>,
        method: &str,
        params: Value,
        within: Duration,
    ) -> Result<T, Error> {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let mut message = json!({ "id": id, "method": method, "params": params });
        if let Some(session) = session {
            message["sessionId"] = session.into();
        }
        let (answer, answered) = oneshot::channel();
        {
            let mut calls = self.calls.lock();
            calls.retain(|_, call| !call.answer.is_closed());
            calls.insert(id, Waiting { session: session.map(str::to_owned), answer });
        }
        let exchange = async {
            self.outgoing.send(message.to_string()).await.map_err(|_| Error::Closed)?;
            answered.await.map_err(|_| Error::Closed)?
        };
        let result = tokio::time::timeout(within, exchange).await.map_err(|_| Error::Silent)??;
        serde_json::from_str(result.as_deref().map_or("null", RawValue::get))
            .map_err(|_| Error::Refused(format!("something unexpected to {method}")))
    }
}

impl Calls {
    fn lock(&self) -> MutexGuard<'_, HashMap<u64, Waiting>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn receive(&self, text: &str) {
        let Ok(incoming) = serde_json::from_str::<Incoming>(text) else { return };
        if let Some(call) = incoming.id.and_then(|id| self.lock().remove(&id)) {
            let refusal = incoming.error.map(|refusal| Error::Refused(refusal.message));
            // The caller may have stopped waiting.
            call.answer.send(refusal.map_or(Ok(incoming.result), Err)).ok();
        } else if incoming.method.as_deref() == Some("Target.detachedFromTarget")
            && let Some(Event { session: ended @ Some(_) }) = incoming.params
        {
            // The calls to a tab that has closed are never answered.
            self.lock().retain(|_, call| call.session != ended);
        }
    }
}
