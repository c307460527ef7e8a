//! The Conversations view, on the test host.

use std::fs;

use anyhow::Result;
use relay_proto::carrier::{Obstacle, ObstacleCode, TurnEnd};
use relay_tests::{browser::Engine, daily::png, wait_until};
use serde_json::json;

use crate::rig::{Rig, with_host};

/// The console gets each message, and the page never hears so.
const LOSE_ANSWERS: &str = "(
    window.realStatus ??= Object.getOwnPropertyDescriptor(XMLHttpRequest.prototype, 'status'),
    Object.defineProperty(XMLHttpRequest.prototype, 'status', { get: () => 0 }), 1)";
const HEAR_ANSWERS: &str = "!Object.defineProperty(XMLHttpRequest.prototype, 'status', realStatus)";

#[tokio::test]
async fn bindings_appear_with_what_they_are_doing() -> Result<()> {
    let (stack, host) = with_host().await?;
    host.set(|switches| (switches.title, switches.folder) = ("Parser".into(), "/srv/app".into()));
    let rig = Rig::at(stack, "Conversations").await?;
    rig.sees("#no-conversation", "relay bind reviewer --here").await?;
    let target = host.conversation();
    rig.stack.json(&["bind", "worker", &target]).await?;
    rig.click("#bindings .entry", "workerIdleParsertest · /srv/app").await?;
    rig.sees("#read-only", "--allow-send").await?;

    host.reply_manually();
    host.say(&target, "Typed at the host");
    rig.sees("#turns", "Typed at the host").await?;
    rig.sees("#bindings .entry", "Working").await?;
    rig.stack.bind("worker", &target).await?;
    rig.send("Wait your turn", "Ask next").await?;
    rig.sees("#queue li", "Wait your turnTarget busy").await?;
    host.finish(&target, "Mine");
    wait_until("the send", async || host.sent() == ["Wait your turn"]).await?;
    host.finish(&target, "Yours");
    rig.sees("#turns", "Yours").await?;
    rig.lacks("#queue", "").await?;

    host.reply_with(|_| Some("Half way **there**.".into()));
    rig.stack.json(&["checkpoints", "start", "worker", "--interval-min", "1s"]).await?;
    rig.click("#checkpoints summary", "1 report").await?;
    rig.sees("#checkpoints strong", "there").await?;
    rig.stack.json(&["checkpoints", "stop", "worker"]).await?;

    for (code, status) in [
        (ObstacleCode::LoginRequired, "Waiting for a person"),
        (ObstacleCode::Unavailable, "Out of reach"),
    ] {
        host.set(|switches| switches.obstacle = Some(Obstacle::new(code, status)));
        rig.sees("#conversation-head", status).await?;
        rig.sees("#obstacle", status).await?;
    }
    rig.sees("#turns", "Yours").await
}

#[tokio::test]
async fn what_was_not_sent_comes_back_and_a_resend_or_a_failure_is_marked() -> Result<()> {
    let (stack, host) = with_host().await?;
    let target = host.conversation();
    stack.bind("worker", &target).await?;
    let rig = Rig::talking(stack, "worker", Engine::Chromium).await?;
    let refusal = Obstacle::new(ObstacleCode::UnsupportedAttachment, "no");
    host.set(|switches| switches.refuse_sends = Some(refusal));
    rig.send("Keep me", "Ask").await?;
    rig.sees("#composer-problem", "back in the box").await?;
    host.set(|switches| switches.refuse_sends = None);
    rig.press("Ask").await?;
    rig.sees("#turns", "re: Keep me").await?;

    host.reply_manually();
    rig.stack.json(&["ask", "worker", "Twice", "--resend", "once", "--no-wait"]).await?;
    for sends in [2, 3] {
        wait_until("the send", async || host.sent().len() == sends).await?;
        host.end(&target, TurnEnd::Failed);
    }
    rig.sees("#turns", "Sent again by localFailed").await?;
    rig.sees("#turns", "Relayed by localFailed").await
}

#[tokio::test]
async fn a_double_click_a_lost_answer_and_a_reload_never_send_twice() -> Result<()> {
    let (stack, host) = with_host().await?;
    stack.bind("worker", &host.conversation()).await?;
    let rig = Rig::talking(stack, "worker", Engine::Chromium).await?;
    rig.fill("#message", "Double").await?;
    rig.click_twice("#composer-tools button", "Ask").await?;
    rig.sees("#turns", "re: Double").await?;

    rig.tab.eval(LOSE_ANSWERS).await?;
    rig.fill("#message", "Lost").await?;
    for _ in 0..2 {
        rig.press("Ask").await?;
        rig.sees("#composer-problem", "No answer came").await?;
    }
    rig.sees("#turns", "re: Lost").await?;
    rig.tab.eval("location.reload()").await?;
    rig.sees("#composer-problem", "was sent, once").await?;
    assert_eq!(rig.tab.eval("message.value").await?, "");

    rig.tab.eval(LOSE_ANSWERS).await?;
    rig.fill("#message", "First words").await?;
    rig.press("Ask").await?;
    rig.sees("#turns", "re: First words").await?;
    rig.tab.eval(HEAR_ANSWERS).await?;
    rig.fill("#message", "Second thoughts").await?;
    rig.press("Ask").await?;
    rig.sees("#composer-problem", "An earlier version was sent already").await?;
    rig.tab.eval("(window.isOld = true, location.reload())").await?;
    rig.tab.until("!window.isOld && message.value === 'Second thoughts'").await?;
    assert_eq!(host.sent(), ["Double", "Lost", "First words"]);
    Ok(())
}

#[tokio::test]
async fn a_text_file_joins_the_request_an_image_is_attached_and_a_secret_waits() -> Result<()> {
    let (stack, host) = with_host().await?;
    stack.bind("worker", &host.conversation()).await?;
    let rig = Rig::talking(stack, "worker", Engine::Chromium).await?;
    let key = format!("ghp_{}", "a1B2".repeat(9));
    let saved = format!("\u{feff}one\r\n{key}\r\n");
    for (name, content) in [("a.rs", saved.into_bytes()), ("shot.png", png(8, 8)?)] {
        fs::write(rig.stack.dir().join(name), content)?;
        rig.drop_file(&rig.stack.dir().join(name)).await?;
        rig.sees("#composer .chip", name).await?;
    }
    rig.fill("#message", "Safe?").await?;
    rig.press("Ask").await?;
    rig.sees("#composer-problem", "likely secret in a.rs, line 2").await?;
    assert!(host.sent().is_empty());
    rig.press("Send anyway").await?;
    rig.click("#turns a", "Relayed by local").await?;
    rig.sees("#request .chip", "shot.png").await?;
    assert_eq!(host.sent(), [format!("Safe?\n\nFile: a.rs\n```rs\none\n{key}\n```")]);
    let listed = rig.stack.json(&["list"]).await?;
    assert_eq!(listed["exchanges"][0]["attachments"][0]["media_type"], json!("image/png"));
    Ok(())
}
