//! Every screen in light, dark and narrow: checked with axe, and left in `target/tmp/console/`.

use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};

use relay_tests::tool;
use serde_json::json;

use crate::rig::{Rig, ask, conversation, tick, with_host};

const TALK: [&str; 6] = [
    "We are planning offline support for the field app. The hosting budget is capped at 300 euros \
     a month, and technicians can be without signal for up to three days. What are our options?",
    "There are three realistic options:\n\n1. A local SQLite file with an outbox that replays on \
     reconnect.\n2. A CRDT document store that merges edits on its own.\n3. A hosted sync service, \
     which would pass your budget at about 400 devices.\n\nWork orders have one owner at a time, \
     so real conflicts should be rare.",
    "Two technicians do sometimes share a job, though. What happens if both close it?",
    "Then the server keeps the first close and files the second as a note. I recommend SQLite with \
     an outbox: every change carries an idempotency key, so a replay after three days is safe. \
     Revisit CRDTs only if shared editing becomes common.",
    "Agreed. Unrelated: can you tidy up the release notes for 4.2?",
    "Of course. Paste them here, and tell me who they are for.",
];
const REVIEW: &str = "**The outbox breaks first.** After a regional outage, 2,000 devices replay \
    three days of changes at once.\n\n\
    | Change | Why |\n|---|---|\n\
    | Add jitter to the reconnect | spreads the replay over minutes |\n\
    | Keep idempotency keys for 7 days | a device can be away for 3 |\n\n\
    ```rust\nlet pause = base.mul_f64(1.0 + fastrand::f64()).min(MAX_PAUSE);\n```";

const FINDINGS: &str = "axe.run().then(({ violations }) => violations.flatMap(({ id, nodes }) =>
    nodes.map(({ target, failureSummary }) => `${id} at ${target}: ${failureSummary}`)))";

const SPILLING: &str = "[...document.querySelectorAll('html, body *')]
    .filter(element => element.clientHeight && getComputedStyle(element).overflow === 'visible')
    .filter(e => e.scrollWidth > e.clientWidth + 4 || e.scrollHeight > e.clientHeight + 4)
    .map(element => element.cloneNode().outerHTML)";

async fn examine(rig: &Rig, name: &str, layouts: &[&str]) -> Result<()> {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("console");
    fs::create_dir_all(&folder)?;
    for layout in layouts {
        let (width, height) = if *layout == "narrow" { (390, 780) } else { (1360, 900) };
        rig.resize(width, height).await?;
        let scheme = if *layout == "dark" { "dark" } else { "light" };
        let media = json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] });
        rig.call("Emulation.setEmulatedMedia", media).await?;
        let picture = rig.call("Page.captureScreenshot", json!({})).await?;
        let picture = STANDARD.decode(picture["data"].as_str().context("a picture")?)?;
        fs::write(folder.join(format!("{name}-{layout}.png")), picture)?;

        let findings = rig.tab.eval(FINDINGS).await?;
        ensure!(findings == json!([]), "{name}, {layout}: {findings:#}");
        let spilling = rig.tab.eval(SPILLING).await?;
        ensure!(spilling == json!([]), "{name}, {layout}: {spilling} spill out of their boxes");
    }
    Ok(())
}

#[tokio::test]
async fn no_screen_has_an_axe_finding_or_spills_out_of_its_box() -> Result<()> {
    const ALL: &[&str] = &["narrow", "dark", "light"];
    let (stack, host) = with_host().await?;
    host.reply_with(|_| Some(REVIEW.into()));
    let rig = Rig::at(stack, "Conversations").await?;
    let axe = fs::read_to_string(tool("axe")?)?;
    rig.call("Runtime.evaluate", json!({ "expression": axe })).await?;
    rig.sees("#no-conversation", "relay bind").await?;
    examine(&rig, "unbound", &["narrow", "light"]).await?;
    let target = host.conversation();
    for (name, title, target) in [
        ("reviewer", "Offline sync design", &target),
        ("release-notes", "Notes for 4.2", &host.conversation()),
    ] {
        host.set(|it| (it.title, it.folder) = (title.into(), "/srv/field-app".into()));
        rig.stack.bind(name, target).await?;
    }
    rig.view("Selector").await?;
    examine(&rig, "welcome", ALL).await?;

    let storage = conversation("Storage design for the offline client", &TALK);
    rig.drop_text(json!([storage, conversation("Release notes", &TALK[4..])])).await?;
    rig.sees("#catalog", "Storage").await?;
    examine(&rig, "catalog", &["light"]).await?;
    rig.click("#catalog .entry", "Storage").await?;
    tick(&rig, 1).await?;
    rig.drag_over("I recommend", "is safe.").await?;
    rig.press("Quote the selection").await?;
    rig.sees("#quotes", "Quote 2").await?;
    rig.press("Add").await?;
    rig.write("We go with SQLite and an outbox. No hosted sync.").await?;
    examine(&rig, "background", &["narrow", "light"]).await?;
    rig.press("Confirm").await?;
    rig.sees("#notes", "No hosted sync").await?;
    ask(&rig, "Review this design. What breaks first at 2,000 devices?").await?;
    rig.tab.eval("document.activeElement.blur()").await?;
    examine(&rig, "selector", &["light", "dark", "narrow"]).await?;
    rig.press("Pack").await?;
    examine(&rig, "pack", &["narrow"]).await?;

    rig.press("Send…").await?;
    rig.click(".option", "reviewer").await?;
    examine(&rig, "send", &["dark"]).await?;
    rig.press("Send").await?;
    rig.sees("#receipt", "Verified").await?;
    examine(&rig, "completed", ALL).await?;
    host.set(|switches| switches.lose_message = true);
    rig.stack.relay(&["ask", "release-notes", "Draft the notes for 4.2."]).await?.exits(4)?;
    rig.click("#list .entry", "Uncertain").await?;
    rig.sees("#trouble", "Missing proof").await?;
    examine(&rig, "uncertain", &["light", "dark", "narrow"]).await?;
    rig.click(".back", "All").await?;
    rig.sees("#list", "").await?;
    examine(&rig, "list", &["narrow"]).await?;

    rig.view("Conversations").await?;
    rig.sees("#bindings", "Idle").await?;
    examine(&rig, "conversations", &["narrow"]).await?;
    rig.click("#bindings .entry", "reviewer").await?;
    host.set(|switches| switches.lose_message = false);
    host.say(&target, TALK[2]);
    host.finish(&target, TALK[3]);
    rig.send("What breaks first at 2,000 devices?", "Ask").await?;
    rig.tab.until("document.querySelectorAll('#turns table').length === 2").await?;
    host.reply_manually();
    rig.send("How large should a batch be?", "Ask").await?;
    rig.sees("#queue", "Awaiting").await?;
    let written =
        "About **200 changes**. That keeps one request under a second on a slow link, and";
    host.live(&target).await.append("1", written);
    rig.sees("#live", "200 changes").await?;
    rig.fill("#message", "Assume 2G, not 4G.").await?;
    rig.sees("#composer-tools", "Steer").await?;
    examine(&rig, "conversation", ALL).await
}
