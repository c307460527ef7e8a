//! JSON-RPC over one WebSocket to an app-server, shared by every thread on that server.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use futures_util::{SinkExt, StreamExt};
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::{Value, json, value::RawValue};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::{Notify, Semaphore, mpsc, oneshot},
    time::timeout,
};
use tokio_tungstenite::{WebSocketStream, tungstenite::Message};
use tokio_util::sync::CancellationToken;

use super::{
    error::{CallError, Refusal},
    watch::Watch,
};
use crate::lock;

/// Codex leaves some requests unanswered for ever.
const DEADLINE: Duration = Duration::from_secs(60);

/// Codex sheds load when many requests are pipelined.
const MOST_IN_FLIGHT: usize = 32;

/// Streams that change nothing in an observation.
const UNWANTED: [&str; 10] = [
    "account/rateLimits/updated",
    "item/agentMessage/delta",
    "item/commandExecution/outputDelta",
    "item/fileChange/outputDelta",
    "item/plan/delta",
    "item/reasoning/summaryPartAdded",
    "item/reasoning/summaryTextDelta",
    "item/reasoning/textDelta",
    "thread/tokenUsage/updated",
    "turn/diff/updated",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Link {
    Unix,
    /// Codex leaves Nagle's algorithm on, so it holds a frame back until the one before it is
    /// acknowledged, which an idle socket puts off for 40 ms. A pong carries that acknowledgement.
    Tcp,
}

pub struct Connection {
    outbox: mpsc::Sender<Message>,
    inbox: Arc<Inbox>,
    in_flight: Semaphore,
    last_id: AtomicU64,
    closed: CancellationToken,
}

/// Who waits for what the server says.
#[derive(Default)]
struct Inbox {
    calls: Mutex<HashMap<u64, oneshot::Sender<Answer>>>,
    watches: Mutex<HashMap<String, Weak<Watch>>>,
}

type Answer = Result<Box<RawValue>, Refusal>;

#[derive(Deserialize)]
struct Frame<'a> {
    id: Option<Value>,
    method: Option<String>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    result: Option<Box<RawValue>>,
    error: Option<Refusal>,
}

impl Connection {
    pub async fn open<S>(socket: WebSocketStream<S>, link: Link) -> Result<Self, CallError>
    where
        S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    {
        let (outbox, queued) = mpsc::channel(MOST_IN_FLIGHT);
        let connection = Self {
            outbox,
            inbox: Arc::default(),
            in_flight: Semaphore::new(MOST_IN_FLIGHT),
            last_id: AtomicU64::default(),
            closed: CancellationToken::new(),
        };
        tokio::spawn(pump(
            socket,
            link,
            queued,
            connection.inbox.clone(),
            connection.closed.clone(),
        ));

        let hello = json!({
            "clientInfo": {"name": "relay", "title": "Relay", "version": env!("CARGO_PKG_VERSION")},
            // Reading a thread's queue is experimental.
            "capabilities": {"experimentalApi": true, "optOutNotificationMethods": UNWANTED},
        });
        connection.call::<IgnoredAny>("initialize", hello).await?;
        connection.send(json!({"method": "initialized"})).await?;
        Ok(connection)
    }

    /// Sends one request, once.
    #[tracing::instrument(name = "codex.call", skip_all, fields(rpc.method = method))]
    pub async fn call<T: DeserializeOwned>(
        &self,
        method: &'static str,
        params: Value,
    ) -> Result<T, CallError> {
        let _permit = self.in_flight.acquire().await.map_err(|_| CallError::NotSent)?;
        let id = self.last_id.fetch_add(1, Ordering::Relaxed);
        let (answered, answer) = oneshot::channel();
        lock(&self.inbox.calls).insert(id, answered);

        let exchange = async {
            self.send(json!({"id": id, "method": method, "params": params})).await?;
            tokio::select! {
                biased;
                Ok(answer) = answer => answer.map_err(CallError::Refused),
                () = self.closed.cancelled() => Err(CallError::Unanswered(method)),
            }
        };
        let result = timeout(DEADLINE, exchange).await.unwrap_or_else(|_| {
            // Hanging up drops whatever is still queued, so nothing leaves after we have given up.
            self.closed.cancel();
            Err(CallError::Unanswered(method))
        })?;
        serde_json::from_str(result.get()).map_err(|_| CallError::Unreadable(method))
    }

    /// Passes the thread's events to the returned watch for as long as that is kept.
    pub fn watch(&self, thread: &str) -> Arc<Watch> {
        let watch = Arc::new(Watch::new(self.closed.child_token()));
        let mut watches = lock(&self.inbox.watches);
        watches.retain(|_, watch| watch.strong_count() > 0);
        watches.insert(thread.to_owned(), Arc::downgrade(&watch));
        watch
    }

    pub fn is_open(&self) -> bool {
        !self.closed.is_cancelled()
    }

    async fn send(&self, frame: Value) -> Result<(), CallError> {
        if !self.is_open() {
            return Err(CallError::NotSent);
        }
        self.outbox.send(Message::text(frame.to_string())).await.map_err(|_| CallError::NotSent)
    }
}

/// Moves frames both ways until either side hangs up.
async fn pump<S: AsyncRead + AsyncWrite + Unpin>(
    socket: WebSocketStream<S>,
    link: Link,
    mut queued: mpsc::Receiver<Message>,
    inbox: Arc<Inbox>,
    closed: CancellationToken,
) {
    let (mut sink, mut stream) = socket.split();
    let heard = Notify::new();
    let write = async {
        while let Some(frame) = tokio::select! {
            biased;
            frame = queued.recv() => frame,
            () = heard.notified(), if link == Link::Tcp => Some(Message::Pong(Default::default())),
        } && sink.send(frame).await.is_ok()
        {}
    };
    let read = async {
        while let Some(Ok(message)) = stream.next().await {
            if let Message::Text(text) = message {
                inbox.deliver(&text);
                heard.notify_one();
            }
        }
    };
    tokio::select! {
        biased;
        () = closed.cancelled() => {}
        () = read => {}
        () = write => {}
    }
    closed.cancel();
}

impl Inbox {
    fn deliver(&self, text: &str) {
        let Ok(frame) = serde_json::from_str::<Frame>(text) else { return };
        match (frame.id, frame.method) {
            // A prompt for a person, whose id may equal one of ours. Any answer would settle it,
            // even an error, so it gets none.
            (Some(_), Some(_)) | (None, None) => {}
            (None, Some(method)) => self.notify(&method, frame.params.map_or("", RawValue::get)),
            (Some(id), None) => {
                if let Some(caller) = id.as_u64().and_then(|id| lock(&self.calls).remove(&id)) {
                    let result = frame.result.unwrap_or_default();
                    caller.send(frame.error.map_or(Ok(result), Err)).ok();
                }
            }
        }
    }

    fn notify(&self, method: &str, params: &str) {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct About {
            thread_id: String,
        }
        let Ok(About { thread_id }) = serde_json::from_str(params) else { return };
        let watch = lock(&self.watches).get(&thread_id).and_then(Weak::upgrade);
        if let Some(watch) = watch {
            watch.hear(method, params);
        }
    }
}
