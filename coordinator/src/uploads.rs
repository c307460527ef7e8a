//! Attachments on their way through the coordinator: what each is, and how many bytes of them may be
//! in memory at once.

use std::{
    convert::Infallible,
    sync::{Arc, Mutex},
    task::{Context, Poll},
    time::Duration,
};

use futures_util::{StreamExt, future::BoxFuture, stream};
use http::{Request, Response};
use http_body_util::{BodyExt, BodyStream, StreamBody};
use relay_proto::v1::AttachedFile;
use relay_rules::{Attachment, Digest, Reason, limits};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};
use tonic::{Status, body::Body, server::NamedService};
use tower::{Service, ServiceExt};

use crate::{
    lock,
    refusal::{Refusal, Result},
};

/// For each direction. It has room for two of the largest requests, and each is copied a few times.
const ROOM_BYTES: u32 = 48 << 20;
/// A call that is no larger than a text can make it takes no room.
const SMALL_BYTES: u32 = limits::REQUEST_BYTES as u32 + (256 << 10);
/// A caller that stalls must not keep the room from everyone else for ever.
const TIME_TO_ARRIVE: Duration = Duration::from_secs(300);
const START: &str = "/relay.v1.RelayService/StartExchange";

pub struct Uploads {
    arriving: Arc<Semaphore>,
    leaving: Semaphore,
    /// A decoded image can be far larger than its file, so there is one at a time.
    decoding: Arc<Semaphore>,
}

/// The room that one call has taken. It is given back at the latest when the call ends.
#[derive(Clone, Default)]
pub struct Room(Arc<Mutex<Option<OwnedSemaphorePermit>>>);

/// Stands before the API, and refuses a large request before it has been read into memory.
#[derive(Clone)]
pub struct Bounded<S> {
    service: S,
    arriving: Arc<Semaphore>,
}

impl Default for Uploads {
    fn default() -> Self {
        let room = || Semaphore::new(ROOM_BYTES as usize);
        Self { arriving: room().into(), leaving: room(), decoding: Semaphore::new(1).into() }
    }
}

impl Uploads {
    pub fn bound<S>(&self, service: S) -> Bounded<S> {
        Bounded { service, arriving: self.arriving.clone() }
    }

    /// Checks each file, and returns what they are and their contents.
    pub async fn examine(
        &self,
        files: Vec<AttachedFile>,
    ) -> Result<(Vec<Attachment>, Vec<Vec<u8>>)> {
        if files.is_empty() {
            return Ok(Default::default());
        }
        limits::attachments(files.iter().map(|file| (file.name.as_str(), file.content.len())))?;
        let alone = self.decoding.clone().acquire_owned().await;
        let work = move || (files.into_iter().map(examine).collect(), alone).0;
        let examined = tokio::task::spawn_blocking(work).await;
        examined.unwrap_or_else(|_| Err(Reason::BadAttachment.into()))
    }

    pub async fn room_to_send(&self, attachments: &[Attachment]) -> Option<SemaphorePermit<'_>> {
        let bytes = attachments.iter().map(|file| file.size).reduce(u32::saturating_add)?;
        self.leaving.acquire_many(bytes.min(ROOM_BYTES)).await.ok()
    }
}

fn examine(AttachedFile { name, content }: AttachedFile) -> Result<(Attachment, Vec<u8>)> {
    let media_type = relay_attachment::media_type(&name, &content)
        .map_err(|fault| Reason::BadAttachment.because(format!("{name} {fault}")))?;
    let (size, digest) = (content.len() as u32, Digest::of(&content));
    Ok((Attachment { name, media_type: media_type.to_owned(), size, digest }, content))
}

impl Room {
    pub fn give_back(&self) {
        lock(&self.0).take();
    }
}

impl<S: NamedService> NamedService for Bounded<S> {
    const NAME: &str = S::NAME;
}

impl<S> Service<Request<Body>> for Bounded<S>
where
    S: Service<Request<Body>, Response = Response<Body>, Error = Infallible, Future: Send>,
    S: Clone + Send + 'static,
{
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response<Body>, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        let Self { service, arriving } = self.clone();
        if request.uri().path() != START {
            return Box::pin(service.oneshot(request));
        }
        Box::pin(async move {
            match admit(request, arriving).await {
                Ok(request) => service.oneshot(request).await,
                Err(refusal) => Ok(refusal.into_http()),
            }
        })
    }
}

/// Reads only as far as the message's length, which gRPC puts after one byte of flags.
///
/// A request that finds no room is refused and not queued: while it waited unread, it would use up
/// the flow control window that other calls on its connection need.
async fn admit(request: Request<Body>, arriving: Arc<Semaphore>) -> Result<Request<Body>, Status> {
    let (mut head, mut body) = request.into_parts();
    let (mut frames, mut prefix) = (Vec::new(), Vec::<u8>::new());
    while prefix.len() < 5
        && let Some(frame) = body.frame().await.transpose()?
    {
        prefix.extend(frame.data_ref().into_iter().flatten().take(5));
        frames.push(Ok::<_, Status>(frame));
    }
    let length =
        prefix.get(1..).and_then(<[u8]>::first_chunk).map_or(0, |it| u32::from_be_bytes(*it));
    let whole = stream::iter(frames).chain(BodyStream::new(body));
    if length <= SMALL_BYTES {
        return Ok(Request::from_parts(head, Body::new(StreamBody::new(whole))));
    }
    let permit = arriving.try_acquire_many_owned(length.min(ROOM_BYTES));
    let permit = permit.map_err(|_| Refusal::from(Reason::TooManyUploads))?;
    head.extensions.insert(Room(Arc::new(Mutex::new(Some(permit)))));
    let in_time = whole.take_until(tokio::time::sleep(TIME_TO_ARRIVE));
    Ok(Request::from_parts(head, Body::new(StreamBody::new(in_time))))
}
