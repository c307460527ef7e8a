//! The refusals that every backend words alike.

use relay_rules::{
    Reason,
    limits::{LANE_EXCHANGES, LANE_STEERS},
};

use crate::Error;

pub fn bound_elsewhere(name: &str, target: &str) -> Error {
    Reason::BindingConflict.because(format!("{name} is bound to {target}")).into()
}

pub fn binding_in_use(name: &str, count: u64) -> Error {
    Reason::BindingInUse.because(format!("{name} has unfinished exchanges ({count})")).into()
}

pub fn binding_changed(name: &str) -> Error {
    Reason::BindingNotFound.because(format!("{name} was changed just now")).into()
}

pub fn caller_limit(caller: &str, limit: u64) -> Error {
    let detail = format!("{caller} is at the caller limit of {limit} unfinished exchanges");
    Reason::CallerLimit.because(detail).into()
}

pub fn lane_full() -> Error {
    let detail = format!(
        "the lane is at its limit of {LANE_EXCHANGES} exchanges, and {LANE_STEERS} more for steers"
    );
    Reason::LaneFull.because(detail).into()
}
