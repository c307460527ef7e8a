//! How a turn ends, and what only looks like its end.

use relay_tests::opencode::{self, Project};

use super::*;

/// `sent`'s turn, once the session counts as idle although that turn never finished.
async fn stalled(probe: &Probe, sent: &Action) -> Result<Turn> {
    let is_stalled = |seen: &Observation| {
        seen.activity() == Activity::Idle && seen.turns.iter().any(|turn| !turn.messages.is_empty())
    };
    probe.until(sent, is_stalled).await?.turns.pop().context("no turn")
}

/// OpenCode turns idle before it stores the error, when the turn looks just like a crashed one.
#[tokio::test]
async fn a_providers_error_is_a_failure_in_our_own_words_and_never_a_crash() -> Result<()> {
    use ObstacleCode::{HostError, LoginRequired, RateLimited};
    let probe = Probe::start().await?;
    for (status, calls, code) in
        [(401, 1, LoginRequired), (400, 1, HostError), (429, 6, RateLimited), (503, 6, HostError)]
    {
        probe.script(vec![Reply::http_error(status); calls]);
        let turn = probe.exchange("Work.").await?;
        assert_eq!((turn.end(), turn.witness()), (TurnEnd::Failed, Witness::Host));
        assert_eq!(turn.failure.as_ref().map(Obstacle::code), Some(code));
        assert_eq!(turn.failure_is_passing, status == 503, "{status}");
        assert!(!format!("{turn:?}").contains("scripted"), "{turn:?}");
    }
    Ok(())
}

#[tokio::test]
async fn a_truncated_or_aborted_answer_is_not_complete() -> Result<()> {
    let probe = Probe::start().await?;
    probe.script([Reply::new().stream("Half").incomplete("length")]);
    assert_eq!(probe.exchange("Long.").await?.end(), TurnEnd::Truncated);

    let (sent, _gate) = probe.occupy("Work.").await?;
    probe.opencode.post(&format!("/session/{}/abort", probe.session), json!({})).await?;
    assert_eq!(probe.finish(&sent).await?.end(), TurnEnd::Interrupted);
    Ok(())
}

#[tokio::test]
async fn a_request_for_permission_pauses_the_turn_until_a_person_answers() -> Result<()> {
    let probe = Probe::start().await?;
    for (answer, end) in [("reject", TurnEnd::Interrupted), ("once", TurnEnd::Completed)] {
        probe.script([Reply::new().bash("touch guarded")]);
        let sent = probe.send("Work.").await?;
        let paused = probe.until(&sent, |seen| seen.activity() == Activity::Paused).await?;
        assert_eq!(paused.pending_prompt, "OpenCode asks for the permission `bash`: touch guarded");
        assert_eq!(probe.refusal(probe.message("Yes.").await).await, Some(ObstacleCode::Busy));
        probe.opencode.answer(answer).await?;
        assert_eq!(probe.finish(&sent).await?.end(), end);
        assert_eq!(probe.opencode.project.file("guarded").exists(), answer == "once");
    }
    Ok(())
}

#[tokio::test]
async fn a_crashed_turn_has_no_end_and_only_its_own_server_is_idle_after_it() -> Result<()> {
    let home = opencode::Home::new()?;
    let opencode = OpenCode { server: Server::start(&home).await?, project: Project::new().await? };
    let mut probe = Probe::on(opencode, json!({})).await?;
    let (sent, _gate) = probe.occupy("Work.").await?;

    // A second process shares the history, and calls the running session idle.
    let second = Server::start(&home).await?;
    let first = std::mem::replace(&mut probe.host, host(&second, &second.password)?);
    assert_eq!(probe.peek().await.activity(), Activity::Unspecified);
    assert_eq!(probe.refusal(probe.message("Beside it.").await).await, Some(ObstacleCode::Busy));
    drop(second);
    assert_eq!(
        probe.refusal(probe.message("To nobody.").await).await,
        Some(ObstacleCode::Unavailable)
    );

    probe.host = first;
    probe.opencode.server.restart().await?;
    let turn = stalled(&probe, &sent).await?;
    assert_eq!((turn.end(), turn.witness()), (TurnEnd::Unspecified, Witness::Unspecified));
    assert_eq!(probe.exchange("Next.").await?.end(), TurnEnd::Completed);
    assert_eq!(probe.opencode.prompts(&probe.session).await?, ["Work.", "Next."]);
    Ok(())
}

#[tokio::test]
async fn a_persons_own_shell_command_is_a_finished_turn_and_no_prompt_of_theirs() -> Result<()> {
    let probe = Probe::start().await?;
    let command = json!({"agent": "build", "command": "true"});
    probe.opencode.post(&format!("/session/{}/shell", probe.session), command).await?;
    let seen = probe.peek().await;
    assert_eq!((seen.activity(), dialogue(&seen.turns[0])), (Activity::Idle, vec![]));
    assert_eq!(dialogue(&probe.exchange("Next.").await?), ["Next.", "You said: Next."]);
    Ok(())
}
