//! What must not be taken for the reply.

use std::time::Duration;

use anyhow::Result;
use futures_util::FutureExt;
use relay_tests::{
    browser::{Rig, Setup},
    replica::{Kind, Layout::*, Look, Page, Step, Trap},
};

use crate::scenarios::Scenario;

const PRESS_STOP: &str = "document.querySelector('form button[aria-label^=Stop]').click()";

pub fn all(rig: &Rig) -> Vec<Scenario<'_>> {
    // The benchmark plays the longest flicker known, which a busy machine could stretch too far.
    let traps = Trap::all(800).into_iter();
    let traps = traps.map(|trap| (trap.name.clone(), the_bait_is_left(rig, trap).boxed_local()));
    let mut others = named![
        a_long_reply_is_whole(rig, Page::of(Classic)),
        a_long_reply_is_whole(rig, Page { action_bar: false, ..Page::of(Shell) }),
        a_stale_tab_is_not_finished(rig, Page::of(Shell)),
        a_stale_tab_is_not_finished(rig, Page::of(Classic)),
        an_error_is_left_to_a_person(rig, Page::of(Shell)),
        an_error_is_left_to_a_person(rig, Page::of(Classic)),
        a_report_in_a_frame_is_cut_off(rig),
        a_reply_that_a_person_stopped(rig, Page::of(Shell), true),
        a_reply_that_a_person_stopped(rig, Page::of(Classic), false),
        a_stop_while_the_turn_is_unmounted(rig, Page::of(Shell)),
        a_stop_while_the_turn_is_unmounted(rig, Page::of(Classic)),
        a_stop_before_the_turn_has_an_id(rig),
        an_image_alone(rig, Page::of(Shell)),
        an_image_alone(rig, Page::of(Classic)),
    ];
    if rig.setup == Setup::Chromium {
        others.extend(named![a_frozen_tab(rig)]);
    }
    traps.chain(others).collect()
}

async fn the_bait_is_left(rig: &Rig, trap: Trap) -> Result<()> {
    let (chat, _) = rig.bound(trap.page).await?;
    let asked = rig.running(&chat, "What is the answer?").await?;
    chat.play(trap.steps).await;
    assert_eq!(asked.reply().await?, trap.reply);
    chat.has_received(&["What is the answer?"]).await
}

async fn a_long_reply_is_whole(rig: &Rig, page: Page) -> Result<()> {
    let (chat, _) = rig.bound(page).await?;
    let paragraphs = (1..=400).map(|n| format!("Part {n} goes{}.", " on and on".repeat(40)));
    let reply = paragraphs.collect::<Vec<_>>().join("\n\n");
    chat.script(Step::reply(&reply));
    assert!(rig.ask(&chat, "Say it all").await?.reply().await? == reply);
    Ok(())
}

/// The tab draws on animation frames, and stops hearing of the reply part of the way through.
async fn a_stale_tab_is_not_finished(rig: &Rig, page: Page) -> Result<()> {
    let (chat, _) = rig.bound(Page { paints_on_frames: true, ..page }).await?;
    let asked = rig.running(&chat, "Count").await?;
    chat.play([Step::write("One, two"), Step::Show(Look::Silent), Step::Stall(true)]).await;
    chat.play([Step::write(", three."), Step::Finish]).await;
    asked.stays_open(Duration::from_secs(5)).await?;

    chat.play([Step::Stall(false)]).await;
    assert_eq!(asked.reply().await?, "One, two, three.");
    chat.has_received(&["Count"]).await
}

/// Over DevTools a held tab counts as visible, and none of this happens to it.
#[tokio::test(flavor = "multi_thread")]
async fn hidden_tabs_through_the_extension() -> Result<()> {
    let mut rig = Rig::new(Setup::ChromiumExtension).await?.impatient();
    rig.stack.up().await?;
    together![
        a_frozen_tab_is_named(&rig),
        only_a_tab_that_is_not_held_may_be_discarded(&rig),
        a_tab_that_cannot_draw_is_waited_for(&rig),
    ]
    .await
}

async fn a_frozen_tab_is_named(rig: &Rig) -> Result<()> {
    let (chat, tab) = rig.bound(Page::default()).await?;
    let asked = rig.running(&chat, "Count").await?;
    tab.freeze(true).await?;
    asked.is_uncertain("carrier_unavailable").await?;
    asked.until(|it| it.detail.contains("has frozen the tab")).await?;
    tab.freeze(false).await?;
    asked.until(|it| it.reason == "generating").await?;

    // The replica's page does not reconnect to its server after being frozen.
    tab.navigate(&chat.url()).await?;
    chat.play(Step::reply("One, two, three.")).await;
    assert_eq!(asked.reply().await?, "One, two, three.");
    chat.has_received(&["Count"]).await
}

async fn only_a_tab_that_is_not_held_may_be_discarded(rig: &Rig) -> Result<()> {
    let (chat, _) = rig.bound(Page::default()).await?;
    let extension = rig.browser.extension_worker().await?;
    let tab =
        format!("(await chrome.tabs.query({{}})).find((tab) => tab.url === '{}')", chat.url());
    let discardable = format!("{tab}.autoDiscardable");
    let asked = rig.running(&chat, "Count").await?;
    assert_eq!(extension.eval(&discardable).await?, false);
    chat.play(Step::reply("One.")).await;
    asked.reply().await?;
    assert_eq!(extension.eval(&discardable).await?, true);

    extension.eval(&format!("chrome.tabs.discard({tab}.id)")).await?;
    let refused = rig.stack.relay(&["read", &chat.id()]).await?.exits(1)?;
    assert!(refused.stderr.contains("has discarded the tab"), "{refused:?}");
    Ok(())
}

