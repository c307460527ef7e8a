//! Measures the time in which this process did not run, as when the machine slept.
//!
//! No clock shows that: some go on through a suspend, and all through a stop signal. So a timer
//! ticks twice a second, and a gap of more than a second between ticks counts as sleep.

use std::{sync::Mutex, time::Duration};

use relay_rules::Time;

use crate::{lock, now};

const BEAT: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Sleep(Mutex<Beats>);

#[derive(Default)]
struct Beats {
    last: Option<Time>,
    missed: Duration,
}

impl Sleep {
    /// All the time asleep up to `now`. Whoever wakes first counts it, so nobody acts without it.
    pub fn total(&self, now: Time) -> Duration {
        let mut beats = lock(&self.0);
        let gap = now.since(beats.last.replace(now).unwrap_or(now));
        if gap > BEAT * 2 {
            beats.missed += gap;
        }
        beats.missed
    }

    /// Never returns.
    pub async fn keep_beating(&self) {
        loop {
            self.total(now());
            tokio::time::sleep(BEAT).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_beat_that_is_far_too_late_counts_and_only_once() {
        let sleep = Sleep::default();
        let totals = [5_000, 5_500, 6_400, 66_400, 66_401, 1_000].map(|at| sleep.total(Time(at)));
        assert_eq!(totals.map(|total| total.as_secs()), [0, 0, 0, 60, 60, 60]);
    }
}
