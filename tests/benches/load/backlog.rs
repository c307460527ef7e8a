//! Many exchanges that wait for their replies at once, each in a conversation of its own.

use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use relay_sdk::v1::{Exchange, ExchangeState, ListExchangesRequest, StartExchangeRequest};
use relay_tests::{Service, wait_for, wait_for_exchange};

use super::{Rig, cpu_time, each, host::SILENT, request, sized};
use crate::report::{Report, peak_mib};

/// Takes in one whole round of safety reads.
const QUIET_SECONDS: usize = 310;

pub async fn run(report: &mut Report) -> Result<()> {
    let (mut rig, count) = (Rig::start().await?, sized(100_000));
    each(count, async |n| {
        let name = format!("{SILENT}-{n}");
        rig.bind(&name).await?;
        let (request, exchange_id) = (request(&name).into(), name.clone());
        let start =
            StartExchangeRequest { exchange_id, binding: name, request, ..Default::default() };
        Ok(rig.client.start(start).await.map(drop)?)
    })
    .await?;
    wait_for("all to await their replies", async || {
        Ok((awaiting(&rig, |_| true).await? == count).then_some(()))
    })
    .await?;

    let (coordinator, quiet) =
        (rig.coordinator()?, Duration::from_secs(sized(QUIET_SECONDS) as u64));
    let before = cpu_time(coordinator)?;
    tokio::time::sleep(quiet).await;
    let share = 100.0 * (cpu_time(coordinator)? - before).div_duration_f64(quiet);
    let memory = peak_mib(coordinator)?;
    let measure = |what: &str| format!("{count} waiting: {what}");
    let result = format_args!("{memory:.0} MiB");
    report.target(
        &measure("coordinator's peak memory"),
        result,
        "at most 600 MiB",
        memory <= 600.0,
    );
    let result = format_args!("{share:.2}% over {quiet:?}");
    report.target(
        &measure("its share of a core"),
        result,
        "under 2% for 10,000",
        share < 2.0 * count as f64 / 10_000.0,
    );

    let (killed, kill_time) = (Instant::now(), SystemTime::now());
    rig.stack.restart(Service::Coordinator).await?;
    rig.exchange(0).await?;
    let back = killed.elapsed();
    let to_new = measure("from `kill -9` to a new exchange finished");
    report.target(&to_new, format_args!("{back:.2?}"), "within 3 s", back.as_secs() < 3);

    let is_read_anew = |exchange: &Exchange| {
        let read = exchange.waiting.as_ref().and_then(|waiting| waiting.observe_time);
        read.and_then(|time| SystemTime::try_from(time).ok()).is_some_and(|time| time > kill_time)
    };
    // Lanes resume in the order of their names, and a list would slow them down.
    let last = (0..count).map(|n| format!("{SILENT}-{n}")).max().unwrap_or_default();
    wait_for_exchange(&rig.client, &last, is_read_anew).await?;
    wait_for("all to be read anew", async || {
        Ok((awaiting(&rig, is_read_anew).await? == count).then_some(()))
    })
    .await?;
    let (all, memory) = (killed.elapsed(), peak_mib(rig.coordinator()?)?);
    report.figure(&measure("until all were listed as read anew"), format_args!("{all:.1?}"));
    let result = format_args!("{memory:.0} MiB");
    report.target(&measure("peak memory after that"), result, "at most 600 MiB", memory <= 600.0);
    Ok(())
}

/// How many of those that await their replies are `wanted`.
async fn awaiting(rig: &Rig, wanted: impl Fn(&Exchange) -> bool) -> Result<usize> {
    let states = vec![ExchangeState::Awaiting.into()];
    // Small pages, so that the memory measured is that of waiting and not of listing.
    let mut filter = ListExchangesRequest { states, page_size: 50, ..Default::default() };
    let mut count = 0;
    loop {
        let page = rig.client.api()?.list_exchanges(filter.clone()).await?.into_inner();
        count += page.exchanges.iter().filter(|it| wanted(it)).count();
        if page.next_page_token.is_empty() {
            return Ok(count);
        }
        filter.page_token = page.next_page_token;
    }
}
