//! Exchanges a second, the time of one and the memory used, beside the same exchange on Restate.
//!
//! The two take turns, since a machine's own speed drifts. The phases here last as long as the
//! rival's.

use std::time::Duration;

use anyhow::Result;

use super::{CONVERSATIONS, Rig, cpu_time, rival::Rival, sized};
use crate::report::{Report, peak_mib};

const RUNS: usize = 5;

struct Run {
    restate: Rival,
    per_second: f64,
    median_ms_alone: f64,
    /// Of the coordinator and of the carrier.
    cpu_ms_each: [f64; 2],
    memory_mib: f64,
}

pub async fn run(report: &mut Report) -> Result<()> {
    let mut runs = Vec::new();
    for _ in 0..sized(RUNS).max(1) {
        runs.push(measure().await?);
    }
    let each = |figure: fn(&Run) -> f64| {
        let mut figures = Vec::from_iter(runs.iter().map(figure));
        let all = Vec::from_iter(figures.iter().map(|it| format!("{it:.2}"))).join(", ");
        figures.sort_by(f64::total_cmp);
        let median = figures[figures.len() / 2];
        (median, format!("{median:.2} ({all})"))
    };
    report.figure("exchanges a second at 64 conversations", each(|it| it.per_second).1);
    report.figure("Restate's", each(|it| it.restate.per_second).1);
    let (ratio, shown) = each(|it| it.per_second / it.restate.per_second);
    report.target("their ratio", shown, "at least 3", ratio >= 3.0);

    report.figure("ms for one exchange", each(|it| it.median_ms_alone).1);
    let (ratio, shown) = each(|it| it.median_ms_alone / it.restate.median_ms_alone);
    report.target("against Restate's", shown, "at most 1", ratio <= 1.0);

    report.figure("ms of the coordinator's processor time each", each(|it| it.cpu_ms_each[0]).1);
    report.figure("of the carrier's", each(|it| it.cpu_ms_each[1]).1);
    report.figure("of Restate's server and worker", each(|it| it.restate.cpu_ms_each).1);

    let (memory, shown) = each(|it| it.memory_mib);
    report.target("peak MiB of both services", shown, "at most 60", memory <= 60.0);
    report.figure("MiB of Restate's server and worker", each(|it| it.restate.memory_mib).1);
    Ok(())
}

async fn measure() -> Result<Run> {
    let restate = Rival::restate().await?;
    let mut rig = Rig::start().await?;
    let (coordinator, carrier) = (rig.coordinator()?, rig.carrier.id());
    let during = |millis| move |_, lasted: Duration| lasted.as_millis() < sized(millis) as u128;
    rig.converse(CONVERSATIONS, during(3_000)).await?;
    let alone = rig.converse(1, during(5_000)).await?;
    let before = [cpu_time(coordinator)?, cpu_time(carrier)?];
    let load = rig.converse(CONVERSATIONS, during(12_000)).await?;
    let used = [cpu_time(coordinator)? - before[0], cpu_time(carrier)? - before[1]];
    Ok(Run {
        restate,
        per_second: load.per_second(),
        median_ms_alone: alone.times.percentile(50).as_secs_f64() * 1e3,
        cpu_ms_each: used.map(|time| time.as_secs_f64() * 1e3 / load.ids.len() as f64),
        memory_mib: peak_mib(coordinator)? + peak_mib(carrier)?,
    })
}
