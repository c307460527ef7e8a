//! What an agent's host sees before any call: the list of tools, and the plugin.

use std::fs;

use anyhow::Result;
use relay_tests::{Run, Stack, codex::Home};
use serde_json::{Value, json};

use crate::{agent::Agent, says};

#[tokio::test]
async fn listing_tools_starts_nothing_and_the_hints_are_honest() -> Result<()> {
    let stack = Stack::new()?;
    let agent = Agent::start(&stack, &[]).await?;
    let tools = agent.session["tools"].as_array().unwrap();
    for tool in tools {
        assert_eq!(tool["outputSchema"]["type"], "object", "{tool}");
        assert!(tool["description"].as_str().unwrap().len() > 40, "{tool}");
    }
    let hinted = |hint: &str| -> Vec<_> {
        let hinted = tools.iter().filter(|tool| tool["annotations"][hint] == true);
        hinted.map(|tool| tool["name"].as_str().unwrap()).collect()
    };
    for changes in ["relay_ask", "relay_adopt", "relay_host_report", "worker.steer", "relay_send"] {
        assert!(
            !hinted("readOnlyHint").contains(&changes)
                && hinted("openWorldHint").contains(&changes)
        );
    }
    assert_eq!(hinted("destructiveHint"), ["relay_cancel", "relay_lock_recover"]);
    assert!(hinted("readOnlyHint").contains(&"relay_receipts"));
    assert!(!stack.home().join("token").exists());
    Ok(())
}

#[tokio::test]
async fn codex_installs_the_exported_plugin_from_wherever_it_was_moved() -> Result<()> {
    let stack = Stack::new()?;
    let written = stack.json(&["plugin", "export", "first"]).await?;
    stack.json(&["plugin", "export", "first"]).await?;
    let moved = stack.dir().join("moved here");
    fs::rename(stack.dir().join("first"), &moved)?;
    for name in written["files"].as_array().unwrap().iter().filter_map(Value::as_str) {
        let content = fs::read_to_string(moved.join(name))?;
        assert!(!content.contains(stack.dir().to_str().unwrap()), "{name}");
    }

    let home = Home::new().await?;
    let codex = async |args: &[&str]| {
        Run::of(home.command().args(["--enable", "plugins"]).args(args)).await?.ok()
    };
    codex(&["plugin", "marketplace", "add", moved.to_str().unwrap()]).await?;
    codex(&["plugin", "add", "relay@relay"]).await?;
    let servers = codex(&["mcp", "list", "--json"]).await?.json()?;
    assert_eq!(servers[0]["transport"]["args"], json!(["mcp"]), "{servers:#}");
    says(&servers[0]["transport"]["env_vars"], "RELAY_HOME");
    says(&codex(&["debug", "prompt-input", "hi"]).await?.stdout, "skills/relay/SKILL.md");
    Ok(())
}
