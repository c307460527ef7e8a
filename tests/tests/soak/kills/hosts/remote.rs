//! The test host over gRPC, so that its log outlives the carrier that is killed in front of it.
//!
//! It borrows the carrier's protocol, with no journal behind it: every submit is acted on.

use std::sync::Arc;

use relay_carrier::{Action, Host, Placement};
use relay_proto::carrier::{
    carrier_service_client::CarrierServiceClient, carrier_service_server::CarrierService, *,
};
use relay_tests::TestHost;
use tonic::{Request, Response, Status, transport::Channel};

use super::pace;
use crate::kills::judge::THE_END;

type Answer<T> = Result<Response<T>, Status>;

/// Plays the model. It answers the newest message in a while, unless a newer one has come by then.
pub fn answer_later(host: &Arc<TestHost>, target: &str) {
    let (host, target) = (host.clone(), target.to_owned());
    let newest = |turns: &mut Vec<Turn>| turns.last()?.messages.last().cloned();
    let Some(prompt) = host.edit(&target, newest).filter(|it| it.role() == Role::User) else {
        return;
    };
    tokio::spawn(async move {
        pace::hold_up(&prompt.text).await;
        if host.edit(&target, newest).is_some_and(|it| it.id == prompt.id) {
            host.finish(&target, &format!("re: {} {THE_END}", prompt.text));
        }
    });
}

pub struct Served(pub Arc<TestHost>);

#[async_trait::async_trait]
impl CarrierService for Served {
    async fn describe(&self, _: Request<DescribeRequest>) -> Answer<DescribeResponse> {
        Ok(Response::new(DescribeResponse { routes: self.0.routes(), journal: None }))
    }

    async fn resolve(&self, _: Request<ResolveRequest>) -> Answer<ResolveResponse> {
        Err(Status::unimplemented(""))
    }

    async fn observe(&self, request: Request<ObserveRequest>) -> Answer<ObserveResponse> {
        let observation = Some(self.0.observe(request.into_inner()).await);
        Ok(Response::new(ObserveResponse { observation, journal: None }))
    }

    type AwaitChangesStream = futures_util::stream::Empty<Result<AwaitChangesResponse, Status>>;

    async fn await_changes(
        &self,
        _: Request<tonic::Streaming<AwaitChangesRequest>>,
    ) -> Answer<Self::AwaitChangesStream> {
        Err(Status::unimplemented(""))
    }

    async fn submit(&self, request: Request<SubmitRequest>) -> Answer<SubmitResponse> {
        let request = request.into_inner();
        let placement = match request.expected_boundary {
            Some(boundary) => {
                Placement::After(Some(boundary.message_id).filter(|id| !id.is_empty()))
            }
            None => Placement::Steer { turn_id: request.expected_turn_id },
        };
        let SubmitRequest { target, attempt_id, text, attachments, options, .. } = request;
        let action = Action {
            target: target.clone(),
            attempt_id,
            text,
            attachments,
            placement,
            env_file: None,
            options,
        };
        let fate = Some(self.0.submit(action).await);
        answer_later(&self.0, &target);
        Ok(Response::new(SubmitResponse { fate, journal: None }))
    }

    async fn release(&self, request: Request<ReleaseRequest>) -> Answer<ReleaseResponse> {
        let cleanup = Some(self.0.release(&request.get_ref().target).await);
        Ok(Response::new(ReleaseResponse { cleanup, ..Default::default() }))
    }

    type FollowStream = futures_util::stream::Empty<Result<FollowResponse, Status>>;

    async fn follow(&self, _: Request<FollowRequest>) -> Answer<Self::FollowStream> {
        Err(Status::unimplemented("the soak watches no live text"))
    }
}

pub struct Remote(pub CarrierServiceClient<Channel>);

fn broken(status: &Status) -> Obstacle {
    Obstacle::new(ObstacleCode::Unavailable, status.message())
}

#[async_trait::async_trait]
impl Host for Remote {
    fn routes(&self) -> Vec<Route> {
        TestHost::new("test").routes()
    }

    async fn observe(&self, request: ObserveRequest) -> Observation {
        match self.0.clone().observe(request).await {
            Ok(answer) => answer.into_inner().observation.unwrap_or_default(),
            Err(status) => broken(&status).into(),
        }
    }

    async fn submit(&self, action: Action) -> Fate {
        let Action { target, attempt_id, text, attachments, placement, .. } = action;
        let mut request =
            SubmitRequest { target, attempt_id, text, attachments, ..Default::default() };
        match placement {
            Placement::After(id) => {
                request.expected_boundary = Some(Boundary { message_id: id.unwrap_or_default() });
            }
            Placement::Steer { turn_id } => request.expected_turn_id = turn_id,
        }
        match self.0.clone().submit(request).await {
            Ok(answer) => answer.into_inner().fate.unwrap_or_default(),
            Err(status) => Fate::unknown(broken(&status), "the test host did not answer"),
        }
    }

    async fn release(&self, target: &str) -> Cleanup {
        let request = ReleaseRequest { target: target.into(), ..Default::default() };
        let answer = self.0.clone().release(request).await;
        answer.ok().and_then(|answer| answer.into_inner().cleanup).unwrap_or_default()
    }
}
