//! A JSON-RPC client over any stream of text frames. It sends a request once, and has no deadline
//! of its own: the caller stops waiting by dropping the call.

use std::{
    collections::HashMap,
    pin::pin,
    sync::{
        Arc, Mutex, MutexGuard, OnceLock, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
};

use futures_util::{Sink, SinkExt, Stream, StreamExt};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use tokio::{
    sync::{Notify, mpsc, oneshot},
    time::Instant,
};
use tokio_util::sync::CancellationToken;

const QUEUED_FRAMES: usize = 32;

/// The connection closes when this is dropped.
pub struct Client {
    outbox: mpsc::Sender<(Value, Option<u64>)>,
    state: Arc<State>,
    last_id: AtomicU64,
}

#[derive(Default)]
struct State {
    calls: Mutex<HashMap<u64, oneshot::Sender<Answer>>>,
    closed: CancellationToken,
    closed_at: OnceLock<Instant>,
}

type Answer = Result<Box<RawValue>, ServerError>;

pub enum Error {
    /// The connection had closed, so the server got nothing.
    NotSent,
    /// The connection closed, perhaps after the server got the request.
    Closed,
    Server(ServerError),
}

#[derive(Debug, Deserialize)]
pub struct ServerError {
    #[serde(default)]
    pub code: i64,
    pub message: String,
    #[serde(default)]
    pub data: Value,
}

/// Payloads stay raw: a browser tab's title can hold half a surrogate pair, which no `String` can.
#[derive(Deserialize)]
struct Frame {
    id: Option<Value>,
    method: Option<String>,
    params: Option<Box<RawValue>>,
    result: Option<Box<RawValue>>,
    error: Option<ServerError>,
}

impl Client {
    /// `hear` gets the id, the method and the parameters of the server's own requests, and of its
    /// notifications, which have no id. It returns the frame to answer with, if any.
    ///
    /// `acknowledgement` is sent after incoming frames, when there is nothing else to send.
    pub fn new<M: From<String> + Clone + Send + Sync + 'static>(
        sink: impl Sink<M> + Send + 'static,
        stream: impl Stream<Item: AsRef<str> + Send> + Send + 'static,
        acknowledgement: Option<M>,
        hear: impl Fn(Option<Value>, &str, &str) -> Option<Value> + Send + Sync + 'static,
    ) -> Self {
        let (outbox, mut queued) = mpsc::channel(QUEUED_FRAMES);
        let client = Self { outbox: outbox.clone(), state: Arc::default(), last_id: 1.into() };
        let state = client.state.clone();
        tokio::spawn(async move {
            let (mut sink, mut stream, heard) = (pin!(sink), pin!(stream), Notify::new());
            let write = async {
                loop {
                    let message = tokio::select! {
                        biased;
                        Some((frame, call)) = queued.recv() => {
                            // A request that nobody waits for any more is not sent.
                            let is_wanted = call.is_none_or(|id| state.calls().contains_key(&id));
                            is_wanted.then(|| frame.to_string().into())
                        }
                        () = heard.notified() => acknowledgement.clone(),
                    };
                    if let Some(message) = message
                        && sink.send(message).await.is_err()
                    {
                        break;
                    }
                }
            };
            let read = async {
                while let Some(text) = stream.next().await {
                    if let Some(answer) = state.receive(text.as_ref(), &hear) {
                        outbox.send((answer, None)).await.ok();
                    }
                    heard.notify_one();
                }
            };
            tokio::select! {
                biased;
                () = state.closed.cancelled() => {}
                () = read => {}
                () = write => {}
            }
            state.closed_at.get_or_init(Instant::now);
            state.closed.cancel();
        });
        client
    }

    /// Gives `request` an id, sends it, and returns the result.
    pub async fn call(&self, mut request: Value) -> Result<Box<RawValue>, Error> {
        let id = self.last_id.fetch_add(1, Ordering::Relaxed);
        let (answered, answer) = oneshot::channel();
        self.state.calls().insert(id, answered);
        // A call that ends or is dropped gives up its place among those that wait for an answer.
        let _waiting = scopeguard::guard(id, |id| drop(self.state.calls().remove(&id)));
        request["id"] = id.into();
        self.send(request, Some(id)).await?;
        tokio::select! {
            biased;
            Ok(answer) = answer => answer.map_err(Error::Server),
            () = self.state.closed.cancelled() => Err(Error::Closed),
        }
    }

    pub async fn notify(&self, notification: Value) -> Result<(), Error> {
        self.send(notification, None).await
    }

    /// Is cancelled when the connection closes, and closes it if cancelled.
    pub fn closed(&self) -> &CancellationToken {
        &self.state.closed
    }

    pub fn closed_at(&self) -> Option<Instant> {
        self.state.closed_at.get().copied()
    }

    async fn send(&self, frame: Value, call: Option<u64>) -> Result<(), Error> {
        if self.closed().is_cancelled() {
            return Err(Error::NotSent);
        }
        self.outbox.send((frame, call)).await.map_err(|_| Error::NotSent)
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.closed().cancel();
    }
}

impl State {
    fn calls(&self) -> MutexGuard<'_, HashMap<u64, oneshot::Sender<Answer>>> {
        self.calls.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn receive(
        &self,
        text: &str,
        hear: impl Fn(Option<Value>, &str, &str) -> Option<Value>,
    ) -> Option<Value> {
        let Frame { id, method, params, result, error } = serde_json::from_str(text).ok()?;
        // The server numbers its requests by itself, so their ids may equal ours.
        if let Some(method) = method {
            return hear(id, &method, params.as_deref().map_or("null", RawValue::get));
        }
        let caller = self.calls().remove(&id?.as_u64()?)?;
        caller.send(error.map_or(Ok(result.unwrap_or_default()), Err)).ok();
        None
    }
}

#[cfg(test)]
mod tests {
    use futures_util::{FutureExt, sink, stream};
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn a_call_that_was_given_up_is_not_sent_and_leaves_nothing_behind() {
        let (sent, mut received) = mpsc::unbounded_channel::<String>();
        let sink = sink::unfold(sent, async |sent, text| sent.send(text).map(|()| sent));
        let client = Client::new(sink, stream::pending::<String>(), None, |_, _, _| None);
        assert!(client.call(json!({"method": "given up"})).now_or_never().is_none());
        assert!(client.notify(json!({"method": "later"})).await.is_ok());
        assert_eq!(received.recv().await.unwrap(), r#"{"method":"later"}"#);
        assert!(client.state.calls().is_empty());
    }
}
