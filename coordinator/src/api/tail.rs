//! Streaming an exchange together with its live text.

use std::{future::pending, sync::Arc};

use futures_util::{StreamExt, TryStreamExt, stream};
use relay_proto::v1::{self, *};

use super::{Rpc, Stream};
use crate::{Core, follow::Stored, live::Watcher, refusal::Result};

struct Tail {
    core: Arc<Core>,
    changes: Stream<(Arc<Stored>, Option<v1::Exchange>)>,
    watcher: Option<Watcher>,
}

impl Rpc {
    pub async fn tail_exchange(
        &self,
        request: TailExchangeRequest,
    ) -> Result<Stream<TailExchangeResponse>> {
        let follower = self.follow(request.exchange_id, request.caller).await?;
        let tail =
            Tail { core: self.core.clone(), changes: self.changes(follower, 0), watcher: None };
        let next = async |mut tail: Tail| Ok(tail.next().await?.map(|change| (change, tail)));
        Ok(stream::try_unfold(tail, next).boxed())
    }
}

impl Tail {
    async fn next(&mut self) -> Result<Option<TailExchangeResponse>> {
        let live = async {
            match &mut self.watcher {
                Some(watcher) => watcher.next().await,
                None => pending().await,
            }
        };
        let change = tokio::select! {
            biased;
            change = self.changes.try_next() => change?,
            live = live => return Ok(Some(TailExchangeResponse { exchange: None, live: Some(live) })),
        };
        Ok(change.map(|(stored, exchange)| {
            self.watcher = self.core.watch_live(&stored.exchange, self.watcher.take());
            TailExchangeResponse { exchange, live: None }
        }))
    }
}
