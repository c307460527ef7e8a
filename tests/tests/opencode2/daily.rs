//! Screenshots and live text.

use anyhow::Result;
use relay_tests::{daily, model::Reply};
use serde_json::json;

use crate::rig::Rig;

#[tokio::test]
async fn screenshots_arrive_once_and_a_reply_can_be_watched() -> Result<()> {
    let Rig { mut stack, opencode, .. } = Rig::start().await?;
    let wide = daily::asks_with_material(&mut stack, "worker", opencode.model()).await?;
    assert_eq!(wide["at_host"], "changed");
    daily::watches_a_reply(&stack, "worker", opencode.model(), Reply::opencode_shell).await?;

    let model = json!({"model": {"providerID": "scripted", "id": "other"}});
    let session = opencode.session_with(model).await?;
    stack.bind("text-only", &format!("opencode:{session}")).await?;
    let ask = ["--json", "ask", "text-only", "Look.", "--attach", "wide.png"];
    assert_eq!(stack.relay(&ask).await?.exits(1)?.json()?["reason"], "unsupported_attachment");
    assert!(opencode.prompts(&session).await?.is_empty());
    Ok(())
}
