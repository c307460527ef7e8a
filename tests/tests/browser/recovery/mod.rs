//! Tabs, browsers and services that go away in the middle of an exchange.

mod by_hand;

use anyhow::Result;
use relay_sdk::v1::{AttemptOutcome, Delivery, ExchangeState};
use relay_tests::{
    Service,
    browser::{Rig, Setup},
    replica::{Layout, Moment, Page, Steering, Step},
};

const FOR_GOOD: u64 = 600_000;

in_both_browsers!(scenarios);

async fn scenarios(setup: Setup) -> Result<()> {
    let mut rig = Rig::new(setup).await?.impatient();
    rig.stack.serve_separately().await?;
    together![
        a_closed_tab(&rig, Layout::Shell),
        a_closed_tab(&rig, Layout::Classic),
        a_tab_closed_on_a_message_that_was_lost(&rig),
        a_reload(&rig),
    ]
    .await?;
    in_turn![
        the_carrier_dies_after_the_click(&mut rig),
        the_carrier_dies_after_a_steers_click(&mut rig),
        the_carrier_dies_before_the_click(&mut rig),
        the_coordinator_dies_after_the_click(&mut rig),
        by_hand::a_message_and_a_reload(&mut rig),
        by_hand::a_steer_and_a_reload(&mut rig),
        by_hand::a_send_with_no_key_or_click(&mut rig),
        a_restarted_browser(&mut rig),
    ]
    .await
}

/// A page that gives no sign of having taken a message, so that the carrier's answer is delayed.
fn unresponsive() -> Page {
    let steering = Steering::Accepted;
    Page { shows_pending: false, clear_delay_ms: FOR_GOOD, steering, ..Page::default() }
}

async fn a_closed_tab(rig: &Rig, layout: Layout) -> Result<()> {
    let (chat, tab) = rig.bound(Page::of(layout)).await?;
    let asked = rig.running(&chat, "Hello").await?;
    tab.close().await?;
    asked.is_uncertain("carrier_unavailable").await?;

    chat.play(Step::reply("Written meanwhile.")).await;
    rig.show(&chat).await?;
    assert_eq!(rig.recover(&asked).await?, "Written meanwhile.");
    chat.has_received(&["Hello"]).await
}

async fn a_tab_closed_on_a_message_that_was_lost(rig: &Rig) -> Result<()> {
    let (chat, tab) = rig.bound(Page { drops_messages: true, ..unresponsive() }).await?;
    let asked = rig.ask(&chat, "Hello").await?;
    chat.until_received(1).await?;
    tab.close().await?;
    rig.show(&chat).await?;
    assert_eq!(asked.is_uncertain("request_not_seen").await?.delivery(), Delivery::Unknown);
    chat.has_received(&["Hello"]).await
}

async fn a_reload(rig: &Rig) -> Result<()> {
    let (chat, tab) = rig.bound(Page::default()).await?;
    let asked = rig.running(&chat, "Hello").await?;
    chat.play([Step::write("Before")]).await;
    tab.navigate(&chat.url()).await?;
    chat.until_loaded(2).await?;
    chat.play([Step::write(" and after."), Step::Finish]).await;
    assert_eq!(asked.reply().await?, "Before and after.");
    chat.has_received(&["Hello"]).await
}

async fn the_carrier_dies_after_the_click(rig: &mut Rig) -> Result<()> {
    let (chat, tab) = rig.bound(unresponsive()).await?;
    chat.at(Moment::Received, [Step::Stall(true)]);
    let asked = rig.ask(&chat, "Hello").await?;
    chat.until_received(1).await?;
    rig.stack.restart(Service::Browser).await?;

    chat.play([Step::Stall(false)]).await;
    assert_eq!(asked.reply().await?, "Reply 2.");
    let attempts = asked.evidence().await?.attempts;
    assert_eq!(
        attempts.iter().map(|it| it.outcome()).collect::<Vec<_>>(),
        [AttemptOutcome::Unknown]
    );
    assert_eq!(tab.draft().await?, "");
    chat.has_received(&["Hello"]).await
}

async fn the_carrier_dies_after_a_steers_click(rig: &mut Rig) -> Result<()> {
    let (chat, _) = rig.bound(unresponsive()).await?;
    chat.script([]);
    chat.play([Step::Ask("A long task".into())]).await;
    chat.at(Moment::Received, [Step::Stall(true)]);
    chat.sync().await?;
    rig.steer(&chat, "Be brief").await?;
    chat.until_received(1).await?;
    rig.stack.restart(Service::Browser).await?;

    let repeated = rig.steer(&chat, "Be brief").await?;
    chat.play([Step::Stall(false)]).await;
    repeated.reaches(ExchangeState::Completed).await?;
    chat.has_received(&["Be brief"]).await
}

/// Nothing was sent, but the carrier's journal cannot prove it.
async fn the_carrier_dies_before_the_click(rig: &mut Rig) -> Result<()> {
    let (chat, tab) = rig.bound(Page { enable_delay_ms: FOR_GOOD, ..Page::default() }).await?;
    let asked = rig.ask(&chat, "Hello").await?;
    tab.until("document.querySelector('.ProseMirror').textContent === 'Hello'").await?;
    rig.stack.restart(Service::Browser).await?;
    asked.is_uncertain("request_not_seen").await?;

    rig.stack.relay(&["cancel", &asked.id]).await?;
    assert_eq!(asked.reaches(ExchangeState::Cancelled).await?.delivery(), Delivery::Unknown);
    assert_eq!(tab.draft().await?, "");
    chat.has_received(&[]).await
}

async fn the_coordinator_dies_after_the_click(rig: &mut Rig) -> Result<()> {
    let (chat, _) = rig.bound(unresponsive()).await?;
    chat.at(Moment::Received, [Step::Stall(true)]);
    let command = ["ask", &chat.id(), "Hello", "--id", &chat.id()];
    rig.begin(&command).await?;
    chat.until_received(1).await?;
    rig.stack.restart(Service::Coordinator).await?;

    chat.play([Step::Stall(false)]).await;
    assert_eq!(rig.begin(&command).await?.reply().await?, "Reply 2.");
    chat.has_received(&["Hello"]).await
}

async fn a_restarted_browser(rig: &mut Rig) -> Result<()> {
    let (chat, _) = rig.bound(Page::default()).await?;
    let asked = rig.running(&chat, "Hello").await?;
    rig.browser.restart().await?;
    chat.play(Step::reply("Written meanwhile.")).await;
    asked.is_uncertain("carrier_unavailable").await?;

    rig.show(&chat).await?;
    assert_eq!(rig.recover(&asked).await?, "Written meanwhile.");
    assert_eq!(rig.ask(&chat, "Again").await?.reply().await?, "Reply 3.");
    chat.has_received(&["Hello", "Again"]).await
}
