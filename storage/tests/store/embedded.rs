//! The store in a redb file.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use relay_storage::{
    Embedded, Error, Store,
    backup::{self, Restored},
};
use tempfile::TempDir;

use crate::suite::{Backend, suite};

struct Folder(TempDir);

impl Folder {
    fn file(&self) -> PathBuf {
        self.0.path().join("store.redb")
    }
}

impl Backend for Folder {
    async fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    async fn open(&self) -> Arc<dyn Store> {
        Arc::new(Embedded::open(&self.file()).unwrap())
    }

    async fn restore(&self, backup: &Path) -> Result<Restored, Error> {
        backup::restore(backup, &self.file(), crate::sample::RESTORED)
    }
}

suite!(Folder);

#[tokio::test]
async fn a_second_coordinator_is_shut_out() {
    let folder = Folder::new().await;
    let _first = folder.open().await;
    assert!(matches!(Embedded::open(&folder.file()), Err(Error::InUse)));
}

#[tokio::test]
async fn a_newer_format_is_refused_untouched() {
    let folder = Folder::new().await;
    drop(folder.open().await);
    let database = redb::Database::open(folder.file()).unwrap();
    let transaction = database.begin_write().unwrap();
    let meta = redb::TableDefinition::<&str, &[u8]>::new("meta");
    transaction.open_table(meta).unwrap().insert("format", b"99".as_slice()).unwrap();
    transaction.commit().unwrap();
    drop(database);

    let before = fs::read(folder.file()).unwrap();
    assert!(matches!(Embedded::open(&folder.file()), Err(Error::NewerFormat(99))));
    assert!(fs::read(folder.file()).unwrap() == before);
}

/// An emptied store that began anew would have forgotten its ids, and send them again.
#[tokio::test]
async fn a_file_that_is_no_store_is_refused_untouched() {
    for text in [String::new(), "not a store".repeat(1000)] {
        let folder = Folder::new().await;
        fs::write(folder.file(), &text).unwrap();
        let refused = Embedded::open(&folder.file()).map(drop);
        assert!(matches!(refused, Err(Error::Damaged(_))), "{refused:?}");
        assert!(fs::read_to_string(folder.file()).unwrap() == text);
    }
}

#[tokio::test]
async fn erasing_keeps_the_lock_and_a_link_and_leaves_no_copy() {
    let (folder, elsewhere) = (Folder::new().await, Folder::new().await);
    drop(elsewhere.open().await);
    std::os::unix::fs::symlink(elsewhere.file(), folder.file()).unwrap();
    fs::write(elsewhere.file().with_added_extension("new"), "left by a crash").unwrap();
    let store = folder.open().await;
    store.erase_deleted().await.unwrap();
    assert!(matches!(Embedded::open(&elsewhere.file()), Err(Error::InUse)));
    assert!(folder.file().is_symlink());
    assert_eq!(fs::read_dir(&elsewhere.0).unwrap().count(), 1);
}
