//! The evidence files: read-only copies of what the store holds.
//!
//! They are not synced as they are written. The store remembers which may not be on the disk yet,
//! and those are written again after an unclean stop.

use std::{
    fs::{self, File, Permissions},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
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
        let Some((path, _)) = self.locate(exchange, part) else { return Ok(()) };
        let folder = self.folder(exchange.key());
        let write = || -> io::Result<()> {
            fs::create_dir_all(&folder)?;
            let mut file = tempfile::NamedTempFile::new_in(&folder)?;
            file.as_file_mut().write_all(text.as_bytes())?;
            file.as_file().set_permissions(Permissions::from_mode(0o400))?;
            file.persist(&path)?;
            Ok(())
        };
        write().map_err(Error::file(&path))?;
        self.read(exchange, part).map(drop)
    }

    /// Fails if a file with this text could not be written now. Leaves nothing behind.
    pub fn try_writing(&self, text: &str) -> Result<(), Error> {
        let write = || {
            fs::create_dir_all(&self.root)?;
            tempfile::tempfile_in(&self.root)?.write_all(text.as_bytes())
        };
        write().map_err(Error::file(&self.root))
    }

    /// Whether the exchange has that part, and its file is absent or, as after a power cut, empty.
    pub fn lacks(&self, exchange: &Exchange, part: Part) -> bool {
        let place = self.locate(exchange, part).filter(|_| !exchange.pruned);
        place.is_some_and(|(path, _)| !fs::metadata(path).is_ok_and(|file| file.len() > 0))
    }

    /// A part's text, if its file still has the recorded digest.
    pub fn read(&self, exchange: &Exchange, part: Part) -> Result<String, Error> {
        let Some((path, digest)) = self.locate(exchange, part) else { return Ok(String::new()) };
        let bytes = fs::read(&path).map_err(Error::file(&path))?;
        let found = Digest::of(&bytes);
        String::from_utf8(bytes).ok().filter(|_| found == digest).ok_or_else(|| {
            let path = path.display();
            Error::Failed(format!("{path} was changed: its SHA-256 is {found}, not {digest}"))
        })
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

/// What is not there needs neither removing nor syncing.
fn present(result: io::Result<()>) -> io::Result<()> {
    result
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
