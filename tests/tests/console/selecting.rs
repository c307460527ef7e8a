//! From a file to a pack, and on to a reply.

use anyhow::Result;
use relay_packs::Pack;
use relay_tests::{Stack, codex::Codex, model::Reply};
use serde_json::json;

use crate::desk::{Desk, ask, conversation, quotes, tick, with_host};

const MARKUP: &str = "<img src=x onerror=\"window.hacked=1\"><script>window.hacked=1</script><b>";

#[tokio::test]
async fn from_a_dropped_export_to_a_reply_from_real_codex() -> Result<()> {
    let codex = Codex::start().await?;
    let (stack, thread) = (codex.stack()?, codex.client.thread().await?);
    let desk = Desk::empty(stack).await?;
    let texts = [MARKUP, "Before 😀 we pick 存储👩‍👧方案 and after.", "Never selected."];
    desk.drop_text(json!([conversation("Other", &["Hi"]), conversation(MARKUP, &texts)])).await?;
    desk.click("#catalog .entry", MARKUP).await?;
    tick(&desk, 1).await?;
    desk.drag_over("存储", "方案").await?;
    desk.press("Quote the selection").await?;
    assert_eq!(quotes(&desk).await?, [MARKUP, "存储👩‍👧方案"]);
    desk.press("Add").await?;
    desk.write("The budget is fixed.").await?;
    desk.press("Confirm").await?;
    desk.sees("#notes", "The budget is fixed.").await?;
    ask(&desk, "为什么？🙂").await?;

    let preview = desk.text("#preview").await?;
    assert!(!preview.contains("Never selected") && !preview.contains("Before"), "{preview}");
    desk.sees("#size", &format!("{} bytes", preview.len())).await?;
    desk.press("Copy").await?;
    desk.sees("#toast", "Copied").await?;
    assert_eq!(desk.tab.eval("navigator.clipboard.readText()").await?, preview);
    for (choice, name) in [("JSON", "context.pack.json"), ("Markdown", "context.pack.md")] {
        let pack = Pack::read(desk.download(choice, name).await?.as_bytes())?;
        assert_eq!(pack.prompt(), preview);
        assert_eq!((pack.excerpts[1].range.start, pack.excerpts[1].range.end), (18, 27));
    }
    desk.stack.relay(&["status"]).await?.exits(1)?;

    desk.stack.bind("reviewer", &format!("codex:{thread}")).await?;
    codex.model.on(&preview, Reply::new().answer(&format!("因为 {MARKUP}")));
    for _ in 0..2 {
        desk.press("Selector").await?;
        desk.press("Send…").await?;
        desk.sees("dialog", "reviewer").await?;
        desk.press("Send").await?;
        desk.sees("#receipt", "Verified").await?;
    }
    desk.sees("#toast", "not sent again").await?;
    assert_eq!(desk.texts(".panel .text").await?, [preview.clone(), format!("因为 {MARKUP}")]);
    assert_eq!(codex.model.sends(&preview), 1);
    let inert = "!window.hacked && !document.querySelector('main :is(img, script, b)')";
    assert_eq!(desk.tab.eval(inert).await?, true);
    Ok(())
}

