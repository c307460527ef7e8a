//! OpenCode accepts any prompt at any time, and says nothing of what became of it.

use reqwest::Method;

use super::*;

#[tokio::test]
async fn text_is_stored_exactly_and_under_the_attempts_id() -> Result<()> {
    let probe = Probe::start().await?;
    let odd = " \u{feff}/init @opencode.json !`id` a\r\nb\r\0 e\u{301} 👩‍👧\n\n";
    for text in [odd, &"0123456789abcdef".repeat(1 << 16)] {
        let sent = probe.send(text).await?;
        let request = &probe.finish(&sent).await?.messages[0];
        assert!(request.text == text && request.client_id == sent.attempt_id);
        assert_eq!(probe.opencode.model().sends(text), 1);
    }
    Ok(())
}

/// Posted again after a later turn, the same id would overwrite the prompt and run it again.
#[tokio::test]
async fn a_message_id_is_never_posted_twice() -> Result<()> {
    let probe = Probe::start().await?;
    let first = probe.send("Once.").await?;
    probe.finish(&first).await?;
    probe.exchange("Later.").await?;

    probe.submit(&Action { attempt_id: first.attempt_id, ..probe.message("Other.").await }).await?;
    probe.exchange("Last.").await?;
    assert_eq!(probe.opencode.prompts(&probe.session).await?, ["Once.", "Later.", "Last."]);
    assert_eq!(probe.opencode.model().requests().len(), 3);
    Ok(())
}

#[tokio::test]
async fn a_204_for_a_prompt_that_was_never_stored_shows_no_delivery() -> Result<()> {
    let probe = Probe::on(OpenCode::start().await?, json!({"agent": "removed"})).await?;
    let fate = probe.host.submit(probe.message("Lost.").await).await;
    assert_eq!(fate.outcome(), Outcome::Acknowledged);
    assert!(fate.proof.contains("does not list it"), "{fate:?}");
    assert_eq!(probe.peek().await.turns, []);
    Ok(())
}

#[tokio::test]
async fn a_prompt_to_a_busy_session_is_refused_and_a_strangers_shares_the_turn() -> Result<()> {
    let probe = Probe::start().await?;
    let (sent, gate) = probe.occupy("Ours.").await?;
    assert_eq!(probe.refusal(probe.message("Too soon.").await).await, Some(ObstacleCode::Busy));

    probe.opencode.say(&probe.session, "Theirs.").await?;
    probe
        .until(&sent, |seen| seen.turns.iter().any(|turn| dialogue(turn).contains(&"Theirs.")))
        .await?;
    probe.script([Reply::new().answer("To both.")]);
    gate.open();
    assert_eq!(
        dialogue(&probe.finish(&sent).await?),
        ["Ours.", "First answer.", "Theirs.", "To both."]
    );
    assert_eq!(probe.opencode.prompts(&probe.session).await?, ["Ours.", "Theirs."]);
    Ok(())
}

#[tokio::test]
async fn a_session_outside_the_servers_own_folder_is_seen_to_be_busy() -> Result<()> {
    let probe = Probe::start().await?;
    probe.occupy("Work.").await?;
    let unscoped = probe.opencode.server.request(Method::GET, "/session/status").send().await?;
    assert_eq!(unscoped.json::<Value>().await?, json!({}));
    assert_eq!(probe.peek().await.activity(), Activity::Generating);
    Ok(())
}

#[tokio::test]
async fn a_steer_joins_the_running_turn_and_no_other() -> Result<()> {
    let probe = Probe::start().await?;
    let (sent, gate) = probe.occupy("Work.").await?;
    let turn_id = probe.peek().await.turns[0].id.clone();
    let steer = |text| probe.action(text, Placement::Steer { turn_id: turn_id.clone() });
    let left = steer("Left.");
    probe.submit(&left).await?;
    probe.script([Reply::new().answer("Went left.")]);
    gate.open();
    let turn = probe.finish(&sent).await?;
    assert_eq!(dialogue(&turn), ["Work.", "First answer.", "Left.", "Went left."]);
    assert_eq!(turn.messages[2].client_id, left.attempt_id);
    assert_eq!(turn.messages[2].generation(), Generation::Continued);

    assert_eq!(probe.refusal(steer("When idle.")).await, Some(ObstacleCode::NotGenerating));
    probe.occupy("More.").await?;
    assert_eq!(probe.refusal(steer("Too late.")).await, Some(ObstacleCode::NotGenerating));
    assert_eq!(probe.opencode.prompts(&probe.session).await?, ["Work.", "Left.", "More."]);
    Ok(())
}

