//! A session that waits for a person shows as merely busy.

use super::*;

fn is_paused(seen: &Observation) -> bool {
    seen.activity() == Activity::Paused
}

#[tokio::test]
async fn a_question_pauses_the_turn_too() -> Result<()> {
    let probe = Probe::start().await?;
    let options = json!([{"label": "Left", "description": "One way"}]);
    let question = json!({"question": "Which way?", "header": "Way", "options": options});
    probe.script([Reply::new().tool("question", json!({"questions": [question]}))]);
    let sent = probe.send("Work.").await?;
    let paused = probe.until(&sent, is_paused).await?;
    assert_eq!(paused.pending_prompt, "OpenCode asks a question: Which way?\n1. Left: One way");

    let id = probe.opencode.get("/question").await?[0]["id"].take();
    let path = format!("/question/{}/reject", id.as_str().context("no question")?);
    probe.opencode.post(&path, json!({})).await?;
    assert_eq!(probe.finish(&sent).await?.end(), TurnEnd::Interrupted);
    Ok(())
}

#[tokio::test]
async fn a_subagents_request_pauses_its_parent_and_counts_no_more_after_an_abort() -> Result<()> {
    let probe = Probe::start().await?;
    let task = json!({"description": "Help", "prompt": "Touch it.", "subagent_type": "general"});
    probe.script([Reply::new().tool("task", task), Reply::new().bash("touch guarded")]);
    let sent = probe.send("Work.").await?;
    probe.until(&sent, is_paused).await?;
    assert_ne!(probe.opencode.get("/permission").await?[0]["sessionID"], *probe.session);

    // An abort reaches the subagent first, and an instant model could finish the turn meanwhile.
    probe.opencode.model().on("Work.", Reply::new().wait(&Gate::new()));
    probe.opencode.post(&format!("/session/{}/abort", probe.session), json!({})).await?;
    assert_eq!(probe.finish(&sent).await?.end(), TurnEnd::Interrupted);
    probe.occupy("More.").await?;
    assert!(probe.opencode.get("/permission").await?[0].is_object(), "it is no longer listed");
    assert_eq!(probe.peek().await.activity(), Activity::Generating);
    Ok(())
}
