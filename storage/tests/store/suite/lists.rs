//! Listing, against a plain scan.

use relay_rules::{Exchange, State};
use relay_storage::{Filter, Store};

use super::Backend;
use crate::sample::*;

async fn all_pages(store: &dyn Store, filter: &Filter, limit: usize) -> Vec<Exchange> {
    let (mut found, mut next) = (Vec::new(), Some(u64::MAX));
    while let Some(before) = next {
        let page = store.list(filter.clone(), before, limit).await.unwrap();
        assert!(page.exchanges.len() <= limit && page.next.is_none_or(|next| next < before));
        found.extend(page.exchanges);
        next = page.next;
    }
    found
}

pub async fn every_filter_pages_through_exactly_what_it_admits(backend: impl Backend) {
    use State::*;
    let store = backend.open().await;
    bind(&*store, &["a", "b"]).await;
    let mut newest_first = Vec::new();
    for n in 0..24 {
        let mut frozen = frozen(["a", "b"][n % 2], &n.to_string());
        frozen.key.caller = ["local", "other"][n / 2 % 2].into();
        frozen.annotations.insert("third".into(), (n % 3).to_string());
        let mut exchange = try_freeze(&*store, frozen, NO_LIMIT).await.unwrap();
        if let Some(state) = [Completed, Failed, Cancelled].get(n % 5) {
            exchange = finish(&*store, &exchange, *state, 5).await;
        }
        newest_first.insert(0, exchange);
    }

    let states: [&[State]; 5] = [&[], &[Queued], &[Awaiting], &[Completed], &[Failed, Queued]];
    let annotations: [&[_]; 4] =
        [&[], &[("third", "1")], &[("third", "1"), ("note", "4\0%_")], &[("third", "%")]];
    for (caller, binding) in
        [None, Some("other")].iter().flat_map(|it| [(it, None), (it, Some("a"))])
    {
        for (states, pairs) in states.iter().flat_map(|it| annotations.map(|pairs| (it, pairs))) {
            let admitted = |it: &&Exchange| {
                let has = |(key, value): &(&str, &str)| it.frozen.annotations[*key] == *value;
                caller.is_none_or(|name| it.key().caller == name)
                    && binding.is_none_or(|name| it.frozen.binding.name == name)
                    && (states.is_empty() || states.contains(&it.state()))
                    && pairs.iter().all(has)
            };
            let expected: Vec<_> = newest_first.iter().filter(admitted).cloned().collect();
            let filter = Filter {
                caller: caller.map(String::from),
                binding: binding.map(String::from),
                states: states.to_vec(),
                annotations: pairs.iter().map(|it| (it.0.into(), it.1.into())).collect(),
            };
            for limit in [2, 50] {
                assert_eq!(all_pages(&*store, &filter, limit).await, expected, "{filter:?}");
            }
        }
    }
}

pub async fn ids_are_found_by_their_beginning_within_one_caller(backend: impl Backend) {
    let store = backend.open().await;
    bind(&*store, &["a"]).await;
    for (caller, id) in
        [("ci", "b2"), ("ci", "a"), ("ci", "b"), ("ci", "b_"), ("ci2", "b3"), ("ci", "B")]
    {
        let mut frozen = frozen("a", id);
        frozen.key.caller = caller.into();
        try_freeze(&*store, frozen, NO_LIMIT).await.unwrap();
    }
    for (id, limit, expected) in [
        ("b", 9, &["b", "b2", "b_"][..]),
        ("b", 2, &["b", "b2"]),
        ("b_", 9, &["b_"]),
        ("%\0", 9, &[]),
    ] {
        let prefix = relay_rules::Key { caller: "ci".into(), id: id.into() };
        assert_eq!(store.ids(&prefix, limit).await.unwrap(), expected, "{id}");
    }
}
