//! Replacing a file in one step, and noticing that one is missing or was replaced.

use std::{
    fs::File,
    io::{
        self,
        ErrorKind::{NotADirectory, NotFound},
        Write,
    },
    os::unix::fs::MetadataExt,
    path::Path,
};

/// Writes `path` whole or not at all, so that only its owner can read it, and syncs it.
pub fn replace_file(path: &Path, bytes: impl AsRef<[u8]>) -> io::Result<()> {
    let folder = path.with_file_name(".");
    let mut file = tempfile::NamedTempFile::new_in(&folder)?;
    file.write_all(bytes.as_ref())?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    File::open(folder)?.sync_all()
}

/// Whether `path` no longer leads to `file`. A fault of the disk does not count.
pub fn is_gone(file: &File, path: &Path) -> bool {
    match (file.metadata(), path.metadata()) {
        (Ok(held), Ok(named)) => (held.dev(), held.ino()) != (named.dev(), named.ino()),
        (_, Err(error)) => matches!(error.kind(), NotFound | NotADirectory),
        (Err(_), Ok(_)) => false,
    }
}

/// Turns the error of a missing file into `None`.
pub fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == NotFound => Ok(None),
        result => result.map(Some),
    }
}
