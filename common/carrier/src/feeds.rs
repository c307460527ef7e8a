//! Has the host follow each attempt, and streams what it writes to whoever watches.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, Weak},
};

use futures_util::{Stream, stream};
use relay_proto::{
    carrier::FollowRequest,
    live::{LiveText, Told},
    v1::LiveUpdate,
};
use relay_service::lock;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::{Host, Live};

/// By attempt id. A feed lasts while the attempt's hold does, or anyone watches it.
pub(crate) struct Feeds {
    host: Arc<dyn Host>,
    open: Mutex<HashMap<String, Weak<Feed>>>,
}

#[derive(Default)]
pub(crate) struct Feed {
    live: Arc<Live>,
    /// The host's `follow`.
    task: Mutex<Option<AbortOnDropHandle<()>>>,
}

struct Watcher {
    feed: Arc<Feed>,
    text: watch::Receiver<LiveText>,
    told: Told,
}

impl Feeds {
    pub(crate) fn new(host: Arc<dyn Host>) -> Self {
        Self { host, open: Mutex::default() }
    }

    /// The attempt's feed, with the host following it unless it has done so to the end.
    pub(crate) fn open(&self, request: FollowRequest) -> Arc<Feed> {
        let mut open = lock(&self.open);
        let feed = open.get(&request.attempt_id).and_then(Weak::upgrade).unwrap_or_default();
        if open.len() == open.capacity() {
            open.retain(|_, feed| feed.strong_count() > 0);
        }
        open.insert(request.attempt_id.clone(), Arc::downgrade(&feed));
        let (host, live) = (self.host.clone(), feed.live.clone());
        let mut task = lock(&feed.task);
        let is_idle = task.as_ref().is_none_or(AbortOnDropHandle::is_finished);
        if is_idle && live.text.borrow().parts().is_empty() {
            let following = tokio::spawn(async move { host.follow(request, live).await });
            *task = Some(AbortOnDropHandle::new(following));
        }
        drop(task);
        feed
    }
}

impl Feed {
    /// The text so far, and then each change. Changes that come faster than they are taken are joined.
    pub(crate) fn updates(self: Arc<Self>) -> impl Stream<Item = LiveUpdate> {
        self.live.watchers.send_modify(|count| *count += 1);
        let watcher =
            Watcher { text: self.live.text.subscribe(), feed: self, told: Told::default() };
        stream::unfold(watcher, async |mut watcher| {
            loop {
                let update = watcher.text.borrow_and_update().update_for(&mut watcher.told);
                match update {
                    Some(update) => return Some((update, watcher)),
                    None => watcher.text.changed().await.ok()?,
                }
            }
        })
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.feed.live.watchers.send_modify(|count| *count -= 1);
    }
}
