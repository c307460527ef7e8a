//! A checkpoint schedule as the public API shows it.

use relay_proto::{
    time::span,
    v1::{self, Message, Role, ScheduleState},
};
use relay_rules::{
    Reason, Schedule,
    schedule::{Checkpoint, Phase},
};

use super::{delivery, form, kind, steer_reason, time};

pub fn schedule(schedule: Schedule) -> v1::Schedule {
    let settings = schedule.settings;
    let state = match schedule.phase {
        Phase::Running => ScheduleState::Running,
        Phase::Resting { .. } => ScheduleState::Resting,
        Phase::Ended => ScheduleState::Ended,
    };
    v1::Schedule {
        binding: schedule.binding,
        caller: schedule.caller,
        state: state.into(),
        text: settings.text,
        interval_min: Some(span(settings.interval_min)),
        interval_max: Some(span(settings.interval_max)),
        floor: Some(span(settings.floor)),
        keep_prodding: settings.keep_prodding,
        end_time: time(settings.end),
        next_due_time: time(schedule.next_due).filter(|_| state != ScheduleState::Ended),
        routine_waiting: schedule.routine_waiting,
        corrections_waiting: schedule.corrections.len() as u32,
        reason: schedule.reason.map_or("", Reason::code).into(),
        checkpoints: schedule.checkpoints.into_iter().map(checkpoint).collect(),
        revision: schedule.revision,
    }
}

fn checkpoint(checkpoint: Checkpoint) -> v1::Checkpoint {
    let report = checkpoint.report.into_iter().map(|line| Message {
        id: line.id,
        role: Role::Assistant.into(),
        text: line.text,
        turn_id: line.turn_id,
        commentary: line.commentary,
        cut_off: line.cut_off,
        form: form(line.form),
        ..Message::default()
    });
    v1::Checkpoint {
        number: checkpoint.number,
        reason: steer_reason(checkpoint.reason),
        exchange_id: checkpoint.exchange_id,
        kind: kind(checkpoint.steered),
        delivery: delivery(checkpoint.delivery),
        send_time: time(checkpoint.at),
        report: report.collect(),
        report_complete: checkpoint.report_complete,
        pruned: checkpoint.pruned,
    }
}
