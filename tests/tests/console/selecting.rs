//! From a file to a pack, and on to a reply.

use anyhow::Result;
use relay_packs::Pack;
use relay_tests::{Stack, codex::Codex, model::Reply};
use serde_json::json;

use crate::rig::{Rig, ask, conversation, quotes, tick, with_host};

const MARKUP: &str = "<img src=x onerror=\"window.hacked=1\"><script>window.hacked=1</script><b>";

#[tokio::test]
async fn from_a_dropped_export_to_a_reply_from_real_codex() -> Result<()> {
    let codex = Codex::start().await?;
    let (stack, thread) = (codex.stack()?, codex.client.thread().await?);
    let rig = Rig::at(stack, "Selector").await?;
    let texts = [MARKUP, "Before 😀 we pick 存储👩‍👧方案 and after.", "Never selected."];
    rig.drop_text(json!([conversation("Other", &["Hi"]), conversation(MARKUP, &texts)])).await?;
    rig.click("#catalog .entry", MARKUP).await?;
    tick(&rig, 1).await?;
    rig.drag_over("存储", "方案").await?;
    rig.press("Quote the selection").await?;
    assert_eq!(quotes(&rig).await?, [MARKUP, "存储👩‍👧方案"]);
    rig.press("Add").await?;
    rig.write("The budget is fixed.").await?;
    rig.press("Confirm").await?;
    rig.sees("#notes", "The budget is fixed.").await?;
    ask(&rig, "为什么？🙂").await?;

    let preview = rig.text("#preview").await?;
    assert!(!preview.contains("Never selected") && !preview.contains("Before"), "{preview}");
    rig.sees("#size", &format!("{} bytes", preview.len())).await?;
    rig.press("Copy").await?;
    rig.sees("#toast", "Copied").await?;
    assert_eq!(rig.tab.eval("navigator.clipboard.readText()").await?, preview);
    for (choice, name) in [("JSON", "context.pack.json"), ("Markdown", "context.pack.md")] {
        let pack = Pack::read(rig.download(choice, name).await?.as_bytes())?;
        assert_eq!(pack.prompt(), preview);
        assert_eq!((pack.excerpts[1].range.start, pack.excerpts[1].range.end), (18, 27));
    }
    rig.stack.relay(&["status"]).await?.exits(1)?;

    rig.stack.bind("reviewer", &format!("codex:{thread}")).await?;
    codex.model.on(&preview, Reply::new().answer(&format!("因为 {MARKUP}")));
    for _ in 0..2 {
        rig.view("Selector").await?;
        rig.press("Send…").await?;
        rig.sees("dialog", "reviewer").await?;
        rig.press("Send").await?;
        rig.sees("#receipt", "Verified").await?;
    }
    rig.sees("#toast", "not sent again").await?;
    assert_eq!(rig.text("#request .text").await?, preview);
    assert_eq!(rig.text("#reply .markdown").await?, format!("因为 {MARKUP}"));
    assert_eq!(codex.model.sends(&preview), 1);
    let inert = "!window.hacked && !document.querySelector('main :is(img, script, b)')";
    assert_eq!(rig.tab.eval(inert).await?, true);
    Ok(())
}

