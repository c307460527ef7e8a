//! Every relative link in the README and under `docs/` leads to a file, and to a heading in it.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use anyhow::Result;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use relay_tests::repository;

fn pages_under(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut pages = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            pages.extend(pages_under(&path)?);
        } else if path.extension().is_some_and(|it| it == "md") {
            pages.push(path);
        }
    }
    Ok(pages)
}

/// The anchors that GitHub gives to a page's headings.
fn anchors(page: &str) -> BTreeSet<String> {
    let (mut anchors, mut text) = (BTreeSet::new(), String::new());
    for event in Parser::new(page) {
        match event {
            Event::Start(Tag::Heading { .. }) => text.clear(),
            Event::Text(words) | Event::Code(words) => text += &words,
            Event::End(TagEnd::Heading(_)) => {
                let mut plain = text.to_lowercase().replace(' ', "-");
                plain.retain(|c| c.is_alphanumeric() || "-_".contains(c));
                let (mut anchor, mut repeats) = (plain.clone(), 0);
                while !anchors.insert(anchor) {
                    repeats += 1;
                    anchor = format!("{plain}-{repeats}");
                }
            }
            _ => {}
        }
    }
    anchors
}

fn resolves(page: &Path, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let file = if file.is_empty() { page.to_owned() } else { page.with_file_name(file) };
    let has_anchor = || fs::read_to_string(&file).is_ok_and(|it| anchors(&it).contains(anchor));
    file.exists() && (anchor.is_empty() || has_anchor())
}

#[test]
fn every_relative_link_resolves() -> Result<()> {
    let mut pages = pages_under(&repository().join("docs"))?;
    pages.extend(["README.md", "CHANGELOG.md"].map(|name| repository().join(name)));
    let mut broken = Vec::new();
    for page in pages {
        for event in Parser::new_ext(&fs::read_to_string(&page)?, Options::ENABLE_TABLES) {
            if let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event
                && !dest_url.contains("://")
                && !resolves(&page, &dest_url)
            {
                broken.push(format!("{}: {dest_url}", page.strip_prefix(repository())?.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
    Ok(())
}

#[test]
fn a_missing_file_or_heading_is_noticed() {
    let readme = repository().join("README.md");
    let links = ["docs/settings.md#the-coordinator", "docs/settings.md#none", "docs/none.md", "#x"];
    assert_eq!(links.map(|link| resolves(&readme, link)), [true, false, false, false]);
    assert_eq!(Vec::from_iter(anchors("# A `b_c`, d\n# E\n# E")), ["a-b_c-d", "e", "e-1"]);
}
