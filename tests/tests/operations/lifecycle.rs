//! Services that start, stop and move.

use std::time::Duration;

use anyhow::Result;
use futures_util::future::try_join_all;
use relay_tests::{
    Bound, Run, Service,
    codex::{Codex, Tap},
    request, wait_until,
};
use rustix::process::Signal;

use crate::support::{begin_to_stop, text};

#[tokio::test]
async fn client_commands_start_one_local_stack_and_down_ends_it() -> Result<()> {
    let mut rig = Bound::prepare(&[]).await?;
    let address = rig.stack.address(7440).to_string();
    let stack = rig.stack.env("RELAY_LISTEN", address);
    assert_eq!(
        stack.relay(&["status", "--json"]).await?.exits(1)?.json()?["reason"],
        "not_running"
    );

    let racing = try_join_all((0..4).map(|_| stack.relay(&["bindings"]))).await?;
    assert!(racing.iter().all(|run| run.code == 0), "{racing:?}");
    assert!(racing.iter().any(|run| run.stderr.contains("starting Relay in the background")));
    stack.bind("a", &rig.target).await?;
    let asked = stack.relay(&["ask", "a", "hello", "--id", "one"]).await?.ok()?;
    assert!(!asked.stderr.contains("starting"), "{asked:?}");
    let (status, up) = (stack.json(&["status"]).await?, stack.json(&["up", "--detach"]).await?);
    assert_eq!((&up["pid"], &up["started"]), (&status["pid"], &false.into()));
    assert_eq!(stack.relay(&["up", "--json"]).await?.exits(1)?.json()?["reason"], "home_in_use");

    assert_eq!(stack.json(&["down"]).await?["stopped"], true);
    stack.relay(&["status"]).await?.exits(1)?;
    assert_eq!(stack.json(&["down"]).await?["stopped"], false);
    assert_eq!(stack.relay(&["wait", "one"]).await?.ok()?.stdout, "re: hello");
    Ok(())
}

#[tokio::test]
async fn nothing_is_started_for_a_named_coordinator_or_on_a_wrong_setting() -> Result<()> {
    let Bound { mut stack, .. } = Bound::prepare(&[]).await?;
    let address = stack.address(7440).to_string();
    stack.env("RELAY_LISTEN", address);
    let mut named = stack.command(&["bindings", "--json"]);
    named.env("RELAY_URL", stack.url(Service::All)).env("RELAY_TOKEN", "any");
    assert_eq!(Run::of(&mut named).await?.exits(1)?.json()?["reason"], "coordinator_unreachable");

    let mut wrong = stack.command(&["bindings", "--json"]);
    let failure = Run::of(wrong.env("RELAY_GRACE_PERIOD", "soon")).await?.exits(1)?.json()?;
    assert!(text(&failure["detail"])?.contains("RELAY_GRACE_PERIOD"), "{failure}");
    stack.relay(&["status"]).await?.exits(1)?;
    Ok(())
}

#[tokio::test]
async fn sigterm_lets_the_coordinator_record_an_attempt_in_flight() -> Result<()> {
    let mut rig = Bound::start().await?;
    rig.host.set(|switches| switches.stall_after_send = true);
    for id in ["one", "two"] {
        rig.begin(id).await?;
    }
    wait_until("the send", async || rig.host.sent() == ["one"]).await?;
    begin_to_stop(&mut rig.stack, Service::All).await?;
    rig.host.set(|switches| switches.stall_after_send = false);
    assert!(rig.stack.process(Service::All)?.ended().await?.success());
    assert_eq!(rig.host.sent(), ["one"]);

    // With the carrier away, only the store can know the outcome.
    rig.stack.carrier("test")?.stop().await?;
    rig.stack.restart(Service::All).await?;
    assert_eq!(rig.stack.json(&["show", "one"]).await?["delivery"], "acknowledged");
    rig.stack.carrier("test")?.start().await?;
    rig.reaches("two", "state", "completed").await?;
    assert_eq!(rig.host.sent(), ["one", "two"]);
    Ok(())
}

