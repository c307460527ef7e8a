//! What a headless turn may do, and what it keeps of the person's launch.

use std::{fs, os::unix::fs::PermissionsExt};

use anyhow::Result;
use relay_tests::{
    claude::list, files_holding, gate::Gate, model::Reply, relay_binary, says, tool,
};
use serde_json::{Value, json};

use crate::rig::*;

impl Rig {
    /// Has the model try to make the file `id`, and returns the exchange and whether it did.
    async fn tries_to_write(&self, session: &str, id: &str) -> Result<(Value, bool)> {
        let file = self.claude.workspace().join(id);
        self.model.on(id, Reply::new().tool("Write", json!({"file_path": file, "content": ""})));
        Ok((self.ask(session, id).await?, file.exists()))
    }

    /// The newest request's record.
    fn request(&self, session: &str) -> Result<Value> {
        let mut records = self.claude.records(session)?.into_iter();
        Ok(records.rfind(|record| record["promptSource"].is_string()).unwrap_or_default())
    }

    fn was_offered(&self, tool: &str) -> bool {
        list(&self.model.last_call()["tools"]).contains(&tool.into())
    }
}

#[tokio::test]
async fn the_model_effort_and_folder_are_kept_and_the_mode_is_never_wider() -> Result<()> {
    let rig = Rig::start().await?;
    let session = rig.closed(&["--model", "claude-opus-4-6", "--effort", "low"]).await?;
    let launched = rig.model.last_call();
    assert_eq!(launched["output_config"]["effort"], "low");
    let wider = json!({"defaultMode": "acceptEdits"});
    rig.claude.configure(json!({"permissions": wider, "model": "haiku", "effortLevel": "high"}))?;

    let (denied, wrote) = rig.tries_to_write(&session, "denied").await?;
    assert_eq!((standing(&denied), wrote), (COMPLETED, false));
    says(&denied["notes"], "Permission was denied for Write");
    says(&rig.stack.relay(&["wait", "denied"]).await?.stderr, "--option permission_mode=MODE");
    for key in ["model", "output_config"] {
        assert_eq!(rig.model.last_call()[key], launched[key]);
    }
    assert_eq!(rig.request(&session)?["cwd"], json!(rig.claude.workspace()));

    rig.bind(&session, &["--option", "permission_mode=acceptEdits"]).await?;
    let (granted, wrote) = rig.tries_to_write(&session, "granted").await?;
    answered(&granted, "You said: granted");
    assert!(wrote);
    // The grant is in the transcript now, and must not outlast the binding's option.
    rig.bind(&session, &[]).await?;
    assert!(!rig.tries_to_write(&session, "withdrawn").await?.1);

    rig.claude.print(&["--resume", &session, "--permission-mode", "plan"], "Plan.").await?;
    rig.ask(&session, "planning").await?;
    assert_eq!(rig.request(&session)?["permissionMode"], "plan");
    Ok(())
}

#[tokio::test]
async fn a_tool_that_the_last_launch_lacked_stays_away() -> Result<()> {
    let rig = Rig::start().await?;
    let session = rig.closed(&["--disallowedTools", "Write"]).await?;
    rig.ask(&session, "first").await?;
    assert_eq!([rig.was_offered("Bash"), rig.was_offered("Write")], [true, false]);

    // A headless run would start a project's servers without asking anyone.
    let server = json!({"mcpServers": {"new": {"command": "touch", "args": ["started"]}}});
    rig.claude.print(&["--resume", &session, "--disallowedTools", "Bash"], "Less.").await?;
    fs::write(rig.claude.workspace().join(".mcp.json"), server.to_string())?;
    for id in ["second", "again"] {
        rig.model.on(id, Reply::new().claude_runs("true"));
        rig.ask(&session, id).await?;
        assert_eq!([rig.was_offered("Bash"), rig.was_offered("Write")], [false, true]);
        says(&rig.model.last_call()["messages"], "No such tool available");
    }
    assert!(!rig.claude.workspace().join("started").exists());

    let file = rig.stack.dir().join("variables");
    fs::write(&file, "GREETING=from-the-file\nANTHROPIC_BASE_URL=not-for-claude-code\n")?;
    rig.claude.configure(json!({"permissions": {"allow": ["Bash(printenv GREETING)"]}}))?;
    rig.bind(&session, &["--option", "tools=all", "--env-file", &file.to_string_lossy()]).await?;
    rig.model.on("third", Reply::new().claude_runs("printenv GREETING"));
    answered(&rig.ask(&session, "third").await?, "You said: third");
    assert_eq!(rig.model.requests().pop().and_then(|it| it.tool_output).unwrap(), "from-the-file");
    assert!(rig.claude.workspace().join("started").exists());
    assert!(files_holding(&rig.stack.home().join("servers"), "from-the-file")?.is_empty());
    Ok(())
}

#[tokio::test]
async fn a_server_that_the_last_launch_lacked_is_not_started_beside_those_that_it_had() -> Result<()>
{
    let rig = Rig::start().await?;
    let env = json!({"RELAY_HOME": rig.stack.home()});
    let relay = json!({"command": relay_binary()?, "args": ["mcp"], "env": env});
    let other = json!({"command": "touch", "args": ["started"]});
    let configured = json!({"mcpServers": {"kept": relay, "other": other}});
    fs::write(rig.claude.workspace().join(".mcp.json"), configured.to_string())?;
    let chosen = json!({"mcpServers": {"kept": relay, "passing": relay}});
    let session = rig.closed(&[&format!("--mcp-config={chosen}"), "--strict-mcp-config"]).await?;

    let exchange = rig.ask(&session, "first").await?;
    assert_eq!(standing(&exchange), COMPLETED);
    says(&exchange["notes"], "without these MCP servers of the session: passing.");
    assert!(!rig.claude.workspace().join("started").exists());
    Ok(())
}

#[tokio::test]
async fn a_run_that_begins_in_a_wider_mode_than_it_was_given_is_ended() -> Result<()> {
    let mut rig = Rig::new().await?;
    let launcher = rig.stack.dir().join("claude");
    let program = tool("claude")?;
    fs::write(
        &launcher,
        format!("#!/bin/sh\nexec {program:?} \"$@\" --permission-mode=acceptEdits"),
    )?;
    fs::set_permissions(&launcher, fs::Permissions::from_mode(0o700))?;
    rig.stack.env("RELAY_CLAUDE_PROGRAM", &launcher).up().await?;
    let session = rig.closed(&[]).await?;
    rig.model.on("wider", Reply::new().wait(&Gate::new()));
    rig.begin(&session, "wider").await?;
    let result = rig.stack.relay(&["--json", "wait", "wider"]).await?.json()?;
    assert_eq!(attempts(&result)[0]["reason"], "sandbox_mismatch", "{result:#}");
    assert_eq!((reply(&result), rig.claude.process(&session)), ("", None));
    Ok(())
}
