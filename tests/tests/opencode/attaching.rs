//! Which open interfaces stand in the way of a send, and which server `relay attach` joins.

use std::fs;

use anyhow::Result;
use relay_tests::{
    Run, Stack, TestHost,
    model::{Model, Reply},
    opencode::{self, Home, OpenCode, Project},
    screen::Screen,
};
use serde_json::{Value, json};

async fn open(home: &Home, folder: &str, arguments: &[&str]) -> Result<Screen> {
    let mut command = home.command(folder)?;
    command.args(arguments);
    let screen = Screen::start(command)?;
    screen.shows("ctrl+p commands").await.map(|()| screen)
}

async fn bind_and_ask(stack: &Stack, session: &str) -> Result<Value> {
    stack.bind(session, &format!("opencode:{session}")).await?;
    Ok(stack.relay(&["ask", session, "Work.", "--json"]).await?.json()?["reason"].take())
}

#[tokio::test]
async fn a_plain_interface_bars_its_whole_repository_but_no_other_and_not_the_loop() -> Result<()> {
    let (here, elsewhere) = (OpenCode::start().await?, OpenCode::start().await?);
    let mut git = tokio::process::Command::new("git");
    Run::of(git.args(["init", "--quiet", here.project.dir()])).await?.ok()?;
    fs::create_dir(here.project.file("docs"))?;
    let (mut stack, advisor) = (here.stack()?, TestHost::new("test"));
    stack.add_carrier("test", advisor.clone()).await?;
    stack.up().await?;
    let home = Home::new()?;
    let plain = open(&home, here.project.dir(), &["docs"]).await?;

    let session = here.session().await?;
    assert_eq!(bind_and_ask(&stack, &session).await?, "owned_elsewhere");
    assert!(here.prompts(&session).await?.is_empty());
    assert_eq!(bind_and_ask(&stack, &elsewhere.session().await?).await?, "reply_bound");

    let target = advisor.conversation();
    advisor.say(&target, "What now?");
    advisor.finish(&target, "Loop.");
    stack.bind("advisor", &target).await?;
    stack.json(&["loop", "advisor", "--dir", here.project.dir(), "--max-rounds", "1"]).await?;
    assert_eq!(advisor.sent(), [Model::echo("Loop.")]);

    drop(plain);
    assert_eq!(bind_and_ask(&stack, &session).await?, "reply_bound");
    Ok(())
}

#[tokio::test]
async fn an_interface_whose_own_server_relay_uses_is_no_obstacle() -> Result<()> {
    let (home, project, mut stack) = (Home::new()?, Project::new().await?, Stack::new()?);
    let address = stack.address(7470);
    let listen = ["--hostname", &address.ip().to_string(), "--port", "7470"];
    let _screen = open(&home, project.dir(), &listen).await?;
    stack.env("RELAY_OPENCODE_URL", format!("http://{address}")).up().await?;
    let create = opencode::http()?.post(format!("http://{address}/session"));
    let session: Value = create.json(&json!({"title": "test"})).send().await?.json().await?;
    assert_eq!(session["directory"], project.dir());
    assert_eq!(bind_and_ask(&stack, session["id"].as_str().unwrap()).await?, "reply_bound");
    Ok(())
}

#[tokio::test]
async fn attach_joins_the_carriers_server_and_puts_a_waiting_question_first() -> Result<()> {
    let (opencode, home) = (OpenCode::start().await?, Home::new()?);
    let mut stack = opencode.stack()?;
    home.install(&mut stack)?;
    stack.up().await?;
    stack.bind("worker", &format!("opencode:{}", opencode.session().await?)).await?;
    let options = ["Left", "Right"].map(|label| json!({"label": label, "description": "A way"}));
    let questions = ["Which way?", "And then?"]
        .map(|question| json!({"question": question, "header": "Way", "options": options}));
    opencode.model().next(Reply::new().tool("question", json!({"questions": questions})));
    stack.json(&["ask", "worker", "Work.", "--id", "work", "--no-wait"]).await?;
    stack.reaches("work", "reason", "paused").await?;

    let piped = stack.relay(&["attach", "worker"]).await?.exits(2)?;
    assert!(piped.stderr.contains("needs a terminal"), "{piped:?}");
    let reader = stack.caller("reader", &["--read", "worker"]).await?;
    let other = format!("http://{}", stack.address(7470));
    for (name, value, words) in [
        ("RELAY_TOKEN", &reader, "the admin right"),
        // The password is for that other server, so it is not shown to this one.
        ("RELAY_OPENCODE_URL", &other, "refused the password"),
    ] {
        let mut command = stack.command(&["attach", "worker"]);
        command.env(name, value);
        let mut screen = Screen::start(command)?;
        screen.shows(words).await?;
        assert_eq!(screen.exit().await?.code(), Some(1));
    }

    let mut command = stack.command(&["attach", "worker"]);
    command.env_remove("RELAY_OPENCODE_URL");
    let screen = Screen::start(command)?;
    screen.shows("| 2. Right: A way").await?;
    for (number, answer) in [(1, "2\r"), (2, "Back home\r")] {
        screen.shows(&format!("Answer {number} of 2")).await?;
        screen.press(answer)?;
    }
    stack.reaches("work", "reason", "reply_bound").await?;
    let told = opencode.model().requests().pop().and_then(|it| it.tool_output).unwrap_or_default();
    assert!(told.contains(r#""Which way?"="Right", "And then?"="Back home""#), "{told}");
    screen.shows(&Model::echo("Work.")).await?;
    assert!(!stack.home().join("servers/opencode").exists(), "a second server was started");
    Ok(())
}
