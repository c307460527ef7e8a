//! Watches that outlive their connection.

use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use relay_proto::v1::{
    Exchange, Schedule, ScheduleState, WatchCheckpointsResponse, WatchExchangeResponse,
};
use tonic::Streaming;

use crate::{
    Client, Error, Progress, Result,
    client::{PAUSE, Rpc},
};

/// One message of a watch.
pub(crate) trait Change: Send + 'static {
    type Resource: Send;

    fn into_resource(self) -> Self::Resource;
    fn revision(resource: &Self::Resource) -> u64;
    /// Whether the coordinator may have closed the stream because nothing more will happen.
    fn may_be_last(resource: &Self::Resource) -> bool;
}

impl Change for WatchExchangeResponse {
    type Resource = Exchange;

    fn into_resource(self) -> Exchange {
        self.exchange.unwrap_or_default()
    }

    fn revision(exchange: &Exchange) -> u64 {
        exchange.revision
    }

    fn may_be_last(exchange: &Exchange) -> bool {
        exchange.is_final()
    }
}

impl Change for WatchCheckpointsResponse {
    type Resource = Schedule;

    fn into_resource(self) -> Schedule {
        self.schedule.unwrap_or_default()
    }

    fn revision(schedule: &Schedule) -> u64 {
        schedule.revision
    }

    fn may_be_last(schedule: &Schedule) -> bool {
        schedule.state() == ScheduleState::Ended
    }
}

struct Watch<Q, C> {
    client: Client,
    request: Q,
    rpc: Rpc<Q, Streaming<C>>,
    open: Option<Streaming<C>>,
    revision: Option<u64>,
    may_end: bool,
}

/// `request` must ask for the present revision first. Opening it afresh, rather than from the last
/// revision seen, also works after the store was restored to an earlier one.
pub(crate) fn watch<Q, C>(
    client: Client,
    request: Q,
    rpc: Rpc<Q, Streaming<C>>,
) -> BoxStream<'static, Result<C::Resource>>
where
    Q: Clone + Send + Sync + 'static,
    C: Change,
{
    let watch = Watch { client, request, rpc, open: None, revision: None, may_end: false };
    stream::try_unfold(watch, |mut watch| async move {
        Ok(watch.next().await?.map(|resource| (resource, watch)))
    })
    .boxed()
}

impl<Q: Clone, C: Change> Watch<Q, C> {
    async fn next(&mut self) -> Result<Option<C::Resource>> {
        loop {
            let mut open = match self.open.take() {
                Some(open) => open,
                None => self.client.insist(&self.request, self.rpc).await?,
            };
            match open.message().await.map_err(|status| self.client.error(&status)) {
                Ok(Some(change)) => {
                    self.open = Some(open);
                    let resource = change.into_resource();
                    self.may_end = C::may_be_last(&resource);
                    let revision = C::revision(&resource);
                    if self.revision.replace(revision) != Some(revision) {
                        return Ok(Some(resource));
                    }
                }
                Ok(None) if self.may_end => return Ok(None),
                Ok(None) | Err(Error::Unreachable { .. }) => tokio::time::sleep(PAUSE).await,
                Err(error) => return Err(error),
            }
        }
    }
}
