//! Whole exchanges on healthy pages: what arrives, what comes back, and what the evidence says.

use std::fs;

use anyhow::{Context, Result};
use relay_sdk::v1::{MatchGrade, TextForm};
use relay_tests::{
    browser::{Rig, Setup},
    replica::{Bubble, Composer, Kind, Language, Layout, Page, Step},
};

const REQUEST: &str = "# Plan\n\n\n- a_b *c* `d` [e](f) <g> &amp; \\h: |i| ~j~\n\n    indented  twice\n\
                       \ttabbed 😀 👩‍👩‍👧 é 日本語\n```rust\nfn main() {}\n```\n@you /run \"it's\" $1";

const REPLY: &str = "## Result\n\nSee [the guide](https://example.com/a_b), **now**, and `a_b` 😀.\n\n\
                     ```python\ndef f():\n\n    return 1\n```\n\n\
                     | a | b |\n| --- | --- |\n| 1 | 2 |\n\nSo \\(x^2\\) holds.";

in_both_browsers!(scenarios);

async fn scenarios(setup: Setup) -> Result<()> {
    use Layout::*;
    let rig = &Rig::start(setup).await?;
    let (shell, classic) = (|| Page::of(Shell), || Page::of(Classic));
    together![
        exact_both_ways(rig, shell()),
        exact_both_ways(rig, classic()),
        exact_both_ways(rig, Page { hardens_spaces: true, ..Page::of(ShellWithoutState) }),
        exact_both_ways(rig, Page { composer: Composer::Shell, ..Page::of(ClassicArticles) }),
        exact_both_ways(rig, Page { bubble: Bubble::Markdown, remounts: true, ..shell() }),
        exact_both_ways(rig, Page { language: Language::Japanese, ..classic() }),
        exact_both_ways(rig, Page { work_mode: true, enable_delay_ms: 500, ..shell() }),
        a_hundred_kilobytes(rig, Page { bubble: Bubble::Truncated, ..shell() }),
        a_hundred_kilobytes(rig, classic()),
        trimming_is_recorded(rig, Shell),
        trimming_is_recorded(rig, Classic),
        rendered_reply(rig, Page { action_bar: false, ..shell() }),
        every_part_of_the_answer_is_in_the_reply(rig, Shell),
        every_part_of_the_answer_is_in_the_reply(rig, Classic),
        a_carriage_return_is_refused(rig),
    ]
    .await?;
    together![the_tab_and_the_clipboard_are_left_alone(rig)].await
}

async fn exact_both_ways(rig: &Rig, page: Page) -> Result<()> {
    let (chat, _) = rig.bound(page).await?;
    chat.script(Step::reply(REPLY));
    let command = ["ask", &chat.id(), REQUEST, "--id", &chat.id()];
    let result = rig.stack.json(&command).await?;

    assert_eq!(result["remote_assistant_text"], REPLY);
    let turn = chat.turns().pop().context("no turn")?;
    assert_eq!(result["remote_user_turn_id"], turn.items[0].id);
    assert_eq!(result["remote_assistant_turn_id"], turn.items[1].id);
    let evidence = &result["transport_evidence"];
    assert_eq!(evidence["match_grade"], "rendered_text");
    assert_eq!(evidence["host_trimmed"], false);
    assert_eq!(evidence["reply_form"], "source");
    assert_eq!(result["cleanup_evidence"][0]["released"], true);
    rig.stack.json(&["verify", result["receipt_path"].as_str().context("no receipt")?]).await?;

    assert_eq!(rig.stack.relay(&command).await?.ok()?.stdout, REPLY);
    chat.has_received(&[REQUEST]).await
}

async fn a_hundred_kilobytes(rig: &Rig, page: Page) -> Result<()> {
    let (chat, _) = rig.bound(page).await?;
    let text = vec![REQUEST; 100_000_usize.div_ceil(REQUEST.len())].join("\n\n");
    fs::write(rig.stack.dir().join(chat.id()), &text)?;
    let asked = rig.begin(&["ask", &chat.id(), "--file", &chat.id()]).await?;
    assert_eq!(asked.reply().await?, "Reply 2.");
    chat.has_received(&[&text]).await
}

async fn trimming_is_recorded(rig: &Rig, layout: Layout) -> Result<()> {
    let (chat, _) = rig.bound(Page::of(layout)).await?;
    let evidence = rig.ask(&chat, "\n  one_line *only*\n\n").await?.evidence().await?;
    assert_eq!((evidence.match_grade(), evidence.host_trimmed), (MatchGrade::RenderedText, true));
    chat.has_received(&["one_line *only*"]).await
}

async fn rendered_reply(rig: &Rig, page: Page) -> Result<()> {
    let (chat, _) = rig.bound(page).await?;
    chat.script(Step::reply(REPLY));
    let asked = rig.ask(&chat, "Show me").await?;
    assert_eq!(asked.reply().await?, REPLY);
    assert_eq!(asked.evidence().await?.reply_form(), TextForm::Rendered);
    chat.has_received(&["Show me"]).await
}

async fn every_part_of_the_answer_is_in_the_reply(rig: &Rig, layout: Layout) -> Result<()> {
    let (chat, _) = rig.bound(Page::of(layout)).await?;
    chat.script([
        Step::write("Let me search."),
        Step::Add(Kind::Activity, "Searched 12 websites".into()),
        Step::Add(Kind::Canvas, "A second editor".into()),
        Step::write("Found it."),
        Step::Finish,
    ]);
    let reply = rig.ask(&chat, "Find it").await?.reply().await?;
    assert_eq!(reply, "Let me search.\n\nA second editor\n\nFound it.");
    assert_eq!(rig.ask(&chat, "And then?").await?.reply().await?, "Reply 3.");
    chat.has_received(&["Find it", "And then?"]).await
}

async fn a_carriage_return_is_refused(rig: &Rig) -> Result<()> {
    let (chat, _) = rig.bound(Page::default()).await?;
    let run = rig.stack.relay(&["ask", &chat.id(), "a\r\nb", "--json"]).await?.exits(1)?;
    assert_eq!(run.json()?["reason"], "unsupported_text");

    // A file is decoded first, as Windows saved it.
    fs::write(rig.stack.dir().join(chat.id()), "\u{feff}a\r\nb")?;
    rig.stack.json(&["ask", &chat.id(), "--file", &chat.id()]).await?;
    chat.has_received(&["a\nb"]).await
}

async fn the_tab_and_the_clipboard_are_left_alone(rig: &Rig) -> Result<()> {
    let (_, front) = rig.open(Page::of(Layout::Classic)).await?;
    front.type_into(".ProseMirror", "mine").await?;
    front.shortcut('a').await?;
    front.shortcut('x').await?;
    front.until("document.querySelector('.ProseMirror').textContent === ''").await?;

    for layout in [Layout::Shell, Layout::Classic] {
        let (chat, tab) = rig.bound(Page::of(layout)).await?;
        assert_eq!(rig.ask(&chat, "Hello").await?.evidence().await?.reply_form(), TextForm::Source);
        assert_eq!(chat.log().await?.loads, 1);
        if rig.setup == Setup::Chromium {
            assert!(!tab.is_attached().await?);
        }
        tab.until("document.hidden").await?;
    }
    assert_eq!(front.eval("document.hidden").await?, false);
    front.shortcut('v').await?;
    front.until("document.querySelector('.ProseMirror').textContent !== ''").await?;
    assert_eq!(front.draft().await?, "mine");
    Ok(())
}
