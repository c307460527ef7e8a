//! The carriers: what each can do, whether it is there, and calls to it.

pub mod agents;
mod call;
mod options;
mod read;
mod resolve;
mod shared_wait;
mod wire;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::future::join_all;
use opentelemetry::{KeyValue, metrics::Gauge};
use relay_proto::{
    MAX_MESSAGE_BYTES, carrier, carrier::carrier_service_client::CarrierServiceClient, v1,
};
use relay_rules::{
    Cause, Reason, Target,
    route::{Need, Route},
};
use relay_service::{CancellationToken, Channel};
use tokio::{sync::watch, time::timeout};
use tokio_util::task::TaskTracker;

use self::{
    agents::{Agents, Offers},
    shared_wait::SharedWaits,
};
pub use self::{call::Read, read::Subject, shared_wait::SharedWait};
use crate::{
    lock,
    metrics::Metrics,
    refusal::{Result, invalid},
};

/// How long start-up waits to hear what the carriers can do.
const START_UP_WAIT: Duration = Duration::from_secs(2);
const CHECK_WHILE_DOWN: Duration = Duration::from_secs(1);
const CHECKS_PER_HEALTHY_CHECK: u32 = 15;

pub struct Carriers {
    by_name: BTreeMap<String, Arc<Carrier>>,
    pub offers: Offers,
    changes: watch::Sender<()>,
}

pub struct Carrier {
    name: String,
    channel: Channel,
    client: CarrierServiceClient<Channel>,
    shared_waits: SharedWaits,
    known: Mutex<Known>,
    changes: watch::Sender<()>,
    health: Gauge<u64>,
}

#[derive(Clone, Default, PartialEq)]
struct Known {
    /// As last described. `None` until it has answered once.
    routes: Option<Vec<carrier::Route>>,
    /// The kinds that it does not serve, where it says why.
    declined: Vec<carrier::Route>,
    /// The id of its journal, as last described.
    journal: Option<String>,
    /// Why it did not answer when last asked.
    trouble: Option<String>,
}

impl Carriers {
    pub fn new(channels: impl IntoIterator<Item = (String, Channel)>) -> Self {
        let changes = watch::Sender::new(());
        let carrier = |(name, channel): (String, Channel)| {
            let client = CarrierServiceClient::new(channel.clone())
                .max_decoding_message_size(MAX_MESSAGE_BYTES)
                .max_encoding_message_size(MAX_MESSAGE_BYTES);
            let known =
                Mutex::new(Known { trouble: Some("not asked yet".into()), ..Known::default() });
            let (changes, health) = (changes.clone(), Metrics::carrier_health());
            let shared_waits = SharedWaits::new(client.clone());
            let carrier = Carrier { name, channel, client, shared_waits, known, changes, health };
            (carrier.name.clone(), Arc::new(carrier))
        };
        let by_name = channels.into_iter().map(carrier).collect();
        Self { by_name, offers: Offers::default(), changes }
    }

    /// Asks each what it can do, and goes on checking its health until `stopping`.
    pub async fn monitor(&self, tasks: &TaskTracker, stopping: &CancellationToken) {
        self.ask_at_start().await;
        for carrier in self.by_name.values().cloned() {
            let watching = async move {
                for round in (0..CHECKS_PER_HEALTHY_CHECK).cycle() {
                    tokio::time::sleep(CHECK_WHILE_DOWN).await;
                    if round == 0 || lock(&carrier.known).trouble.is_some() {
                        let _ = carrier.describe(false).await;
                    }
                }
            };
            tasks.spawn(stopping.clone().run_until_cancelled_owned(watching));
        }
    }

    pub async fn ask_at_start(&self) {
        let _ = timeout(START_UP_WAIT, self.ask(|known| known.trouble.is_some())).await;
    }

