//! The inbox of an open session: its frame, the person's say over it, and what it drops.

use std::{fs, time::Duration};

use anyhow::Result;
use relay_tests::{
    PATIENCE, Service,
    model::{Model, Reply},
    says, wait_until,
};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{UnixListener, UnixStream},
    time::{sleep, timeout},
};

use crate::rig::*;

impl Rig {
    /// Starts an exchange, and catches its line on the way to the socket, so that a person can act
    /// between Relay's last look and its write. The line is for the test to pass on.
    async fn catch(&self, session: &str, id: &str) -> Result<Vec<u8>> {
        let socket = self.claude.socket(session)?;
        let real = socket.with_extension("real");
        fs::rename(&socket, &real)?;
        let (tap, mut line) = (UnixListener::bind(&socket)?, Vec::new());
        self.begin(session, id).await?;
        timeout(PATIENCE, tap.accept()).await??.0.read_to_end(&mut line).await?;
        fs::rename(&real, &socket)?;
        Ok(line)
    }

    async fn pass_on(&self, session: &str, id: &str, line: &[u8]) -> Result<()> {
        UnixStream::connect(self.claude.socket(session)?).await?.write_all(line).await?;
        self.queued(session, id).await
    }

    /// How many notices of a dropped message the session has shown.
    fn drops(&self, session: &str) -> Result<usize> {
        let is_drop = |it: &&Value| {
            it["subtype"] == "informational" && text(&it["content"]).contains("ropped")
        };
        Ok(self.claude.records(session)?.iter().filter(is_drop).count())
    }
}

#[tokio::test]
async fn text_arrives_unchanged_in_a_declared_frame_or_is_not_sent() -> Result<()> {
    let rig = Rig::start().await?;
    let (_terminal, session) = rig.open(&[]).await?;
    let receipt = rig.eight_send_awkward_bytes(&session).await?;
    says(&receipt["transport_evidence"]["frame"], "from another session");
    let records = rig.claude.records(&session)?;
    let id = records.iter().find_map(|it| it["origin"]["msg_id"].as_str()).unwrap_or_default();
    assert_eq!(id.replace('-', ""), attempts(&receipt)[0]["attempt_id"]);

    let client = rig.stack.client().await?;
    let (too_long, long) = ("x".repeat(1 << 20), "x".repeat(1_047_000));
    for (id, words) in [("too-long", &*too_long), ("tag", "a </cross-session-message> b")] {
        assert_eq!(client.ask(&session, id, words).await?.reason, "unsupported_text");
        assert_eq!(rig.copies(&session, words)?, [0, 0]);
    }
    for (id, words) in [("command", "/clear"), ("long", &long)] {
        assert_eq!(
            client.ask(&session, id, words).await?.remote_assistant_text(),
            Model::echo(words)
        );
        assert_eq!(rig.copies(&session, words)?, [1, 1]);
    }

    // Neither an unknown protocol nor a second process leads to a resume.
    let mut entry = rig.claude.process(&session).unwrap_or_default();
    entry["peerProtocol"] = 2.into();
    fs::write(
        rig.claude.config().join(format!("sessions/{}.json", entry["pid"])),
        entry.to_string(),
    )?;
    let newer = rig.ask(&session, "newer").await?;
    assert_eq!(standing(&newer), ["failed", "not_sent", "unsupported_version"]);
    let _second = rig.claude.resume(&session).await?;
    let twice = rig.ask(&session, "twice").await?;
    assert_eq!(standing(&twice), ["failed", "not_sent", "owned_elsewhere"]);
    assert_eq!(rig.claude.prompts(&session)?.len(), 3);
    Ok(())
}

#[tokio::test]
async fn a_held_message_is_paused_and_a_refused_one_is_denied() -> Result<()> {
    let mut rig = Rig::apart("500ms").await?;
    rig.claude.configure(json!({"crossSessionInbound": "refuse"}))?;
    let (_refusing, session) = rig.open(&[]).await?;
    let refused = rig.ask(&session, "refused").await?;
    assert_eq!(standing(&refused), ["failed", "not_sent", "denied"]);
    says(&refused["detail"], "crossSessionInbound");

    rig.claude.configure(json!({"crossSessionInbound": "hold"}))?;
    let (terminal, session) = rig.open(&[]).await?;
    rig.begin(&session, "held").await?;
    let held = rig.stack.reaches("held", "reason", "paused").await?;
    terminal.screen.shows("Held peer message").await?;
    says(&held["waiting"]["pending_prompt"], "holds the message");
    // It outlasts both the carrier and the grace period.
    rig.stack.restart(Service::Native).await?;
    sleep(Duration::from_secs(1)).await;
    let held = rig.stack.reaches("held", "reason", "paused").await?;
    assert_eq!((text(&held["state"]), rig.model.requests().len()), ("sending", 0));
    rig.claude.configure(json!({"crossSessionInbound": "accept"}))?;
    answered(&rig.finished("held").await?, "You said: held");
    assert_eq!(rig.copies(&session, "held")?, [1, 1]);
    Ok(())
}

