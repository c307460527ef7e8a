//! The carriers that this program holds, and the ones that the `carriers` setting names.

use std::{collections::BTreeMap, sync::Arc};

use futures_util::future::join_all;
use relay_carrier::{Carrier, Host};
use relay_carrier_browser::BrowserHost;
use relay_carrier_native::{NativeHost, agent};
use relay_kit::Outcome;
use relay_service::{CancellationToken, Channel, Listener, Settings, Trust, settings::List};

use crate::failure;

/// The coordinator's carriers, by name.
pub type Channels = BTreeMap<String, Channel>;

relay_service::group! {
    #[derive(Default)]
    #[serde(default)]
    pub struct CarrierList {
        /// The carriers, as `name=url` items. Unset, they are `native`, `browser` and `host` on
        /// this machine. For `relay serve coordinator` this is the whole list. For `relay up` an
        /// item adds a carrier, or replaces the built-in one of its name.
        carriers: List,
    }
}

#[derive(Clone, Copy)]
pub enum BuiltIn {
    Native,
    Agent,
    Browser,
}

/// A carrier with its journal open and its port bound.
pub struct Ready(Carrier, Listener);

impl BuiltIn {
    pub const ALL: [Self; 3] = [Self::Native, Self::Agent, Self::Browser];

    /// What bindings and receipts call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Native => "native",
            Self::Agent => agent::NAME,
            Self::Browser => "browser",
        }
    }

    /// The services may share one relay.toml, where `listen` is the coordinator's.
    pub fn listen_key(self) -> String {
        format!("{}_listen", self.name())
    }

    /// Where it listens under `relay serve`, unless told otherwise.
    pub fn port(self) -> u16 {
        match self {
            Self::Native => 7441,
            Self::Browser => 7442,
            Self::Agent => 7443,
        }
    }

    pub fn open(self, settings: &Settings, listener: Listener) -> Outcome<Ready> {
        let host: Arc<dyn Host> = match self {
            Self::Native => Arc::new(NativeHost::new(settings).map_err(failure::service)?),
            Self::Browser => Arc::new(BrowserHost::new(settings).map_err(failure::service)?),
            Self::Agent => {
                let opened = agent::open(settings, listener).map_err(failure::carrier)?;
                return Ok(Ready(opened.0, opened.1));
            }
        };
        Ok(Ready(Carrier::open(self.name(), host, settings).map_err(failure::carrier)?, listener))
    }
}

/// Serves until `shutdown`. If one fails it cancels that, so the others stop in good order too.
pub async fn serve(carriers: Vec<Ready>, shutdown: &CancellationToken) -> Outcome {
    let serving = carriers.into_iter().map(async |Ready(carrier, listener)| {
        let _stop_all = shutdown.drop_guard_ref();
        carrier.serve(listener, shutdown.clone()).await.map_err(failure::carrier)
    });
    join_all(serving).await.into_iter().collect()
}

pub fn configured(settings: &Settings) -> Outcome<Channels> {
    let invalid = |problem: String| failure::service(settings.invalid("carriers", problem));
    let mut channels = Channels::new();
    for item in settings.read::<CarrierList>().map_err(failure::service)?.carriers.0 {
        let pair = item.split_once('=').map(|(name, url)| (name.trim(), url));
        let (name, url) = pair.filter(|(name, _)| is_name(name)).ok_or_else(|| {
            invalid(format!("{item:?} is not a name and an address, as in mine=http://host:7450"))
        })?;
        if channels.insert(name.to_owned(), channel(settings, url)?).is_some() {
            return Err(invalid(format!("{name} is named twice")));
        }
    }
    Ok(channels)
}

/// How the coordinator calls the carrier at `url`.
pub fn channel(settings: &Settings, url: &str) -> Outcome<Channel> {
    let token = relay_service::CarrierToken::find(settings).map_err(failure::service)?;
    let trust = settings.read::<Trust>().map_err(failure::service)?;
    Channel::new(url, Some(&token), &trust)
        .map_err(|error| failure::service(settings.invalid("carriers", error)))
}

fn is_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}
