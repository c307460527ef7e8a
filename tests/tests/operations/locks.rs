//! `relay lock`: one caller's uncertain exchange in the way of the others.

use std::sync::{Arc, OnceLock};

use anyhow::Result;
use relay_carrier::{Action, Host};
use relay_proto::{carrier::*, time::duration};
use relay_tests::{Bound, Run, Stack, TestHost, gate::Gate};
use serde_json::Value;
use tokio::time::sleep;

use crate::support::{SHORT_GRACE, text};

/// `lost` is acknowledged and never appears, and `next` waits behind it.
async fn blocked() -> Result<Bound> {
    block(Bound::prepare(&[SHORT_GRACE]).await?).await
}

async fn block(rig: Bound) -> Result<Bound> {
    let rig = rig.launch().await?;
    rig.host.set(|switches| switches.lose_message = true);
    rig.stack.relay(&["ask", "a", "lost", "--id", "lost"]).await?.exits(4)?;
    rig.host.set(|switches| switches.lose_message = false);
    rig.begin("next").await?;
    rig.reaches("next", "blocked_by", "lost").await?;
    Ok(rig)
}

async fn diagnose(rig: &Bound) -> Result<Value> {
    rig.stack.json(&["lock", "diagnose", "a"]).await
}

async fn recover(rig: &Bound, hold: &Value) -> Result<Run> {
    rig.stack.relay(&["lock", "recover", "a", text(&hold["token"])?, "--confirm", "--json"]).await
}

#[tokio::test]
async fn an_admin_frees_a_blocked_lane_without_a_resend() -> Result<()> {
    let rig = blocked().await?;
    let sender = rig.caller("sender", &["--send", "a"]).await?;
    let admin = rig.caller("admin", &["--admin", "a"]).await?;
    let hold = rig.run_as(&sender, &["lock", "diagnose", "a"]).await?.ok()?.json()?;
    assert_eq!([&hold["exchange_id"], &hold["caller"]], ["lost", "local"]);
    assert_eq!([&hold["state"], &hold["reason"]], ["uncertain", "request_not_seen"]);
    assert_eq!((&hold["waiting"], &hold["recoverable"]), (&1.into(), &true.into()));

    let command = ["lock", "recover", "a", text(&hold["token"])?, "--confirm"];
    let told = rig.stack.relay(&["lock", "diagnose", "a"]).await?.ok()?.stdout;
    assert!(told.contains(&format!("relay {}", command.join(" "))), "{told}");
    rig.run_as(&admin, &command[..4]).await?.exits(2)?;
    assert_eq!(rig.refusal(&sender, &command).await?, "permission_denied");
    assert_eq!(rig.host.sent(), ["lost"]);

    let ended = rig.run_as(&admin, &command).await?.ok()?.json()?;
    assert_eq!([&ended["state"], &ended["delivery"]], ["cancelled", "acknowledged"]);
    rig.reaches("next", "state", "completed").await?;
    assert_eq!(diagnose(&rig).await?["held"], false);

    assert_eq!(rig.refusal(&admin, &command).await?, "stale_token");
    let after = rig.stack.json(&["show", "lost"]).await?;
    assert_eq!(after["receipt_sha256"], ended["receipt_sha256"]);
    rig.stack.json(&["verify", text(&ended["receipt_path"])?]).await?;
    assert_eq!(rig.host.sent(), ["lost", "next"]);
    Ok(())
}

#[tokio::test]
async fn a_holder_that_has_moved_on_is_left_alone() -> Result<()> {
    let rig = blocked().await?;
    let stuck = diagnose(&rig).await?;
    rig.arrive_late();
    rig.reaches("lost", "state", "awaiting").await?;
    assert_eq!(recover(&rig, &stuck).await?.exits(1)?.json()?["reason"], "stale_token");

    let working = diagnose(&rig).await?;
    assert_eq!((&working["held"], &working["recoverable"]), (&true.into(), &false.into()));
    assert_eq!(recover(&rig, &working).await?.exits(1)?.json()?["reason"], "lock_active");

    rig.host.finish(&rig.target, "at last");
    rig.reaches("lost", "remote_assistant_text", "at last").await?;
    rig.reaches("next", "state", "completed").await?;
    assert_eq!(rig.host.sent(), ["lost", "next"]);
    Ok(())
}

