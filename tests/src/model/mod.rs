//! A scripted model on loopback. It is the only thing faked behind a real host, and its log is the
//! judge of how often something was sent. Each provider API that it speaks is a module.

mod chat;
mod messages;
mod reply;
mod responses;

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use anyhow::Result;
use axum::{Router, extract::DefaultBodyLimit, routing::post, serve::ListenerExt};
use base64::{Engine, prelude::BASE64_STANDARD};
pub use reply::Reply;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

pub struct Model {
    url: String,
    script: Script,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

/// One call to the model.
#[derive(Clone, Debug)]
pub struct Request {
    /// Every message with the user's role, oldest first, those that the host wrote included.
    pub user_texts: Vec<String>,
    /// Whether the last of them ends the input, which it does not after a tool call.
    pub ends_with_user: bool,
    /// What the tool returned, where its output ends the input.
    pub tool_output: Option<String>,
    /// The images in the last message with the user's role that has any.
    pub images: Vec<Vec<u8>>,
}

impl Request {
    pub fn prompt(&self) -> &str {
        self.user_texts.last().map_or("", String::as_str)
    }
}

/// Each API has its own place for an image, and all hold it in Base64.
fn images<'a>(contents: impl DoubleEndedIterator<Item = &'a Value>) -> Vec<Vec<u8>> {
    let image = |part: &Value| {
        let places = [&part["image_url"], &part["image_url"]["url"], &part["source"]["data"]];
        let text = places.into_iter().find_map(Value::as_str)?;
        BASE64_STANDARD.decode(text.rsplit(',').next()?).ok()
    };
    let of = |content: &Value| {
        Vec::from_iter(content.as_array().into_iter().flatten().filter_map(image))
    };
    contents.rev().map(of).find(|images| !images.is_empty()).unwrap_or_default()
}

impl Model {
    pub async fn start() -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}/v1", listener.local_addr()?);
        let script = Script::default();
        let routes = Router::new()
            .route("/v1/chat/completions", post(chat::serve))
            .route("/v1/messages", post(messages::serve))
            .route("/v1/responses", post(responses::serve))
            .layer(DefaultBodyLimit::disable())
            .with_state(script.clone());
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let server = tokio::spawn(axum::serve(listener, routes).into_future());
        Ok(Self { url, script, _server: AbortOnDropHandle::new(server) })
    }

    /// The base URL, ending in `/v1`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Queues a reply for the next request whose prompt is `prompt`. A request with nothing queued
    /// is answered at once with [`Model::echo`].
    pub fn on(&self, prompt: &str, reply: Reply) {
        self.script.lock().by_prompt.entry(prompt.into()).or_default().push_back(reply);
    }

    /// Queues a reply for the next request that has none queued by its prompt.
    pub fn next(&self, reply: Reply) {
        self.script.lock().any.push_back(reply);
    }

    /// Has `reply` make the reply to each prompt that has none queued, in place of the echo.
    pub fn otherwise(&self, reply: fn(&str) -> Reply) {
        self.script.lock().otherwise = Some(reply);
    }

    /// The unscripted answer to `prompt`.
    pub fn echo(prompt: &str) -> String {
        format!("You said: {prompt:.80}")
    }

    pub fn requests(&self) -> Vec<Request> {
        self.script.lock().log.clone()
    }

    /// The `Authorization` headers that the Chat Completions API was shown.
    pub fn keys(&self) -> Vec<String> {
        self.script.lock().keys.clone()
    }

    /// The body of the newest call of the Messages API, with only the names of its tools and the
    /// messages since the model's last.
    pub fn last_call(&self) -> Value {
        self.script.lock().last_call.clone()
    }

    /// How often `text` was sent. Two copies show either as two requests that end with it, or,
    /// when a host merges them or dies in between, as two messages in one request.
    pub fn sends(&self, text: &str) -> usize {
        let log = &self.script.lock().log;
        let asked = log.iter().filter(|request| request.ends_with_user && request.prompt() == text);
        let copies = |request: &Request| request.user_texts.iter().filter(|t| *t == text).count();
        log.iter().map(copies).fold(asked.count(), usize::max)
    }
}

#[derive(Clone, Default)]
struct Script(Arc<Mutex<Lines>>);

#[derive(Default)]
struct Lines {
    by_prompt: HashMap<String, VecDeque<Reply>>,
    any: VecDeque<Reply>,
    otherwise: Option<fn(&str) -> Reply>,
    log: Vec<Request>,
    keys: Vec<String>,
    last_call: Value,
}

impl Script {
    fn lock(&self) -> MutexGuard<'_, Lines> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Logs the request, and returns its number and its reply.
    fn answer(&self, request: Request) -> (usize, Reply) {
        let mut lines = self.lock();
        let queued = lines.by_prompt.get_mut(request.prompt()).and_then(VecDeque::pop_front);
        let reply = queued.or_else(|| lines.any.pop_front());
        let reply = reply.or_else(|| lines.otherwise.map(|reply| reply(request.prompt())));
        let reply = reply.unwrap_or_else(|| Reply::new().answer(&Model::echo(request.prompt())));
        lines.log.push(request);
        (lines.log.len(), reply)
    }
}
