//! Pages in a language whose words the carrier has, and in one whose words it lacks.
//! `has_received` also fails on a click of any button but Send and Copy.

use anyhow::Result;
use relay_sdk::v1::{ExchangeState, TextForm};
use relay_tests::{
    browser::Rig,
    replica::{Bubble, Control, Kind, Language::*, Layout::*, Look, Notice, Page, Step},
};

use crate::scenarios::Scenario;

const REQUEST: &str = "Is x > 1.5 here?\n\n```python\nif ok:\n    go()\n```";

/// Code in each shape that the shell has, and a preview.
const CODE: &str = "Use these:\n\n```python\nif a:\n    one()\n```\n\n```python\nif b:\n    two()\n```\n\n\
                    ```python\nif c:\n    three()\n```\n\n```python\nif d:\n\n    four()\n```\n\n\
                    ```svg\n<svg>\n  <circle r=\"3\"/>\n</svg>\n```";

const DIAGRAM: &str = "It flows so:\n\n```mermaid\ngraph TD\n  a --> b\n```";

pub fn all(rig: &Rig) -> Vec<Scenario<'_>> {
    let by_label = || Page { language: Japanese, new_icons: true, ..Page::default() };
    let by_icon = || Page { language: Finnish, ..Page::default() };
    let unknown = || Page { new_icons: true, ..by_icon() };
    named![
        whole_replies_in_any_language(rig, by_label(), TextForm::Source),
        whole_replies_in_any_language(rig, by_icon(), TextForm::Source),
        whole_replies_in_any_language(rig, unknown(), TextForm::Rendered),
        a_translated_label_after_the_answer(rig, by_label(), "interrupted"),
        a_translated_label_after_the_answer(rig, by_icon(), "unrecognised_item"),
        a_translated_label_after_the_answer(
            rig,
            Page { layout: Classic, ..unknown() },
            "unrecognised_item"
        ),
        a_translated_stop(rig, Page { layout: ShellWithoutState, ..unknown() }),
        a_translated_rate_limit(rig, by_label(), "rate_limited"),
        a_translated_rate_limit(rig, by_icon(), "unknown_notice"),
        a_request_that_is_drawn_with_another_meaning(rig, unknown()),
    ]
}

/// The request is drawn as Markdown, and an activity header stands before each reply.
async fn whole_replies_in_any_language(rig: &Rig, page: Page, form: TextForm) -> Result<()> {
    let (chat, _) =
        rig.bound(Page { model: "Thinking".into(), bubble: Bubble::Markdown, ..page }).await?;
    chat.script(Step::reply(CODE));
    let asked = rig.ask(&chat, REQUEST).await?;
    let exchange = asked.reaches(ExchangeState::Completed).await?;
    assert_eq!((exchange.remote_assistant_text(), exchange.missing_proof.len()), (CODE, 0));
    assert_eq!(asked.evidence().await?.reply_form(), form);

    chat.script(Step::reply(DIAGRAM));
    let asked = rig.ask(&chat, "Draw it").await?;
    if form == TextForm::Source {
        let drawn = asked.reaches(ExchangeState::Completed).await?;
        assert_eq!((drawn.remote_assistant_text(), drawn.missing_proof.len()), (DIAGRAM, 0));
    } else {
        let drawn = asked.is_uncertain("read_cut_off").await?;
        assert!(drawn.missing_proof.concat().contains("could not be read"), "{drawn:?}");
        let read = rig.stack.json(&["read", &chat.id(), "--turns", "1"]).await?;
        let marked = "It flows so:\n\n[Relay could not read this block of the message]";
        assert_eq!(read["messages"][1]["text"], marked);
        assert_eq!(read["messages"][1]["cut_off"], true);
        assert_eq!(chat.log().await?.clicks, [Control::Send; 2]);
    }
    chat.has_received(&[REQUEST, "Draw it"]).await
}

/// The reply was stopped on another device, so only the label tells.
async fn a_translated_label_after_the_answer(rig: &Rig, page: Page, reason: &str) -> Result<()> {
    let (chat, _) = rig.bound(page).await?;
    let label = Step::Add(Kind::Label, "Stopped thinking".into());
    chat.script([Step::write("Half a sen"), label, Step::Finish]);
    rig.ask(&chat, "Count").await?.is_uncertain(reason).await?;
    chat.has_received(&["Count"]).await
}

/// Nothing says that the reply is running but a Stop with an unknown label and an unknown icon.
async fn a_translated_stop(rig: &Rig, page: Page) -> Result<()> {
    let (chat, tab) = rig.bound(page).await?;
    let asked = rig.running(&chat, "Count").await?;
    // Longer than any reply takes to settle.
    chat.play([Step::write("One, two"), Step::Show(Look::EarlyBar), Step::PauseMs(5_000)]).await;
    tab.eval("document.querySelector('form button[aria-label=Lopeta]').click()").await?;
    asked.is_uncertain("interrupted").await.map(drop)
}

async fn a_translated_rate_limit(rig: &Rig, page: Page, reason: &str) -> Result<()> {
    let (chat, _) = rig.bound(page).await?;
    chat.play([Step::Notice(Some(Notice::UnmarkedRateLimit))]).await;
    chat.sync().await?;
    rig.ask(&chat, "Hello").await?.is_refused(reason).await?;
    chat.has_received(&[]).await
}

/// Our message is lost, and someone else's differs from it only in punctuation.
async fn a_request_that_is_drawn_with_another_meaning(rig: &Rig, page: Page) -> Result<()> {
    let (chat, _) =
        rig.bound(Page { drops_messages: true, bubble: Bubble::Markdown, ..page }).await?;
    let asked = rig.ask(&chat, "Is **x** > 1.5?").await?;
    chat.until_received(1).await?;
    chat.play([Step::Ask("Is **x** < 15?".into())]).await;
    chat.until(|turns| turns.iter().all(|turn| !turn.running)).await?;
    // Longer than any reply takes to settle.
    asked.stays_open(std::time::Duration::from_secs(6)).await?;
    asked.is_uncertain("request_not_seen").await?;

    chat.play([Step::Ask("Is **x** > 1.5?".into())]).await;
    assert_eq!(rig.recover(&asked).await?, "Reply 3.");
    Ok(())
}
