//! Files through the page's file input, judged by the bytes that the replica's server received.

use std::{fs, time::Duration};

use anyhow::{Context, Result, ensure};
use relay_sdk::v1::{Delivery, ExchangeState};
use relay_tests::{
    Run, Service,
    browser::{Asked, Rig, Setup, Tab},
    daily::png,
    replica::{Chat, Control, File, Language, Layout, Moment, Page, Step, Upload},
};

const SCREENSHOT: &str = "Bildschirmfoto ä \"1\" <b>.png";
/// Its name reads like a button's label and like the site's error.
const DOCUMENT: &str = "Remove - Something went wrong.pdf";
/// It goes to the page in several pieces.
const LARGE: &str = "large.bin";
/// Time enough for a carrier that does not wait to click.
const A_WHILE: Duration = Duration::from_millis(300);

pub fn save_files(rig: &Rig) -> Result<()> {
    let save = |name: &str, content: &[u8]| fs::write(rig.stack.dir().join(name), content);
    save(SCREENSHOT, &png(64, 48)?)?;
    save(DOCUMENT, b"%PDF-1.7\r\n\0\xff\xfe")?;
    save(LARGE, &Vec::from_iter((0..1_200_000).map(|_| fastrand::u8(..))))?;
    save("a.rs", b"one\n")?;
    Ok(save("diff", b"-old\n+new\n")?)
}

async fn ask(rig: &Rig, chat: &Chat) -> Result<Asked> {
    rig.begin(&["ask", &chat.id(), "Look", "--attach", SCREENSHOT, "--attach", DOCUMENT]).await
}

/// Returns once the server has both files.
async fn ask_and_upload(rig: &Rig, chat: &Chat, upload: Upload) -> Result<Asked> {
    chat.change(|page| page.upload = upload);
    let before = chat.log().await?.uploads.len();
    let asked = ask(rig, chat).await?;
    chat.until_uploaded(before + 2).await?;
    Ok(asked)
}

fn are_unchanged(rig: &Rig, files: &[File], names: &[&str]) -> Result<()> {
    assert_eq!(Vec::from_iter(files.iter().map(|file| &file.name)), names);
    for File { name, content, .. } in files {
        ensure!(*content == fs::read(rig.stack.dir().join(name))?, "{name} was changed");
    }
    Ok(())
}

/// Fails if anything was sent, or the composer holds any text or other than `files` files.
async fn is_left_with(chat: &Chat, tab: &Tab, files: usize) -> Result<()> {
    let log = chat.log().await?;
    ensure!(log.received.is_empty(), "the server received {:?}", log.received);
    ensure!(log.clicks.iter().all(|it| *it == Control::Remove), "clicked: {:?}", log.clicks);
    assert_eq!((tab.draft().await?, tab.files().await?), ("".into(), files.into()));
    Ok(())
}

/// Presses the last button of the composer's first tile, which is Remove.
async fn remove_by_hand(tab: &Tab) -> Result<()> {
    let button = "document.querySelector('form input[type=file] + div > * > button:last-child')";
    tab.eval(&format!("Object.assign({button}, {{ type: 'button' }}).click()")).await.map(drop)
}

pub async fn arrive(rig: &Rig) -> Result<()> {
    let (chat, _) = rig.bound(Page::default()).await?;
    let asked = rig.begin(&["ask", &chat.id(), "Look", "--attach", LARGE]).await?;
    assert_eq!(asked.reply().await?, "Reply 2.");
    are_unchanged(rig, &chat.log().await?.attached[0], &[LARGE])?;
    chat.has_received(&["Look"]).await
}

/// One after another in one tab, so each also shows that the one before left nothing in the way.
pub async fn faults(rig: &Rig, layout: Layout, language: Language) -> Result<()> {
    let (chat, tab) = rig.bound(Page { language, ..Page::of(layout) }).await?;
    let failure = if layout == Layout::Shell { Upload::Fails } else { Upload::Vanishes };
    ask_and_upload(rig, &chat, failure).await?.is_refused("upload_failed").await?;
    is_left_with(&chat, &tab, 0).await.context("after a failure")?;

    // A person adds a file of the same name while ours are uploading.
    let persons = if layout == Layout::Shell { Step::Attach } else { Step::Pick };
    let asked = ask_and_upload(rig, &chat, Upload::Running).await?;
    tab.eval("window.ours = [...document.querySelectorAll('form input + div > *')]").await?;
    chat.play([persons(DOCUMENT.into())]).await;
    asked.is_refused("draft_present").await?;
    is_left_with(&chat, &tab, 1).await.context("after a person's file")?;
    assert_eq!(tab.eval("ours.some((tile) => tile.isConnected)").await?, false);

    // It is still there when the next request comes.
    let before = chat.log().await?.uploads.len();
    ask(rig, &chat).await?.is_refused("draft_present").await?;
    is_left_with(&chat, &tab, 1).await.context("with a person's file")?;
    assert_eq!(chat.log().await?.uploads.len(), before);
    remove_by_hand(&tab).await?;

    // A cancel does not wait for an upload's time to run out.
    let asked = ask_and_upload(rig, &chat, Upload::Running).await?;
    rig.stack.relay(&["cancel", &asked.id]).await?;
    let cancelled = asked.reaches(ExchangeState::Cancelled).await?;
    assert_eq!(cancelled.delivery(), Delivery::NotSent);
    let attempts = cancelled.transport_evidence.context("no evidence")?.attempts;
    assert_eq!(Vec::from_iter(attempts.iter().map(|it| &it.reason)), ["sealed"]);
    is_left_with(&chat, &tab, 0).await.context("after a cancel")?;

    // A slow upload goes through every state that is not yet the end.
    let asked = ask_and_upload(rig, &chat, Upload::Running).await?;
    for upload in [Upload::Running, Upload::Unmarked, Upload::Processing] {
        chat.change(|page| page.upload = upload);
        asked.stays_open(A_WHILE).await?;
        ensure!(!chat.log().await?.clicks.contains(&Control::Send), "Send came while {upload:?}");
    }
    chat.change(|page| page.upload = Upload::Finishes);
    assert_eq!(asked.reply().await?, "Reply 2.");
    let log = chat.log().await?;
    assert_eq!(log.received, ["Look"]);
    are_unchanged(rig, &log.attached[0], &[SCREENSHOT, DOCUMENT])?;

    // The message shows both files until the server has it, and one from then on.
    chat.change(|page| page.drops_a_file = true);
    chat.at(Moment::Received, [Step::PauseMs(500)]);
    let failed = ask(rig, &chat).await?.reaches(ExchangeState::Failed).await?;
    assert_eq!(failed.reason, "attachment_not_seen");
    assert_eq!(chat.log().await?.received, ["Look", "Look"]);
    Ok(())
}

