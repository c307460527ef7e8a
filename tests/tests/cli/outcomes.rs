//! Every exit code but 0, and what is said with it.

use anyhow::{Context, Result};
use relay_proto::carrier::{Obstacle, ObstacleCode};
use relay_tests::{Bound, Run, Service, Stack, says, wait_until};
use rustix::process::{Pid, Signal, kill_process};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};

use crate::{printed, refused};

#[tokio::test]
async fn wrong_usage_is_2_and_starts_nothing() -> Result<()> {
    let stack = Stack::new()?;
    for args in [
        &["sing"][..],
        &["ask", "a"],
        &["ask", "a", "--no-wiat"],
        &["ask", "a", "hi", "--no-wiat"],
        &["ask", "a", "hi", "--redact", "--allow-secrets"],
        &["ask", "a", "hi", "--timeout", "soon"],
        &["ask", "a", "hi", "--timeout", "1s", "--no-wait"],
        &["ask", "a", "hi", "--resend", "twice"],
        &["ask", "a", "hi", "--annotate", "bare"],
        &["bind", "a", "test:1", "--allow-send="],
        &["steer", "a", "two", "words"],
        &["verify"],
        &["verify", "receipt.json", "--all"],
        &["prune", "--older-than", "30"],
        &["lock", "recover", "a", "token"],
        &["token", "create", "no-rights"],
    ] {
        refused(&stack, args, 2, "usage").await?;
        assert_eq!(stack.relay(args).await?.exits(2)?.stdout, "");
    }
    assert!(!stack.home().exists());
    Ok(())
}

#[tokio::test]
async fn a_refusal_is_1_and_names_cause_and_remedy() -> Result<()> {
    let relay = Bound::start().await?;
    let long = "x".repeat(201);
    for (args, reason) in [
        (&["ask", "nobody", "hi"][..], "binding_not_found"),
        (&["ask", "a", ""], "request_empty"),
        (&["ask", "a", "hi", "--id", "../x"], "invalid_id"),
        (&["ask", "a", "hi", "--id", ""], "invalid_id"),
        (&["ask", "a", "hi", "--id", &long], "invalid_id"),
        (&["ask", "a", "hi", "--via", "pigeon"], "invalid_request"),
        (&["ask", "a", "hi", "--via", "browser"], "carrier_incapable"),
        (&["ask", "a", "--file", "missing"], "unreadable_file"),
        (&["wait", "x"], "exchange_not_found"),
        (&["show", "x"], "exchange_not_found"),
        (&["inspect", "x"], "exchange_not_found"),
        (&["cancel", "x"], "exchange_not_found"),
    ] {
        assert_ne!(refused(&relay, args, 1, reason).await?["remedy"], "");
    }
    assert_eq!(relay.host.submits(), 0);

    relay.host.set(|host| host.refuse_sends = Some(Obstacle::new(ObstacleCode::Denied, "no")));
    let run = relay.relay(&["ask", "a", "hi"]).await?.exits(1)?;
    assert_eq!(run.stdout, "");
    says(&run.stderr, "error: no [denied]\n  The request was not sent, and will not be.");
    Ok(())
}

#[tokio::test]
async fn a_timeout_is_3_and_says_whether_the_request_is_still_to_be_sent() -> Result<()> {
    let relay = Bound::start().await?;
    relay.host.reply_manually();
    relay.host.say(&relay.target, "someone else's turn");
    let run =
        relay.relay(&["ask", "a", "hi", "--id", "x", "--timeout", "100ms"]).await?.exits(3)?;
    for words in ["still to be sent", "relay wait x", "relay cancel x"] {
        says(&run.stderr, words);
    }
    relay.host.finish(&relay.target, "over");
    relay.reaches("x", "state", "awaiting").await?;
    let pending = refused(&relay, &["wait", "x", "--timeout", "0"], 3, "generating").await?;
    assert_eq!(pending["delivery"], "delivered");
    relay.host.finish(&relay.target, "ours");
    assert_eq!(printed(&relay, &["wait", "x", "--timeout", "10m"]).await?, "ours");
    Ok(())
}

#[tokio::test]
async fn send_by_and_cancel_end_a_queued_request_unsent() -> Result<()> {
    let relay = Bound::start().await?;
    relay.host.say(&relay.target, "someone else's turn");
    let late = refused(&relay, &["ask", "a", "hi", "--send-by", "1s"], 1, "send_by_passed").await?;
    assert_eq!(late["delivery"], "not_sent");
    relay.json(&["ask", "a", "hi", "--id", "x", "--no-wait"]).await?;
    let cancelled = printed(&relay, &["cancel", "x"]).await?;
    assert_eq!(cancelled, "Cancelled x. The request was not sent, and will not be.\n");
    refused(&relay, &["wait", "x"], 1, "cancelled").await?;
    assert_eq!(relay.host.submits(), 0);
    Ok(())
}

#[tokio::test]
async fn a_wait_behind_another_exchange_is_explained() -> Result<()> {
    let relay = Bound::start().await?;
    relay.host.reply_manually();
    relay.json(&["ask", "a", "first", "--no-wait"]).await?;
    let mut asking = relay.command(&["ask", "a", "second", "--id", "x"]).spawn()?;
    let mut told = BufReader::new(asking.stderr.take().unwrap()).lines();
    assert_eq!(told.next_line().await?.unwrap(), "queued: it waits for its place in the lane");
    Ok(())
}

