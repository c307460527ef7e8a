//! `kill -9` of the coordinator, and what recovery relies on.

use anyhow::Result;
use relay_proto::{
    carrier::{DescribeRequest, ObserveRequest, observe_request::Window},
    v1::ExchangeState::*,
};
use relay_tests::{test_host::Switches, wait_until};

use crate::rig::Rig;

#[tokio::test]
async fn a_crash_at_any_step_sends_once_and_completes() -> Result<()> {
    let mut rig = Rig::start().await?;
    let stalls: [fn(&mut Switches) -> &mut bool; 2] =
        [|host| &mut host.stall_before_send, |host| &mut host.stall_after_send];
    for (id, stall) in ["before", "after"].into_iter().zip(stalls) {
        let submits = rig.host.submits();
        rig.host.set(|host| *stall(host) = true);
        rig.begin(id, id).await?;
        wait_until("the submit", async || rig.host.submits() > submits).await?;
        rig.crash().await?;
        rig.host.set(|host| *stall(host) = false);
        assert_eq!(rig.reply(id).await?, format!("re: {id}"));
    }

    rig.host.reply_with(|text| (text == "queued").then(|| "second".into()));
    rig.begin("awaiting", "awaiting").await?;
    rig.begin("queued", "queued").await?;
    rig.reaches("awaiting", Awaiting).await?;
    rig.crash().await?;
    rig.host.finish(&rig.target, "first");
    assert_eq!([rig.reply("awaiting").await?, rig.reply("queued").await?], ["first", "second"]);
    assert_eq!(rig.host.sent(), ["before", "after", "awaiting", "queued"]);
    Ok(())
}

/// Otherwise a copy made at any time while the carrier was idle would pass for the journal itself.
#[tokio::test]
async fn every_position_that_an_attempt_can_cite_is_a_new_one() -> Result<()> {
    let mut rig = Rig::start().await?;
    let mut carrier = rig.stack.carrier("test")?.client()?;
    let mut positions = Vec::new();
    for advance in [false, true] {
        positions.push(carrier.describe(DescribeRequest { advance }).await?.into_inner().journal);
    }
    let (target, window) = (rig.target.clone(), Some(Window::LastTurns(1)));
    let mut read = ObserveRequest { target, window, hold: true, ..Default::default() };
    for _ in ["at once", "after waiting"] {
        let answer = carrier.observe(read.clone()).await?.into_inner();
        read.cursor = answer.observation.unwrap().cursor;
        positions.push(answer.journal);
        rig.host.say(&rig.target, "hi");
    }
    let sequences: Vec<_> = positions.into_iter().map(|it| it.unwrap().sequence).collect();
    assert!(sequences.is_sorted_by(|earlier, later| earlier < later), "{sequences:?}");
    Ok(())
}
