//! Checkpoint schedules.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use relay_proto::v1::{self, *};
use relay_rules::{
    Caller, Reason, Right, Schedule, check_name, limits,
    route::{self, Need},
    schedule::{DEFAULT_TEXT, Settings},
};

use super::{Rpc, Stream, fields};
use crate::{
    now, present,
    refusal::{Result, invalid},
};

const INTERVAL: Duration = Duration::from_secs(20 * 60);
const FLOOR: Duration = Duration::from_secs(15 * 60);
const RUN_FOR: Duration = Duration::from_secs(12 * 3600);
const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);

impl Rpc {
    pub async fn start_checkpoints(
        &self,
        request: StartCheckpointsRequest,
    ) -> Result<StartCheckpointsResponse> {
        let (name, settings) = (request.binding.clone(), settings(request)?);
        let target = self.sendable(&name, &settings.text).await?;
        let schedule = self.edit(name.clone(), move |schedule, caller| match schedule {
            Some(old) if old.caller == caller.name || !old.is_done() => {
                let mut schedule = controlled(Some(old), caller)?;
                schedule.restart(settings, now());
                Ok(schedule)
            }
            _ => Ok(Schedule::new(name, target, caller.name.clone(), settings, now())),
        });
        Ok(StartCheckpointsResponse { schedule: schedule.await? })
    }

    pub async fn add_correction(
        &self,
        request: AddCorrectionRequest,
    ) -> Result<AddCorrectionResponse> {
        check_name("key", &request.key)?;
        let text = limits::request(request.request, limits::CHECKPOINT_BYTES)?;
        self.sendable(&request.binding, &text).await?;
        let schedule = self.edit(request.binding, move |schedule, caller| {
            let mut schedule = controlled(schedule, caller)?;
            schedule.correct(&request.key, text)?;
            Ok(schedule)
        });
        Ok(AddCorrectionResponse { schedule: schedule.await? })
    }

    pub async fn stop_checkpoints(
        &self,
        request: StopCheckpointsRequest,
    ) -> Result<StopCheckpointsResponse> {
        self.core.binding(&self.caller, Right::Send, &request.binding).await?;
        let schedule = self.edit(request.binding, |schedule, caller| {
            let mut schedule = controlled(schedule, caller)?;
            schedule.stop();
            Ok(schedule)
        });
        Ok(StopCheckpointsResponse { schedule: schedule.await? })
    }

    pub async fn get_checkpoints(
        &self,
        request: GetCheckpointsRequest,
    ) -> Result<GetCheckpointsResponse> {
        let schedule = Some(present::schedule(self.schedule(&request.binding).await?));
        Ok(GetCheckpointsResponse { schedule })
    }

    pub async fn watch_checkpoints(
        &self,
        request: WatchCheckpointsRequest,
    ) -> Result<Stream<WatchCheckpointsResponse>> {
        self.schedule(&request.binding).await?;
        let next = |(rpc, binding, seen): (Self, String, u64)| async move {
            let Some(schedule) = rpc.schedule_after(&binding, seen).await? else { return Ok(None) };
            let rest = (rpc, binding, schedule.revision);
            let change = WatchCheckpointsResponse { schedule: Some(present::schedule(schedule)) };
            Ok(Some((change, rest)))
        };
        let start = (self.clone(), request.binding, request.after_revision);
        Ok(stream::try_unfold(start, next).boxed())
    }

    async fn schedule_after(&self, binding: &String, seen: u64) -> Result<Option<Schedule>> {
        let mut changes = self.core.schedules.notifier.subscribe(binding);
        loop {
            match self.schedule(binding).await? {
                schedule if schedule.revision > seen => return Ok(Some(schedule)),
                schedule if schedule.is_done() => return Ok(None),
                _ => changes.changed().await.unwrap_or_default(),
            }
        }
    }

    async fn schedule(&self, binding: &str) -> Result<Schedule> {
        self.core.binding(&self.caller, Right::Read, binding).await?;
        Ok(self.core.store.schedule(binding).await?.ok_or(Reason::ScheduleNotFound)?)
    }

    /// Refuses now what could never go out, since an intent is never dropped later.
    async fn sendable(&self, binding: &str, text: &str) -> Result<relay_rules::Target> {
        let binding = self.core.binding(&self.caller, Right::Send, binding).await?;
        let routes = self.core.carriers.routes_after_asking(&binding.target).await;
        for need in [Need::Send, Need::Steer] {
            route::senders(&binding, &[], &routes, need, text, &[])?;
        }
        Ok(binding.target)
    }

    async fn edit(
        &self,
        binding: String,
        edit: impl FnOnce(Option<Schedule>, &Caller) -> Result<Schedule> + Clone + Send + 'static,
    ) -> Result<Option<v1::Schedule>> {
        let caller = self.caller.clone();
        self.detached(|core| async move {
            let edited =
                core.edit_schedule(&binding, None, move |old| Ok((edit(old, &caller)?, ()))).await;
            core.wake_schedule(&binding);
            Ok(Some(present::schedule(edited?.0)))
        })
        .await
    }
}

/// The schedule, if there is one and `caller` may change it.
fn controlled(schedule: Option<Schedule>, caller: &Caller) -> Result<Schedule> {
    let schedule = schedule.ok_or(Reason::ScheduleNotFound)?;
    let right = if schedule.caller == caller.name { Right::Send } else { Right::Admin };
    Ok(caller.require(right, &schedule.binding).map(|()| schedule)?)
}

fn settings(request: StartCheckpointsRequest) -> Result<Settings> {
    let interval_min = fields::duration("interval_min", request.interval_min)?.unwrap_or(INTERVAL);
    let interval_max = fields::duration("interval_max", request.interval_max)?;
    let interval_max = interval_max.unwrap_or(interval_min + interval_min / 20);
    if interval_min < SHORTEST_INTERVAL || interval_max < interval_min {
        return Err(invalid("interval_min must be at least 100 ms, and at most interval_max"));
    }
    Ok(Settings {
        text: match request.text.is_empty() {
            true => DEFAULT_TEXT.to_owned(),
            false => limits::request(request.text.into_bytes(), limits::CHECKPOINT_BYTES)?,
        },
        interval_min,
        interval_max,
        floor: fields::duration("floor", request.floor)?.unwrap_or(FLOOR.min(interval_min)),
        keep_prodding: request.keep_prodding,
        end: now() + fields::duration("run_for", request.run_for)?.unwrap_or(RUN_FOR),
    })
}
