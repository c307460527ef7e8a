//! Timing things, and printing figures as the rows of a Markdown table.

use std::{
    fmt::{self, Display},
    fs,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};

pub struct Report {
    missed: bool,
}

impl Report {
    pub fn begin(name: &str) -> Self {
        println!("\n## {name}\n\n| Measure | Result | Target |\n|---|---|---|");
        Self { missed: false }
    }

    /// A figure with no target.
    pub fn figure(&mut self, measure: &str, result: impl Display) {
        println!("| {measure} | {result} | |");
    }

    /// A figure with a target, such as "at most 1.5", and whether it `met` it.
    pub fn target(&mut self, measure: &str, result: impl Display, target: &str, met: bool) {
        self.missed |= !met;
        println!("| {measure} | {result} | {target}: {} |", if met { "met" } else { "MISSED" });
    }

    pub fn missed_a_target(&self) -> bool {
        self.missed
    }
}

/// How long each run of one thing took. Displays as the median and the 90th percentile.
#[derive(Default)]
pub struct Samples(Vec<Duration>);

impl Samples {
    pub async fn time<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let start = Instant::now();
        let outcome = work.await?;
        self.push(start.elapsed());
        Ok(outcome)
    }

    pub fn push(&mut self, time: Duration) {
        self.0.insert(self.0.partition_point(|other| *other < time), time);
    }

    pub fn percentile(&self, percent: usize) -> Duration {
        self.0.get(self.0.len() * percent / 100).or(self.0.last()).copied().unwrap_or_default()
    }

    /// The ratio of the medians.
    pub fn over(&self, baseline: &Self) -> f64 {
        self.percentile(50).div_duration_f64(baseline.percentile(50))
    }
}

impl Display for Samples {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (median, high) = (self.percentile(50), self.percentile(90));
        write!(f, "{median:.1?} (p90 {high:.1?}, n={})", self.0.len())
    }
}

/// A process's resident memory in MiB.
pub fn resident_mib(pid: u32) -> Result<f64> {
    status_mib(pid, "VmRSS:")
}

/// The most that it has ever been.
pub fn peak_mib(pid: u32) -> Result<f64> {
    status_mib(pid, "VmHWM:")
}

fn status_mib(pid: u32, field: &'static str) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix(field)).context(field)?;
    Ok(line.trim().trim_end_matches(" kB").parse::<f64>()? / 1024.0)
}