#[tokio::test]
async fn sigterm_lets_a_carrier_record_an_attempt_in_flight() -> Result<()> {
    let codex = Codex::start().await?;
    let tap = Tap::start(&codex.server.url).await?;
    for services in [&[Service::All][..], &[Service::Native, Service::Coordinator]] {
        let (mut stack, stopped) = (codex.stack()?, services[0]);
        stack.env("RELAY_CODEX_URL", &tap.url);
        for &service in services {
            stack.start(service).await?;
        }
        stack.bind("a", &format!("codex:{}", codex.client.thread().await?)).await?;
        let (id, gate) = (format!("{stopped:?}"), tap.hold_call("turn/start"));
        stack.client().await?.start(request("a", &id)).await?;
        gate.reached().await?;

        stack.process(stopped)?.signal(Signal::TERM)?;
        // Nothing marks the moment at which a careless service would have gone.
        tokio::time::sleep(Duration::from_millis(500)).await;
        stack.process(stopped)?.check_alive()?;
        gate.open();
        assert!(stack.process(stopped)?.ended().await?.success());

        stack.restart(stopped).await?;
        let done = stack.reaches(&id, "state", "completed").await?;
        assert_eq!(done["transport_evidence"]["attempts"][0]["outcome"], "acknowledged");
        assert_eq!(codex.model.sends(&id), 1);
    }
    Ok(())
}

#[tokio::test]
async fn a_carrier_may_start_late_restart_and_move() -> Result<()> {
    let mut rig = Bound::start().await?;
    rig.host.reply_manually();
    rig.stack.carrier("test")?.stop().await?;
    rig.stack.restart(Service::All).await?;
    rig.begin("one").await?;
    let waiting = rig.reaches("one", "reason", "carrier_unavailable").await?;
    assert_eq!([&waiting["state"], &waiting["delivery"]], ["queued", "pending"]);
    rig.stack.carrier("test")?.start().await?;
    rig.reaches("one", "state", "awaiting").await?;

    rig.stack.carrier("test")?.stop().await?;
    rig.host.finish(&rig.target, "while it was away");
    rig.stack.carrier("test")?.start().await?;
    rig.reaches("one", "remote_assistant_text", "while it was away").await?;

    // The outcome of this attempt is only in the journal, which moves with the carrier.
    rig.host.set(|switches| switches.stall_after_send = true);
    rig.begin("two").await?;
    wait_until("the send", async || rig.host.sent().len() == 2).await?;
    rig.stack.kill(Service::All)?;
    rig.host.set(|switches| switches.stall_after_send = false);
    let elsewhere = rig.stack.address(7460);
    let carrier = rig.stack.carrier("test")?;
    carrier.stop().await?;
    carrier.move_to(elsewhere);
    carrier.start().await?;
    rig.stack.up().await?;
    rig.host.finish(&rig.target, "from the new address");
    let moved = rig.reaches("two", "remote_assistant_text", "from the new address").await?;
    assert_eq!(moved["transport_evidence"]["attempts"][0]["outcome"], "acknowledged");
    assert_eq!(rig.host.sent(), ["one", "two"]);
    Ok(())
}

#[tokio::test]
async fn a_pause_of_the_whole_machine_does_not_use_up_the_grace_period() -> Result<()> {
    const GRACE: Duration = Duration::from_secs(6);
    let mut rig = Bound::start_with_env(&[("RELAY_GRACE_PERIOD", "6s")]).await?;
    rig.host.set(|switches| switches.lose_message = true);
    rig.begin("x").await?;
    rig.reaches("x", "delivery", "acknowledged").await?;
    rig.stack.process(Service::All)?.signal(Signal::STOP)?;
    tokio::time::sleep(GRACE + Duration::from_secs(1)).await;
    rig.stack.process(Service::All)?.signal(Signal::CONT)?;

    assert_eq!(rig.json(&["inspect", "x"]).await?["state"], "sending");
    rig.arrive_late();
    rig.host.finish(&rig.target, "late");
    assert_eq!(rig.json(&["wait", "x"]).await?["remote_assistant_text"], "late");
    Ok(())
}
