//! Pages that lie outside the repository: those saved from the live site, against their
//! `expected.json`, and mocks of markup that other people have described.

use std::{
    fs,
    io::{Write, stderr},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use futures_util::FutureExt;
use relay_tests::browser::{Asked, Rig, Setup, Tab};
use serde_json::{Map, Value};

use crate::scenarios;

in_both_browsers!(scenarios);

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/samples/chatgpt-dom")
}

async fn scenarios(setup: Setup) -> Result<()> {
    if !folder().is_dir() {
        // The test harness would swallow `eprintln!`.
        return Ok(writeln!(stderr(), "SKIPPED: there is no {}", folder().display())?);
    }
    let pages: Map<_, _> = serde_json::from_slice(&fs::read(folder().join("expected.json"))?)?;
    ensure!(!pages.is_empty(), "expected.json lists no page");
    let rig = Rig::start(setup).await?;
    let reads =
        pages.iter().map(|(name, page)| (name.clone(), reads(&rig, name, page).boxed_local()));
    let mocks = named![
        a_mock_is_answered(&rig, "page-preview-block.html"),
        a_mock_is_answered(&rig, "page-code-pane.html"),
        a_mock_is_answered(&rig, "page-request-not-seen.html"),
        a_stopped_mock_is_not_answered(&rig),
        a_rate_limited_mock_is_refused(&rig),
    ];
    scenarios::run(reads.collect()).await?;
    let report = rig.stack.relay(&["doctor"]).await?.stdout;
    assert!(report.contains("browser tab") && !report.contains("the label after"), "{report}");
    scenarios::run(mocks).await
}

async fn open_mock(rig: &Rig, name: &str) -> Result<(String, Tab)> {
    let html = fs::read_to_string(folder().join("../../faults").join(name))?;
    let id = uuid::Uuid::new_v4().to_string();
    let url = rig.replica.saved_page(&id, html.replace("<script>", "<script nonce=replica>"));
    let tab = rig.browser.open(&url).await?;
    Ok((url, tab))
}

/// Asks the mock the request that it expects. Also returns what its Copy button gives.
async fn ask_mock(rig: &Rig, name: &str) -> Result<(Asked, Value)> {
    let (url, tab) = open_mock(rig, name).await?;
    let template = async |id| tab.eval(&format!("window['{id}'].content.textContent")).await;
    rig.stack.json(&["bind", name, &url, "--allow-send"]).await?;
    let request = template("ask").await?;
    let asked = rig.begin(&["ask", name, request.as_str().context("no request")?]).await?;
    Ok((asked, template("source").await?))
}

async fn a_mock_is_answered(rig: &Rig, name: &str) -> Result<()> {
    let (asked, source) = ask_mock(rig, name).await?;
    assert_eq!(source, asked.reply().await?);
    // Reading clicks nothing, so this is made from the rendering.
    assert_eq!(rig.stack.json(&["read", name]).await?["messages"][3]["text"], source);
    Ok(())
}

async fn a_stopped_mock_is_not_answered(rig: &Rig) -> Result<()> {
    let (asked, _) = ask_mock(rig, "page-stopped-localised.html").await?;
    asked.is_uncertain("interrupted").await.map(drop)
}

async fn a_rate_limited_mock_is_refused(rig: &Rig) -> Result<()> {
    let (url, _) = open_mock(rig, "page-rate-limit-localised.html").await?;
    let refused = rig.stack.relay(&["bind", "limited", &url, "--json"]).await?.exits(1)?;
    assert_eq!(refused.json()?["reason"], "rate_limited");
    Ok(())
}

async fn reads(rig: &Rig, name: &str, expected: &Value) -> Result<()> {
    let any = uuid::Uuid::new_v4().to_string();
    let id = expected["conversation_id"].as_str().unwrap_or(&any);
    let url = rig.replica.saved_page(id, fs::read_to_string(folder().join(name))?);
    rig.browser.open(&url).await?;
    rig.stack.json(&["bind", name, &url]).await?;
    let read = rig.stack.json(&["read", name]).await?;

    let activity = if expected["generating"] == true { "generating" } else { "idle" };
    assert_eq!(read["activity"], activity);
    let messages = read["messages"].as_array().context("no messages")?;
    assert_eq!(expected["turn_count"], messages.len(), "{read:#}");
    for (message, turn) in messages.iter().zip(expected["turns"].as_array().context("no turns")?) {
        compare(message, turn);
    }
    Ok(())
}

fn compare(message: &Value, turn: &Value) {
    for key in ["role", "id", "text"].into_iter().filter(|key| !turn[key].is_null()) {
        assert_eq!(message[key], turn[key]);
    }
    let text = message["text"].as_str().unwrap_or_default();
    let words = text.replace(['*', '`', '#'], "").split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(words.starts_with(turn["starts_with"].as_str().unwrap_or_default()), "{text}");
    let list = |key| turn[key].as_array().into_iter().flatten().filter_map(Value::as_str);
    for code in list("code") {
        assert!(text.contains(&format!("\n{code}\n```")), "{text}");
    }
    for chrome in list("must_not_contain") {
        assert!(!text.contains(chrome), "{text}");
    }
}
