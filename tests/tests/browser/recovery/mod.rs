//! Tabs, browsers and services that go away in the middle of an exchange.

mod by_hand;

use std::fs;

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
        the_carrier_dies_before_the_click_and_a_reload(&mut rig),
        replies_end_while_the_carrier_is_down(&mut rig),
        the_coordinator_dies_after_the_click(&mut rig),
        by_hand::a_message_and_a_reload(&mut rig),
        by_hand::a_steer_and_a_reload(&mut rig),
        by_hand::a_send_with_no_key_or_click(&mut rig),
        a_restarted_browser(&mut rig),
    ]
    .await?;
    // These are judged alike by either transport.
    if setup == Setup::Chromium {
        in_turn![
            the_carrier_dies_before_the_click(&mut rig, false),
            the_carrier_dies_before_the_click(&mut rig, true),
            a_release_that_cannot_check_the_composer(&rig),
            the_connection_is_lost_during_the_insertion(&mut rig),
        ]
        .await?;
    }
    Ok(())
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

/// The journal cannot prove that nothing was sent, but the page can, unless a person has sent it.
async fn the_carrier_dies_before_the_click(rig: &mut Rig, is_sent_by_hand: bool) -> Result<()> {
    use AttemptOutcome::{Acknowledged, NotAccepted, Unknown};
    let (chat, tab) = rig.bound(Page { max_characters: Some(1), ..Page::default() }).await?;
    let asked = rig.ask(&chat, "Hello").await?;
    tab.until("document.querySelector('.ProseMirror').textContent === 'Hello'").await?;
    rig.stack.kill(Service::Browser)?;
    // A call that was already on its way must still find Send disabled.
    chat.sync().await?;
    chat.change(|page| page.max_characters = None);
    chat.sync().await?;
    if is_sent_by_hand {
        tab.eval("document.querySelector('form button[type=submit]').click()").await?;
        chat.until_received(1).await?;
    }
    rig.stack.start(Service::Browser).await?;

    assert_eq!(asked.reply().await?, "Reply 2.");
    let outcomes = Vec::from_iter(asked.evidence().await?.attempts.iter().map(|it| it.outcome()));
    assert_eq!(
        outcomes,
        if is_sent_by_hand { &[Unknown][..] } else { &[NotAccepted, Acknowledged] }
    );
    chat.has_received(&["Hello"]).await
}

/// Nothing was sent, but a page that has been loaded anew cannot prove it.
async fn the_carrier_dies_before_the_click_and_a_reload(rig: &mut Rig) -> Result<()> {
    let (chat, tab) = rig.bound(Page { enable_delay_ms: FOR_GOOD, ..Page::default() }).await?;
    let asked = rig.ask(&chat, "Hello").await?;
    tab.until("document.querySelector('.ProseMirror').textContent === 'Hello'").await?;
    rig.stack.kill(Service::Browser)?;
    tab.navigate(&chat.url()).await?;
    chat.until_loaded(2).await?;
    rig.stack.start(Service::Browser).await?;
    asked.is_uncertain("request_not_seen").await?;

    rig.stack.relay(&["cancel", &asked.id]).await?;
    assert_eq!(asked.reaches(ExchangeState::Cancelled).await?.delivery(), Delivery::Unknown);
    assert_eq!(tab.draft().await?, "");
    chat.has_received(&[]).await
}

/// One is stopped, one ends by itself, and one ends in a page that has since been loaded anew.
async fn replies_end_while_the_carrier_is_down(rig: &mut Rig) -> Result<()> {
    let begin = async || {
        let (chat, tab) = rig.bound(Page::default()).await?;
        let asked = rig.running(&chat, "Count").await?;
        chat.play([Step::write("One, two")]).await;
        chat.sync().await?;
        anyhow::Ok((chat, tab, asked))
    };
    let (stopped, watched, reloaded) = tokio::try_join!(begin(), begin(), begin())?;
    rig.stack.kill(Service::Browser)?;
    stopped.1.eval("document.querySelector('form button[aria-label=Stop]').click()").await?;
    watched.0.play([Step::Finish]).await;
    reloaded.0.play([Step::Finish]).await;
    reloaded.1.navigate(&reloaded.0.url()).await?;
    rig.stack.start(Service::Browser).await?;

    stopped.2.is_uncertain("interrupted").await?;
    assert_eq!(watched.2.reaches(ExchangeState::Completed).await?.missing_proof, [""; 0]);
    let missing = reloaded.2.reaches(ExchangeState::Completed).await?.missing_proof;
    assert_eq!(missing, ["that nobody stopped the reply, since its end was not watched"]);
    Ok(())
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

async fn a_release_that_cannot_check_the_composer(rig: &Rig) -> Result<()> {
    let (chat, _) = rig.bound(Page::default()).await?;
    let asked = rig.running(&chat, "Hello").await?;
    let selectors = rig.stack.home().join("selectors.toml");
    fs::write(&selectors, "not a selector file")?;
    rig.stack.relay(&["cancel", &asked.id]).await?;
    let cancelled = asked.reaches(ExchangeState::Cancelled).await;
    fs::remove_file(selectors)?;

    let cleanups = cancelled?.cleanup_evidence;
    let cleanups: Vec<_> = cleanups.iter().map(|it| (it.released, it.proof.as_str())).collect();
    assert_eq!(cleanups, [(false, "the composer could not be checked for our text")]);
    chat.has_received(&["Hello"]).await
}

/// A tab can outlive its connection with our text in it, and the carrier cannot see that this one
/// did not.
async fn the_connection_is_lost_during_the_insertion(rig: &mut Rig) -> Result<()> {
    const STOP_AT_THE_GATE: &str = "new MutationObserver(() => {
        const request = new XMLHttpRequest();
        request.open('GET', '/gate', false);
        request.send();
    }).observe(document.querySelector('.ProseMirror'), { childList: true })";
    let (chat, tab) = rig.bound(Page::default()).await?;
    tab.eval(STOP_AT_THE_GATE).await?;
    let asked = rig.ask(&chat, "Hello").await?;
    rig.replica.gate.reached().await?;
    rig.browser.restart().await?;

    let exchange = asked.is_uncertain("carrier_unavailable").await?;
    let attempts = exchange.transport_evidence.unwrap_or_default().attempts;
    let fates: Vec<_> = attempts.iter().map(|it| (it.outcome(), it.proof.as_str())).collect();
    let proof = "we did not click, but could not take our text back";
    assert_eq!(fates, [(AttemptOutcome::Unknown, proof)]);
    chat.has_received(&[]).await
}