#[tokio::test]
async fn the_keyboard_alone_pastes_searches_selects_and_reorders() -> Result<()> {
    let desk = Desk::empty(Stack::new()?).await?;
    let chat = conversation("Keys", &["First (a+b)", "一\r\n😀二三", "Third (A+B)"]).to_string();
    desk.tab.eval(&format!("navigator.clipboard.writeText({})", json!(chat))).await?;
    desk.tab.shortcut('v').await?;
    desk.sees("#shown", "3 messages").await?;

    desk.key("/").await?;
    desk.write("(a+b)").await?;
    desk.sees("#shown", "2 of 3").await?;
    assert_eq!(desk.texts("mark.hit").await?, ["(a+b)", "(A+B)"]);
    for key in ["Enter", "ArrowDown", "Space", "/", "Escape"] {
        desk.key(key).await?;
    }
    desk.sees(".message", "二三").await?;
    let past_the_line_break = ["ArrowRight", "ArrowRight", "Shift+ArrowRight", "Shift+ArrowRight"];
    for key in [&["Enter", "ArrowDown", "Enter"][..], &past_the_line_break, &["Enter"]].concat() {
        desk.key(key).await?;
    }
    desk.sees("#quotes", "Quote 2").await?;
    assert_eq!(quotes(&desk).await?, ["Third (A+B)", "😀二"]);

    let preview = desk.text("#preview").await?;
    desk.tab.until("!document.querySelector('dialog')").await?;
    while desk.tab.eval("document.activeElement.ariaLabel").await? != "Move down: Quote 1" {
        desk.key("Tab").await?;
    }
    desk.key("Enter").await?;
    assert_eq!(quotes(&desk).await?, ["😀二", "Third (A+B)"]);
    assert_eq!(desk.text("#preview").await?, preview);
    Ok(())
}

#[tokio::test]
async fn ten_thousand_messages_are_all_within_reach_and_few_are_drawn() -> Result<()> {
    let text = |number: usize| format!("Message {number}. {}", "Some words. ".repeat(number % 30));
    let texts: Vec<_> = (1..=10_000).map(text).collect();
    let desk = Desk::with(Stack::new()?, &conversation("Long", &texts)).await?;
    desk.sees("#shown", "10,000 messages").await?;
    desk.drag_over("Message 1.", "Message 2.").await?;
    desk.press("Quote 2 passages").await?;
    desk.saved().await?;

    let list = "document.getElementById('messages')";
    for tenth in 1..10 {
        desk.tab.eval(&format!("{list}.scrollTop = {list}.scrollHeight * {tenth} / 10")).await?;
        desk.tab
            .until("Boolean(document.elementFromPoint(300, 450).closest('div:has(> article)'))")
            .await?;
    }
    desk.tab.until("document.querySelectorAll('.message').length <= 150").await?;
    desk.tab.eval(&format!("{list}.focus()")).await?;
    for key in ["End", "Space", "/"] {
        desk.key(key).await?;
    }
    desk.write("message 7777.").await?;
    desk.sees("#shown", "1 of 10,000").await?;
    tick(&desk, 7777).await?;
    assert_eq!(quotes(&desk).await?, [&text(1), "Message 2.", &text(10_000), &text(7777)]);

    desk.click("#quotes .badge", "Quote 3").await?;
    let in_view = "document.getElementById('text-10000')?.getBoundingClientRect().bottom < 900";
    desk.tab.until(in_view).await
}

#[tokio::test]
async fn a_bound_conversation_is_read_and_a_secret_leaves_only_when_allowed() -> Result<()> {
    let (stack, host) = with_host().await?;
    let (target, key) = (host.conversation(), format!("ghp_{}", "a1B2".repeat(9)));
    host.say(&target, &format!("Use {key}"));
    host.finish(&target, "Noted.");
    stack.bind("worker", &target).await?;
    let desk = Desk::empty(stack).await?;
    desk.press("Bound conversation").await?;
    desk.press("Read").await?;
    desk.sees(".message", "Noted.").await?;
    let opened = desk.stack.json(&["pack", "open-thread", "worker"]).await?;
    desk.visit(opened["url"].as_str().unwrap()).await?;
    tick(&desk, 1).await?;
    desk.sees("#secrets", "Likely secret in quote 1").await?;

    desk.press("Send…").await?;
    desk.sees("dialog", "Likely secret").await?;
    desk.press("Send").await?;
    assert_eq!(desk.stack.json(&["list"]).await?["exchanges"], json!([]));
    desk.click("dialog label", "Let it leave anyway").await?;
    desk.press("Send").await?;
    desk.sees("#detail", "Completed").await?;
    assert_eq!(host.sent(), [desk.text("#preview").await?]);
    Ok(())
}
