//! Which tab, which conversation and which turn.

use anyhow::Result;
use relay_sdk::v1::ExchangeState;
use relay_tests::{
    browser::Rig,
    replica::{
        Layout::{self, *},
        Moment, Page, Steering, Step,
    },
};

use crate::scenarios::Scenario;

pub fn all(rig: &Rig) -> Vec<Scenario<'_>> {
    named![
        identical_prompts(rig, Page::of(Shell)),
        identical_prompts(rig, Page { mounted_turns: Some(1), remounts: true, ..Page::of(Shell) }),
        identical_prompts(rig, Page { mounted_turns: Some(2), ..Page::of(Classic) }),
        an_older_prompt_does_not_stand_in_for_a_lost_one(rig),
        a_hidden_stale_conversation(rig),
        navigation_before_the_click(rig, Shell),
        navigation_before_the_click(rig, Classic),
        navigation_during_the_reply(rig, Shell),
        navigation_during_the_reply(rig, Classic),
        the_newest_turn_is_unmounted(rig, Shell),
        the_newest_turn_is_unmounted(rig, Classic),
        someone_else_gets_in_first(rig),
        someone_else_joins_the_turn(rig),
        another_branch(rig),
        two_tabs(rig),
        another_mode(rig),
    ]
}

async fn identical_prompts(rig: &Rig, page: Page) -> Result<()> {
    let (chat, _) = rig.bound(page).await?;
    chat.earlier("Go on", "An old answer.");
    chat.sync().await?;
    let (first, second) = (rig.ask(&chat, "Go on").await?, rig.ask(&chat, "Go on").await?);
    assert_eq!(first.reply().await?, "Reply 3.");
    assert_eq!(second.reply().await?, "Reply 4.");
    chat.has_received(&["Go on", "Go on"]).await
}

async fn an_older_prompt_does_not_stand_in_for_a_lost_one(rig: &Rig) -> Result<()> {
    let (chat, _) = rig.bound(Page { drops_messages: true, ..Page::default() }).await?;
    chat.at(Moment::Received, [Step::PauseMs(1_000)]);
    rig.ask(&chat, "An earlier question").await?.is_uncertain("request_not_seen").await?;
    chat.has_received(&["An earlier question"]).await
}

/// The conversation that was left keeps its turns, a frozen Stop and a composer that works.
async fn a_hidden_stale_conversation(rig: &Rig) -> Result<()> {
    let (stale, _) = rig.bound(Page::default()).await?;
    let chat = rig.replica.chat(Page::default());
    chat.earlier("Another question", "Another answer.");
    stale.script([Step::write("A stale answer.")]);
    stale.play([Step::Ask("Which one?".into()), Step::PauseMs(100)]).await;
    stale.play([Step::Navigate(chat.path())]).await;
    chat.until_loaded(1).await?;

    rig.stack.json(&["bind", &chat.id(), &chat.url(), "--allow-send"]).await?;
    assert_eq!(rig.ask(&chat, "Which one?").await?.reply().await?, "Reply 2.");
    let read = rig.stack.relay(&["read", &stale.id(), "--json"]).await?.exits(1)?;
    assert_eq!(read.json()?["reason"], "carrier_unavailable");
    stale.has_received(&[]).await?;
    chat.has_received(&["Which one?"]).await
}

async fn navigation_before_the_click(rig: &Rig, layout: Layout) -> Result<()> {
    let (chat, tab) = rig.bound(Page::of(layout)).await?;
    let other = rig.replica.chat(Page::of(layout));
    other.earlier("Another question", "Another answer.");
    chat.at(Moment::Inserted, [Step::Navigate(other.path())]);
    chat.sync().await?;

    rig.ask(&chat, "Private").await?.is_refused("identity_changed").await?;
    assert_eq!(tab.draft().await?, "");
    other.has_received(&[]).await?;
    chat.has_received(&[]).await
}

