//! Bindings, callers and schedules.

use relay_rules::{Binding, Mode, Reason, State};

use super::Backend;
use crate::sample::*;

pub async fn bindings_are_listed_by_name_in_pages(backend: impl Backend) {
    let store = backend.open().await;
    bind(&*store, &["b", "a.1", "B", "a-2", "a"]).await;
    assert_eq!(store.bindings("", 3).await.unwrap(), ["B", "a", "a-2"].map(binding));
    assert_eq!(store.bindings("a-2", 3).await.unwrap(), ["a.1", "b"].map(binding));
    assert_eq!(store.binding("B").await.unwrap(), Some(binding("B")));
    for unknown in ["A", "", "%", "a\0"] {
        assert_eq!(store.binding(unknown).await.unwrap(), None);
    }
}

pub async fn a_name_keeps_its_target(backend: impl Backend) {
    let store = backend.open().await;
    bind(&*store, &["a", "a"]).await;
    let moved = Binding { target: target("b"), ..binding("a") };
    assert_eq!(refusal(store.put_binding(moved.clone()).await), Reason::BindingConflict);
    assert_eq!(store.binding("a").await.unwrap(), Some(binding("a")));

    store.delete_binding("a").await.unwrap();
    assert_eq!(refusal(store.delete_binding("a").await), Reason::BindingNotFound);
    store.put_binding(moved).await.unwrap();
}

pub async fn a_binding_in_use_cannot_change(backend: impl Backend) {
    let store = backend.open().await;
    bind(&*store, &["a"]).await;
    let exchange = freeze(&*store, "a", "1").await;
    let [mut read_only, mut other_mode, mut seen_again] = ["a"; 3].map(binding);
    read_only.grants.send = None;
    other_mode.readiness.mode = Mode::Chat;
    seen_again.readiness.observed = "still idle".into();
    assert_eq!(refusal(store.put_binding(read_only.clone()).await), Reason::BindingInUse);
    assert_eq!(refusal(store.put_binding(other_mode).await), Reason::BindingInUse);
    assert_eq!(refusal(store.delete_binding("a").await), Reason::BindingInUse);
    store.put_binding(seen_again).await.unwrap();

    finish(&*store, &exchange, State::Completed, 5).await;
    store.put_binding(read_only).await.unwrap();
    store.delete_binding("a").await.unwrap();
    assert!(store.exchange(&key("1")).await.unwrap().is_some());
}

pub async fn a_caller_is_added_once(backend: impl Backend) {
    let store = backend.open().await;
    for name in ["b", "a", "C"] {
        store.add_caller(caller(name)).await.unwrap();
    }
    assert_eq!(refusal(store.add_caller(caller("a")).await), Reason::TokenExists);
    store.remove_caller("b").await.unwrap();
    assert_eq!(refusal(store.remove_caller("b").await), Reason::TokenNotFound);
    assert_eq!(store.callers().await.unwrap(), ["C", "a"].map(caller));
}

pub async fn a_schedule_goes_with_its_binding(backend: impl Backend) {
    let store = backend.open().await;
    bind(&*store, &["a", "b"]).await;
    let mut corrected = schedule("a");
    corrected.correct("key", request("correction")).unwrap();
    corrected.revision += 1;
    for schedule in [schedule("a"), schedule("b"), corrected.clone()] {
        put_schedule(&*store, schedule).await;
    }
    assert_eq!(store.schedule("a").await.unwrap(), Some(corrected));

    store.delete_binding("a").await.unwrap();
    assert_eq!(store.schedule("a").await.unwrap(), None);
    assert_eq!(store.schedules().await.unwrap(), [schedule("b")]);
}
