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

use relay_base::if_found;
use relay_receipt::{REQUEST_FILE, RESPONSE_FILE};
use relay_rules::{Digest, Exchange, Key};
use tempfile::{NamedTempFile, TempPath};

use crate::{Error, Part, Request, Result};

const TEMPORARY: &str = ".tmp";
/// Beyond this many folders, one sync of the file system is cheaper than one for each file.
#[cfg(target_os = "linux")]
const FEW: usize = 16;

/// Its methods block.
#[derive(Clone, Debug)]
pub struct Files {
    root: PathBuf,
}

/// A request's files before its exchange is frozen. They are removed unless they are placed.
pub struct Draft(Vec<(Part, TempPath)>);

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
            Part::Attachment(index) => {
                let attached = exchange.frozen.attachments.get(index as usize)?;
                (relay_receipt::attachment_file(index as usize, &attached.name), attached.digest)
            }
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
    pub fn write(&self, exchange: &Exchange, part: Part, mut content: Vec<u8>) -> Result<()> {
        let Some((path, digest)) = self.locate(exchange, part) else { return Ok(()) };
        let write = |content: &mut [u8]| -> io::Result<()> {
            let file = temporary(path.parent().unwrap_or(&self.root), content)?.persist(&path)?;
            // The same buffer is used, as it can be 32 MiB long.
            content.fill(0);
            file.read_exact_at(content, 0)
        };
        write(&mut content).map_err(Error::file(&path))?;
        unchanged(content, digest, &path).map(drop).map_err(Error::Failed)
    }

    /// Keeps no descriptor open, as thousands may wait for the store at once.
    pub fn draft(&self, request: &Request) -> Result<Draft> {
        let attached =
            (0..).map(Part::Attachment).zip(request.attachments.iter().map(Vec::as_slice));
        let parts = [(Part::Request, request.text.as_bytes())].into_iter().chain(attached);
        let write = |(part, content)| Ok((part, temporary(&self.root, content)?.into_temp_path()));
        parts.map(write).collect::<io::Result<_>>().map(Draft).map_err(Error::file(&self.root))
    }

    /// Makes a draft the request's files, and reads them back.
    pub fn place(&self, draft: Draft, exchange: &Exchange) -> Result<()> {
        let folder = self.folder(exchange.key());
        fs::create_dir_all(&folder).map_err(Error::file(&folder))?;
        for (part, file) in draft.0 {
            let Some((path, _)) = self.locate(exchange, part) else { continue };
            file.persist(&path).map_err(|failed| Error::file(&path)(failed.error))?;
            self.read(exchange, part)?.map_err(Error::Failed)?;
        }
        Ok(())
    }

    /// Removes the drafts that a crash has left.
    pub fn sweep(&self) {
        for entry in fs::read_dir(&self.root).into_iter().flatten().flatten() {
            if entry.file_name().as_encoded_bytes().starts_with(TEMPORARY.as_bytes()) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }

    /// Whether the exchange has that part, and its file is absent or, as after a power cut, empty.
    pub fn lacks(&self, exchange: &Exchange, part: Part) -> bool {
        let place = self.locate(exchange, part).filter(|_| !exchange.pruned);
        place.is_some_and(|(path, _)| !fs::metadata(path).is_ok_and(|file| file.len() > 0))
    }

    /// A part's content, or what is wrong with its file. An error says nothing against the file.
    pub fn read(&self, exchange: &Exchange, part: Part) -> Result<Result<Vec<u8>, String>> {
        use io::ErrorKind::{IsADirectory, NotADirectory, NotFound, PermissionDenied};
        let Some((path, digest)) = self.locate(exchange, part) else {
            return Ok(Ok(Vec::new()));
        };
        match fs::read(&path) {
            Ok(bytes) => Ok(unchanged(bytes, digest, &path)),
            Err(error) => match error.kind() {
                NotFound | PermissionDenied | IsADirectory | NotADirectory => {
                    Ok(Err(Error::file(&path)(error).to_string()))
                }
                _ => Err(Error::file(&path)(error)),
            },
        }
    }

    pub fn remove(&self, key: &Key) -> Result<()> {
        let folder = self.folder(key);
        if_found(fs::remove_dir_all(&folder)).map(drop).map_err(Error::file(&folder))
    }

    /// Makes whatever was done to these exchanges' files durable.
    pub fn sync(&self, keys: &[Key]) -> Result<()> {
        // What is not there needs no syncing.
        let sync = |path: &Path| if_found(File::open(path).and_then(|it| it.sync_all())).map(drop);
        let sync_all = || -> io::Result<()> {
            #[cfg(target_os = "linux")]
            if keys.len() > FEW {
                return Ok(if_found(File::open(&self.root))?.map_or(Ok(()), rustix::fs::syncfs)?);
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

/// A read-only file with `content` in `folder`, which is made if need be.
fn temporary(folder: &Path, content: &[u8]) -> io::Result<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(TEMPORARY).permissions(Permissions::from_mode(0o400));
    let create = || builder.tempfile_in(folder);
    let mut file = create().or_else(|_| fs::create_dir_all(folder).and_then(|()| create()))?;
    file.as_file_mut().write_all(content).map(|()| file)
}

fn unchanged(bytes: Vec<u8>, digest: Digest, path: &Path) -> Result<Vec<u8>, String> {
    let found = Digest::of(&bytes);
    let changed =
        || format!("{} was changed: its SHA-256 is {found}, not {digest}", path.display());
    (found == digest).then_some(bytes).ok_or_else(changed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_draft_that_a_crash_left_is_swept_and_nothing_else_is() {
        let root = tempfile::tempdir().unwrap();
        let files = Files::new(root.path().to_owned());
        fs::create_dir(root.path().join("ab")).unwrap();
        std::mem::forget(files.draft(&"never frozen".to_owned().into()).unwrap());
        assert_eq!(fs::read_dir(&root).unwrap().count(), 2);
        files.sweep();
        let left: Vec<_> = fs::read_dir(&root).unwrap().map(|it| it.unwrap().file_name()).collect();
        assert_eq!(left, ["ab"]);
    }
}
