//! The evidence files: read-only copies of what the store holds.
//!
//! They are not synced as they are written. The store remembers which may not be on the disk yet,
//! and those are written again after an unclean stop.

use std::{
    fs::{self, File, Permissions},
    io::{self, Write},
    os::unix::fs::{FileExt, PermissionsExt},
    path::{Path, PathBuf},
};

use relay_receipt::{REQUEST_FILE, RESPONSE_FILE};
use relay_rules::{Digest, Exchange, Key};

use crate::{Error, Part};

/// Beyond this many folders, one sync of the file system is cheaper than one for each file.
#[cfg(target_os = "linux")]
const FEW: usize = 16;

/// Its methods block.
#[derive(Clone, Debug)]
pub struct Files {
    root: PathBuf,
}

/// A file that is written, and does not have its name yet.
pub struct Draft {
    file: tempfile::NamedTempFile,
    length: usize,
}

impl Files {
    pub fn new(root: PathBuf) -> Self {
        Self { root }
    }

    /// Named by a digest, as no caller's text may become a path.
    fn folder(&self, key: &Key) -> PathBuf {
        let name = Digest::of_parts(&[&key.caller, &key.id]).short();
        self.root.join(&name[..2]).join(name)
    }

    /// Where a part stands and what its digest is, if the exchange has that part.
    pub fn locate(&self, exchange: &Exchange, part: Part) -> Option<(PathBuf, Digest)> {
        let (name, digest) = match part {
            Part::Request => (REQUEST_FILE.to_owned(), exchange.frozen.request.exact),
            Part::Reply => {
                (RESPONSE_FILE.to_owned(), exchange.ending.as_ref()?.reply.as_ref()?.digest)
            }
            Part::Receipt => {
                let digest = exchange.receipt?;
                (relay_receipt::file_name(&digest.to_string()), digest)
            }
        };
        Some((self.folder(exchange.key()).join(name), digest))
    }

    /// Writes one part under a temporary name, renames it and reads it back.
    pub fn write(&self, exchange: &Exchange, part: Part, text: &str) -> Result<(), Error> {
        self.place(self.draft(exchange.key(), text)?, exchange, part)
    }

    /// A read-only file under a temporary name, which is removed unless it is placed.
    pub fn draft(&self, key: &Key, text: &str) -> Result<Draft, Error> {
        let folder = self.folder(key);
        let create = || {
            tempfile::Builder::new().permissions(Permissions::from_mode(0o400)).tempfile_in(&folder)
        };
        let write = || -> io::Result<Draft> {
            let mut file =
                create().or_else(|_| fs::create_dir_all(&folder).and_then(|()| create()))?;
            file.as_file_mut().write_all(text.as_bytes())?;
            Ok(Draft { file, length: text.len() })
        };
        write().map_err(Error::file(&folder))
    }

    /// Gives a draft the name of a part, and reads it back.
    pub fn place(&self, draft: Draft, exchange: &Exchange, part: Part) -> Result<(), Error> {
        let Some((path, digest)) = self.locate(exchange, part) else { return Ok(()) };
        let mut bytes = vec![0; draft.length];
        let file = draft.file.persist(&path).map_err(|failed| failed.error);
        file.and_then(|file| file.read_exact_at(&mut bytes, 0)).map_err(Error::file(&path))?;
        unchanged(bytes, digest, &path).map(drop)
    }

    /// Removes a draft, and its folder if that holds nothing else.
    pub fn discard(&self, draft: Draft, key: &Key) {
        drop(draft);
        let _ = fs::remove_dir(self.folder(key));
    }

    /// Whether the exchange has that part, and its file is absent or, as after a power cut, empty.
    pub fn lacks(&self, exchange: &Exchange, part: Part) -> bool {
        let place = self.locate(exchange, part).filter(|_| !exchange.pruned);
        place.is_some_and(|(path, _)| !fs::metadata(path).is_ok_and(|file| file.len() > 0))
    }

    /// A part's text, if its file still has the recorded digest.
    pub fn read(&self, exchange: &Exchange, part: Part) -> Result<String, Error> {
        let Some((path, digest)) = self.locate(exchange, part) else { return Ok(String::new()) };
        unchanged(fs::read(&path).map_err(Error::file(&path))?, digest, &path)
    }

    pub fn remove(&self, key: &Key) -> Result<(), Error> {
        let folder = self.folder(key);
        present(fs::remove_dir_all(&folder)).map_err(Error::file(&folder))
    }

    /// Makes whatever was done to these exchanges' files durable.
    pub fn sync(&self, keys: &[Key]) -> Result<(), Error> {
        let sync = |path: &Path| present(File::open(path).and_then(|file| file.sync_all()));
        let sync_all = || -> io::Result<()> {
            #[cfg(target_os = "linux")]
            if keys.len() > FEW {
                return present(
                    File::open(&self.root).and_then(|root| Ok(rustix::fs::syncfs(root)?)),
                );
            }
            for key in keys {
                let folder = self.folder(key);
                for entry in fs::read_dir(&folder).into_iter().flatten() {
                    sync(&entry?.path())?;
                }
                folder.ancestors().take(4).try_for_each(sync)?;
            }
            Ok(())
        };
        sync_all().map_err(Error::file(&self.root))
    }
}

fn unchanged(bytes: Vec<u8>, digest: Digest, path: &Path) -> Result<String, Error> {
    let found = Digest::of(&bytes);
    String::from_utf8(bytes).ok().filter(|_| found == digest).ok_or_else(|| {
        let path = path.display();
        Error::Failed(format!("{path} was changed: its SHA-256 is {found}, not {digest}"))
    })
}

/// What is not there needs neither removing nor syncing.
fn present(result: io::Result<()>) -> io::Result<()> {
    result
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