    /// The carrier that agents work for.
    pub async fn agents(&self) -> Result<Agents<'_>> {
        let find = || self.by_name.values().find(|carrier| carrier.works_through_agent());
        if find().is_none() {
            self.ask(|known| known.routes.is_none()).await;
        }
        let lacking = Reason::CarrierIncapable.because("no carrier works through agents");
        let carrier = find().ok_or_else(|| self.never_answered().unwrap_or(lacking))?;
        Ok(Agents::new(carrier, &self.offers))
    }

    /// No report can pass a coordinator that is stopping, so the carrier must not wait for one.
    pub async fn dismiss_agents(&self) {
        if let Some(carrier) = self.by_name.values().find(|it| it.works_through_agent()) {
            Agents::new(carrier, &self.offers).dismiss().await;
        }
    }

    /// What is wrong with the carriers that have never answered, if there are any.
    fn never_answered(&self) -> Option<Cause> {
        let known = self.by_name.values().map(|carrier| lock(&carrier.known).clone());
        let silent: Vec<_> =
            known.filter(|it| it.routes.is_none()).filter_map(|it| it.trouble).collect();
        (!silent.is_empty()).then(|| Reason::CarrierUnavailable.because(silent.join("; ")))
    }

    pub fn get(&self, name: &str) -> Option<&Arc<Carrier>> {
        self.by_name.get(name)
    }

    /// The carrier that keeps this journal, whatever it is called by now; else the one `named`.
    pub fn keeper_of(&self, journal: &str, named: &str) -> Option<&Arc<Carrier>> {
        let keeps = |it: &&Arc<Carrier>| lock(&it.known).journal.as_deref() == Some(journal);
        self.get(named).into_iter().chain(self.by_name.values()).find(keeps).or(self.get(named))
    }

    /// The journal of each carrier that answers, by the carrier's name.
    pub fn journals(&self) -> BTreeMap<String, String> {
        let journal = |carrier: &Arc<Carrier>| {
            let known = lock(&carrier.known);
            Some((carrier.name.clone(), known.journal.clone().filter(|_| known.trouble.is_none())?))
        };
        self.by_name.values().filter_map(journal).collect()
    }

    /// Hears when a carrier comes, goes or changes its routes.
    pub fn subscribe(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    /// The routes to `target` that a lane can choose from now.
    pub fn routes(&self, target: &Target) -> Vec<Route> {
        let offered = |route: Route| match route.through_agent {
            true => self.offers.narrow(target, route),
            false => Some(route),
        };
        self.known_routes(target).into_iter().filter_map(offered).collect()
    }

    fn known_routes(&self, target: &Target) -> Vec<Route> {
        let route = |carrier: &Arc<Carrier>| {
            let known = lock(&carrier.known);
            let route = known.routes.as_ref()?.iter().find(|it| it.target_kind == target.kind())?;
            Some(wire::route(&carrier.name, known.trouble.is_none(), route))
        };
        self.by_name.values().filter_map(route).collect()
    }

    /// How a person gets to `target`, in the words of the first carrier that says.
    pub fn how_to_open(&self, target: &Target) -> Option<String> {
        self.by_name.values().find_map(|carrier| {
            let known = lock(&carrier.known);
            let route = known.routes.as_ref()?.iter().find(|it| it.target_kind == target.kind())?;
            Some(wire::brief(route.how_to_open.clone())).filter(|how| !how.is_empty())
        })
    }

    /// Every route to `target`, after giving a carrier that has only just started its chance.
    pub async fn routes_after_asking(&self, target: &Target) -> Vec<Route> {
        if self.known_routes(target).iter().all(|route| route.through_agent) {
            self.ask(|known| known.trouble.is_some()).await;
        }
        self.known_routes(target)
    }

    pub fn check_names(&self, names: &[String]) -> Result<()> {
        match names.iter().find(|name| !self.by_name.contains_key(*name)) {
            None => Ok(()),
            Some(unknown) => {
                let known = self.by_name.keys().cloned().collect::<Vec<_>>().join(", ");
                Err(invalid(format!("there is no carrier {unknown:.200}; there are: {known}")))
            }
        }
    }

    /// Refuses a choice of carriers that have all said that they serve no such target.
    pub fn check_serve(&self, names: &[String], target: &Target, need: Need) -> Result<()> {
        let kind = target.kind();
        let declines = |name: &String| {
            let routes = self.get(name).and_then(|carrier| lock(&carrier.known).routes.clone());
            routes.is_some_and(|routes| routes.iter().all(|route| route.target_kind != kind))
        };
        if names.is_empty() || !names.iter().all(declines) {
            return Ok(());
        }
        let stated = |name: &String| {
            let declined = lock(&self.get(name)?.known).declined.clone();
            declined.into_iter().find(|route| route.target_kind == kind)?.declined.map(wire::cause)
        };
        let stated = names.iter().find_map(stated).filter(|_| need == Need::Send);
        let detail = format!("{kind}: targets are not served by {}", names.join(" or "));
        Err(stated.unwrap_or(Reason::CarrierIncapable.because(detail)).into())
    }

    pub async fn list(&self) -> Vec<v1::Carrier> {
        self.ask(|_| true).await;
        let present = |carrier: &Arc<Carrier>| {
            let Known { routes, trouble, .. } = lock(&carrier.known).clone();
            v1::Carrier {
                name: carrier.name.clone(),
                healthy: trouble.is_none(),
                detail: trouble.unwrap_or_default(),
                routes: routes.into_iter().flatten().map(wire::public_route).collect(),
            }
        };
        self.by_name.values().map(present).collect()
    }

    async fn ask(&self, wanted: impl Fn(&Known) -> bool) {
        let carriers = self.by_name.values().filter(|carrier| wanted(&lock(&carrier.known)));
        join_all(carriers.map(|carrier| carrier.describe(false))).await;
    }
}

impl Carrier {
    fn works_through_agent(&self) -> bool {
        lock(&self.known).routes.iter().flatten().any(|route| route.through_agent)
    }

    pub fn takes_env_file(&self, target: &Target) -> bool {
        let takes =
            |route: &carrier::Route| route.target_kind == target.kind() && route.takes_env_file;
        lock(&self.known).routes.iter().flatten().any(takes)
    }

    fn may_frame(&self, target: &Target) -> bool {
        let frames = |route: &carrier::Route| route.target_kind == target.kind() && route.may_frame;
        lock(&self.known).routes.iter().flatten().any(frames)
    }

    fn learn(&self, change: impl FnOnce(&mut Known)) {
        let mut known = lock(&self.known);
        let before = known.clone();
        change(&mut known);
        let healthy = known.trouble.is_none();
        self.health.record(healthy.into(), &[KeyValue::new("carrier", self.name.clone())]);
        match &known.trouble {
            trouble if *trouble == before.trouble => {}
            Some(detail) => {
                tracing::warn!(carrier = self.name, detail, "a carrier does not answer")
            }
            None => tracing::info!(carrier = self.name, "a carrier is ready"),
        }
        if healthy != before.trouble.is_none() || known.routes != before.routes {
            self.changes.send_replace(());
        }
    }
}
