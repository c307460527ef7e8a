//! One exchange through a whole coordinator and carrier, with each write to disk failed in turn.
//!
//! Both run in this process, on a runtime that is dropped where a power cut would end them.

use std::{fs, sync::Arc};

use anyhow::{Context, Result, ensure};
use faulty_disk::{Fault, FaultyDisk};
use relay_carrier::Carrier;
use relay_coordinator::Coordinator;
use relay_sdk::{
    Client, Connector, Progress,
    v1::{CreateBindingRequest, Delivery, Exchange, ExchangeState, StartExchangeRequest},
};
use relay_service::{CancellationToken, Listener};
use relay_storage::{Embedded, WAL_FROM};
use relay_tests::{PATIENCE, Service, Stack, TestHost, wait_for, wait_until};
use tokio::{runtime::Runtime, time::timeout};

/// Cases mostly wait out a pause after a failure.
const AT_ONCE: u64 = 6;

struct Case {
    stack: Stack,
    host: Arc<TestHost>,
    /// Under the store, and under the journal.
    disks: [FaultyDisk; 2],
}

/// Fails every `stride`th write of each disk, from one that the seed chooses.
pub fn run(seed: u64, stride: usize) -> Result<String> {
    let mut figures = Vec::new();
    for (disk, name) in ["store", "journal"].into_iter().enumerate() {
        let share = move |worker| {
            let mut endings = Vec::new();
            for turn in (worker..).step_by(AT_ONCE as usize) {
                for fault in Fault::for_write(turn) {
                    let write = turn * stride as u64 + seed % stride as u64;
                    let case = || format!("{fault:?} at write {write} of the {name}");
                    match Case::new()?.suffer(disk, write, *fault).with_context(case)? {
                        Some(state) => endings.push(state),
                        None => return Ok(endings),
                    }
                }
            }
            anyhow::Ok(endings)
        };
        let workers: Vec<_> = (0..AT_ONCE).map(|n| std::thread::spawn(move || share(n))).collect();
        let mut endings = Vec::new();
        for worker in workers {
            endings.extend(worker.join().ok().context("a case panicked")??);
        }
        ensure!(!endings.is_empty(), "no fault struck the {name}");
        let uncertain = endings.iter().filter(|it| **it == ExchangeState::Uncertain).count();
        figures.push(format!("{} faults of the {name}, {uncertain} uncertain", endings.len()));
    }
    Ok(figures.join("; "))
}

impl Case {
    fn new() -> Result<Self> {
        let mut stack = Stack::on_redb()?;
        stack.env("RELAY_GRACE_PERIOD", "1s");
        Ok(Self { stack, host: TestHost::new("test"), disks: Default::default() })
    }

    /// Returns how the exchange ended, unless it was over before the fault could strike.
    fn suffer(&self, disk: usize, write: u64, fault: Fault) -> Result<Option<ExchangeState>> {
        let (mut runtime, faulty) = (Runtime::new()?, &self.disks[disk]);
        let mut client = runtime.block_on(self.boot())?;
        let (name, target) = ("a".to_owned(), self.host.conversation());
        let binding = CreateBindingRequest { name, target, allow_send: true, ..Default::default() };
        runtime.block_on(client.bind(binding))?;

        faulty.fail_after(write, fault);
        let acknowledged = runtime.block_on(client.start(request())).is_ok();
        runtime.block_on(wait_until("the fault or the end", async || {
            faulty.has_struck() || client.exchange("x").await.is_ok_and(|it| it.is_final())
        }))?;
        if !faulty.has_struck() {
            return Ok(None);
        }
        if fault.cuts_power() {
            self.disks[1 - disk].cut_power()?;
            drop(runtime);
            // No evidence file is synced this early, so none need have survived.
            fs::remove_dir_all(self.stack.home().join("evidence"))?;
            self.disks.iter().for_each(FaultyDisk::repair);
            runtime = Runtime::new()?;
            client = runtime.block_on(self.boot())?;
        }
        faulty.repair();

        let ending = runtime.block_on(async {
            timeout(PATIENCE, self.ending(&client, acknowledged, disk == 0 && !fault.cuts_power()))
                .await
                .context("the exchange is stuck")?
        })?;
        Ok(Some(ending.state()))
    }

    /// With the journal whole, there is always a proof to be had.
    async fn ending(
        &self,
        client: &Client,
        acknowledged: bool,
        provable: bool,
    ) -> Result<Exchange> {
        if !acknowledged {
            wait_for("a start", async || Ok(client.start(request()).await.ok())).await?;
        }
        let ending = wait_for("the end", async || match client.exchange("x").await {
            Err(error) if error.is_not_found() => Err(error.into()),
            found => Ok(found.ok().filter(|it| {
                it.is_final() || (it.is_settled() && !provable && self.host.sent().is_empty())
            })),
        });
        let (ending, sent) = (ending.await?, self.host.sent());
        if ending.state() == ExchangeState::Uncertain {
            ensure!(ending.delivery() == Delivery::Unknown, "{ending:?}");
            return Ok(ending);
        }
        ensure!(sent == ["hello"], "the host has {sent:?}: {ending:?}");
        ensure!(ending.remote_assistant_text() == "re: hello", "{ending:?}");
        let verifies = async || relay_receipt::verify(ending.receipt_path().as_ref()).is_ok();
        wait_until("the receipt to verify", verifies).await?;
        Ok(ending)
    }

    async fn boot(&self) -> Result<Client> {
        let (stack, settings) = (&self.stack, self.stack.settings());
        let [store_disk, journal_disk] = self.disks.clone().map(Arc::new);
        let carrier = Carrier::open_on(journal_disk, "test", self.host.clone(), &settings)?;
        let listener = Listener::bind(&settings, "test_listen", stack.address(7450)).await?;
        let channel = stack.channel(&listener.url(), Some(&stack.carrier_token()?))?;
        tokio::spawn(carrier.serve(listener, CancellationToken::new()));

        let store =
            Arc::new(Embedded::open_on(&stack.home().join("store.redb"), store_disk, WAL_FROM)?);
        let coordinator =
            Coordinator::open_on(store, &settings, [("test".into(), channel)], |_, _, _| {
                Ok(Default::default())
            })
            .await?;
        let listener = Listener::bind(&settings, "listen", stack.address(7440)).await?;
        tokio::spawn(coordinator.serve(listener, CancellationToken::new()));
        let settings = settings.with("url", stack.url(Service::Coordinator));
        Ok(Connector::new(settings.with("token", stack.token()?.expose())).connect().await?)
    }
}

fn request() -> StartExchangeRequest {
    StartExchangeRequest {
        exchange_id: "x".into(),
        binding: "a".into(),
        request: "hello".into(),
        ..Default::default()
    }
}
