//! The carrier contract, in terms of a [`Host`] and the journal.

use std::sync::Arc;

use futures_util::{StreamExt, stream::BoxStream};
use relay_proto::carrier::{
    AwaitChangesRequest, AwaitChangesResponse, Cleanup, DescribeRequest, DescribeResponse, Fate,
    FollowRequest, FollowResponse, JournalPosition, Observation, ObserveRequest, ObserveResponse,
    Obstacle, ObstacleCode, ReleaseRequest, ReleaseResponse, ResolveRequest, ResolveResponse,
    SubmitRequest, SubmitResponse, carrier_service_server::CarrierService, observe_request::Window,
};
use relay_service::{CancellationToken, status};
use tokio_util::task::TaskTracker;
use tonic::{Code, Request, Response, Status, Streaming};
use tracing::{Instrument, info_span};

use crate::{
    Action, Host, JournalError, Placement, Record, Spelling, admission, changes,
    feeds::Feeds,
    holds::Holds,
    journal::{Entry, Journal},
    record::{begun, unwritable},
};

#[derive(Clone)]
pub(crate) struct Shell {
    pub(crate) host: Arc<dyn Host>,
    pub(crate) journal: Journal,
    pub(crate) holds: Arc<Holds>,
    pub(crate) feeds: Arc<Feeds>,
    /// Submits and releases, which outlive their callers and which shutdown waits for.
    pub(crate) work: TaskTracker,
    pub(crate) shutdown: CancellationToken,
}

type Answer<T> = Result<Response<T>, Status>;

#[async_trait::async_trait]
impl CarrierService for Shell {
    async fn describe(&self, request: Request<DescribeRequest>) -> Answer<DescribeResponse> {
        if request.into_inner().advance {
            let journal = self.journal.clone();
            self.run_to_end(async move { journal.advance().await }).await?;
        }
        Ok(Response::new(DescribeResponse { routes: self.host.routes(), journal: self.position() }))
    }

    async fn resolve(&self, request: Request<ResolveRequest>) -> Answer<ResolveResponse> {
        let named = self.host.resolve(&request.get_ref().spelling);
        let malformed = named == Spelling::Malformed;
        let target = if let Spelling::Of(target) = named { target } else { String::new() };
        Ok(Response::new(ResolveResponse { target, malformed }))
    }

    async fn observe(&self, request: Request<ObserveRequest>) -> Answer<ObserveResponse> {
        let read = self.shutdown.run_until_cancelled(self.read(request.into_inner())).await;
        let observation = read.ok_or_else(|| {
            let remedy = "Call again once the carrier is back.";
            status(Code::Unavailable, "shutting_down", "the carrier is stopping", remedy, None)
        })?;
        Ok(Response::new(ObserveResponse {
            observation: Some(observation),
            journal: self.position(),
        }))
    }

    type AwaitChangesStream = BoxStream<'static, Result<AwaitChangesResponse, Status>>;

    async fn await_changes(
        &self,
        request: Request<Streaming<AwaitChangesRequest>>,
    ) -> Answer<Self::AwaitChangesStream> {
        let shell = self.clone();
        let answers = changes::answers(request.into_inner(), move |request| {
            let shell = shell.clone();
            async move { shell.read(request).await }
        });
        Ok(Response::new(answers.take_until(self.shutdown.clone().cancelled_owned()).boxed()))
    }

    async fn submit(&self, request: Request<SubmitRequest>) -> Answer<SubmitResponse> {
        let mut request = request.into_inner();
        let seen = request.journal_seen.take();
        let (action, obstacle) = admission::action(self.host.routes(), request)?;
        let fate = self.run_to_end(self.clone().attempt(action, obstacle, seen)).await?;
        Ok(Response::new(SubmitResponse { fate: Some(fate), journal: self.position() }))
    }

    async fn release(&self, request: Request<ReleaseRequest>) -> Answer<ReleaseResponse> {
        let request = request.into_inner();
        if !request.attempt_id.is_empty() {
            admission::check_attempt_id(&request.attempt_id)?;
        }
        self.run_to_end(self.clone().run_release(request)).await.map(Response::new)
    }

    type FollowStream = BoxStream<'static, Result<FollowResponse, Status>>;

    async fn follow(&self, request: Request<FollowRequest>) -> Answer<Self::FollowStream> {
        let request = request.into_inner();
        admission::route(self.host.routes(), &request.target)
            .map_err(|obstacle| Status::unimplemented(obstacle.detail))?;
        let updates = self.feeds.open(request).updates();
        let updates = updates.take_until(self.shutdown.clone().cancelled_owned());
        Ok(Response::new(updates.map(|live| Ok(FollowResponse { live: Some(live) })).boxed()))
    }
}

impl Shell {
    fn position(&self) -> Option<JournalPosition> {
        Some(self.journal.position())
    }

