//! Turns that do not simply answer, on both ways in.

use anyhow::Result;
use relay_tests::{gate::Gate, model::Reply, says, wait_until};
use serde_json::json;

use crate::rig::*;

async fn each_ending(rig: &Rig, session: &str) -> Result<()> {
    for (status, reason) in [(401, "login_required"), (429, "rate_limited"), (501, "turn_failed")] {
        let id = format!("http-{status}");
        rig.model.on(&id, Reply::http_error(status));
        let result = rig.ask(session, &id).await?;
        assert_eq!((standing(&result), reply(&result)), (["failed", "delivered", reason], ""));
        assert_eq!(rig.copies(session, &id)?, [1, 1]);
    }

    rig.model.on("pieces", Reply::new().answer("One, t").incomplete("max_tokens"));
    rig.model.next(Reply::new().answer("wo, ").incomplete("max_tokens"));
    rig.model.next(Reply::new().answer("three."));
    answered(&rig.ask(session, "pieces").await?, "One, two, three.");

    (0..4).for_each(|_| rig.model.next(Reply::new().answer("More").incomplete("max_tokens")));
    let endless = rig.ask(session, "endless").await?;
    assert_eq!((standing(&endless), reply(&endless)), (["failed", "delivered", "truncated"], ""));

    // Claude Code asks again by itself, and keeps nothing of the first answer.
    rig.model.on("cut", Reply::new().stream("A dra").cut());
    answered(&rig.ask(session, "cut").await?, "You said: cut");
    assert_eq!(rig.copies(session, "cut")?, [1, 2]);

    (0..2).for_each(|_| rig.model.next(Reply::new().answer("I can").incomplete("refusal")));
    let refused = rig.ask(session, "refused").await?;
    assert_eq!(standing(&refused), ["failed", "delivered", "safety_refusal"]);

    // The model stops until its sub-agent has reported, and only then gives its answer.
    let (gate, task) = (Gate::new(), json!({"description": "Look", "prompt": "Look into it."}));
    rig.model.on("delegates", Reply::new().tool("Agent", task));
    rig.model.on("delegates", Reply::new().answer("Started."));
    rig.model.on("Look into it.", Reply::new().wait(&gate).answer("A race."));
    rig.model.next(Reply::new().answer("It is a race."));
    rig.run_to(&gate, session, "delegates").await?;
    let has_stopped =
        async || json!(rig.claude.records(session).ok()).to_string().contains("Started.");
    wait_until("the model to stop", has_stopped).await?;
    assert_eq!(rig.exits(3, &["wait", "delegates", "--timeout=4s"]).await?["reason"], "generating");
    gate.open();
    answered(&rig.finished("delegates").await?, "Started.\n\nIt is a race.");

    // The context fills up inside the turn, so it is compacted between the tool and the answer.
    rig.model.on(
        "compacted",
        Reply::new().commentary("Looking.").claude_runs("true").input_tokens(990_000),
    );
    rig.model.next(Reply::new().answer("<summary>So far.</summary>"));
    rig.model.next(Reply::new().answer("After."));
    answered(&rig.ask(session, "compacted").await?, "After.");
    let compactions = || {
        let records = rig.claude.records(session).unwrap_or_default();
        records.iter().filter(|it| it["subtype"] == "compact_boundary").count()
    };
    assert_eq!(compactions(), 1);

    // Here it is full already, so it is compacted before the model sees the request.
    rig.model.on("fills", Reply::new().answer("Full.").input_tokens(990_000));
    answered(&rig.ask(session, "fills").await?, "Full.");
    rig.model.next(Reply::new().answer("<summary>So far.</summary>"));
    answered(&rig.ask(session, "first").await?, "You said: first");
    assert_eq!(compactions(), 2);
    says(&rig.stack.json(&["read", session]).await?["messages"], "One, two, three.");
    Ok(())
}

#[tokio::test]
async fn in_a_closed_session_only_a_whole_answer_is_a_reply() -> Result<()> {
    let rig = Rig::start().await?;
    let session = rig.closed(&[]).await?;
    each_ending(&rig, &session).await?;

    rig.model.on("broken", Reply::new().answer("One, ").stream("tw").cut());
    rig.model.next(Reply::new().answer("two."));
    answered(&rig.ask(&session, "broken").await?, "One, two.");

    // Claude Code would ignore a resend under the first attempt's id.
    rig.model.on("overloaded", Reply::http_error(529));
    let resent = rig.ask(&session, "overloaded").await?;
    answered(&resent, "You said: overloaded");
    assert_eq!(rig.copies(&session, "overloaded")?, [2, 2]);

    // Its tries at compacting fail in the same way.
    (0..20).for_each(|_| rig.model.next(Reply::http_error(400)));
    let full = rig.ask(&session, "too-long").await?;
    assert_eq!((standing(&full), reply(&full)), (["failed", "delivered", "length_limit"], ""));
    Ok(())
}

#[tokio::test]
async fn in_an_open_session_only_a_whole_answer_is_a_reply() -> Result<()> {
    let rig = Rig::start().await?;
    let hook = "if [ -e again ]; then rm again; echo Go on. >&2; exit 2; fi";
    let hooks = json!({"Stop": [{"hooks": [{"type": "command", "command": hook}]}]});
    rig.claude.configure(json!({"hooks": hooks}))?;
    let (_terminal, session) = rig.open(&[]).await?;

    // The model's own end is not the turn's.
    std::fs::write(rig.claude.workspace().join("again"), "")?;
    let gate = Gate::new();
    rig.model.on("hooked", Reply::new().answer("First."));
    rig.model.next(Reply::new().wait(&gate).answer("Second."));
    rig.run_to(&gate, &session, "hooked").await?;
    assert_eq!(
        rig.stack.relay(&["--json", "inspect", "hooked"]).await?.json()?["reason"],
        "generating"
    );
    gate.open();
    answered(&rig.finished("hooked").await?, "First.\n\nSecond.");

    rig.model.on("broken", Reply::new().answer("One, ").stream("tw").cut());
    let broken = rig.ask(&session, "broken").await?;
    assert_eq!((standing(&broken), reply(&broken)), (["failed", "delivered", "turn_failed"], ""));

    each_ending(&rig, &session).await
}
