//! The host route: an agent's calls, checked against its rights and passed on to the carrier.

use std::time::Duration;

use relay_proto::v1::{report_operation_request::Outcome, *};
use relay_rules::{Caller, Key, Right, Target};

use super::{Rpc, fields};
use crate::{
    carriers::agents::{LONGEST_WAIT, Tools},
    refusal::{Result, invalid},
};

/// Keeps an agent that calls in a loop from spinning.
const NOTHING_TO_DO: Duration = Duration::from_millis(250);

impl Rpc {
    pub async fn take_operation(
        &self,
        request: TakeOperationRequest,
    ) -> Result<TakeOperationResponse> {
        Ok(TakeOperationResponse { operation: self.next_operation(request).await? })
    }

    async fn next_operation(&self, request: TakeOperationRequest) -> Result<Option<HostOperation>> {
        let target = self.target_of(&request.binding, &request.target).await?;
        let agents = self.core.carriers.agents().await?;
        let wait = fields::duration("wait", request.wait)?.unwrap_or_default().min(LONGEST_WAIT);
        let can_send = request.can_send && !request.binding.is_empty();
        let tools = Tools { can_read: request.can_read, can_send };
        let takes = !request.declare_only && tools != Tools::default();

        if let Some(holder) = self.foreign_holder(&target).await? {
            // The caller's own exchange is queued behind that one, and needs nothing before then.
            if takes {
                let over = self.core.until(&holder, |exchange| exchange.state().is_final());
                tokio::time::timeout(wait, over).await.ok().transpose()?;
            }
            return Ok(None);
        }
        if !takes || self.core.carriers.offers.offered(&target) != Some(tools) {
            agents.declare(&target, tools).await?;
            if tools != Tools::default() {
                self.core.reroute_lane(&target);
            }
            self.core.share_offers().await;
        }
        if !takes {
            return Ok(None);
        }
        let taking = agents.take(&target, tools, wait);
        if self.caller.may(Right::Admin, Caller::EVERY_BINDING) {
            return Ok(taking.await?);
        }
        // The right to act lasts only as long as the exchange that now holds the lane.
        let lock = self.core.diagnose(&target).await?;
        let Some(lock) = lock.filter(|lock| self.sees(&lock.exchange)) else {
            tokio::time::sleep(wait.min(NOTHING_TO_DO)).await;
            return Ok(None);
        };
        let operation = tokio::select! {
            biased;
            over = self.core.until(lock.exchange.key(), |it| it.state().is_final()) => over.map(|_| None)?,
            taken = taking => taken?,
        };
        Ok(if self.foreign_holder(&target).await?.is_some() { None } else { operation })
    }

    pub async fn report_operation(
        &self,
        request: ReportOperationRequest,
    ) -> Result<ReportOperationResponse> {
        let target = self.target_of(&request.binding, &request.target).await?;
        let agents = self.core.carriers.agents().await?;
        let outcome = request.outcome.ok_or_else(|| invalid("give a result, error or denial"))?;
        // The lane may have passed on since the operation was taken. An error proves nothing, and
        // frees the carrier at once.
        if self.foreign_holder(&target).await?.is_some() {
            let error = Outcome::Error("the agent has no say in this exchange".into());
            agents.report(&target, request.operation_id, error).await?;
            agents.declare(&target, Tools::default()).await?;
            return Ok(ReportOperationResponse { accepted: false });
        }
        Ok(agents.report(&target, request.operation_id, outcome).await?)
    }

    async fn target_of(&self, binding: &str, target: &str) -> Result<Target> {
        match (binding, target) {
            ("", "") => Err(invalid("give a binding or a target")),
            ("", target) => {
                self.require_root()?;
                Ok(self.core.carriers.resolve(target).await?)
            }
            (name, "") => Ok(self.core.binding(&self.caller, Right::Send, name).await?.target),
            _ => Err(invalid("give a binding or a target, not both")),
        }
    }

    /// What an agent reports decides the lane's holder, so that must be its own or in its charge.
    async fn foreign_holder(&self, target: &Target) -> Result<Option<Key>> {
        if self.caller.may(Right::Admin, Caller::EVERY_BINDING) {
            return Ok(None);
        }
        let holder = self.core.diagnose(target).await?.map(|lock| lock.exchange);
        Ok(holder.filter(|holder| !self.sees(holder)).map(|holder| holder.key().clone()))
    }
}
