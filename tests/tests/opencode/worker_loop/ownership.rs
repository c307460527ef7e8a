//! Who has which conversation, server and session.

use relay_proto::carrier::{Obstacle, ObstacleCode};
use reqwest::Method;

use super::*;

#[tokio::test]
async fn a_second_loop_is_refused_until_the_first_is_dead() -> Result<()> {
    let rig = Rig::start("Work.").await?;
    rig.stack.bind("alias", &rig.target).await?;
    rig.conversation("other", "Other work.").await?;
    let gate = rig.hold_worker("Done.");
    let mut first = rig.spawn(&["--max-rounds", "1"])?;
    gate.reached().await?;
    let pid = first.child.id().context("it has ended")?;

    let mut from_another_home = rig.command("alias", &[]);
    from_another_home.env("RELAY_HOME", rig.stack.dir().join("another"));
    from_another_home.env("RELAY_URL", rig.stack.coordinator_url());
    from_another_home.env("RELAY_TOKEN", rig.stack.token()?.expose());
    for (mut second, lock) in
        [(from_another_home, "conversation"), (rig.command("other", &[]), "server")]
    {
        let run = stopped(Run::of(&mut second).await?, 1, "loop_running")?;
        let holder = format!("`advisor` in {} (pid {pid})", rig.opencode.project.dir());
        assert!(run.stderr.contains(&holder), "{run:?}");
        let event = json!({"event": "second_loop_refused", "lock": lock, "holder_pid": pid});
        rig.reported(&run.stderr, event).await?;
    }
    let status = rig.status().await?;
    assert_eq!((&status["pid"], &status["step"]), (&json!(pid), &json!("working")));

    first.child.kill().await?;
    let status = rig.stack.relay(&["loop", "status"]).await?.ok()?.stdout;
    assert!(status.contains("stopped (killed)") && status.contains("1, working"), "{status}");
    let elsewhere = Run::of(&mut rig.command("advisor", &["--dir", "."])).await?;
    stopped(elsewhere, 1, "round_open")?;
    gate.open();
    rig.round("alias").await?.ok()?;
    assert_eq!(rig.advisor.sent(), ["Done."]);
    Ok(())
}

#[tokio::test]
async fn a_conversation_keeps_its_session_and_no_other_gets_it() -> Result<()> {
    let rig = Rig::start("Work.").await?;
    rig.conversation("other", "Other work.").await?;
    let session = async |advisor| {
        let result = rig.round(advisor).await?.ok()?.json()?;
        result["session"].as_str().map(String::from).context("no session")
    };
    let (first, other) = (session("advisor").await?, session("other").await?);
    assert_eq!(session("advisor").await?, first);
    assert_eq!(rig.opencode.prompts(&first).await?, ["Work.", "Step 0."]);
    assert_eq!(rig.opencode.prompts(&other).await?, ["Other work."]);

    let delete = rig.opencode.server.request(Method::DELETE, &format!("/session/{first}"));
    rig.opencode.call(delete).await?;
    assert_eq!(rig.opencode.prompts(&session("advisor").await?).await?, ["Step 2."]);
    Ok(())
}

#[tokio::test]
async fn a_name_that_is_bound_anew_stops_the_loop_and_gets_no_handover() -> Result<()> {
    let rig = Rig::start("Work.").await?;
    let gate = rig.hold_worker("Done.");
    let running = rig.spawn(&[])?;
    gate.reached().await?;
    rig.stack.json(&["unbind", "advisor"]).await?;
    rig.conversation("advisor", "Other work.").await?;
    gate.open();

    let run = stopped(running.end().await?, 1, "conversation_changed")?;
    rig.reported(&run.stderr, json!({"event": "conversation_changed", "pinned": rig.target}))
        .await?;
    assert!(rig.advisor.sent().is_empty());

    rig.stack.bind("first", &rig.target).await?;
    rig.round("first").await?.ok()?;
    let [post] = &rig.advisor.sends()[..] else { panic!("{:?}", rig.advisor.sent()) };
    assert_eq!((&post.target, post.text.as_str()), (&rig.target, "Done."));
    Ok(())
}

#[tokio::test]
async fn an_absent_conversation_is_waited_for_and_a_changed_one_is_not() -> Result<()> {
    let rig = Rig::start("Work.").await?;
    let obstruct = |code, detail| {
        rig.advisor.set(|switches| switches.obstacle = Some(Obstacle::new(code, detail)));
    };
    obstruct(ObstacleCode::Unavailable, "no tab shows it");
    let mut running = rig.spawn(&[])?;
    running.says("no tab shows it").await?;

    obstruct(ObstacleCode::IdentityChanged, "another is in its place");
    let run = stopped(running.end().await?, 1, "conversation_changed")?;
    let event = json!({"event": "conversation_changed", "reason": "identity_changed"});
    rig.reported(&run.stderr, event).await
}

#[tokio::test]
async fn what_cannot_work_is_refused_before_anything_is_consumed() -> Result<()> {
    let rig = Rig::start("Work.").await?;
    rig.stack.json(&["bind", "readable", &rig.target]).await?;
    let mut wrong_password = rig.command("advisor", &[]);
    wrong_password.env("RELAY_OPENCODE_PASSWORD", "wrong");
    let mut bad_pattern = rig.command("advisor", &[]);
    bad_pattern.env("RELAY_REDACT_PATTERNS", "(open");
    for (mut command, code, reason) in [
        (rig.command("advisor", &["--max-rounds", "0"]), 2, "usage"),
        (rig.command("advisor", &["--dir", "missing"]), 1, "unusable_dir"),
        (rig.command("unbound", &[]), 1, "binding_not_found"),
        (rig.command("readable", &[]), 1, "send_not_granted"),
        (bad_pattern, 1, "redaction_failed"),
        (wrong_password, 1, "worker_unavailable"),
        (rig.stack.command(&["loop", "--json", "status", "unbound"]), 1, "loop_not_found"),
    ] {
        stopped(Run::of(&mut command).await?, code, reason)?;
    }
    assert_eq!(rig.status().await?["round"], 0);
    Ok(())
}
