//! How turns, and their ends, are reported.

use relay_proto::carrier::{Activity, ToolUse, Witness};
use relay_tests::{
    codex::{Codex, Listen, Server, Tap},
    gate::Gate,
    model::Reply,
};
use serde_json::json;

use super::*;

#[tokio::test]
async fn each_way_of_failing_is_named() -> Result<()> {
    use {ObstacleCode::*, TurnEnd::*};
    let codex = Codex::start().await?;
    let probe = Probe::new(&codex.server.url, &codex.client.thread().await?)?;
    for (reply, end, failure) in [
        (Reply::new().stream("half").cut(), Failed, Some(HostError)),
        (Reply::new().answer("whole, yet not confirmed").cut(), Failed, Some(HostError)),
        (Reply::http_error(500), Failed, Some(HostError)),
        (Reply::http_error(401), Failed, Some(LoginRequired)),
        (Reply::http_error(403), Failed, Some(LoginRequired)),
        (Reply::http_error(429), Failed, Some(RateLimited)),
        (Reply::new().fail("insufficient_quota"), Failed, Some(RateLimited)),
        (Reply::new().fail("cyber_policy"), Failed, Some(SafetyRefusal)),
        (Reply::new().incomplete("content_filter"), Failed, Some(SafetyRefusal)),
        (Reply::new().answer("par").incomplete("max_output_tokens"), Truncated, None),
        (Reply::new().commentary("and nothing else"), Completed, None),
        (Reply::new().fail("context_length_exceeded"), Failed, Some(LengthLimit)),
    ] {
        codex.model.next(reply.clone());
        let turn = probe.exchange("Go.").await?;
        assert_eq!(
            (turn.end(), turn.failure.as_ref().map(|f| f.code()), turn.witness(), turn.tools()),
            (end, failure, Witness::Host, ToolUse::None),
            "{reply:?}"
        );
    }
    Ok(())
}

#[tokio::test]
async fn a_tool_that_leaves_no_item_still_counts() -> Result<()> {
    let codex = Codex::start().await?;
    let probe = Probe::new(&codex.server.url, &codex.client.thread().await?)?;
    codex.model.next(Reply::new().tool("get_goal", json!({})));
    codex.model.next(Reply::new().cut());
    let turn = probe.exchange("Go.").await?;
    assert_eq!((turn.end(), turn.tools()), (TurnEnd::Failed, ToolUse::Some));
    Ok(())
}

#[tokio::test]
async fn a_crash_is_told_from_a_live_turn_only_by_holding_the_lock() -> Result<()> {
    let mut codex = Codex::start().await?;
    let thread = codex.client.thread().await?;
    let other = Server::start(&codex.home, Listen::Unix, &[]).await?;
    let probe = Probe::new(&other.url, &thread)?;
    let gate = Gate::new();
    codex.model.next(Reply::new().wait(&gate));
    codex.client.say(&thread, "Doomed.").await?;
    gate.reached().await?;

    let live = probe.hold().await;
    assert_eq!(obstacle(&live), Some(ObstacleCode::OwnedElsewhere));
    assert_eq!(live.identity, probe.target);
    assert_eq!((live.activity(), live.cursor.as_str()), (Activity::Unspecified, ""));
    assert_eq!(
        (texts(&live.turns[0]), live.turns[0].end()),
        (vec!["Doomed."], TurnEnd::Unspecified)
    );

    codex.server.kill().await?;
    assert_eq!(probe.peek().await.turns[0].end(), TurnEnd::Unspecified);
    let held = probe.hold().await;
    let turn = &held.turns[0];
    assert_eq!(held.activity(), Activity::Idle);
    assert_eq!((turn.end(), turn.witness()), (TurnEnd::Crashed, Witness::Lock));
    assert_eq!(turn.tools(), ToolUse::None);

    // Codex calls the crashed turn `inProgress` again while a later one runs.
    let gate = Gate::new();
    codex.model.next(Reply::new().wait(&gate));
    let boundary = probe.send("Next.").await?;
    gate.reached().await?;
    let seen = probe.until(&boundary, |seen| seen.turns.len() == 2).await?;
    let ends: Vec<_> = seen.turns.iter().map(Turn::end).collect();
    assert_eq!(ends, [TurnEnd::Crashed, TurnEnd::Unspecified]);
    Ok(())
}

#[tokio::test]
async fn text_being_streamed_wakes_nobody_and_is_not_a_message() -> Result<()> {
    let codex = Codex::start().await?;
    let probe = Probe::new(&codex.server.url, &codex.client.thread().await?)?;
    let (start, end) = (Gate::new(), Gate::new());
    codex.model.next(Reply::new().wait(&start).stream("a").stream("b").wait(&end).answer("c"));
    let boundary = probe.send("Go.").await?;
    start.reached().await?;
    codex.client.event("item/completed", |e| e["item"]["content"][0]["text"] == "Go.").await?;
    // The first read's answer comes after every event so far, so the second's cursor covers them.
    probe.hold().await;
    let before = probe.hold().await;
    start.open();
    codex.client.event("item/agentMessage/delta", |event| event["delta"] == "b").await?;
    assert_eq!(probe.hold().await, before);
    assert_eq!(before.activity(), Activity::Generating);

    end.open();
    assert_eq!(texts(&probe.finish(&boundary).await?), ["Go.", "abc"]);
    Ok(())
}

