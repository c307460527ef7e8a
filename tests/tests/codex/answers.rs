//! The reply is all of a turn's answer text, and what Relay does not know is never passed over.

use anyhow::Result;
use relay_packs::{Role, import::Import};
use relay_tests::{
    gate::Gate,
    model::{Model, Reply},
};
use serde_json::json;

use crate::rig::*;

/// Codex offers this model a tool for questions that do not wait.
const MODEL_THAT_ASKS: &str = "gpt-6-sol";

#[tokio::test]
async fn an_answer_in_several_items_comes_back_whole() -> Result<()> {
    let rig = Rig::new(&["model_providers.scripted.stream_max_retries=1"]).await?.up().await?;
    let thread = rig.owner().thread_with(json!({"model": MODEL_THAT_ASKS})).await?;
    let thread = bind(&rig.stack, thread).await?;
    let new = Reply::new;
    let (one, two) = (|| new().answer("One."), || new().answer("Two."));
    for (prompt, replies, expected) in [
        (
            "Parts.",
            vec![new().commentary("Hm.").partial_answer("One.").answer("Two.")],
            "One.\n\nTwo.",
        ),
        ("A part alone.", vec![new().partial_answer("One.")], "One."),
        ("A question alone.", vec![new().ask_aside("Which?"), new()], "Which?"),
        ("A retry.", vec![one().cut(), two()], "One.\n\nTwo."),
        ("An afterthought.", vec![one().tool("get_goal", json!({})), two()], "One.\n\nTwo."),
    ] {
        replies.into_iter().for_each(|reply| rig.model.on(prompt, reply));
        let result = rig.stack.json(&["ask", &thread, prompt]).await?;
        assert_eq!((standing(&result), reply(&result)), (COMPLETED, expected), "{prompt}");
        assert_eq!(result["missing_proof"], json!([]), "{prompt}");
        assert_eq!(
            rig.codex.home.inputs(&thread)?.concat().iter().filter(|it| *it == prompt).count(),
            1
        );
    }

    let gate = Gate::new();
    rig.model.on("Ask.", new().ask_aside("Which one?"));
    rig.model.on("Ask.", new().wait(&gate).answer("The first."));
    rig.begin(&thread, "a", "Ask.").await?;
    gate.reached().await?;
    assert_eq!(rig.stack.json(&["inspect", "a"]).await?["state"], "awaiting");
    gate.open();
    assert_eq!(reply(&rig.settled("a").await?), "Which one?\n\nThe first.");
    Ok(())
}

#[tokio::test]
async fn a_plan_and_a_review_are_each_given_once() -> Result<()> {
    let rig = Rig::start().await?;
    let thread = rig.thread().await?;
    let mode = json!({"mode": "plan", "settings": {"model": "scripted"}});
    let settings = json!({"threadId": thread, "collaborationMode": mode});
    rig.owner().call("thread/settings/update", settings).await?;
    let planned = "I propose this.\n<proposed_plan>\nAdd an index.\n</proposed_plan>";
    rig.model.on("Plan.", Reply::new().answer(planned));
    let result = rig.stack.json(&["ask", &thread, "Plan."]).await?;
    assert_eq!(
        (standing(&result), reply(&result)),
        (COMPLETED, "Add an index.\n\n\nI propose this.\n")
    );

    rig.model.next(Reply::new().answer("No findings."));
    let review = json!({"threadId": thread, "target": {"type": "custom", "instructions": "Look."}});
    let started = rig.owner().call("review/start", review).await?;
    rig.owner().turn_ended(text(&started["turn"]["id"])).await?;
    let read = rig.stack.json(&["read", &thread]).await?;
    let answers = list(&read["messages"]).iter().filter(|it| it["commentary"] != true);
    assert_eq!(answers.filter(|it| it["text"] == "No findings.").count(), 1, "{read:#}");
    assert_eq!(reply(&rig.stack.json(&["ask", &thread, "Next."]).await?), Model::echo("Next."));

    let rollout = std::fs::read_to_string(rig.codex.home.rollout(&thread)?)?;
    let imported = Import::bytes(rollout).one(None)?.0;
    for words in ["I propose this.", "Add an index.", "No findings."] {
        let shown = imported.dialogue().filter(|it| it.role == Role::Assistant);
        assert_eq!(shown.filter(|it| it.text.contains(words)).count(), 1, "{words}");
    }
    Ok(())
}

#[tokio::test]
async fn an_unknown_item_stops_a_reply_only_if_it_could_be_text_or_input() -> Result<()> {
    let rig = Rig::start().await?;
    let thread = rig.thread().await?;
    let said = json!({"type": "agentMessage", "id": "x", "text": "More.", "phase": "afterword"});
    for (id, item, reason) in [
        ("a", json!({"type": "meter", "id": "x", "status": "done", "tokens": 7}), "reply_bound"),
        ("b", json!({"type": "canvas", "id": "x", "pages": [{"body": "Hi"}]}), "unrecognised_item"),
        (
            "c",
            json!({"type": "commandExecution", "id": "x", "source": "guest"}),
            "unrecognised_item",
        ),
        ("d", said, "unrecognised_item"),
    ] {
        let kind = text(&item["type"]).to_owned();
        rig.tap.rewrite_turns(move |turn| {
            turn["items"]
                .as_array_mut()
                .into_iter()
                .for_each(|items| items.insert(1, item.clone()));
        });
        rig.begin(&thread, id, id).await?;
        let result = rig.settled(id).await?;
        assert_eq!((standing(&result)[2], rig.model.sends(id)), (reason, 1), "{kind}");
        assert!(reply(&result).ends_with(&Model::echo(id)), "{result:#}");
        let evidence = rig.stack.client().await?.exchange(id).await?.transport_evidence;
        let evidence = evidence.unwrap_or_default();
        assert!(evidence.unrecognised_items.concat().starts_with(&kind), "{evidence:?}");
    }
    Ok(())
}
