//! How each kind of turn ends. The cases of a test share one session, so each also shows that the
//! one before it left the session usable.

use anyhow::Result;
use relay_tests::{gate::Gate, model::Reply, opencode::CONTEXT_TOKENS, says, wait_for};
use serde_json::json;

use crate::rig::{Rig, answers, text};

#[tokio::test]
async fn an_answer_is_whole_however_it_was_broken_up() -> Result<()> {
    let rig = Rig::start().await?;
    let at_limit = |text| Reply::new().stream(text).incomplete("length");
    let cut = |text| Reply::new().stream(text).cut();
    let full = Reply::new().opencode_shell("true").input_tokens(CONTEXT_TOKENS);
    for (id, replies, expected, lacks_proof) in [
        (
            "tool",
            vec![answers("Looking.").opencode_shell("true"), answers("Done.")],
            "Done.",
            false,
        ),
        ("limit", vec![at_limit("In"), at_limit("divi"), answers("sible.")], "Indivisible.", false),
        ("cut", vec![cut("Half "), answers("and half.")], "Half and half.", true),
        ("retried", vec![Reply::http_error(500), answers("At last.")], "At last.", false),
        (
            "compacted",
            vec![full, answers("## Objective\n- Work."), answers("Done.")],
            "Done.",
            false,
        ),
    ] {
        let result = rig.exchange(id, replies, "reply_bound").await?;
        assert_eq!(result["remote_assistant_text"], expected, "{id}");
        assert_eq!(
            result["missing_proof"].to_string().contains("ended early"),
            lacks_proof,
            "{id}"
        );
    }
    let rows = rig.opencode.rows(&rig.session).await?;
    assert!(rows.iter().any(|it| it["type"] == "compaction" && it["status"] == "completed"));
    assert_eq!(rig.prompts().await?, ["tool", "limit", "cut", "retried", "compacted"]);
    Ok(())
}

#[tokio::test]
async fn a_turn_without_an_answer_fails_with_its_cause_and_is_not_resent() -> Result<()> {
    let rig = Rig::start().await?;
    let at_limit = Reply::new().stream("More").incomplete("length");
    let cases = [
        ("empty", vec![Reply::new()], "reply_missing"),
        ("key", vec![Reply::http_error(401)], "login_required"),
        ("bad", vec![Reply::http_error(400)], "turn_failed"),
        ("filter", vec![Reply::new().stream("So").incomplete("content_filter")], "safety_refusal"),
        ("endless", vec![at_limit; 3], "truncated"),
    ];
    for (id, replies, reason) in cases {
        let result = rig.exchange(id, replies, reason).await?;
        assert_eq!(result["delivery"], "delivered");
        assert!(
            !text(&result["detail"]).contains("scripted"),
            "it quotes the provider: {result:#}"
        );
    }
    let _never = rig.begin_held("stopped", |it| it).await?;
    rig.opencode.interrupt(&rig.session).await?;
    rig.ends("stopped", "interrupted").await?;

    rig.post("model", json!({"model": {"providerID": "scripted", "id": "removed"}})).await?;
    says(&rig.exchange("unrouted", [], "turn_failed").await?["detail"], "no provider");
    let sent = ["empty", "key", "bad", "filter", "endless", "stopped", "unrouted"];
    assert_eq!(rig.prompts().await?, sent);
    Ok(())
}

#[tokio::test]
async fn what_a_person_is_asked_pauses_the_exchange_and_a_refusal_is_told() -> Result<()> {
    let rig = Rig::start().await?;
    let pause = async |id: &str, step: Reply, asked: &str| {
        rig.model().on(id, step);
        rig.begin(id).await?;
        says(&rig.stack.reaches(id, "reason", "paused").await?["waiting"]["pending_prompt"], asked);
        anyhow::Ok(())
    };
    for (id, reply, reason, note) in [
        ("yes", json!({"decision": "once"}), "reply_bound", "[]"),
        ("not-that", json!({"decision": "reject", "message": "No."}), "reply_bound", "was refused"),
        ("no", json!({"decision": "reject"}), "denied", "takes the turn up again"),
    ] {
        let (file, command) = (format!("guarded-{id}"), format!("touch guarded-{id}"));
        pause(id, Reply::new().opencode_shell(&command), &command).await?;
        rig.opencode.answer(&rig.session, reply).await?;
        says(&rig.ends(id, reason).await?["notes"], note);
        assert_eq!(rig.opencode.project.file(&file).exists(), id == "yes");
    }

    let options = ["Left", "Right"].map(|label| json!({"label": label, "description": "A way"}));
    let questions = json!([{"question": "Which way?", "header": "Way", "options": options}]);
    pause("ask", Reply::new().tool("question", json!({"questions": questions})), "Which way?")
        .await?;
    rig.opencode.interrupt(&rig.session).await?;
    rig.ends("ask", "interrupted").await.map(drop)
}

#[tokio::test]
async fn input_before_the_answer_shares_the_turn_and_input_around_it_does_not() -> Result<()> {
    let rig = Rig::start().await?;
    let step = |it: Reply| it.opencode_shell("true");

    rig.run_command().await?;
    rig.begin("after-command").await?;
    assert_eq!(rig.reply("after-command").await?, "You said: after-command");

    let gate = rig.begin_held("followed", |it| it.answer("Ours.")).await?;
    rig.post("prompt", json!({"text": "Queued.", "delivery": "queue"})).await?;
    gate.open();
    assert_eq!(rig.reply("followed").await?, "Ours.");

    // The model's own background command reports within the turn, and is nobody else's input.
    let job = json!({"command": "true", "background": true});
    let gate = Gate::new();
    rig.script([Reply::new().tool("shell", job), step(Reply::new().wait(&gate)), answers("Ran.")]);
    rig.begin("background").await?;
    gate.reached().await?;
    wait_for("the command's report", async || {
        let (inbox, rows) =
            (rig.opencode.inbox(&rig.session).await?, rig.opencode.rows(&rig.session).await?);
        Ok(json!([inbox, rows]).to_string().contains("jobID").then_some(()))
    })
    .await?;
    gate.open();
    assert_eq!(rig.reply("background").await?, "Ran.");

    let gate = rig.begin_held("steered", step).await?;
    rig.opencode.say(&rig.session, "Theirs.").await?;
    gate.open();
    let shared = rig.ends("steered", "interleaved").await?;
    assert_eq!(shared["remote_assistant_text"], "You said: Theirs.");

    let gate = rig.begin_held("command", step).await?;
    rig.run_command().await?;
    gate.open();
    rig.ends("command", "interleaved").await.map(drop)
}
