//! Reading a session now, or once it has changed.

use std::time::{Duration, Instant};

use relay_opencode::Error;
use relay_proto::carrier::{Activity, Observation, ObserveRequest, observe_request::Window};
use tokio::time::timeout;

use super::{Target, read::Reading, showing, subscriptions::Subscription};
use crate::opencode::{
    interfaces,
    observe::{self, SAFETY_READ},
};

impl Target<'_> {
    pub async fn observe(&self, request: &ObserveRequest) -> Result<Observation, Error> {
        let (window, wait) = (&observe::window(request), observe::wait(request));
        let is_following = request.hold && matches!(window, Window::After(_));
        if is_following || wait.is_some() {
            return self.watch(request, window, wait.unwrap_or_default()).await;
        }
        let Reading { session, observation, .. } = self.read_and_tend(request, window).await?;
        let open = if request.hold { Vec::new() } else { interfaces::all().await };
        let standalone = showing(&open, &session).into_iter().find(|it| it.is_standalone());
        Ok(observe::with_interface(observe::with_cursor(observation), standalone))
    }

    async fn watch(
        &self,
        request: &ObserveRequest,
        window: &Window,
        wait: Duration,
    ) -> Result<Observation, Error> {
        let (began, subscriptions) = (Instant::now(), &self.sender.subscriptions);
        let kept = if request.hold { subscriptions.take(self.id) } else { None };
        let Subscription { mut events, cursor } = match kept {
            Some(kept) => kept,
            None => Subscription { events: self.api.events(self.id).await?, cursor: None },
        };
        if cursor.as_ref() == Some(&request.cursor) {
            timeout(wait.min(SAFETY_READ), events.changed()).await.ok();
        }
        let (left, read) =
            (wait.saturating_sub(began.elapsed()), || self.read_and_tend(request, window));
        let seen = observe::until_changed(&request.cursor, left, &mut events, read).await?;
        // A held target is released in the end, and its stream with it.
        if request.hold && seen.activity() == Activity::Generating {
            subscriptions.keep(self.id, Subscription { events, cursor: Some(seen.cursor.clone()) });
        }
        Ok(seen)
    }

    async fn read_and_tend(
        &self,
        request: &ObserveRequest,
        window: &Window,
    ) -> Result<Reading, Error> {
        let read = || observe::settled(|| self.read(window));
        let reading = read().await?;
        let has_changed = request.hold && self.tend(&reading, window).await?;
        if has_changed { read().await } else { Ok(reading) }
    }
}
