//! The public sample files, through `relay pack import --json`.

use std::{fs, path::Path};

use anyhow::{Context, Result};
use relay_tests::Stack;
use serde_json::Value;

use crate::support::{items, json_file, samples, text};

async fn import(path: &Path) -> Result<Value> {
    Stack::new()?.json(&["pack", "import", path.to_str().context("a path")?]).await
}

fn dialogue(listing: &Value) -> Vec<(&str, &str)> {
    let messages = items(&listing["conversations"][0]["messages"]).iter();
    messages.map(|message| (text(&message["role"]), text(&message["text"]))).collect()
}

#[tokio::test]
async fn every_sample_gives_its_expected_result() -> Result<()> {
    let Some(folder) = samples("conversations") else { return Ok(()) };
    let expected = json_file(folder.join("expected.json"))?;
    let files = expected["files"].as_object().context("files")?;
    assert!(files.len() >= 13);
    for (name, expected) in files {
        let listing = import(&folder.join(name)).await?;
        let (found, wanted) = (items(&listing["conversations"]), items(&expected["conversations"]));
        assert_eq!(found.len(), wanted.len(), "{name}");
        for (found, wanted) in found.iter().zip(wanted) {
            assert_eq!(
                (&found["id"], &found["title"]),
                (&wanted["id"], &wanted["title"]),
                "{name}"
            );
            assert_eq!(wanted["count"], items(&found["messages"]).len(), "{name}");
            for (found, wanted) in items(&found["messages"]).iter().zip(items(&wanted["messages"]))
            {
                assert_eq!(found["role"], wanted["role"], "{name}");
                assert!(wanted["id"].is_null() || found["id"] == wanted["id"], "{name}: {found}");
                let words = text(&found["text"]);
                assert!(words.starts_with(text(&wanted["startsWith"])), "{name}: {found}");
                let mut absent = items(&expected["notInDialogue"]).iter().map(text);
                assert!(absent.all(|absent| !words.contains(absent)), "{name}: {found}");
            }
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_real_codex_rollout_reads_like_its_thread() -> Result<()> {
    let Some(folder) = samples("codex") else { return Ok(()) };
    let mut files = fs::read_dir(&folder)?.flatten().map(|entry| entry.path());
    let rollout = files.find(|path| path.extension().is_some_and(|end| end == "jsonl"));
    let rollout = import(&rollout.context("a rollout")?).await?;
    let thread = import(&folder.join("thread-read.json")).await?;
    let opening = [
        ("user", "  What is 2 + 2?\r\n🙂\n"),
        ("assistant", "Adding the numbers."),
        ("assistant", "Four.\n"),
    ];
    assert_eq!(dialogue(&thread)[..3], opening);
    assert_eq!(dialogue(&rollout), dialogue(&thread));
    assert_eq!(rollout["conversations"][0]["id"], thread["conversations"][0]["id"]);
    Ok(())
}

#[tokio::test]
async fn a_real_opencode_export_loses_only_what_nobody_said() -> Result<()> {
    let Some(folder) = samples("opencode") else { return Ok(()) };
    let expected = [
        ("user", "Create notes.txt\r\n  and count its lines. 😀"),
        ("assistant", "I will create the file."),
        ("assistant", "Created notes.txt with one line. 👍"),
        ("user", "Try again."),
        ("user", "Explain the change."),
        ("assistant", "Half of this rep"),
        ("user", "Count the files."),
        ("assistant", "There is one file."),
    ];
    assert_eq!(dialogue(&import(&folder.join("export.json")).await?), expected);
    Ok(())
}

#[tokio::test]
async fn the_files_that_once_failed_give_their_right_results() -> Result<()> {
    let Some(folder) = samples("../faults") else { return Ok(()) };
    for (name, roles, second) in [
        ("claude-artifact.json", "ua", "tar czf"),
        ("deep-research.json", "uaua", "# Heat pumps in old houses"),
        ("teammate.jsonl", "uaa", "Both have started."),
        ("gemini-cli.json", "uaua", "table lock"),
        ("text-transcript.md", "uaua", "{\"ttl\": 60}"),
    ] {
        let listing = import(&folder.join(format!("import-{name}"))).await?;
        let dialogue = dialogue(&listing);
        assert_eq!(
            dialogue.iter().map(|(role, _)| &role[..1]).collect::<String>(),
            roles,
            "{name}"
        );
        assert!(dialogue[1].1.contains(second), "{name}: {listing}");
    }
    assert_eq!(import(&folder.join("import-privacy-portal.zip")).await?["conversation_count"], 2);
    let [pack, source] =
        ["pack-check-hidden-rows.json", "../samples/conversations/codex/v0.144-dual.jsonl"]
            .map(|name| folder.join(name).display().to_string());
    Stack::new()?.json(&["pack", "check", &pack, &source]).await.map(drop)
}
