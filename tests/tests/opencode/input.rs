//! Someone else's input that is not a typed prompt.

use anyhow::Result;
use relay_tests::{gate::Gate, model::Reply, opencode::OpenCode, wait_for};
use serde_json::json;

#[tokio::test]
async fn input_of_any_form_in_the_turn_makes_it_interleaved() -> Result<()> {
    let opencode = OpenCode::start().await?;
    let mut stack = opencode.stack()?;
    stack.up().await?;
    let stored = |part| ("message", json!({"noReply": true, "parts": [part]}));
    let forms = [
        stored(json!({"type": "text", "text": "From a plugin.", "synthetic": true})),
        stored(json!({"type": "file", "mime": "text/plain", "url": "data:text/plain;base64,aGk="})),
        stored(json!({"type": "agent", "name": "general"})),
        ("summarize", json!({"providerID": "scripted", "modelID": "m"})),
    ];
    for (route, body) in forms {
        let (session, gate) = (opencode.session().await?, Gate::new());
        stack.bind(&session, &format!("opencode:{session}")).await?;
        opencode.model().on("Work.", Reply::new().wait(&gate).bash("true"));
        stack.json(&["ask", &session, "Work.", "--id", &session, "--no-wait"]).await?;
        gate.reached().await?;

        // A request for a compaction is answered only when the turn is over.
        let go_on_once_stored = wait_for("their input to be stored", async || {
            let history = opencode.get(&format!("/session/{session}/message")).await?;
            Ok(history[2]["parts"][0].is_object().then(|| gate.open()))
        });
        let path = format!("/session/{session}/{route}");
        tokio::try_join!(opencode.post(&path, body.clone()), go_on_once_stored)?;
        let result = stack.relay(&["wait", &session, "--until-final", "--json"]).await?.json()?;
        assert_eq!(result["reason"], "interleaved", "{body}: {result:#}");
    }
    Ok(())
}
