//! The carrier contract as checks that any carrier can be put through by its address.

mod probe;
mod reading;
mod sending;

use std::fmt;

use anyhow::{Result, ensure};
use futures_util::future::LocalBoxFuture;
use relay_service::{Token, Trust};

use self::probe::Probe;
pub use self::probe::attempt;

/// What the suite needs from behind the carrier's back.
#[async_trait::async_trait(?Send)]
pub trait Driver {
    /// The target of an idle conversation whose model answers every message by itself. It is
    /// asked for once, and is sent about six short messages.
    async fn conversation(&self) -> Result<String>;

    /// How many times the host took `text` as a new message, by its own log. With `None`, the
    /// count in the carrier's reads is all there is to go by.
    async fn times_received(&self, target: &str, text: &str) -> Result<Option<usize>>;

    /// A well-formed target that the host does not have.
    fn missing_target(&self) -> Option<String> {
        None
    }

    /// Starts someone else's turn, which runs until [`Driver::vacate`]. False if it cannot.
    async fn occupy(&self, _target: &str) -> Result<bool> {
        Ok(false)
    }

    async fn vacate(&self, _target: &str) -> Result<()> {
        Ok(())
    }
}

/// A check that did not fail.
enum Verdict {
    Passed,
    Skipped(&'static str),
}

type Check = for<'a> fn(&'a Probe<'a>) -> LocalBoxFuture<'a, Result<Verdict>>;

macro_rules! checks {
    ($($module:ident::$name:ident),* $(,)?) => {
        &[$((stringify!($name), |probe| Box::pin($module::$name(probe)))),*]
    };
}

const CHECKS: &[(&str, Check)] = checks![
    reading::only_health_is_open,
    reading::a_read_names_the_target_and_changes_nothing,
    reading::a_target_it_lacks_is_an_obstacle,
    sending::a_message_arrives_once_however_often_it_is_submitted,
    reading::an_unknown_boundary_is_not_seen,
    sending::a_wrong_digest_is_not_accepted,
    sending::a_moved_boundary_is_not_accepted,
    sending::text_beyond_the_route_is_not_accepted,
    sending::a_steer_without_a_running_turn_is_not_accepted,
    sending::a_busy_target_is_not_sent_to,
    sending::a_sealed_attempt_never_runs,
    sending::another_journal_proves_nothing,
    sending::a_seal_after_a_hang_up_tells_the_truth,
    reading::a_cursor_waits_for_a_change,
    sending::nothing_refused_arrives_later,
    reading::the_last_turns_come_whole,
    reading::a_release_can_be_repeated,
];

/// Each check's result. It displays as one line a check.
pub struct Report(Vec<(&'static str, Result<Verdict>)>);

/// Runs every check, also after one has failed.
pub async fn run(url: &str, token: &Token, trust: &Trust, driver: &dyn Driver) -> Result<Report> {
    let probe = Probe::connect(url, token, trust, driver).await?;
    let mut results = Vec::new();
    for (name, check) in CHECKS {
        results.push((*name, check(&probe).await));
    }
    Ok(Report(results))
}

/// Fails with the report unless the carrier at the plain `url` conforms.
pub async fn check(url: &str, token: &Token, driver: &dyn Driver) -> Result<()> {
    let report = run(url, token, &Trust::default(), driver).await?;
    ensure!(report.failures().is_empty(), "the carrier does not conform:\n{report}");
    eprintln!("{report}");
    Ok(())
}

impl Report {
    /// The names of the checks that failed.
    pub fn failures(&self) -> Vec<&'static str> {
        self.0.iter().filter(|(_, result)| result.is_err()).map(|(name, _)| *name).collect()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(name, result)| {
            let name = name.replace('_', " ");
            match result {
                Ok(Verdict::Passed) => writeln!(f, "ok       {name}"),
                Ok(Verdict::Skipped(why)) => writeln!(f, "skipped  {name}: {why}"),
                Err(error) => writeln!(f, "FAILED   {name}: {error:#}"),
            }
        })
    }
}
