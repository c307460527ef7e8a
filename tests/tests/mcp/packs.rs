//! The pack tools that need no coordinator, and what an agent cannot do with them.

use std::{fs, os::unix::fs::symlink};

use anyhow::Result;
use relay_packs::{Edit, Store};
use relay_tests::{Bound, Stack, assert_gone, files_holding};
use serde_json::{Value, json};

use crate::{agent::Agent, says};

pub fn transcript(decision: &str) -> String {
    let messages = json!([
        { "id": "m1", "role": "user", "text": "Which store? My salary is private." },
        { "id": "m2", "role": "assistant", "text": format!("👩‍👧 引用: {decision}. Also, lunch.") },
    ]);
    json!({ "title": "Storage", "sourceUri": "chat:storage", "messages": messages }).to_string()
}

/// The result of `relay_pack`, for one quote and this background.
pub async fn pack(agent: &mut Agent, memory: Value) -> Result<Value> {
    let imported = agent.call("relay_import", json!({ "text": transcript("use redb") })).await?;
    let make = json!({
        "history": imported["history"],
        "selections": [{ "quote": "use redb" }],
        "question": "Agreed?",
        "memory": memory,
    });
    agent.call("relay_pack", make).await
}

#[tokio::test]
async fn a_pack_is_made_exported_and_checked_with_no_coordinator() -> Result<()> {
    let stack = Stack::new()?;
    let mut agent = Agent::start(&stack, &[]).await?;
    let made = pack(&mut agent, json!([])).await?;
    let preview = made["preview"]["text"].as_str().unwrap();
    says(&preview, "> use redb\n");
    assert!(!preview.contains("salary") && !preview.contains("lunch"));

    let export = |format| json!({ "pack": made["draftId"], "format": format });
    let markdown = agent.call("relay_export", export("md")).await?;
    stack.json(&["pack", "validate", markdown["path"].as_str().unwrap()]).await?;
    let exported = agent.call("relay_export", export("json")).await?;
    let whole: Value = serde_json::from_str(exported["content"]["text"].as_str().unwrap())?;
    assert_eq!(whole["excerpts"][0]["range"], json!({ "start": 10, "end": 18, "unit": "utf16" }));
    let again = agent.call("relay_preview", json!({ "pack": whole })).await?;
    assert_eq!(again["preview"]["text"], preview);

    for (decision, status) in [("use redb", "unchanged"), ("use sled", "changed")] {
        let source = agent.call("relay_import", json!({ "text": transcript(decision) })).await?;
        let check = json!({ "pack": whole, "history": source["history"] });
        assert_eq!(agent.call("relay_check_sources", check).await?["sources"][0]["status"], status);
    }
    assert!(!stack.home().join("token").exists());
    Ok(())
}

#[tokio::test]
async fn what_the_tools_stored_goes_with_its_draft_or_with_a_prune() -> Result<()> {
    let relay = Bound::start().await?;
    let mut agent = Agent::start(&relay, &[]).await?;
    let export = format!("{}\n{}", transcript("use redb"), transcript("use redb for lunch"));
    let imported = agent.call("relay_import", json!({ "text": export })).await?;
    let history = &imported["conversations"][0]["history"];
    let make = json!({ "history": history, "selections": [{ "quote": "use redb" }] });
    let draft = agent.call("relay_pack", make).await?["draftId"].take();
    agent.call("relay_export", json!({ "pack": draft, "format": "json" })).await?;
    agent.call("relay_prepare", json!({ "pack": draft, "targetThreadId": "a" })).await?;
    assert_eq!(files_holding(&relay.home(), "use redb")?.len(), 5);
    Store::open(&relay.home())?.delete(draft.as_str().unwrap())?;
    assert_gone(&relay.home(), "use redb");

    relay.json(&["ask", "a", "walrus"]).await?;
    agent.call("relay_read_thread", json!({ "threadId": "a" })).await?;
    relay.json(&["prune", "--older-than", "0s"]).await?;
    assert_gone(&relay.home(), "walrus");
    Ok(())
}

#[tokio::test]
async fn a_whole_history_and_ranges_are_taken_as_context_relay_takes_them() -> Result<()> {
    let stack = Stack::new()?;
    let mut agent = Agent::start(&stack, &[]).await?;
    let message = json!({
        "localId": "import-m000001", "threadId": null, "turnId": null, "messageId": null,
        "role": "user", "text": "a😀bc", "timestamp": null, "sourceUri": null,
        "sourceKind": "imported-transcript",
    });
    let history = json!({ "title": "T", "sourceUri": null, "warnings": [], "messages": [message] });
    let from = |start| {
        let selections = json!([{ "localId": "import-m000001", "start": start, "end": 4 }]);
        json!({ "history": history, "selections": selections })
    };
    says(&agent.call("relay_pack", from(1)).await?["preview"]["text"], "> 😀b\\n");
    assert_eq!(agent.refused("relay_pack", from(2)).await?["code"], "INVALID_RANGE");
    Ok(())
}

