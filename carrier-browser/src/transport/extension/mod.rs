//! The listener that our extension dials.

pub(super) mod tab;

use std::{
    future::ready,
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{
    Json, Router,
    extract::{
        State, WebSocketUpgrade,
        ws::{Message, WebSocket},
    },
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
    routing::{get, post},
    serve::ListenerExt,
};
use futures_util::{StreamExt, future::join_all};
use relay_proto::MAX_MESSAGE_BYTES;
use relay_service::{Token, causes, lock};
use serde::Deserialize;
use serde_json::json;
use tokio::time::{Instant, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::{Error, Listing, PROMPTLY, Pairing, Tab, TabId, http_client, link::Link};
use crate::{
    config::Config,
    script,
    transport::examine::{Examination, examine_tabs},
};

/// How long after the listener opens an extension may still be about to dial.
const ARRIVAL: Duration = Duration::from_secs(5);
const MAX_BROWSERS: usize = 16;
/// What `relay doctor` proves. It gives access to a diagnosis, and to no tab.
const DOCTOR: &str = "doctor";
const REINSTALL: &str = "run `relay browser extension`, and load what it writes";

/// Listens once the user has written the extension out, also if that is after the start.
pub(crate) struct Extensions {
    config: Arc<Config>,
    listener: Mutex<Option<(Arc<Hub>, AbortOnDropHandle<()>)>>,
}

type Shared = State<Arc<Hub>>;

/// One listener's state.
struct Hub {
    config: Arc<Config>,
    pairing: Pairing,
    opened: Instant,
    links: Mutex<Vec<Arc<Link>>>,
    /// Why an extension was last turned away.
    fault: Mutex<Option<&'static str>>,
}

impl Extensions {
    pub fn new(config: Arc<Config>) -> Self {
        let extensions = Self { config, listener: Mutex::new(None) };
        if let Err(error) = extensions.listen() {
            tracing::warn!(%error, "the browser extension cannot connect");
        }
        extensions
    }

    pub async fn tabs(&self) -> Listing {
        match self.listen().transpose()? {
            Ok(hub) => Some(hub.tabs().await),
            Err(error) => Some(Err(error)),
        }
    }

    /// Whether a missing tab may only mean that the extension has not dialled yet.
    pub fn is_awaited(&self) -> bool {
        lock(&self.listener).as_ref().is_some_and(|(hub, _)| hub.is_awaited())
    }

    /// Examines the extension's tabs, through the running carrier if that holds the port.
    pub async fn examine(config: Arc<Config>, structure: bool) -> Option<Examination> {
        let own = Self { config, listener: Mutex::new(None) };
        let error = match own.listen().transpose()? {
            Ok(hub) => return Some(hub.examine(structure).await),
            Err(error) => error,
        };
        let Ok(Some(pairing)) = Pairing::read(&own.config) else {
            return Some(Err(error.to_string()));
        };
        let ask = async {
            let request =
                http_client()?.post(format!("http://{}/diagnosis", pairing.dial_address()));
            let request = request.header(header::AUTHORIZATION, pairing.proof(DOCTOR));
            let answer = request.json(&structure).timeout(4 * PROMPTLY).send().await?;
            answer.error_for_status()?.json().await
        };
        Some(ask.await.unwrap_or_else(|cause: reqwest::Error| {
            Err(format!("{error} (it does not answer as our carrier: {})", causes(&cause)))
        }))
    }

    fn listen(&self) -> Result<Option<Arc<Hub>>, Error> {
        let pairing = Pairing::read(&self.config)
            .map_err(|error| Error::Unreachable(format!("{error}; delete it, {REINSTALL}")))?;
        let mut listener = lock(&self.listener);
        listener.take_if(|(hub, _)| Some(&hub.pairing) != pairing.as_ref());
        if let (None, Some(pairing)) = (listener.as_ref(), pairing) {
            *listener = Some(Hub::open(self.config.clone(), pairing)?);
        }
        Ok(listener.as_ref().map(|(hub, _)| hub.clone()))
    }
}

impl Hub {
    fn open(
        config: Arc<Config>,
        pairing: Pairing,
    ) -> Result<(Arc<Self>, AbortOnDropHandle<()>), Error> {
        let bind = || {
            let socket = std::net::TcpListener::bind(pairing.address)?;
            socket.set_nonblocking(true)?;
            tokio::net::TcpListener::from_std(socket)
        };
        let socket = bind().map_err(|cause| {
            Error::Unreachable(format!(
                "cannot listen for the extension on {}: {cause}; free that port, or set \
                 RELAY_BROWSER_PAIRING_LISTEN and {REINSTALL}",
                pairing.address
            ))
        })?;
        let (links, fault) = Default::default();
        let hub = Arc::new(Self { config, pairing, opened: Instant::now(), links, fault });
        let routes = Router::new()
            .route("/", get(StatusCode::NO_CONTENT))
            .route("/extension", get(upgrade))
            .route("/diagnosis", post(diagnosis))
            .with_state(hub.clone());
        let socket = socket.tap_io(|stream| drop(stream.set_nodelay(true)));
        let server = tokio::spawn(async move { drop(axum::serve(socket, routes).await) });
        Ok((hub, AbortOnDropHandle::new(server)))
    }

    fn links(&self) -> Vec<Arc<Link>> {
        let mut links = lock(&self.links);
        links.retain(|link| link.is_open());
        links.clone()
    }

    fn is_awaited(&self) -> bool {
        self.opened.elapsed() < ARRIVAL && self.links().is_empty()
    }

    async fn tabs(&self) -> Result<Vec<Tab>, Error> {
        let links = self.links();
        if links.is_empty() {
            return Err(Error::Unreachable(match *lock(&self.fault) {
                Some(why) => format!("the extension {why}; {REINSTALL}"),
                None => "the extension is not connected; start the browser that has it".into(),
            }));
        }
        let lists = links.iter().map(|link| link.call(None, "tabs", json!({}), PROMPTLY));
        let mut tabs = Vec::new();
        for (link, list) in links.iter().zip(join_all(lists).await) {
            let list: Vec<Listed> = list?;
            for Listed { id, url, discarded } in list {
                tabs.push(Tab { url, discarded, link: link.clone(), id: TabId::Extension(id) });
            }
        }
        Ok(tabs)
    }

    async fn examine(&self, structure: bool) -> Examination {
        while self.is_awaited() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        examine_tabs(&self.config, self.tabs().await, structure).await
    }

    /// `pair.js` is the other side of this.
    async fn pair(&self, socket: &mut WebSocket) -> Option<()> {
        let ours = Token::generate().ok()?;
        let challenge = json!({ "nonce": ours.expose() });
        socket.send(Message::text(challenge.to_string())).await.ok()?;
        let hello: Hello = serde_json::from_str(socket.recv().await?.ok()?.to_text().ok()?).ok()?;
        let nonces = format!("{} {}", ours.expose(), hello.nonce);
        let fault = if !self.pairing.is_proof(&format!("extension {nonces}"), &hello.proof) {
            Some("has the pairing token of another RELAY_HOME")
        } else if hello.build != *script::BUILD {
            Some("was written by another version of Relay")
        } else if hello.origin != self.config.origin {
            Some("was written for another RELAY_BROWSER_ORIGIN")
        } else {
            (self.links().len() >= MAX_BROWSERS).then_some("is connected from too many browsers")
        };
        *lock(&self.fault) = fault;
        fault.is_none().then_some(())?;
        let answer = json!({ "proof": self.pairing.proof(&format!("carrier {nonces}")) });
        socket.send(Message::text(answer.to_string())).await.ok()
    }
}

#[derive(Deserialize)]
struct Hello {
    nonce: String,
    proof: String,
    build: String,
    origin: String,
}

async fn upgrade(State(hub): Shared, headers: HeaderMap, request: WebSocketUpgrade) -> Response {
    // Any web page may dial loopback, but none can hide its origin.
    let origin = headers.get(header::ORIGIN).and_then(|origin| origin.to_str().ok());
    let scheme = origin.and_then(|origin| origin.split_once("://")).map(|(scheme, _)| scheme);
    if !matches!(scheme, Some("moz-extension" | "chrome-extension")) {
        return StatusCode::FORBIDDEN.into_response();
    }
    let request = request.max_message_size(MAX_MESSAGE_BYTES).max_frame_size(MAX_MESSAGE_BYTES);
    request.on_upgrade(|mut socket| async move {
        if timeout(PROMPTLY, hub.pair(&mut socket)).await != Ok(Some(())) {
            return;
        }
        let (sink, stream) = socket.split();
        let stream = stream.take_while(|message| ready(message.is_ok())).filter_map(|message| {
            ready(if let Ok(Message::Text(text)) = message { Some(text.to_string()) } else { None })
        });
        lock(&hub.links).push(Arc::new(Link::new(sink, stream)));
    })
}

async fn diagnosis(
    State(hub): Shared,
    headers: HeaderMap,
    Json(structure): Json<bool>,
) -> Result<Json<Examination>, StatusCode> {
    let proof = headers.get(header::AUTHORIZATION).and_then(|proof| proof.to_str().ok());
    if !proof.is_some_and(|proof| hub.pairing.is_proof(DOCTOR, proof)) {
        return Err(StatusCode::UNAUTHORIZED);
    }
    Ok(Json(hub.examine(structure).await))
}

#[derive(Deserialize)]
struct Listed {
    id: i64,
    url: String,
    #[serde(default)]
    discarded: bool,
}
