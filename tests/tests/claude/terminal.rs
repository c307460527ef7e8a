//! A person at Claude Code's own terminal interface, around relayed turns.

use anyhow::Result;
use relay_proto::v1::Exchange;
use relay_tests::{gate::Gate, model::Reply, relay_binary, says, wait_for_exchange, wait_until};
use serde_json::{Value, json};

use crate::{headless::steers, rig::*};

#[tokio::test]
async fn a_person_works_types_approves_and_interrupts() -> Result<()> {
    let rig = Rig::start().await?;
    let (terminal, session) = rig.open(&[]).await?;
    let gate = rig.stall("Mine.");
    rig.works(&terminal, &session, "Mine.", &gate).await?;
    rig.begin(&session, "waits").await?;
    rig.stack.reaches("waits", "reason", "target_busy").await?;
    gate.open();
    answered(&rig.finished("waits").await?, "You said: waits");
    terminal.screen.shows("You said: waits").await?;
    assert_eq!(rig.claude.prompts(&session)?, ["Mine.", "waits"]);

    // What they type joins our turn at its next tool call. Without one, it gets a turn of its own.
    for (id, gate, reason) in [
        ("shared", rig.stall_before_tool("shared"), "interleaved"),
        ("alone", rig.stall("alone"), "reply_bound"),
    ] {
        let typed = format!("Typed into {id}.");
        rig.run_to(&gate, &session, id).await?;
        terminal.enter(&typed).await?;
        rig.queued(&session, &typed).await?;
        gate.open();
        let result = rig.finished(id).await?;
        assert_eq!(result["reason"], reason);
        says(&reply(&result), if id == "alone" { "Done." } else { &typed });
    }

    let client = rig.stack.client().await?;
    for (id, key, reason) in
        [("approved", "\r", "reply_bound"), ("declined", "\x1b", "interrupted")]
    {
        let command = format!("touch {id}");
        rig.model.on(id, Reply::new().commentary("May I?").claude_runs(&command));
        rig.begin(&session, id).await?;
        let shows = |it: &Exchange| {
            it.reason == "paused"
                && it.waiting.iter().any(|it| it.pending_prompt.contains(&command))
        };
        wait_for_exchange(&client, id, shows).await?;
        terminal.answer(key, "Do you want to proceed?").await?;
        assert_eq!(rig.finished(id).await?["reason"], reason);
        assert_eq!(rig.claude.workspace().join(id).exists(), id == "approved");
    }

    rig.run_to(&rig.stall("stopped"), &session, "stopped").await?;
    terminal.screen.press("\x1b")?;
    let stopped = rig.finished("stopped").await?;
    assert_eq!((standing(&stopped), reply(&stopped)), (["failed", "delivered", "interrupted"], ""));

    // Another session's urgent message cuts a reply off, and leaves no mark of an interruption.
    rig.run_to(&rig.stall("displaced"), &session, "displaced").await?;
    rig.claude.post(&session, "Now!", json!({"priority": "now"})).await?;
    let displaced = rig.finished("displaced").await?;
    assert_eq!((text(&displaced["reason"]), reply(&displaced)), ("interrupted", ""));

    // Esc before any answer takes the person's prompt back, but leaves it in the transcript.
    let gate = Gate::new();
    terminal.screen.shows("You said: Now!").await?;
    rig.model.on("Never mind.", Reply::new().wait(&gate));
    rig.works(&terminal, &session, "Never mind.", &gate).await?;
    terminal.screen.press("\x1b")?;
    let after = rig.ask(&session, "after").await?;
    assert_eq!((standing(&after), reply(&after)), (COMPLETED, "You said: after"), "{after:#}");
    says(&after["notes"], "rewound");
    Ok(())
}

#[tokio::test]
async fn an_open_session_is_steered_and_asked_for_checkpoints() -> Result<()> {
    let rig = Rig::start().await?;
    let (terminal, session) = rig.open(&[]).await?;
    steers(&rig, &session).await?;

    let gate = rig.stall_before_tool("Work.");
    rig.works(&terminal, &session, "Work.", &gate).await?;
    let start = ["checkpoints", "start", &session, "--text", "How far?", "--interval-min=500ms"];
    rig.stack.json(&start).await?;
    rig.queued(&session, "How far?").await?;
    // The next one would fall due before the report is read.
    rig.stack.json(&["checkpoints", "stop", &session]).await?;
    gate.open();
    let mut first = Value::Null;
    wait_until("the checkpoint's report", async || {
        let shown = rig.stack.json(&["checkpoints", "show", &session]).await.unwrap_or_default();
        first = shown["checkpoints"][0].clone();
        first["report_complete"] == true
    })
    .await?;
    assert_eq!(json!([first["kind"], first["report"][0]["text"]]), json!(["steer", "Done."]));
    Ok(())
}

#[tokio::test]
async fn a_session_binds_itself_and_cannot_ask_itself() -> Result<()> {
    let mut rig = Rig::new().await?;
    let listen = rig.stack.address(7440).to_string();
    rig.stack.env("RELAY_LISTEN", &listen);
    let (mut command, session) = (rig.claude.command(), uuid::Uuid::new_v4().to_string());
    let path = format!("{}:/usr/bin:/bin", relay_binary()?.with_file_name("").display());
    command.args(["--session-id", &session, "--name", "Parser review"]).env("PATH", path);
    command.env("RELAY_HOME", rig.stack.home()).env("RELAY_LISTEN", listen);
    let terminal = rig.claude.terminal(command, &session).await?;

    // Relay is not running yet, and the session has no turn.
    terminal.enter("!relay bind me --here --allow-send").await?;
    terminal.screen.shows(&format!("Bound me to claude:{session}")).await?;
    let binding = &rig.stack.json(&["bindings"]).await?["bindings"][0];
    let shown = json!([binding["title"], binding["folder"]]);
    assert_eq!(shown, json!(["Parser review", rig.claude.workspace()]));
    answered(&rig.ask("me", "outside").await?, "You said: outside");
    terminal.enter("!relay ask me inside").await?;
    terminal.screen.shows("own_thread").await?;
    says(&rig.stack.json(&["list"]).await?["exchanges"].as_array().map_or(0, Vec::len), "1");
    Ok(())
}
