//! Loading a thread has side effects, and none of them may reach its owner.

use relay_proto::carrier::Activity;
use relay_tests::{
    codex::{Codex, Listen, Server, Tap},
    gate::Gate,
    model::Reply,
};
use serde_json::json;

use super::*;

const UNLOAD_AT_ONCE: &str = "thread_unload_delay_secs=0";
const FULL_ACCESS: &str = "sandbox_mode=\"danger-full-access\"";

#[tokio::test]
async fn every_kind_of_sandbox_survives_a_server_of_any_other_kind() -> Result<()> {
    let codex = Codex::start_with(Listen::Unix, &[UNLOAD_AT_ONCE]).await?;
    let extra = tempfile::tempdir()?;
    let open = [
        "sandbox_mode=\"workspace-write\"",
        "sandbox_workspace_write={network_access=true,writable_roots=[\"/var\"]}",
    ];
    let custom = json!({"sandbox_workspace_write": {
        "writable_roots": [extra.path()], "network_access": true, "exclude_slash_tmp": true,
    }});
    for config in [&[FULL_ACCESS][..], &open, &["sandbox_mode=\"read-only\""]] {
        let other = Server::start(&codex.home, Listen::Unix, config).await?;
        let witness = other.client().await?;
        for start in [
            json!({"sandbox": "read-only"}),
            json!({"sandbox": "workspace-write", "approvalPolicy": "on-request"}),
            json!({"sandbox": "workspace-write", "config": custom}),
            json!({"sandbox": "danger-full-access"}),
            json!({"permissions": ":workspace"}),
        ] {
            let thread = codex.client.thread_with(start.clone()).await?;
            let before = codex.client.resume(&thread).await?;
            codex.client.unload(&thread).await?;

            let probe = Probe::new(&other.url, &thread)?;
            assert_eq!(probe.hold().await.obstacle, None, "{start} under {config:?}");
            let after = witness.resume(&thread).await?;
            for field in ["sandbox", "approvalPolicy", "cwd", "model"] {
                assert_eq!(after[field], before[field], "{start} under {config:?}");
            }
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_thread_unloaded_just_as_we_subscribe_keeps_its_sandbox() -> Result<()> {
    let codex = Codex::start_with(Listen::Unix, &[UNLOAD_AT_ONCE, FULL_ACCESS]).await?;
    let thread = codex.client.thread_with(json!({"sandbox": "workspace-write"})).await?;
    let tap = Tap::start(&codex.server.url).await?;
    let probe = Probe::new(&tap.url, &thread)?;
    let gate = tap.hold_call("thread/resume");
    let unload = async {
        gate.reached().await?;
        codex.client.unload(&thread).await.map(|()| gate.open())
    };
    let (seen, unloaded) = tokio::join!(probe.hold(), unload);
    unloaded?;
    assert_eq!(seen.obstacle, None);
    assert_eq!(codex.client.resume(&thread).await?["sandbox"]["type"], "workspaceWrite");
    Ok(())
}

#[tokio::test]
async fn a_sandbox_that_cannot_be_restored_is_not_loaded() -> Result<()> {
    let codex = Codex::start_with(Listen::Unix, &[UNLOAD_AT_ONCE]).await?;
    let thread = codex.client.empty_thread(json!({})).await?;
    let (input, policy) =
        (json!([{"type": "text", "text": "Hi."}]), json!({"type": "externalSandbox"}));
    let params = json!({"threadId": thread, "input": input, "sandboxPolicy": policy});
    codex.client.call("turn/start", params).await?;
    codex.client.event("turn/completed", |_| true).await?;
    codex.client.unload(&thread).await?;

    let seen = Probe::new(&codex.server.url, &thread)?.hold().await;
    assert_eq!(obstacle(&seen), Some(ObstacleCode::SandboxMismatch));
    assert_eq!(codex.client.status(&thread).await?, "notLoaded");
    Ok(())
}

#[tokio::test]
async fn a_load_that_changed_the_sandbox_is_refused_until_it_is_put_right() -> Result<()> {
    let codex = Codex::start_with(Listen::Unix, &[UNLOAD_AT_ONCE, FULL_ACCESS]).await?;
    let thread = codex.client.thread_with(json!({"sandbox": "workspace-write"})).await?;
    codex.client.unload(&thread).await?;
    let tap = Tap::start(&codex.server.url).await?;
    let probe = Probe::new(&tap.url, &thread)?;
    tap.ignore(&["sandbox", "config"]);
    for _ in 0..2 {
        assert_eq!(obstacle(&probe.hold().await), Some(ObstacleCode::SandboxMismatch));
        let unloaded =
            async || codex.client.status(&thread).await.is_ok_and(|it| it == "notLoaded");
        relay_tests::wait_until("the thread to be unloaded", unloaded).await?;
    }
    tap.ignore(&[]);
    assert_eq!(probe.hold().await.obstacle, None);
    assert_eq!(codex.client.resume(&thread).await?["sandbox"]["type"], "workspaceWrite");
    Ok(())
}

#[tokio::test]
async fn messages_that_the_owner_left_queued_go_first() -> Result<()> {
    let mut codex = Codex::start().await?;
    let thread = codex.client.thread().await?;
    codex.restart().await?;
    let input = json!([{"type": "text", "text": "Queued."}]);
    let params = json!({"threadId": thread, "input": input, "clientUserMessageId": "queued"});
    codex.client.call("thread/queue/add", params).await?;
    codex.model.on("Queued.", Reply::new().wait(&Gate::new()));

    let probe = Probe::new(&codex.server.url, &thread)?;
    assert_eq!(probe.peek().await.activity(), Activity::Idle);
    assert_eq!(probe.hold().await.activity(), Activity::Generating);
    Ok(())
}