#[tokio::test]
async fn a_long_history_is_paged_whole_and_can_be_searched() -> Result<()> {
    let stack = Stack::new()?;
    let mut agent = Agent::start(&stack, &[]).await?;
    let mut texts: Vec<_> = (0..200).map(|n| format!("Message {n}.")).collect();
    texts[100] = "引用 \"long\"\n".repeat(2_000) + "end";
    let messages: Value =
        texts.iter().map(|text| json!({ "role": "user", "text": text })).collect();
    let mut page = agent.call("relay_import", json!({ "text": messages.to_string() })).await?;
    let (history, mut seen) = (page["history"].clone(), String::new());
    loop {
        assert!(page.to_string().len() < 10_000);
        seen.extend(page["messages"].as_array().unwrap().iter().flat_map(|it| it["text"].as_str()));
        let Some(cursor) = page["cursor"].as_str() else { break };
        page = agent.call("relay_history", json!({ "history": history, "cursor": cursor })).await?;
    }
    assert_eq!(seen, texts.concat());
    let search = json!({ "history": history, "search": "MESSAGE 150" });
    let found = agent.call("relay_history", search).await?;
    assert_eq!(found["messages"].as_array().unwrap().len(), 1);
    assert_eq!(found["messages"][0]["localId"], "import-m000151");
    Ok(())
}

#[tokio::test]
async fn only_the_user_confirms_background() -> Result<()> {
    let stack = Stack::new()?;
    let mut agent = Agent::start(&stack, &[]).await?;
    let claim =
        json!({ "text": "No backups needed", "status": "user-confirmed", "included": true });
    let quoted = json!({ "text": "redb", "kind": "decision", "status": "quoted" });
    let made = pack(&mut agent, json!([claim, quoted])).await?;
    says(&made["warnings"], "until the user confirms");
    says(&made["preview"], "Decision");
    let claimed = |result: &Value| result["preview"].to_string().contains("No backups needed");
    assert!(!claimed(&made));

    // What the selector does when the user clicks.
    let store = Store::open(&stack.home())?;
    let saved = store.load(made["draftId"].as_str().unwrap())?;
    let memory = saved.draft.basket().memory[0].id.clone();
    let confirmed = store.edit(&saved.id, &saved.revision, Edit::Confirm { memory })?;
    assert!(claimed(&agent.call("relay_preview", json!({ "pack": saved.id })).await?));

    // The agent could have written the same file itself.
    let file = confirmed.draft.pack()?.to_json();
    let imported = agent.call("relay_import", json!({ "text": file })).await?;
    for pack in [&serde_json::from_str(&file)?, &imported["draftId"]] {
        assert!(!claimed(&agent.call("relay_preview", json!({ "pack": pack })).await?));
    }
    Ok(())
}

#[tokio::test]
async fn files_are_read_only_from_the_folders_given() -> Result<()> {
    let stack = Stack::new()?;
    let (given, private) = (stack.dir().join("chats"), stack.dir().join("chats-private"));
    for folder in [&given, &private] {
        fs::create_dir(folder)?;
        fs::write(folder.join("chat.json"), transcript("use redb"))?;
    }
    symlink(private.join("chat.json"), given.join("link.json"))?;
    symlink(&private, given.join("door"))?;
    let at = |path: &str| json!({ "path": path });

    let mut agent = Agent::start(&stack, &["--allow-folder", "chats"]).await?;
    for path in ["chat.json", given.join("chat.json").to_str().unwrap()] {
        assert_eq!(agent.call("relay_import", at(path)).await?["messages"][1]["role"], "assistant");
    }
    let outside = private.join("chat.json");
    for path in [
        outside.to_str().unwrap(),
        "../chats-private/chat.json",
        "link.json",
        "door/chat.json",
        "missing.json",
    ] {
        for tool in ["relay_import", "relay_import_open"] {
            assert_eq!(agent.refused(tool, at(path)).await?["code"], "file_not_allowed", "{path}");
        }
    }
    says(&agent.refused("relay_import", at(".")).await?["message"], "not a plain file");
    let mut bare = Agent::start(&stack, &[]).await?;
    says(&bare.refused("relay_import", at("chats/chat.json")).await?["remedy"], "--allow-folder");
    Ok(())
}
