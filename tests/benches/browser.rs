//! How soon a reply on the replica reaches a watcher and becomes a result, and that none becomes
//! one too soon.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use relay_sdk::{Client, v1::ExchangeState};
use relay_tests::{
    browser::{Rig, Setup},
    replica::{Chat, Layout, Log, Page, Step, Trap},
};

use crate::{
    live::Watcher,
    report::{Report, Samples},
};

const REPLIES: usize = if cfg!(debug_assertions) { 3 } else { 20 };
const PIECES: usize = if cfg!(debug_assertions) { 20 } else { 100 };
const INSERTS: usize = if cfg!(debug_assertions) { 1 } else { 5 };
/// The longest that a Work turn is known to have looked finished before it went on.
const FLICKER_MS: u64 = 1_900;

pub async fn run(report: &mut Report) -> Result<()> {
    for setup in [Setup::Chromium, Setup::Firefox] {
        let mut rig = Rig::new(setup).await?;
        rig.stack.quiet().up().await?;
        let bench = Bench { client: rig.stack.client().await?, rig };
        for layout in [Layout::Shell, Layout::Classic] {
            let at = |what: &str| format!("{setup:?}, {layout:?}: {what}");
            let times = bench.replies(layout).await?;
            let met = times.percentile(50) <= Duration::from_millis(700);
            report.target(&at("a reply's end to the result"), times, "at most 0.7 s", met);
            let times = bench.inserts(layout).await?;
            let met = times.percentile(50) < Duration::from_secs(2);
            report.target(&at("100 KB, from the call to the server"), times, "under 2 s", met);
            let times = bench.live_text(layout).await?;
            let met = times.percentile(50) <= Duration::from_millis(250);
            report.target(&at("from the page to a watcher"), times, "at most 250 ms", met);
        }
        let traps = Trap::all(FLICKER_MS).into_iter().map(|trap| bench.is_fooled(trap));
        let outcomes = try_join_all(traps).await?;
        let fooled = outcomes.iter().filter(|fooled| **fooled).count();
        let result = format!("{fooled} in {} traps", outcomes.len());
        report.target(&format!("{setup:?}: false completions"), result, "none", fooled == 0);
    }
    Ok(())
}

struct Bench {
    client: Client,
    rig: Rig,
}

impl Bench {
    /// From the server's end of the turn to the finished exchange, its receipt written.
    async fn replies(&self, layout: Layout) -> Result<Samples> {
        let (chat, tab) = self.rig.bound(Page::of(layout)).await?;
        let reply =
            "A paragraph of an **ordinary** reply, with `code` in it.\n\n".repeat(30) + "Done.";
        let mut times = Samples::default();
        for _ in 0..REPLIES {
            // The pause keeps the work of sending out of the time measured.
            chat.script([vec![Step::PauseMs(500)], Step::reply(&reply)].concat());
            let (ended, log) = self.exchange(&chat, "Go on", &reply).await?;
            times.push(ended - log.finished_at.context("the turn never ended")?);
        }
        tab.close().await?;
        Ok(times)
    }

    /// More than the insertion: it also holds the first read of the page, the commit and the click.
    async fn inserts(&self, layout: Layout) -> Result<Samples> {
        let line = "    let total_cost = price * count; // `exact` *bytes*\n";
        let text = format!("Review:\n{}End.", line.repeat(100_000_usize.div_ceil(line.len())));
        let mut times = Samples::default();
        for _ in 0..INSERTS {
            let (chat, tab) = self.rig.bound(Page::of(layout)).await?;
            let began = Instant::now();
            let (_, log) = self.exchange(&chat, &text, "Reply 2.").await?;
            ensure!(log.received == [&*text], "the text did not arrive as written");
            times.push(log.received_at.context("nothing arrived")? - began);
            tab.close().await?;
        }
        Ok(times)
    }

    /// From the server's change, which is before the page's, to the text at a watcher. The reply
    /// grows by 200 bytes each time.
    async fn live_text(&self, layout: Layout) -> Result<Samples> {
        let (chat, tab) = self.rig.bound(Page::of(layout)).await?;
        let asked = self.rig.running(&chat, "Go on").await?;
        let mut watcher = Watcher::new(&self.client, &asked.id);
        chat.play([Step::write("Start.")]).await;
        watcher.until_it_has("Start.").await?;
        let (paragraph, mut times) = ("Words, `code` and **bold**. ".repeat(7), Samples::default());
        for number in 0..PIECES {
            tokio::time::sleep(Duration::from_millis(20)).await;
            let (words, began) = (format!("Piece {number}."), Instant::now());
            chat.play([Step::write(format!("\n\n{paragraph}{words}"))]).await;
            watcher.until_it_has(&words).await?;
            times.push(began.elapsed());
        }
        chat.play([Step::Finish]).await;
        asked.reply().await?;
        tab.close().await?;
        Ok(times)
    }

    async fn exchange(&self, chat: &Chat, text: &str, reply: &str) -> Result<(Instant, Log)> {
        let id = uuid::Uuid::new_v4().to_string();
        let exchange = self.client.ask(&chat.id(), &id, text).await?;
        let ended = Instant::now();
        ensure!(exchange.state() == ExchangeState::Completed, "{exchange:?}");
        ensure!(exchange.remote_assistant_text() == reply, "{exchange:?}");
        Ok((ended, chat.log().await?))
    }

    async fn is_fooled(&self, trap: Trap) -> Result<bool> {
        let (chat, _) = self.rig.bound(trap.page).await?;
        let asked = self.rig.running(&chat, "What is the answer?").await?;
        chat.play(trap.steps).await;
        Ok(asked.reply().await? != trap.reply)
    }
}
