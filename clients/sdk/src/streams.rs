//! Watches, most of which outlive their connection.

use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use tonic::Streaming;

use crate::{
    Client, Error, Result,
    client::{PAUSE, Rpc},
};

/// What one message of a watch says.
pub(crate) struct Change<R> {
    pub resource: R,
    /// A repeat of the revision before is not passed on. With `None`, every message is.
    pub revision: Option<u64>,
    /// Whether the coordinator may have closed the stream because nothing more will happen.
    pub may_be_last: bool,
}

struct Watch<Q, A, R> {
    client: Client,
    request: Q,
    rpc: Rpc<Q, Streaming<A>>,
    read: fn(A) -> Change<R>,
    open: Option<Streaming<A>>,
    revision: Option<u64>,
    may_end: bool,
}

/// `request` must ask for the present revision first. Opening it afresh, rather than from the last
/// revision seen, also works after the store was restored to an earlier one.
pub(crate) fn watch<Q: Clone + Send + Sync + 'static, A: Send + 'static, R: Send + 'static>(
    client: Client,
    request: Q,
    rpc: Rpc<Q, Streaming<A>>,
    read: fn(A) -> Change<R>,
) -> BoxStream<'static, Result<R>> {
    let watch = Watch { client, request, rpc, read, open: None, revision: None, may_end: false };
    stream::try_unfold(watch, |mut watch| async move {
        Ok(watch.next().await?.map(|resource| (resource, watch)))
    })
    .boxed()
}

/// A stream that is not opened again, for a watcher who has to know that it broke.
pub(crate) fn once<A: Send + 'static>(
    client: Client,
    answers: Streaming<A>,
) -> BoxStream<'static, Result<A>> {
    answers.map(move |answer| answer.map_err(|status| client.error(&status))).boxed()
}

impl<Q: Clone, A, R> Watch<Q, A, R> {
    async fn next(&mut self) -> Result<Option<R>> {
        loop {
            let mut open = match self.open.take() {
                Some(open) => open,
                None => self.client.insist(&self.request, self.rpc).await?,
            };
            match open.message().await.map_err(|status| self.client.error(&status)) {
                Ok(Some(answer)) => {
                    self.open = Some(open);
                    let Change { resource, revision, may_be_last } = (self.read)(answer);
                    self.may_end = may_be_last;
                    if revision.is_none_or(|it| self.revision.replace(it) != Some(it)) {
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
