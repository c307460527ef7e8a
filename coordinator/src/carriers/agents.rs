//! The agents on the host route: what each has offered, and their calls to the carrier `host`.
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
    v1::{
        HostOperation, ReportOperationRequest, TakeOperationRequest,
        host_route_service_client::HostRouteServiceClient, report_operation_request::Outcome,
    },
};
use relay_rules::{Cause, Reason, Target, route::Route};
use relay_service::Channel;
use serde::{Deserialize, Serialize};
use tonic::{Response, Status};

use super::wire;
use crate::lock;

pub const CARRIER: &str = "host";
/// Covers two reads or a read and a send, each as slow as the carrier lets an agent be.
pub const WORK: Duration = Duration::from_secs(480);
pub const LONGEST_WAIT: Duration = Duration::from_secs(60);
const SPARE: Duration = Duration::from_secs(5);

pub struct Agents {
    client: HostRouteServiceClient<Channel>,
    offers: Mutex<HashMap<Target, Offer>>,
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

impl Agents {
    pub(super) fn new(channel: Channel) -> Self {
        let client = HostRouteServiceClient::new(channel)
            .max_decoding_message_size(MAX_MESSAGE_BYTES)
            .max_encoding_message_size(MAX_MESSAGE_BYTES);
        Self { client, offers: Mutex::default(), elsewhere: Mutex::default() }
    }

    /// The carrier's route, cut down to the tools on offer for `target`.
    pub(super) fn narrow(&self, target: &Target, route: Route) -> Option<Route> {
        let elsewhere = || lock(&self.elsewhere).get(target).copied();
        let Tools { can_read, can_send } = self.offered(target).or_else(elsewhere)?;
        let (can_observe, can_send) = (route.can_observe && can_read, route.can_send && can_send);
        Some(Route { can_observe, can_send, ..route })
    }

    pub fn offered(&self, target: &Target) -> Option<Tools> {
        let offers = lock(&self.offers);
        offers.get(target).filter(|offer| offer.renewed.elapsed() < WORK).map(|offer| offer.tools)
    }

    pub fn offers(&self) -> Vec<(Target, Tools)> {
        let offers = lock(&self.offers);
        let standing = offers.iter().filter(|(_, offer)| offer.renewed.elapsed() < WORK);
        standing.map(|(target, offer)| (target.clone(), offer.tools)).collect()
    }

    /// Takes the other coordinators' offers, and returns the targets for which they are new.
    pub fn hear_of(&self, offers: HashMap<Target, Tools>) -> Vec<Target> {
        let before = std::mem::replace(&mut *lock(&self.elsewhere), offers.clone());
        let new = offers.into_iter().filter(|(target, tools)| before.get(target) != Some(tools));
        new.map(|(target, _)| target).collect()
    }

    /// With no tools, the agent leaves.
    pub async fn declare(&self, target: &Target, tools: Tools) -> Result<(), Cause> {
        let leaves = tools == Tools::default();
        if leaves {
            lock(&self.offers).remove(target);
        }
        let request = TakeOperationRequest { declare_only: true, ..offer(target, tools) };
        answer(SPARE, self.client.clone().take_operation(request)).await?;
        if !leaves {
            self.renew(target, tools, None);
        }
        Ok(())
    }

    pub async fn take(
        &self,
        target: &Target,
        tools: Tools,
        wait: Duration,
    ) -> Result<Option<HostOperation>, Cause> {
        self.renew(target, tools, None);
        let request = TakeOperationRequest {
            wait: Some(relay_proto::time::span(wait)),
            ..offer(target, tools)
        };
        let taken = answer(wait + SPARE, self.client.clone().take_operation(request)).await?;
        if let Some(operation) = &taken.operation {
            self.renew(target, tools, Some(operation.operation_id.clone()));
        }
        Ok(taken.operation)
    }

    /// Whether anything was waiting for the report.
    pub async fn report(
        &self,
        target: &Target,
        operation_id: String,
        outcome: Outcome,
    ) -> Result<bool, Cause> {
        let request = ReportOperationRequest {
            binding: String::new(),
            target: target.to_string(),
            operation_id,
            outcome: Some(outcome),
        };
        Ok(answer(SPARE, self.client.clone().report_operation(request)).await?.accepted)
    }

    /// No report can pass a coordinator that is stopping, so the carrier must not wait for one.
    pub(super) async fn dismiss(&self) {
        let offers = std::mem::take(&mut *lock(&self.offers));
        let dismissals = offers.into_iter().map(async |(target, offer)| {
            let _ = self.declare(&target, Tools::default()).await;
            if let Some(operation_id) = offer.operation_id {
                let error = Outcome::Error("the coordinator stopped before the report".into());
                let _ = self.report(&target, operation_id, error).await;
            }
        });
        futures_util::future::join_all(dismissals).await;
    }

    fn renew(&self, target: &Target, tools: Tools, operation_id: Option<String>) {
        let mut offers = lock(&self.offers);
        offers.retain(|_, offer| offer.renewed.elapsed() < WORK);
        let operation_id = operation_id.or_else(|| offers.remove(target)?.operation_id);
        offers.insert(target.clone(), Offer { tools, renewed: Instant::now(), operation_id });
    }
}

fn offer(target: &Target, Tools { can_read, can_send }: Tools) -> TakeOperationRequest {
    TakeOperationRequest { target: target.to_string(), can_read, can_send, ..Default::default() }
}

async fn answer<T>(
    deadline: Duration,
    call: impl Future<Output = Result<Response<T>, Status>>,
) -> Result<T, Cause> {
    let problem = match tokio::time::timeout(deadline, call).await {
        Ok(Ok(answer)) => return Ok(answer.into_inner()),
        Ok(Err(status)) => wire::brief(relay_service::explain(&status)),
        Err(_) => format!("no answer within {deadline:?}"),
    };
    Err(Reason::CarrierUnavailable.because(format!("carrier {CARRIER}: {problem}")))
}