#[tokio::test]
async fn the_keyboard_alone_pastes_searches_selects_and_reorders() -> Result<()> {
    let rig = Rig::at(Stack::new()?, "Selector").await?;
    let chat = conversation("Keys", &["First (a+b)", "一\r\n😀二三", "Third (A+B)"]).to_string();
    rig.tab.eval(&format!("navigator.clipboard.writeText({})", json!(chat))).await?;
    rig.tab.shortcut('v').await?;
    rig.sees("#shown", "3 messages").await?;

    rig.key("/").await?;
    rig.write("(a+b)").await?;
    rig.sees("#shown", "2 of 3").await?;
    assert_eq!(rig.texts("mark.hit").await?, ["(a+b)", "(A+B)"]);
    for key in ["Enter", "ArrowDown", "Space", "/", "Escape"] {
        rig.key(key).await?;
    }
    rig.sees(".message", "二三").await?;
    let past_the_line_break = ["ArrowRight", "ArrowRight", "Shift+ArrowRight", "Shift+ArrowRight"];
    for key in [&["Enter", "ArrowDown", "Enter"][..], &past_the_line_break, &["Enter"]].concat() {
        rig.key(key).await?;
    }
    rig.sees("#quotes", "Quote 2").await?;
    assert_eq!(quotes(&rig).await?, ["Third (A+B)", "😀二"]);

    let preview = rig.text("#preview").await?;
    rig.tab.until("!document.querySelector('dialog')").await?;
    while rig.tab.eval("document.activeElement.ariaLabel").await? != "Move down: Quote 1" {
        rig.key("Tab").await?;
    }
    rig.key("Enter").await?;
    assert_eq!(quotes(&rig).await?, ["😀二", "Third (A+B)"]);
    assert_eq!(rig.text("#preview").await?, preview);
    Ok(())
}

#[tokio::test]
async fn ten_thousand_messages_are_all_within_reach_and_few_are_drawn() -> Result<()> {
    let text = |number: usize| format!("Message {number}. {}", "Some words. ".repeat(number % 30));
    let texts: Vec<_> = (1..=10_000).map(text).collect();
    let rig = Rig::with(Stack::new()?, &conversation("Long", &texts)).await?;
    rig.sees("#shown", "10,000 messages").await?;
    rig.drag_over("Message 1.", "Message 2.").await?;
    rig.press("Quote 2 passages").await?;
    rig.saved().await?;

    let list = "document.getElementById('messages')";
    for tenth in 1..10 {
        rig.tab.eval(&format!("{list}.scrollTop = {list}.scrollHeight * {tenth} / 10")).await?;
        rig.tab
            .until("Boolean(document.elementFromPoint(300, 450).closest('div:has(> article)'))")
            .await?;
    }
    rig.tab.until("document.querySelectorAll('.message').length <= 150").await?;
    rig.tab.eval(&format!("{list}.focus()")).await?;
    for key in ["End", "Space", "/"] {
        rig.key(key).await?;
    }
    rig.write("message 7777.").await?;
    rig.sees("#shown", "1 of 10,000").await?;
    tick(&rig, 7777).await?;
    assert_eq!(quotes(&rig).await?, [&text(1), "Message 2.", &text(10_000), &text(7777)]);

    rig.click("#quotes .badge", "Quote 3").await?;
    let in_view = "document.getElementById('text-10000')?.getBoundingClientRect().bottom < 900";
    rig.tab.until(in_view).await
}

#[tokio::test]
async fn a_bound_conversation_is_read_and_a_secret_leaves_only_when_allowed() -> Result<()> {
    let (stack, host) = with_host().await?;
    let (target, key) = (host.conversation(), format!("ghp_{}", "a1B2".repeat(9)));
    host.say(&target, &format!("Use {key}"));
    host.finish(&target, "Noted.");
    stack.bind("worker", &target).await?;
    let rig = Rig::at(stack, "Selector").await?;
    rig.press("Bound conversation").await?;
    rig.press("Read").await?;
    rig.sees(".message", "Noted.").await?;
    let opened = rig.stack.json(&["pack", "open-thread", "worker"]).await?;
    rig.visit(opened["url"].as_str().unwrap()).await?;
    tick(&rig, 1).await?;
    rig.sees("#secrets", "Likely secret in quote 1").await?;

    rig.click_twice("button", "Send…").await?;
    rig.sees("dialog", "Likely secret").await?;
    assert_eq!(rig.texts("dialog").await?.len(), 1);
    rig.press("Send").await?;
    assert_eq!(rig.stack.json(&["list"]).await?["exchanges"], json!([]));
    rig.click("dialog label", "Let it leave anyway").await?;
    rig.press("Send").await?;
    rig.sees("#detail", "Completed").await?;
    assert_eq!(host.sent(), [rig.text("#preview").await?]);
    Ok(())
}
