//! What `bind` and `doctor` say of a host's version. Only the unreleased versions are stand-ins.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use anyhow::{Context, Result};
use axum::{Json, Router, http::StatusCode, response::Html, routing::get};
use relay_tests::{Run, Stack, opencode::Home, tool, wait_for};
use serde_json::json;

/// The status and the detail of the check `name`, with these settings.
pub async fn check(stack: &Stack, name: &str, settings: &[(&str, &str)]) -> Result<String> {
    let mut doctor = stack.command(&["doctor", "--json"]);
    let report = Run::of(doctor.envs(settings.iter().copied())).await?.json()?;
    let mut checks = report["checks"].as_array().context("no checks")?.iter();
    let check = checks.find(|check| check["name"] == name).context("no such check")?;
    Ok(format!("{}: {}", check["status"], check["detail"]).replace('"', ""))
}

#[tokio::test]
async fn doctor_judges_the_version_of_each_program() -> Result<()> {
    let (home, mut stack) = (Home::new()?, Stack::new()?);
    home.install(&mut stack)?;
    stack.up().await?;
    let codex = tool("codex")?.display().to_string();
    for host in ["codex", "opencode"] {
        let found =
            check(&stack, &format!("host {host}"), &[("RELAY_CODEX_PROGRAM", &codex)]).await?;
        assert!(found.starts_with("ok: ") && found.ends_with("when needed"), "{found}");
    }

    let program = stack.dir().join("program");
    for (host, printed, status, words) in [
        ("codex", "codex-cli 0.999.0", "ok", "warning: Codex 0.999.0 is newer than any"),
        ("codex", "no idea", "failed", "it printed no version"),
        ("opencode", "1.99.0", "ok", "warning: OpenCode 1.99.0 is newer than any"),
        ("opencode", "1.17.18", "failed", "can answer one prompt twice"),
        ("opencode", "opencode v2.2.5", "ok", "OpenCode 2.2.5 is started from"),
        ("opencode", "opencode v2.99.0", "ok", "warning: OpenCode 2.99.0 is newer than any"),
        ("opencode", "opencode v3.0.0", "failed", "OpenCode 3.0.0 has an API that Relay does not"),
    ] {
        fs::write(&program, format!("#!/bin/sh\necho {printed}\n"))?;
        fs::set_permissions(&program, fs::Permissions::from_mode(0o700))?;
        let path = program.to_string_lossy();
        let settings = [("RELAY_CODEX_PROGRAM", &*path), ("RELAY_OPENCODE_PROGRAM", &*path)];
        let found = check(&stack, &format!("host {host}"), &settings).await?;
        assert!(found.starts_with(status) && found.contains(words), "{found}");
    }
    Ok(())
}

#[tokio::test]
async fn a_server_of_opencode_3_is_named_as_one_that_cannot_work() -> Result<()> {
    let mut stack = Stack::new()?;
    let info = get(Json(json!({"version": "3.0.0"})));
    let second = Router::new().route("/api/info", info).fallback(Html("<!doctype html>"));
    let listener = tokio::net::TcpListener::bind(stack.address(7470)).await?;
    tokio::spawn(axum::serve(listener, second).into_future());
    let url = format!("http://{}", stack.address(7470));
    stack.env("RELAY_OPENCODE_URL", url).up().await?;

    let refusal = stack.relay(&["bind", "worker", "opencode:ses_a1", "--json"]).await?.exits(1)?;
    assert_eq!(refusal.json()?["reason"], "unsupported_version");
    let found = check(&stack, "host opencode", &[]).await?;
    assert!(found.starts_with("failed: OpenCode 3.0.0 has an API that"), "{found}");
    Ok(())
}

/// The program gives a known version and says which port it was given. The test answers there.
#[tokio::test]
async fn a_private_opencode_3_is_named_once_it_has_started_and_does_not_hold_up_down() -> Result<()>
{
    let mut stack = Stack::new()?;
    let program = stack.dir().join("program");
    let script =
        r#"[ "$1" = --version ] && exec echo 2.2.5; echo "$5" > "$0.port"; exec sleep 600"#;
    fs::write(&program, format!("#!/bin/sh\n{script}\n"))?;
    fs::set_permissions(&program, fs::Permissions::from_mode(0o700))?;
    stack.env("RELAY_OPENCODE_PROGRAM", &program);
    let bind = stack.command(&["bind", "worker", "opencode:ses_a1", "--json"]).spawn()?;
    let port: u16 = wait_for("the program to start", async || {
        let written = fs::read_to_string(program.with_extension("port")).unwrap_or_default();
        Ok(written.strip_suffix('\n').and_then(|port| port.parse().ok()))
    })
    .await?;

    let was_asked = Arc::new(AtomicBool::new(false));
    let info = get(move || {
        let has_started = was_asked.swap(true, Ordering::Relaxed);
        let status = if has_started { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
        async move { (status, Json(json!({"version": "3.0.0"}))) }
    });
    let second = Router::new().route("/api/info", info).fallback(Html("<!doctype html>"));
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", port)).await?;
    tokio::spawn(axum::serve(listener, second).into_future());

    assert_eq!(Run::wait(bind).await?.exits(1)?.json()?["reason"], "unsupported_version");
    assert_eq!(stack.json(&["down"]).await?["host_servers"], json!(["opencode"]));
    Ok(())
}
