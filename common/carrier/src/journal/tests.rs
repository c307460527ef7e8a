use std::{fs, path::PathBuf};

use relay_disk::RealDisk;
use relay_proto::carrier::{ObstacleCode, Outcome};
use tempfile::TempDir;

use super::*;

struct Disk(TempDir);

impl Disk {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("journal.redb")
    }

    fn open(&self) -> Journal {
        self.try_open().unwrap()
    }

    fn open_keeping(&self, capacity: u64) -> Journal {
        Journal::open(&self.path(), Arc::new(RealDisk), capacity).unwrap()
    }

    fn edit(&self, edit: impl FnOnce(&redb::WriteTransaction)) {
        let database = redb::Database::open(self.path()).unwrap();
        let transaction = database.begin_write().unwrap();
        edit(&transaction);
        transaction.commit().unwrap();
    }

    fn try_open(&self) -> Result<Journal, JournalError> {
        Journal::open(&self.path(), Arc::new(RealDisk), 100)
    }
}

fn sent() -> Fate {
    Fate::acknowledged("sent")
}

async fn enter(journal: &Journal, id: &str, seen: &JournalPosition) -> Entry {
    journal.enter(id, Some(seen.clone()), sent()).await.unwrap()
}

#[track_caller]
fn assert_lost(entry: Entry) {
    let Entry::Settled(fate) = entry else { panic!("absence was taken for proof") };
    assert_eq!(fate.outcome(), Outcome::Unknown);
    assert_eq!(fate.obstacle.unwrap().code(), ObstacleCode::JournalLost);
}

#[tokio::test]
async fn a_look_answers_as_an_entry_would_and_records_nothing() {
    let disk = Disk::new();
    let journal = disk.open();
    let seen = journal.position();
    assert_eq!(journal.look("a", Some(seen.clone())).await.unwrap(), Entry::New);
    assert_lost(journal.look("a", None).await.unwrap());
    assert_eq!(journal.position(), seen);
    assert_eq!(enter(&journal, "a", &seen).await, Entry::New);
    assert_eq!(journal.look("a", Some(seen)).await.unwrap(), Entry::Settled(sent()));
}

#[tokio::test]
async fn fates_and_positions_outlast_a_restart() {
    let disk = Disk::new();
    let journal = disk.open();
    let seen = journal.position();
    assert_eq!(journal.enter("a", Some(seen.clone()), Fate::default()).await.unwrap(), Entry::New);
    journal.settle("a", sent()).await.unwrap();
    let last = journal.position();
    journal.close().await;

    let journal = disk.open();
    assert!(journal.position().id == last.id && journal.position().sequence > last.sequence);
    assert_eq!(enter(&journal, "a", &seen).await, Entry::Settled(sent()));
    assert_eq!(enter(&journal, "b", &last).await, Entry::New);
}

#[tokio::test]
async fn of_many_racing_entries_one_is_new() {
    let disk = Disk::new();
    let journal = disk.open();
    let mut racers = tokio::task::JoinSet::new();
    for _ in 0..50 {
        let journal = journal.clone();
        racers.spawn(async move { enter(&journal, "a", &journal.position()).await });
    }
    assert_eq!(racers.join_all().await.iter().filter(|entry| **entry == Entry::New).count(), 1);
}

#[tokio::test]
async fn a_wiped_journal_proves_nothing_even_when_asked_again_with_its_own_position() {
    let disk = Disk::new();
    let journal = disk.open();
    let seen = journal.position();
    journal.close().await;
    fs::remove_file(disk.path()).unwrap();

    let journal = disk.open();
    assert_lost(enter(&journal, "a", &seen).await);
    assert_lost(enter(&journal, "a", &journal.position()).await);
    assert_lost(journal.enter("b", None, sent()).await.unwrap());
}

#[tokio::test]
async fn another_journals_position_proves_nothing_though_its_sequence_fits() {
    let disk = Disk::new();
    let journal = disk.open();
    let seen = JournalPosition { id: "other".into(), ..journal.position() };
    assert_lost(enter(&journal, "a", &seen).await);
}

#[tokio::test]
async fn no_position_is_issued_twice_when_the_clock_has_stepped_back() {
    let disk = Disk::new();
    disk.open().close().await;
    let future = u64::MAX / 2;
    disk.edit(|file| drop(file.open_table(file::RUNS).unwrap().insert(future, future).unwrap()));
    assert!(disk.open().position().sequence > future);
}

