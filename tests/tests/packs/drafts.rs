//! Drafts on disk.

use std::{collections::BTreeMap, fs, path::PathBuf, thread};

use anyhow::{Context, Result};
use relay_packs::{Code, Edit, Import, Saved, Selection, Store};
use relay_tests::{Stack, assert_gone, files_holding};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{UNSELECTED, chat, code, note, read};

struct Desk {
    home: TempDir,
    store: Store,
    saved: Saved,
}

impl Desk {
    /// A stored draft that quotes the first two messages.
    fn new() -> Result<Self> {
        let home = tempfile::tempdir()?;
        let store = Store::open(home.path())?;
        let (saved, _) = store.import_draft(Import::bytes(chat().to_string()))?;
        let mut desk = Self { home, store, saved };
        desk.edit(Edit::Select {
            selections: ["a", "b"].map(Selection::message).into(),
            history: None,
        })?;
        Ok(desk)
    }

    fn edit(&mut self, edit: Edit) -> relay_packs::Result<()> {
        self.saved = self.store.edit(&self.saved.id, &self.saved.revision, edit)?;
        Ok(())
    }

    fn objects(&self) -> Result<BTreeMap<PathBuf, String>> {
        let entries = fs::read_dir(self.home.path().join("context/objects"))?.flatten();
        entries.map(|entry| Ok((entry.path(), fs::read_to_string(entry.path())?))).collect()
    }

    fn copies_of_the_history(&self) -> Result<usize> {
        Ok(self.objects()?.values().filter(|content| content.contains(UNSELECTED)).count())
    }
}

fn question(text: &str) -> Edit {
    Edit::Question { text: text.into() }
}

#[test]
fn editing_the_question_saves_only_the_question() -> Result<()> {
    let mut desk = Desk::new()?;
    let before = desk.objects()?;
    desk.edit(question("Why?"))?;
    let mut added = desk.objects()?;
    assert!(before.iter().all(|(path, content)| added.remove(path).as_ref() == Some(content)));
    let added: Vec<_> = added.into_values().collect();
    assert!(matches!(&added[..], [new] if new.contains("Why?") && new.len() < 300), "{added:?}");
    assert_eq!(Store::open(desk.home.path())?.load(&desk.saved.id)?, desk.saved);
    Ok(())
}

#[test]
fn a_history_is_stored_once_and_goes_with_its_last_draft() -> Result<()> {
    let desk = Desk::new()?;
    let (second, _) = desk.store.import_draft(Import::bytes(chat().to_string()))?;
    assert_eq!(desk.copies_of_the_history()?, 1);
    desk.store.delete(&desk.saved.id)?;
    assert_eq!(desk.copies_of_the_history()?, 1);
    desk.store.delete(&second.id)?;
    assert_eq!(desk.copies_of_the_history()?, 0);
    assert_eq!(code(desk.store.load(&second.id)), Some(Code::DraftMissing));
    assert_eq!(code(desk.store.load("../objects")), Some(Code::DraftMissing));
    Ok(())
}

fn export(texts: &[&str]) -> Import {
    let lines = texts.iter().map(|text| json!({ "messages": [{ "role": "user", "text": text }] }));
    Import::bytes(lines.map(|line| format!("{line}\n")).collect::<String>())
}

#[test]
fn a_deleted_draft_takes_its_whole_past_along_and_nothing_of_the_others() -> Result<()> {
    let mut desk = Desk::new()?;
    let (other, _) = desk.store.import_draft(export(&["heron talk"]))?;
    desk.store.edit(&other.id, &other.revision, question("heron question"))?;
    let (unused, _) = desk.store.import(export(&["heron import"]))?;

    desk.edit(question("walrus question"))?;
    desk.edit(Edit::Note { memory: None, note: note("walrus note") })?;
    for texts in [["walrus one", "walrus two"], ["walrus three", "walrus four"]] {
        desk.edit(Edit::Offer { catalog: desk.store.import(export(&texts))?.0 })?;
    }
    desk.edit(question("walrus again"))?;
    fs::write(desk.home.path().join("context/objects/.tmpcrash"), "walrus, half written")?;
    assert_eq!(files_holding(desk.home.path(), UNSELECTED)?.len(), 1);
    let quote = desk.saved.draft.basket().excerpts[0].exact_text.clone();

    desk.store.delete(&desk.saved.id)?;
    for text in ["walrus", UNSELECTED, &quote] {
        assert_gone(desk.home.path(), text);
    }
    desk.store.history(&desk.store.catalog(&unused)?[0].history)?;
    assert!(desk.store.edit(&other.id, &other.revision, question("From a stale window"))?.branched);
    Ok(())
}

