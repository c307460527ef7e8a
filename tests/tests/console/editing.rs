//! No edit of a pack is lost, changed or made by accident.

use anyhow::Result;
use relay_tests::Stack;
use serde_json::json;

use crate::rig::{Rig, conversation, quotes, tick};

#[tokio::test]
async fn background_comes_back_after_its_quote_was_unticked() -> Result<()> {
    let rig = Rig::with(Stack::new()?, &conversation("Plans", &["One", "Two"])).await?;
    tick(&rig, 1).await?;
    rig.press("Add").await?;
    rig.write("Rests on one.").await?;
    rig.press("Confirm").await?;
    rig.lacks("dialog", "").await?;
    // First it is ticked again before the undoing, and then it is not.
    for ticks in [2, 1] {
        rig.press("Remove this background").await?;
        rig.sees("#undo", "Background was removed").await?;
        for _ in 0..ticks {
            tick(&rig, 1).await?;
            rig.saved().await?;
        }
        rig.press("Undo").await?;
        rig.sees("#preview", "Rests on one.").await?;
        assert_eq!(quotes(&rig).await?, ["One"]);
        // Or the next removal would count as half of a double click.
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    }
    Ok(())
}

#[tokio::test]
async fn a_removal_is_refused_with_its_reason_or_can_be_undone() -> Result<()> {
    let rig = Rig::with(Stack::new()?, &conversation("Plans", &["One", "Two", "Three"])).await?;
    tick(&rig, 1).await?;
    rig.press("Add").await?;
    rig.write("Rests on one.").await?;
    rig.press("Confirm").await?;
    rig.lacks("dialog", "").await?;
    for number in [2, 3] {
        tick(&rig, number).await?;
    }
    rig.sees("#quotes .card", "user · Plans").await?;
    let preview = rig.text("#preview").await?;
    let opening = "document.querySelector('#preview details').offsetHeight";
    let hidden_part = "preview.scrollHeight - preview.clientHeight";
    assert_eq!(rig.tab.eval(&format!("[{opening} < 30, {hidden_part}]")).await?, json!([true, 0]));

    rig.click_twice("#quotes button", "Remove: Quote 2").await?;
    rig.sees("#undo", "Quote 2 was removed").await?;
    assert_eq!(quotes(&rig).await?, ["One", "Three"]);
    rig.press("Remove: Quote 1").await?;
    rig.sees("#notices", "some background rests on it").await?;
    rig.press("Remove this background").await?;
    rig.sees("#undo", "Background was removed").await?;
    rig.press("Undo").await?;
    rig.sees("#undo", "Quote 2 was removed").await?;
    rig.press("Undo").await?;
    rig.lacks("#undo", "").await?;
    assert_eq!(quotes(&rig).await?, ["One", "Two", "Three"]);
    assert_eq!(rig.text("#preview").await?, preview);

    rig.click("#notes input", "").await?;
    rig.lacks("#preview", "Rests on one.").await?;
    rig.press("Edit").await?;
    rig.write("Changed. ").await?;
    rig.press("Confirm").await?;
    rig.sees("#notes .off", "Changed.").await?;
    assert!(!rig.text("#preview").await?.contains("Changed."));
    Ok(())
}

#[tokio::test]
async fn quotes_stay_apart_across_imports_and_an_import_closes_no_dialog() -> Result<()> {
    let rig = Rig::with(Stack::new()?, &conversation("First", &["Left", "Far", "Away"])).await?;
    let (from, to) = (rig.edge("Left", false).await?, rig.centre("#preview", "").await?);
    rig.drag(&from, &to).await?;
    rig.press("Quote the selection").await?;
    assert_eq!(quotes(&rig).await?, ["Left"]);

    rig.press("Add").await?;
    rig.write("Half written").await?;
    let dated = json!([{ "role": "user", "text": "Hi", "timestamp": "2025-03-04T12:00:00Z" }]);
    let dated = json!({ "title": "Dated", "messages": dated });
    rig.drop_text(json!([conversation("Second", &["Rite"]), dated])).await?;
    rig.sees("#catalog .entry", "2025").await?;
    assert_eq!(
        rig.tab.eval("document.querySelector('dialog textarea').value").await?,
        "Half written"
    );
    rig.press("Back").await?;
    rig.click("#catalog .entry", "Second").await?;
    rig.sees(".message", "Rite").await?;
    tick(&rig, 1).await?;
    assert_eq!(quotes(&rig).await?, ["Left", "Rite"]);
    rig.sees(".message.chosen", "Quote 2").await?;

    rig.drop_text(rig.download("JSON", "context.pack.json").await?).await?;
    rig.sees(".message.chosen", "Left").await?;
    assert_eq!(rig.texts(".message.chosen .badge").await?, ["Quote 1", "Quote 2"]);
    Ok(())
}
