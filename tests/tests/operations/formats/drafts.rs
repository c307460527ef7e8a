//! A draft with its revisions, its backup file, and a pack that the MCP server prepared from it.

use std::{fs, path::Path, process::Stdio};

use anyhow::{Context, Result, ensure};
use relay_packs::{Draft, Edit, Handle, Import, MemoryKind, Note, Selection, Store};
use relay_tests::{PATIENCE, Stack};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use super::{GREETING, archive, begin};
use crate::support::text;

const BACKUP: &str = "draft-backup.json";

/// Calls one tool of a `relay mcp` that is started for it.
async fn call(stack: &Stack, tool: &str, arguments: Value) -> Result<Value> {
    let mut server = stack.command(&["mcp"]).stdin(Stdio::piped()).spawn()?;
    let mut calls = server.stdin.take().context("no stdin")?;
    let mut answers = BufReader::new(server.stdout.take().context("no stdout")?).lines();
    let client = json!({"name": "fixture", "version": "1"});
    let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
    for mut message in [
        json!({"id": 1, "method": "initialize", "params": hello}),
        json!({"method": "notifications/initialized"}),
        json!({"id": 2, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}),
    ] {
        message["jsonrpc"] = "2.0".into();
        calls.write_all(format!("{message}\n").as_bytes()).await?;
    }
    loop {
        let line = tokio::time::timeout(PATIENCE, answers.next_line()).await??;
        let mut answer: Value = serde_json::from_str(&line.context("the server ended")?)?;
        if answer["id"] == 2 {
            ensure!(answer["result"]["structuredContent"].is_object(), "{tool}: {answer:#}");
            return Ok(answer["result"]["structuredContent"].take());
        }
    }
}

/// All that a draft holds.
fn contents(store: &Store, draft: &Draft) -> Result<Value> {
    let history = store.history(draft.history.as_ref().context("no conversation is open")?)?;
    Ok(json!({"history": history, "basket": draft.basket(), "question": draft.question()}))
}

async fn make(fixture: &Path) -> Result<()> {
    let rig = begin(Stack::on_redb()?).await?.launch().await?;
    let store = Store::open(&rig.home())?;
    let chat = json!({"title": "Storage", "threadId": "t1", "sourceUri": "notes:storage", "messages": [
        {"id": "a", "role": "user", "text": format!("{GREETING}The budget is 300 euros. 预算有限。")},
        {"id": "b", "role": "assistant", "text": "Use SQLite.\n\nAdd an outbox."},
        {"id": "c", "role": "user", "text": "Left unselected."},
    ]});
    let (mut saved, _) = store.import_draft(Import::bytes(chat.to_string()))?;
    let mut revisions = Vec::new();
    let mut edit = |edit| {
        saved = store.edit(&saved.id, &saved.revision, edit)?;
        revisions.push(json!([saved.revision, contents(&store, &saved.draft)?]));
        anyhow::Ok(saved.draft.basket().order.clone())
    };
    let note = |kind, text: &str, quote| Note { kind, text: text.into(), quotes: vec![quote] };
    let selections =
        vec![Selection::message("a"), Selection::quote("Use SQLite."), Selection::quote("outbox")];
    let order = edit(Edit::Select { selections, history: None })?;
    edit(Edit::Question { text: "What breaks?".into() })?;
    edit(Edit::Remove { excerpt: order[2].clone() })?;
    edit(Edit::Reorder { order: vec![order[1].clone(), order[0].clone()] })?;
    edit(Edit::Note { memory: None, note: note(MemoryKind::Constraint, "Money is short.", 1) })?;
    edit(Edit::Propose { notes: vec![note(MemoryKind::Decision, "Not confirmed.", 2)] })?;
    edit(Edit::Question { text: "What breaks first?".into() })?;
    fs::write(rig.home().join(BACKUP), store.backup(saved.draft.clone())?.to_json())?;

    let prepare = json!({"pack": saved.id, "targetThreadId": "a"});
    let prepared = call(&rig, "relay_prepare", prepare).await?;
    let facts = json!({
        "draft": saved.id,
        "revisions": revisions,
        "receipt": prepared["receiptId"],
        "preview": prepared["preview"]["text"],
    });
    archive::pack(fixture, &rig.home(), &["context", "prepared", BACKUP], &facts)
}

async fn check(fixture: &Path) -> Result<()> {
    let stack = Stack::new()?;
    let facts = archive::unpack(fixture, &stack.home())?;
    let (store, id) = (Store::open(&stack.home())?, text(&facts["draft"])?);
    let revisions: Vec<(Handle, Value)> = serde_json::from_value(facts["revisions"].clone())?;
    let (newest, whole) = revisions.last().context("no revision")?;
    store.sweep()?;
    for (revision, expected) in &revisions {
        assert_eq!(contents(&store, &store.draft_at(revision)?)?, *expected);
    }
    let [listed] = &store.drafts()?[..] else { panic!("{:?}", store.drafts()) };
    assert_eq!((&*listed.id, &*listed.label, listed.quotes), (id, "What breaks first?", 2));

    let saved = store.load(id)?;
    assert_eq!((&saved.revision, &contents(&store, &saved.draft)?), (newest, whole));
    let catalog = store.catalog(saved.draft.catalog.as_ref().context("no catalog")?)?;
    assert_eq!((&*catalog[0].label, catalog[0].messages), ("Storage", 3));
    let select = Edit::Select { selections: vec![Selection::message("c")], history: None };
    let edited = store.edit(id, newest, select)?;
    let quote = &edited.draft.basket().excerpts[2];
    assert!(!edited.branched);
    assert_eq!((&*quote.exact_text, quote.selection_order), ("Left unselected.", 4));

    let elsewhere = Store::open(&stack.dir().join("elsewhere"))?;
    let backup = Import::bytes(fs::read(stack.home().join(BACKUP))?);
    assert_eq!(contents(&elsewhere, &elsewhere.import_draft(backup)?.0.draft)?, *whole);

    let rig = begin(stack).await?.launch().await?;
    let sent = call(&rig, "relay_send", json!({"receiptId": facts["receipt"]})).await?;
    assert_eq!(sent["exchange"]["state"], "completed");
    assert_eq!(rig.host.sent(), [text(&facts["preview"])?]);
    Ok(())
}

#[tokio::test]
async fn every_committed_draft_opens_and_its_prepared_pack_goes_as_previewed() -> Result<()> {
    for fixture in archive::committed("drafts")? {
        check(&fixture).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_draft_made_now_can_serve_as_the_next_fixture() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let fixture = archive::destination("drafts", scratch.path())?;
    make(&fixture).await?;
    check(&fixture).await
}
