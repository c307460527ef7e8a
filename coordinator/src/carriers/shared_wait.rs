//! Waiting for changes in many conversations through one call to their carrier.
//!
//! Nothing is decided by it. Whoever has waited reads the conversation afterwards, so a wait that
//! ends early or fails costs one read.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use futures_util::stream;
use relay_proto::carrier::{
    AwaitChangesRequest, ObserveRequest, carrier_service_client::CarrierServiceClient,
};
use relay_service::Channel;
use tokio::{
    sync::{mpsc, oneshot},
    time::Instant,
};
use tokio_util::task::AbortOnDropHandle;

use crate::lock;

/// How long to do without, after a carrier has refused the call.
const AFTER_REFUSAL: Duration = Duration::from_secs(60);

pub struct SharedWaits {
    client: CarrierServiceClient<Channel>,
    call: Mutex<Weak<Call>>,
    refused: Arc<Mutex<Option<Instant>>>,
    last_id: AtomicU64,
}

/// It lasts for as long as anyone waits on it.
struct Call {
    /// Holds at most two for each lane.
    requests: mpsc::UnboundedSender<Box<AwaitChangesRequest>>,
    waiting: Arc<Waiting>,
    _listener: AbortOnDropHandle<()>,
}

/// Dropping a sender ends its wait. It is `None` once the call is over.
type Waiting = Mutex<Option<HashMap<u64, oneshot::Sender<()>>>>;

/// The carrier is told to stop waiting when this is dropped.
pub struct SharedWait {
    call: Arc<Call>,
    id: u64,
    ended: oneshot::Receiver<()>,
}

impl SharedWaits {
    pub fn new(client: CarrierServiceClient<Channel>) -> Self {
        let (call, refused, last_id) = Default::default();
        Self { client, call, refused, last_id }
    }

    /// `None` if the carrier does not take such waits.
    pub fn begin(&self, read: ObserveRequest) -> Option<SharedWait> {
        if lock(&self.refused).is_some_and(|at| at.elapsed() < AFTER_REFUSAL) {
            return None;
        }
        let (call, id) = (self.call(), self.last_id.fetch_add(1, Ordering::Relaxed));
        let (end, ended) = oneshot::channel();
        lock(&call.waiting).as_mut()?.insert(id, end);
        call.send(id, Some(read));
        Some(SharedWait { call, id, ended })
    }

    fn call(&self) -> Arc<Call> {
        let mut current = lock(&self.call);
        if let Some(call) = current.upgrade().filter(|call| lock(&call.waiting).is_some()) {
            return call;
        }
        let (requests, mut queued) = mpsc::unbounded_channel::<Box<AwaitChangesRequest>>();
        let queued = stream::poll_fn(move |cx| queued.poll_recv(cx).map(|it| it.map(|it| *it)));
        let waiting = Arc::new(Mutex::new(Some(HashMap::new())));
        let (mut client, refused, told) =
            (self.client.clone(), self.refused.clone(), waiting.clone());
        let listener = tokio::spawn(async move {
            match client.await_changes(queued).await {
                Ok(mut answers) => {
                    while let Ok(Some(answer)) = answers.get_mut().message().await {
                        lock(&told).as_mut().and_then(|waiting| waiting.remove(&answer.wait_id));
                    }
                }
                Err(_) => *lock(&refused) = Some(Instant::now()),
            }
            *lock(&told) = None;
        });
        let call =
            Arc::new(Call { requests, waiting, _listener: AbortOnDropHandle::new(listener) });
        *current = Arc::downgrade(&call);
        call
    }
}

impl Call {
    fn send(&self, wait_id: u64, read: Option<ObserveRequest>) {
        let _ = self.requests.send(Box::new(AwaitChangesRequest { wait_id, read }));
    }
}

impl SharedWait {
    pub async fn ended(&mut self) {
        let _ = (&mut self.ended).await;
    }
}

impl Drop for SharedWait {
    fn drop(&mut self) {
        if lock(&self.call.waiting).as_mut().and_then(|waiting| waiting.remove(&self.id)).is_some()
        {
            self.call.send(self.id, None);
        }
    }
}
