//! Exchanges in which nothing goes wrong.

use std::{fs, os::unix::fs::PermissionsExt, path::Path, time::Duration};

use anyhow::Result;
use relay_tests::{
    gate::Gate,
    model::{Model, Reply},
};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::rig::*;

fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

#[tokio::test]
async fn the_reply_comes_with_a_receipt_that_names_any_changed_file() -> Result<()> {
    let rig = Rig::start().await?;
    let thread = rig.thread().await?;
    rig.model.on("Ping?", Reply::new().commentary("Let me see.").answer("Pong.\n"));
    let ask = ["ask", &thread, "Ping?", "--id", "a"];
    assert_eq!(rig.stack.relay(&ask).await?.ok()?.stdout, "Pong.\n");

    let result = rig.stack.json(&ask).await?;
    let turn = rig.owner().last_turn(&thread).await?;
    assert_eq!((standing(&result), reply(&result)), (COMPLETED, "Pong.\n"));
    assert_eq!(result["target_identity"], format!("codex:{thread}"));
    assert_eq!(result["target_mode_evidence"]["mode"], "agent");
    assert_eq!(result["request_sha256"], sha256("Ping?"));
    assert_eq!(result["remote_assistant_sha256"], sha256("Pong.\n"));
    assert_eq!(result["receipt_sha256"], sha256(fs::read(text(&result["receipt_path"]))?));
    for field in ["remote_user_turn_id", "remote_assistant_turn_id"] {
        assert!(text(&result[field]).starts_with(&turn), "{result:#}");
    }
    assert_eq!(result["transport_evidence"]["match_grade"], "client_id");
    assert_eq!(result["cleanup_evidence"][0]["released"], true);
    assert_eq!(result["missing_proof"], json!([]));
    assert_eq!((attempts(&result).len(), rig.model.sends("Ping?")), (1, 1));

    let verify = ["verify", text(&result["receipt_path"])];
    for field in ["request_path", "response_path", "receipt_path"] {
        rig.stack.relay(&verify).await?.ok()?;
        let file = Path::new(text(&result[field]));
        let original = fs::read(file)?;
        fs::set_permissions(file, PermissionsExt::from_mode(0o600))?;
        fs::write(file, [&original[..], b" "].concat())?;
        let complaint = rig.stack.relay(&verify).await?.exits(1)?.stderr;
        assert!(complaint.contains(text(&result[field])), "{complaint}");
        fs::write(file, original)?;
    }
    Ok(())
}

#[tokio::test]
async fn awkward_bytes_reach_the_model_unchanged() -> Result<()> {
    let rig = Rig::start().await?;
    let thread = rig.thread().await?;
    let awkward = " \t edges\r\nCRLF\rCR \0NUL \u{1b}[0m 👩‍👩‍👧 \u{2028}\u{feff} \n\n";
    for request in [awkward, "/compact", "!echo hi", &"é👍x\n".repeat(250_000)] {
        fs::write(rig.stack.dir().join("request"), request)?;
        rig.model.next(Reply::new().answer(awkward));
        let result = rig.stack.json(&["ask", &thread, "--file", "request", "--exact"]).await?;
        assert_eq!((rig.model.sends(request), reply(&result)), (1, awkward), "{request:.40?}");
        assert_eq!(result["request_sha256"], sha256(request));
    }
    Ok(())
}

#[tokio::test]
async fn one_id_from_eight_clients_is_sent_once() -> Result<()> {
    let rig = Rig::start().await?;
    let thread = rig.thread().await?;
    let result = rig.eight_at_once(&["ask", &thread, "Once.", "--id", "a"]).await?;
    assert_eq!(reply(&result), Model::echo("Once."));

    let other = rig.exits(1, &["ask", &thread, "Once. ", "--id", "a"]).await?;
    assert_eq!(other["reason"], "id_conflict");
    assert_eq!(rig.owner().history(&thread).await?, [["Hello."], ["Once."]]);
    assert_eq!(rig.model.sends("Once."), 1);
    Ok(())
}

