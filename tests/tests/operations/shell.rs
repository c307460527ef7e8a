//! The shell that every carrier shares, at the moments that the conformance suite cannot arrange.

use std::{fs, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use relay_proto::{
    carrier::{carrier_service_client::CarrierServiceClient, observe_request::Window, *},
    time::span,
};
use relay_service::Channel;
use relay_tests::{PATIENCE, Stack, TestHost, conformance::attempt, wait_until};
use tokio::time::{sleep, timeout};

const LAPSE: Duration = Duration::from_millis(200);

struct Rig {
    stack: Stack,
    host: Arc<TestHost>,
    target: String,
}

impl Rig {
    async fn new() -> Result<Self> {
        let host = TestHost::new("test");
        let mut stack = Stack::new()?;
        stack.env("RELAY_HOLD_LAPSE", format!("{}ms", LAPSE.as_millis()));
        stack.add_carrier("test", host.clone()).await?;
        Ok(Self { stack, target: host.conversation(), host })
    }

    fn client(&mut self) -> Result<CarrierServiceClient<Channel>> {
        self.stack.carrier("test")?.client()
    }

    fn hold(&self) -> ObserveRequest {
        let (target, window) = (self.target.clone(), Some(Window::LastTurns(1)));
        ObserveRequest { target, window, hold: true, ..Default::default() }
    }

    async fn attempt(&mut self) -> Result<SubmitRequest> {
        let seen = self.client()?.observe(self.hold()).await?.into_inner().journal;
        Ok(attempt(&self.target, "hello", "", seen.context("no position")?))
    }

    async fn seal(&mut self, attempt: &SubmitRequest) -> Result<Outcome> {
        let request = ReleaseRequest {
            target: attempt.target.clone(),
            attempt_id: attempt.attempt_id.clone(),
            journal_seen: attempt.journal_seen.clone(),
            keep_hold: false,
        };
        let fate = self.client()?.release(request).await?.into_inner().fate;
        Ok(fate.context("no fate")?.outcome())
    }

    /// Leaves an action running whose caller has hung up.
    async fn stalled_attempt(&mut self) -> Result<SubmitRequest> {
        self.host.set(|switches| switches.stall_before_send = true);
        let (attempt, mut client) = (self.attempt().await?, self.client()?);
        tokio::select! {
            answer = client.submit(attempt.clone()) => panic!("answered too early: {answer:?}"),
            begun = wait_until("the action to begin", async || self.host.submits() == 1) => begun?,
        }
        Ok(attempt)
    }

    fn unstall_soon(&self) {
        let host = self.host.clone();
        tokio::spawn(async move {
            sleep(LAPSE).await;
            host.set(|switches| switches.stall_before_send = false);
        });
    }

    async fn restart_with_journal(&mut self, bytes: &[u8]) -> Result<()> {
        let carrier = self.stack.carrier("test")?;
        carrier.stop().await?;
        fs::write(carrier.journal_file(), bytes)?;
        carrier.start().await
    }

    fn copy_journal(&mut self) -> Result<Vec<u8>> {
        Ok(fs::read(self.stack.carrier("test")?.journal_file())?)
    }
}

#[tokio::test]
async fn a_seal_waits_for_an_action_whose_caller_hung_up() -> Result<()> {
    let mut rig = Rig::new().await?;
    let attempt = rig.stalled_attempt().await?;
    rig.unstall_soon();
    assert_eq!(rig.seal(&attempt).await?, Outcome::Acknowledged);
    assert_eq!(rig.host.sent(), ["hello"]);
    assert!(!rig.host.is_held(&rig.target));
    Ok(())
}

#[tokio::test]
async fn shutdown_lets_a_running_action_record_its_outcome() -> Result<()> {
    let mut rig = Rig::new().await?;
    let attempt = rig.stalled_attempt().await?;
    rig.unstall_soon();
    rig.stack.carrier("test")?.stop().await?;
    assert_eq!(rig.host.sent(), ["hello"]);
    rig.stack.carrier("test")?.start().await?;
    assert_eq!(rig.seal(&attempt).await?, Outcome::Acknowledged);
    Ok(())
}

#[tokio::test]
async fn the_record_is_on_disk_before_the_action_and_alone_means_unknown() -> Result<()> {
    let mut rig = Rig::new().await?;
    let attempt = rig.stalled_attempt().await?;
    let as_after_a_crash = rig.copy_journal()?;
    rig.unstall_soon();
    rig.restart_with_journal(&as_after_a_crash).await?;

    let fate = rig.client()?.submit(attempt.clone()).await?.into_inner().fate.unwrap();
    assert_eq!(fate.outcome(), Outcome::Unknown);
    assert_eq!(fate.obstacle.unwrap().code(), ObstacleCode::HostError);
    assert_eq!(rig.seal(&attempt).await?, Outcome::Unknown);
    assert_eq!(rig.host.submits(), 1);
    Ok(())
}

#[tokio::test]
async fn a_carrier_that_dies_while_it_prepares_proves_that_it_sent_nothing() -> Result<()> {
    let mut rig = Rig::new().await?;
    rig.host.set(|switches| switches.stall_before_record = true);
    let (attempt, mut client) = (rig.attempt().await?, rig.client()?);
    let submit = tokio::spawn({
        let attempt = attempt.clone();
        async move { client.submit(attempt).await }
    });
    wait_until("the preparation", async || rig.host.preparations() == 1).await?;
    let as_after_a_crash = rig.copy_journal()?;
    // The process that is to have died gets no further.
    let refusal = Obstacle::new(ObstacleCode::Busy, "refused");
    rig.host.set(|it| (it.refuse_sends, it.stall_before_record) = (Some(refusal), false));
    submit.await??;
    rig.restart_with_journal(&as_after_a_crash).await?;
    rig.host.set(|it| (it.refuse_sends, it.stall_before_record) = (None, true));

    assert_eq!(rig.seal(&attempt).await?, Outcome::NotAccepted);
    // A call that arrives after its seal does not even prepare.
    let fate = rig.client()?.submit(attempt).await?.into_inner().fate.unwrap();
    assert_eq!(
        fate.proof,
        "the journal had no such attempt, and has recorded that it will never run"
    );
    assert_eq!((rig.host.preparations(), rig.host.sent().len()), (1, 0));
    Ok(())
}

/// No attempt separates this copy from the send; only the read before it does.
#[tokio::test]
async fn a_copy_from_just_before_an_exchange_does_not_deny_it() -> Result<()> {
    let mut rig = Rig::new().await?;
    let copy = rig.copy_journal()?;
    let attempt = rig.attempt().await?;
    rig.client()?.submit(attempt.clone()).await?;
    rig.restart_with_journal(&copy).await?;
    assert_eq!(rig.seal(&attempt).await?, Outcome::Unknown);
    Ok(())
}

#[tokio::test]
async fn a_restart_alone_keeps_the_proof_that_nothing_was_sent() -> Result<()> {
    let mut rig = Rig::new().await?;
    let attempt = rig.attempt().await?;
    let as_after_a_crash = rig.copy_journal()?;
    rig.restart_with_journal(&as_after_a_crash).await?;
    assert_eq!(rig.seal(&attempt).await?, Outcome::NotAccepted);
    Ok(())
}

#[tokio::test]
async fn a_hold_lapses_only_once_no_read_is_waiting_on_it() -> Result<()> {
    let mut rig = Rig::new().await?;
    let mut client = rig.client()?;
    let cursor = client.observe(rig.hold()).await?.into_inner().observation.unwrap().cursor;
    let waiting = ObserveRequest { cursor, wait: Some(span(PATIENCE)), ..rig.hold() };
    let watch = async {
        wait_until("the read to wait", async || rig.host.reads().len() == 2).await?;
        sleep(LAPSE * 4).await;
        anyhow::Ok(rig.host.is_held(&rig.target))
    };
    tokio::select! {
        answer = client.observe(waiting) => panic!("answered without a change: {answer:?}"),
        held = watch => assert!(held?),
    }
    wait_until("the hold to lapse", async || !rig.host.is_held(&rig.target)).await
}

#[tokio::test]
async fn shutdown_ends_a_waiting_read() -> Result<()> {
    let mut rig = Rig::new().await?;
    let mut client = rig.client()?;
    let cursor = client.observe(rig.hold()).await?.into_inner().observation.unwrap().cursor;
    let waiting = ObserveRequest { cursor, wait: Some(span(PATIENCE * 2)), ..rig.hold() };
    let read = tokio::spawn(async move { client.observe(waiting).await });
    wait_until("the read to wait", async || rig.host.reads().len() == 2).await?;
    rig.stack.carrier("test")?.stop().await?;
    assert_eq!(timeout(PATIENCE, read).await??.unwrap_err().code(), tonic::Code::Unavailable);
    Ok(())
}
