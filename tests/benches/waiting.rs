//! How late a reply is noticed where no event says that it has come, on a simulated clock.
//!
//! The rival is the best exponential backoff that makes as many reads: its first gap, its
//! factor and its cap are chosen with hindsight for each mix.

use std::{f64::consts::TAU, time::Duration};

use anyhow::Result;
use fastrand::Rng;
use relay_rules::pace::Pace;

use crate::report::Report;

const TARGETS: usize = 60;
const REPLIES_EACH: usize = 50;
/// As many reply times as a lane remembers.
const HISTORY: usize = 32;
const SHORTEST: f64 = 5.0;
const LONGEST: f64 = 3600.0;
/// The longest gaps, in seconds, from which the rival may choose.
const CAPS: [f64; 7] = [f64::INFINITY, 120.0, 60.0, 40.0, 30.0, 20.0, 15.0];

/// Makes the reply times of one target, in seconds.
type Mix = fn(&mut Rng) -> Vec<f64>;

/// The first is the one that the constants of [`Pace`] were tuned on.
const MIXES: &[(&str, Mix)] = &[
    ("tuned on: each target has its own pace, give or take 10 to 100%", |random| {
        let (usual, spread) = (between(random, 10.0, 1800.0), between(random, 0.1, 1.0));
        replies(|_| around(random, usual, spread))
    }),
    ("routine jobs: each target within 15% of its own time", |random| {
        let usual = between(random, 20.0, 2400.0);
        replies(|_| around(random, usual, 0.15))
    }),
    ("chat, with a long think one time in four", |random| {
        replies(|_| match random.u8(..4) {
            0 => around(random, 720.0, 0.3),
            _ => around(random, 15.0, 0.5),
        })
    }),
    ("a quick chat, a worker or a researcher", |random| {
        let usual = [12.0, 180.0, 1500.0][random.usize(..3)];
        replies(|_| around(random, usual, 0.4))
    }),
    ("replies that grow fourfold as the conversation does", |random| {
        let first = between(random, 10.0, 600.0);
        replies(|n| around(random, first * (1.0 + 3.0 * n / REPLIES_EACH as f64), 0.25))
    }),
    ("no pattern: anything from 5 s to 60 min", |random| {
        replies(|_| between(random, SHORTEST, LONGEST))
    }),
];

/// Means over all replies.
#[derive(Clone, Copy)]
struct Cost {
    reads: f64,
    delay: f64,
}

pub async fn run(report: &mut Report) -> Result<()> {
    for (seed, (name, mix)) in (1..).zip(MIXES) {
        let mut random = Rng::with_seed(seed);
        let targets: Vec<_> = (0..TARGETS).map(|_| mix(&mut random)).collect();
        let Cost { reads, delay } = paced(&targets);
        let mut times = targets.concat();
        times.sort_by(f64::total_cmp);

        let rival = best_backoff(&times, reads);
        let less = 100.0 * (1.0 - delay / rival);
        let result = format!(
            "{reads:.1} reads, {delay:.1} s late; backoff {rival:.1} s, so {less:.0}% less"
        );
        report.target(name, result, "at least 30% less", less >= 30.0);
    }
    Ok(())
}

/// Each target starts with no history, and learns only what its own reads could tell it.
fn paced(targets: &[Vec<f64>]) -> Cost {
    let (mut reads, mut delay) = (0.0, 0.0);
    for times in targets {
        let mut history = Vec::new();
        for time in times {
            let pace = Pace { reply_millis: &history[history.len().saturating_sub(HISTORY)..] };
            let (mut before, mut now) = (0.0, 0.0);
            while now < *time {
                before = now;
                now += pace.gap(Duration::from_secs_f64(now), false).as_secs_f64();
                reads += 1.0;
            }
            delay += now - time;
            history.push((f64::midpoint(before, now) * 1000.0) as u64);
        }
    }
    let count = (TARGETS * REPLIES_EACH) as f64;
    Cost { reads: reads / count, delay: delay / count }
}

/// The least delay of any backoff that makes no fewer than `reads`.
fn best_backoff(sorted_times: &[f64], reads: f64) -> f64 {
    let factors = (0..60).map(|step| 1.0 + 0.001 * 1.125_f64.powi(step));
    let settings = factors.flat_map(|factor| CAPS.iter().map(move |cap| (factor, *cap)));
    let delays = settings.filter_map(|(factor, cap)| {
        let (mut low, mut high) = (0.01_f64, LONGEST);
        for _ in 0..16 {
            let first = (low * high).sqrt();
            let enough = backoff(sorted_times, first, factor, cap).reads >= reads;
            *(if enough { &mut low } else { &mut high }) = first;
        }
        let cost = backoff(sorted_times, low, factor, cap);
        (cost.reads <= reads * 1.01).then_some(cost.delay)
    });
    delays.fold(f64::INFINITY, f64::min)
}

fn backoff(sorted_times: &[f64], mut gap: f64, factor: f64, cap: f64) -> Cost {
    let (mut now, mut made, mut reads, mut delay) = (0.0, 0.0, 0.0, 0.0);
    for time in sorted_times {
        while now < *time {
            (now, gap, made) = (now + gap.min(cap), gap * factor, made + 1.0);
        }
        (reads, delay) = (reads + made, delay + now - time);
    }
    let count = sorted_times.len() as f64;
    Cost { reads: reads / count, delay: delay / count }
}

/// Draws again whatever falls out of range, which clamping would pile up at the ends.
fn replies(mut draw: impl FnMut(f64) -> f64) -> Vec<f64> {
    let mut within = |n| loop {
        let time = draw(n as f64);
        if (SHORTEST..=LONGEST).contains(&time) {
            return time;
        }
    };
    (0..REPLIES_EACH).map(&mut within).collect()
}

/// Log-uniform.
fn between(random: &mut Rng, low: f64, high: f64) -> f64 {
    low * (high / low).powf(random.f64())
}

/// Log-normal.
fn around(random: &mut Rng, median: f64, spread: f64) -> f64 {
    let normal = (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (TAU * random.f64()).cos();
    median * (spread * normal).exp()
}
