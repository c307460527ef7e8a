//! Another client of Codex: a thread's owner, or a stranger. It shares no code with the carrier.

use std::{
    path::PathBuf,
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use futures_util::{SinkExt, StreamExt, stream::SplitSink};
use serde_json::{Value, json};
use tokio::{
    net::{TcpStream, UnixStream},
    sync::{Mutex, watch},
    time::timeout,
};
use tokio_tungstenite::{
    WebSocketStream, client_async_with_config,
    tungstenite::{Message, client::IntoClientRequest, protocol::WebSocketConfig},
};
use tokio_util::{either::Either, task::AbortOnDropHandle};

use super::Home;

pub(super) type Socket = WebSocketStream<Either<UnixStream, TcpStream>>;

pub struct Client {
    sink: Mutex<SplitSink<Socket, Message>>,
    /// Everything that the server has said.
    heard: watch::Receiver<Vec<Value>>,
    last_id: AtomicU64,
    workspace: PathBuf,
    _reader: AbortOnDropHandle<()>,
}

pub(super) async fn dial(url: &str, token: Option<&str>) -> Result<Socket> {
    let stream = match url.strip_prefix("unix://") {
        Some(path) => Either::Left(UnixStream::connect(std::fs::canonicalize(path)?).await?),
        None => {
            let stream = TcpStream::connect(url.trim_start_matches("ws://")).await?;
            stream.set_nodelay(true)?;
            Either::Right(stream)
        }
    };
    let mut request = "ws://localhost/".into_client_request()?;
    if let Some(token) = token {
        request.headers_mut().insert("authorization", format!("Bearer {token}").parse()?);
    }
    let unlimited = WebSocketConfig::default().max_frame_size(None).max_message_size(None);
    Ok(client_async_with_config(request, stream, Some(unlimited)).await?.0)
}

impl Client {
    pub async fn connect(url: &str, token: Option<&str>, home: &Home) -> Result<Self> {
        let (sink, mut stream) = dial(url, token).await?.split();
        let (hear, heard) = watch::channel(Vec::new());
        let reader = tokio::spawn(async move {
            while let Some(Ok(message)) = stream.next().await {
                if let Ok(frame) = serde_json::from_slice(&message.into_data()) {
                    hear.send_modify(|heard| heard.push(frame));
                }
            }
        });
        let client = Self {
            sink: Mutex::new(sink),
            heard,
            last_id: AtomicU64::default(),
            workspace: home.workspace(),
            _reader: AbortOnDropHandle::new(reader),
        };
        let info = json!({"name": "owner", "version": "1"});
        let hello = json!({"clientInfo": info, "capabilities": {"experimentalApi": true}});
        client.call("initialize", hello).await?;
        client.send(json!({"method": "initialized"})).await?;
        Ok(client)
    }

    pub async fn send(&self, frame: Value) -> Result<()> {
        Ok(self.sink.lock().await.send(Message::text(frame.to_string())).await?)
    }

    pub async fn call(&self, method: &str, params: Value) -> Result<Value> {
        let id = self.last_id.fetch_add(1, Ordering::Relaxed);
        let from = self.heard.borrow().len();
        self.send(json!({"id": id, "method": method, "params": params})).await?;
        let answers = |frame: &Value| frame["id"] == id && frame.get("method").is_none();
        let mut answer = self.find(from, answers).await.with_context(|| method.to_owned())?;
        if let Some(error) = answer.get("error") {
            bail!("{method}: {error}");
        }
        Ok(answer["result"].take())
    }

    /// The first notification or prompt, past or to come, of this method whose parameters fit.
    pub async fn event(&self, method: &str, fits: impl Fn(&Value) -> bool) -> Result<Value> {
        let wanted = |frame: &Value| frame["method"] == method && fits(&frame["params"]);
        self.find(0, wanted).await.with_context(|| method.to_owned())
    }

    /// How many notifications of this method have come.
    pub fn count(&self, method: &str) -> usize {
        self.heard.borrow().iter().filter(|frame| frame["method"] == method).count()
    }

    async fn find(&self, mut from: usize, wanted: impl Fn(&Value) -> bool) -> Result<Value> {
        let mut found = None;
        let mut heard = self.heard.clone();
        let search = heard.wait_for(|heard| {
            found = heard[from..].iter().find(|frame| wanted(frame)).cloned();
            from = heard.len();
            found.is_some()
        });
        timeout(Duration::from_secs(120), search).await?.context("Codex hung up")?;
        found.context("nothing was found")
    }

    /// A thread with one finished turn, which this client keeps loaded.
    pub async fn thread(&self) -> Result<String> {
        self.thread_with(json!({})).await
    }

    /// As [`Client::thread`], with parameters for `thread/start`.
    pub async fn thread_with(&self, params: Value) -> Result<String> {
        let thread = self.empty_thread(params).await?;
        self.turn(&thread, "Hello.").await?;
        Ok(thread)
    }

    pub async fn empty_thread(&self, mut params: Value) -> Result<String> {
        params["cwd"] = json!(self.workspace);
        text(&self.call("thread/start", params).await?["thread"]["id"])
    }

    /// Starts a turn, or joins the running one, and returns its id.
    pub async fn say(&self, thread: &str, words: &str) -> Result<String> {
        let params = json!({"threadId": thread, "input": [{"type": "text", "text": words}]});
        text(&self.call("turn/start", params).await?["turn"]["id"])
    }

    /// Runs a whole turn and returns its id.
    pub async fn turn(&self, thread: &str, words: &str) -> Result<String> {
        let from = self.heard.borrow().len();
        let turn = self.say(thread, words).await?;
        let ends = |frame: &Value| {
            frame["method"] == "turn/completed" && frame["params"]["turn"]["id"] == turn
        };
        self.find(from, ends).await?;
        Ok(turn)
    }

    /// Runs a command as a person's `!command` does, and returns its item's id once it has begun.
    pub async fn shell(&self, thread: &str, command: &str) -> Result<String> {
        let from = self.heard.borrow().len();
        self.call("thread/shellCommand", json!({"threadId": thread, "command": command})).await?;
        let begins = |frame: &Value| {
            frame["method"] == "item/started" && frame["params"]["item"]["source"] == "userShell"
        };
        text(&self.find(from, begins).await?["params"]["item"]["id"])
    }

    pub async fn item_ended(&self, item: &str) -> Result<()> {
        self.event("item/completed", |params| params["item"]["id"] == item).await.map(drop)
    }

    pub async fn turn_ended(&self, turn: &str) -> Result<()> {
        self.event("turn/completed", |params| params["turn"]["id"] == turn).await.map(drop)
    }

    /// Stops the running turn, as a person would.
    pub async fn interrupt(&self, thread: &str) -> Result<()> {
        let turn = self.last_turn(thread).await?;
        self.call("turn/interrupt", json!({"threadId": thread, "turnId": turn})).await.map(drop)
    }

    pub async fn last_turn(&self, thread: &str) -> Result<String> {
        let page = self.call("thread/turns/list", json!({"threadId": thread, "limit": 1})).await?;
        text(&page["data"][0]["id"])
    }

    /// The user's messages in Codex's own history, by turn, for up to 100 turns.
    pub async fn history(&self, thread: &str) -> Result<Vec<Vec<String>>> {
        let params =
            json!({"threadId": thread, "limit": 100, "itemsView": "full", "sortDirection": "asc"});
        let page = self.call("thread/turns/list", params).await?;
        let said = |turn: &Value| {
            let items = turn["items"].as_array().into_iter().flatten();
            let users = items.filter(|item| item["type"] == "userMessage");
            users.map(|item| text(&item["content"][0]["text"])).collect()
        };
        page["data"].as_array().into_iter().flatten().map(said).collect()
    }

    /// `notLoaded`, `idle`, `active` or `systemError`.
    pub async fn status(&self, thread: &str) -> Result<String> {
        let answer = self.call("thread/read", json!({"threadId": thread})).await?;
        text(&answer["thread"]["status"]["type"])
    }

    /// Loads and subscribes, with no overrides.
    pub async fn resume(&self, thread: &str) -> Result<Value> {
        self.call("thread/resume", json!({"threadId": thread, "excludeTurns": true})).await
    }

    /// Lets go of a thread and waits for its lock to be free, which takes a minute unless the
    /// server was given `thread_unload_delay_secs=0`.
    pub async fn unload(&self, thread: &str) -> Result<()> {
        let from = self.heard.borrow().len();
        self.call("thread/unsubscribe", json!({"threadId": thread})).await?;
        let closes = |frame: &Value| {
            frame["method"] == "thread/closed" && frame["params"]["threadId"] == thread
        };
        self.find(from, closes).await.map(drop)
    }
}

fn text(value: &Value) -> Result<String> {
    value.as_str().map(String::from).with_context(|| format!("{value} is not text"))
}
