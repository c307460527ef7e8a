//! Exchanges a second, the time of one and the memory used, beside the same exchange on Restate.
//!
//! `RESTATE_BASELINE` names the script that measures Restate. Given the argument `restate`, it
//! prints a JSON line with the fields of [`Baseline`]. The phases here last as long as its own.

use std::{env, time::Duration};

use anyhow::Result;

use super::{CONVERSATIONS, Rig, baseline::Baseline, cpu_time, sized};
use crate::report::{Report, peak_mib};

pub async fn run(report: &mut Report) -> Result<()> {
    let restate = Baseline::measure("restate", env::var_os("PATH").unwrap_or_default()).await?;
    let mut rig = Rig::start().await?;
    let services = [rig.coordinator()?, rig.carrier.id()];
    let during = |millis| move |_, lasted: Duration| lasted.as_millis() < sized(millis) as u128;
    rig.converse(CONVERSATIONS, during(3_000)).await?;
    let alone = rig.converse(1, during(5_000)).await?;
    let before = [cpu_time(services[0])?, cpu_time(services[1])?];
    let load = rig.converse(CONVERSATIONS, during(12_000)).await?;

    let (rate, median) = (load.per_second(), alone.times.percentile(50).as_secs_f64() * 1e3);
    let (many, one) = ("exchanges a second at 64 conversations", "time of one exchange");
    if let Some(Baseline { per_s_at_64, p50_ms_at_1, cpu_ms_per_exchange, loaded_mib }) = restate {
        let result = format!("{rate:.0}, {:.2}x Restate's {per_s_at_64:.0}", rate / per_s_at_64);
        report.target(many, result, "at least 2x", rate >= 2.0 * per_s_at_64);
        let result = format!("{}; Restate {p50_ms_at_1}ms", alone.times);
        report.target(one, result, "at most Restate's", median <= p50_ms_at_1);
        let memory: f64 = loaded_mib.iter().sum();
        let used = format!("{cpu_ms_per_exchange} ms of processor time each, {memory} MiB");
        report.figure("Restate's server and worker", used);
    } else {
        report.figure(many, format_args!("{rate:.0} (set RESTATE_BASELINE to compare)"));
        report.figure(one, &alone.times);
    }
    let mut memory = 0.0;
    for (index, name) in ["coordinator", "carrier"].into_iter().enumerate() {
        let each = (cpu_time(services[index])? - before[index]) / load.ids.len() as u32;
        report.figure(&format!("{name}'s processor time for each"), format_args!("{each:.2?}"));
        memory += peak_mib(services[index])?;
    }
    let result = format_args!("{memory:.0} MiB");
    report.target("peak memory of both services", result, "at most 120 MiB", memory <= 120.0);
    Ok(())
}
