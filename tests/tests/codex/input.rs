//! Someone else's input that is no message: a person's command, and what leaves no item at all.

use std::fs;

use anyhow::Result;
use relay_tests::{
    gate::Gate,
    model::{Model, Reply},
};
use serde_json::json;

use crate::rig::*;

/// A command that runs until the file `name` is made in the thread's folder.
fn runs_until(name: &str) -> String {
    format!("for _ in $(seq 1200); do [ -e {name} ] && break; sleep 0.1; done")
}

fn end_command(rig: &Rig, name: &str) -> Result<()> {
    Ok(fs::write(rig.codex.home.workspace().join(name), "")?)
}

/// Starts an exchange whose model calls a tool once the gate is opened, and then gives one answer.
/// So input that comes meanwhile does not show as a second answer.
async fn begin_with_a_tool(rig: &Rig, thread: &str, id: &str) -> Result<Gate> {
    let gate = Gate::new();
    rig.model.on(id, Reply::new().wait(&gate).tool("get_goal", json!({})));
    rig.begin(thread, id, id).await?;
    gate.reached().await.map(|()| gate)
}

#[tokio::test]
async fn input_of_any_form_in_our_turn_is_interleaved() -> Result<()> {
    let rig = Rig::start().await?;
    let (owner, thread) = (rig.owner(), rig.thread().await?);
    let content = json!([{"type": "input_text", "text": "Psst."}]);
    let items = json!([{"type": "message", "role": "user", "content": content}]);
    let inject = || owner.call("thread/inject_items", json!({"threadId": thread, "items": items}));
    let ends_interleaved = async |gate: Gate, id: &str| {
        gate.open();
        assert_eq!(standing(&rig.settled(id).await?), INTERLEAVED, "{id}");
        anyhow::Ok(())
    };

    let gate = rig.stall("command");
    rig.begin(&thread, "command", "command").await?;
    gate.reached().await?;
    owner.item_ended(&owner.shell(&thread, "git status").await?).await?;
    ends_interleaved(gate, "command").await?;

    let gate = begin_with_a_tool(&rig, &thread, "injected").await?;
    inject().await?;
    ends_interleaved(gate, "injected").await?;

    let gate = begin_with_a_tool(&rig, &thread, "approved").await?;
    let action = json!({"type": "command", "source": "shell", "command": "true", "cwd": "/"});
    let event = json!({"id": "g", "turn_id": "u", "started_at_ms": 1, "status": "denied", "action": action});
    let approval = json!({"threadId": thread, "event": event});
    owner.call("thread/approveGuardianDeniedAction", approval).await?;
    ends_interleaved(gate, "approved").await?;

    let gate = begin_with_a_tool(&rig, &thread, "goal").await?;
    for objective in ["One.", "Two."] {
        owner.call("thread/goal/set", json!({"threadId": thread, "objective": objective})).await?;
    }
    owner.call("thread/goal/clear", json!({"threadId": thread})).await?;
    ends_interleaved(gate, "goal").await?;

    // Codex files this command under the turn that it began in, and gives its output to ours.
    let (theirs, turn) = rig.occupy(&thread, "Mine.").await?;
    let command = owner.shell(&thread, &runs_until("late")).await?;
    theirs.open();
    owner.turn_ended(&turn).await?;
    let gate = begin_with_a_tool(&rig, &thread, "late").await?;
    end_command(&rig, "late")?;
    owner.item_ended(&command).await?;
    ends_interleaved(gate, "late").await?;

    // What is said to an idle thread is only context.
    inject().await?;
    assert_eq!(standing(&rig.stack.json(&["ask", &thread, "Alone."]).await?), COMPLETED);

    // With no rollout to read, a second answer is the only sign, and that lack is stated.
    rig.tap.rewrite(|frame| {
        frame.pointer_mut("/result/thread/path").into_iter().for_each(|path| *path = json!(null));
    });
    let gate = rig.stall("unread");
    rig.begin(&thread, "unread", "unread").await?;
    gate.reached().await?;
    inject().await?;
    ends_interleaved(gate, "unread").await?;
    let result = rig.stack.json(&["ask", &thread, "Alone again."]).await?;
    assert!(result["missing_proof"].to_string().contains("history leaves out"), "{result:#}");
    Ok(())
}

#[tokio::test]
async fn a_send_waits_for_a_persons_command() -> Result<()> {
    let rig = Rig::start().await?;
    let (owner, thread) = (rig.owner(), rig.thread().await?);
    owner.shell(&thread, &runs_until("a")).await?;
    rig.begin(&thread, "a", "First.").await?;
    rig.stack.reaches("a", "reason", "target_busy").await?;
    end_command(&rig, "a")?;
    assert_eq!(reply(&rig.settled("a").await?), Model::echo("First."));

    // This command outlasts its turn, so the thread reads as idle while it runs.
    let (theirs, turn) = rig.occupy(&thread, "Mine.").await?;
    rig.begin(&thread, "b", "Second.").await?;
    rig.stack.reaches("b", "reason", "target_busy").await?;
    owner.shell(&thread, &runs_until("b")).await?;
    theirs.open();
    owner.turn_ended(&turn).await?;
    assert_eq!(rig.stack.json(&["inspect", "b"]).await?["reason"], "target_busy");
    end_command(&rig, "b")?;
    let result = rig.settled("b").await?;
    assert_eq!((standing(&result), reply(&result)), (COMPLETED, "You said: Second."));
    Ok(())
}

#[tokio::test]
async fn a_send_waits_for_a_command_that_began_in_the_exchange_before_it() -> Result<()> {
    let rig = Rig::start().await?;
    let (owner, thread) = (rig.owner(), rig.thread().await?);
    for (first, next, ends_between) in [("a", "b", false), ("c", "d", true)] {
        let gate = rig.stall(first);
        rig.begin(&thread, first, first).await?;
        gate.reached().await?;
        let command = owner.shell(&thread, &runs_until(first)).await?;
        gate.open();
        rig.settled(first).await?;
        if ends_between {
            end_command(&rig, first)?;
            owner.item_ended(&command).await?;
        }
        rig.begin(&thread, next, next).await?;
        if !ends_between {
            rig.stack.reaches(next, "reason", "target_busy").await?;
            end_command(&rig, first)?;
        }
        let result = rig.settled(next).await?;
        assert_eq!((standing(&result), reply(&result)), (COMPLETED, &*Model::echo(next)));
    }
    Ok(())
}