/// Loses the host's events, so that only a fresh read shows a change.
struct Deaf {
    host: Arc<TestHost>,
    slow: OnceLock<Gate>,
}

impl Deaf {
    async fn blocked() -> Result<(Bound, Arc<Self>)> {
        let (mut stack, host) = (Stack::new()?, TestHost::new("test"));
        let deaf = Arc::new(Self { host: host.clone(), slow: OnceLock::new() });
        stack.env(SHORT_GRACE.0, SHORT_GRACE.1);
        stack.add_carrier("test", deaf.clone()).await?;
        Ok((block(Bound { stack, target: host.conversation(), host }).await?, deaf))
    }

    /// Holds every fresh read from now on, until the gate is opened.
    fn slow_down(&self) -> &Gate {
        self.slow.get_or_init(Gate::new)
    }
}

#[async_trait::async_trait]
impl Host for Deaf {
    fn routes(&self) -> Vec<Route> {
        self.host.routes()
    }

    async fn observe(&self, request: ObserveRequest) -> Observation {
        if !request.cursor.is_empty() {
            sleep(request.wait.as_ref().and_then(duration).unwrap_or_default()).await;
        } else if let Some(gate) = self.slow.get() {
            gate.pass().await;
        }
        self.host.observe(ObserveRequest { wait: None, ..request }).await
    }

    async fn submit(&self, action: Action) -> Fate {
        self.host.submit(action).await
    }

    async fn release(&self, target: &str) -> Cleanup {
        self.host.release(target).await
    }
}

#[tokio::test]
async fn recovery_reads_first_and_keeps_a_reply_that_it_finds() -> Result<()> {
    let (rig, _) = Deaf::blocked().await?;
    let hold = diagnose(&rig).await?;
    rig.arrive_late();
    rig.host.finish(&rig.target, "it was there");
    let ended = recover(&rig, &hold).await?.ok()?.json()?;
    assert_eq!([&ended["state"], &ended["remote_assistant_text"]], ["completed", "it was there"]);
    rig.reaches("next", "state", "completed").await?;
    assert_eq!(rig.host.sent(), ["lost", "next"]);
    Ok(())
}

#[tokio::test]
async fn recovery_waits_out_a_slow_read() -> Result<()> {
    let (rig, deaf) = Deaf::blocked().await?;
    let (hold, read) = (diagnose(&rig).await?, deaf.slow_down());
    let meanwhile = async {
        read.reached().await?;
        assert_eq!(diagnose(&rig).await?["token"], hold["token"]);
        assert_eq!(rig.host.sent(), ["lost"]);
        rig.arrive_late();
        rig.host.finish(&rig.target, "worth the wait");
        read.open();
        anyhow::Ok(())
    };
    let (run, ()) = tokio::try_join!(recover(&rig, &hold), meanwhile)?;
    let ended = run.ok()?.json()?;
    assert_eq!([&ended["state"], &ended["remote_assistant_text"]], ["completed", "worth the wait"]);
    Ok(())
}

#[tokio::test]
async fn recovery_ends_the_holder_after_a_read_that_nobody_waited_out() -> Result<()> {
    let (rig, deaf) = Deaf::blocked().await?;
    let (hold, read) = (diagnose(&rig).await?, deaf.slow_down());
    let command = ["lock", "recover", "a", text(&hold["token"])?, "--confirm"];
    let mut recovering = rig.command(&command).spawn()?;
    read.reached().await?;
    recovering.kill().await?;
    read.open();
    rig.reaches("lost", "state", "cancelled").await?;
    rig.reaches("next", "state", "completed").await?;
    assert_eq!(rig.host.sent(), ["lost", "next"]);
    Ok(())
}

#[tokio::test]
async fn a_lane_can_be_freed_while_its_carrier_is_away() -> Result<()> {
    let mut rig = blocked().await?;
    rig.stack.carrier("test")?.stop().await?;
    rig.reaches("lost", "reason", "carrier_unavailable").await?;
    let ended = recover(&rig, &diagnose(&rig).await?).await?.ok()?.json()?;
    assert_eq!([&ended["state"], &ended["delivery"]], ["cancelled", "acknowledged"]);
    assert_eq!(ended["cleanup_evidence"][0]["released"], false);

    rig.stack.carrier("test")?.start().await?;
    rig.reaches("next", "state", "completed").await?;
    assert_eq!(rig.host.sent(), ["lost", "next"]);
    Ok(())
}
