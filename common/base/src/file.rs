//! Writing a file in one step, reading one within a limit, and noticing that one is gone.

use std::{
    fs::File,
    io::{self, ErrorKind, Read, Write},
    os::unix::fs::MetadataExt,
    path::Path,
};

use tempfile::NamedTempFile;

/// Writes `path` whole or not at all, so that only its owner can read it, and syncs it.
pub fn replace_file(path: &Path, bytes: impl AsRef<[u8]>) -> io::Result<()> {
    beside(path, bytes.as_ref())?.persist(path)?;
    File::open(path.with_file_name("."))?.sync_all()
}

/// Writes a new file whole or not at all, so that only its owner can read it. It replaces nothing.
pub fn create_file(path: &Path, bytes: impl AsRef<[u8]>) -> io::Result<()> {
    Ok(beside(path, bytes.as_ref())?.persist_noclobber(path).map(drop)?)
}

fn beside(path: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let mut file = NamedTempFile::new_in(path.with_file_name("."))?;
    file.write_all(bytes)?;
    file.as_file().sync_all().map(|()| file)
}

/// All of `source`, or `None` if that is more than `limit` bytes.
pub fn read_at_most(source: impl Read, limit: u64) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    Ok((source.take(limit + 1).read_to_end(&mut bytes)? as u64 <= limit).then_some(bytes))
}

/// Whether `path` no longer leads to `file`. A fault of the disk does not count.
pub fn is_gone(file: &File, path: &Path) -> bool {
    match (file.metadata(), path.metadata()) {
        (Ok(held), Ok(named)) => (held.dev(), held.ino()) != (named.dev(), named.ino()),
        (_, Err(error)) => matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory),
        (Err(_), Ok(_)) => false,
    }
}

/// Turns the error of a missing file into `None`.
pub fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
