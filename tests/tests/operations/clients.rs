//! The orchestrators in `clients/examples`, and `grpcurl`, on the separate services and real Codex.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use relay_tests::{
    Run, Service, Stack,
    codex::Codex,
    model::{Model, Reply},
    repository,
    tls::secured,
    tool,
};
use serde_json::json;
use tokio::process::Command;

use crate::support::program;

fn example(script: &str, generated: &str) -> Result<PathBuf> {
    let examples = repository().join("clients/examples");
    ensure!(
        examples.join(generated).exists(),
        "build the examples first, as `cargo xtask test` does"
    );
    Ok(examples.join(script))
}

fn examples(stack: &Stack, secret: &str) -> Result<[(&'static str, Command); 2]> {
    let mut python = program(stack, tool("example-venv")?.canonicalize()?.join("python"));
    python.arg(example("python/ask.py", "python/relay")?);
    let mut node = program(stack, "node");
    node.arg(example("typescript/dist/ask.js", "typescript/dist")?);
    for command in [&mut python, &mut node] {
        command.env("RELAY_URL", stack.url(Service::Coordinator)).env("RELAY_TOKEN", secret);
    }
    Ok([("python", python), ("typescript", node)])
}

async fn on_codex() -> Result<(Codex, Stack, String)> {
    let codex = Codex::start().await?;
    let mut stack = codex.stack()?;
    stack.serve_separately().await?;
    stack.bind("a", &format!("codex:{}", codex.client.thread().await?)).await?;
    let secret = stack.caller("ci", &["--send", "a"]).await?;
    Ok((codex, stack, secret))
}

#[tokio::test]
async fn python_and_typescript_ask_once_however_often_they_run() -> Result<()> {
    let (codex, stack, secret) = on_codex().await?;
    let trace = "0af7651916cd43dd8448eb211c80319c";
    for (id, mut command) in examples(&stack, &secret)? {
        let question = format!("Grüße from {id} 😀");
        codex.model.on(&question, Reply::new().answer("Zurück 引用"));
        command.args(["a", id, &question]);
        command.env("TRACEPARENT", format!("00-{trace}-b7ad6b7169203331-01"));
        for _ in 0..2 {
            assert_eq!(Run::of(&mut command).await?.ok()?.stdout, "Zurück 引用\n");
        }
        assert_eq!(codex.model.sends(&question), 1);
        assert_eq!(stack.json(&["show", id, "--caller", "ci"]).await?["trace_id"], trace);
    }

    // A pruned exchange is completed, and has no reply to print.
    stack.json(&["prune", "--older-than", "0s"]).await?;
    for (id, mut command) in examples(&stack, &secret)? {
        let run =
            Run::of(command.args(["a", id, &format!("Grüße from {id} 😀")])).await?.exits(1)?;
        assert!(run.stderr.starts_with("pruned: "), "{run:?}");
    }
    Ok(())
}

#[tokio::test]
async fn python_and_typescript_speak_tls_and_report_a_refusal() -> Result<()> {
    let rig = secured().await?.launch().await?;
    for (id, mut command) in examples(&rig.stack, &rig.caller("ci", &["--send", "a"]).await?)? {
        assert_eq!(Run::of(command.args(["a", id, "hello"])).await?.ok()?.stdout, "re: hello\n");
        let refused = Run::of(command.env("RELAY_TOKEN", "wrong")).await?.exits(1)?;
        assert!(refused.stderr.contains("UNAUTHENTICATED"), "{refused:?}");
    }
    Ok(())
}

#[tokio::test]
async fn grpcurl_needs_nothing_but_reflection() -> Result<()> {
    let (codex, stack, secret) = on_codex().await?;
    let (address, header) =
        (stack.address(7440).to_string(), format!("authorization: Bearer {secret}"));
    let grpcurl = async |args: &[&str]| {
        let mut command = program(&stack, tool("grpcurl")?);
        Run::of(command.args(["-plaintext", "-H", &header]).args(args)).await
    };
    let call = async |method: &str, request: serde_json::Value| {
        grpcurl(&["-d", &request.to_string(), &address, &format!("relay.v1.RelayService/{method}")])
            .await
    };
    assert!(grpcurl(&[&address, "list"]).await?.ok()?.stdout.contains("relay.v1.RelayService"));
    let health = grpcurl(&[&address, "grpc.health.v1.Health/Check"]).await?.ok()?;
    assert_eq!(health.json()?["status"], "SERVING");

    let start = |request| json!({"binding": "a", "exchange_id": "g", "request": request});
    call("StartExchange", start("aGk=")).await?.ok()?;
    let waited = call("WaitExchange", json!({"exchange_id": "g"})).await?.ok()?.json()?;
    assert_eq!(waited["exchange"]["remoteAssistantText"], Model::echo("hi"));
    let conflict = call("StartExchange", start("aG8=")).await?;
    assert!(conflict.stderr.contains("ID_CONFLICT"), "{conflict:?}");
    assert_eq!(codex.model.sends("hi"), 1);
    Ok(())
}
