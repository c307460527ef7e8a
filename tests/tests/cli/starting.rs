//! Finding or starting the coordinator, and the commands that look at the set-up.

use std::fs;

use anyhow::Result;
use relay_proto::carrier::{Obstacle, ObstacleCode};
use relay_tests::{Bound, Run, Stack, says};
use serde_json::Value;

use crate::{printed, refused};

#[tokio::test]
async fn a_client_command_starts_the_stack_and_says_so_but_status_does_not() -> Result<()> {
    let mut stack = Stack::new()?;
    stack.env("RELAY_LISTEN", stack.address(7440).to_string());
    refused(&stack, &["status"], 1, "not_running").await?;
    says(&stack.relay(&["bindings"]).await?.ok()?.stderr, "starting Relay in the background");
    assert_eq!(stack.relay(&["bindings"]).await?.ok()?.stderr, "");
    let status = stack.json(&["status"]).await?;
    assert_eq!(stack.json(&["up", "--detach"]).await?["pid"], status["pid"]);
    assert_eq!(stack.json(&["down"]).await?["stopped"], true);
    refused(&stack, &["status"], 1, "not_running").await?;
    Ok(())
}

#[tokio::test]
async fn a_configured_coordinator_is_used_and_never_replaced_by_a_local_one() -> Result<()> {
    let (relay, mut remote) = (Bound::start().await?, Stack::new()?);
    remote.env("RELAY_URL", relay.coordinator_url());
    says(&refused(&remote, &["bindings"], 1, "bad_setting").await?["detail"], "RELAY_TOKEN");
    remote.env("RELAY_TOKEN", "a-token-that-nobody-made");
    refused(&remote, &["bindings"], 1, "unauthenticated").await?;
    remote.env("RELAY_TOKEN", relay.token()?.expose());
    assert_eq!(printed(&remote, &["ask", "a", "hi", "--id", "x"]).await?, "re: hi");
    remote.json(&["evidence", "x", "--out", "proof"]).await?;

    drop(relay);
    refused(&remote, &["ask", "a", "hi"], 1, "coordinator_unreachable").await?;
    assert!(!remote.home().exists());
    Ok(())
}

#[tokio::test]
async fn a_variable_goes_before_the_settings_file() -> Result<()> {
    let (relay, mut remote) = (Bound::start().await?, Stack::new()?);
    let (url, token) = (relay.coordinator_url(), relay.token()?);
    fs::create_dir(remote.home())?;
    fs::write(remote.home().join("relay.toml"), format!("url = {url:?}\ntoken = \"stale\"\n"))?;
    refused(&remote, &["bindings"], 1, "unauthenticated").await?;
    remote.env("RELAY_TOKEN", token.expose());
    assert_eq!(remote.json(&["bindings"]).await?["bindings"][0]["name"], "a");
    Ok(())
}

#[tokio::test]
async fn a_sandbox_without_network_is_pointed_to_the_mcp_server() -> Result<()> {
    let mut stack = Stack::new()?;
    stack.env("CODEX_SANDBOX_NETWORK_DISABLED", "1");
    says(&refused(&stack, &["ask", "a", "hi"], 1, "sandboxed").await?["remedy"], "relay mcp");
    assert!(!stack.home().exists());
    Ok(())
}

#[tokio::test]
async fn doctor_checks_each_binding_and_names_the_fix() -> Result<()> {
    let relay = Bound::start().await?;
    let check = |found: &Value, name: &str| {
        found["checks"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap().clone()
    };
    let found = relay.json(&["doctor"]).await?;
    for name in ["home", "coordinator", "token", "carrier test", "binding a"] {
        assert_eq!(check(&found, name)["status"], "ok", "{name}");
    }
    relay.host.set(|host| host.obstacle = Some(Obstacle::new(ObstacleCode::LoginRequired, "")));
    let binding = check(&refused(&relay, &["doctor"], 1, "checks_failed").await?, "binding a");
    assert_eq!(binding["status"], "failed");
    says(&binding["remedy"], "Sign in");
    says(&relay.relay(&["doctor"]).await?.exits(1)?.stdout, "FAILED  binding a");
    assert_eq!(relay.host.submits(), 0);
    Ok(())
}

#[tokio::test]
async fn completions_work_in_bash_and_need_no_coordinator() -> Result<()> {
    let stack = Stack::new()?;
    for shell in ["zsh", "fish"] {
        says(&printed(&stack, &["completions", shell]).await?, "allow-send");
    }
    fs::write(stack.dir().join("relay.bash"), printed(&stack, &["completions", "bash"]).await?)?;
    let complete = "source relay.bash; COMP_WORDS=(relay ask --no-); COMP_CWORD=2
                    _relay relay --no- ask; echo ${COMPREPLY[*]}";
    let mut bash = tokio::process::Command::from(stack.program("bash"));
    assert_eq!(Run::of(bash.args(["-c", complete])).await?.ok()?.stdout, "--no-stdin --no-wait\n");
    assert!(!stack.home().exists());
    Ok(())
}
