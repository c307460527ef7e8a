//! `relay browser check`

use anyhow::{Context, Result};
use relay_tests::{
    browser::{Rig, Setup},
    replica::{Chat, Composer, Language, Page, Step},
    screen::Screen,
};

const REPEATED: &str = "```\na_b *c* `d`\n\n    e: 😀\n```";

#[tokio::test(flavor = "multi_thread")]
async fn each_step_gets_a_verdict() -> Result<()> {
    let rig = &Rig::start(Setup::ChromiumExtension).await?;
    together![
        it_sends_only_once_the_person_agrees(rig),
        a_changed_text_and_an_unknown_copy_button(rig),
        it_stops_at_the_step_that_fails(rig),
    ]
    .await
}

/// The steps that failed, in a run that must fail.
async fn failures(rig: &Rig, chat: &Chat, flags: &[&str]) -> Result<Vec<String>> {
    let id = chat.id();
    let command = [&["browser", "check", &id, "--json"], flags].concat();
    let result = rig.stack.relay(&command).await?.exits(1)?.json()?;
    let checks = result["checks"].as_array().context("no checks")?;
    let failed = checks.iter().filter(|check| check["status"] != "ok");
    Ok(failed.filter_map(|check| check["name"].as_str().map(String::from)).collect())
}

async fn it_sends_only_once_the_person_agrees(rig: &Rig) -> Result<()> {
    let (chat, _) = rig.bound(Page::default()).await?;
    chat.script(Step::reply(REPEATED));
    let answer = async |keys| {
        let screen = Screen::start(rig.stack.command(&["browser", "check", &chat.id()]))?;
        screen.shows("[y/N]").await?;
        screen.press(keys)?;
        anyhow::Ok(screen)
    };
    assert_eq!(failures(rig, &chat, &[]).await?, ["agreement"]);
    assert_eq!(answer("\r").await?.exit().await?.code(), Some(1));
    chat.has_received(&[]).await?;

    let mut screen = answer("y\r").await?;
    assert!(screen.exit().await?.success(), "{}", screen.text());
    screen.shows("verifies").await?;
    let shown = screen.text();
    let passed =
        shown.lines().filter_map(|line| line.strip_prefix("ok")?.trim().split("  ").next());
    assert_eq!(
        passed.collect::<Vec<_>>().join(", "),
        "binding, read, browser tab, send, reply, exact text, copy, proof, once, receipt"
    );
    let received = chat.log().await?.received;
    assert_eq!(received.len(), 1);
    assert!(received[0].lines().all(|line| shown.contains(line)), "{received:?} in {shown}");
    Ok(())
}

async fn a_changed_text_and_an_unknown_copy_button(rig: &Rig) -> Result<()> {
    let page = Page { language: Language::Finnish, new_icons: true, ..Page::default() };
    let (chat, tab) = rig.bound(page).await?;
    // A hidden tab cannot draw, so without Copy nothing would show that its reply is whole.
    tab.activate().await?;
    chat.script(Step::reply(&REPEATED.replace('_', "\\_")));
    assert_eq!(failures(rig, &chat, &["--yes"]).await?, ["exact text", "copy"]);
    Ok(())
}

async fn it_stops_at_the_step_that_fails(rig: &Rig) -> Result<()> {
    let (chat, tab) = rig.open(Page { composer: Composer::Lexical, ..Page::default() }).await?;
    assert_eq!(failures(rig, &chat, &["--yes"]).await?, ["binding"]);
    rig.stack.bind(&chat.id(), &chat.target()).await?;
    assert_eq!(failures(rig, &chat, &["--yes"]).await?, ["browser tab"]);

    chat.change(|page| page.composer = Composer::Matching);
    chat.sync().await?;
    chat.play([Step::Type("Half a thought".into())]).await;
    chat.sync().await?;
    assert_eq!(failures(rig, &chat, &["--yes"]).await?, ["send"]);
    assert_eq!(tab.draft().await?, "Half a thought");
    chat.has_received(&[]).await
}
