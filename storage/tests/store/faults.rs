//! Fails each write to the file in turn, and compares what is left with a run that had no fault.

use std::{path::Path, sync::Arc};

use faulty_disk::{Fault, FaultyDisk};
use relay_rules::{Exchange, State, Target, Time};
use relay_storage::{Embedded, Error, Filter, Record, Stage, Store, WAL_FROM};

use crate::sample::*;

const STEPS: usize = 9;

/// One write of each kind that an exchange causes.
async fn step(store: &dyn Store, number: usize) -> Result<(), Error> {
    let epoch = store.claim(&target("a")).await?.epoch;
    let first = async || Ok::<_, Error>(store.exchange(&key("1")).await?.unwrap());
    match number {
        0 => store.put_binding(binding("a")).await,
        1 => try_freeze(store, frozen("a", "1"), NO_LIMIT).await.map(drop),
        2 => store.commit(progress(&first().await?, epoch)).await,
        // Large enough to make the file grow.
        3 => {
            let (exchange, text) = (Exchange::new(frozen("a", "2")), "x".repeat(1 << 20));
            store.freeze(exchange, text.into(), NO_LIMIT).await.map(drop)
        }
        4 => store.commit(ending(&first().await?, epoch, State::Completed, Time(5))).await,
        5 => store.mark_synced(vec![(1, Stage::Finished)]).await,
        6 => store.prune(Time(5), 9).await.map(drop),
        7 => store.erase_deleted().await.map(drop),
        _ => store.add_caller(caller("other")).await,
    }
}

/// The records, and what each index says of them.
#[derive(PartialEq)]
struct Contents {
    records: Vec<Record>,
    listed: Vec<Exchange>,
    lanes: Vec<Target>,
    unfinished: Vec<Exchange>,
    unsynced: Vec<Exchange>,
}

async fn contents(store: &dyn Store) -> Contents {
    Contents {
        records: export(store).await,
        listed: store.list(Filter::default(), u64::MAX, 9).await.unwrap().exchanges,
        lanes: store.open_lanes().await.unwrap(),
        unfinished: store.unfinished(&target("a"), 0).await.unwrap(),
        unsynced: store.unsynced(0, 9).await.unwrap(),
    }
}

fn open(folder: &Path, disk: &FaultyDisk, wal_from: u64) -> Result<Embedded, Error> {
    Embedded::open_on(&folder.join("store.redb"), Arc::new(disk.clone()), wal_from)
}

#[tokio::test]
async fn whichever_write_fails_nothing_acknowledged_is_lost() {
    fail_each_write(WAL_FROM).await;
}

#[tokio::test]
async fn whichever_write_fails_nothing_is_lost_with_a_write_ahead_log() {
    fail_each_write(0).await;
}

async fn fail_each_write(wal_from: u64) {
    let (folder, disk) = (tempfile::tempdir().unwrap(), FaultyDisk::default());
    let store = open(folder.path(), &disk, wal_from).unwrap();
    let mut stages = vec![contents(&store).await];
    for number in 0..STEPS {
        step(&store, number).await.unwrap();
        stages.push(contents(&store).await);
    }
    drop(store);

    let (mut kept, mut undone) = (0, 0);
    for write in 0..disk.writes() {
        for fault in Fault::for_write(write) {
            match suffer(write, *fault, &stages, wal_from).await {
                Some(true) => kept += 1,
                Some(false) => undone += 1,
                None => {}
            }
        }
    }
    println!(
        "{} writes; of the steps that failed, {kept} held and {undone} did not",
        disk.writes()
    );
    assert!(kept > 0 && undone > 0, "the faults must reach both sides of a commit");
}

/// Returns whether the step that failed, if one did, took effect all the same.
async fn suffer(write: u64, fault: Fault, stages: &[Contents], wal_from: u64) -> Option<bool> {
    let case = format!("{fault:?} at write {write}");
    let (folder, disk) = (tempfile::tempdir().unwrap(), FaultyDisk::default());
    let reopen =
        || open(folder.path(), &disk, wal_from).unwrap_or_else(|error| panic!("{case}: {error}"));
    disk.fail_after(write, fault);

    let mut store = open(folder.path(), &disk, wal_from).ok();
    let id = store.as_ref().map(|store| store.id().to_owned());
    let (mut acknowledged, mut failure) = (0, None);
    while let (Some(store), None, true) = (&store, &failure, acknowledged < STEPS) {
        failure = step(store, acknowledged).await.err();
        acknowledged += usize::from(failure.is_none());
    }
    if let (Some(error), Fault::Full) = (&failure, fault) {
        assert!(matches!(error, Error::DiskFull), "{case}: {error}");
    }
    // Only a power cut ends the process. After any other fault the same store must go on.
    store = store.filter(|_| failure.is_some() && !fault.cuts_power());
    disk.repair();
    let store = store.unwrap_or_else(reopen);
    let found = contents(&store).await;
    let held = failure.is_some() && found == stages[acknowledged + 1];
    assert!(held || found == stages[acknowledged], "{case}: lost after step {acknowledged}");

    // A caller may act on whatever a read has shown, so that must be durable too.
    disk.cut_power().unwrap();
    drop(store);
    disk.repair();
    let store = reopen();
    assert!(contents(&store).await == found, "{case}: a read showed what was not durable");
    assert!(id.is_none_or(|id| id == store.id()), "{case}: the store's id changed");
    if failure.is_some() {
        let next = acknowledged + usize::from(held);
        if next < STEPS {
            step(&store, next).await.unwrap();
            assert!(contents(&store).await == stages[next + 1], "{case}: it did not go on");
        }
    }
    failure.map(|_| held)
}
