//! Between the insertion and the page's taking of the message.

use anyhow::Result;
use relay_sdk::v1::{Delivery, ExchangeState};
use relay_tests::{
    browser::Rig,
    replica::{
        Composer, Control,
        Layout::{self, *},
        Moment, Notice, Page, Step,
    },
};

use crate::scenarios::Scenario;

pub fn all(rig: &Rig) -> Vec<Scenario<'_>> {
    named![
        an_ignored_click(rig),
        no_usable_composer(rig, Composer::Absent),
        no_usable_composer(rig, Composer::Lexical),
        too_long_for_the_page(rig),
        a_rate_limit_over_a_send_that_worked(rig, Shell),
        a_rate_limit_over_a_send_that_worked(rig, Classic),
        a_late_clearing_composer(rig, Shell),
        a_late_clearing_composer(rig, Classic),
        a_late_composer(rig),
        a_draft(rig, Shell),
        a_draft(rig, Classic),
        a_draft_that_repeats_the_request(rig),
        typing_during_the_insertion(rig, Shell),
        typing_during_the_insertion(rig, Classic),
    ]
}

async fn an_ignored_click(rig: &Rig) -> Result<()> {
    let (chat, tab) = rig.bound(Page { ignores_clicks: true, ..Page::default() }).await?;
    let exchange = rig.ask(&chat, "Hello").await?.is_uncertain("request_not_seen").await?;
    assert_eq!(exchange.delivery(), Delivery::Unknown);
    assert_eq!(chat.log().await?.actions(), [Control::Send]);
    assert_eq!(tab.draft().await?, "");
    Ok(())
}

async fn no_usable_composer(rig: &Rig, composer: Composer) -> Result<()> {
    let (chat, _) = rig.bound(Page { composer, ..Page::default() }).await?;
    let read = rig.stack.json(&["read", &chat.id()]).await?;
    assert_eq!(read["messages"][1]["text"], "An earlier answer.");
    rig.ask(&chat, "Hello").await?.is_refused("carrier_incapable").await?;
    chat.has_received(&[]).await
}

async fn too_long_for_the_page(rig: &Rig) -> Result<()> {
    let (chat, tab) = rig.bound(Page { max_characters: Some(4), ..Page::default() }).await?;
    rig.ask(&chat, "Hello").await?.is_refused("unsupported_text").await?;
    assert_eq!(tab.draft().await?, "");
    chat.has_received(&[]).await
}

async fn a_rate_limit_over_a_send_that_worked(rig: &Rig, layout: Layout) -> Result<()> {
    let (chat, _) = rig.bound(Page::of(layout)).await?;
    chat.at(Moment::Received, [Step::Notice(Some(Notice::RateLimit)), Step::PauseMs(1_000)]);
    assert_eq!(rig.ask(&chat, "Hello").await?.reply().await?, "Reply 2.");
    rig.ask(&chat, "Again").await?.is_refused("rate_limited").await?;
    chat.has_received(&["Hello"]).await
}

async fn a_late_clearing_composer(rig: &Rig, layout: Layout) -> Result<()> {
    let page = Page { clear_delay_ms: 3_000, shows_pending: false, ..Page::of(layout) };
    let (chat, tab) = rig.bound(page).await?;
    chat.at(Moment::Received, [Step::PauseMs(2_000)]);
    assert_eq!(rig.ask(&chat, "Hello").await?.reply().await?, "Reply 2.");
    assert_eq!(tab.draft().await?, "");
    chat.has_received(&["Hello"]).await
}

/// Until the page is hydrated, a `textarea` stands in for the editor.
async fn a_late_composer(rig: &Rig) -> Result<()> {
    let (chat, _) = rig.bound(Page { hydrated: false, ..Page::default() }).await?;
    let asked = rig.ask(&chat, "Hello").await?;
    asked.reaches(ExchangeState::Sending).await?;
    chat.play([Step::PauseMs(1_000)]).await;
    chat.change(|page| page.hydrated = true);
    assert_eq!(asked.reply().await?, "Reply 2.");
    chat.has_received(&["Hello"]).await
}

async fn a_draft_that_repeats_the_request(rig: &Rig) -> Result<()> {
    let (chat, tab) = rig.bound(Page::of(Shell)).await?;
    let asked = rig.running(&chat, "continue").await?;
    tab.type_into("[contenteditable=true]", "continue").await?;
    chat.play(Step::reply("Done.")).await;
    assert_eq!(rig.recover(&asked).await?, "Done.");
    assert_eq!(tab.draft().await?, "continue");
    Ok(())
}

async fn a_draft(rig: &Rig, layout: Layout) -> Result<()> {
    let (chat, tab) = rig.bound(Page::of(layout)).await?;
    chat.play([Step::Type("Half a thought".into())]).await;
    chat.sync().await?;
    for text in ["Hello", "Half a thought"] {
        rig.ask(&chat, text).await?.is_refused("draft_present").await?;
        assert_eq!(tab.draft().await?, "Half a thought");
    }
    chat.has_received(&[]).await
}

async fn typing_during_the_insertion(rig: &Rig, layout: Layout) -> Result<()> {
    let (chat, tab) = rig.bound(Page::of(layout)).await?;
    chat.at(Moment::Inserted, [Step::Type("my own words".into())]);
    chat.sync().await?;
    rig.ask(&chat, "Hello\nthere").await?.is_refused("draft_present").await?;
    assert_eq!(tab.draft().await?, "my own words");
    chat.has_received(&[]).await
}
