//! The fate of a send or a steer.

use relay_proto::carrier::Generation;
use relay_tests::{
    codex::{Codex, Listen, Tap},
    gate::Gate,
    model::Reply,
};
use serde_json::json;

use super::*;

#[tokio::test]
async fn a_thread_with_no_turn_takes_a_first_message() -> Result<()> {
    let codex = Codex::start().await?;
    let probe = Probe::new(&codex.server.url, &codex.client.empty_thread(json!({})).await?)?;
    let empty = probe.observe(after(&None), false, "").await;
    assert!(empty.boundary_seen && empty.turns.is_empty() && empty.obstacle.is_none());
    assert_eq!(texts(&probe.exchange("First.").await?), ["First.", "You said: First."]);
    Ok(())
}

#[tokio::test]
async fn codexs_own_refusals_prove_that_it_took_nothing() -> Result<()> {
    let codex = Codex::start().await?;
    let thread = codex.client.thread().await?;
    let tap = Tap::start(&codex.server.url).await?;
    let probe = Probe::new(&tap.url, &thread)?;
    let end = Placement::After(probe.boundary().await);
    let too_long = probe.submit(&"x".repeat((1 << 20) + 1), end.clone()).await;
    assert_eq!(refusal(&too_long), Some(ObstacleCode::UnsupportedText));

    let gate = tap.hold_call("turn/start");
    let archive = async {
        gate.reached().await?;
        codex.client.call("thread/archive", json!({"threadId": thread})).await?;
        gate.open();
        anyhow::Ok(())
    };
    let (unloaded, archived) = tokio::join!(probe.submit("Go.", end.clone()), archive);
    archived?;
    assert_eq!(refusal(&unloaded), Some(ObstacleCode::Unavailable));
    assert_eq!(refusal(&probe.submit("Go.", end).await), Some(ObstacleCode::TargetArchived));
    assert_eq!(codex.model.requests().len(), 1);
    Ok(())
}

#[tokio::test]
async fn whatever_happens_between_the_read_and_the_send_is_noticed() -> Result<()> {
    let codex = Codex::start().await?;
    let (owner, thread) = (&codex.client, codex.client.thread().await?);
    let tap = Tap::start(&codex.server.url).await?;
    let probe = Probe::new(&tap.url, &thread)?;
    // The first read of a thread does not wait for the subscription, so that gap is tried too.
    for (subscribed, revert) in [(false, false), (false, true), (true, false), (true, true)] {
        let turn = owner.turn(&thread, "More.").await?;
        let end = Placement::After(probe.boundary().await);
        let change = async || match revert {
            true => {
                let params = json!({"threadId": thread, "beforeTurnId": turn});
                owner.call("thread/revert", params).await.map(drop)
            }
            false => owner.turn(&thread, "Mine.").await.map(drop),
        };
        if subscribed {
            change().await?;
        } else {
            probe.host.release(&probe.target).await;
            let gate = tap.hold_call("thread/resume");
            let meddle = async {
                gate.reached().await?;
                change().await.map(|()| gate.open())
            };
            tokio::join!(probe.hold(), meddle).1?;
        }
        let fate = probe.submit("Go.", end).await;
        let refused =
            matches!(refusal(&fate), Some(ObstacleCode::BoundaryMoved | ObstacleCode::Busy));
        assert!(refused, "{subscribed} {revert}: {fate:?}");
    }
    assert_eq!(tap.count("turn/start"), 0);
    Ok(())
}

#[tokio::test]
async fn the_history_is_read_before_every_send_though_no_event_came() -> Result<()> {
    let codex = Codex::start().await?;
    let thread = codex.client.thread().await?;
    let tap = Tap::start(&codex.server.url).await?;
    let probe = Probe::new(&tap.url, &thread)?;
    probe.hold().await;
    let end = Placement::After(probe.boundary().await);
    tap.rewrite_turns(|turn| turn["items"][1]["id"] = "changed".into());
    assert_eq!(refusal(&probe.submit("Go.", end).await), Some(ObstacleCode::BoundaryMoved));
    Ok(())
}

#[tokio::test]
async fn a_send_that_gets_no_answer_is_unknown_and_not_repeated() -> Result<()> {
    let codex = Codex::start().await?;
    let tap = Tap::start(&codex.server.url).await?;
    let probe = Probe::new(&tap.url, &codex.client.thread().await?)?;
    let end = Placement::After(probe.boundary().await);
    let gate = tap.hold_call("turn/start");
    let cut = async { gate.reached().await.map(|()| tap.cut()) };
    let (fate, cut) = tokio::join!(probe.submit("Go.", end), cut);
    cut?;
    assert_eq!((fate.outcome(), tap.count("turn/start")), (Outcome::Unknown, 1));
    Ok(())
}

#[tokio::test]
async fn a_steer_says_what_it_did_to_the_reply() -> Result<()> {
    use Generation::*;
    for (config, expected, before_steer) in [
        ("features.instant_interrupt=true", Restarted, vec!["Go.", "Looking."]),
        ("features.instant_interrupt=false", Continued, vec!["Go.", "Looking.", "Nearly there."]),
    ] {
        let codex = Codex::start_with(Listen::Unix, &[config]).await?;
        let thread = codex.client.thread().await?;
        let gate = Gate::new();
        let reply = Reply::new().commentary("Looking.").stream("Nearly").wait(&gate);
        codex.model.next(reply.commentary(" there."));
        let probe = Probe::new(&codex.server.url, &thread)?;
        let boundary = probe.peek().await.turns[0].messages.last().map(|last| last.id.clone());
        let turn_id = codex.client.say(&thread, "Go.").await?;
        codex.client.event("item/agentMessage/delta", |event| event["delta"] == "Nearly").await?;

        let other = Placement::Steer { turn_id: "another turn".into() };
        assert_eq!(refusal(&probe.submit("No.", other).await), Some(ObstacleCode::NotGenerating));
        let fate = probe.submit("Left.", Placement::Steer { turn_id }).await;
        assert_eq!(fate.outcome(), Outcome::Acknowledged);
        if expected == Continued {
            gate.open();
        }
        let turn = probe.finish(&boundary).await?;
        assert_eq!(texts(&turn), [&before_steer[..], &["Left.", "You said: Left."]].concat());
        assert_eq!(turn.messages[before_steer.len()].generation(), expected);
    }
    Ok(())
}
