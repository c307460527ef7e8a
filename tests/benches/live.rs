//! Live text from a real Codex: how soon a watcher has it, and what many watchers cost.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures_util::{TryStreamExt, future::try_join_all, stream::BoxStream};
use relay_sdk::{LiveText, v1::TailExchangeResponse};
use relay_tests::{
    Service, Stack,
    codex::{Codex, Listen},
    gate::Gate,
    model::Reply,
};

use crate::report::{Report, Samples, resident_mib};

const PIECES: usize = 100;
const WATCHERS: usize = 1_000;
/// With the pieces, a reply of 20 KB.
const PIECE_BYTES: usize = 200;

pub struct Watcher {
    changes: BoxStream<'static, relay_sdk::Result<TailExchangeResponse>>,
    text: LiveText,
}

impl Watcher {
    pub fn new(client: &relay_sdk::Client, id: &str) -> Self {
        Self { changes: client.tail(id), text: LiveText::default() }
    }

    pub async fn until_it_has(&mut self, words: &str) -> Result<()> {
        while !self.text.parts().iter().any(|part| part.text.contains(words)) {
            let change = self.changes.try_next().await?.context("the exchange has ended")?;
            change.live.inspect(|update| self.text.apply(update));
        }
        Ok(())
    }
}

pub async fn run(report: &mut Report) -> Result<()> {
    let codex = Codex::start_with(Listen::Unix, &[]).await?;
    let mut stack = Stack::new()?;
    stack.quiet().env("RELAY_CODEX_URL", &codex.server.url).up().await?;
    stack.bind("a", &format!("codex:{}", codex.client.thread().await?)).await?;
    let (client, pid) = (stack.client().await?, stack.process(Service::All)?.id());

    let piece = |number: usize| format!("<{number}>");
    let gates: Vec<_> = (0..2 * PIECES).map(|_| Gate::new()).collect();
    let stream = |reply: Reply, (number, gate)| {
        reply.wait(gate).stream(&format!("{:PIECE_BYTES$}", piece(number)))
    };
    codex.model.next(
        gates.iter().enumerate().fold(Reply::new().stream("<start>"), stream).wait(&Gate::new()),
    );
    client.start(relay_tests::request("a", "x")).await?;

    let mut watchers = vec![Watcher::new(&client, "x")];
    watchers[0].until_it_has("<start>").await?;
    let mut gates = gates.iter().enumerate();
    let mut measure = async |watchers: &mut Vec<Watcher>| {
        let mut delays = Samples::default();
        for (number, gate) in gates.by_ref().take(PIECES) {
            tokio::time::sleep(Duration::from_millis(20)).await;
            let (words, began) = (piece(number), Instant::now());
            gate.open();
            try_join_all(watchers.iter_mut().map(|it| it.until_it_has(&words))).await?;
            delays.push(began.elapsed());
        }
        anyhow::Ok(delays)
    };
    let delays = measure(&mut watchers).await?;
    let is_soon = delays.percentile(50) <= Duration::from_millis(50);
    report.target("from the model to a watcher", &delays, "at most 50 ms", is_soon);

    let before = resident_mib(pid)?;
    for _ in 0..WATCHERS {
        // Each has a connection of its own, as a `relay tail` has.
        let mut watcher = Watcher::new(&stack.client().await?, "x");
        watcher.until_it_has("<start>").await?;
        watchers.push(watcher);
    }
    report.figure("to the last of 1,000 watchers", measure(&mut watchers).await?);
    let added = resident_mib(pid)? - before;
    report.target(
        "memory for them",
        format_args!("{added:.0} MiB"),
        "at most 100 MiB",
        added <= 100.0,
    );
    Ok(())
}