#[tokio::test]
async fn one_thread_runs_in_order_while_another_runs_beside_it() -> Result<()> {
    let rig = Rig::start().await?;
    let (thread, other) = (rig.thread().await?, rig.thread().await?);
    let gate = rig.stall("Same.");
    rig.model.on("Same.", Reply::new().answer("Second."));
    rig.model.on("Same.", Reply::new().answer("Third."));
    for id in ["c", "a", "b"] {
        rig.begin(&thread, id, "Same.").await?;
    }
    gate.reached().await?;
    assert_eq!(standing(&rig.stack.json(&["ask", &other, "Meanwhile."]).await?), COMPLETED);
    assert_eq!(rig.model.sends("Same."), 1);

    gate.open();
    for (id, expected) in [("c", "Done."), ("a", "Second."), ("b", "Third.")] {
        assert_eq!(reply(&rig.settled(id).await?), expected);
    }
    assert_eq!(rig.owner().history(&thread).await?[1..], [["Same."]; 3]);
    Ok(())
}

#[tokio::test]
async fn a_thread_with_no_turn_yet_can_be_asked() -> Result<()> {
    let rig = Rig::start().await?;
    let thread = bind(&rig.stack, rig.owner().empty_thread(json!({})).await?).await?;
    let result = rig.stack.json(&["ask", &thread, "First.", "--after", ""]).await?;
    assert_eq!(reply(&result), Model::echo("First."));
    Ok(())
}

#[tokio::test]
async fn a_long_reply_causes_no_polling() -> Result<()> {
    let rig = Rig::start().await?;
    let thread = rig.thread().await?;
    let (start, end) = (Gate::new(), Gate::new());
    let word = |reply: Reply, _| reply.stream(" word").sleep(Duration::from_millis(100));
    let words = (0..30).fold(Reply::new().stream("A").wait(&start), word);
    rig.model.on("Go on.", words.wait(&end).answer("."));
    rig.begin(&thread, "a", "Go on.").await?;
    rig.owner().event("item/agentMessage/delta", |event| event["delta"] == "A").await?;
    // The first read's answer comes after every event so far, so the second's cursor covers them.
    rig.stack.json(&["inspect", "a"]).await?;
    let waiting = &rig.stack.json(&["inspect", "a"]).await?["waiting"];
    assert!(text(&waiting["next_check_reason"]).contains("pushed"), "{waiting}");

    let before = rig.tap.calls();
    start.open();
    rig.exits(3, &["wait", "a", "--timeout", "500ms"]).await?;
    end.reached().await?;
    assert_eq!(rig.tap.calls(), before);
    end.open();
    assert_eq!(reply(&rig.settled("a").await?), format!("A{}.", " word".repeat(30)));
    Ok(())
}

#[tokio::test]
async fn adopting_finds_anothers_message_and_its_reply_without_sending() -> Result<()> {
    let rig = Rig::start().await?;
    let thread = rig.thread().await?;
    rig.owner().turn(&thread, "Earlier.").await?;
    let (gate, _) = rig.occupy(&thread, "Running.").await?;

    let earlier = rig.stack.json(&["adopt", &thread, "Earlier."]).await?;
    assert_eq!((standing(&earlier), reply(&earlier)), (COMPLETED, "You said: Earlier."));
    assert_eq!(earlier["transport_evidence"]["match_grade"], "exact_text");
    assert_eq!(attempts(&earlier)[0]["adopted"], true);

    rig.stack.json(&["adopt", &thread, "Running.", "--id", "a", "--no-wait"]).await?;
    rig.stack.reaches("a", "state", "awaiting").await?;
    gate.open();
    assert_eq!(reply(&rig.settled("a").await?), "Done.");
    assert_eq!((rig.tap.count("turn/start"), rig.tap.count("thread/resume")), (0, 0));
    Ok(())
}

#[tokio::test]
async fn adopting_what_was_never_sent_is_uncertain_and_sends_nothing() -> Result<()> {
    let rig = Rig::new(&[]).await?.impatient().up().await?;
    let thread = rig.thread().await?;
    let result = rig.exits(4, &["adopt", &thread, "Never said.", "--resend", "once"]).await?;
    assert_eq!(standing(&result), ["uncertain", "unknown", "request_not_seen"]);
    assert_eq!(rig.tap.count("turn/start"), 0);
    Ok(())
}
