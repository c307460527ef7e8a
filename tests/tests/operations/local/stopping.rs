//! `relay down` and `relay restart` while turns are running.

use std::fs;

use anyhow::Result;
use relay_tests::{Run, Service, Stack, model::Model, says};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};

use super::{OpenCodeUser, begin, codex_user, new_user, refusal, server_pid, standing};

const INTERRUPTED: [&str; 3] = ["failed", "delivered", "interrupted_by_down"];

async fn down_refuses_then_waits(stack: &Stack, model: &Model, target: &str) -> Result<()> {
    let gate = begin(stack, model, "a", "slow").await?;
    let pid = stack.json(&["status"]).await?["pid"].take();
    let refused = refusal(stack, &["down"]).await?;
    assert_eq!(refused["reason"], "turns_running");
    let named = json!([{ "target": target, "binding": "a", "exchange_id": "slow" }]);
    assert_eq!(refused["running_turns"], named);
    says(&refused["detail"], "`slow` on a");
    assert_eq!(stack.json(&["status"]).await?["pid"], pid);

    stack.json(&["ask", "a", "next", "--id", "next", "--no-wait"]).await?;
    let mut down = stack.command(&["down", "--wait"]).spawn()?;
    let mut notes = BufReader::new(down.stderr.take().unwrap()).lines();
    says(&notes.next_line().await?.unwrap_or_default(), "waiting for running turns");
    gate.open();
    says(&Run::wait(down).await?.ok()?.stdout, "Ended the private");
    assert_eq!(model.sends("next"), 0);
    assert_eq!(stack.json(&["wait", "slow"]).await?["remote_assistant_text"], "Done.");
    stack.json(&["wait", "next"]).await?;
    assert_eq!([model.sends("slow"), model.sends("next")], [1, 1]);
    Ok(())
}

async fn force_is_final(stack: &Stack, model: &Model) -> Result<()> {
    let _gate = begin(stack, model, "a", "doomed").await?;
    stack.json(&["ask", "a", "behind", "--id", "behind", "--no-wait"]).await?;
    let down = stack.json(&["down", "--force"]).await?;
    assert_eq!(down["interrupted"][0]["exchange_id"], "doomed", "{down}");
    assert_eq!(model.sends("behind"), 0);
    assert_eq!(standing(&refusal(stack, &["wait", "doomed"]).await?), INTERRUPTED);
    stack.json(&["wait", "behind"]).await?;
    assert_eq!([model.sends("doomed"), model.sends("behind")], [1, 1]);
    Ok(())
}

async fn restart_loses_nothing(stack: &Stack, model: &Model, host: &str) -> Result<()> {
    let gate = begin(stack, model, "a", "kept").await?;
    let waiting = stack.command(&["wait", "kept", "--until-final"]).spawn()?;
    let (pid, server) = (stack.json(&["status"]).await?["pid"].take(), server_pid(stack, host)?);
    let restarted = stack.json(&["restart"]).await?;
    assert_eq!(restarted["running_turns"][0]["exchange_id"], "kept", "{restarted}");
    assert_ne!(restarted["pid"], pid);
    gate.open();
    assert_eq!(Run::wait(waiting).await?.ok()?.stdout, "Done.");
    assert_eq!((model.sends("kept"), server_pid(stack, host)?), (1, server));
    assert_eq!(stack.json(&["restart"]).await?["host_servers"], json!([host]));
    Ok(())
}

#[tokio::test]
async fn a_codex_turn_ends_only_by_force_and_is_then_never_resent() -> Result<()> {
    let (codex, stack, target) = codex_user().await?;
    stack.bind("a", &target).await?;
    down_refuses_then_waits(&stack, &codex.model, &target).await?;
    force_is_final(&stack, &codex.model).await?;
    restart_loses_nothing(&stack, &codex.model, "codex").await
}

#[tokio::test]
async fn an_opencode_turn_ends_only_by_force_and_is_then_never_resent() -> Result<()> {
    let user = OpenCodeUser::new().await?;
    let (stack, model, target) = (&user.stack, &user.project.model, &user.targets[0]);
    stack.bind("a", target).await?;
    down_refuses_then_waits(stack, model, target).await?;
    force_is_final(stack, model).await?;
    restart_loses_nothing(stack, model, "opencode").await
}

#[tokio::test]
async fn a_server_that_cannot_be_asked_is_not_taken_for_idle() -> Result<()> {
    let (codex, mut stack, target) = codex_user().await?;
    stack.up().await?;
    stack.bind("a", &target).await?;
    let _gate = begin(&stack, &codex.model, "a", "hidden").await?;
    stack.kill(Service::All)?;
    assert_eq!(refusal(&stack, &["down"]).await?["running_turns"][0]["target"], target);

    fs::remove_file(stack.home().join("servers/codex/socket"))?;
    assert_eq!(refusal(&stack, &["down"]).await?["running_turns"][0]["host"], "codex");
    stack.json(&["down", "--force"]).await?;
    assert_eq!(
        standing(&refusal(&stack, &["wait", "hidden", "--until-final"]).await?),
        INTERRUPTED
    );
    assert_eq!(codex.model.sends("hidden"), 1);
    Ok(())
}

#[tokio::test]
async fn restart_takes_up_settings_keeps_flags_and_leaves_a_foreground_process() -> Result<()> {
    let mut stack = new_user()?;
    let address = stack.address(7445).to_string();
    stack.json(&["up", "--detach", "--listen", &address]).await?;
    let log = || fs::read_to_string(stack.home().join("relay.log"));
    assert!(!log()?.contains("\"message\""));
    fs::write(stack.home().join("relay.toml"), "log_format = 'json'")?;
    says(&stack.json(&["restart"]).await?["url"], &address);
    says(&log()?, "\"message\"");

    let pid = stack.json(&["status"]).await?["pid"].take();
    for wrong in ["grace_period = 'banana'", "codex_url = 'x'", "carriers = 'x'"] {
        fs::write(stack.home().join("relay.toml"), wrong)?;
        assert_eq!(refusal(&stack, &["restart"]).await?["reason"], "bad_setting");
        assert_eq!(stack.json(&["status"]).await?["pid"], pid);
    }
    fs::remove_file(stack.home().join("relay.toml"))?;

    stack.json(&["down"]).await?;
    stack.up().await?;
    assert_eq!(refusal(&stack, &["restart"]).await?["reason"], "not_in_background");
    stack.process(Service::All)?.check_alive()
}
