//! JSON-RPC over one WebSocket to an app-server, shared by every thread on that server.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex, OnceLock, Weak,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::Duration,
};

use futures_util::{SinkExt, StreamExt};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json, value::RawValue};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::{Notify, Semaphore, mpsc, oneshot},
    time::{Instant, timeout},
};
use tokio_tungstenite::{WebSocketStream, tungstenite::Message};
use tokio_util::sync::CancellationToken;

use super::{
    error::{CallError, Refusal},
    prompt::{TOOL_CALL, tool_unavailable},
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
    /// The server's, as it gave it.
    pub version: String,
    opened: Instant,
    deadline: Duration,
    outbox: mpsc::Sender<Outgoing>,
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
    fails_tool_calls: AtomicBool,
    closed_at: OnceLock<Instant>,
}

struct Outgoing {
    frame: Value,
    /// The id, if it is a request. One that nobody waits for any more is not sent.
    call: Option<u64>,
}

/// A request's place in the inbox, for as long as its caller waits.
struct Awaited<'a>(&'a Inbox, u64);

impl Drop for Awaited<'_> {
    fn drop(&mut self) {
        lock(&self.0.calls).remove(&self.1);
    }
}

type Answer = Result<Box<RawValue>, Refusal>;

#[derive(Deserialize)]
struct Frame {
    id: Option<Value>,
    method: Option<String>,
    #[serde(default)]
    params: Value,
    result: Option<Box<RawValue>>,
    error: Option<Refusal>,
}

impl Connection {
    pub async fn open<S>(socket: WebSocketStream<S>, link: Link) -> Result<Self, CallError>
    where
        S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    {
        let (outbox, queued) = mpsc::channel(MOST_IN_FLIGHT);
        let mut connection = Self {
            version: String::new(),
            opened: Instant::now(),
            deadline: DEADLINE,
            outbox,
            inbox: Arc::default(),
            in_flight: Semaphore::new(MOST_IN_FLIGHT),
            last_id: AtomicU64::default(),
            closed: CancellationToken::new(),
        };
        tokio::spawn(pump(
            socket,
            link,
            (connection.outbox.downgrade(), queued),
            connection.inbox.clone(),
            connection.closed.clone(),
        ));

        let hello = json!({
            "clientInfo": {"name": "relay", "title": "Relay", "version": env!("CARGO_PKG_VERSION")},
            // Reading a thread's queue is experimental.
            "capabilities": {"experimentalApi": true, "optOutNotificationMethods": UNWANTED},
        });
        let welcome: Value = connection.call("initialize", hello).await?;
        // It reads "<first client>/<version> (<system>) ...".
        let agent = welcome["userAgent"].as_str().and_then(|it| it.split(" (").next());
        connection.version = agent.and_then(|it| it.rsplit('/').next()).unwrap_or_default().into();
        connection.send(json!({"method": "initialized"}), None).await?;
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
        let Ok(result) = timeout(self.deadline, self.request(method, params)).await else {
            // Other threads use this connection, so it is given up only if nothing gets through.
            let probe = self.request("thread/loaded/list", json!({"limit": 1}));
            if timeout(self.deadline / 6, probe).await.is_err() {
                self.closed.cancel();
            }
            return Err(CallError::Unanswered(method));
        };
        serde_json::from_str(result?.get()).map_err(|_| CallError::Unreadable(method))
    }

    async fn request(
        &self,
        method: &'static str,
        params: Value,
    ) -> Result<Box<RawValue>, CallError> {
        let id = self.last_id.fetch_add(1, Ordering::Relaxed);
        let (answered, answer) = oneshot::channel();
        lock(&self.inbox.calls).insert(id, answered);
        let _awaited = Awaited(&self.inbox, id);
        self.send(json!({"id": id, "method": method, "params": params}), Some(id)).await?;
        tokio::select! {
            biased;
            Ok(answer) = answer => answer.map_err(CallError::Refused),
            () = self.closed.cancelled() => Err(CallError::Unanswered(method)),
        }
    }

