//! Checkpoint schedules.

use futures_util::stream::BoxStream;
use relay_proto::v1::*;

use crate::{Client, Result, client::rpc, exchanges::confirmed, streams};

impl Client {
    /// Starts a binding's schedule, or changes the running one.
    pub async fn start_checkpoints(&self, request: StartCheckpointsRequest) -> Result<Schedule> {
        Ok(self.call(request, rpc!(start_checkpoints)).await?.schedule.unwrap_or_default())
    }

    pub async fn checkpoints(&self, binding: &str) -> Result<Schedule> {
        let request = GetCheckpointsRequest { binding: binding.to_owned() };
        Ok(self.call(request, rpc!(get_checkpoints)).await?.schedule.unwrap_or_default())
    }

    /// The schedule as it stands and then at each change, until it has nothing left to do. The
    /// stream rides out a restart of the coordinator, and ends after its first error.
    pub fn watch_checkpoints(&self, binding: &str) -> BoxStream<'static, Result<Schedule>> {
        let request = WatchCheckpointsRequest { binding: binding.to_owned(), after_revision: 0 };
        streams::watch(self.clone(), request, rpc!(watch_checkpoints), |answer| {
            let resource = answer.schedule.unwrap_or_default();
            let may_be_last = resource.state() == ScheduleState::Ended;
            streams::Change { revision: Some(resource.revision), may_be_last, resource }
        })
    }

    /// Adds a corrective intent, repeating the call through a restart.
    pub async fn add_correction(&self, request: AddCorrectionRequest) -> Result<Schedule> {
        let answer = self.insist(&request, rpc!(add_correction)).await;
        Ok(confirmed(answer, &request.key)?.schedule.unwrap_or_default())
    }

    pub async fn stop_checkpoints(&self, binding: &str) -> Result<Schedule> {
        let request = StopCheckpointsRequest { binding: binding.to_owned() };
        Ok(self.call(request, rpc!(stop_checkpoints)).await?.schedule.unwrap_or_default())
    }
}
