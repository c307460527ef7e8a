//! Relay under load, while its processes are killed, paused and restored at random.
//!
//! [`actions`] lists what is done, and [`hosts`] where. [`callers`] do the work, the [`rig`] makes
//! the trouble, and the [`judge`] holds what the callers were told against the host's own record.

mod actions;
mod callers;
pub mod hosts;
mod judge;
mod link;
mod operator;
mod rig;
pub mod spoiled;
mod tally;

use std::time::Duration;

use anyhow::{Result, ensure};
use fastrand::Rng;
use futures_util::future::try_join_all;
use relay_sdk::v1::ExchangeState;
use tokio::time::{sleep, timeout};

use self::{
    actions::{Action, MIXED, PLAIN, Stage, Trouble, rounds},
    callers::Callers,
    hosts::Host,
    operator::Operator,
    rig::Rig,
    tally::Tally,
};

/// Callers that share each conversation, so that lanes have queues.
const CALLERS_EACH: usize = 2;

#[tokio::main]
pub async fn plain<H: Host>(seed: u64, kills: usize) -> Result<String> {
    soak(start::<H>().await?, PLAIN, seed, kills).await
}

#[tokio::main]
pub async fn mixed<H: Host>(seed: u64, kills: usize) -> Result<String> {
    soak(start::<H>().await?, MIXED, seed, kills).await
}

/// Plain, on an embedded store that is large enough to keep a write-ahead log.
#[tokio::main]
pub async fn large<H: Host>(seed: u64, kills: usize) -> Result<String> {
    let (host, rig) = start::<H>().await?;
    rig.grow_store().await?;
    soak((host, rig), PLAIN, seed, kills).await
}

async fn start<H: Host>() -> Result<(H, Rig)> {
    hosts::pace::reset();
    let (host, setup) = H::start().await?;
    Ok((host, Rig::start(setup).await?))
}

async fn soak<H: Host>(
    (host, mut rig): (H, Rig),
    stages: &[Stage],
    seed: u64,
    kills: usize,
) -> Result<String> {
    let mut random = Rng::with_seed(seed);
    let (mut told, mut figures) = (Vec::new(), String::new());
    figures += if rig.stack.database().is_some() { "on PostgreSQL" } else { "on redb" };
    for (number, stage) in stages.iter().enumerate() {
        if stage.in_background {
            rig.move_to_background().await?;
        }
        let tally = Tally::default();
        let callers = Callers::new(&host, &rig, &tally, number, stage.work, random.fork());
        let operator = Operator { client: rig.client.clone(), host: &host, tally: &tally };
        let lanes = (0..rig.lanes).flat_map(|lane| [lane; CALLERS_EACH]);
        let calling = try_join_all(lanes.map(|lane| callers.call(lane)));
        let troubling = async {
            let kills = kills * stage.sixths / 6;
            trouble(&host, &mut rig, &callers, &tally, stage, kills, &mut random).await?;
            callers.stop().await
        };
        operator.attend(async { tokio::try_join!(calling, troubling).map(drop) }).await?;

        // Earlier stages are judged again, since a message can arrive late.
        let new = callers.into_told();
        figures += &format!("\n  {}", tally.describe(stage.name, &new));
        let completed = new.iter().filter(|it| it.ending.state() == ExchangeState::Completed);
        let (completed, exchanges) = (completed.count(), new.len());
        told.extend(new);
        let mut faults = judge::against_host(&told, &host.record().await?);
        let forgotten = rig.forgotten.borrow().clone();
        faults.extend(judge::against_store(&told, &rig.client, &forgotten).await?);
        let faults = Vec::from_iter(faults.iter().map(ToString::to_string));
        ensure!(faults.is_empty(), "{figures}\n{}", faults.join("\n"));
        ensure!(completed == exchanges || !stage.all_complete, "{figures}\nall should complete");
    }
    for (action, why) in H::CANNOT {
        let is_listed = |stage: &Stage| match action {
            Action::Work(work) => stage.work.contains(work),
            Action::Trouble(trouble) => stage.trouble.contains(trouble) || trouble.is_kill(),
        };
        if stages.iter().any(is_listed) {
            figures += &format!("\n  no {action:?}: {why}");
        }
    }
    rig.stack.quiet();
    Ok(figures)
}

async fn trouble<H: Host>(
    host: &H,
    rig: &mut Rig,
    callers: &Callers<'_, H>,
    tally: &Tally,
    stage: &Stage,
    kills: usize,
    random: &mut Rng,
) -> Result<()> {
    let mut carrier_kills = 0;
    for mut trouble in rounds(stage.trouble, random.fork()) {
        if tally.kills() >= kills {
            break;
        }
        if trouble == Trouble::KillCarrier {
            carrier_kills += 1;
            if carrier_kills % H::KILLED_EVERY == 0 && H::can(Action::Trouble(Trouble::KillHost)) {
                trouble = Trouble::KillHost;
            }
        }
        if !H::can(Action::Trouble(trouble)) {
            continue;
        }
        callers.caught_up().await;
        // Some trouble falls on a recovery, and most on work that has got going again.
        if random.u8(..4) > 0 {
            let _ = timeout(H::PATIENCE, callers.progress()).await;
        }
        sleep(Duration::from_millis(random.u64(..H::PATIENCE.as_millis() as u64 / 8))).await;
        if rig.break_a_link(!stage.all_complete, random).await {
            tally.count_broken_link();
        }
        rig.suffer(trouble, host, random).await?;
        tally.count(Action::Trouble(trouble));
    }
    Ok(())
}