async fn impatiently_bound(rig: &Rig) -> Result<(Chat, Tab)> {
    let (chat, tab) = rig.open(Page::default()).await?;
    let bind = ["bind", &chat.id(), &chat.target(), "--allow-send", "--option", "upload_wait=3s"];
    rig.stack.json(&bind).await?;
    Ok((chat, tab))
}

pub async fn that_never_finish(rig: &Rig) -> Result<()> {
    let (chat, tab) = impatiently_bound(rig).await?;
    for upload in [Upload::Running, Upload::Refused] {
        chat.change(|page| page.upload = upload);
        chat.sync().await?;
        ask(rig, &chat).await?.is_refused("upload_failed").await?;
        is_left_with(&chat, &tab, 0).await.with_context(|| format!("{upload:?}"))?;
    }
    Ok(())
}

pub async fn that_stay(rig: &Rig) -> Result<()> {
    let (chat, tab) = impatiently_bound(rig).await?;
    ask_and_upload(rig, &chat, Upload::UnknownTile).await?.is_refused("cleanup_failed").await?;
    ask(rig, &chat).await?.is_refused("draft_present").await?;
    is_left_with(&chat, &tab, 1).await?;

    // The same file gets a known tile, so that it can be removed.
    chat.change(|page| page.upload = Upload::Finishes);
    chat.sync().await?;
    remove_by_hand(&tab).await?;
    chat.change(|page| page.keeps_files = true);
    ask_and_upload(rig, &chat, Upload::Fails).await?.is_refused("cleanup_failed").await?;
    is_left_with(&chat, &tab, 2).await
}

/// It dies in the middle of one exchange's upload, and of the reply to another's files.
pub async fn the_carrier_dies(rig: &mut Rig) -> Result<()> {
    const SENT: &str = "Safe?\n\nFile: a.rs\n```rs\none\n```\n\nPiped input:\n```\n-old\n+new\n```";
    let ((sent, _), (unsent, tab)) =
        tokio::try_join!(rig.bound(Page::default()), rig.bound(Page::default()))?;
    let ask = async |rig: &Rig, last: &str| {
        let mut ask = rig.stack.command(&["ask", &sent.id(), "Safe?", "--file", "*.rs", last]);
        ask.args(["--id", "material", "--attach", SCREENSHOT, "--attach", LARGE]);
        Run::of(ask.stdin(fs::File::open(rig.stack.dir().join("diff"))?)).await?.ok()
    };
    sent.script([]);
    ask(rig, "--no-wait").await?;
    let uploading = ask_and_upload(rig, &unsent, Upload::Running).await?;
    sent.until(|turns| turns.len() == 2).await?;
    rig.stack.kill(Service::Browser)?;
    unsent.change(|page| page.upload = Upload::Finishes);
    // An extension may connect too late for the seal, so there the page is made to forget.
    let page_remembers = rig.setup == Setup::Chromium;
    if !page_remembers {
        tab.navigate(&unsent.url()).await?;
        unsent.until_loaded(2).await?;
    }
    unsent.sync().await?;
    rig.stack.start(Service::Browser).await?;
    sent.play(Step::reply("Yes.")).await;

    let result = ask(rig, "--json").await?.json()?;
    assert_eq!(result["remote_assistant_text"], "Yes.");
    assert_eq!(result["attachments"][1]["at_host"], "listed");
    let log = sent.log().await?;
    assert_eq!(log.uploads.len(), 2);
    assert_eq!(log.attached[0][0].media_type, "image/png");
    are_unchanged(rig, &log.attached[0], &[SCREENSHOT, LARGE])?;
    sent.has_received(&[SENT]).await?;

    // Nothing was sent. The carrier's journal cannot prove it, but the page can.
    if page_remembers {
        assert_eq!(uploading.reply().await?, "Reply 2.");
        let log = unsent.log().await?;
        assert_eq!(log.received, ["Look"]);
        return are_unchanged(rig, &log.attached[0], &[SCREENSHOT, DOCUMENT]);
    }
    uploading.is_uncertain("request_not_seen").await?;
    rig.stack.relay(&["cancel", &uploading.id]).await?;
    assert_eq!(uploading.reaches(ExchangeState::Cancelled).await?.delivery(), Delivery::Unknown);
    is_left_with(&unsent, &tab, 0).await.context("after the restart")
}
