//! Room that a home keeps back, since on a full disk even deleting needs some.
//!
//! It is a file of zeros. A start on a full disk takes a part of it, and a prune takes all of it.

use std::{
    fs::File,
    io,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use rustix::fs::FallocateFlags;

const BYTES: u64 = 16 << 20;
/// On a disk with little room, it takes at most one part in this many.
const SHARE: u64 = 8;
/// More than a start writes, even one that takes a write-ahead log into the store.
const FOR_A_START: u64 = 6 << 20;

/// No failure here is worth stopping for, so none is returned.
#[derive(Debug)]
pub struct Reserve(PathBuf);

impl Reserve {
    pub fn of(home: &Path) -> Self {
        Self(home.join("reserve"))
    }

    /// Makes it as large as the disk can spare.
    pub fn fill(&self) {
        self.change(|file, held, free| match BYTES.min(held.saturating_add(free) / SHARE) {
            wanted if wanted <= held => Ok(()),
            wanted => Ok(rustix::fs::fallocate(file, FallocateFlags::empty(), 0, wanted)?),
        });
    }

    pub fn release(&self) {
        self.change(|file, _, _| file.set_len(0));
    }

    pub(crate) fn release_for_start(&self) {
        self.change(|file, held, free| {
            file.set_len(held.saturating_sub(FOR_A_START.saturating_sub(free)))
        });
    }

    /// `change` is given the file, its size, and the disk's free bytes.
    fn change(&self, change: impl FnOnce(&File, u64, u64) -> io::Result<()>) {
        let file =
            File::options().write(true).create(true).truncate(false).mode(0o600).open(&self.0);
        let changed =
            file.and_then(|file| change(&file, file.metadata()?.len(), free_bytes(&self.0)?));
        if let Err(error) = changed {
            tracing::debug!("cannot resize {}: {error}", self.0.display());
        }
    }
}

/// How many more bytes the file system that holds `path` can take.
pub fn free_bytes(path: &Path) -> io::Result<u64> {
    let space = rustix::fs::statvfs(path)?;
    Ok(space.f_bavail.saturating_mul(space.f_frsize))
}
