//! Connecting to a Chromium by its DevTools protocol, and listing its tabs.

pub(super) mod tab;

use std::{
    future::ready,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::{
    FutureExt, StreamExt,
    future::{BoxFuture, Shared},
};
use relay_proto::MAX_MESSAGE_BYTES;
use relay_service::{causes, lock};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{net::TcpStream, time::timeout};
use tokio_tungstenite::tungstenite::{Message, protocol::WebSocketConfig};
use url::Url;

use super::{Error, Listing, PROMPTLY, Tab, TabId, http_client, link::Link};
use crate::config::Config;

/// Chrome can hold a handshake until the user allows the connection.
const APPROVAL: Duration = Duration::from_secs(300);
/// How long an operation waits for a connection that is being made.
const DIALLING: Duration = Duration::from_secs(5);
/// Chrome 136 and later ignore the port on the default profile.
const START_IT: &str = "start it with both --remote-debugging-port and a --user-data-dir of its \
                        own, or check RELAY_BROWSER_CDP_URL";

type Dial = Shared<BoxFuture<'static, Result<Arc<Link>, Error>>>;

/// Keeps one connection, since Chrome may ask the user about each.
pub(crate) struct Cdp {
    config: Arc<Config>,
    dial: Mutex<Option<Dial>>,
}

impl Cdp {
    pub fn new(config: Arc<Config>) -> Self {
        Self { config, dial: Mutex::new(None) }
    }

    pub async fn tabs(&self) -> Listing {
        let url = self.config.cdp_url.clone()?;
        let list = async {
            let link = timeout(DIALLING, self.dial(url)).await.map_err(|_| {
                let hint = "the browser has not accepted the connection; allow it if it asks";
                Error::Unreachable(hint.into())
            })??;
            let Targets { target_infos } =
                link.call(None, "Target.getTargets", json!({}), PROMPTLY).await?;
            // A subtype marks a page that is only prerendered.
            let pages =
                target_infos.into_iter().filter(|t| t.kind == "page" && t.subtype.is_none());
            let tab = |id, url| Tab { url, discarded: false, link: link.clone(), id };
            Ok(pages.map(|page| tab(TabId::Cdp(page.id), page.url)).collect())
        };
        Some(list.await)
    }

    fn dial(&self, url: Url) -> Dial {
        let mut current = lock(&self.dial);
        current.take_if(|dial| {
            dial.peek().is_some_and(|ended| !ended.as_ref().is_ok_and(|link| link.is_open()))
        });
        let connect = async move {
            connect(&url).await.map(Arc::new).map_err(|cause| {
                let address = format!("{}:{}", url.host_str().unwrap_or_default(), port(&url));
                Error::Unreachable(format!("no browser answers at {address} ({cause}); {START_IT}"))
            })
        };
        current.get_or_insert_with(|| connect.boxed().shared()).clone()
    }
}

fn port(url: &Url) -> u16 {
    url.port().unwrap_or(80)
}

/// Chromium refuses any `Host` but `localhost` or an IP address, whatever name leads to it.
fn host_header(url: &Url) -> String {
    format!("localhost:{}", port(url))
}

async fn socket_path(url: &Url) -> Result<String, String> {
    if url.scheme() == "ws" {
        return Ok(url.path().to_owned());
    }
    let ask = async {
        let request = http_client()?.get(format!("http://{}/json/version", url.authority()));
        request.header("host", host_header(url)).timeout(PROMPTLY).send().await
    };
    let answer = ask.await.map_err(|error| causes(&error.without_url()))?;
    let version = answer.json::<Value>().await.unwrap_or_default();
    let socket = version["webSocketDebuggerUrl"].as_str().and_then(|text| Url::parse(text).ok());
    let unnamed = "it names no DevTools socket; for chrome://inspect give the full ws:// address";
    socket.map(|socket| socket.path().to_owned()).ok_or_else(|| unnamed.into())
}

async fn connect(url: &Url) -> Result<Link, String> {
    let request = format!("ws://{}{}", host_header(url), socket_path(url).await?);
    let limit = Some(MAX_MESSAGE_BYTES);
    let limits = WebSocketConfig::default().max_message_size(limit).max_frame_size(limit);
    let handshake = async {
        let address = format!("{}:{}", url.host_str().unwrap_or_default(), port(url));
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        tokio_tungstenite::client_async_with_config(request, stream, Some(limits)).await
    };
    let answer = timeout(APPROVAL, handshake).await.map_err(|_| "it never accepted")?;
    let (sink, stream) = answer.map_err(|error| error.to_string())?.0.split();
    let stream = stream.take_while(|message| ready(message.is_ok())).filter_map(|message| {
        ready(if let Ok(Message::Text(text)) = message { Some(text.to_string()) } else { None })
    });
    Ok(Link::new(sink, stream))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Targets {
    target_infos: Vec<Target>,
}

#[derive(Deserialize)]
struct Target {
    #[serde(rename = "targetId")]
    id: String,
    #[serde(rename = "type")]
    kind: String,
    subtype: Option<String>,
    url: String,
}
