//! A large store's write-ahead log, here kept from the first byte.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use relay_disk::RealDisk;
use relay_rules::{Exchange, State, Time};
use relay_storage::{
    Embedded, Error, Store,
    backup::{self, Restored},
};
use tempfile::TempDir;

use crate::{
    sample::*,
    suite::{Backend, suite},
};

const FILE: &str = "store.redb";
const WAL: &str = "store.redb.wal";

struct Folder(TempDir);

impl Folder {
    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// What a `kill -9` would leave of these files at this moment.
    async fn copy(&self, names: &[&str]) -> Self {
        let copy = Self::new().await;
        for name in names {
            fs::copy(self.path(name), copy.path(name)).unwrap();
        }
        copy
    }

    fn holds(&self, text: &str) -> bool {
        let mut files = fs::read_dir(&self.0).unwrap();
        files.any(|it| {
            String::from_utf8_lossy(&fs::read(it.unwrap().path()).unwrap()).contains(text)
        })
    }
}

impl Backend for Folder {
    async fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    async fn open(&self) -> Arc<dyn Store> {
        Arc::new(Embedded::open_on(&self.path(FILE), Arc::new(RealDisk), 0).unwrap())
    }

    async fn restore(&self, backup: &Path) -> Result<Restored, Error> {
        backup::restore(backup, &self.path(FILE), RESTORED)
    }
}

suite!(Folder);

#[tokio::test]
async fn a_crash_loses_nothing_and_the_log_stays_small() {
    let folder = Folder::new().await;
    let store = folder.open().await;
    bind(&*store, &["a"]).await;
    // Five generations of the log.
    let (count, bytes) = (200, 200 << 10);
    for id in 0..count {
        let exchange = Exchange::new(frozen("a", &id.to_string()));
        let exchange = store.freeze(exchange, "x".repeat(bytes).into(), NO_LIMIT).await.unwrap();
        finish(&*store, &exchange, State::Completed, 5).await;
    }
    assert!(folder.path(WAL).metadata().unwrap().len() < (count * bytes / 2) as u64);

    let crashed = folder.copy(&[FILE, WAL]).await;
    let recovered = crashed.open().await;
    assert!(export(&*recovered).await == export(&*store).await);
    assert_eq!(recovered.restored(), None);
}

#[tokio::test]
async fn a_stopped_store_is_one_file() {
    let folder = Folder::new().await;
    let store = folder.open().await;
    bind(&*store, &["a"]).await;
    let exchange = freeze(&*store, "a", "1").await;
    drop(store);
    assert!(!folder.path(WAL).exists());

    let store = folder.open().await;
    assert_eq!(store.exchange(&key("1")).await.unwrap(), Some(exchange));
    assert_eq!(store.restored(), None);
}

/// It has forgotten an id, and would send it again if it took itself for whole.
#[tokio::test]
async fn a_copy_without_its_log_counts_as_restored() {
    let folder = Folder::new().await;
    let store = folder.open().await;
    bind(&*store, &["a"]).await;
    freeze(&*store, "a", "1").await;

    let copy = folder.copy(&[FILE]).await;
    let first = copy.open().await;
    assert_eq!(first.exchange(&key("1")).await.unwrap(), None);
    let restored = first.restored().unwrap();
    drop(first);
    assert_eq!(copy.open().await.restored(), Some(restored));
}

#[tokio::test]
async fn another_stores_log_is_not_repeated() {
    let (folder, other) = (Folder::new().await, Folder::new().await);
    let (_running, store) = (folder.open().await, other.open().await);
    bind(&*store, &["a"]).await;

    let mixed = folder.copy(&[FILE]).await;
    fs::copy(other.path(WAL), mixed.path(WAL)).unwrap();
    assert_eq!(mixed.open().await.binding("a").await.unwrap(), None);
}

#[tokio::test]
async fn erasing_leaves_no_pruned_text_in_the_log() {
    let folder = Folder::new().await;
    let store = folder.open().await;
    bind(&*store, &["a"]).await;
    finish(&*store, &freeze(&*store, "a", "quince").await, State::Completed, 5).await;
    assert!(folder.holds("reply quince"));

    assert_eq!(store.prune(Time(5), 9).await.unwrap().len(), 1);
    store.erase_deleted().await.unwrap();
    let later = freeze(&*store, "a", "later").await;
    assert!(!folder.holds("ask quince") && !folder.holds("reply quince"));

    let crashed = folder.copy(&[FILE, WAL]).await;
    assert_eq!(crashed.open().await.exchange(&key("later")).await.unwrap(), Some(later));
}