#[tokio::test]
async fn a_read_goes_back_to_its_boundary_and_no_further() -> Result<()> {
    let codex = Codex::start().await?;
    let thread = codex.client.thread().await?;
    let tap = Tap::start(&codex.server.url).await?;
    let probe = Probe::new(&tap.url, &thread)?;
    let first = probe.boundary().await;
    for number in 0..12 {
        codex.client.turn(&thread, &format!("Turn {number}.")).await?;
    }
    let all = probe.observe(after(&first), false, "").await;
    assert!(all.boundary_seen && all.turns[0].holds_boundary && all.turns[0].messages.is_empty());
    assert_eq!((all.turns.len(), texts(&all.turns[12])[0]), (13, "Turn 11."));

    let gone = probe.boundary().await;
    let last = codex.client.last_turn(&thread).await?;
    codex.client.call("thread/revert", json!({"threadId": thread, "beforeTurnId": last})).await?;
    let pages = tap.count("thread/turns/list");
    let seen = probe.observe(after(&gone), false, "").await;
    assert!(!seen.boundary_seen && seen.turns.is_empty());
    assert_eq!(tap.count("thread/turns/list") - pages, 2, "reaching the start takes three pages");
    Ok(())
}

#[tokio::test]
async fn a_compaction_is_a_turn_with_no_message_and_moves_no_boundary() -> Result<()> {
    let codex = Codex::start().await?;
    let thread = codex.client.thread().await?;
    let probe = Probe::new(&codex.server.url, &thread)?;
    let boundary = probe.boundary().await;
    let gate = Gate::new();
    codex.model.next(Reply::new().wait(&gate).answer("A summary."));
    codex.client.call("thread/compact/start", json!({"threadId": thread})).await?;
    gate.reached().await?;
    let turn_id = codex.client.last_turn(&thread).await?;
    let steered = probe.submit("Turn left.", Placement::Steer { turn_id }).await;
    assert_eq!(refusal(&steered), Some(ObstacleCode::SteerRefused), "{steered:?}");

    gate.open();
    assert!(probe.finish(&boundary).await?.messages.is_empty());
    assert_eq!(probe.boundary().await, boundary);
    assert_eq!(probe.send("Go.").await?, boundary);
    Ok(())
}

#[tokio::test]
async fn a_legacy_thread_works_though_its_item_ids_differ_from_its_events() -> Result<()> {
    let codex = Codex::start().await?;
    let thread = codex.client.thread_with(json!({"historyMode": "legacy"})).await?;
    let probe = Probe::new(&codex.server.url, &thread)?;
    let gate = Gate::new();
    codex.model.next(Reply::new().wait(&gate).answer("Done."));
    let boundary = probe.send("Go.").await?;
    let spoken = |seen: &Observation| seen.turns.get(1).is_some_and(|t| !t.messages.is_empty());
    let running = probe.until(&boundary, spoken).await?;
    gate.open();
    let turn = probe.finish(&boundary).await?;
    assert_eq!(texts(&turn), ["Go.", "Done."]);
    assert_eq!(turn.messages[0], running.turns[1].messages[0]);
    assert!(running.boundary_seen && turn.messages[0].client_id.len() == 32);
    assert!(!probe.hold().await.cursor.is_empty());
    Ok(())
}

#[tokio::test]
async fn a_message_from_another_thread_counts_as_someones_message() -> Result<()> {
    let codex = Codex::start().await?;
    let thread = codex.client.thread().await?;
    let probe = Probe::new(&codex.server.url, &thread)?;
    let boundary = probe.boundary().await;
    let output =
        json!({"namespace": "codex_app", "name": "send_message_to_thread", "output": "Hi."});
    let params = json!({"threadId": thread, "input": [], "toolOutput": output});
    codex.client.call("turn/start", params).await?;
    let first = &probe.finish(&boundary).await?.messages[0];
    assert_eq!((first.role(), first.text.as_str()), (relay_proto::carrier::Role::User, "Hi."));
    Ok(())
}

#[tokio::test]
async fn an_ephemeral_thread_is_refused_since_nothing_could_be_proved() -> Result<()> {
    let codex = Codex::start().await?;
    let thread = codex.client.thread_with(json!({"ephemeral": true})).await?;
    let probe = Probe::new(&codex.server.url, &thread)?;
    assert_eq!(obstacle(&probe.peek().await), Some(ObstacleCode::Incapable));
    Ok(())
}
