//! Screenshots and live text.

use anyhow::Result;
use relay_tests::{daily, model::Reply, says};

use crate::rig::Rig;

#[tokio::test]
async fn screenshots_arrive_once_and_a_reply_can_be_watched() -> Result<()> {
    let mut rig = Rig::start().await?;
    let thread = rig.thread().await?;
    let wide = daily::asks_with_material(&mut rig.stack, &thread, &rig.model).await?;
    assert_eq!(wide["at_host"], "unchanged");
    daily::watches_a_reply(&rig.stack, &thread, &rig.model, Reply::run).await?;

    // Codex would drop its connection for the first, and has no place for the second.
    let large = [daily::png(8, 8)?, vec![0; 8 << 20]].concat();
    for (name, content, words) in
        [("large.png", large, "is 8388608"), ("a.pdf", b"%PDF".into(), "application/pdf")]
    {
        std::fs::write(rig.stack.dir().join(name), content)?;
        let refusal = rig.exits(1, &["ask", &thread, "Look.", "--attach", name]).await?;
        assert_eq!(refusal["reason"], "unsupported_attachment");
        says(&refusal["detail"], words);
    }
    assert_eq!(rig.tap.count("turn/start"), 2);
    Ok(())
}