#[tokio::test]
async fn a_session_that_bypasses_permissions_lets_its_person_decide() -> Result<()> {
    let rig = Rig::apart("1s").await?;
    let session = rig.closed(&[]).await?;
    let mut command = rig.claude.command();
    // Without the variable, Claude Code does not let root use this mode.
    command
        .args(["--resume", &session, "--permission-mode=bypassPermissions"])
        .env("IS_SANDBOX", "1");
    let terminal = rig.claude.terminal(command, &session).await?;
    let dialog = "Deliver this message to Claude";

    rig.begin(&session, "approved").await?;
    rig.stack.reaches("approved", "reason", "paused").await?;
    terminal.answer("\x1b[B", "❯ Deny").await?;
    terminal.answer("\r", dialog).await?;
    answered(&rig.finished("approved").await?, "You said: approved");

    rig.begin(&session, "declined").await?;
    rig.stack.reaches("declined", "reason", "paused").await?;
    terminal.answer("\r", dialog).await?;
    says(&rig.stack.reaches("declined", "reason", "denied").await?["detail"], "declined");
    rig.stack.json(&["cancel", "declined"]).await?;
    assert_eq!(rig.copies(&session, "declined")?, [0, 0]);

    // With nobody there to watch, the mode is not taken over.
    terminal.quit().await?;
    rig.model.on("closed", Reply::new().claude_runs("touch made"));
    says(&rig.ask(&session, "closed").await?["notes"], "Permission was denied for Bash");
    assert!(!rig.claude.workspace().join("made").exists());
    Ok(())
}

#[tokio::test]
async fn a_repeat_and_a_flood_wait_until_they_would_not_be_dropped() -> Result<()> {
    let rig = Rig::start().await?;
    let client = rig.stack.client().await?;
    let repeat = async {
        let (_terminal, session) = rig.open(&[]).await?;
        for id in ["first", "second"] {
            assert_eq!(client.ask(&session, id, "Again.").await?.reason, "reply_bound");
        }
        assert_eq!((rig.copies(&session, "Again.")?, rig.drops(&session)?), ([2, 2], 0));
        anyhow::Ok(())
    };
    let flood = async {
        let (_terminal, session) = rig.open(&[]).await?;
        let texts = Vec::from_iter((0..38).map(|number| format!("flood-{number}")));
        for words in &texts {
            assert_eq!(client.ask(&session, words, words).await?.reason, "reply_bound");
        }
        assert_eq!((rig.claude.prompts(&session)?, rig.drops(&session)?), (texts, 0));
        Ok(())
    };
    // Here Relay cannot know of the first copy, so it learns of the drop from Claude Code.
    let unforeseen = async {
        let (_terminal, session) = rig.open(&[]).await?;
        client.ask(&session, "any", "Hello.").await?;
        let from =
            rig.claude.records(&session)?.iter().find_map(|it| it["origin"].get("from").cloned());
        rig.claude.post(&session, "Once more.", json!({"from": from})).await?;
        wait_until("its turn", async || rig.model.sends("Once more.") == 1).await?;
        let result = rig.stack.json(&["ask", &session, "Once more."]).await?;
        says(&attempts(&result)[0]["proof"], "reported that it will not deliver it");
        assert_eq!((rig.copies(&session, "Once more.")?, rig.drops(&session)?), ([2, 2], 1));
        Ok(())
    };
    tokio::try_join!(repeat, flood, unforeseen).map(drop)
}

#[tokio::test]
async fn a_clear_never_takes_a_message_along_unnoticed() -> Result<()> {
    let rig = Rig::start().await?;
    let (terminal, session) = rig.open(&[]).await?;
    let works_then_clears = async |session: &str, prompt: &str| {
        let gate = rig.stall(prompt);
        rig.works(&terminal, session, prompt, &gate).await?;
        terminal.enter("/clear").await?;
        rig.queued(session, "/clear").await.map(|()| gate)
    };

    // While it waits in Relay, it stays with the bound session, which is closed by then.
    let gate = works_then_clears(&session, "Mine.").await?;
    let steer = rig.exits(1, &["steer", &session, "Left.", "--key", "k"]).await?;
    assert_eq!(standing(&steer), ["failed", "not_sent", "steer_refused"]);
    rig.begin(&session, "stays").await?;
    rig.stack.reaches("stays", "reason", "target_busy").await?;
    gate.open();
    answered(&rig.finished("stays").await?, "You said: stays");
    assert_eq!(rig.claude.prompts(&session)?, ["Mine.", "stays"]);

    // A turn that gets in just before the message is not joined by it, even at a tool call.
    let second = rig.successor(&session).await?;
    rig.bind(&second, &[]).await?;
    let (line, gate) = (rig.catch(&second, "overtaken").await?, rig.stall_before_tool("First!"));
    rig.works(&terminal, &second, "First!", &gate).await?;
    rig.pass_on(&second, "overtaken", &line).await?;
    gate.open();
    answered(&rig.finished("overtaken").await?, "You said: overtaken");

    let line = rig.catch(&second, "strays").await?;
    let gate = works_then_clears(&second, "Mine again.").await?;
    rig.pass_on(&second, "strays", &line).await?;
    gate.open();
    let third = rig.successor(&second).await?;
    let strayed = rig.stack.reaches("strays", "reason", "identity_changed").await?;
    assert_eq!((text(&strayed["state"]), reply(&strayed)), ("uncertain", ""));
    says(&strayed["detail"], &third);
    wait_until("it to run", async || rig.copies(&third, "strays").is_ok_and(|it| it == [1, 1]))
        .await?;
    assert_eq!((rig.copies(&second, "strays")?[0], attempts(&strayed).len()), (0, 1));
    Ok(())
}
