//! A closed session, which is resumed for each message.

use std::{fs, os::unix::fs::PermissionsExt};

use anyhow::Result;
use relay_tests::{
    Service, files_holding,
    gate::Gate,
    model::{Model, Reply},
    says,
    screen::Screen,
};
use serde_json::{Value, json};

use crate::rig::*;

#[tokio::test]
async fn a_message_arrives_once_unchanged_and_under_its_attempts_id() -> Result<()> {
    let rig = Rig::start().await?;
    let session = rig.claude.session(&["--name", "Parser review"]).await?;
    let binding = rig.bind(&session, &[]).await?;
    let shown = json!([binding["title"], binding["folder"]]);
    assert_eq!(shown, json!(["Parser review", rig.claude.workspace()]));

    let receipt = rig.eight_send_awkward_bytes(&session).await?;
    let records = rig.claude.records(&session)?;
    let request = records.iter().find(|it| it["message"]["content"] == AWKWARD).unwrap();
    assert_eq!(text(&request["uuid"]).replace('-', ""), attempts(&receipt)[0]["attempt_id"]);
    assert_eq!(text(&receipt["transport_evidence"]["frame"]), "");

    answered(&rig.ask(&session, "same").await?, "You said: same");
    let again = rig.stack.json(&["ask", &session, "same"]).await?;
    assert_eq!((reply(&again), rig.copies(&session, "same")?), ("You said: same", [2, 2]));
    let client = rig.stack.client().await?;
    let command = client.ask(&session, "command", "/clear").await?;
    assert_eq!(command.remote_assistant_text(), "You said: /clear");
    let large = "😀".repeat(1 << 19);
    client.ask(&session, "large", &large).await?;
    assert_eq!(rig.copies(&session, &large)?, [1, 1]);
    assert!(files_holding(&rig.stack.home().join("servers"), "😀😀")?.is_empty());

    let pack = ["pack", "create", "--thread", &session, "--range", "6:0-14", "-o", "pack"];
    rig.stack.json(&pack).await?;
    says(&fs::read_to_string(rig.stack.dir().join("pack"))?, "You said: same");
    // The importer reads the same file by itself.
    let file = rig.claude.transcript(&session)?.display().to_string();
    rig.stack.json(&["pack", "check", "pack", "--thread", &session]).await?;
    says(
        &rig.stack
            .relay(&["pack", "import", &file, "--conversation", &session])
            .await?
            .ok()?
            .stdout,
        "You said: /clear",
    );
    Ok(())
}

#[tokio::test]
async fn what_cannot_be_resumed_is_refused_with_its_cause() -> Result<()> {
    let mut rig = Rig::start().await?;
    let missing = format!("claude:{}", uuid::Uuid::new_v4());
    assert_eq!(rig.exits(1, &["bind", "a", &missing]).await?["reason"], "target_not_found");
    assert_eq!(rig.exits(1, &["bind", "a", "claude:latest"]).await?["reason"], "invalid_target");
    let doctor = rig.stack.relay(&["doctor"]).await?.stdout;
    says(&doctor, "Claude Code 2.1.358 is started from");

    let session = rig.closed(&[]).await?;
    assert_eq!(rig.stack.json(&["bindings"]).await?["bindings"][0]["title"], "Hello.");
    let (folder, moved) = (rig.claude.workspace(), rig.claude.home().join("moved"));
    fs::rename(&folder, &moved)?;
    let gone = rig.ask(&session, "folder").await?;
    assert_eq!(standing(&gone), ["failed", "not_sent", "load_failed"]);
    says(&gone["detail"], "is gone");
    fs::rename(&moved, &folder)?;

    let program = rig.stack.dir().join("claude");
    rig.stack.env("RELAY_CLAUDE_PROGRAM", &program).restart(Service::All).await?;
    for (version, reason, words) in [
        ("2.1.358", "load_failed", "No conversation found"),
        ("2.1.9", "unsupported_version", "too old"),
    ] {
        let script = format!(
            "#!/bin/sh\n[ $1 = --version ] && exec echo {version}\necho No conversation found >&2; exit 1"
        );
        fs::write(&program, script)?;
        fs::set_permissions(&program, fs::Permissions::from_mode(0o700))?;
        let result = rig.ask(&session, version).await?;
        assert_eq!(standing(&result), ["failed", "not_sent", reason]);
        says(&result["detail"], words);
    }
    says(&rig.stack.relay(&["doctor"]).await?.exits(1)?.stdout, "2.1.9 is too old");
    assert_eq!(rig.claude.prompts(&session)?, ["Hello."]);
    Ok(())
}

