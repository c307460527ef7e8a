//! `grpcurl`, on the separate services and real Codex.

use anyhow::Result;
use relay_tests::{Run, Stack, codex::Codex, model::Model, tool};
use serde_json::json;

use crate::support::program;

async fn on_codex() -> Result<(Codex, Stack, String)> {
    let codex = Codex::start().await?;
    let mut stack = codex.stack()?;
    stack.serve_separately().await?;
    stack.bind("a", &format!("codex:{}", codex.client.thread().await?)).await?;
    let secret = stack.caller("ci", &["--send", "a"]).await?;
    Ok((codex, stack, secret))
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
