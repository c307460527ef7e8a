//! Drafts across windows, restarts, imports and a model's answers.

use anyhow::Result;
use relay_tests::{
    Stack,
    console::Window,
    gate::Gate,
    model::{Model, Reply},
};
use serde_json::{Value, json};

use crate::rig::{Rig, ask, conversation, quotes, tick};

fn chat() -> Value {
    conversation("Plans", &["One", "Two", "Never selected"])
}

#[tokio::test]
async fn two_windows_keep_both_versions_and_links_outlive_the_console() -> Result<()> {
    let rig = Rig::with(Stack::new()?, &chat()).await?;
    tick(&rig, 1).await?;
    let other = Window::open(&rig.browser, &rig.link).await?;
    ask(&rig, "From the first window?").await?;
    tick(&other, 2).await?;
    other.sees("#notices", "Another window changed this draft").await?;
    let branch = other.tab.eval("location.href").await?;

    rig.stack.json(&["down"]).await?;
    other.click("#question", "").await?;
    other.write("Typed during the outage").await?;
    other.click(".message input", "Quote message 3,").await?;
    other.sees("#outage", "does not answer").await?;
    other.sees("#saved", "Not saved").await?;
    rig.stack.json(&["console", "--detach"]).await?;
    other.saved().await?;

    rig.visit(&rig.link).await?;
    rig.sees("#preview", "From the first window?").await?;
    assert_eq!(quotes(&rig).await?, ["One"]);
    rig.visit(branch.as_str().unwrap()).await?;
    rig.sees("#preview", "Typed during the outage").await?;
    assert_eq!(quotes(&rig).await?, ["One", "Two", "Never selected"]);
    Ok(())
}

#[tokio::test]
async fn a_failed_import_changes_nothing_and_a_backup_restores_a_deleted_draft() -> Result<()> {
    let rig = Rig::with(Stack::new()?, &chat()).await?;
    // Three clicks before the first is saved.
    rig.tab
        .eval("[1, 2, 3].map(() => document.querySelectorAll('.message input')[1].click())")
        .await?;
    rig.sees("#quotes", "Quote 2").await?;
    ask(&rig, "Why?").await?;
    let preview = rig.text("#preview").await?;
    rig.drop_text(format!("[{},\n{{", conversation("Cut", &["Short"]))).await?;
    rig.sees("#notices", "breaks off at line 2").await?;
    rig.visit(&rig.link).await?;
    rig.sees(".message", "Never selected").await?;
    assert_eq!(rig.text("#preview").await?, preview);

    let backup = rig.download("not for sharing", "draft-backup.NOT-FOR-SHARING.json").await?;
    rig.press("Drafts").await?;
    rig.press("Delete Why?").await?;
    rig.sees("dialog", "Delete this draft?").await?;
    rig.press("Delete").await?;
    rig.sees("#welcome", "").await?;
    rig.drop_text(backup).await?;
    rig.sees("#skipped", "not for sharing").await?;
    rig.sees(".message", "Never selected").await?;
    assert_eq!(rig.text("#preview").await?, preview);

    rig.drop_text("{\"role\":\"user\",\"text\":\"From elsewhere\"}\n{\"ro").await?;
    rig.sees(".message", "From elsewhere").await?;
    rig.sees("#skipped", "1 × half-written line").await?;
    tick(&rig, 1).await?;
    assert_eq!(quotes(&rig).await?, ["Two", "From elsewhere"]);
    Ok(())
}

#[tokio::test]
async fn a_models_background_waits_for_confirmation_and_its_answer_disturbs_no_typing() -> Result<()>
{
    let (mut stack, model) = (Stack::new()?, Model::start().await?);
    stack.env("RELAY_MODEL_URL", model.url()).env("RELAY_MODEL_NAME", "scripted");
    let rig = Rig::with(stack, &chat()).await?;
    let suggestion = |text| json!({ "suggestions": [{ "text": text, "quotes": [1] }] }).to_string();
    let request = async |task| {
        rig.press(task).await?;
        rig.sees("dialog", "scripted at 127.0.0.1").await?;
        rig.press("Ask").await
    };
    tick(&rig, 1).await?;
    assert!(model.requests().is_empty());

    model.next(Reply::new().answer(&suggestion("A guess")));
    request("Suggest").await?;
    rig.sees(".card.proposed", "A guess").await?;
    let preview = rig.text("#preview").await?;
    let exported = rig.download("JSON", "context.pack.json").await?;
    assert!(!preview.contains("A guess") && !exported.contains("A guess"));
    let gate = Gate::new();
    model.next(Reply::new().wait(&gate).answer("It **holds**."));
    request("Ask the model").await?;
    gate.reached().await?;
    ask(&rig, "Still").await?;
    gate.open();
    rig.sees("#model-answer strong", "holds").await?;
    rig.key("Space").await?;
    rig.write("typing").await?;
    rig.sees("#preview", "Still typing").await?;
    rig.sees("#model-answer", "before your last edits").await?;
    assert_eq!(model.requests()[1].user_texts, [preview]);
    rig.press("Close").await?;
    rig.press("Confirm").await?;
    rig.sees("#preview", "> A guess").await?;

    let gate = Gate::new();
    model.next(Reply::new().wait(&gate).answer(&suggestion("A late one")));
    request("Suggest").await?;
    gate.reached().await?;
    ask(&rig, "Edited meanwhile?").await?;
    gate.open();
    rig.sees(".card.proposed", "A late one").await?;

    model.next(Reply::new().answer("I would rather not."));
    request("Suggest").await?;
    rig.sees("#notices", "not the JSON").await?;
    ask(&rig, "And again?").await?;
    rig.sees("#notices", "not the JSON").await?;
    rig.visit(&rig.link).await?;
    rig.sees("#preview", "Edited meanwhile?").await?;
    assert_eq!(rig.texts("#notes .text").await?, ["A guess", "A late one"]);
    Ok(())
}

#[tokio::test]
async fn a_draft_that_was_deleted_elsewhere_says_so_and_keeps_the_edit() -> Result<()> {
    let rig = Rig::with(Stack::new()?, &chat()).await?;
    tick(&rig, 1).await?;
    let other = Window::open(&rig.browser, &rig.link).await?;
    other.press("Drafts").await?;
    other.press("Delete Plans").await?;
    other.sees("dialog", "Delete this draft?").await?;
    other.press("Delete").await?;
    other.sees("#welcome", "").await?;

    tick(&rig, 2).await?;
    rig.sees("#notices", "was deleted in another window").await?;
    rig.reload().await?;
    rig.sees(".message", "Never selected").await?;
    assert_eq!(quotes(&rig).await?, ["One", "Two"]);
    rig.press("Drafts").await?;
    rig.sees("dialog .entry", "2 quotes").await
}
