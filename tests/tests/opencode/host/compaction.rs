//! After a compaction, the answer's parent is a prompt that OpenCode wrote itself.

use relay_tests::opencode::CONTEXT_TOKENS;

use super::*;

/// The dialogue of a turn in which the model gives all of `replies`, one of them a summary.
async fn compacted(replies: [Reply; 3]) -> Result<Vec<String>> {
    let probe = Probe::start().await?;
    probe.exchange("Earlier.").await?;
    probe.script(replies);
    let turn = probe.exchange("Work.").await?;
    let history = probe.opencode.get(&format!("/session/{}/message", probe.session)).await?;
    assert!(history.to_string().contains(r#""type":"compaction""#), "{history:#}");
    assert_eq!((turn.end(), probe.opencode.model().requests().len()), (TurnEnd::Completed, 4));
    Ok(dialogue(&turn).into_iter().map(String::from).collect())
}

fn says(text: &str) -> Reply {
    Reply::new().answer(text)
}

#[tokio::test]
async fn in_the_middle_of_the_work_it_does_not_end_the_turn() -> Result<()> {
    let step = Reply::new().bash("true").input_tokens(CONTEXT_TOKENS);
    assert_eq!(compacted([step, says("Summary."), says("Done.")]).await?, ["Work.", "Done."]);
    Ok(())
}

#[tokio::test]
async fn after_the_answer_it_does_not_replace_the_answer() -> Result<()> {
    let answer = says("Done.").input_tokens(CONTEXT_TOKENS);
    assert_eq!(
        compacted([answer, says("Summary."), says("What next?")]).await?,
        ["Work.", "Done."]
    );
    Ok(())
}

#[tokio::test]
async fn after_a_refused_request_its_copy_of_the_prompt_is_no_strangers() -> Result<()> {
    let replies = [Reply::http_error(413), says("Summary."), says("Done.")];
    assert_eq!(compacted(replies).await?, ["Work.", "Done."]);
    Ok(())
}
