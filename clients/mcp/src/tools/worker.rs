//! The tools for supervising a worker: steers, and checkpoints with their reports.

use std::time::Duration;

use futures_util::TryStreamExt;
use relay_kit::{Outcome, render::word};
use relay_proto::time::span;
use relay_sdk::v1::{
    AddCorrectionRequest, Checkpoint, Schedule, StartCheckpointsRequest, SteerReason, SteerRequest,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::timeout_at;

use super::ask::labels;
use crate::{
    call::Call,
    piece::Piece,
    standing::{self, Standing},
    tool::invalid,
};

/// Put a message into the turn that a bound conversation is generating right now, without stopping
/// it. If it is not generating, nothing is sent: use relay_ask. Repeating the call with the same
/// key is always safe.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Steer {
    /// A name from relay_bindings.
    binding: String,
    /// Sent exactly as it is.
    text: String,
    /// Your idempotency key for this steer: letters, digits and ._-: only.
    key: String,
    /// "corrective" (the default) changes what the worker does; "checkpoint" asks for a report.
    reason: Option<Reason>,
    wait_seconds: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Reason {
    Corrective = SteerReason::Corrective as isize,
    Checkpoint = SteerReason::Checkpoint as isize,
}

pub(super) async fn steer(args: Steer, call: Call) -> Outcome<Standing> {
    let client = call.client().await?;
    relay_kit::refuse_own_thread(&client, &args.binding, &call.threads()).await?;
    let request = SteerRequest {
        binding: args.binding,
        key: args.key,
        request: args.text.into_bytes(),
        reason: args.reason.unwrap_or(Reason::Corrective) as i32,
        annotations: labels(&call, None),
        ..Default::default()
    };
    let started = client.steer(request).await?;
    standing::wait(&call, &client, started, None, call.deadline(args.wait_seconds)).await
}

/// Have Relay ask a long-running worker for progress on a schedule, which outlives your session.
/// "start" begins or changes it, "correct" adds a correction that goes first and is kept until it
/// can be delivered, "stop" ends it. Read the answers with worker.reports.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Checkpoints {
    /// A name from relay_bindings.
    binding: String,
    action: Action,
    /// The correction; or, with "start", what a checkpoint says instead of Relay's own text.
    text: Option<String>,
    /// With "correct": your idempotency key for it.
    key: Option<String>,
    /// With "start": the shortest gap between checkpoints; 1200 by default.
    interval_min_seconds: Option<u32>,
    /// With "start": the longest gap; a twentieth more by default.
    interval_max_seconds: Option<u32>,
    /// With "start": routine steers are never closer than this; 900 by default.
    floor_seconds: Option<u32>,
    /// With "start": when it ends; 43200 by default.
    run_for_seconds: Option<u32>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    Start,
    Correct,
    Stop,
}

pub(super) async fn checkpoints(args: Checkpoints, call: Call) -> Outcome<Plan> {
    let (client, binding) = (call.client().await?, args.binding);
    if args.action != Action::Stop {
        relay_kit::refuse_own_thread(&client, &binding, &call.threads()).await?;
    }
    let seconds = |n: Option<u32>| n.map(|n| span(Duration::from_secs(n.into())));
    let schedule = match args.action {
        Action::Start => {
            let request = StartCheckpointsRequest {
                binding,
                text: args.text.unwrap_or_default(),
                interval_min: seconds(args.interval_min_seconds),
                interval_max: seconds(args.interval_max_seconds),
                floor: seconds(args.floor_seconds),
                run_for: seconds(args.run_for_seconds),
                keep_prodding: false,
            };
            client.start_checkpoints(request).await?
        }
        Action::Correct => {
            let given = args.key.zip(args.text);
            let (key, text) = given.ok_or_else(|| invalid("\"correct\" needs `key` and `text`"))?;
            client
                .add_correction(AddCorrectionRequest { binding, key, request: text.into() })
                .await?
        }
        Action::Stop => client.stop_checkpoints(&binding).await?,
    };
    Ok(Plan::from(&schedule))
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Plan {
    /// running, resting (the worker is idle) or ended.
    state: String,
    /// Rises with each change.
    revision: u64,
    next_due: Option<String>,
    corrections_waiting: u32,
    /// What last kept a checkpoint from going out.
    reason: String,
    /// The newest, oldest first.
    checkpoints: Vec<Row>,
}

#[derive(Serialize, JsonSchema)]
struct Row {
    number: u64,
    reason: String,
    delivery: String,
    /// Its report will not grow.
    report_complete: bool,
}

impl From<&Schedule> for Plan {
    fn from(schedule: &Schedule) -> Self {
        let row = |checkpoint: &Checkpoint| Row {
            number: checkpoint.number,
            reason: word(checkpoint.reason()),
            delivery: word(checkpoint.delivery()),
            report_complete: checkpoint.report_complete,
        };
        Self {
            state: word(schedule.state()),
            revision: schedule.revision,
            next_due: schedule.next_due_time.map(|time| time.to_string()),
            corrections_waiting: schedule.corrections_waiting,
            reason: schedule.reason.clone(),
            checkpoints: schedule.checkpoints.iter().map(row).collect(),
        }
    }
}

/// Show a worker's checkpoint schedule and what it said after a checkpoint, or wait for news.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Reports {
    /// A name from relay_bindings.
    binding: String,
    /// Whose report to give; the newest checkpoint's by default.
    number: Option<u64>,
    /// The report's `next_offset`, to read on.
    #[serde(default)]
    offset: usize,
    /// A `revision` that you have seen: wait until there is a newer one.
    after_revision: Option<u64>,
    wait_seconds: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Reported {
    schedule: Plan,
    /// The checkpoint that `report` belongs to.
    number: Option<u64>,
    /// The worker's messages since that checkpoint, commentary included.
    report: Option<Piece>,
}

pub(super) async fn reports(args: Reports, call: Call) -> Outcome<Reported> {
    let client = call.client().await?;
    let mut schedule = client.checkpoints(&args.binding).await?;
    let (mut changes, deadline) =
        (client.watch_checkpoints(&args.binding), call.deadline(args.wait_seconds));
    while args.after_revision.is_some_and(|seen| schedule.revision <= seen) {
        match timeout_at(deadline, changes.try_next()).await.unwrap_or(Ok(None))? {
            Some(change) => schedule = change,
            None => break,
        }
    }
    let chosen = match args.number {
        None => schedule.checkpoints.last(),
        Some(number) => {
            let found = schedule.checkpoints.iter().find(|each| each.number == number);
            Some(found.ok_or_else(|| invalid(format!("no checkpoint {number} is listed")))?)
        }
    };
    let report = chosen.map(|checkpoint| {
        let texts: Vec<_> = checkpoint.report.iter().map(|each| each.text.as_str()).collect();
        Piece::of(&texts.join("\n\n"), args.offset)
    });
    let number = chosen.map(|checkpoint| checkpoint.number);
    Ok(Reported { number, report: report.transpose()?, schedule: Plan::from(&schedule) })
}
