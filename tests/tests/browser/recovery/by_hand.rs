//! A person sends Relay's text before Relay's own click, and the page script cannot tell of it.
//! To report that as not accepted would have the coordinator send the text a second time.

use anyhow::Result;
use relay_sdk::v1::AttemptOutcome;
use relay_tests::{
    Service,
    browser::{Asked, Rig, Tab},
    replica::{Chat, Page, Steering, Step},
};
use rustix::process::Signal;

const TEXT: &str = "Hello";

pub async fn a_message_and_a_reload(rig: &mut Rig) -> Result<()> {
    let (chat, tab) = rig.bound(send_disabled()).await?;
    let asked = rig.ask(&chat, TEXT).await?;
    before_the_click(rig, &chat, &tab, send_and_reload(&chat, &tab)).await?;
    assert_eq!(asked.reply().await?, "Reply 2.");
    chat.has_received(&[TEXT]).await?;
    took_one_unknown_attempt(&asked).await
}

pub async fn a_steer_and_a_reload(rig: &mut Rig) -> Result<()> {
    let (chat, tab) = rig.bound(send_disabled()).await?;
    chat.script([]);
    chat.play([Step::Ask("A long task".into())]).await;
    chat.sync().await?;
    let steer = rig.steer(&chat, TEXT).await?;
    before_the_click(rig, &chat, &tab, send_and_reload(&chat, &tab)).await?;
    took_one_unknown_attempt(&steer).await?;
    chat.has_received(&[TEXT]).await
}

/// The shell sends on a newline that comes as text, as from an input method.
pub async fn a_send_with_no_key_or_click(rig: &mut Rig) -> Result<()> {
    const NEWLINE: &str = "document.querySelector('.ProseMirror').dispatchEvent(\
        new InputEvent('beforeinput', { inputType: 'insertText', data: '\\n', bubbles: true }))";
    let (chat, tab) = rig.bound(send_disabled()).await?;
    let asked = rig.ask(&chat, TEXT).await?;
    let send = async {
        tab.eval(NEWLINE).await?;
        chat.until_received(1).await
    };
    before_the_click(rig, &chat, &tab, send).await?;
    assert_eq!(asked.reply().await?, "Reply 2.");
    assert_eq!(chat.log().await?.received, [TEXT]);
    took_one_unknown_attempt(&asked).await
}

fn send_disabled() -> Page {
    Page { max_characters: Some(1), steering: Steering::Accepted, ..Page::default() }
}

/// Once the text is in the composer, enables Send and does `act`. The carrier is suspended
/// meanwhile, so that it sees none of it happen.
async fn before_the_click(
    rig: &mut Rig,
    chat: &Chat,
    tab: &Tab,
    act: impl Future<Output = Result<()>>,
) -> Result<()> {
    tab.until(&format!("document.querySelector('.ProseMirror').textContent === '{TEXT}'")).await?;
    let carrier = rig.stack.process(Service::Browser)?;
    carrier.signal(Signal::STOP)?;
    let unseen = async {
        // A call that was already on its way must still find Send disabled.
        chat.sync().await?;
        chat.change(|page| page.max_characters = None);
        chat.sync().await?;
        act.await
    };
    let outcome = unseen.await;
    carrier.signal(Signal::CONT)?;
    outcome
}

async fn send_and_reload(chat: &Chat, tab: &Tab) -> Result<()> {
    tab.eval("document.querySelector('form button[type=submit]').click()").await?;
    chat.until_received(1).await?;
    tab.navigate(&chat.url()).await?;
    chat.until_loaded(2).await
}

async fn took_one_unknown_attempt(asked: &Asked) -> Result<()> {
    let attempts = asked.evidence().await?.attempts;
    let outcomes: Vec<_> = attempts.iter().map(|attempt| attempt.outcome()).collect();
    assert_eq!(outcomes, [AttemptOutcome::Unknown]);
    Ok(())
}
