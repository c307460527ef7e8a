//! A lane's exchanges, and who may write them.

use relay_rules::{Binding, Frozen, Memory, State, Time};
use relay_storage::{Claim, Commit, Error, Part};
use tokio::task::JoinSet;

use super::Backend;
use crate::sample::*;

fn memory() -> Memory {
    Memory { reply_millis: vec![7], ..Memory::default() }
}

pub async fn a_lane_holds_its_targets_unfinished_exchanges_in_order(backend: impl Backend) {
    let store = backend.open().await;
    bind(&*store, &["a", "ab", "done"]).await;
    let alias = Binding { name: "alias".into(), ..binding("a") };
    store.put_binding(alias.clone()).await.unwrap();
    let first = freeze(&*store, "a", "z").await;
    freeze(&*store, "ab", "other").await;
    try_freeze(&*store, Frozen { binding: alias, ..frozen("a", "y") }, NO_LIMIT).await.unwrap();
    freeze(&*store, "a", "x").await;
    finish(&*store, &freeze(&*store, "done", "w").await, State::Completed, 5).await;

    assert_eq!(store.look_ahead("a", first.key()).await.unwrap(), (Some(binding("a")), true));
    assert_eq!(store.look_ahead("none", &frozen("a", "new").key).await.unwrap(), (None, false));

    let lane = target("a");
    assert_eq!(ids(&store.unfinished(&lane, 0).await.unwrap()), ["z", "y", "x"]);
    assert_eq!(ids(&store.unfinished(&lane, first.sequence).await.unwrap()), ["y", "x"]);
    finish(&*store, &first, State::Completed, 5).await;
    assert_eq!(ids(&store.unfinished(&lane, 0).await.unwrap()), ["y", "x"]);
    drop(store);

    let mut open = backend.open().await.open_lanes().await.unwrap();
    open.sort();
    assert_eq!(open, ["a", "ab"].map(target));
}

/// A lane asks only for what is above the last sequence that it saw, so within one lane an
/// exchange must never become visible after one with a higher sequence.
pub async fn a_reader_that_follows_a_lane_misses_nothing(backend: impl Backend) {
    let store = backend.open().await;
    bind(&*store, &["a"]).await;
    let mut writers = JoinSet::new();
    for n in 0..100 {
        let store = store.clone();
        writers.spawn(async move { freeze(&*store, "a", &n.to_string()).await });
    }
    let (mut seen, mut last) = (0, 0);
    while let Some(written) = writers.join_next().await {
        let new = store.unfinished(&target("a"), last).await.unwrap();
        (seen, last) = (seen + new.len(), new.last().map_or(last, |it| it.sequence));
        assert!(last >= written.unwrap().sequence);
    }
    assert_eq!(seen, 100);
}

pub async fn a_step_is_stored_whole(backend: impl Backend) {
    let store = backend.open().await;
    bind(&*store, &["a"]).await;
    let (first, second) = (freeze(&*store, "a", "1").await, freeze(&*store, "a", "2").await);
    let Claim { epoch, memory: remembered, exchanges, .. } =
        store.claim(&target("a")).await.unwrap();
    assert_eq!((remembered, ids(&exchanges)), (Memory::default(), vec!["1", "2"]));
    let mut commit = ending(&first, epoch, State::Completed, Time(5));
    commit.exchanges.extend(progress(&second, epoch).exchanges);
    let (exchanges, texts) = (commit.exchanges.clone(), commit.texts.clone());
    store.commit(Commit { memory: Some(memory()), ..commit }).await.unwrap();
    store.commit(Commit { exchanges: Vec::new(), ..progress(&second, epoch) }).await.unwrap();
    drop(store);

    let store = backend.open().await;
    assert_eq!(store.claim(&target("a")).await.unwrap().memory, memory());
    for exchange in exchanges {
        assert_eq!(store.exchange(exchange.key()).await.unwrap(), Some(exchange));
    }
    for (sequence, part, text) in texts {
        assert_eq!(store.text(sequence, part).await.unwrap(), Some(text.to_string()));
    }
}

pub async fn a_long_reply_is_kept_whole_until_it_is_pruned(backend: impl Backend) {
    let store = backend.open().await;
    bind(&*store, &["a"]).await;
    let epoch = store.claim(&target("a")).await.unwrap().epoch;
    let mut all = Vec::new();
    for (id, at) in [("1", 5), ("2", 6)] {
        let mut commit = ending(&freeze(&*store, "a", id).await, epoch, State::Completed, Time(at));
        for (_, part, text) in &mut commit.texts {
            // Characters of three bytes fall across the ends of a store's pieces.
            *text =
                String::from_iter((0..20_000).map(|n| format!("{id}{part:?}{n}日本語の長い返事")))
                    .into();
        }
        all.extend(commit.texts.clone());
        store.commit(commit).await.unwrap();
    }
    let pruned = store.prune(Time(5), 9).await.unwrap();
    store.erase_deleted().await.unwrap();
    for (sequence, part, text) in all {
        let expected = Some(text.to_string()).filter(|_| sequence != pruned[0].sequence);
        assert!(store.text(sequence, part).await.unwrap() == expected, "{sequence} {part:?}");
    }
}

pub async fn an_earlier_owner_changes_nothing(backend: impl Backend) {
    let store = backend.open().await;
    bind(&*store, &["a"]).await;
    let exchange = freeze(&*store, "a", "1").await;
    let earlier = claim(&*store, &target("a")).await;
    drop(store);

    let store = backend.open().await;
    let current = claim(&*store, &target("a")).await;
    assert!(current > earlier);
    let before = export(&*store).await;
    let late = ending(&exchange, earlier, State::Completed, Time(5));
    let refused = store.commit(Commit { memory: Some(memory()), ..late }).await;
    assert!(matches!(refused, Err(Error::Superseded)), "{refused:?}");
    assert_eq!(export(&*store).await, before);
    store.commit(progress(&exchange, current)).await.unwrap();
}

pub async fn a_finished_exchange_is_never_written_again(backend: impl Backend) {
    let store = backend.open().await;
    bind(&*store, &["a"]).await;
    let (first, second) = (freeze(&*store, "a", "1").await, freeze(&*store, "a", "2").await);
    finish(&*store, &first, State::Completed, 5).await;

    let epoch = claim(&*store, &target("a")).await;
    let before = export(&*store).await;
    let mut again = ending(&first, epoch, State::Failed, Time(6));
    again.exchanges.splice(..0, progress(&second, epoch).exchanges);
    again.texts.push((first.sequence, Part::Receipt, "a second receipt".to_owned().into()));
    for commit in [again, progress(&first, epoch)] {
        let refused = store.commit(commit).await;
        assert!(matches!(refused, Err(Error::Superseded)), "{refused:?}");
    }
    assert_eq!(export(&*store).await, before);
}