async fn navigation_during_the_reply(rig: &Rig, layout: Layout) -> Result<()> {
    let (chat, _) = rig.bound(Page::of(layout)).await?;
    let other = rig.replica.chat(Page::of(layout));
    other.earlier("An earlier question", "An earlier answer.");
    other.earlier("Which one?", "The wrong one.");
    let asked = rig.running(&chat, "Which one?").await?;
    chat.play([Step::Navigate(other.path()), Step::write("The right one."), Step::Finish]).await;
    asked.is_uncertain("carrier_unavailable").await?;

    other.until_loaded(1).await?;
    other.play([Step::Navigate(chat.path())]).await;
    assert_eq!(asked.reply().await?, "The right one.");
    chat.has_received(&["Which one?"]).await
}

async fn the_newest_turn_is_unmounted(rig: &Rig, layout: Layout) -> Result<()> {
    let (chat, _) = rig.bound(Page { mounted_turns: Some(1), ..Page::of(layout) }).await?;
    let asked = rig.running(&chat, "An earlier question").await?;
    chat.change(|page| page.scrolled_up = true);
    chat.play([Step::write("A new answer."), Step::Finish]).await;
    asked.is_uncertain("end_unproven").await?;

    chat.change(|page| page.scrolled_up = false);
    assert_eq!(asked.reply().await?, "A new answer.");
    chat.has_received(&["An earlier question"]).await
}

/// Send is Stop by the time of the click.
async fn someone_else_gets_in_first(rig: &Rig) -> Result<()> {
    let (chat, _) = rig.bound(Page::of(Classic)).await?;
    chat.script([Step::PauseMs(1_000), Step::write("Theirs."), Step::Finish]);
    chat.at(Moment::Inserted, [Step::Ask("From my phone".into())]);
    chat.sync().await?;
    assert_eq!(rig.ask(&chat, "Mine").await?.reply().await?, "Reply 3.");
    chat.has_received(&["Mine"]).await
}

async fn someone_else_joins_the_turn(rig: &Rig) -> Result<()> {
    let (chat, _) = rig.bound(Page { steering: Steering::Accepted, ..Page::default() }).await?;
    let asked = rig.running(&chat, "Mine").await?;
    chat.play([Step::Ask("Theirs".into()), Step::write("For both."), Step::Finish]).await;
    let exchange = asked.reaches(ExchangeState::Failed).await?;
    assert_eq!((&*exchange.reason, exchange.remote_assistant_text()), ("interleaved", "For both."));
    chat.has_received(&["Mine"]).await
}

async fn another_branch(rig: &Rig) -> Result<()> {
    let (chat, _) = rig.bound(Page::default()).await?;
    let asked = rig.running(&chat, "Mine").await?;
    chat.play([Step::write("Our answer."), Step::Edit("Mine".into())]).await;
    asked.is_uncertain("request_vanished").await?;

    chat.until(|turns| turns.iter().all(|turn| !turn.running)).await?;
    chat.play([Step::SwitchBranch]).await;
    assert_eq!(rig.recover(&asked).await?, "Our answer.");
    chat.has_received(&["Mine"]).await
}

async fn another_mode(rig: &Rig) -> Result<()> {
    let (chat, _) = rig.bound(Page::default()).await?;
    chat.change(|page| page.work_mode = true);
    chat.sync().await?;
    rig.ask(&chat, "Hello").await?.is_refused("mode_changed").await?;
    chat.has_received(&[]).await
}

async fn two_tabs(rig: &Rig) -> Result<()> {
    let (chat, _) = rig.bound(Page::default()).await?;
    let asked = rig.running(&chat, "First").await?;
    rig.show(&chat).await?;
    chat.play(Step::reply("From the tab that was held.")).await;
    assert_eq!(asked.reply().await?, "From the tab that was held.");

    let refused = rig.ask(&chat, "Second").await?.is_refused("ambiguous_tab").await?;
    assert!(refused.detail.contains("2 tabs"), "{}", refused.detail);
    chat.has_received(&["First"]).await
}
