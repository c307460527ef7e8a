//! Context Relay's conformance cases, and our own in the same layout.

use std::{env, fs, path::Path};

use anyhow::{Result, ensure};
use relay_packs::{Draft, Import, MemoryStatus, Pack, PackData, Selection, SourceStatus};
use relay_tests::repository;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::{items, json_file, note, read, samples, text};

/// The case's selections, cut from its source, and how they compare with that source.
fn select(folder: &Path, case: &Value) -> Result<(Draft, Vec<SourceStatus>)> {
    let uri = case["sourceUri"].as_str().map(str::to_owned);
    let (history, _) =
        Import::path(folder.join(text(&case["source"]))).source_uri(uri).one(None)?;
    let mut draft = Draft::default();
    draft
        .select(&history, &serde_json::from_value::<Vec<Selection>>(case["selections"].clone())?)?;
    let statuses = draft.pack()?.check(&history).iter().map(|found| found.status).collect();
    Ok((draft, statuses))
}

fn conforms(folder: &Path, case: &Value) -> Result<()> {
    let name = &case["name"];
    let expected = json_file(folder.join(text(&case["pack"])))?;
    let (draft, statuses) = select(folder, case)?;
    let mut excerpts = json!(draft.basket().excerpts);
    for at in 0..items(&excerpts).len() {
        excerpts[at]["id"] = expected["excerpts"][at]["id"].clone();
    }
    assert_eq!(excerpts, expected["excerpts"], "{name}");
    for (excerpt, status) in items(&excerpts).iter().zip(statuses) {
        let digest = hex::encode(Sha256::digest(text(&excerpt["exactText"])));
        assert_eq!(excerpt["excerptHash"], digest, "{name}");
        let ids = ["sourceUri", "sourceThreadId", "sourceItemId"];
        let unknown = ids.iter().all(|id| excerpt[id].is_null());
        assert_eq!(status, if unknown { SourceStatus::Missing } else { SourceStatus::Unchanged });
    }

    let pack = read(&expected.to_string())?;
    assert_eq!(json!(*pack), expected, "{name} is written as it was read");
    let markdown = fs::read_to_string(folder.join(text(&case["markdown"])))?;
    for form in [markdown.clone(), markdown.replace('\n', "\r\n"), pack.to_markdown()] {
        assert_eq!(read(&form)?.outgoing(), pack.outgoing(), "{name}");
    }
    let foreign =
        ["\n角色: ", "\n来源: {\"sourceUri\":"].into_iter().filter(|it| markdown.contains(it));
    for shown in foreign.chain(["\n> "]) {
        let tampered = markdown.replacen(shown, &format!("{shown}0"), 1);
        ensure!(read(&tampered).is_err_and(|error| error.code.name() == "MARKDOWN_TAMPERED"));
    }
    Ok(())
}

#[test]
fn the_four_public_cases_pass() -> Result<()> {
    let Some(folder) = samples("contextpack/conformance") else { return Ok(()) };
    let manifest = json_file(folder.join("manifest.json"))?;
    assert_eq!(items(&manifest["cases"]).len(), 4);
    items(&manifest["cases"]).iter().try_for_each(|case| conforms(&folder, case))
}

/// A case's pack, with fixed values in place of the random ones.
fn generate(folder: &Path, case: &Value) -> Result<Pack> {
    let (mut draft, name) = (select(folder, case)?.0, text(&case["name"]));
    draft.add_note(note("The sender confirmed this."), MemoryStatus::UserConfirmed)?;
    draft.ask("What follows from this?".into())?;
    let mut data: PackData = draft.pack()?.outgoing();
    (data.pack_id, data.created_at) = (format!("fixture-{name}"), "2026-01-01T00:00:00Z".into());
    for excerpt in &mut data.excerpts {
        excerpt.id = format!("excerpt-{}", excerpt.selection_order);
    }
    data.memory[0].id = "memory-1".into();
    data.memory[0].source_excerpt_ids = vec!["excerpt-1".into()];
    Ok(data.try_into()?)
}

/// The Markdown files also freeze the prompt's wording, which exchange ids are derived from.
#[test]
fn our_own_fixtures_are_current_and_pass() -> Result<()> {
    let folder = repository().join("clients/pack-library/fixtures");
    let manifest = json_file(folder.join("manifest.json"))?;
    assert_eq!(items(&manifest["cases"]).len(), 3);
    for case in items(&manifest["cases"]) {
        let pack = generate(&folder, case)?;
        for (file, content) in [("pack", pack.to_json()), ("markdown", pack.to_markdown())] {
            let path = folder.join(text(&case[file]));
            if env::var_os("UPDATE_FIXTURES").is_some() {
                fs::write(&path, &content)?;
            }
            assert_eq!(fs::read_to_string(path)?, content, "UPDATE_FIXTURES=1 writes them anew");
        }
        conforms(&folder, case)?;
    }
    Ok(())
}
