//! Whether finished exchanges slow anything down: two stores, one ten times the other, in turns.

use std::{fs::File, io};

use anyhow::{Result, ensure};
use relay_sdk::v1::ListExchangesRequest;
use relay_tests::Service;

use super::{CONVERSATIONS, Rig, sized};
use crate::report::{Report, Samples};

const ROUNDS: usize = 9;
/// In each round. A start is so short that one alone is mostly noise.
const STARTS: usize = 10;
const PAGE: usize = 50;

struct Aged {
    rig: Rig,
    ids: Vec<String>,
    start: Samples,
    recovery: Samples,
    get: Samples,
    list: Samples,
    batch: Samples,
}

pub async fn run(report: &mut Report) -> Result<()> {
    let (few, many) = (sized(100_000), sized(1_000_000));
    let (mut large, mut small) = (Aged::with(many).await?, Aged::with(few).await?);
    for _ in 0..ROUNDS {
        small.round().await?;
        large.round().await?;
    }
    for (what, small, large) in [
        ("start-up", &small.start, &large.start),
        ("start-up after `kill -9`", &small.recovery, &large.recovery),
        ("get", &small.get, &large.get),
        ("list", &small.list, &large.list),
        ("a batch of exchanges at 64 conversations", &small.batch, &large.batch),
    ] {
        let (measure, ratio) =
            (format!("{many} finished against {few}: {what}"), large.over(small));
        let result = format_args!("{large} against {small}, {ratio:.2}x");
        report.target(&measure, result, "at most 1.2x", ratio <= 1.2);
    }
    Ok(())
}

impl Aged {
    async fn with(finished: usize) -> Result<Self> {
        let mut rig = Rig::start().await?;
        let ids = rig.converse(CONVERSATIONS, |begun, _| begun < finished).await?.ids;
        rig.stack.terminate(Service::Coordinator).await?;
        let [start, recovery, get, list, batch] = Default::default();
        Ok(Self { rig, ids, start, recovery, get, list, batch })
    }

    async fn round(&mut self) -> Result<()> {
        let Self { rig, ids, .. } = self;
        // Or the older store would be the one that the system's cache has let go of.
        io::copy(&mut File::open(rig.stack.home().join("store.redb"))?, &mut io::sink())?;
        self.start.time(rig.stack.start(Service::Coordinator)).await?;
        for _ in 1..STARTS {
            rig.stack.terminate(Service::Coordinator).await?;
            self.start.time(rig.stack.start(Service::Coordinator)).await?;
        }
        rig.exchange(0).await?;
        self.batch.time(rig.converse(CONVERSATIONS, |begun, _| begun < sized(500))).await?;
        // The batch's files are not synced yet, so this start has them to write again.
        self.recovery.time(rig.stack.restart(Service::Coordinator)).await?;
        rig.exchange(0).await?;
        for n in 0..sized(200) {
            let id = &ids[fastrand::usize(..ids.len())];
            self.get.time(async { Ok(rig.client.exchange(id).await?) }).await?;
            let binding = if n % 2 == 0 { String::new() } else { (n % CONVERSATIONS).to_string() };
            let filter = ListExchangesRequest { binding, ..Default::default() };
            let page = self.list.time(async { Ok(rig.client.exchanges(filter, PAGE).await?) });
            ensure!(!page.await?.is_empty(), "the list is empty");
        }
        rig.stack.terminate(Service::Coordinator).await.map(drop)
    }
}
