//! Who has which conversation, server and session.

use relay_proto::carrier::{Obstacle, ObstacleCode};
use reqwest::Method;

use super::*;

#[tokio::test]
async fn a_second_loop_is_refused_until_the_first_is_dead() -> Result<()> {
    let desk = Desk::start("Work.").await?;
    desk.stack.bind("alias", &desk.target).await?;
    desk.conversation("other", "Other work.").await?;
    let gate = desk.hold_worker("Done.");
    let mut first = desk.spawn(&["--max-rounds", "1"])?;
    gate.reached().await?;
    let pid = first.child.id().context("it has ended")?;

    let mut from_another_home = desk.command("alias", &[]);
    from_another_home.env("RELAY_HOME", desk.stack.dir().join("another"));
    from_another_home.env("RELAY_URL", desk.stack.coordinator_url());
    from_another_home.env("RELAY_TOKEN", desk.stack.token()?.expose());
    for (mut second, lock) in
        [(from_another_home, "conversation"), (desk.command("other", &[]), "server")]
    {
        let run = stopped(Run::of(&mut second).await?, 1, "loop_running")?;
        let holder = format!("`advisor` in {} (pid {pid})", desk.opencode.project.dir());
        assert!(run.stderr.contains(&holder), "{run:?}");
        let event = json!({"event": "second_loop_refused", "lock": lock, "holder_pid": pid});
        desk.reported(&run.stderr, event).await?;
    }
    let status = desk.status().await?;
    assert_eq!((&status["pid"], &status["step"]), (&json!(pid), &json!("working")));

    first.child.kill().await?;
    let status = desk.stack.relay(&["loop", "status"]).await?.ok()?.stdout;
    assert!(status.contains("stopped (killed)") && status.contains("1, working"), "{status}");
    let elsewhere = Run::of(&mut desk.command("advisor", &["--dir", "."])).await?;
    stopped(elsewhere, 1, "round_open")?;
    gate.open();
    desk.round("alias").await?.ok()?;
    assert_eq!(desk.advisor.sent(), ["Done."]);
    Ok(())
}

#[tokio::test]
async fn a_conversation_keeps_its_session_and_no_other_gets_it() -> Result<()> {
    let desk = Desk::start("Work.").await?;
    desk.conversation("other", "Other work.").await?;
    let session = async |advisor| {
        let result = desk.round(advisor).await?.ok()?.json()?;
        result["session"].as_str().map(String::from).context("no session")
    };
    let (first, other) = (session("advisor").await?, session("other").await?);
    assert_eq!(session("advisor").await?, first);
    assert_eq!(desk.opencode.prompts(&first).await?, ["Work.", "Step 0."]);
    assert_eq!(desk.opencode.prompts(&other).await?, ["Other work."]);

    let delete = desk.opencode.server.request(Method::DELETE, &format!("/session/{first}"));
    desk.opencode.call(delete).await?;
    assert_eq!(desk.opencode.prompts(&session("advisor").await?).await?, ["Step 2."]);
    Ok(())
}

#[tokio::test]
async fn a_name_that_is_bound_anew_stops_the_loop_and_gets_no_handover() -> Result<()> {
    let desk = Desk::start("Work.").await?;
    let gate = desk.hold_worker("Done.");
    let running = desk.spawn(&[])?;
    gate.reached().await?;
    desk.stack.json(&["unbind", "advisor"]).await?;
    desk.conversation("advisor", "Other work.").await?;
    gate.open();

    let run = stopped(running.end().await?, 1, "conversation_changed")?;
    desk.reported(&run.stderr, json!({"event": "conversation_changed", "pinned": desk.target}))
        .await?;
    assert!(desk.advisor.sent().is_empty());

    desk.stack.bind("first", &desk.target).await?;
    desk.round("first").await?.ok()?;
    let [post] = &desk.advisor.sends()[..] else { panic!("{:?}", desk.advisor.sent()) };
    assert_eq!((&post.target, post.text.as_str()), (&desk.target, "Done."));
    Ok(())
}

#[tokio::test]
async fn an_absent_conversation_is_waited_for_and_a_changed_one_is_not() -> Result<()> {
    let desk = Desk::start("Work.").await?;
    let obstruct = |code, detail| {
        desk.advisor.set(|switches| switches.obstacle = Some(Obstacle::new(code, detail)));
    };
    obstruct(ObstacleCode::Unavailable, "no tab shows it");
    let mut running = desk.spawn(&[])?;
    running.says("no tab shows it").await?;

    obstruct(ObstacleCode::IdentityChanged, "another is in its place");
    let run = stopped(running.end().await?, 1, "conversation_changed")?;
    let event = json!({"event": "conversation_changed", "reason": "identity_changed"});
    desk.reported(&run.stderr, event).await
}

#[tokio::test]
async fn what_cannot_work_is_refused_before_anything_is_consumed() -> Result<()> {
    let desk = Desk::start("Work.").await?;
    desk.stack.json(&["bind", "readable", &desk.target]).await?;
    let mut wrong_password = desk.command("advisor", &[]);
    wrong_password.env("RELAY_OPENCODE_PASSWORD", "wrong");
    let mut bad_pattern = desk.command("advisor", &[]);
    bad_pattern.env("RELAY_REDACT_PATTERNS", "(open");
    for (mut command, code, reason) in [
        (desk.command("advisor", &["--max-rounds", "0"]), 2, "usage"),
        (desk.command("advisor", &["--dir", "missing"]), 1, "unusable_dir"),
        (desk.command("unbound", &[]), 1, "binding_not_found"),
        (desk.command("readable", &[]), 1, "send_not_granted"),
        (bad_pattern, 1, "redaction_failed"),
        (wrong_password, 1, "worker_unavailable"),
        (desk.stack.command(&["loop", "--json", "status", "unbound"]), 1, "loop_not_found"),
    ] {
        stopped(Run::of(&mut command).await?, code, reason)?;
    }
    assert_eq!(desk.status().await?["round"], 0);
    Ok(())
}
