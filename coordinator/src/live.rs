//! Live text, from a carrier to the watchers of an exchange.
//!
//! It goes around the lane and the store, so any coordinator can serve it and no watcher can hold an
//! exchange up. However many watch one attempt here, its carrier is asked once.

use std::{
    collections::HashMap,
    future::pending,
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

use relay_proto::{
    carrier::FollowRequest,
    live::{LiveText, Told},
    v1::LiveUpdate,
};
use relay_rules::{Exchange, State};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;
use tonic::{Code, Status};

use crate::{Core, carriers::Carrier, lock};

const RETRY: Duration = Duration::from_secs(1);

/// By attempt id. A view lasts as long as its watchers.
#[derive(Default)]
pub struct Views(Mutex<HashMap<String, Weak<View>>>);

struct View {
    attempt_id: String,
    text: watch::Receiver<LiveText>,
    _copying: AbortOnDropHandle<()>,
}

pub struct Watcher {
    view: Arc<View>,
    text: watch::Receiver<LiveText>,
    told: Told,
}

impl Core {
    /// The watcher for an exchange as it stands, which is `current` if that still fits. There is none
    /// until the request has been seen, since the text could be that of someone else's turn.
    pub(crate) fn watch_live(
        &self,
        exchange: &Exchange,
        current: Option<Watcher>,
    ) -> Option<Watcher> {
        let attempt = exchange.current().filter(|_| exchange.state() == State::Awaiting)?;
        if let Some(current) = current.filter(|it| it.view.attempt_id == attempt.id) {
            return Some(current);
        }
        let seen = attempt.seen.as_ref()?;
        let carrier = self.carriers.get(&seen.carrier)?.clone();
        let mut views = lock(&self.views.0);
        let view = views.get(&attempt.id).and_then(Weak::upgrade).unwrap_or_else(|| {
            let request = FollowRequest {
                target: exchange.target().to_string(),
                attempt_id: attempt.id.clone(),
                message_id: seen.message_id.clone(),
                options: exchange.frozen.binding.options.merged(),
            };
            let (copy, text) = watch::channel(LiveText::default());
            let _copying =
                AbortOnDropHandle::new(tokio::spawn(keep_copying(carrier, request, copy)));
            let view = Arc::new(View { attempt_id: attempt.id.clone(), text, _copying });
            views.retain(|_, view| view.strong_count() > 0);
            views.insert(attempt.id.clone(), Arc::downgrade(&view));
            view
        });
        Some(Watcher { text: view.text.clone(), view, told: Told::default() })
    }
}

impl Watcher {
    /// Waits until there is something that this watcher lacks. Dropping it loses nothing.
    pub async fn next(&mut self) -> LiveUpdate {
        loop {
            if self.text.changed().await.is_err() {
                return pending().await;
            }
            if let Some(update) = self.text.borrow_and_update().update_for(&mut self.told) {
                return update;
            }
        }
    }
}

async fn keep_copying(
    carrier: Arc<Carrier>,
    request: FollowRequest,
    copy: watch::Sender<LiveText>,
) {
    loop {
        let follow = async {
            let mut updates = carrier.follow(request.clone()).await?;
            while let Some(update) = updates.message().await? {
                copy.send_modify(|text| text.apply(&update.live.unwrap_or_default()));
            }
            Ok::<_, Status>(())
        };
        if follow.await.is_err_and(|status| status.code() == Code::Unimplemented) {
            return;
        }
        tokio::time::sleep(RETRY).await;
    }
}
