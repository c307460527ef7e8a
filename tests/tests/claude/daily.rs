//! Screenshots and live text.

use anyhow::Result;
use relay_sdk::v1::LiveKind::{Commentary, Tool};
use relay_tests::{daily, gate::Gate, model::Reply, says};

use crate::rig::{Rig, answered, standing};

#[tokio::test]
async fn a_closed_session_takes_screenshots_once_and_its_reply_can_be_watched() -> Result<()> {
    let mut rig = Rig::start().await?;
    let session = rig.closed(&[]).await?;
    let wide = daily::asks_with_material(&mut rig.stack, &session, &rig.model).await?;
    assert_eq!(wide["at_host"], "changed");
    daily::watches_a_reply(&rig.stack, &session, &rig.model, Reply::claude_runs).await
}

#[tokio::test]
async fn an_open_session_refuses_an_image_and_shows_each_step() -> Result<()> {
    let rig = Rig::start().await?;
    let (_terminal, session) = rig.open(&[]).await?;
    std::fs::write(rig.stack.dir().join("a.png"), daily::png(8, 8)?)?;
    let refused = rig.exits(1, &["ask", &session, "Look.", "--attach", "a.png"]).await?;
    assert_eq!(standing(&refused), ["failed", "not_sent", "unsupported_attachment"]);
    says(&refused["detail"], "the session is open");
    assert_eq!(rig.model.sends("Look."), 0);

    let gate = Gate::new();
    rig.model.on("x", Reply::new().commentary("Looking.").claude_runs("true"));
    rig.model.on("x", Reply::new().wait(&gate).answer("Done."));
    rig.run_to(&gate, &session, "x").await?;
    let client = rig.stack.client().await?;
    daily::live_text(&client, "x", |it| it == [(Commentary, "Looking."), (Tool, "Bash true")])
        .await?;
    gate.open();
    answered(&rig.finished("x").await?, "Done.");
    Ok(())
}
