//! The turns that would end with the private servers, by the names that a user knows them by.

use std::{fmt, time::Duration};

use futures_util::future::join_all;
use relay_carrier_native::{HOSTS, Work};
use relay_sdk::{
    Connector,
    v1::{Exchange, ExchangeState, ListExchangesRequest},
};
use relay_service::{Home, Settings};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

const TIME_TO_LIST: Duration = Duration::from_secs(5);
const TIME_TO_CONCLUDE: Duration = Duration::from_secs(15);
const MOST_EXCHANGES: usize = 10_000;

pub enum Turn {
    /// With the binding and the id of its exchange, unless someone else began it.
    Known { target: String, exchange: Option<(String, String)> },
    /// A server that could not be asked may be running any number.
    Unknown { host: &'static str, cause: String },
}

/// Of each private server that is not known to be idle.
pub async fn work(home: &Home) -> Vec<Work> {
    join_all(HOSTS.iter().map(|host| host.work(home))).await.into_iter().flatten().collect()
}

pub async fn name(home: &Home, work: &[Work]) -> Vec<Turn> {
    let sent = if work.is_empty() { Vec::new() } else { sent_exchanges(home).await };
    let known = |target: &str| {
        // A steer is newer than the message that began the turn.
        let exchange = sent.iter().rfind(|it| it.target_identity == target);
        let exchange = exchange.map(|it| (it.binding.clone(), it.exchange_id.clone()));
        Turn::Known { target: target.into(), exchange }
    };
    let turns = work.iter().flat_map(|work| match work.targets() {
        Ok(targets) => targets.into_iter().map(known).collect(),
        Err(cause) => vec![Turn::Unknown { host: work.host.info().kind, cause: cause.into() }],
    });
    turns.collect()
}

/// Gives the coordinator time to conclude the exchanges of turns that have just ended, so that
/// whoever waits for one is answered. Any that are left conclude at the next start.
pub async fn let_conclude(home: &Home, turns: &[Turn]) {
    let is_ours = |it: &Exchange| turns.iter().any(|turn| turn.place() == it.target_identity);
    let concluded = async {
        while !turns.is_empty() && sent_exchanges(home).await.iter().any(is_ours) {
            sleep(Duration::from_millis(50)).await;
        }
    };
    timeout(TIME_TO_CONCLUDE, concluded).await.ok();
}

/// Newest first. Turns are judged by their hosts, so without a coordinator they only lack names.
async fn sent_exchanges(home: &Home) -> Vec<Exchange> {
    let settings = Settings::load().unwrap_or_else(|_| Settings::new(home.clone()));
    let local = Connector::new(settings.without("url").without("token").without("token_file"));
    let states = vec![ExchangeState::Sending.into(), ExchangeState::Awaiting.into()];
    let filter = ListExchangesRequest { states, all_callers: true, ..Default::default() };
    let list = async { local.connect().await?.exchanges(filter, MOST_EXCHANGES).await };
    timeout(TIME_TO_LIST, list).await.ok().and_then(Result::ok).unwrap_or_default()
}

pub fn list(turns: &[Turn]) -> String {
    turns.iter().map(Turn::to_string).collect::<Vec<_>>().join("; ")
}

pub fn json(turns: &[Turn]) -> Value {
    let object = |turn: &Turn| match turn {
        Turn::Known { target, exchange } => {
            let (binding, id) = exchange.clone().unzip();
            json!({ "target": target, "binding": binding, "exchange_id": id })
        }
        Turn::Unknown { host, cause } => json!({ "host": host, "unknown": cause }),
    };
    turns.iter().map(object).collect()
}

impl Turn {
    /// Its target, or else its host.
    pub fn place(&self) -> &str {
        match self {
            Self::Known { target, .. } => target,
            Self::Unknown { host, .. } => host,
        }
    }
}

impl fmt::Display for Turn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Known { target, exchange: None } => write!(f, "{target}"),
            Self::Known { target, exchange: Some((binding, id)) } => {
                write!(f, "exchange `{id}` on {binding} ({target})")
            }
            Self::Unknown { host, cause } => {
                write!(f, "any on the private {host} server, which cannot be asked ({cause})")
            }
        }
    }
}
