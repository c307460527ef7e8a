//! `kill -9` of Relay's processes and of Claude Code, and `relay down`.

use std::{fs, os::unix::fs::PermissionsExt};

use anyhow::Result;
use relay_tests::{
    Service::{Coordinator, Native},
    files_holding,
    gate::Gate,
    model::Reply,
    says, tool, wait_until,
};
use serde_json::json;

use crate::rig::*;

#[tokio::test]
async fn a_carrier_killed_while_it_checks_the_program_sends_when_it_is_back() -> Result<()> {
    let mut rig = Rig::apart("30s").await?;
    let session = rig.closed(&[]).await?;
    let [launcher, asked] = ["claude", "asked"].map(|name| rig.stack.dir().join(name));
    // The first call lasts as long as the carrier that made it.
    let waits = "while kill -0 $PPID; do sleep 0.1; done";
    let first = format!("[ -e {asked:?} ] || {{ touch {asked:?}; {waits}; exit; }}");
    fs::write(&launcher, format!("#!/bin/sh\n{first}\nexec {:?} \"$@\"", tool("claude")?))?;
    fs::set_permissions(&launcher, fs::Permissions::from_mode(0o700))?;
    rig.stack.env("RELAY_CLAUDE_PROGRAM", &launcher).restart(Native).await?;

    rig.begin(&session, "once").await?;
    wait_until("the check", async || asked.exists()).await?;
    rig.stack.restart(Native).await?;
    let result = rig.finished("once").await?;
    assert_eq!((standing(&result), reply(&result)), (COMPLETED, "You said: once"));
    assert_eq!(attempts(&result)[0]["reason"], "sealed");
    assert_eq!(rig.copies(&session, "once")?, [1, 1]);
    Ok(())
}

#[tokio::test]
async fn a_headless_turn_and_its_result_outlive_relay() -> Result<()> {
    let mut rig = Rig::apart("30s").await?;
    let session = rig.closed(&[]).await?;
    for (id, victim) in [("carrier", Native), ("coordinator", Coordinator)] {
        let gate = rig.stall(id);
        rig.begin(&session, id).await?;
        gate.reached().await?;
        rig.stack.restart(victim).await?;
        gate.open();
        answered(&rig.finished(id).await?, "Done.");
        assert_eq!(rig.copies(&session, id)?, [1, 1]);
    }

    // The whole turn passes with no carrier, and its denial is still reported.
    let gate = Gate::new();
    rig.model.on("unwatched", Reply::new().wait(&gate).claude_runs("touch made"));
    rig.run_to(&gate, &session, "unwatched").await?;
    rig.stack.kill(Native)?;
    gate.open();
    rig.left(&session).await?;
    rig.stack.start(Native).await?;
    let result = rig.finished("unwatched").await?;
    assert_eq!((standing(&result), reply(&result)), (COMPLETED, "You said: unwatched"));
    says(&result["notes"], "Nobody could be asked");

    // Nobody waits for this one any more, and yet its text does not stay in Relay's files.
    let (gate, files) = (rig.stall("abandoned"), rig.stack.home().join("servers"));
    rig.run_to(&gate, &session, "abandoned").await?;
    rig.stack.json(&["cancel", "abandoned"]).await?;
    rig.stack.restart(Native).await?;
    assert!(!files_holding(&files, "abandoned")?.is_empty());
    gate.open();
    let is_erased = async || files_holding(&files, "abandoned").is_ok_and(|it| it.is_empty());
    wait_until("the run's files to be erased", is_erased).await?;

    rig.run_to(&rig.stall("ended"), &session, "ended").await?;
    assert_eq!(rig.exits(1, &["down"]).await?["reason"], "turns_running");
    assert_eq!(
        rig.stack.json(&["down", "--force"]).await?["interrupted"][0]["exchange_id"],
        "ended"
    );
    assert_eq!(rig.claude.process(&session), None);
    rig.stack.restart(Coordinator).await?;
    assert_eq!(rig.finished("ended").await?["reason"], "interrupted_by_down");
    assert_eq!(rig.copies(&session, "ended")?, [1, 1]);
    Ok(())
}

#[tokio::test]
async fn a_killed_claude_code_gives_no_reply_and_no_second_send() -> Result<()> {
    let rig = Rig::apart("1s").await?;
    let (_terminal, session) = rig.open(&[]).await?;
    answered(&rig.ask(&session, "first").await?, "You said: first");

    // The terminal leaves its entry and its socket behind, so the second turn is a headless one.
    for id in ["open", "closed"] {
        rig.run_to(&rig.stall(id), &session, id).await?;
        assert!(rig.claude.kill(&session));
        let result = rig.finished(id).await?;
        assert_eq!(
            (standing(&result), reply(&result)),
            (["failed", "delivered", "turn_crashed"], "")
        );
        assert_eq!(rig.copies(&session, id)?, [1, 1]);
    }
    answered(&rig.ask(&session, "next").await?, "You said: next");
    says(&json!(rig.claude.records(&session)?), "No response requested.");
    assert!(!rig.stack.json(&["read", &session]).await?.to_string().contains("No response"));

    // A message that is killed before it is stored may have reached the model all the same.
    let waits = "touch asked; for _ in $(seq 900); do [ -e ended ] && break; sleep 0.1; done";
    let hooks = json!({"UserPromptSubmit": [{"hooks": [{"type": "command", "command": waits}]}]});
    rig.claude.configure(json!({"hooks": hooks}))?;
    rig.begin(&session, "unstored").await?;
    wait_until("the hook", async || rig.claude.workspace().join("asked").exists()).await?;
    assert!(rig.claude.kill(&session));
    fs::write(rig.claude.workspace().join("ended"), "")?;
    let lost = rig.stack.reaches("unstored", "reason", "request_not_seen").await?;
    assert_eq!((text(&lost["state"]), attempts(&lost).len()), ("uncertain", 1));
    assert_eq!(rig.copies(&session, "unstored")?, [0, 0]);
    Ok(())
}
