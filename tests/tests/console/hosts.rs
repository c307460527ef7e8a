//! Asking and steering real hosts from the page. Sends are counted by the host's own record.

use anyhow::Result;
use relay_tests::{
    browser::{self, Engine, Setup},
    claude::Claude,
    codex::Codex,
    console::Window,
    gate::Gate,
    model::{Model, Reply},
    replica::{Page, Steering, Step},
    wait_for,
};

use crate::rig::Rig;

/// The model begins a reply, and is then held until the page has steered it.
async fn asks_and_steers(rig: &Rig, model: &Model, tool: fn(Reply, &str) -> Reply) -> Result<()> {
    let gate = Gate::new();
    model
        .next(tool(Reply::new().stream("Looking **closely**.").wait(&gate).commentary(""), "true"));
    model.next(Reply::new().answer("It is safe."));
    rig.sees("#conversation-head", "Idle").await?;
    rig.send("Is it safe?", "Ask").await?;
    rig.sees("#live strong", "closely").await?;
    rig.send("Be brief.", "Steer").await?;
    let has_left = async || {
        let listed = rig.stack.json(&["list"]).await?;
        let delivery = listed["exchanges"][0]["delivery"].as_str();
        Ok(matches!(delivery, Some("acknowledged" | "delivered")).then_some(()))
    };
    wait_for("the steer to reach the host", has_left).await?;
    gate.open();
    concludes(rig, "It is safe.").await
}

async fn concludes(window: &Window, reply: &str) -> Result<()> {
    window.sees("#turns .reading:not(#live)", reply).await?;
    window.sees("#turns a", "Steered by local").await?;
    window.click("#turns a", "Relayed by local").await?;
    window.sees("#verdict", "Verified").await?;
    window.sees("#reply", reply).await?;
    window.sees("#related blockquote", "Be brief.").await
}

async fn on_codex(engine: Engine) -> Result<(Rig, Codex)> {
    let codex = Codex::start().await?;
    let (stack, thread) = (codex.stack()?, codex.client.thread().await?);
    stack.bind("reviewer", &format!("codex:{thread}")).await?;
    let rig = Rig::talking(stack, "reviewer", engine).await?;
    asks_and_steers(&rig, &codex.model, Reply::run).await?;
    assert_eq!(codex.client.history(&thread).await?[1..], [["Is it safe?", "Be brief."]]);
    Ok((rig, codex))
}

#[tokio::test]
async fn codex_is_asked_and_steered_in_firefox() -> Result<()> {
    on_codex(Engine::Firefox).await.map(drop)
}

#[tokio::test]
async fn codex_is_asked_and_steered_and_an_inspection_says_when_it_is_gone() -> Result<()> {
    let (rig, mut codex) = on_codex(Engine::Chromium).await?;
    let gate = Gate::new();
    codex.model.next(Reply::new().stream("Half").wait(&gate));
    rig.stack.json(&["ask", "reviewer", "Go on.", "--no-wait"]).await?;
    rig.open_exchange("Go on.").await?;
    rig.sees("#reply #live", "Half").await?;
    codex.server.kill().await?;
    rig.press("Inspect now").await?;
    rig.sees("#notices", "The conversation could not be read.").await?;
    rig.view("Conversations").await?;
    rig.sees("#bindings .entry", "Out of reach").await
}

#[tokio::test]
async fn claude_code_is_asked_and_steered() -> Result<()> {
    let claude = Claude::new().await?;
    let (stack, session) = (claude.stack()?, claude.session(&[]).await?);
    stack.bind("reviewer", &format!("claude:{session}")).await?;
    let rig = Rig::talking(stack, "reviewer", Engine::Chromium).await?;
    asks_and_steers(&rig, &claude.model, Reply::claude_runs).await?;
    assert_eq!(claude.prompts(&session)?[1..], ["Is it safe?", "Be brief."]);
    Ok(())
}

#[tokio::test]
async fn the_replica_is_asked_and_steered() -> Result<()> {
    let mut site = browser::Rig::start(Setup::Chromium).await?;
    let (chat, _tab) = site.bound(Page { steering: Steering::Accepted, ..Page::default() }).await?;
    chat.script([]);
    let printed = site.stack.env("RELAY_CONSOLE_PORT", "0").json(&["console", "--detach"]).await?;
    let window = Window::open(&site.browser, printed["url"].as_str().unwrap()).await?;
    window.click("#bindings .entry", "Idle").await?;
    window.sees("#turns", "An earlier answer.").await?;
    window.send("Is it safe?", "Ask").await?;
    window.sees("#queue", "Awaiting").await?;
    chat.play([Step::write("A wordy start")]).await;
    window.sees("#live", "A wordy start").await?;
    window.send("Be brief.", "Steer").await?;
    window.sees("#turns a", "Steered by local").await?;
    chat.play(Step::reply("It is safe.")).await;
    concludes(&window, "It is safe.").await?;
    chat.has_received(&["Is it safe?", "Be brief."]).await
}