/// Chromium gives a hidden tab no animation frames, and an extension cannot change that.
async fn a_tab_that_cannot_draw_is_waited_for(rig: &Rig) -> Result<()> {
    let (chat, tab) = rig.bound(Page::of(Classic)).await?;
    let asked = rig.running(&chat, "Count").await?;
    chat.play([Step::write("One, two")]).await;
    chat.change(|page| page.paints_on_frames = true);
    chat.play([Step::write(", three."), Step::Finish]).await;
    asked.stays_open(Duration::from_secs(5)).await?;

    tab.activate().await?;
    assert_eq!(asked.reply().await?, "One, two, three.");
    chat.has_received(&["Count"]).await
}

async fn a_frozen_tab(rig: &Rig) -> Result<()> {
    let (chat, tab) = rig.bound(Page::default()).await?;
    let asked = rig.running(&chat, "Count").await?;
    chat.play([Step::write("One, two")]).await;
    chat.sync().await?;
    tab.freeze(true).await?;
    chat.play([Step::write(", three."), Step::Finish, Step::PauseMs(2_000)]).await;
    tab.freeze(false).await?;
    assert_eq!(asked.reply().await?, "One, two, three.");
    chat.has_received(&["Count"]).await
}

async fn a_reply_that_a_person_stopped(rig: &Rig, page: Page, reload: bool) -> Result<()> {
    let (chat, tab) = rig.bound(page).await?;
    let asked = rig.running(&chat, "Count").await?;
    chat.play([Step::write("One, two")]).await;
    chat.sync().await?;
    tab.eval(PRESS_STOP).await?;
    assert_eq!(asked.is_uncertain("interrupted").await?.remote_assistant_text, None);
    if reload {
        tab.navigate(&chat.url()).await?;
        // Longer than any reply takes to settle.
        tokio::time::sleep(std::time::Duration::from_secs(5)).await;
        assert_eq!(asked.is_uncertain("interrupted").await?.remote_assistant_text, None);
    }
    chat.script(Step::reply("One, two, three"));
    chat.play([Step::Regenerate]).await;
    assert_eq!(rig.recover(&asked).await?, "One, two, three");
    assert_eq!(chat.log().await?.received, ["Count"]);
    Ok(())
}

async fn a_stop_while_the_turn_is_unmounted(rig: &Rig, page: Page) -> Result<()> {
    let (chat, tab) = rig.bound(Page { mounted_turns: Some(1), ..page }).await?;
    let asked = rig.running(&chat, "Count").await?;
    chat.play([Step::write("One, two")]).await;
    chat.change(|page| page.scrolled_up = true);
    chat.sync().await?;
    tab.eval(PRESS_STOP).await?;
    chat.until(|turns| turns.iter().all(|turn| !turn.running)).await?;
    chat.change(|page| page.scrolled_up = false);
    asked.is_uncertain("interrupted").await.map(drop)
}

/// The server has begun the reply, and the page still shows the request as pending.
async fn a_stop_before_the_turn_has_an_id(rig: &Rig) -> Result<()> {
    let (chat, tab) = rig.bound(Page { confirms_late: true, ..Page::default() }).await?;
    chat.script([Step::write("One, two")]);
    let asked = rig.ask(&chat, "Count").await?;
    tab.until("document.body.textContent.includes('One, two')").await?;
    tab.eval(PRESS_STOP).await?;
    asked.is_uncertain("interrupted").await.map(drop)
}

async fn an_image_alone(rig: &Rig, page: Page) -> Result<()> {
    let (chat, _) = rig.bound(page).await?;
    chat.script([Step::Add(Kind::Image, "A red kite".into()), Step::Finish]);
    let reply = rig.ask(&chat, "Draw a kite").await?.reply().await?;
    assert!(reply.starts_with("![A red kite]"), "{reply}");
    assert_eq!(rig.ask(&chat, "Thanks").await?.reply().await?, "Reply 3.");
    chat.has_received(&["Draw a kite", "Thanks"]).await
}

async fn an_error_is_left_to_a_person(rig: &Rig, page: Page) -> Result<()> {
    let (chat, _) = rig.bound(page).await?;
    chat.script([Step::write("Half of"), Step::Error("Something went wrong.".into())]);
    let asked = rig.begin(&["ask", &chat.id(), "Try", "--resend", "once"]).await?;
    asked.is_uncertain("turn_failed").await?;

    chat.script(Step::reply("All of it."));
    chat.play([Step::Regenerate]).await;
    assert_eq!(rig.recover(&asked).await?, "All of it.");
    chat.has_received(&["Try"]).await
}

async fn a_report_in_a_frame_is_cut_off(rig: &Rig) -> Result<()> {
    let (chat, _) = rig.bound(Page::default()).await?;
    let report = Step::Add(Kind::Report, "The findings".into());
    chat.script([Step::write("Here is the report."), report, Step::Finish]);
    let asked = rig.ask(&chat, "Research it").await?;
    asked.is_uncertain("read_cut_off").await?;
    chat.has_received(&["Research it"]).await
}