#[tokio::test]
async fn a_steer_joins_the_run_or_is_said_to_have_begun_a_turn() -> Result<()> {
    let rig = Rig::start().await?;
    let session = rig.closed(&[]).await?;
    steers(&rig, &session).await
}

/// The same on both ways in.
pub async fn steers(rig: &Rig, session: &str) -> Result<()> {
    let steer = async |id: &str, gate: Gate, words: &str| -> Result<Value> {
        rig.run_to(&gate, session, id).await?;
        rig.stack.json(&["steer", session, words, "--key", id, "--no-wait"]).await?;
        rig.queued(session, words).await?;
        gate.open();
        answered(&rig.finished(id).await?, "Done.");
        let steer = rig.finished(&format!("steer:{id}")).await?;
        assert_eq!(standing(&steer), ["completed", "delivered", "steer_seen"]);
        assert_eq!(rig.copies(session, words)?[0], 1);
        Ok(steer)
    };
    let joined = steer("joined", rig.stall_before_tool("joined"), "Use tabs.").await?;
    says(&rig.model.last_call()["messages"], "Use tabs.");
    assert_eq!(joined["transport_evidence"]["generation"], "continued");
    assert_eq!(joined["notes"], json!([]));

    let late = steer("late", rig.stall("late"), "Use spaces.").await?;
    says(&late["notes"], "began a turn of its own");
    assert_ne!(late["transport_evidence"]["generation"], "continued");
    answered(&rig.ask(session, "next").await?, &Model::echo("next"));
    assert_eq!(rig.model.sends("Use spaces."), 1);
    let idle = rig.exits(1, &["steer", session, "Too late.", "--key", "idle"]).await?;
    assert_eq!(standing(&idle), ["failed", "not_sent", "not_generating"]);
    Ok(())
}

#[tokio::test]
async fn a_person_who_opens_the_session_during_a_run_is_told_and_not_sent_to() -> Result<()> {
    let rig = Rig::start().await?;
    let session = rig.closed(&[]).await?;
    let gate = rig.stall("visited");
    rig.run_to(&gate, &session, "visited").await?;
    let terminal = rig.claude.resume(&session).await?;
    gate.open();
    let result = rig.finished("visited").await?;
    assert_eq!((standing(&result), reply(&result)), (COMPLETED, "Done."));
    says(&result["notes"], "Someone opened the session");
    terminal.screen.shows("opened during a relayed turn").await?;
    let refused = rig.ask(&session, "stale").await?;
    assert_eq!(standing(&refused), ["failed", "not_sent", "owned_elsewhere"]);
    terminal.quit().await?;

    // `attach` waits instead, and so shows the answer.
    let gate = Gate::new();
    rig.model.on("awaited", Reply::new().wait(&gate).answer("Worth the wait."));
    rig.run_to(&gate, &session, "awaited").await?;
    let screen = Screen::start(rig.stack.command(&["attach", &session]))?;
    screen.shows("opens when that run ends").await?;
    gate.open();
    screen.shows("Worth the wait.").await?;
    answered(&rig.finished("awaited").await?, "Worth the wait.");
    answered(&rig.ask(&session, "live").await?, "You said: live");
    screen.shows("You said: live").await?;
    let mut second = Screen::start(rig.stack.command(&["attach", &session]))?;
    assert_eq!(second.exit().await?.code(), Some(1));
    second.shows("would fork it").await
}

#[tokio::test]
async fn a_run_that_a_background_command_keeps_alive_is_not_resumed_again() -> Result<()> {
    let rig = Rig::start().await?;
    let session = rig.closed(&[]).await?;
    let waits = "for _ in $(seq 900); do [ -e ended ] && break; sleep 0.1; done";
    fs::write(rig.claude.workspace().join("wait.sh"), waits)?;
    rig.claude.configure(json!({"permissions": {"allow": ["Bash(sh wait.sh)"]}}))?;
    let call = json!({"command": "sh wait.sh", "run_in_background": true});
    rig.model.on("start", Reply::new().tool("Bash", call));
    answered(&rig.ask(&session, "start").await?, "You said: start");
    rig.begin(&session, "more").await?;
    rig.stack.reaches("more", "reason", "target_busy").await?;
    // The command's end begins a turn by itself, whose answer is nobody's reply.
    rig.model.next(Reply::new().answer("It has ended."));
    fs::write(rig.claude.workspace().join("ended"), "")?;
    answered(&rig.finished("more").await?, "You said: more");
    says(&rig.stack.json(&["read", &session]).await?["messages"], "It has ended.");
    Ok(())
}
