//! Many waiting reads in one call.

use std::collections::HashMap;

use futures_util::{Stream, stream};
use relay_proto::carrier::{AwaitChangesRequest, AwaitChangesResponse, ObserveRequest};
use tokio::task::{AbortHandle, JoinSet};
use tonic::{Status, Streaming};

/// The reads end when this is dropped.
struct Waits<R> {
    requests: Streaming<AwaitChangesRequest>,
    read: R,
    reads: JoinSet<u64>,
    by_id: HashMap<u64, AbortHandle>,
}

/// Runs `read` for each request, and answers as each ends.
pub(crate) fn answers<F: Future + Send + 'static>(
    requests: Streaming<AwaitChangesRequest>,
    read: impl Fn(ObserveRequest) -> F,
) -> impl Stream<Item = Result<AwaitChangesResponse, Status>> {
    let waits = Waits { requests, read, reads: JoinSet::new(), by_id: HashMap::new() };
    stream::unfold(waits, async |mut waits| {
        let wait_id = waits.next_ended().await?;
        Some((Ok(AwaitChangesResponse { wait_id }), waits))
    })
}

impl<F: Future + Send + 'static, R: Fn(ObserveRequest) -> F> Waits<R> {
    /// `None` ends the call, after which the coordinator reads every conversation.
    async fn next_ended(&mut self) -> Option<u64> {
        loop {
            tokio::select! {
                request = self.requests.message() => self.carry_out(request.ok()??),
                Some(ended) = self.reads.join_next() => match ended {
                    Ok(id) => {
                        self.by_id.remove(&id);
                        return Some(id);
                    }
                    Err(error) if error.is_panic() => return None,
                    Err(_given_up) => {}
                },
            }
        }
    }

    fn carry_out(&mut self, AwaitChangesRequest { wait_id, read }: AwaitChangesRequest) {
        self.by_id.remove(&wait_id).inspect(AbortHandle::abort);
        if let Some(reading) = read.map(&self.read) {
            let reading = self.reads.spawn(async move {
                reading.await;
                wait_id
            });
            self.by_id.insert(wait_id, reading);
        }
    }
}
