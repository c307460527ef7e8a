//! What the background processes keep of their caller, and when they leave.

use std::{fs, process::Stdio};

use anyhow::{Context, Result};
use relay_tests::{PATIENCE, Run, relay_binary, says, system::is_running, wait_until};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    time::timeout,
};

use super::{begin, check, codex_user, new_user, server_pid};
use crate::support::program;

#[tokio::test]
async fn no_background_process_keeps_its_callers_lock_or_pipe() -> Result<()> {
    let (_codex, stack, target) = codex_user().await?;
    // `cat` ends only when nobody has descriptor 3 open.
    let script = r#"set -e -o pipefail
        flock job.lock "$0" bind a "$1" 3>&1 >/dev/null | cat
        flock job.lock "$0" console --detach --port 0 3>&1 >/dev/null | cat
        flock --nonblock job.lock true"#;
    let mut job = program(&stack, "bash");
    Run::of(job.args(["-c", script]).arg(relay_binary()?).arg(&target)).await?.ok()?;
    let down = stack.json(&["down"]).await?;
    assert_eq!([&down["stopped"], &down["console"]], [true, true]);
    assert_eq!(down["host_servers"], json!(["codex"]));
    Ok(())
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_low_limit_on_open_files_is_raised_as_far_as_allowed() -> Result<()> {
    let stack = new_user()?;
    let script = r#"ulimit -Sn 256 && ulimit -Hn 900 && "$0" up --detach --json"#;
    let mut shell = program(&stack, "bash");
    let up = Run::of(shell.args(["-c", script]).arg(relay_binary()?)).await?.ok()?.json()?;
    let limits = fs::read_to_string(format!("/proc/{}/limits", up["pid"]))?;
    says(&Vec::from_iter(limits.split_whitespace()).join(" "), "Max open files 900 900");
    Ok(())
}

#[tokio::test]
async fn a_replaced_program_is_reported_and_an_open_mcp_server_starts_the_new_one() -> Result<()> {
    let stack = new_user()?;
    let installed = stack.dir().join("relay");
    let install = async || {
        let mut copy = program(&stack, "sh");
        copy.args(["-c", r#"cp "$0" new && mv new relay"#]).arg(relay_binary()?);
        Run::of(&mut copy).await?.ok().map(drop)
    };
    install().await?;
    let mut mcp = program(&stack, &installed);
    mcp.arg("mcp").stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
    let mut mcp = mcp.spawn()?;
    let (mut calls, answers) = (mcp.stdin.take().unwrap(), mcp.stdout.take().unwrap());
    let mut answers = BufReader::new(answers).lines();
    let mut call = async |id: Option<u8>, method: &str, params: Value| -> Result<Value> {
        let mut frame = json!({ "jsonrpc": "2.0", "method": method, "params": params });
        id.into_iter().for_each(|id| frame["id"] = id.into());
        calls.write_all(format!("{frame}\n").as_bytes()).await?;
        if id.is_none() {
            return Ok(Value::Null);
        }
        Ok(serde_json::from_str(
            &timeout(PATIENCE, answers.next_line()).await??.context("no answer")?,
        )?)
    };
    let client = json!({ "name": "test", "version": "1" });
    let hello =
        json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client });
    call(Some(1), "initialize", hello).await?;
    call(None, "notifications/initialized", json!({})).await?;

    install().await?;
    let listed =
        call(Some(2), "tools/call", json!({ "name": "relay_bindings", "arguments": {} })).await?;
    assert_eq!(listed["result"]["structuredContent"]["bindings"], json!([]), "{listed}");
    let status = stack.json(&["status"]).await?;
    assert_eq!(status["version"], env!("CARGO_PKG_VERSION"));
    assert_eq!(status["version_differs"], false);

    install().await?;
    says(&stack.relay(&["status"]).await?.ok()?.stdout, "Run `relay restart`");
    says(&check(&stack, "version").await?["detail"], "was replaced");
    Run::of(program(&stack, &installed).arg("restart")).await?.ok()?;
    assert_eq!(stack.json(&["status"]).await?["version_differs"], false);
    Ok(())
}

#[tokio::test]
async fn the_processes_of_a_deleted_home_leave_and_the_next_home_works() -> Result<()> {
    // A database would outlive the home, with its unfinished exchange and the old stack's lease.
    let (codex, stack, target) = super::codex_user_with(relay_tests::Stack::on_redb()?).await?;
    stack.bind("a", &target).await?;
    let console = stack.json(&["console", "--detach", "--port", "0"]).await?["pid"].take();
    let _gate = begin(&stack, &codex.model, "a", "lost").await?;
    let pids =
        [stack.json(&["status"]).await?["pid"].take(), server_pid(&stack, "codex")?, console];
    assert!(pids.iter().all(is_running));

    // Moved first, since the stack may be writing, which would make a plain deletion fail.
    fs::rename(stack.home(), stack.dir().join("deleted"))?;
    let deleted = std::time::Instant::now();
    let leaving = async {
        wait_until("the processes to leave", async || !pids.iter().any(is_running)).await?;
        eprintln!("they left after {:?}", deleted.elapsed());
        anyhow::Ok(())
    };
    tokio::try_join!(leaving, stack.bind("b", &target))?;
    assert_eq!(
        stack.json(&["ask", "b", "Again."]).await?["remote_assistant_text"],
        "You said: Again."
    );
    assert_eq!(codex.model.sends("lost"), 1);

    let pids = [stack.json(&["status"]).await?["pid"].take(), server_pid(&stack, "codex")?];
    fs::remove_dir_all(stack.home())?;
    wait_until("the processes to leave", async || !pids.iter().any(is_running)).await?;
    assert!(!stack.home().exists());
    Ok(())
}

#[tokio::test]
async fn a_deleted_home_takes_the_command_of_an_opencode_turn_with_it() -> Result<()> {
    let user = super::OpenCodeUser::new().await?;
    let (stack, noted) = (&user.stack, user.stack.dir().join("pid"));
    stack.bind("a", &user.targets[0]).await?;
    let command = format!("echo $$ > {}; sleep 120", noted.display());
    user.project.model.on("Sleep.", relay_tests::model::Reply::new().bash(&command));
    stack.json(&["ask", "a", "Sleep.", "--no-wait"]).await?;
    let shell =
        async || Ok(fs::read(&noted).ok().and_then(|pid| serde_json::from_slice(&pid).ok()));
    let pids = [relay_tests::wait_for("the command", shell).await?, server_pid(stack, "opencode")?];
    assert!(pids.iter().all(is_running));

    fs::rename(stack.home(), stack.dir().join("deleted"))?;
    wait_until("the processes to leave", async || !pids.iter().any(is_running)).await?;
    assert!(!stack.home().join("servers/opencode").exists());
    Ok(())
}