#[test]
fn a_draft_that_cannot_be_read_loses_nothing_and_holds_up_no_deletion() -> Result<()> {
    let desk = Desk::new()?;
    let (other, _) = desk.store.import_draft(export(&["heron"]))?;
    let file = desk.home.path().join("context/drafts").join(&other.id);
    let whole = fs::read_to_string(&file)?;
    fs::write(&file, whole.replace(r#""format":1"#, r#""format":2"#))?;
    fs::remove_file(desk.home.path().join("context/traces").join(&other.id))?;
    desk.store.delete(&desk.saved.id)?;
    assert_gone(desk.home.path(), UNSELECTED);
    fs::write(&file, whole)?;
    assert_eq!(desk.store.load(&other.id)?, other);
    Ok(())
}

#[tokio::test]
async fn a_failed_import_leaves_nothing() -> Result<()> {
    let stack = Stack::new()?;
    fs::write(stack.dir().join("cut.json"), format!("[{},\n{{\"messages\": [", chat()))?;
    let failed = stack.relay(&["--json", "pack", "open", "cut.json"]).await?.exits(1)?;
    assert_eq!(failed.json()?["code"], "INVALID_HISTORY");
    assert_gone(&stack.home(), UNSELECTED);
    Ok(())
}

#[test]
fn of_simultaneous_edits_one_continues_the_draft_and_none_is_lost() -> Result<()> {
    let Desk { store, saved, home: _home } = Desk::new()?;
    let (store, saved) = (&store, &saved);
    let results = thread::scope(|scope| {
        let edit =
            |text| scope.spawn(move || store.edit(&saved.id, &saved.revision, question(text)));
        ["A?", "B?", "C?", "D?"].map(edit).map(|edit| edit.join().unwrap().unwrap())
    });
    assert_eq!(results.iter().filter(|result| !result.branched).count(), 1);
    for (result, text) in results.iter().zip(["A?", "B?", "C?", "D?"]) {
        assert_eq!(store.load(&result.id)?.draft.question(), text);
        assert_eq!(result.branched, result.id != saved.id);
    }
    Ok(())
}

#[test]
fn late_suggestions_do_not_touch_an_edited_draft() -> Result<()> {
    let mut desk = Desk::new()?;
    let asked = desk.saved.revision.clone();
    desk.edit(question("Edited since."))?;
    let late = desk.store.edit(&desk.saved.id, &asked, Edit::Propose { notes: vec![note("Late")] });
    assert_eq!(code(late), Some(Code::DraftChanged));
    assert_eq!(desk.store.load(&desk.saved.id)?, desk.saved);
    assert_eq!(desk.store.drafts()?.len(), 1);
    Ok(())
}

#[test]
fn a_failed_import_or_edit_leaves_the_draft_as_it_was() -> Result<()> {
    let mut desk = Desk::new()?;
    desk.edit(Edit::Note { memory: None, note: note("Rests on quote 1.") })?;
    let before = desk.saved.clone();
    let cut = format!("[{},\n{{\"messages\": [", chat());
    assert_eq!(code(desk.store.import_draft(Import::bytes(cut))), Some(Code::InvalidHistory));
    let selections = vec![Selection::message("c"), Selection::message("nothing")];
    let excerpt = before.draft.basket().order[0].clone();
    for (edit, expected) in [
        (Edit::Select { selections, history: None }, Code::InvalidSelection),
        (
            serde_json::from_value(serde_json::json!({
                "op": "select", "selections": [{ "message": "c" }], "history": "0".repeat(64),
            }))?,
            Code::InvalidSelection,
        ),
        (Edit::Reorder { order: vec![excerpt.clone(); 2] }, Code::InvalidDraft),
        (Edit::Remove { excerpt }, Code::OrphanedMemory),
        (question(&"x".repeat(100_001)), Code::InvalidPack),
    ] {
        assert_eq!(code(desk.edit(edit)), Some(expected));
    }
    assert_eq!(desk.store.load(&before.id)?, before);
    assert_eq!(desk.store.drafts()?.len(), 1);
    Ok(())
}

#[test]
fn a_backup_restores_everything_and_is_no_pack() -> Result<()> {
    let mut desk = Desk::new()?;
    desk.edit(Edit::Select { selections: vec![Selection::quote("outbox")], history: None })?;
    let order = desk.saved.draft.basket().order.clone();
    desk.edit(Edit::Remove { excerpt: order[2].clone() })?;
    desk.edit(Edit::Reorder { order: vec![order[1].clone(), order[0].clone()] })?;
    desk.edit(Edit::Propose { notes: vec![note("Unconfirmed.")] })?;
    desk.edit(question("Why?"))?;
    let backup = desk.store.backup(desk.saved.draft.clone())?.to_json();
    assert!(backup.contains("NOT FOR SHARING") && backup.contains(UNSELECTED));
    assert!(read(&backup).is_err_and(|error| error.detail.contains("not for sharing")));

    let elsewhere = tempfile::tempdir()?;
    let (restored, report) =
        Store::open(elsewhere.path())?.import_draft(Import::bytes(&*backup))?;
    assert_eq!(restored.draft, desk.saved.draft);
    assert!(report.warnings[0].contains("not for sharing"));

    let mut wrong: Value = serde_json::from_str(&backup)?;
    wrong["selectionCounter"] = json!(1);
    assert_eq!(code(desk.store.import(Import::bytes(wrong.to_string()))), Some(Code::InvalidDraft));
    Ok(())
}

#[test]
fn a_history_that_was_altered_on_disk_is_not_quoted() -> Result<()> {
    let mut desk = Desk::new()?;
    let stored = desk.objects()?.into_iter().find(|(_, content)| content.contains(UNSELECTED));
    let (path, content) = stored.context("the history")?;
    fs::write(path, content.replace("salary", "budget"))?;
    desk.store = Store::open(desk.home.path())?;
    let select = Edit::Select { selections: vec![Selection::message("c")], history: None };
    assert_eq!(code(desk.edit(select.clone())), Some(Code::SnapshotMissing));
    desk.store.import(Import::bytes(chat().to_string()))?;
    Ok(desk.edit(select)?)
}
