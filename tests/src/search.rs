//! Searching a folder as `grep -r` would.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

/// Every file under `folder` whose bytes hold `text`.
pub fn files_holding(folder: &Path, text: &str) -> io::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        let (kind, path) = entry.and_then(|entry| Ok((entry.file_type()?, entry.path())))?;
        if kind.is_dir() {
            found.extend(files_holding(&path, text)?);
        } else if kind.is_file() {
            match fs::read(&path) {
                Ok(bytes) => {
                    found.extend(memchr::memmem::find(&bytes, text.as_bytes()).map(|_| path))
                }
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => return Err(error),
            }
        }
    }
    Ok(found)
}

/// Asserts that no file under `folder` holds `text`.
#[track_caller]
pub fn assert_gone(folder: &Path, text: &str) {
    let holders = files_holding(folder, text);
    assert!(holders.as_ref().is_ok_and(Vec::is_empty), "{text:?} is still in {holders:?}");
}
