//! `relay pack answer` and `relay pack suggest`.

use std::fs;

use anyhow::Result;
use relay_tests::{
    Stack,
    codex::Home,
    gate::Gate,
    model::{Model, Reply},
};
use serde_json::{Value, json};

use crate::support::{UNSELECTED, draft, text, workplace};

const KEY: &str = "walrus-and-otter";

async fn with_endpoint() -> Result<(Stack, Model)> {
    let (mut stack, model) = (workplace()?, Model::start().await?);
    stack.env("RELAY_MODEL_URL", model.url()).env("RELAY_MODEL_NAME", "scripted");
    stack.env("RELAY_MODEL_KEY_VARIABLE", "MY_KEY").env("MY_KEY", KEY);
    Ok((stack, model))
}

async fn refusal(stack: &Stack, command: &str, code: &str, words: &str) -> Result<()> {
    let run = stack.relay(&["pack", command, "pack.json", "--json"]).await?.exits(1)?;
    let refused: Value = run.json()?;
    assert!(refused["code"] == code && text(&refused["detail"]).contains(words), "{refused}");
    assert!(!run.stdout.contains(KEY) && !run.stderr.contains(KEY));
    Ok(())
}

#[tokio::test]
async fn the_endpoint_sees_only_the_pack_and_only_on_request() -> Result<()> {
    let (stack, model) = with_endpoint().await?;
    stack.json(&["pack", "create", "chat.json", "-m1"]).await?;
    let preview = stack.json(&["pack", "preview", "pack.json"]).await?;
    assert!(model.requests().is_empty());

    model.next(Reply::new().answer("The outbox."));
    assert_eq!(stack.relay(&["pack", "answer", "pack.json"]).await?.ok()?.stdout, "The outbox.");
    let [request] = &model.requests()[..] else { panic!("{:?}", model.requests()) };
    assert_eq!(request.user_texts, [text(&preview["prompt"])]);
    assert_eq!(model.keys(), [format!("Bearer {KEY}")]);
    assert!(!stack.home().exists());
    Ok(())
}

#[tokio::test]
async fn suggestions_must_rest_on_quotes_and_change_nothing() -> Result<()> {
    let (stack, model) = with_endpoint().await?;
    let before = fs::read(stack.dir().join("pack.json"))?;
    let suggest = |quote: u64| json!({ "suggestions": [{ "kind": "constraint", "text": "Stay cheap.", "quotes": [quote] }] });
    model.next(Reply::new().answer(&format!("Here {{it}} is:\n```json\n{}\n```", suggest(1))));
    assert_eq!(stack.json(&["pack", "suggest", "pack.json"]).await?, suggest(1));
    assert!(!model.requests()[0].prompt().contains(UNSELECTED));
    assert_eq!(fs::read(stack.dir().join("pack.json"))?, before);

    let loose = json!({ "suggestions": [
        { "kind": "Constraint", "text": "Stay cheap.", "quotes": ["Quote 1"] },
        { "kind": "decision", "text": "Rests on nothing.", "quotes": [7] },
    ]});
    model.next(Reply::new().answer(&loose.to_string()));
    assert_eq!(stack.json(&["pack", "suggest", "pack.json"]).await?, suggest(1));

    model.next(Reply::new().answer(&suggest(7).to_string()));
    refusal(&stack, "suggest", "INVALID_MODEL_OUTPUT", "no quote 7").await?;
    model.next(Reply::new().answer("I would rather not."));
    refusal(&stack, "suggest", "INVALID_MODEL_OUTPUT", "not the JSON").await
}

#[tokio::test]
async fn a_failure_is_explained_and_never_retried() -> Result<()> {
    refusal(&workplace()?, "answer", "MODEL_UNAVAILABLE", "RELAY_MODEL_URL").await?;
    let (mut stack, model) = with_endpoint().await?;
    model.next(Reply::http_error(503));
    refusal(&stack, "answer", "MODEL_UNAVAILABLE", "503").await?;
    model.next(Reply::new().stream("Half").incomplete("length"));
    refusal(&stack, "answer", "INVALID_MODEL_OUTPUT", "cut off").await?;
    stack.env("RELAY_MODEL_KEY_VARIABLE", KEY);
    refusal(&stack, "answer", "MODEL_UNAVAILABLE", "no variable of that name").await?;
    assert_eq!(model.requests().len(), 2);

    model.next(Reply::new().wait(&Gate::new()));
    stack.env("RELAY_MODEL_KEY_VARIABLE", "MY_KEY").env("RELAY_MODEL_TIMEOUT", "200ms");
    refusal(&stack, "answer", "MODEL_UNAVAILABLE", "within 200ms").await
}

#[tokio::test]
async fn the_real_codex_answers_and_cannot_read_anything_else() -> Result<()> {
    let (mut stack, home) = (workplace()?, Home::new().await?);
    stack.env("RELAY_MODEL_PROVIDER", "codex").env("RELAY_CODEX_PROGRAM", home.program());
    for (name, value) in home.variables() {
        stack.env(name, value);
    }
    let (config, started) = (home.path().join("config.toml"), stack.dir().join("started"));
    let server = format!("[mcp_servers.mine]\ncommand = 'touch'\nargs = [{started:?}]\n");
    fs::write(&config, fs::read_to_string(&config)? + &server)?;

    home.model.next(Reply::new().run(&format!("cat {}/chat.json", stack.dir().display())));
    home.model.next(Reply::new().answer("The outbox."));
    assert_eq!(stack.json(&["pack", "answer", "pack.json"]).await?["answer"], "The outbox.");
    let requests = home.model.requests();
    assert_eq!(requests[0].prompt(), draft()?.pack()?.prompt());
    let output = requests[1].tool_output.as_deref().unwrap();
    assert!(output.contains("unsupported") && !output.contains(UNSELECTED), "{output}");
    assert!(!started.exists() && !home.path().join("sessions").exists());
    Ok(())
}
