//! What an exchange costs over a direct `turn/start` to `turn/completed`, with an instant model.

use std::time::Duration;

use anyhow::{Result, ensure};
use relay_sdk::{Client, v1::ExchangeState};
use relay_tests::{
    Service, Stack,
    codex::{Codex, Listen},
    model::Model,
    wait_until,
};

use crate::report::{Report, Samples, resident_mib};

/// A debug build only shows that the benchmark works.
const ROUNDS: usize = if cfg!(debug_assertions) { 10 } else { 30 };

pub async fn run(report: &mut Report) -> Result<()> {
    let codex = Codex::start_with(Listen::Unix, &["thread_unload_delay_secs=0"]).await?;
    let mut stack = codex.stack()?;
    stack.quiet().up().await?;
    let bench = Bench { client: stack.client().await?, codex, stack };

    // A round adds turns, which would soon make a short thread a longer one.
    let mut times = Times::default();
    for round in 0..ROUNDS {
        bench.round(&bench.thread(5).await?, round, &mut times).await?;
    }
    times.report(5, report);

    let (thread, mut times) = (bench.thread(500).await?, Times::default());
    for round in 0..ROUNDS {
        bench.round(&thread, round, &mut times).await?;
    }
    times.report(500, report);

    let Bench { mut stack, .. } = bench;
    tokio::time::sleep(Duration::from_secs(2)).await;
    let idle = resident_mib(stack.process(Service::All)?.id())?;
    let measure = "`relay up`, idle after all of the above";
    report.target(measure, format_args!("{idle:.1} MiB"), "under 50 MiB", idle < 50.0);
    Ok(())
}

struct Bench {
    client: Client,
    stack: Stack,
    codex: Codex,
}

#[derive(Default)]
struct Times {
    direct: Samples,
    relayed: Samples,
    command: Samples,
    direct_loading: Samples,
    relayed_loading: Samples,
}

impl Bench {
    /// A thread that its owner keeps loaded, bound under its own id.
    async fn thread(&self, turns: usize) -> Result<String> {
        let thread = self.codex.client.thread().await?;
        for _ in 1..turns {
            self.codex.client.turn(&thread, &prompt()).await?;
        }
        self.stack.bind(&thread, &format!("codex:{thread}")).await?;
        Ok(thread)
    }

    async fn round(&self, thread: &str, round: usize, times: &mut Times) -> Result<()> {
        let owner = &self.codex.client;
        // Whichever goes second may pay for what the first left unfinished, so they take turns.
        for relayed in [round.is_multiple_of(2), !round.is_multiple_of(2)] {
            if relayed {
                times.relayed.time(self.exchange(thread)).await?;
            } else {
                times.direct.time(owner.turn(thread, &prompt())).await?;
            }
        }
        times.command.time(self.stack.json(&["ask", thread, &prompt()])).await?;

        owner.unload(thread).await?;
        times.relayed_loading.time(self.exchange(thread)).await?;
        let unloaded = async || owner.status(thread).await.is_ok_and(|is| is == "notLoaded");
        wait_until("the thread to be unloaded", unloaded).await?;
        let load_and_turn = async {
            owner.resume(thread).await?;
            owner.turn(thread, &prompt()).await
        };
        times.direct_loading.time(load_and_turn).await.map(drop)
    }

    /// From the call to the finished exchange, its receipt written.
    async fn exchange(&self, thread: &str) -> Result<()> {
        let (id, prompt) = (uuid::Uuid::new_v4().to_string(), prompt());
        let exchange = self.client.ask(thread, &id, &prompt).await?;
        ensure!(exchange.state() == ExchangeState::Completed, "{exchange:?}");
        ensure!(exchange.remote_assistant_text() == Model::echo(&prompt), "{exchange:?}");
        Ok(())
    }
}

impl Times {
    fn report(&self, turns: usize, report: &mut Report) {
        let at = |what: &str| format!("{turns} turns: {what}");
        let against = |times: &Samples, direct| format!("{times}, {:.2}x", times.over(direct));
        let (direct, met) = (&self.direct, self.relayed.over(&self.direct) <= 1.5);
        report.figure(&at("direct turn"), direct);
        report.target(&at("exchange"), against(&self.relayed, direct), "at most 1.5x", met);
        report.figure(&at("exchange by a `relay ask` process"), against(&self.command, direct));
        report.figure(&at("direct load and turn"), against(&self.direct_loading, direct));
        report.figure(&at("exchange with loading"), against(&self.relayed_loading, direct));
    }
}

/// About 1 KB, and never the same.
fn prompt() -> String {
    format!("{} {}", uuid::Uuid::new_v4(), "Please carry on. ".repeat(60))
}
