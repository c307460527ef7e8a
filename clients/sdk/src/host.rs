//! The host route, as the agent that lends its tools sees it.

use relay_proto::v1::{
    HostOperation, ReportOperationRequest, TakeOperationRequest,
    host_route_service_client::HostRouteServiceClient,
};

use crate::{Client, Result};

impl Client {
    /// A send is handed out once, so let this run to its end rather than drop it.
    pub async fn take_operation(
        &self,
        offer: TakeOperationRequest,
    ) -> Result<Option<HostOperation>> {
        let mut route = HostRouteServiceClient::new(self.channel()?);
        Ok(self.answer(route.take_operation(offer)).await?.operation)
    }

    /// Whether anything was still waiting for the report.
    pub async fn report_operation(&self, report: ReportOperationRequest) -> Result<bool> {
        let mut route = HostRouteServiceClient::new(self.channel()?);
        Ok(self.answer(route.report_operation(report)).await?.accepted)
    }
}
