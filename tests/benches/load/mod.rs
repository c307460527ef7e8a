//! Relay under load: a coordinator and a carrier as processes of their own, with every sync on.

pub mod backlog;
pub mod console;
pub mod history;
pub mod host;
pub mod postgres;
pub mod reply;
mod rival;
pub mod throughput;
pub mod uploads;

use std::{
    cell::{Cell, RefCell},
    env, fs,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use futures_util::{StreamExt, TryStreamExt, future::try_join_all, stream};
use relay_sdk::{
    Client,
    v1::{CreateBindingRequest, ExchangeState},
};
use relay_tests::{CarrierProcess, Service, Stack};

use crate::report::Samples;

const CONVERSATIONS: usize = 64;
const TEXT_BYTES: usize = 2048;

/// A tenth of the size, for a debug build or with `BENCH_SMALL` set.
fn sized(full: usize) -> usize {
    let small = cfg!(debug_assertions) || env::var_os("BENCH_SMALL").is_some();
    if small { full / 10 } else { full }
}

struct Rig {
    client: Client,
    carrier: CarrierProcess,
    stack: Stack,
}

impl Rig {
    /// Binds [`CONVERSATIONS`] conversations, each under its number.
    async fn start() -> Result<Self> {
        Self::start_in(Stack::new()?).await
    }

    async fn start_in(mut stack: Stack) -> Result<Self> {
        stack.quiet().env("RELAY_CALLER_LIMIT", "100000");
        let carrier = CarrierProcess::start(&stack).await?;
        stack.env("RELAY_CARRIERS", format!("test=http://{}", carrier.address()));
        stack.start(Service::Coordinator).await?;
        let rig = Self { client: stack.client().await?, carrier, stack };
        each(CONVERSATIONS, async |n| rig.bind(&n.to_string()).await).await?;
        Ok(rig)
    }

    async fn bind(&self, name: &str) -> Result<()> {
        let request = CreateBindingRequest {
            name: name.into(),
            target: format!("test:{name}"),
            allow_send: true,
            ..Default::default()
        };
        Ok(self.client.bind(request).await.map(drop)?)
    }

    /// From the call to the finished exchange, its receipt written. Returns its id.
    async fn exchange(&self, conversation: usize) -> Result<String> {
        let id = uuid::Uuid::new_v4().to_string();
        let text = request(&id);
        let exchange = self.client.ask(&conversation.to_string(), &id, &text).await?;
        ensure!(exchange.state() == ExchangeState::Completed, "{exchange:?}");
        ensure!(exchange.remote_assistant_text() == host::answer(&text), "{exchange:?}");
        Ok(id)
    }

    /// Each conversation starts its next exchange when the last returns, for as long as `more`
    /// says, given how many have begun and the time so far.
    async fn converse(
        &self,
        conversations: usize,
        more: impl Fn(usize, Duration) -> bool,
    ) -> Result<Load> {
        let (began, count) = (Instant::now(), Cell::new(0));
        let load = RefCell::new(Load::default());
        let converse = async |conversation| {
            while more(count.get(), began.elapsed()) {
                count.set(count.get() + 1);
                let start = Instant::now();
                let id = self.exchange(conversation).await?;
                load.borrow_mut().times.push(start.elapsed());
                load.borrow_mut().ids.push(id);
            }
            anyhow::Ok(())
        };
        try_join_all((0..conversations).map(converse)).await?;
        Ok(Load { lasted: began.elapsed(), ..load.into_inner() })
    }

    fn coordinator(&mut self) -> Result<u32> {
        Ok(self.stack.process(Service::Coordinator)?.id())
    }
}

#[derive(Default)]
struct Load {
    ids: Vec<String>,
    times: Samples,
    lasted: Duration,
}

impl Load {
    fn per_second(&self) -> f64 {
        self.ids.len() as f64 / self.lasted.as_secs_f64()
    }
}

fn request(id: &str) -> String {
    let mut text = format!("{id} {}", "Please carry on. ".repeat(TEXT_BYTES / 16));
    text.truncate(TEXT_BYTES);
    text
}

/// Does `work` for each number below `count`, [`CONVERSATIONS`] at a time.
async fn each(count: usize, work: impl AsyncFn(usize) -> Result<()>) -> Result<()> {
    stream::iter(0..count).map(|n| work(n)).buffer_unordered(CONVERSATIONS).try_collect().await
}

/// The processor time that a process has used, its own and the kernel's.
fn cpu_time(pid: u32) -> Result<Duration> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
    let fields = stat.rsplit_once(')').context("no name in stat")?.1.split_whitespace();
    let ticks: u64 = fields.skip(11).take(2).map(str::parse::<u64>).sum::<Result<_, _>>()?;
    // Linux reports these in hundredths of a second on every architecture.
    Ok(Duration::from_millis(ticks * 10))
}
