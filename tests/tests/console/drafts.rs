//! Drafts across windows, restarts, imports and a model's answers.

use anyhow::Result;
use relay_tests::{
    Stack,
    console::Window,
    gate::Gate,
    model::{Model, Reply},
};
use serde_json::{Value, json};

use crate::desk::{Desk, ask, conversation, quotes, tick};

fn chat() -> Value {
    conversation("Plans", &["One", "Two", "Never selected"])
}

#[tokio::test]
async fn two_windows_keep_both_versions_and_links_outlive_the_console() -> Result<()> {
    let desk = Desk::with(Stack::new()?, &chat()).await?;
    tick(&desk, 1).await?;
    let other = Window::open(&desk.browser, &desk.link).await?;
    ask(&desk, "From the first window?").await?;
    tick(&other, 2).await?;
    other.sees("#banner", "Another window changed this draft").await?;
    let branch = other.tab.eval("location.href").await?;

    desk.stack.json(&["down"]).await?;
    other.click("#question", "").await?;
    other.write("Typed during the outage").await?;
    other.sees("#banner", "does not answer").await?;
    other.sees("#saved", "Not saved").await?;
    desk.stack.json(&["console", "--detach"]).await?;
    other.saved().await?;

    desk.visit(&desk.link).await?;
    desk.sees("#preview", "From the first window?").await?;
    assert_eq!(quotes(&desk).await?, ["One"]);
    desk.visit(branch.as_str().unwrap()).await?;
    desk.sees("#preview", "Typed during the outage").await?;
    assert_eq!(quotes(&desk).await?, ["One", "Two"]);
    Ok(())
}

#[tokio::test]
async fn a_failed_import_changes_nothing_and_a_backup_restores_a_deleted_draft() -> Result<()> {
    let desk = Desk::with(Stack::new()?, &chat()).await?;
    // Three clicks before the first is saved.
    desk.tab
        .eval("[1, 2, 3].map(() => document.querySelectorAll('.message input')[1].click())")
        .await?;
    desk.sees("#quotes", "Quote 2").await?;
    ask(&desk, "Why?").await?;
    let preview = desk.text("#preview").await?;
    desk.drop_text(format!("[{},\n{{", conversation("Cut", &["Short"]))).await?;
    desk.sees("#banner", "breaks off at line 2").await?;
    desk.visit(&desk.link).await?;
    desk.sees(".message", "Never selected").await?;
    assert_eq!(desk.text("#preview").await?, preview);

    let backup = desk.download("not for sharing", "draft-backup.NOT-FOR-SHARING.json").await?;
    desk.press("Drafts").await?;
    desk.press("Delete Why?").await?;
    desk.sees("dialog", "Delete this draft?").await?;
    desk.press("Delete").await?;
    desk.sees("#welcome", "").await?;
    desk.drop_text(backup).await?;
    desk.sees("#skipped", "not for sharing").await?;
    desk.sees(".message", "Never selected").await?;
    assert_eq!(desk.text("#preview").await?, preview);

    desk.drop_text("{\"role\":\"user\",\"text\":\"From elsewhere\"}\n{\"ro").await?;
    desk.sees(".message", "From elsewhere").await?;
    desk.sees("#skipped", "1 × half-written line").await?;
    tick(&desk, 1).await?;
    assert_eq!(quotes(&desk).await?, ["Two", "From elsewhere"]);
    Ok(())
}

#[tokio::test]
async fn a_models_background_waits_for_confirmation_and_a_late_one_is_refused() -> Result<()> {
    let (mut stack, model) = (Stack::new()?, Model::start().await?);
    stack.env("RELAY_MODEL_URL", model.url()).env("RELAY_MODEL_NAME", "scripted");
    let desk = Desk::with(stack, &chat()).await?;
    let suggestion = |text| json!({ "suggestions": [{ "text": text, "quotes": [1] }] }).to_string();
    let request = async |task| {
        desk.press(task).await?;
        desk.sees("dialog", "scripted at 127.0.0.1").await?;
        desk.press("Ask").await
    };
    tick(&desk, 1).await?;
    assert!(model.requests().is_empty());

    model.next(Reply::new().answer(&suggestion("A guess")));
    request("Suggest").await?;
    desk.sees(".card.proposed", "A guess").await?;
    let preview = desk.text("#preview").await?;
    let exported = desk.download("JSON", "context.pack.json").await?;
    assert!(!preview.contains("A guess") && !exported.contains("A guess"));
    request("Ask the model").await?;
    desk.sees("dialog", &Model::echo(&preview)).await?;
    assert_eq!(model.requests()[1].user_texts, [preview]);
    desk.press("Close").await?;
    desk.press("Confirm").await?;
    desk.sees("#preview", "> A guess").await?;

    let gate = Gate::new();
    model.next(Reply::new().wait(&gate).answer(&suggestion("Too late")));
    request("Suggest").await?;
    gate.reached().await?;
    ask(&desk, "Edited meanwhile?").await?;
    gate.open();
    desk.sees("#banner", "edited while the model worked").await?;
    desk.visit(&desk.link).await?;
    desk.sees("#preview", "Edited meanwhile?").await?;
    assert_eq!(desk.texts("#notes .text").await?, ["A guess"]);
    Ok(())
}
