//! `kill -9` at random under load, with cut and stalled connections.
//!
//! In the first half only the coordinator is killed, and only its own connections suffer; every
//! exchange must then complete. In the second half carriers and hosts suffer too.

mod callers;
pub mod claude;
pub mod hosts;
mod judge;
mod link;
pub mod opencode2;
mod remote;

use std::time::Duration;

use anyhow::{Result, ensure};
use fastrand::Rng;
use futures_util::future::try_join_all;
use relay_sdk::{Connector, v1::CreateBindingRequest};
use relay_tests::{Service, Stack};
use tokio::time::{sleep, timeout};

use self::{callers::Callers, hosts::Host, link::Link};

/// Callers that share each conversation, so that lanes have queues.
const CALLERS_EACH: usize = 2;

/// Relay around one host, with a [`Link`] in each hop.
pub struct Rig {
    stack: Stack,
    targets: Vec<String>,
    to_carrier: Link,
    /// A host that is reached through files has none.
    to_host: Option<Link>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Victims {
    Coordinator,
    All,
}

pub fn run<H: Host>(seed: u64, kills: usize) -> Result<String> {
    tokio::runtime::Runtime::new()?.block_on(soak::<H>(Rng::with_seed(seed), kills))
}

async fn soak<H: Host>(mut random: Rng, kills: usize) -> Result<String> {
    let (host, mut rig) = H::start().await?;
    rig.stack.env("RELAY_GRACE_PERIOD", "2s");
    rig.stack.env("RELAY_CARRIERS", format!("{}={}", H::CARRIER, rig.to_carrier.url));
    rig.stack.start(Service::Coordinator).await?;
    let direct = rig.stack.client().await?;
    for (lane, target) in rig.targets.iter().enumerate() {
        let (name, target) = (lane.to_string(), target.clone());
        let binding = CreateBindingRequest { name, target, allow_send: true, ..Default::default() };
        direct.bind(binding).await?;
    }
    let to_coordinator = Link::to(&rig.stack.url(Service::Coordinator)).await?;
    let settings = rig.stack.settings().with("url", &to_coordinator.url);
    let client = Connector::new(settings.with("token", rig.stack.token()?.expose()));
    let client = client.connect().await?;

    let mut figures = String::new();
    for victims in [Victims::Coordinator, Victims::All] {
        let callers = Callers::new(client.clone(), victims);
        let lanes = (0..rig.targets.len()).flat_map(|lane| [lane; CALLERS_EACH]);
        let calling = try_join_all(lanes.map(|lane| callers.call(&host, lane)));
        let mut trouble = Trouble { rig: &mut rig, to_coordinator: &to_coordinator, victims };
        let troubling = async {
            let mut breaks = 0;
            for kill in 0..kills / 2 {
                // Some kills fall on a recovery, and most on work that has got going again.
                if random.u8(..4) > 0 {
                    let _ = timeout(H::PATIENCE, callers.progress()).await;
                }
                sleep(Duration::from_millis(random.u64(..H::PATIENCE.as_millis() as u64 / 8)))
                    .await;
                breaks += trouble.break_a_link(&mut random).await;
                trouble.kill(&host, kill, &mut random).await?;
            }
            callers.stop();
            Ok(breaks)
        };
        let (_, breaks) = tokio::try_join!(calling, troubling)?;

        let tally = judge::judge(&direct, callers.into_asked(), host.log().await?).await?;
        let who = if victims == Victims::All { "any process" } else { "the coordinator" };
        figures += &format!("\n  {} kills of {who}, {breaks} cuts and stalls: {tally}", kills / 2);
        ensure!(tally.faults.is_empty(), "{figures}\n{}", tally.faults.join("\n"));
        ensure!(tally.completed > 0, "{figures}\nnothing got through");
        let all_completed = tally.completed == tally.exchanges;
        ensure!(all_completed || victims == Victims::All, "{figures}\nall should have completed");
    }
    rig.stack.quiet();
    Ok(figures)
}

struct Trouble<'a> {
    rig: &'a mut Rig,
    to_coordinator: &'a Link,
    victims: Victims,
}

impl Trouble<'_> {
    /// Does so every other time, and returns how many it broke.
    async fn break_a_link(&self, random: &mut Rng) -> usize {
        let mut links = vec![self.to_coordinator, &self.rig.to_carrier];
        links.extend(self.rig.to_host.as_ref().filter(|_| self.victims == Victims::All));
        let link = links[random.usize(..links.len())];
        match random.u8(..4) {
            0 => link.cut(),
            1 => link.stall(Duration::from_millis(random.u64(50..500))),
            _ => return 0,
        }
        sleep(Duration::from_millis(random.u64(..60))).await;
        1
    }

    async fn kill<H: Host>(&mut self, host: &H, number: usize, random: &mut Rng) -> Result<()> {
        let stack = &mut self.rig.stack;
        if self.victims == Victims::All && random.u8(..3) > 0 {
            return host.kill(stack, number % 10 == 9).await;
        }
        stack.process(Service::Coordinator)?.check_alive()?;
        stack.kill(Service::Coordinator)?;
        // Dropping a start kills the process, here while it opens the store or mends its files.
        if random.u8(..8) == 0 {
            let moment = Duration::from_millis(random.u64(..100));
            if let Ok(started) = timeout(moment, stack.start(Service::Coordinator)).await {
                return started;
            }
        }
        stack.start(Service::Coordinator).await
    }
}
