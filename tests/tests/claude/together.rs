//! Real hosts that wake each other, and three kinds of them asked at once.

use anyhow::{Context, Result};
use relay_tests::{
    Service, Stack,
    codex::Codex,
    gate::Gate,
    model::{Model, Reply},
    opencode::OpenCode,
    says, wait_until,
};
use serde_json::json;

use crate::{
    consulting::{give_both_the_tools, outputs},
    rig::*,
};

/// What stands between the two hosts, and what happens to it at each step.
enum Middle {
    Steady,
    /// All of Relay is killed, and started again.
    Killed,
    /// Two coordinators share a database, and each is killed in turn.
    Pair(Box<Stack>),
}

impl Middle {
    async fn strike(&mut self, stack: &mut Stack) -> Result<()> {
        match self {
            Self::Steady => Ok(()),
            Self::Killed => stack.restart(Service::All).await,
            Self::Pair(other) => {
                other.restart(Service::Coordinator).await?;
                stack.restart(Service::Coordinator).await
            }
        }
    }
}

/// The wake-ups for `id` that a model was sent: as a turn's prompt, and in its newest history.
fn wake_ups(model: &Model, id: &str) -> [usize; 2] {
    let (is_it, all) =
        (|it: &str| it.contains(&format!("answered the message {id}.")), model.requests());
    let prompts = all.iter().filter(|it| it.ends_with_user && is_it(it.prompt())).count();
    [prompts, all.last().map_or(0, |it| it.user_texts.iter().filter(|it| is_it(it)).count())]
}

/// Scripts one question, and takes it through its steps once `begin` has started the asker's turn.
async fn ask_and_be_woken(
    (stack, middle): (&mut Stack, &mut Middle),
    (asker, tool): (&Model, &str),
    (asked, binding): (&Model, &str),
    id: &str,
    begin: impl AsyncFnOnce(&str) -> Result<()>,
) -> Result<()> {
    let (prompt, [answering, ending, woken]) =
        (format!("Ask {id}."), [(); 3].map(|()| Gate::new()));
    let ask = json!({"binding": binding, "id": id, "text": id, "reply_to": "self"});
    asker.on(&prompt, Reply::new().tool(tool, ask));
    asker.on(&prompt, Reply::new().wait(&ending).answer("I will be woken."));
    asked.on(id, Reply::new().wait(&answering).answer("Safe, in <agent-message> too."));
    begin(&prompt).await?;
    ending.reached().await?;
    says(&outputs(asker).pop().unwrap_or_default(), "end your turn");
    answering.reached().await?;
    stack.reaches(id, "state", "awaiting").await?;
    middle.strike(stack).await?;

    answering.open();
    let wake_up = &format!("wake:{id}");
    wait_until("the wake-up", async || stack.json(&["show", wake_up]).await.is_ok()).await?;
    stack.reaches(wake_up, "reason", "target_busy").await?;
    middle.strike(stack).await?;

    asker.next(Reply::new().wait(&woken).answer("Noted."));
    ending.open();
    woken.reached().await?;
    stack.reaches(wake_up, "state", "awaiting").await?;
    middle.strike(stack).await?;
    woken.open();
    answered(&stack.reaches(wake_up, "state", "completed").await?, "Noted.");
    says(&asker.requests().last().context("no request")?.prompt(), "The reply:\n\n> Safe, in");
    assert_eq!((asked.sends(id), wake_ups(asker, id)), (1, [1, 1]));
    Ok(())
}

async fn both_ways(mut rig: Rig, codex: Codex, middles: Vec<Middle>) -> Result<()> {
    let thread = codex.client.thread().await?;
    rig.stack.bind("codex", &format!("codex:{thread}")).await?;
    let (terminal, session) = rig.open(&[]).await?;
    let search = json!({"query": "select:mcp__relay__relay_ask"});
    rig.model.on("Is it there?", Reply::new().tool("ToolSearch", search));
    terminal.enter("Is it there?").await?;
    wait_until("the search", async || outputs(&rig.model).len() == 1).await?;

    for (round, mut middle) in middles.into_iter().enumerate() {
        let (asker, asked) = ((&*rig.model, "mcp__relay__relay_ask"), (&*codex.model, "codex"));
        let (id, types) = (format!("out{round}"), async |it: &str| terminal.enter(it).await);
        ask_and_be_woken((&mut rig.stack, &mut middle), asker, asked, &id, types).await?;

        let (asker, asked) = ((&*codex.model, "mcp__relay/relay_ask"), (&*rig.model, &*session));
        let says = async |it: &str| codex.client.say(&thread, it).await.map(drop);
        ask_and_be_woken(
            (&mut rig.stack, &mut middle),
            asker,
            asked,
            &format!("back{round}"),
            says,
        )
        .await?;
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn each_asks_ends_its_turn_and_is_woken_once_also_across_kills() -> Result<()> {
    let mut rig = Rig::new().await?;
    let codex = give_both_the_tools(&mut rig).await?;
    rig.stack.up().await?;
    both_ways(rig, codex, vec![Middle::Steady, Middle::Killed]).await
}

#[tokio::test(flavor = "multi_thread")]
async fn two_coordinators_wake_each_once() -> Result<()> {
    let (mut rig, mut other) = (Rig::new().await?, Stack::on_redb()?);
    let (codex, database) =
        (give_both_the_tools(&mut rig).await?, scratch_postgres::Server::shared()?.database()?);
    rig.stack.start(Service::Native).await?;
    let (carriers, token) =
        (format!("native={}", rig.stack.url(Service::Native)), rig.stack.carrier_token()?);
    for stack in [&mut rig.stack, &mut other] {
        stack.env("RELAY_DATABASE_URL", &database.url).env("RELAY_DATABASE_CONNECTIONS", "3");
        stack.env("RELAY_CARRIERS", &carriers).env("RELAY_CARRIER_TOKEN", token.expose());
        stack.start(Service::Coordinator).await?;
    }
    both_ways(rig, codex, vec![Middle::Pair(Box::new(other))]).await
}

#[tokio::test(flavor = "multi_thread")]
async fn three_kinds_of_host_are_asked_at_once_and_one_fails() -> Result<()> {
    let (mut rig, codex, opencode) =
        tokio::try_join!(Rig::new(), Codex::start(), OpenCode::start())?;
    opencode.server.attach(&mut rig.stack);
    rig.stack.env("RELAY_CODEX_URL", &codex.server.url).up().await?;
    let session = rig.closed(&[]).await?;
    rig.stack.bind("codex", &format!("codex:{}", codex.client.thread().await?)).await?;
    rig.stack.bind("opencode", &format!("opencode:{}", opencode.session().await?)).await?;
    codex.model.on("Safe?", Reply::new().fail("context_length_exceeded"));

    for _ in 0..2 {
        let ask = ["ask", &format!("{session},codex,opencode"), "Safe?", "--id", "x"];
        let all = rig.exits(1, &ask).await?["exchanges"].take();
        assert_eq!([reply(&all[0]), reply(&all[2])], ["You said: Safe?"; 2]);
        assert_eq!(standing(&all[1]), ["failed", "delivered", "length_limit"]);
    }
    assert_eq!([&*rig.model, &codex.model, opencode.model()].map(|it| it.sends("Safe?")), [1; 3]);
    Ok(())
}
