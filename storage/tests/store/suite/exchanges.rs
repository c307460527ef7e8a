//! Freezing.

use relay_rules::{
    Binding, Frozen, Key, Kind, Reason, State, SteerReason,
    limits::{LANE_EXCHANGES, LANE_STEERS},
};
use relay_storage::Part;
use tokio::task::JoinSet;

use super::Backend;
use crate::sample::*;

fn of_caller(caller: &str, binding: &str, id: &str) -> Frozen {
    Frozen { key: Key { caller: caller.into(), id: id.into() }, ..frozen(binding, id) }
}

pub async fn a_frozen_exchange_outlasts_a_restart_byte_for_byte(backend: impl Backend) {
    let store = backend.open().await;
    bind(&*store, &["a"]).await;
    let (id, first) = (store.id().to_owned(), freeze(&*store, "a", "1").await);
    assert_eq!(*first.frozen, frozen("a", "1"));
    drop(store);

    let store = backend.open().await;
    assert_eq!(store.id(), id);
    assert_eq!(store.exchange(&key("1")).await.unwrap().as_ref(), Some(&first));
    assert_eq!(store.exchange(&key("1\0")).await.unwrap(), None);
    assert_eq!(store.text(first.sequence, Part::Request).await.unwrap(), Some(request("1")));
    assert_eq!(store.text(first.sequence, Part::Reply).await.unwrap(), None);
    assert!(freeze(&*store, "a", "2").await.sequence > first.sequence);
}

pub async fn an_id_is_taken_once_for_each_caller(backend: impl Backend) {
    let store = backend.open().await;
    bind(&*store, &["a", "b"]).await;
    let first = freeze(&*store, "a", "1").await;
    assert_eq!(refusal(try_freeze(&*store, frozen("b", "1"), NO_LIMIT).await), Reason::IdConflict);
    let first = finish(&*store, &first, State::Failed, 5).await;
    assert_eq!(refusal(try_freeze(&*store, frozen("a", "1"), NO_LIMIT).await), Reason::IdConflict);
    try_freeze(&*store, of_caller("other", "a", "1"), NO_LIMIT).await.unwrap();
    assert_eq!(store.exchange(&key("1")).await.unwrap(), Some(first));
}

pub async fn of_racing_starts_with_one_id_one_wins(backend: impl Backend) {
    let store = backend.open().await;
    bind(&*store, &["a", "b"]).await;
    let mut racers = JoinSet::new();
    for n in 0..60 {
        let (store, frozen) = (store.clone(), frozen(["a", "b"][n % 2], &(n % 3).to_string()));
        racers.spawn(async move { try_freeze(&*store, frozen, NO_LIMIT).await });
    }
    let (won, lost): (Vec<_>, _) = racers.join_all().await.into_iter().partition(Result::is_ok);
    assert_eq!(won.len(), 3);
    assert!(lost.into_iter().all(|result| refusal(result) == Reason::IdConflict));
    for winner in won.into_iter().flatten() {
        assert_eq!(store.exchange(winner.key()).await.unwrap(), Some(winner));
    }
}

pub async fn a_changed_binding_takes_no_exchange(backend: impl Backend) {
    let store = backend.open().await;
    let mut read_only = binding("narrowed");
    read_only.grants.send = None;
    store.put_binding(read_only).await.unwrap();
    store.put_binding(Binding { target: target("elsewhere"), ..binding("moved") }).await.unwrap();
    for name in ["narrowed", "moved", "gone"] {
        let refused = try_freeze(&*store, frozen(name, "1"), NO_LIMIT).await;
        assert_eq!(refusal(refused), Reason::BindingNotFound, "{name}");
    }
    assert_eq!(store.exchange(&key("1")).await.unwrap(), None);
}

pub async fn a_caller_stays_within_its_limit(backend: impl Backend) {
    let store = backend.open().await;
    bind(&*store, &["a", "b"]).await;
    let mut racers = JoinSet::new();
    for n in 0..20 {
        let (store, frozen) = (store.clone(), frozen(["a", "b"][n % 2], &n.to_string()));
        racers.spawn(async move { try_freeze(&*store, frozen, 3).await });
    }
    let (won, lost): (Vec<_>, _) = racers.join_all().await.into_iter().partition(Result::is_ok);
    assert_eq!(won.len(), 3);
    assert!(lost.into_iter().all(|result| refusal(result) == Reason::CallerLimit));
    try_freeze(&*store, of_caller("other", "a", "1"), 3).await.unwrap();

    finish(&*store, won[0].as_ref().unwrap(), State::Cancelled, 5).await;
    try_freeze(&*store, frozen("a", "next"), 3).await.unwrap();
    assert_eq!(refusal(try_freeze(&*store, frozen("a", "over"), 3).await), Reason::CallerLimit);
}

pub async fn a_lane_stays_within_its_limit(backend: impl Backend) {
    let store = backend.open().await;
    bind(&*store, &["a", "b"]).await;
    let first = freeze(&*store, "a", "first").await;
    let mut racers = JoinSet::new();
    for n in 0..LANE_EXCHANGES + 4 {
        let (store, frozen) = (store.clone(), frozen("a", &n.to_string()));
        racers.spawn(async move { try_freeze(&*store, frozen, NO_LIMIT).await });
    }
    let lost = racers.join_all().await.into_iter().filter(Result::is_err);
    assert_eq!(lost.map(refusal).collect::<Vec<_>>(), [Reason::LaneFull; 5]);
    freeze(&*store, "b", "elsewhere").await;
    finish(&*store, &first, State::Completed, 5).await;
    freeze(&*store, "a", "next").await;

    let steer = |id: u64| Frozen {
        kind: Kind::Steer(SteerReason::Corrective),
        ..frozen("a", &format!("s{id}"))
    };
    for id in 0..LANE_STEERS {
        try_freeze(&*store, steer(id), NO_LIMIT).await.unwrap();
    }
    assert_eq!(refusal(try_freeze(&*store, steer(LANE_STEERS), NO_LIMIT).await), Reason::LaneFull);
}