    /// For a server on which no other client can be counted on. A call of a client's tool would
    /// hold up its turn there for ever.
    pub fn fail_tool_calls(&self) {
        self.inbox.fails_tool_calls.store(true, Ordering::Relaxed);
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

    pub fn age(&self) -> Duration {
        self.opened.elapsed()
    }

    pub fn closed_within(&self, time: Duration) -> bool {
        !self.is_open() && self.inbox.closed_at.get().is_none_or(|at| at.elapsed() < time)
    }

    async fn send(&self, frame: Value, call: Option<u64>) -> Result<(), CallError> {
        if !self.is_open() {
            return Err(CallError::NotSent);
        }
        self.outbox.send(Outgoing { frame, call }).await.map_err(|_| CallError::NotSent)
    }
}

/// Moves frames both ways until either side hangs up.
async fn pump<S: AsyncRead + AsyncWrite + Unpin>(
    socket: WebSocketStream<S>,
    link: Link,
    (outbox, mut queued): (mpsc::WeakSender<Outgoing>, mpsc::Receiver<Outgoing>),
    inbox: Arc<Inbox>,
    closed: CancellationToken,
) {
    let (mut sink, mut stream) = socket.split();
    let heard = Notify::new();
    let write = async {
        loop {
            let message = tokio::select! {
                biased;
                next = queued.recv() => match next {
                    None => break,
                    Some(Outgoing { call: Some(id), .. }) if !inbox.awaits(id) => continue,
                    Some(Outgoing { frame, .. }) => Message::text(frame.to_string()),
                },
                () = heard.notified(), if link == Link::Tcp => Message::Pong(Default::default()),
            };
            if sink.send(message).await.is_err() {
                break;
            }
        }
    };
    let read = async {
        while let Some(Ok(message)) = stream.next().await {
            if let Message::Text(text) = message {
                if let Some((frame, outbox)) = inbox.deliver(&text).zip(outbox.upgrade()) {
                    outbox.send(Outgoing { frame, call: None }).await.ok();
                }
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
    inbox.closed_at.get_or_init(Instant::now);
    closed.cancel();
}

impl Inbox {
    fn awaits(&self, call: u64) -> bool {
        lock(&self.calls).contains_key(&call)
    }

    /// Returns the frame to answer with, if any.
    fn deliver(&self, text: &str) -> Option<Value> {
        let Frame { id, method, params, result, error } = serde_json::from_str(text).ok()?;
        let watch = || lock(&self.watches).get(params["threadId"].as_str()?)?.upgrade();
        match (id, method.as_deref()) {
            (Some(id), Some(TOOL_CALL)) if self.fails_tool_calls.load(Ordering::Relaxed) => {
                return Some(json!({"id": id, "result": tool_unavailable()}));
            }
            // A prompt for a person, whose id may equal one of ours. Any answer would settle it,
            // even an error, so it gets none.
            (Some(id), Some(method)) => watch()?.hear_request(&id, method, &params),
            (None, Some(method)) => watch()?.hear(method, &params),
            (Some(id), None) => {
                let caller = lock(&self.calls).remove(&id.as_u64()?)?;
                caller.send(error.map_or(Ok(result.unwrap_or_default()), Err)).ok();
            }
            (None, None) => {}
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use tokio_tungstenite::tungstenite::protocol::Role;

    use super::*;

    /// A connection to a server that answers every request except those of the `ignored` methods.
    async fn connect(ignored: &'static [&str]) -> Connection {
        let (ours, theirs) = tokio::io::duplex(1 << 16);
        tokio::spawn(async move {
            let mut server = WebSocketStream::from_raw_socket(theirs, Role::Server, None).await;
            while let Some(Ok(Message::Text(text))) = server.next().await {
                let frame: Value = serde_json::from_str(&text).unwrap();
                if ignored.iter().all(|method| frame["method"] != *method) {
                    let answer = json!({"id": frame["id"], "result": {}});
                    server.send(Message::text(answer.to_string())).await.unwrap();
                }
            }
        });
        let socket = WebSocketStream::from_raw_socket(ours, Role::Client, None).await;
        Connection::open(socket, Link::Unix).await.unwrap()
    }

    #[tokio::test]
    async fn an_unanswered_call_closes_the_connection_only_if_the_server_is_silent() {
        for (ignored, stays_open) in [(&["a"][..], true), (&["a", "thread/loaded/list"], false)] {
            let mut connection = connect(ignored).await;
            connection.deadline = Duration::from_secs(2);
            let unanswered = connection.call::<Value>("a", Value::Null).await;
            assert!(matches!(unanswered, Err(CallError::Unanswered("a"))));
            assert_eq!(connection.call::<Value>("b", Value::Null).await.is_ok(), stays_open);
            assert!(lock(&connection.inbox.calls).is_empty());
        }
    }
}
