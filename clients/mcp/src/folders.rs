//! The folders that the user lets an agent import and attach from.

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
};

use relay_kit::{Failure, Outcome, Reason};
use rustix::fs::{Mode, OFlags, openat};

/// Each without links or `..`.
#[derive(Clone)]
pub(crate) struct Folders(Vec<PathBuf>);

impl Folders {
    pub(crate) fn new(folders: impl Iterator<Item = PathBuf>) -> Outcome<Self> {
        let resolve = |folder: PathBuf| {
            let resolved = folder.read_dir().and_then(|_| folder.canonicalize());
            resolved.map_err(|why| Failure::unreadable(&folder, &why))
        };
        folders.map(resolve).collect::<Outcome<_>>().map(Self)
    }

    /// A relative path is looked for in each folder. One that leads outside is refused in the same
    /// words as one that leads nowhere, so that the answer says nothing about other files.
    pub(crate) fn open(&self, path: &Path) -> Outcome<File> {
        let mut resolved = self.0.iter().filter_map(|folder| folder.join(path).canonicalize().ok());
        let found = resolved.find_map(|file| {
            let folder = self.0.iter().find(|folder| file.starts_with(folder))?;
            Some(open_beneath(folder, file.strip_prefix(folder).ok()?))
        });
        let outside = || {
            let detail =
                format!("{} is not a file in the allowed folders {:?}", path.display(), self.0);
            let remedy =
                "Pass a text as `text`, or ask the user for `relay mcp --allow-folder DIR`.";
            Failure::new(Reason::FileNotAllowed, detail, remedy)
        };
        found.ok_or_else(outside)?.map_err(|why| Failure::unreadable(path, &why))
    }
}

/// Follows no link, since one may have appeared after the path was resolved, and waits on no pipe.
fn open_beneath(folder: &Path, inside: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let mut file = File::open(folder)?;
    for name in inside {
        file = openat(&file, name, flags, Mode::empty())?.into();
    }
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("not a plain file")) }
}
