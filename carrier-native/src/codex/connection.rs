//! JSON-RPC over one WebSocket to an app-server, shared by every thread on that server.

use std::{
    collections::HashMap,
    future::ready,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures_util::StreamExt;
use relay_service::lock;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::Semaphore,
    time::{Instant, timeout},
};
use tokio_tungstenite::{WebSocketStream, tungstenite::Message};

use super::{
    error::CallError,
    prompt::{TOOL_CALL, tool_unavailable},
    watch::Watch,
};

/// Codex leaves some requests unanswered for ever.
const DEADLINE: Duration = Duration::from_secs(60);

/// Codex sheds load when many requests are pipelined.
const MOST_IN_FLIGHT: usize = 32;

/// Streams that change nothing in an observation or in live text.
const UNWANTED: [&str; 8] = [
    "account/rateLimits/updated",
    "item/commandExecution/outputDelta",
    "item/fileChange/outputDelta",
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
    client: relay_rpc::Client,
    inbox: Arc<Inbox>,
    in_flight: Semaphore,
}

/// Who waits for what the server says unasked.
#[derive(Default)]
struct Inbox {
    watches: Mutex<HashMap<String, Arc<Watch>>>,
    fails_tool_calls: AtomicBool,
}

impl Connection {
    pub async fn open<S>(socket: WebSocketStream<S>, link: Link) -> Result<Self, CallError>
    where
        S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    {
        let (sink, stream) = socket.split();
        let texts = stream.take_while(|frame| ready(frame.is_ok())).filter_map(|frame| {
            ready(if let Ok(Message::Text(text)) = frame { Some(text) } else { None })
        });
        let pong = (link == Link::Tcp).then(|| Message::Pong(Default::default()));
        let inbox = Arc::new(Inbox::default());
        let listener = inbox.clone();
        let hear = move |id, method: &str, params: &str| listener.deliver(id, method, params);
        let mut connection = Self {
            version: String::new(),
            opened: Instant::now(),
            deadline: DEADLINE,
            client: relay_rpc::Client::new(sink, texts, pong, hear),
            inbox,
            in_flight: Semaphore::new(MOST_IN_FLIGHT),
        };

        let hello = json!({
            "clientInfo": {"name": "relay", "title": "Relay", "version": env!("CARGO_PKG_VERSION")},
            // Reading a thread's queue is experimental.
            "capabilities": {"experimentalApi": true, "optOutNotificationMethods": UNWANTED},
        });
        let welcome: Value = connection.call("initialize", hello).await?;
        // It reads "<first client>/<version> (<system>) ...".
        let agent = welcome["userAgent"].as_str().and_then(|it| it.split(" (").next());
        connection.version = agent.and_then(|it| it.rsplit('/').next()).unwrap_or_default().into();
        let ready = connection.client.notify(json!({"method": "initialized"})).await;
        ready.map(|()| connection).map_err(|_| CallError::NotSent)
    }

    /// Sends one request, once.
    #[tracing::instrument(name = "codex.call", skip_all, fields(rpc.method = method))]
    pub async fn call<T: DeserializeOwned>(
        &self,
        method: &'static str,
        params: Value,
    ) -> Result<T, CallError> {
        let _permit = self.in_flight.acquire().await.map_err(|_| CallError::NotSent)?;
        let request =
            |method, params| self.client.call(json!({"method": method, "params": params}));
        match timeout(self.deadline, request(method, params)).await {
            Ok(Ok(result)) => {
                serde_json::from_str(result.get()).map_err(|_| CallError::Unreadable(method))
            }
            Ok(Err(relay_rpc::Error::NotSent)) => Err(CallError::NotSent),
            Ok(Err(relay_rpc::Error::Closed)) => Err(CallError::Unanswered(method)),
            Ok(Err(relay_rpc::Error::Server(error))) => Err(CallError::Refused(error)),
            Err(_) => {
                // Other threads use this connection, so it is given up only if nothing gets through.
                let probe = request("thread/loaded/list", json!({"limit": 1}));
                if timeout(self.deadline / 6, probe).await.is_err() {
                    self.client.closed().cancel();
                }
                Err(CallError::Unanswered(method))
            }
        }
    }

    /// For a server on which no other client can be counted on. A call of a client's tool would
    /// hold up its turn there for ever.
    pub fn fail_tool_calls(&self) {
        self.inbox.fails_tool_calls.store(true, Ordering::Relaxed);
    }

    /// Passes the thread's events to the returned watch.
    pub fn watch(&self, thread: &str) -> Arc<Watch> {
        let watch = Arc::new(Watch::new(self.client.closed().child_token()));
        let mut watches = lock(&self.inbox.watches);
        watches.retain(|_, watch| Arc::strong_count(watch) > 1 || watch.knows_of_commands());
        if let Some(earlier) = watches.insert(thread.to_owned(), watch.clone()) {
            watch.continue_from(&earlier);
        }
        watch
    }

    pub fn is_open(&self) -> bool {
        !self.client.closed().is_cancelled()
    }

    pub fn age(&self) -> Duration {
        self.opened.elapsed()
    }

    pub fn closed_within(&self, time: Duration) -> bool {
        !self.is_open() && self.client.closed_at().is_none_or(|at| at.elapsed() < time)
    }
}

impl Inbox {
    /// Returns the frame to answer with, if any.
    fn deliver(&self, id: Option<Value>, method: &str, params: &str) -> Option<Value> {
        let params: Value = serde_json::from_str(params).ok()?;
        let watch = || lock(&self.watches).get(params["threadId"].as_str()?).cloned();
        match id {
            Some(id) if method == TOOL_CALL && self.fails_tool_calls.load(Ordering::Relaxed) => {
                return Some(json!({"id": id, "result": tool_unavailable()}));
            }
            // A prompt for a person. Any answer would settle it, even an error, so it gets none.
            Some(id) => watch()?.hear_request(&id, method, &params),
            None => watch()?.hear(method, &params),
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use futures_util::SinkExt;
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
        }
    }
}
