//! Which of the model's texts are its answer.

use relay_tests::opencode::Project;

use super::*;

#[tokio::test]
async fn a_preamble_is_left_out_and_text_before_a_cut_only_if_it_is_repeated() -> Result<()> {
    let probe = Probe::start().await?;
    probe.script([
        Reply::new().stream("Let me look.").bash("true"),
        Reply::new().stream("It is do").cut(),
        Reply::new().answer("It is done."),
    ]);
    let turn = probe.exchange("Work.").await?;
    assert_eq!(dialogue(&turn), ["Work.", "It is done."]);
    assert_eq!((turn.end(), turn.tools()), (TurnEnd::Completed, ToolUse::Some));
    assert!(turn.missing_proof.is_empty() && turn.other_items.is_empty(), "{turn:?}");
    let concluding: Vec<_> = turn.messages.iter().map(|message| message.concludes).collect();
    assert_eq!(concluding, [false, false, false, true]);

    probe.script([Reply::new().stream("One, two,").cut(), Reply::new().answer("three.")]);
    let turn = probe.exchange("Count.").await?;
    assert_eq!(dialogue(&turn), ["Count.", "One, two,", "three."]);
    assert_eq!((turn.end(), turn.missing_proof.len()), (TurnEnd::Completed, 1));
    Ok(())
}

#[tokio::test]
async fn a_finished_answer_after_a_stream_dropped_in_a_tool_call_is_bound() -> Result<()> {
    let probe = Probe::start().await?;
    probe.script([
        Reply::new().stream("Let me look.").unfinished_call().fail("server_error"),
        Reply::new().answer("The whole answer."),
    ]);
    let turn = probe.exchange("Work.").await?;
    assert_eq!(dialogue(&turn), ["Work.", "The whole answer."]);
    assert_eq!(turn.end(), TurnEnd::Completed);
    let history = probe.opencode.get(&format!("/session/{}/message", probe.session)).await?;
    let steps = &history.as_array().context("no history")?[1..];
    assert!(matches!(steps, [step] if step.to_string().contains(r#""interrupted":true"#)));

    // A prompt straight after it is a turn of its own.
    probe.opencode.turn(&probe.session, "Theirs.").await?;
    assert_eq!(probe.observe(Window::LastTurns(2), "").await.turns[0].messages, turn.messages);
    Ok(())
}

#[tokio::test]
async fn a_provider_that_labels_its_texts_is_believed() -> Result<()> {
    let project = Project::with_provider("@ai-sdk/openai").await?;
    let probe = Probe::on(OpenCode { server: Server::shared().await?, project }, json!({})).await?;
    // OpenCode takes this API's last event only with a count of tokens.
    let counted = || Reply::new().input_tokens(1);
    probe.script([
        counted().commentary("Thinking.").answer("One.").answer("Two."),
        counted().answer("Three."),
    ]);
    let turn = probe.exchange("Work.").await?;
    assert_eq!((turn.end(), dialogue(&turn)), (TurnEnd::Completed, vec!["Work.", "One.", "Two."]));
    // The boundary is now a text in the middle of a step.
    assert_eq!(dialogue(&probe.exchange("Next.").await?), ["Next.", "Three."]);
    Ok(())
}