/// A bare comparison of sequences would trust the copy again once it had caught up.
#[tokio::test]
async fn a_restored_journal_never_vouches_for_the_time_it_lost() {
    let disk = Disk::new();
    let journal = disk.open();
    let copy = fs::read(disk.path()).unwrap();
    journal.advance().await.unwrap();
    let seen = journal.position();
    assert_eq!(enter(&journal, "a", &seen).await, Entry::New);
    journal.close().await;
    fs::write(disk.path(), copy).unwrap();

    let journal = disk.open();
    for id in ["b", "c", "d", "e"] {
        assert_eq!(enter(&journal, id, &journal.position()).await, Entry::New);
    }
    journal.close().await;
    let journal = disk.open();
    assert!(journal.position().sequence > seen.sequence);
    assert_lost(enter(&journal, "a", &seen).await);
}

#[tokio::test]
async fn a_forgotten_attempt_is_unknown_and_the_file_stops_growing() {
    let disk = Disk::new();
    let journal = disk.open();
    let seen = journal.position();
    let mut sizes = Vec::new();
    for round in 0..30 {
        let mut entries = tokio::task::JoinSet::new();
        for n in 0..100 {
            let (journal, seen) = (journal.clone(), journal.position());
            entries.spawn(async move { enter(&journal, &format!("{round}-{n}"), &seen).await });
        }
        assert!(entries.join_all().await.iter().all(|entry| *entry == Entry::New));
        sizes.push(fs::metadata(disk.path()).unwrap().len());
    }
    assert!(sizes[29] <= *sizes[..10].iter().max().unwrap(), "{sizes:?}");
    assert_eq!(enter(&journal, "29-99", &seen).await, Entry::Settled(sent()));
    assert_lost(enter(&journal, "0-0", &seen).await);
    assert_lost(enter(&journal, "28-99", &seen).await);
}

#[tokio::test]
async fn absence_is_proof_back_to_the_newest_forgotten_attempt() {
    let disk = Disk::new();
    let journal = disk.open_keeping(2);
    let before = journal.position();
    enter(&journal, "a", &before).await;
    let after = journal.position();
    for id in ["b", "c"] {
        enter(&journal, id, &after).await;
    }
    assert_eq!(enter(&journal, "b", &before).await, Entry::Settled(sent()));
    assert_eq!(enter(&journal, "d", &after).await, Entry::New);
    assert_lost(enter(&journal, "a", &before).await);
}

#[tokio::test]
async fn only_the_newest_runs_are_vouched_for() {
    let disk = Disk::new();
    let mut seen = Vec::new();
    for _ in 0..2 {
        let journal = disk.open_keeping(2);
        seen.push(journal.position());
        journal.close().await;
    }
    let journal = disk.open_keeping(2);
    journal.advance().await.unwrap();
    assert_lost(enter(&journal, "a", &seen[0]).await);
    assert_eq!(enter(&journal, "b", &seen[1]).await, Entry::New);
}

#[tokio::test]
async fn a_newer_format_is_refused_untouched() {
    let disk = Disk::new();
    disk.open().close().await;
    disk.edit(|file| drop(file.open_table(file::META).unwrap().insert("format", 2).unwrap()));

    let before = fs::read(disk.path()).unwrap();
    assert!(matches!(disk.try_open(), Err(JournalError::NewerFormat(2))));
    assert!(fs::read(disk.path()).unwrap() == before);
}

#[tokio::test]
async fn a_journal_in_use_or_damaged_is_refused() {
    let disk = Disk::new();
    let journal = disk.open();
    assert!(matches!(disk.try_open(), Err(JournalError::InUse)));
    journal.close().await;
    fs::write(disk.path(), "not a journal".repeat(1000)).unwrap();
    assert!(matches!(disk.try_open(), Err(JournalError::Damaged(_))));
}

#[test]
fn a_full_disk_and_a_damaged_file_are_told_from_other_faults() {
    let of = |kind: io::ErrorKind| JournalError::from(redb::Error::Io(kind.into()));
    assert!(matches!(of(io::ErrorKind::StorageFull), JournalError::DiskFull));
    assert!(matches!(of(io::ErrorKind::UnexpectedEof), JournalError::Damaged(_)));
    assert!(matches!(of(io::ErrorKind::PermissionDenied), JournalError::Storage(_)));
    assert!(matches!(redb::Error::Corrupted(String::new()).into(), JournalError::Damaged(_)));
}