#[tokio::test]
async fn ctrl_c_only_stops_the_waiting() -> Result<()> {
    let relay = Bound::start().await?;
    relay.host.reply_manually();
    let mut asking = relay.command(&["ask", "a", "hi", "--json"]).spawn()?;
    let (mut stderr, mut told) = (BufReader::new(asking.stderr.take().unwrap()), String::new());
    while !told.contains("delivered; waiting") {
        assert_ne!(stderr.read_line(&mut told).await?, 0, "{told}");
    }
    let pid = asking.id().and_then(|id| Pid::from_raw(id as i32)).context("it has ended")?;
    kill_process(pid, Signal::INT)?;
    let result = Run::wait(asking).await?.exits(3)?.json()?;
    let id = result["exchange_id"].as_str().unwrap();
    stderr.read_to_string(&mut told).await?;
    assert!(told.starts_with(&format!("exchange {id}\n")), "{told}");
    says(&told, "The request was delivered.");
    says(&told, &format!("relay cancel {id}"));

    relay.host.finish(&relay.target, "still here");
    assert_eq!(printed(&relay, &["wait", id]).await?, "still here");
    assert_eq!(relay.host.sent(), ["hi"]);
    Ok(())
}

#[tokio::test]
async fn waiting_rides_out_a_crash_of_the_coordinator() -> Result<()> {
    let mut relay = Bound::start().await?;
    relay.host.reply_manually();
    let asking = relay.command(&["ask", "a", "hi", "--id", "x"]).spawn()?;
    relay.reaches("x", "state", "awaiting").await?;
    relay.stack.kill(Service::All)?;
    relay.host.finish(&relay.target, "survived");
    relay.stack.up().await?;
    assert_eq!(Run::wait(asking).await?.ok()?.stdout, "survived");
    assert_eq!(relay.host.sent(), ["hi"]);
    Ok(())
}

#[tokio::test]
async fn uncertain_is_4_and_can_still_be_waited_out() -> Result<()> {
    let relay = Bound::losing_messages().await?;
    let doubt = refused(&relay, &["ask", "a", "hi", "--id", "x"], 4, "request_not_seen").await?;
    assert_eq!(doubt["state"], "uncertain");
    assert_ne!(doubt["missing_proof"][0].as_str().unwrap(), "");
    let run = relay.relay(&["wait", "x"]).await?.exits(4)?;
    for words in ["Missing proof: ", "relay wait x --until-final"] {
        says(&run.stderr, words);
    }

    let waiting = relay.command(&["wait", "x", "--until-final"]).spawn()?;
    relay.arrive_late();
    relay.host.finish(&relay.target, "late");
    assert_eq!(Run::wait(waiting).await?.ok()?.stdout, "late");
    assert_eq!(relay.host.sent(), ["hi"]);
    Ok(())
}

#[tokio::test]
async fn cancelling_without_the_carrier_is_pending_until_abandoned() -> Result<()> {
    let mut relay = Bound::start().await?;
    relay.host.set(|host| host.stall_before_send = true);
    relay.json(&["ask", "a", "hi", "--id", "x", "--no-wait"]).await?;
    wait_until("the submit", async || relay.host.submits() == 1).await?;
    relay.stack.kill(Service::All)?;
    relay.host.set(|host| (host.stall_before_send, host.lose_message) = (false, true));
    relay.stack.carrier("test")?.stop().await?;
    relay.stack.up().await?;

    says(&refused(&relay, &["cancel", "x"], 3, "cancel_pending").await?["remedy"], "--abandon");
    let abandoned = printed(&relay, &["cancel", "x", "--abandon"]).await?;
    assert_eq!(abandoned, "Cancelled x. The request may have arrived.\n");
    Ok(())
}

#[tokio::test]
async fn interleaved_is_5_and_shows_the_answer_that_was_seen() -> Result<()> {
    let relay = Bound::start().await?;
    relay.host.reply_manually();
    let asking = relay.command(&["ask", "a", "hi", "--id", "x"]).spawn()?;
    relay.reaches("x", "state", "awaiting").await?;
    relay.host.say(&relay.target, "a stranger's aside");
    relay.host.finish(&relay.target, "to both of you");
    assert_eq!(Run::wait(asking).await?.exits(5)?.stdout, "to both of you");
    let result = refused(&relay, &["wait", "x"], 5, "interleaved").await?;
    assert_eq!(result["remote_assistant_text"], "to both of you");
    Ok(())
}

#[tokio::test]
async fn an_agent_cannot_ask_or_steer_its_own_thread() -> Result<()> {
    let mut relay = Bound::start_with("codex", |_, _| {}).await?;
    relay.bind("other", &relay.host.conversation()).await?;
    let thread = relay.target.trim_start_matches("codex:").to_uppercase();
    relay.stack.env("CODEX_THREAD_ID", thread);
    refused(&relay, &["ask", "a", "me"], 1, "own_thread").await?;
    refused(&relay, &["steer", "a", "me", "--key", "k"], 1, "own_thread").await?;
    refused(&relay, &["checkpoints", "start", "a"], 1, "own_thread").await?;
    refused(&relay, &["checkpoints", "correct", "a", "me", "--key", "k"], 1, "own_thread").await?;
    relay.json(&["ask", "other", "you"]).await?;
    assert_eq!(relay.host.sent(), ["you"]);
    Ok(())
}
