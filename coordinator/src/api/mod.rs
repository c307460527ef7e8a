//! The public API: a module for each resource, and here what all calls have in common.

mod admin;
mod agents;
mod bindings;
mod checkpoints;
mod exchanges;
mod fields;
mod locks;
mod search;
mod start;
mod tail;
mod tokens;
mod watch;

use std::sync::Arc;

use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use relay_proto::v1::{
    host_route_service_server::HostRouteService, relay_service_server::RelayService, *,
};
use relay_rules::Reason;
use tonic::{Request, Response, Status};

use crate::{
    Core,
    access::Session,
    refusal::{Refusal, Result},
    uploads::Room,
};

pub struct Api(pub(crate) Arc<Core>);

/// One call: the coordinator, and who is calling it.
#[derive(Clone)]
struct Rpc {
    core: Arc<Core>,
    caller: Session,
    room: Room,
}

type Stream<T> = BoxStream<'static, Result<T>>;

impl Api {
    fn begin<T>(&self, request: Request<T>) -> Result<(Rpc, T)> {
        let caller =
            request.extensions().get::<Session>().cloned().ok_or(Reason::Unauthenticated)?;
        let room = request.extensions().get::<Room>().cloned().unwrap_or_default();
        Ok((Rpc { core: self.0.clone(), caller, room }, request.into_inner()))
    }
}

impl Rpc {
    /// Ends `work` when the caller's token is revoked or the coordinator stops.
    async fn guard<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            () = self.core.stopping.cancelled() => Err(Reason::ShuttingDown.into()),
            result = work => result,
            () = self.caller.revoked() => Err(Reason::Unauthenticated.into()),
        }
    }

    /// Likewise for a stream, which also ends at its first error.
    fn guard_stream<T: Send + 'static>(
        self,
        items: Stream<T>,
    ) -> BoxStream<'static, Result<T, Status>> {
        let next = |state: Option<(Self, Stream<T>)>| async move {
            let (rpc, mut items) = state?;
            let item = tokio::select! {
                biased;
                () = rpc.caller.revoked() => Err(Reason::Unauthenticated.into()),
                item = rpc.guard(async { items.next().await.transpose() }) => item,
            };
            let item = item.transpose()?;
            let rest = item.is_ok().then_some((rpc, items));
            Some((item.map_err(Status::from), rest))
        };
        stream::unfold(Some((self, items)), next).boxed()
    }

    /// Runs a change to its end even if the caller hangs up half way.
    async fn detached<T, F>(&self, work: impl FnOnce(Arc<Core>) -> F) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let done = self.core.tasks.spawn(work(self.core.clone())).await;
        done.map_err(|_| Refusal::from(Reason::ShuttingDown))?
    }
}

/// Hands each RPC to the method of the same name on [`Rpc`].
macro_rules! service {
    (
        $service:ident:
        $($name:ident($request:ty) -> $response:ty;)*
        --- $($streaming:ident($opening:ty) -> $stream:ident<$item:ty>;)*
    ) => {
        #[async_trait::async_trait]
        impl $service for Api {
            $(async fn $name(&self, request: Request<$request>) -> Result<Response<$response>, Status> {
                let (rpc, request) = self.begin(request)?;
                Ok(Response::new(rpc.guard(rpc.$name(request)).await?))
            })*

            $(type $stream = BoxStream<'static, Result<$item, Status>>;

            async fn $streaming(&self, request: Request<$opening>) -> Result<Response<Self::$stream>, Status> {
                let (rpc, request) = self.begin(request)?;
                let items = rpc.guard(rpc.$streaming(request)).await?;
                Ok(Response::new(rpc.guard_stream(items)))
            })*
        }
    };
}

service! {
    HostRouteService:
    take_operation(TakeOperationRequest) -> TakeOperationResponse;
    report_operation(ReportOperationRequest) -> ReportOperationResponse;
    ---
}

service! {
    RelayService:
    create_binding(CreateBindingRequest) -> CreateBindingResponse;
    get_binding(GetBindingRequest) -> GetBindingResponse;
    list_bindings(ListBindingsRequest) -> ListBindingsResponse;
    delete_binding(DeleteBindingRequest) -> DeleteBindingResponse;
    read_conversation(ReadConversationRequest) -> ReadConversationResponse;
    start_exchange(StartExchangeRequest) -> StartExchangeResponse;
    check_exchange(CheckExchangeRequest) -> CheckExchangeResponse;
    steer(SteerRequest) -> SteerResponse;
    get_exchange(GetExchangeRequest) -> GetExchangeResponse;
    list_exchanges(ListExchangesRequest) -> ListExchangesResponse;
    find_exchanges(FindExchangesRequest) -> FindExchangesResponse;
    wait_exchange(WaitExchangeRequest) -> WaitExchangeResponse;
    inspect_exchange(InspectExchangeRequest) -> InspectExchangeResponse;
    cancel_exchange(CancelExchangeRequest) -> CancelExchangeResponse;
    get_evidence(GetEvidenceRequest) -> GetEvidenceResponse;
    start_checkpoints(StartCheckpointsRequest) -> StartCheckpointsResponse;
    get_checkpoints(GetCheckpointsRequest) -> GetCheckpointsResponse;
    add_correction(AddCorrectionRequest) -> AddCorrectionResponse;
    stop_checkpoints(StopCheckpointsRequest) -> StopCheckpointsResponse;
    diagnose_lock(DiagnoseLockRequest) -> DiagnoseLockResponse;
    recover_lock(RecoverLockRequest) -> RecoverLockResponse;
    create_token(CreateTokenRequest) -> CreateTokenResponse;
    list_tokens(ListTokensRequest) -> ListTokensResponse;
    revoke_token(RevokeTokenRequest) -> RevokeTokenResponse;
    list_carriers(ListCarriersRequest) -> ListCarriersResponse;
    verify_store(VerifyStoreRequest) -> VerifyStoreResponse;
    prune(PruneRequest) -> PruneResponse;
    ---
    watch_exchange(WatchExchangeRequest) -> WatchExchangeStream<WatchExchangeResponse>;
    watch_exchanges(WatchExchangesRequest) -> WatchExchangesStream<WatchExchangesResponse>;
    watch_conversation(WatchConversationRequest) -> WatchConversationStream<WatchConversationResponse>;
    tail_exchange(TailExchangeRequest) -> TailExchangeStream<TailExchangeResponse>;
    watch_checkpoints(WatchCheckpointsRequest) -> WatchCheckpointsStream<WatchCheckpointsResponse>;
    backup(BackupRequest) -> BackupStream<BackupResponse>;
}
