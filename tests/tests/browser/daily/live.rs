//! Live text from the page.

use anyhow::{Context, Result, ensure};
use futures_util::TryStreamExt;
use relay_sdk::{LiveText, v1::LiveKind::*};
use relay_tests::{
    PATIENCE,
    browser::{Rig, Setup},
    daily::live_text,
    replica::{Control, Kind, Layout, Page, Step},
};
use tokio::time::timeout;

/// Each piece ends within some Markdown, and is followed by how the live text must then end.
const PIECES: [(&str, &str); 7] = [
    (" and **bo", "two and"),
    ("ld** with `co", "**bold** with"),
    ("de`, see [a li", "`code`, see"),
    ("nk](https://example.com).\n\n1. First\n2", "1. First"),
    (". Second\n\n```ru", "2. Second"),
    ("st\nlet a = b * c;", "```rust\nlet a = b * c;"),
    ("\nlet d;\n```\n\nDone.", "Done."),
];

pub async fn a_late_watcher(rig: &Rig) -> Result<()> {
    let (chat, tab) = rig.bound(Page::default()).await?;
    let client = rig.stack.client().await?;
    let asked = rig.running(&chat, "Count").await?;
    let note = Step::Add(Kind::Commentary, "Looking.".into());
    let tool = Step::Add(Kind::Activity, "Searched 3 sites".into());
    chat.play([note, tool, Step::write("One, two")]).await;
    let so_far = [(Commentary, "Looking."), (Tool, "Searched 3 sites"), (Text, "One, two")];
    live_text(&client, &asked.id, |parts| parts == so_far).await?;

    let (mut changes, mut text) = (client.tail(&asked.id), LiveText::default());
    let (mut source, mut seen) = ("One, two".to_owned(), String::new());
    for (piece, end) in PIECES {
        source += piece;
        chat.play([Step::write(piece)]).await;
        while !seen.ends_with(end) {
            let change = timeout(PATIENCE, changes.try_next()).await;
            let change = change.with_context(|| format!("the live text stayed {seen:?}"))??;
            change.context("the exchange has ended")?.live.inspect(|update| text.apply(update));
            let now = text.parts().get(2).map_or("", |part| &part.text);
            ensure!(now.starts_with(&seen), "{seen:?} became {now:?}");
            seen = now.to_owned();
        }
    }
    assert_eq!(seen, source);
    assert_eq!(chat.log().await?.clicks, [Control::Send]);
    chat.play([Step::Finish]).await;
    assert_eq!(asked.reply().await?, source);

    // A later reply comes without the earlier one, in the other layout too.
    chat.change(|page| page.layout = Layout::Classic);
    tab.navigate(&chat.url()).await?;
    chat.until_loaded(2).await?;
    let asked = rig.running(&chat, "Again").await?;
    let mut watching = client.tail(&asked.id);
    watching.try_next().await?;
    chat.play([Step::write("Three")]).await;
    live_text(&client, &asked.id, |parts| parts == [(Text, "Three")]).await?;
    chat.play([Step::Finish]).await;
    asked.reply().await?;
    assert!(rig.setup != Setup::Chromium || !tab.is_attached().await?);
    chat.has_received(&["Count", "Again"]).await
}
