//! The agents on the host route: what each has offered, and their calls to the carrier that they
//! work for.
//!
//! That carrier knows exactly whether an agent is there. The offers only keep it out of a lane's
//! choice, and so out of its receipts, while nobody has lent any tools.

use std::{
    collections::HashMap,
    sync::Mutex,
    time::{Duration, Instant},
};

use relay_proto::{
    MAX_MESSAGE_BYTES,
    time::span,
    v1::{
        HostOperation, ReportOperationRequest, ReportOperationResponse, TakeOperationRequest,
        host_route_service_client::HostRouteServiceClient, report_operation_request::Outcome,
    },
};
use relay_rules::{Cause, Target, route::Route};
use relay_service::Channel;
use serde::{Deserialize, Serialize};

use super::{Carrier, call::answer_of};
use crate::lock;

/// Covers two reads or a read and a send, each as slow as the carrier lets an agent be.
pub const WORK: Duration = Duration::from_secs(480);
pub const LONGEST_WAIT: Duration = Duration::from_secs(60);
const SPARE: Duration = Duration::from_secs(5);

/// The calls of agents to their carrier.
pub struct Agents<'a> {
    name: &'a str,
    client: HostRouteServiceClient<Channel>,
    offers: &'a Offers,
}

#[derive(Default)]
pub struct Offers {
    here: Mutex<HashMap<Target, Offer>>,
    /// What agents have offered to other coordinators.
    elsewhere: Mutex<HashMap<Target, Tools>>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tools {
    pub can_read: bool,
    pub can_send: bool,
}

struct Offer {
    tools: Tools,
    renewed: Instant,
    /// The newest operation that was handed out.
    operation_id: Option<String>,
}

impl Offers {
    /// The carrier's route, cut down to the tools on offer for `target`.
    pub(super) fn narrow(&self, target: &Target, route: Route) -> Option<Route> {
        let elsewhere = || lock(&self.elsewhere).get(target).copied();
        let Tools { can_read, can_send } = self.offered(target).or_else(elsewhere)?;
        let (can_observe, can_send) = (route.can_observe && can_read, route.can_send && can_send);
        Some(Route { can_observe, can_send, ..route })
    }

    pub fn offered(&self, target: &Target) -> Option<Tools> {
        let offers = lock(&self.here);
        offers.get(target).filter(|offer| offer.renewed.elapsed() < WORK).map(|offer| offer.tools)
    }

    pub fn all(&self) -> Vec<(Target, Tools)> {
        let offers = lock(&self.here);
        let standing = offers.iter().filter(|(_, offer)| offer.renewed.elapsed() < WORK);
        standing.map(|(target, offer)| (target.clone(), offer.tools)).collect()
    }

    /// Takes the other coordinators' offers, and returns the targets for which they are new.
    pub fn hear_of(&self, offers: HashMap<Target, Tools>) -> Vec<Target> {
        let before = std::mem::replace(&mut *lock(&self.elsewhere), offers.clone());
        let new = offers.into_iter().filter(|(target, tools)| before.get(target) != Some(tools));
        new.map(|(target, _)| target).collect()
    }

    fn renew(&self, target: &Target, tools: Tools, operation_id: Option<String>) {
        let mut offers = lock(&self.here);
        offers.retain(|_, offer| offer.renewed.elapsed() < WORK);
        let operation_id = operation_id.or_else(|| offers.remove(target)?.operation_id);
        offers.insert(target.clone(), Offer { tools, renewed: Instant::now(), operation_id });
    }
}

impl<'a> Agents<'a> {
    pub(super) fn new(carrier: &'a Carrier, offers: &'a Offers) -> Self {
        let client = HostRouteServiceClient::new(carrier.channel.clone())
            .max_decoding_message_size(MAX_MESSAGE_BYTES)
            .max_encoding_message_size(MAX_MESSAGE_BYTES);
        Self { name: &carrier.name, client, offers }
    }

    /// With no tools, the agent leaves.
    pub async fn declare(&self, target: &Target, tools: Tools) -> Result<(), Cause> {
        let leaves = tools == Tools::default();
        if leaves {
            lock(&self.offers.here).remove(target);
        }
        let request = TakeOperationRequest { declare_only: true, ..offer(target, tools) };
        answer_of(self.name, SPARE, self.client.clone().take_operation(request)).await?;
        if !leaves {
            self.offers.renew(target, tools, None);
        }
        Ok(())
    }

    pub async fn take(
        &self,
        target: &Target,
        tools: Tools,
        wait: Duration,
    ) -> Result<Option<HostOperation>, Cause> {
        self.offers.renew(target, tools, None);
        let request = TakeOperationRequest { wait: Some(span(wait)), ..offer(target, tools) };
        let mut client = self.client.clone();
        let taken = answer_of(self.name, wait + SPARE, client.take_operation(request)).await?;
        if let Some(operation) = &taken.operation {
            self.offers.renew(target, tools, Some(operation.operation_id.clone()));
        }
        Ok(taken.operation)
    }

    /// The answer says whether anything was waiting for the report.
    pub async fn report(
        &self,
        target: &Target,
        operation_id: String,
        outcome: Outcome,
    ) -> Result<ReportOperationResponse, Cause> {
        let (binding, target, outcome) = (String::new(), target.to_string(), Some(outcome));
        let request = ReportOperationRequest { binding, target, operation_id, outcome };
        answer_of(self.name, SPARE, self.client.clone().report_operation(request)).await
    }

    pub(super) async fn dismiss(&self) {
        let offers = std::mem::take(&mut *lock(&self.offers.here));
        let dismissals = offers.into_iter().map(async |(target, offer)| {
            let _ = self.declare(&target, Tools::default()).await;
            if let Some(operation_id) = offer.operation_id {
                let error = Outcome::Error("the coordinator stopped before the report".into());
                let _ = self.report(&target, operation_id, error).await;
            }
        });
        futures_util::future::join_all(dismissals).await;
    }
}

fn offer(target: &Target, Tools { can_read, can_send }: Tools) -> TakeOperationRequest {
    TakeOperationRequest { target: target.to_string(), can_read, can_send, ..Default::default() }
}
