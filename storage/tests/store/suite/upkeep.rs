//! Pruning, the record of unsynced files, and backups.

use std::fs;

use relay_rules::{Reason, State, Time};
use relay_storage::{Error, FORMAT, Filter, Part, Record, Stage, Store, backup};
use tempfile::NamedTempFile;

use super::Backend;
use crate::sample::*;

pub async fn pruning_drops_content_and_keeps_the_id(backend: impl Backend) {
    let store = backend.open().await;
    bind(&*store, &["a"]).await;
    for (id, at) in [("late", 30), ("second", 20), ("first", 10)] {
        finish(&*store, &freeze(&*store, "a", id).await, State::Completed, at).await;
    }
    let kept = freeze(&*store, "a", "unfinished").await;

    let pruned = store.prune(Time(20), 1).await.unwrap();
    assert_eq!(ids(&pruned), ["first"]);
    assert_eq!(ids(&store.prune(Time(20), 9).await.unwrap()), ["second"]);
    assert_eq!(ids(&store.prune(Time(1 << 60), 9).await.unwrap()), ["late"]);

    let first = store.exchange(&key("first")).await.unwrap().unwrap();
    assert!(first == pruned[0] && first.pruned && first.frozen.annotations.is_empty());
    assert!(first.frozen.attachments.iter().all(|file| file.name.is_empty()));
    for part in Part::all(&first) {
        assert_eq!(store.content(first.sequence, part).await.unwrap(), None);
    }
    store.erase_deleted().await.unwrap();
    for (part, content) in Part::attachments(&kept).zip(attachments("unfinished")) {
        assert_eq!(store.content(kept.sequence, part).await.unwrap(), Some(content));
    }
    let filter = Filter { annotations: frozen("a", "first").annotations, ..Filter::default() };
    assert_eq!(store.list(filter, u64::MAX, 9).await.unwrap().exchanges, []);
    let again = try_freeze(&*store, frozen("a", "first"), NO_LIMIT).await;
    assert_eq!(refusal(again), Reason::IdConflict);
}

pub async fn files_stay_unsynced_until_marked_at_their_stage(backend: impl Backend) {
    let store = backend.open().await;
    bind(&*store, &["a"]).await;
    let (first, second) = (freeze(&*store, "a", "1").await, freeze(&*store, "a", "2").await);
    assert_eq!(ids(&store.unsynced(0, 1).await.unwrap()), ["1"]);
    assert_eq!(ids(&store.unsynced(first.sequence, 9).await.unwrap()), ["2"]);

    finish(&*store, &first, State::Completed, 5).await;
    let frozen = [first.sequence, second.sequence].map(|sequence| (sequence, Stage::Frozen));
    store.mark_synced(frozen.into()).await.unwrap();
    assert_eq!(ids(&store.unsynced(0, 9).await.unwrap()), ["1"]);
    store.mark_synced(vec![(first.sequence, Stage::Finished)]).await.unwrap();
    assert_eq!(store.unsynced(0, 9).await.unwrap(), []);
    store.prune(Time(5), 9).await.unwrap();
    assert_eq!(ids(&store.unsynced(0, 9).await.unwrap()), ["1"]);
}

/// Puts in a record of every kind, and returns a backup.
async fn fill(store: &dyn Store) -> Vec<u8> {
    bind(store, &["a"]).await;
    store.add_caller(caller("other")).await.unwrap();
    put_schedule(store, schedule("a")).await;
    finish(store, &freeze(store, "a", "pruned").await, State::Failed, 1).await;
    finish(store, &freeze(store, "a", "done").await, State::Completed, 5).await;
    store.prune(Time(1), 9).await.unwrap();
    freeze(store, "a", "open").await;

    let mut encoder = backup::Encoder::default();
    let mut bytes = encoder.header(store.id()).unwrap();
    for record in export(store).await {
        bytes.extend(encoder.record(&record).unwrap());
    }
    bytes.extend(encoder.trailer().unwrap());
    bytes
}

