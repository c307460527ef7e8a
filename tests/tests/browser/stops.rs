//! States that need a person.

use anyhow::Result;
use relay_tests::{
    browser::{Rig, Setup},
    replica::{Layout, Moment, Notice, Page, Step},
};

in_both_browsers!(scenarios);

async fn scenarios(setup: Setup) -> Result<()> {
    use {Layout::*, Notice::*};
    let rig = &Rig::start(setup).await?;
    together![
        stops(rig, Shell, LoginWall, "login_required"),
        stops(rig, Classic, ExpiredSession, "login_required"),
        stops(rig, Shell, Challenge, "challenge"),
        stops(rig, Shell, Consent, "consent_required"),
        stops(rig, Classic, UnknownDialog, "unknown_notice"),
        stops(rig, Classic, LengthLimit, "length_limit"),
        stops(rig, Shell, Choice, "choice_required"),
        quoting_is_no_stop(rig, Shell),
        quoting_is_no_stop(rig, Classic),
    ]
    .await
}

/// Before a send, between the insertion and the click, and after the click.
async fn stops(rig: &Rig, layout: Layout, notice: Notice, reason: &str) -> Result<()> {
    let (chat, tab) = rig.bound(Page::of(layout)).await?;
    let (appears, fixed) = (|| Step::Notice(Some(notice)), || Step::Notice(None));

    chat.play([appears()]).await;
    chat.sync().await?;
    rig.ask(&chat, "Before").await?.is_refused(reason).await?;

    chat.play([fixed()]).await;
    chat.at(Moment::Inserted, [appears()]);
    chat.sync().await?;
    rig.ask(&chat, "Between").await?.is_refused(reason).await?;

    chat.play([fixed()]).await;
    chat.has_received(&[]).await?;
    assert_eq!(tab.draft().await?, "");
    let asked = rig.running(&chat, "After").await?;
    chat.play([Step::write("The first half"), appears()]).await;
    asked.is_uncertain(reason).await?;
    rig.stack.relay(&["wait", &asked.id]).await?.exits(4)?;
    if notice == Notice::Consent {
        let read = rig.stack.relay(&["read", &chat.id(), "--json"]).await?.json()?;
        assert_eq!(read["pending_prompt"], "Let ChatGPT use this connector?", "{read}");
    }

    chat.play([fixed(), Step::write(" and the rest."), Step::Finish]).await;
    assert_eq!(rig.recover(&asked).await?, "The first half and the rest.");
    chat.has_received(&["After"]).await
}

async fn quoting_is_no_stop(rig: &Rig, layout: Layout) -> Result<()> {
    const WORDS: &str = "Something went wrong. Too many requests. Just a moment... Log in to go on. \
        Your session has expired. You have reached the maximum length for this conversation. \
        I prefer this response. Let ChatGPT use this connector? You stopped this response.";
    let (chat, _) = rig.bound(Page::of(layout)).await?;
    chat.script(Step::reply(WORDS));
    assert_eq!(rig.ask(&chat, WORDS).await?.reply().await?, WORDS);
    assert_eq!(rig.ask(&chat, "And now?").await?.reply().await?, "Reply 3.");
    chat.has_received(&[WORDS, "And now?"]).await
}
