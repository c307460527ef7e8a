//! The agents' side of the queue, as the coordinator passes it on.

use std::time::Duration;

use relay_proto::v1::{
    ReportOperationRequest, ReportOperationResponse, TakeOperationRequest, TakeOperationResponse,
    host_route_service_server::HostRouteService,
};
use tonic::{Code, Request, Response, Status};

use super::queue::{Queue, Tool};

const MAX_WAIT: Duration = Duration::from_secs(60);

#[async_trait::async_trait]
impl HostRouteService for Queue {
    async fn take_operation(
        &self,
        request: Request<TakeOperationRequest>,
    ) -> Result<Response<TakeOperationResponse>, Status> {
        let request = request.into_inner();
        let declared = [(request.can_read, Tool::Read), (request.can_send, Tool::Send)];
        let tools: Vec<_> =
            declared.iter().filter_map(|(has, tool)| has.then_some(*tool)).collect();
        let operation = if request.declare_only || tools.is_empty() {
            self.declare(&request.target, &tools);
            None
        } else {
            let wait = request.wait.as_ref().and_then(relay_proto::time::duration);
            self.take(&request.target, &tools, wait.unwrap_or_default().min(MAX_WAIT)).await
        };
        Ok(Response::new(TakeOperationResponse { operation }))
    }

    async fn report_operation(
        &self,
        request: Request<ReportOperationRequest>,
    ) -> Result<Response<ReportOperationResponse>, Status> {
        let request = request.into_inner();
        let outcome = request.outcome.ok_or_else(|| {
            let (problem, remedy) = ("the report is empty", "Give a result, an error or a denial.");
            relay_service::status(Code::InvalidArgument, "invalid_request", problem, remedy, None)
        })?;
        let accepted = self.report(&request.target, &request.operation_id, outcome);
        Ok(Response::new(ReportOperationResponse { accepted }))
    }
}