pub async fn erasing_changes_no_record_and_loses_no_write(backend: impl Backend) {
    let store = backend.open().await;
    fill(&*store).await;
    store.mark_synced(vec![(2, Stage::Finished)]).await.unwrap();
    let contents = async |store: &dyn Store| {
        let listed = store.list(Filter::default(), u64::MAX, 99).await.unwrap().exchanges;
        (export(store).await, listed, store.unsynced(0, 99).await.unwrap())
    };
    let before = contents(&*store).await;
    store.erase_deleted().await.unwrap();
    assert!(contents(&*store).await == before);

    let (writing, mut written) = (std::cell::Cell::new(true), Vec::new());
    let write = async {
        for id in (0..20).map(|number| format!("meanwhile {number}")) {
            finish(&*store, &freeze(&*store, "a", &id).await, State::Completed, 9).await;
            written.push(id);
        }
        writing.set(false);
    };
    let erase = async {
        while writing.get() {
            store.erase_deleted().await.unwrap();
        }
    };
    tokio::join!(write, erase);
    drop(store);
    let store = backend.open().await;
    assert_eq!(ids(&store.unfinished(&target("a"), 0).await.unwrap()), ["open"]);
    assert_eq!(refusal(try_freeze(&*store, frozen("a", "new"), 1).await), Reason::CallerLimit);
    assert_eq!(ids(&store.prune(Time(9), 99).await.unwrap())[1..], written);
}

pub async fn a_backup_restores_everything_and_sends_nothing<B: Backend>(backend: B) {
    let (store, file) = (backend.open().await, NamedTempFile::new().unwrap());
    fs::write(&file, fill(&*store).await).unwrap();
    let elsewhere = B::new().await;
    let restored = elsewhere.restore(file.path()).await.unwrap();
    let (tokens, send_grants) = (["other".into()].into(), [("a".into(), target("a"))].into());
    assert_eq!(restored, backup::Restored { exchanges: 3, unfinished: 1, tokens, send_grants });
    assert!(matches!(elsewhere.restore(file.path()).await, Err(Error::Exists)));

    let mut expected = export(&*store).await;
    for record in &mut expected {
        match record {
            Record::Exchange(exchange, _) if exchange.ending.is_none() => exchange.restore(),
            Record::Schedule(schedule) => schedule.abort(Reason::Restored),
            _ => {}
        }
    }
    let copy = elsewhere.open().await;
    assert_eq!((copy.id(), export(&*copy).await), (store.id(), expected));
    assert_eq!((store.restored(), copy.restored()), (None, Some(RESTORED)));
    assert_eq!(ids(&copy.unsynced(0, 9).await.unwrap()), ["pruned", "done", "open"]);
    assert_eq!(refusal(try_freeze(&*copy, frozen("a", "new"), 1).await), Reason::CallerLimit);
    freeze(&*copy, "a", "new").await;
    assert_eq!(ids(&copy.unfinished(&target("a"), 0).await.unwrap()), ["open", "new"]);
    assert_eq!(ids(&copy.prune(Time(5), 9).await.unwrap()), ["done"]);
}

pub async fn a_damaged_backup_restores_nothing<B: Backend>(backend: B) {
    let whole = String::from_utf8(fill(&*backend.open().await).await).unwrap();
    let (elsewhere, file) = (B::new().await, NamedTempFile::new().unwrap());
    let last_line = whole.trim_end().rfind('\n').unwrap() + 1;
    let (changed, longer) = (whole.replace("reply done", "reply gone"), whole.clone() + "\n");
    for damaged in ["", &whole[..last_line], &whole[..last_line - 9], &changed, &longer] {
        fs::write(&file, damaged).unwrap();
        let refused = elsewhere.restore(file.path()).await;
        assert!(matches!(refused, Err(Error::BadBackup(_))), "{refused:?}");
    }
    fs::write(&file, whole.replacen(&format!(":{FORMAT},"), ":99,", 1)).unwrap();
    assert!(matches!(elsewhere.restore(file.path()).await, Err(Error::NewerFormat(99))));

    fs::write(&file, whole).unwrap();
    elsewhere.restore(file.path()).await.unwrap();
}