#[tokio::test]
async fn the_sessions_agent_and_model_are_kept() -> Result<()> {
    let probe = Probe::start().await?;
    let path = format!("/session/{}/message", probe.session);
    let (model, parts) = (
        json!({"providerID": "scripted", "modelID": "other"}),
        json!([{"type": "text", "text": "Plan."}]),
    );
    probe.opencode.post(&path, json!({"agent": "plan", "model": model, "parts": parts})).await?;

    probe.exchange("Go on.").await?;
    let step = &probe.opencode.get(&path).await?[3]["info"];
    assert_eq!([&step["agent"], &step["modelID"]], ["plan", "other"]);
    Ok(())
}

#[tokio::test]
async fn a_wrong_password_and_an_archived_session_are_named_and_get_nothing() -> Result<()> {
    let mut probe = Probe::start().await?;
    let archive =
        probe.opencode.server.request(Method::PATCH, &format!("/session/{}", probe.session));
    probe.opencode.call(archive.json(&json!({"time": {"archived": 1}}))).await?;
    assert_eq!(probe.refusal(probe.message("No.").await).await, Some(ObstacleCode::TargetArchived));

    probe.host = host(&probe.opencode.server, "wrong")?;
    assert!(probe.peek().await.obstacle.unwrap().detail.contains("RELAY_OPENCODE_PASSWORD"));
    assert_eq!(probe.refusal(probe.message("No.").await).await, Some(ObstacleCode::Denied));
    assert!(probe.opencode.prompts(&probe.session).await?.is_empty());
    Ok(())
}

#[tokio::test]
async fn a_lone_surrogate_does_not_make_a_session_unreadable() -> Result<()> {
    let probe = Probe::start().await?;
    // No Rust string can hold this prompt's lone surrogate.
    let post =
        probe.opencode.server.request(Method::POST, &format!("/session/{}/message", probe.session));
    let body = r#"{"noReply": true, "parts": [{"type": "text", "text": "a\ud800b"}]}"#;
    probe.opencode.call(post.header("content-type", "application/json").body(body)).await?;
    assert_eq!(dialogue(&probe.peek().await.turns[0]), ["a\u{fffd}b"]);
    Ok(())
}

#[tokio::test]
async fn a_history_of_several_pages_is_read_whole_and_a_revert_hides_its_end() -> Result<()> {
    let probe = Probe::start().await?;
    for number in 0..8 {
        probe.opencode.turn(&probe.session, &format!("Turn {number}.")).await?;
    }
    let all = probe.observe(Window::After(Boundary::default()), "").await;
    let prompts: Vec<_> = all.turns.iter().map(|turn| dialogue(turn)[0]).collect();
    assert_eq!(prompts, probe.opencode.prompts(&probe.session).await?);

    let revert = json!({"messageID": all.turns[1].id});
    probe.opencode.post(&format!("/session/{}/revert", probe.session), revert).await?;
    assert_eq!(probe.peek().await.turns, all.turns[..1]);
    Ok(())
}

#[tokio::test]
async fn a_session_whose_history_only_the_second_api_shows_is_not_taken_for_empty() -> Result<()> {
    let probe = Probe::start().await?;
    let path = format!("/api/session/{}", probe.session);
    let model = json!({"model": {"providerID": "scripted", "id": "m"}});
    probe.opencode.post(&format!("{path}/model"), model).await?;
    let hidden = probe.opencode.get(&format!("{path}/message")).await?;
    assert!(hidden["data"][0].is_object(), "{hidden}");
    assert_eq!(probe.refusal(probe.message("No.").await).await, Some(ObstacleCode::Incapable));
    Ok(())
}
