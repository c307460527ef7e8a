//! A fixture is a zip file: parts of a home, and in `facts.json` what its maker knew of them.

use std::{
    env,
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use relay_tests::repository;
use serde_json::Value;
use zip::{ZipArchive, ZipWriter, write::SimpleFileOptions};

const FACTS: &str = "facts.json";

/// Each release's fixture in this folder of `tests/fixtures`.
pub fn committed(kind: &str) -> Result<Vec<PathBuf>> {
    let mut fixtures = entries(&repository().join("tests/fixtures").join(kind))?;
    fixtures.retain(|path| path.is_file());
    ensure!(!fixtures.is_empty(), "there is no fixture in tests/fixtures/{kind}");
    Ok(fixtures)
}

/// Where to make one: in `scratch`, or under the name of `NEW_FIXTURE` in the folder `kind` beside it.
pub fn destination(kind: &str, scratch: &Path) -> Result<PathBuf> {
    // A group can be run again on PostgreSQL, and a kept fixture is never overwritten.
    let again = env::var("TEST_STORE").is_ok_and(|store| store == "postgres");
    let kept = env::var_os("NEW_FIXTURE").filter(|_| !again);
    let named = kept.map_or(scratch.join("home.zip"), PathBuf::from);
    let folder = named.with_file_name(kind);
    fs::create_dir_all(&folder)?;
    Ok(folder.join(named.file_name().context("NEW_FIXTURE names no file")?))
}

/// Packs the files and folders of `home` that are `kept`.
pub fn pack(fixture: &Path, home: &Path, kept: &[&str], facts: &Value) -> Result<()> {
    fs::write(home.join(FACTS), facts.to_string())?;
    let mut zip = ZipWriter::new(File::create_new(fixture)?);
    let mut left: Vec<_> = kept.iter().chain([&FACTS]).map(|name| home.join(name)).collect();
    while let Some(path) = left.pop() {
        if path.is_dir() {
            left.extend(entries(&path)?);
        } else {
            zip.start_file_from_path(path.strip_prefix(home)?, SimpleFileOptions::default())?;
            zip.write_all(&fs::read(&path).with_context(|| path.display().to_string())?)?;
        }
    }
    zip.finish()?;
    Ok(())
}

/// Returns the facts.
pub fn unpack(fixture: &Path, home: &Path) -> Result<Value> {
    // Shown if the test fails.
    eprintln!("opening {}", fixture.display());
    ZipArchive::new(File::open(fixture)?)?.extract(home)?;
    Ok(serde_json::from_slice(&fs::read(home.join(FACTS))?)?)
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    folder.read_dir()?.map(|entry| Ok(entry?.path())).collect()
}
