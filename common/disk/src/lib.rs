//! The redb file under the store and under each carrier's journal.

use std::{
    fs::{self, File},
    io::{self, ErrorKind},
    os::unix::fs::{MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
    sync::Arc,
    thread,
    time::Duration,
};

use redb::{Builder, Database, DatabaseError, ReadOnlyDatabase, backends::FileBackend};
use tempfile::{NamedTempFile, TempPath};

/// What a database reads and writes its file through.
pub trait Disk: Send + Sync {
    fn open(&self, builder: &Builder, file: File) -> Result<Database, DatabaseError>;
}

/// The operating system's own reads, writes, syncs and locks.
pub struct RealDisk;

impl Disk for RealDisk {
    fn open(&self, builder: &Builder, file: File) -> Result<Database, DatabaseError> {
        builder.create_with_backend(FileBackend::new(file))
    }
}

/// Where a database is. It can be opened again and again, as redb must be after an I/O error.
#[derive(Clone)]
pub struct DatabaseFile {
    path: PathBuf,
    disk: Arc<dyn Disk>,
    cache_bytes: usize,
}

impl DatabaseFile {
    pub fn new(path: &Path, disk: Arc<dyn Disk>, cache_bytes: usize) -> Self {
        Self { path: path.to_owned(), disk, cache_bytes }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Another database on the same disk, named as this one with `extension` added.
    pub fn beside(&self, extension: &str, cache_bytes: usize) -> io::Result<Self> {
        let path = self.real_path()?.with_added_extension(extension);
        Ok(Self { path, disk: self.disk.clone(), cache_bytes })
    }

    /// Removes the file for good, if there is one.
    pub fn remove(&self) -> io::Result<()> {
        match fs::remove_file(&self.path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.and_then(|()| sync_folder(&self.path)),
        }
    }

    /// Opens it without changing a byte, unless it is missing, in use or in need of repair.
    pub fn peek(&self) -> Option<ReadOnlyDatabase> {
        ReadOnlyDatabase::open(&self.path).ok()
    }

    /// Makes an empty database if there is no file.
    ///
    /// That happens under another name, since redb refuses for ever a file that it was stopped in
    /// the middle of making.
    pub fn create(&self) -> Result<(), DatabaseError> {
        let folder = self.path.with_file_name(".");
        if !self.path.try_exists()? {
            let new = NamedTempFile::new_in(&folder)?;
            self.disk.open(&Builder::new(), new.reopen()?)?.close()?;
            match new.persist_noclobber(&self.path) {
                Err(lost) if lost.error.kind() != ErrorKind::AlreadyExists => Err(lost.error)?,
                _ => {}
            }
        }
        Ok(())
    }

    /// Opens it to write. A file that has gone or been emptied is not quietly begun anew.
    pub fn open(&self) -> Result<Database, DatabaseError> {
        let file = File::options().read(true).write(true).open(&self.path)?;
        let opened = file.metadata()?;
        if opened.len() == 0 {
            return Err(io::Error::new(ErrorKind::InvalidData, "the file is empty").into());
        }
        let database = self.disk.open(Builder::new().set_cache_size(self.cache_bytes), file)?;
        // Its holder may have replaced it since we opened it, and so have let go of its lock.
        if self.path.metadata()?.ino() != opened.ino() {
            return Err(DatabaseError::DatabaseAlreadyOpen);
        }
        // A crash may have left a copy, or a name that is not yet durable.
        let real = self.real_path()?;
        match fs::remove_file(copy_path(&real)) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => Err(cause)?,
            _ => sync_folder(&real)?,
        }
        Ok(database)
    }

    /// Makes an empty database beside this one, to take its place. The caller must have this one open.
    pub fn begin_replacement(&self) -> Result<Replacement, DatabaseError> {
        let target = self.real_path()?;
        let path = copy_path(&target);
        let file =
            File::options().read(true).write(true).create_new(true).mode(0o600).open(&path)?;
        let path = TempPath::try_from_path(path)?;
        let database = self.disk.open(Builder::new().set_cache_size(self.cache_bytes), file)?;
        Ok(Replacement { database, path, target })
    }

    /// Replacing a link would leave the file that it leads to.
    fn real_path(&self) -> io::Result<PathBuf> {
        if self.path.is_symlink() { self.path.canonicalize() } else { Ok(self.path.clone()) }
    }
}

/// A new database under a temporary name. Its file is removed unless it is installed.
pub struct Replacement {
    pub database: Database,
    path: TempPath,
    target: PathBuf,
}

impl Replacement {
    /// Gives it the old file's name. It stays open and locked, so nobody else can get in between.
    ///
    /// After an error the name may lead to either file, so both must be closed.
    pub fn install(self) -> io::Result<Database> {
        self.path.persist(&self.target)?;
        sync_folder(&self.target)?;
        Ok(self.database)
    }
}

fn copy_path(file: &Path) -> PathBuf {
    file.with_added_extension("new")
}

/// Lets more writes queue up for the next commit, if the last one served several.
///
/// A commit costs much the same whatever it holds. A lone writer is never kept waiting.
pub fn gather(last_group: usize, pause: Duration) {
    if last_group > 1 {
        thread::sleep(pause);
    }
}

/// A new file's name is durable only once its folder is.
pub fn sync_folder(file: &Path) -> io::Result<()> {
    File::open(file.with_file_name("."))?.sync_all()
}
