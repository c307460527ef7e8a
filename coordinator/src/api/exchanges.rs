//! Following exchanges that exist.

use std::{sync::Arc, time::Duration};

use futures_util::{StreamExt, TryStreamExt, stream};
use relay_proto::v1::{self, *};
use relay_rules::{Exchange, Key, Reason, Right, State, wake_up::News};
use relay_storage::Part;
use tokio::time::timeout;

use super::{Rpc, Stream, fields};
use crate::{
    follow::{Follower, Stored, no_exchange},
    lanes::Action,
    present,
    refusal::Result,
};

const DEFAULT_WAIT: Duration = Duration::from_secs(60);
/// After this the exchange is returned as it stands, and the action goes on.
const ACTION_WAIT: Duration = Duration::from_secs(25);

impl Rpc {
    /// Another caller's exchange is not found without the right, whether or not it exists.
    pub async fn follow(&self, id: String, caller: String) -> Result<Follower> {
        let caller = if caller.is_empty() { self.caller.name.clone() } else { caller };
        let key = Key { caller, id };
        let follower = self.core.follow(&key).await?;
        if self.sees(follower.exchange()) { Ok(follower) } else { Err(no_exchange(&key)) }
    }

    async fn find(&self, id: String, caller: String) -> Result<Exchange> {
        self.follow(id, caller).await.map(Follower::into_exchange)
    }

    pub fn sees(&self, exchange: &Exchange) -> bool {
        exchange.key().caller == self.caller.name
            || self.caller.may(Right::Admin, &exchange.frozen.binding.name)
    }

    pub async fn show(&self, exchange: &Exchange) -> Result<Option<v1::Exchange>> {
        self.show_with(exchange, None).await
    }

    pub async fn show_latest(&self, follower: &Follower) -> Result<Option<v1::Exchange>> {
        self.show_with(follower.exchange(), follower.latest.reply.as_deref().cloned()).await
    }

    async fn show_with(
        &self,
        exchange: &Exchange,
        mut reply: Option<String>,
    ) -> Result<Option<v1::Exchange>> {
        if let Err(error) = self.core.evidence.mirror(exchange, &Part::all(exchange)).await {
            tracing::warn!("cannot write an exchange's files here: {error}");
        }
        if reply.is_none() && exchange.ending.as_ref().is_some_and(|it| it.reply.is_some()) {
            reply = self.core.store.text(exchange.sequence, Part::Reply).await?;
        }
        Ok(Some(present::exchange(exchange, reply, &self.core)))
    }

    async fn show_after(&self, exchange: Exchange, action: Action) -> Result<Option<v1::Exchange>> {
        if exchange.ending.is_some() {
            return self.show(&exchange).await;
        }
        timeout(ACTION_WAIT, self.core.act(&exchange, action)).await.unwrap_or(Ok(()))?;
        self.show(&self.core.existing(exchange.key()).await?).await
    }

    pub async fn get_exchange(&self, request: GetExchangeRequest) -> Result<GetExchangeResponse> {
        let exchange = self.find(request.exchange_id, request.caller).await?;
        Ok(GetExchangeResponse { exchange: self.show(&exchange).await? })
    }

    pub async fn wait_exchange(
        &self,
        request: WaitExchangeRequest,
    ) -> Result<WaitExchangeResponse> {
        let limit = fields::duration("timeout", request.timeout)?.unwrap_or(DEFAULT_WAIT);
        let enough = |exchange: &Exchange| match exchange.state() {
            State::Uncertain => !request.until_final,
            state => state.is_final(),
        };
        let mut follower = self.follow(request.exchange_id, request.caller).await?;
        match timeout(limit, follower.until(&self.core, enough)).await {
            Ok(settled) => settled?,
            // Having heard of no change proves nothing while the store is away.
            Err(_) => follower = self.core.follow(follower.exchange().key()).await?,
        }
        Ok(WaitExchangeResponse { exchange: self.show_latest(&follower).await? })
    }

    pub async fn watch_exchange(
        &self,
        request: WatchExchangeRequest,
    ) -> Result<Stream<WatchExchangeResponse>> {
        let follower = self.follow(request.exchange_id, request.caller).await?;
        let changes = self.changes(follower, request.after_revision);
        Ok(changes.map_ok(|(_, exchange)| WatchExchangeResponse { exchange }).boxed())
    }

    /// Each revision after `seen`, as it is stored and as it is shown, until the exchange is final.
    pub fn changes(
        &self,
        follower: Follower,
        seen: u64,
    ) -> Stream<(Arc<Stored>, Option<v1::Exchange>)> {
        let next = |(rpc, mut follower, seen): (Self, Follower, u64)| async move {
            follower.until(&rpc.core, |it| it.revision > seen || it.ending.is_some()).await?;
            let revision = follower.exchange().revision;
            if revision <= seen {
                return Ok(None);
            }
            let change = (follower.latest.clone(), rpc.show_latest(&follower).await?);
            Ok(Some((change, (rpc, follower, revision))))
        };
        stream::try_unfold((self.clone(), follower, seen), next).boxed()
    }

    pub async fn inspect_exchange(
        &self,
        request: InspectExchangeRequest,
    ) -> Result<InspectExchangeResponse> {
        let exchange = self.find(request.exchange_id, request.caller).await?;
        Ok(InspectExchangeResponse { exchange: self.show_after(exchange, Action::Inspect).await? })
    }

    pub async fn cancel_exchange(
        &self,
        request: CancelExchangeRequest,
    ) -> Result<CancelExchangeResponse> {
        let mut exchange = self.find(request.exchange_id, request.caller).await?;
        // All that is left to give up of a finished exchange is its wake-up.
        if exchange.ending.is_some() && exchange.wake_up.is_some() {
            let settled = self.core.until(exchange.key(), |it| !it.owes_wake_up());
            let settled = timeout(ACTION_WAIT, settled).await;
            exchange = settled.unwrap_or(Ok(exchange))?;
            self.core.withdraw(&exchange, News::Outcome).await?;
        }
        let action = Action::Cancel { abandon: request.abandon };
        Ok(CancelExchangeResponse { exchange: self.show_after(exchange, action).await? })
    }

    pub async fn get_evidence(&self, request: GetEvidenceRequest) -> Result<GetEvidenceResponse> {
        let exchange = self.find(request.exchange_id, request.caller).await?;
        let mut attachments = Vec::new();
        for part in Part::attachments(&exchange) {
            attachments.extend(self.file(&exchange, part).await?);
        }
        Ok(GetEvidenceResponse {
            attachments,
            request: self.file(&exchange, Part::Request).await?,
            response: self.file(&exchange, Part::Reply).await?,
            receipt: self.file(&exchange, Part::Receipt).await?,
        })
    }

    async fn file(&self, exchange: &Exchange, part: Part) -> Result<Option<EvidenceFile>> {
        let Some((path, _)) = self.core.evidence.files.locate(exchange, part) else {
            return Ok(None);
        };
        let content =
            self.core.store.content(exchange.sequence, part).await?.ok_or(Reason::Pruned)?;
        let name = path.file_name().unwrap_or_default().display().to_string();
        Ok(Some(EvidenceFile { name, content }))
    }
}
