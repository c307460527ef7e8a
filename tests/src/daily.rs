//! A daily user's jobs, which every host with a model behind it must do alike.

use std::{fs, io::Cursor};

use anyhow::{Context, Result, ensure};
use futures_util::TryStreamExt;
use relay_sdk::{Client, LiveText, v1::LiveKind};
use serde_json::Value;

use crate::{
    PATIENCE, Run, Service, Stack,
    gate::Gate,
    model::{Model, Reply},
};

/// A picture of that size, which differs from those of any other size.
pub fn png(width: u32, height: u32) -> Result<Vec<u8>> {
    let pixel = |x: u32, y: u32| image::Rgb([(x * 7) as u8, (y * 13) as u8, 128]);
    let mut file = Cursor::new(Vec::new());
    image::RgbImage::from_fn(width, height, pixel).write_to(&mut file, image::ImageFormat::Png)?;
    Ok(file.into_inner())
}

/// Asks with a diff, a glob and two screenshots, and kills `relay up` while the model answers.
/// Returns what the receipt says of the second screenshot, which is too wide for some hosts.
pub async fn asks_with_material(stack: &mut Stack, binding: &str, model: &Model) -> Result<Value> {
    const SENT: &str = "Safe?\n\nFile: a.rs\n```rs\none\n```\n\nPiped input:\n```\n-old\n+new\n```";
    let (folder, screenshot) = (stack.dir().to_owned(), png(64, 48)?);
    fs::write(folder.join("a.rs"), "one\n")?;
    fs::write(folder.join("diff"), "-old\n+new\n")?;
    fs::write(folder.join("Bildschirmfoto ä 1.png"), &screenshot)?;
    fs::write(folder.join("wide.png"), png(4000, 40)?)?;
    let ask = async |stack: &Stack, last: &str| {
        let mut ask =
            stack.command(&["ask", binding, "Safe?", "--file", "*.rs", "--id", "material", last]);
        ask.args(["--attach", "Bildschirmfoto ä 1.png", "--attach", "wide.png"]);
        Run::of(ask.stdin(fs::File::open(folder.join("diff"))?)).await?.ok()
    };
    let (gate, before) = (Gate::new(), model.requests().len());
    model.next(Reply::new().wait(&gate).answer("Yes."));
    ask(stack, "--no-wait").await?;
    gate.reached().await?;
    stack.restart(Service::All).await?;
    gate.open();

    let result = ask(stack, "--json").await?.json()?;
    assert_eq!(result["remote_assistant_text"], "Yes.");
    let [request] = &model.requests()[before..] else {
        anyhow::bail!("the model was not asked once")
    };
    assert_eq!(request.user_texts.concat().matches(SENT).count(), 1, "{:?}", request.user_texts);
    ensure!(request.images.len() == 2 && request.images[0] == screenshot, "other images came");
    assert_eq!(result["attachments"][0]["at_host"], "unchanged");
    let verified =
        stack.json(&["verify", result["receipt_path"].as_str().context("no receipt")?]).await?;
    assert_eq!(verified["files"].as_array().map(Vec::len), Some(5));
    Ok(result["attachments"][1].clone())
}

/// Waits until a watcher who comes now has live text that `holds`.
pub async fn live_text(
    client: &Client,
    id: &str,
    holds: impl Fn(&[(LiveKind, &str)]) -> bool,
) -> Result<()> {
    let (mut changes, mut text) = (client.tail(id), LiveText::default());
    let watch = async {
        while !holds(&Vec::from_iter(text.parts().iter().map(|it| (it.kind, it.text.as_str())))) {
            let change = changes.try_next().await?.context("the exchange has ended")?;
            change.live.inspect(|update| text.apply(update));
        }
        anyhow::Ok(())
    };
    let watched = tokio::time::timeout(PATIENCE, watch).await.context("waited in vain").flatten();
    watched.with_context(|| format!("the live text is {text:?}"))
}

/// Has the model comment, run a command through `tool` and answer in pieces. Watchers who come late
/// must see all of that.
pub async fn watches_a_reply(
    stack: &Stack,
    binding: &str,
    model: &Model,
    tool: fn(Reply, &str) -> Reply,
) -> Result<()> {
    use LiveKind::*;
    let (client, [first, second]) = (stack.client().await?, [Gate::new(), Gate::new()]);
    model.next(tool(Reply::new().commentary("Looking."), "echo watched"));
    model.next(
        Reply::new().stream("One, ").wait(&first).stream("two, ").wait(&second).answer("three."),
    );
    stack.json(&["ask", binding, "Count.", "--id", "watched", "--no-wait"]).await?;
    for (gate, so_far) in [(first, "One, "), (second, "One, two, ")] {
        gate.reached().await?;
        live_text(&client, "watched", |parts| {
            matches!(parts, [(Commentary, "Looking."), (Tool, tool), (Text, text)]
                if tool.ends_with(" echo watched") && *text == so_far)
        })
        .await?;
        gate.open();
    }
    assert_eq!(stack.relay(&["wait", "watched"]).await?.ok()?.stdout, "One, two, three.");
    Ok(())
}
