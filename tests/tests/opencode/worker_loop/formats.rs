//! Loops that earlier releases left with a round open, in `tests/fixtures/loops`.

#[path = "../../operations/formats/archive.rs"]
mod archive;

use std::path::Path;

use relay_proto::carrier::{Obstacle, ObstacleCode};
use relay_tests::Service;

use super::*;

const TARGET: &str = "test:fixture";
const HANDOVER: &str = "It is [REDACTED:known_value]. Grüße 😀";

/// Starts `stack` on `opencode`, with an advisor that has given its first instruction.
async fn begin(opencode: &OpenCode, stack: &mut Stack) -> Result<Arc<TestHost>> {
    let advisor = TestHost::new("test");
    advisor.create(TARGET);
    advisor.say(TARGET, "What now?");
    advisor.finish(TARGET, "First.");
    opencode.server.attach(stack);
    stack.add_carrier("test", advisor.clone()).await?;
    stack.up().await?;
    Ok(advisor)
}

async fn round(opencode: &OpenCode, stack: &Stack) -> Result<Run> {
    let dir = opencode.project.dir();
    stack.relay(&["loop", "advisor", "--json", "--dir", dir, "--max-rounds", "1"]).await
}

async fn status(stack: &Stack) -> Result<Value> {
    Ok(stack.json(&["loop", "status"]).await?["loops"][0].take())
}

/// Packs a home with one round done, and a second whose handover the advisor's host refused.
async fn make(fixture: &Path) -> Result<()> {
    let (opencode, mut stack) = (OpenCode::start().await?, Stack::on_redb()?);
    let advisor = begin(&opencode, &mut stack).await?;
    stack.bind("advisor", TARGET).await?;
    fs::write(opencode.project.file(".env"), "PASSWORD=quince-jelly")?;
    advisor.reply_with(|_| Some("Second.".into()));
    round(&opencode, &stack).await?.ok()?;

    let wall = Obstacle::new(ObstacleCode::LoginRequired, "sign in");
    advisor.set(|switches| switches.refuse_sends = Some(wall));
    opencode.model().next(Reply::new().answer("It is quince-jelly. Grüße 😀"));
    stopped(round(&opencode, &stack).await?, 1, "handover_failed")?;
    let facts = json!({"status": status(&stack).await?});
    stack.terminate(Service::All).await?;
    stack.carrier("test")?.stop().await?;
    let kept = ["loops", "store.redb", "journals/test.redb", "evidence"];
    archive::pack(fixture, &stack.home(), &kept, &facts)
}

async fn check(fixture: &Path) -> Result<()> {
    let (opencode, mut stack) = (OpenCode::start().await?, Stack::on_redb()?);
    let facts = archive::unpack(fixture, &stack.home())?;
    let shown = status(&stack).await?;
    assert_eq!((&shown["round"], &shown["step"]), (&json!(2), &json!("posting")));
    let handover = shown["handover_path"].as_str().context("no handover")?;
    assert_eq!(fs::read_to_string(handover)?, HANDOVER);
    for (key, value) in facts["status"].as_object().context("no status")? {
        assert!(key == "handover_path" || shown[key] == *value, "{key} was {value}: {shown:#}");
    }

    let advisor = begin(&opencode, &mut stack).await?;
    advisor.say(TARGET, "You said: First.");
    advisor.finish(TARGET, "Second.");
    advisor.reply_with(|_| Some("Third.".into()));
    round(&opencode, &stack).await?.ok()?;
    assert_eq!(advisor.sent(), [HANDOVER]);
    let post = stack.json(&["show", shown["exchange_id"].as_str().context("no id")?]).await?;
    assert_eq!(post["delivery"], "delivered");
    assert!(opencode.model().requests().is_empty());

    // This folder has no `.env`, so only the loop's own files know the value.
    opencode.model().next(Reply::new().answer("Still quince-jelly."));
    let third = round(&opencode, &stack).await?.ok()?.json()?;
    assert_eq!((&third["round"], &third["loop_id"]), (&json!(3), &shown["loop_id"]));
    let session = third["session"].as_str().context("no session")?;
    assert_eq!(opencode.prompts(session).await?, ["Third."]);
    assert_eq!(advisor.sent(), [HANDOVER, "Still [REDACTED:known_value]."]);
    Ok(())
}

#[tokio::test]
async fn every_committed_loop_posts_its_handover_once_and_goes_on() -> Result<()> {
    for fixture in archive::committed("loops")? {
        check(&fixture).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_loop_made_now_can_serve_as_the_next_fixture() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let fixture = archive::destination("loops", scratch.path())?;
    make(&fixture).await?;
    check(&fixture).await
}
