//! How soon a wake-up follows its answer, and what it costs to ask 16 conversations and not one.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use relay_sdk::v1::StartExchangeRequest;
use relay_tests::{Bound, request, wait_until};
use tokio::sync::mpsc;

use crate::report::{Report, Samples};

const WAKE_UPS: usize = 51;
const CONVERSATIONS: usize = 16;
const ROUNDS: usize = 7;

pub async fn run(report: &mut Report) -> Result<()> {
    let mut relay = Bound::start().await?;
    relay.stack.quiet();
    let names: Vec<_> = (0..CONVERSATIONS).map(|number| format!("c{number}")).collect();
    for name in &names {
        relay.bind(name, &relay.host.conversation()).await?;
    }

    let (taken, mut times) = mpsc::unbounded_channel();
    relay.host.reply_with(move |text| {
        let _ = text.starts_with("This is Relay").then(|| taken.send(SystemTime::now()));
        Some("A line of the answer, with `code` and a path such as src/main.rs.\n".repeat(60))
    });
    let (client, mut delays) = (relay.client().await?, Samples::default());
    for number in 0..WAKE_UPS {
        let id = &format!("q{number}");
        client.start(StartExchangeRequest { reply_to: "c0".into(), ..request("a", id) }).await?;
        let submitted = times.recv().await.context("the host has gone")?;
        let finished = client.exchange(id).await?.finish_time.context("it has not finished")?;
        delays.push(submitted.duration_since(finished.try_into()?)?);
        let is_over = async || {
            client.exchange(&format!("wake:{id}")).await.is_ok_and(|it| it.finish_time.is_some())
        };
        wait_until("the wake-up's end", is_over).await?;
    }
    let is_soon = delays.percentile(50) <= Duration::from_millis(100);
    report.target(
        "from the receipt to the wake-up at its host",
        &delays,
        "at most 100 ms",
        is_soon,
    );

    relay.host.reply_with(|_| Some("Yes.".into()));
    relay.host.set(|host| host.reply_delay = Duration::from_secs(1));
    let ([mut one, mut all], list) = (<[Samples; 2]>::default(), names.join(","));
    for _ in 0..ROUNDS {
        one.time(relay.relay(&["ask", "a", "Safe?"])).await?.ok()?;
        let replies = all.time(relay.relay(&["ask", &list, "Safe?"])).await?.ok()?.stdout;
        ensure!(replies.matches("Yes.").count() == CONVERSATIONS, "some did not answer");
    }
    report.figure("one ask", &one);
    let ratio = all.over(&one);
    report.target("16 at once", format_args!("{all}, {ratio:.2}x"), "at most 1.5x", ratio <= 1.5);
    Ok(())
}