    async fn run_to_end<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T, JournalError>> + Send + 'static,
    ) -> Result<T, Status> {
        match self.work.spawn(work.in_current_span()).await {
            Ok(Ok(done)) => Ok(done),
            Ok(Err(error)) => {
                let remedy = "Make room on the carrier's disk, or repair it.";
                let detail = unwritable(&error);
                Err(status(Code::Unavailable, "journal_unwritable", detail, remedy, None))
            }
            Err(_) => {
                let detail = "the carrier failed in the middle of the call";
                Err(status(Code::Internal, "internal", detail, "See the carrier's log.", None))
            }
        }
    }

    async fn read(&self, request: ObserveRequest) -> Observation {
        match admission::route(self.host.routes(), &request.target) {
            Ok(route) if route.can_observe => {}
            Ok(_) => return admission::incapable("read").into(),
            Err(obstacle) => return obstacle.into(),
        }
        let _renewal = request.hold.then(|| self.holds.target(&request.target).renew());
        let waits = !request.cursor.is_empty();
        let seeks_boundary = request.hold && matches!(request.window, Some(Window::LastTurns(_)));
        // An attempt cites the position that came with its boundary. Advancing now puts
        // every copy of the journal made before this read behind that position.
        let advances = seeks_boundary && !waits;
        let advance = async { if advances { self.journal.advance().await } else { Ok(()) } };
        let span = info_span!("host.observe", hold = request.hold, waits);
        let (mut advanced, mut observation) =
            tokio::join!(advance, self.host.observe(request).instrument(span));
        if waits && seeks_boundary {
            advanced = self.journal.advance().await;
        }
        // Said now, this keeps an exchange waiting. Found at Submit, it would leave it in doubt.
        if let (Err(error), None) = (advanced, &observation.obstacle) {
            observation.obstacle =
                Some(Obstacle::new(ObstacleCode::Unavailable, unwritable(&error)));
            observation.cursor.clear();
        }
        observation
    }

    async fn attempt(
        self,
        action: Action,
        obstacle: Option<Obstacle>,
        seen: Option<JournalPosition>,
    ) -> Result<Fate, JournalError> {
        let target = self.holds.target(&action.target);
        let _mutation = target.mutation.lock().await;
        let obstacle = obstacle.or_else(|| {
            let stopping = self.shutdown.is_cancelled();
            stopping.then(|| Obstacle::new(ObstacleCode::Unavailable, "the carrier is stopping"))
        });
        let attempt_id = action.attempt_id.clone();
        let follow = matches!(action.placement, Placement::After(_)).then(|| FollowRequest {
            target: action.target.clone(),
            attempt_id: attempt_id.clone(),
            message_id: String::new(),
            options: action.options.clone(),
        });
        let (held, feeds) = (target.clone(), self.feeds.clone());
        let begin = move || {
            if let Some(follow) = follow {
                held.keep(feeds.open(follow));
            }
            held.renew()
        };
        let span = info_span!("host.submit", attempt_id);
        let record = Record::new(self.journal.clone(), attempt_id, seen, Box::new(begin));
        let fate = match obstacle {
            Some(obstacle) => Fate::not_accepted(obstacle, "refused before the host was called"),
            None => self.host.prepare_and_submit(action, &record).instrument(span).await,
        };
        record.close(fate).await
    }

    async fn run_release(self, request: ReleaseRequest) -> Result<ReleaseResponse, JournalError> {
        let ReleaseRequest { target: name, attempt_id, journal_seen, keep_hold } = request;
        if !attempt_id.is_empty() {
            self.host.withdraw(&name, &attempt_id);
        }
        let target = self.holds.target(&name);
        let _mutation = target.mutation.lock().await;
        let fate = match attempt_id.as_str() {
            "" => None,
            attempt_id => Some(self.seal(&name, attempt_id, journal_seen).await?),
        };
        let cleanup = if keep_hold {
            None
        } else if admission::route(self.host.routes(), &name).is_ok() {
            Some(self.holds.release(&name, &target).instrument(info_span!("host.release")).await)
        } else {
            Some(Cleanup { released: true, proof: "this carrier holds no such target".into() })
        };
        Ok(ReleaseResponse { fate, cleanup, journal: self.position() })
    }

    async fn seal(
        &self,
        target: &str,
        id: &str,
        seen: Option<JournalPosition>,
    ) -> Result<Fate, JournalError> {
        let never = Fate::not_accepted(
            Obstacle::new(ObstacleCode::Sealed, "the attempt was sealed before it began"),
            "the journal had no such attempt, and has recorded that it will never run",
        );
        let Entry::Settled(fate) = self.journal.enter(id, seen, never.clone()).await? else {
            return Ok(never);
        };
        if fate == begun()
            && let Some(proof) = self.host.prove_unsent(target, id).await
        {
            let detail = "the carrier stopped before it had sent the attempt";
            let unsent = Fate::not_accepted(Obstacle::new(ObstacleCode::Sealed, detail), proof);
            return self.journal.settle(id, unsent.clone()).await.map(|()| unsent);
        }
        Ok(fate)
    }
}
