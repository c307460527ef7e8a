//! Pages saved from the live site, which lie outside the repository, against their `expected.json`.

use std::{
    fs,
    io::{Write, stderr},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use futures_util::FutureExt;
use relay_tests::browser::{Rig, Setup};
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
    scenarios::run(reads.collect()).await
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
