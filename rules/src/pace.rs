//! When to look again, where no event will say so.

use std::time::Duration;

use crate::Time;

/// One read is worth this many seconds of noticing late.
const READ_COST: f64 = 0.25;
const SHORTEST_GAP: Duration = Duration::from_millis(100);
pub(crate) const LONGEST_GAP: Duration = Duration::from_secs(300);

/// With no history, half of all replies are taken to end within this many seconds.
const PRIOR_MEDIAN: f64 = 20.0;
/// How tightly a past reply time predicts the next: half of its weight lies within 15% of it.
const SHARPNESS: i32 = 8;

/// The quartiles of when a reply will end, given that it has not yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Estimate {
    pub early: Time,
    pub expected: Time,
    pub late: Time,
    pub samples: u32,
}

/// How long a target's replies take: a log-logistic curve around each past reply time, and one
/// wide curve for whatever those have not shown.
pub struct Pace<'a> {
    pub reply_millis: &'a [u64],
}

impl Pace<'_> {
    /// The gap at which the lateness to be expected from waiting comes to the cost of a read.
    ///
    /// Reads thus crowd where replies tend to end. A reply whose answer is being written is near
    /// its end, so lateness counts for more.
    pub fn gap(&self, elapsed: Duration, progressing: bool) -> Duration {
        let cost = if progressing { READ_COST / 4.0 } else { READ_COST };
        let lateness = |gap| self.chance_within(elapsed, gap) * gap / 2.0;
        solve(LONGEST_GAP, |gap| lateness(gap) >= cost).max(SHORTEST_GAP)
    }

    pub fn estimate(&self, now: Time, elapsed: Duration) -> Estimate {
        let year = Duration::from_secs(365 * 86_400);
        let quantile = |share| now + solve(year, |gap| self.chance_within(elapsed, gap) >= share);
        Estimate {
            early: quantile(0.25),
            expected: quantile(0.5),
            late: quantile(0.75),
            samples: self.reply_millis.len() as u32,
        }
    }

    fn chance_within(&self, elapsed: Duration, gap: f64) -> f64 {
        let elapsed = elapsed.as_secs_f64();
        1.0 - self.unfinished(elapsed + gap) / self.unfinished(elapsed)
    }

    /// In proportion to the share of replies that last longer than `seconds`.
    fn unfinished(&self, seconds: f64) -> f64 {
        let curve = |median: f64, sharpness| 1.0 / (1.0 + (seconds / median).powi(sharpness));
        let past = self.reply_millis.iter().map(|millis| (*millis).max(1) as f64 / 1000.0);
        curve(PRIOR_MEDIAN, 1) + past.map(|median| curve(median, SHARPNESS)).sum::<f64>()
    }
}

/// The least number of seconds up to `limit` for which `enough` holds, by bisection.
fn solve(limit: Duration, enough: impl Fn(f64) -> bool) -> Duration {
    let (mut low, mut high) = (0.0, limit.as_secs_f64());
    while high - low > 0.01 {
        let middle = (low + high) / 2.0;
        *(if enough(middle) { &mut high } else { &mut low }) = middle;
    }
    Duration::from_secs_f64(high)
}

/// The gap for a condition with no history, such as an outage. All that is known is how long it
/// has `lasted`, so its end is noticed at most a quarter of that late.
pub fn patience(lasted: Duration, longest: Duration) -> Duration {
    (lasted / 4).min(longest).max(SHORTEST_GAP)
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn seconds(count: u64) -> Duration {
        Duration::from_secs(count)
    }

    #[test]
    fn reads_crowd_where_this_targets_replies_tend_to_end() {
        let pace = Pace { reply_millis: &[600_000; 16] };
        let [early, due, overdue] = [150, 600, 6_000].map(|at| pace.gap(seconds(at), false));
        assert!(due * 3 < early && due * 3 < overdue, "{early:?} {due:?} {overdue:?}");
        assert!(pace.gap(seconds(600), true) < due);

        let estimate = pace.estimate(Time(100_000), seconds(100));
        assert!((570_000..630_000).contains(&estimate.expected.0), "{estimate:?}");
        assert!(estimate.early < estimate.expected && estimate.expected < estimate.late);
    }

    #[test]
    fn gaps_stay_within_their_bounds() {
        for history in [&[][..], &[0], &[u64::MAX]] {
            for elapsed in [Duration::ZERO, seconds(60), seconds(1 << 40)] {
                let gap = Pace { reply_millis: history }.gap(elapsed, true);
                assert!((SHORTEST_GAP..=LONGEST_GAP).contains(&gap), "{gap:?}");
            }
        }
    }

    /// The wide curve alone gives a further `gap` a chance of `gap / (20 + elapsed + gap)`.
    #[test]
    fn with_no_history_the_wide_curve_decides() {
        let pace = Pace { reply_millis: &[] };
        for (elapsed, quartiles) in [(10, [10, 30, 90]), (89_980, [30_000, 90_000, 270_000])] {
            let Estimate { early, expected, late, .. } = pace.estimate(Time(0), seconds(elapsed));
            assert_eq!([early, expected, late].map(|at| (at.0 + 500) / 1000), quartiles);
        }
        for (progressing, cost) in [(false, READ_COST), (true, READ_COST / 4.0)] {
            let gap = pace.gap(seconds(80), progressing).as_secs_f64();
            let lateness = gap / (100.0 + gap) * gap / 2.0;
            assert!((cost..cost * 1.01).contains(&lateness), "{lateness}");
        }
    }

    #[test]
    fn the_end_of_an_outage_is_noticed_a_quarter_of_its_length_late() {
        let gaps = [0, 40, 400].map(|lasted| patience(seconds(lasted), seconds(30)));
        assert_eq!(gaps, [SHORTEST_GAP, seconds(10), seconds(30)]);
    }
}
