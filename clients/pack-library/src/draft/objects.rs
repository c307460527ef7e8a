//! Immutable JSON files, each named by its digest.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use relay_base::if_found;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::error::ensure;
use crate::text::{is_sha256, sha256};
use crate::{Code, Error, Result};

/// How a file's name begins until it is renamed into place, here and in [`relay_base::replace_file`].
const STAGED: &str = ".tmp";

/// Names a stored history, catalog or draft revision. Being a digest, it is safe in a path.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Handle(String);

impl TryFrom<String> for Handle {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        ensure!(is_sha256(&text), SnapshotMissing, "a handle is 64 lower-case hex digits");
        Ok(Self(text))
    }
}

impl std::fmt::Display for Handle {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.0)
    }
}

#[derive(Debug, Clone)]
pub struct Objects(pub PathBuf);

impl Objects {
    /// Does not sync, as an export can hold thousands of conversations. See [`Self::sync`].
    pub fn put(&self, value: &impl Serialize) -> Result<Handle> {
        self.put_json(&serde_json::to_vec(value).map_err(io::Error::from)?)
    }

    pub fn put_json(&self, bytes: &[u8]) -> Result<Handle> {
        let handle = Handle(sha256(bytes));
        let path = self.path(&handle);
        if !fs::read(&path).is_ok_and(|stored| stored == bytes) {
            let mut file = NamedTempFile::with_prefix_in(STAGED, &self.0)?;
            file.write_all(bytes)?;
            file.persist(&path).map_err(io::Error::from)?;
        }
        Ok(handle)
    }

    pub fn get<T: DeserializeOwned>(&self, handle: &Handle) -> Result<T> {
        let gone =
            || Code::SnapshotMissing.because(format!("nothing intact is stored as {handle}"));
        let bytes = if_found(fs::read(self.path(handle)))?.ok_or_else(gone)?;
        let intact = sha256(&bytes) == handle.0;
        serde_json::from_slice(&bytes).ok().filter(|_| intact).ok_or_else(gone)
    }

    /// Makes objects durable, before a draft comes to depend on them.
    pub fn sync<'a>(&self, handles: impl Iterator<Item = &'a Handle>) -> Result<()> {
        for handle in handles {
            File::open(self.path(handle))?.sync_all()?;
        }
        Ok(File::open(&self.0)?.sync_all()?)
    }

    /// Removes the objects that `is_unwanted` picks. The caller must hold the store's lock.
    pub fn remove(&self, is_unwanted: impl Fn(&Handle) -> bool) -> Result<()> {
        remove_staged(&self.0)?;
        for (handle, path) in named_by_handle(&self.0)? {
            if is_unwanted(&handle) {
                fs::remove_file(path)?;
            }
        }
        Ok(File::open(&self.0)?.sync_all()?)
    }

    pub fn path(&self, handle: &Handle) -> PathBuf {
        self.0.join(&handle.0)
    }
}

/// Removes what a crash has left of staged files. The caller must hold the store's lock.
pub fn remove_staged(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_name().as_encoded_bytes().starts_with(STAGED.as_bytes()) {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

/// The files in `folder` whose name is a handle.
pub fn named_by_handle(folder: &Path) -> io::Result<Vec<(Handle, PathBuf)>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let handle = Handle::try_from(entry.file_name().to_string_lossy().into_owned());
        found.extend(handle.map(|handle| (handle, entry.path())));
    }
    Ok(found)
}
