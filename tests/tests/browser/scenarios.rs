//! Starting a browser costs more than most scenarios do, so a test runs all those of its topic.
//!
//! `SCENARIO=draft cargo test --test browser faults::firefox` runs only the ones named so.

use std::{env, panic::AssertUnwindSafe, time::Instant};

use anyhow::{Context, Result, anyhow, ensure};
use futures_util::{FutureExt, StreamExt, future::LocalBoxFuture, stream};

/// Scenarios mostly wait. More than this at once would have them wait for the processor.
pub const AT_ONCE: usize = 5;

pub type Scenario<'a> = (String, LocalBoxFuture<'a, Result<()>>);

/// Makes the tests `chromium` and `firefox` of an `async fn(Setup) -> Result<()>`.
macro_rules! in_both_browsers {
    ($run:ident) => {
        #[tokio::test(flavor = "multi_thread")]
        async fn chromium() -> anyhow::Result<()> {
            $run(relay_tests::browser::Setup::Chromium).await
        }

        #[tokio::test(flavor = "multi_thread")]
        async fn firefox() -> anyhow::Result<()> {
            $run(relay_tests::browser::Setup::Firefox).await
        }
    };
}

/// Names each scenario as it is written.
macro_rules! named {
    ($($scenario:expr),+ $(,)?) => {
        vec![$((stringify!($scenario).replace('\n', " "), futures_util::FutureExt::boxed_local($scenario))),+]
    };
}

/// Runs scenarios side by side.
macro_rules! together {
    ($($scenario:expr),+ $(,)?) => {
        crate::scenarios::run(named![$($scenario),+])
    };
}

/// Runs scenarios one after another, for those that need the rig to themselves.
macro_rules! in_turn {
    ($($scenario:expr),+ $(,)?) => {
        async {
            crate::scenarios::all_passed([$(together![$scenario].await),+])
        }
    };
}

/// Runs them all, also after one has failed, and names those that did.
pub async fn run(mut scenarios: Vec<Scenario<'_>>) -> Result<()> {
    let wanted = env::var("SCENARIO").unwrap_or_default();
    scenarios.retain(|(name, _)| name.contains(&wanted));
    let outcomes = stream::iter(scenarios).map(async |(name, scenario)| {
        let began = Instant::now();
        let outcome = AssertUnwindSafe(scenario).catch_unwind().await;
        let outcome = outcome.unwrap_or_else(|_| Err(anyhow!("an assertion failed; see above")));
        let verdict = if outcome.is_ok() { "ok" } else { "FAILED" };
        eprintln!("{verdict:6} {:4.1}s {name}", began.elapsed().as_secs_f32());
        outcome.context(name)
    });
    all_passed(outcomes.buffer_unordered(AT_ONCE).collect::<Vec<_>>().await)
}

pub fn all_passed(outcomes: impl IntoIterator<Item = Result<()>>) -> Result<()> {
    let failures = outcomes.into_iter().filter_map(|outcome| Some(format!("{:#}", outcome.err()?)));
    let failures: Vec<_> = failures.collect();
    ensure!(failures.is_empty(), "{}", failures.join("\n\n"));
    Ok(())
}
