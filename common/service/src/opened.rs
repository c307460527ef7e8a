//! Noticing that a file which is held open has been deleted.

use std::{
    fs::File,
    io::ErrorKind::{NotADirectory, NotFound},
    os::unix::fs::MetadataExt,
    path::Path,
};

/// Whether `path` no longer leads to `file`. A fault of the disk does not count.
pub fn is_gone(file: &File, path: &Path) -> bool {
    match (file.metadata(), path.metadata()) {
        (Ok(held), Ok(named)) => (held.dev(), held.ino()) != (named.dev(), named.ino()),
        (_, Err(error)) => matches!(error.kind(), NotFound | NotADirectory),
        (Err(_), Ok(_)) => false,
    }
}
