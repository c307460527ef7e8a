//! Relay on PostgreSQL: its speed beside DBOS's, what an exchange costs, and the time to take over.
//!
//! DBOS gets the same build of PostgreSQL, and both servers run on their default settings.

use std::{
    iter,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use relay_sdk::v1::{ExchangeState, StartExchangeRequest};
use relay_tests::{Service::Coordinator, Stack, wait_until};
use scratch_postgres::{Database, Server};

use super::{CONVERSATIONS, Rig, TEXT_BYTES, cpu_time, each, host::SILENT, rival::Rival, sized};
use crate::report::Report;

const LEASE: Duration = Duration::from_secs(3);

pub async fn run(report: &mut Report) -> Result<()> {
    let server = Server::start(&[])?;
    speed(report, &server).await?;
    cost(report, &server).await?;
    takeover(report, &server).await
}

fn stack_on(database: &Database) -> Result<Stack> {
    let mut stack = Stack::new()?;
    stack.quiet().env("RELAY_DATABASE_URL", &database.url);
    Ok(stack)
}

async fn speed(report: &mut Report, server: &Server) -> Result<()> {
    let dbos = Rival::dbos().await?;

    let database = server.database()?;
    let mut rig = Rig::start_in(stack_on(&database)?).await?;
    let during = |millis| move |_, lasted: Duration| lasted.as_millis() < sized(millis) as u128;
    rig.converse(CONVERSATIONS, during(3_000)).await?;
    let alone = rig.converse(1, during(5_000)).await?;
    let backends =
        database.sql("SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()")?;
    let coordinator = rig.coordinator()?;
    let used = || -> Result<[Duration; 2]> {
        let backends = backends.lines().filter_map(|pid| cpu_time(pid.parse().ok()?).ok());
        Ok([cpu_time(coordinator)?, backends.sum()])
    };
    let before = used()?;
    let load = rig.converse(CONVERSATIONS, during(12_000)).await?;
    let after = used()?;

    let (rate, many) = (load.per_second(), "exchanges a second at 64 conversations");
    let theirs = dbos.per_second;
    let result = format!("{rate:.0}, {:.2}x DBOS's {theirs:.0}", rate / theirs);
    report.target(many, result, "at least 3x", rate >= 3.0 * theirs);
    let (time, each) = (dbos.median_ms_alone, dbos.cpu_ms_each);
    report
        .figure("DBOS", format_args!("{time:.1} ms for one, {each:.1} ms of processor time each"));
    report.figure("time of one exchange", &alone.times);
    for (index, name) in ["coordinator", "PostgreSQL"].into_iter().enumerate() {
        let each = after[index].saturating_sub(before[index]) / load.ids.len() as u32;
        report.figure(&format!("{name}'s processor time for each"), format_args!("{each:.2?}"));
    }
    Ok(())
}

/// With text that does not compress, and nothing vacuumed but what the server does by itself.
async fn cost(report: &mut Report, server: &Server) -> Result<()> {
    let database = server.database()?;
    let mut rig = Rig::start_in(stack_on(&database)?).await?;
    let (conversations, exchanges) = (sized(5_000), sized(10_000));
    each(conversations, async |n| rig.bind(&format!("c{n}")).await).await?;
    let counters = async |rig: &mut Rig| -> Result<Vec<f64>> {
        // A session's counts are sure to be in only once it has ended.
        rig.stack.terminate(Coordinator).await?;
        let others = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'relay'";
        wait_until("the sessions to end", async || database.sql(others).is_ok_and(|n| n == "0"))
            .await?;
        let row = database.sql(
            "SELECT xact_commit, pg_snapshot_xmax(pg_current_snapshot()),
                pg_current_wal_insert_lsn() - '0/0', pg_database_size(datname),
                pg_total_relation_size('relay.bindings') + pg_total_relation_size('relay.lanes')
            FROM pg_stat_database WHERE datname = current_database()",
        )?;
        rig.stack.start(Coordinator).await?;
        Ok(row.split('|').map(str::parse).collect::<Result<_, _>>()?)
    };
    let before = counters(&mut rig).await?;
    each(exchanges, async |n| {
        let text: String = iter::repeat_with(fastrand::alphanumeric).take(TEXT_BYTES).collect();
        let asked =
            rig.client.ask(&format!("c{}", n % conversations), &n.to_string(), &text).await?;
        ensure!(asked.state() == ExchangeState::Completed, "{asked:?}");
        Ok(())
    })
    .await?;
    let after = counters(&mut rig).await?;

    let each = |index: usize| (after[index] - before[index]) / exchanges as f64;
    let transactions = format_args!("{:.1}, of which {:.1} write", each(0), each(1));
    report.figure("transactions for each exchange", transactions);
    report.figure("write-ahead log for each", format_args!("{:.1} KiB", each(2) / 1024.0));
    report.figure("stored for each", format_args!("{:.1} KiB", (each(3) - each(4)) / 1024.0));
    let resting = after[4] / (conversations + CONVERSATIONS) as f64;
    report.figure("stored for each conversation", format_args!("{resting:.0} bytes"));
    Ok(())
}

/// From `kill -9` until another coordinator has ended an exchange in each of the dead one's lanes.
async fn takeover(report: &mut Report, server: &Server) -> Result<()> {
    let database = server.database()?;
    let mut first = stack_on(&database)?;
    first.env("RELAY_LEASE", format!("{}s", LEASE.as_secs()));
    let mut rig = Rig::start_in(first).await?;
    let name = |n| format!("{SILENT}{n}");
    each(CONVERSATIONS, async |n| {
        rig.bind(&name(n)).await?;
        let (exchange_id, binding) = (name(n), name(n));
        let start = StartExchangeRequest {
            exchange_id,
            binding,
            request: "x".into(),
            ..Default::default()
        };
        Ok(rig.client.start(start).await.map(drop)?)
    })
    .await?;

    let mut heir = stack_on(&database)?;
    heir.env("RELAY_CARRIERS", rig.stack.settings().text("carriers").context("no carriers")?);
    heir.env("RELAY_CARRIER_TOKEN", rig.stack.carrier_token()?.expose()).start(Coordinator).await?;
    let client = heir.client().await?;
    let killed = Instant::now();
    rig.stack.kill(Coordinator)?;
    each(CONVERSATIONS, async |n| {
        let ended = client.cancel(name(n).as_str(), false).await?;
        ensure!(ended.state() == ExchangeState::Cancelled, "{ended:?}");
        Ok(())
    })
    .await?;
    let took = killed.elapsed();
    let met = took <= LEASE + Duration::from_secs(2);
    let measure = format!("takeover of {CONVERSATIONS} lanes, with a lease of {LEASE:?}");
    report.target(&measure, format_args!("{took:.2?}"), "at most the lease and 2 s", met);
    Ok(())
}
