//! Our prompts that are stored and have not run: after a crash of the server, behind a turn that
//! was interrupted, or as a steer that came too late.
//!
//! No id is ever posted twice. OpenCode forgets one that was withdrawn or reverted, and would run it.

use relay_opencode::{
    Error, ID_PREFIX,
    v2::{Delivery, Mark, Waiting},
};
use relay_private_server::Stopping;
use relay_proto::carrier::{Activity, Cleanup, observe_request::Window};

use super::{Target, read::Reading};
use crate::opencode::interfaces;

impl Target<'_> {
    /// Set if this Relay posted it.
    pub(super) fn mark_of<'w>(&self, waiting: &'w Waiting) -> Option<&'w Mark> {
        let mark = waiting.payload.metadata.relay.as_ref();
        mark.filter(|mark| waiting.id.starts_with(ID_PREFIX) && mark.sender == self.sender.name)
    }

    /// For a read that holds the target. Wakes the message that is being followed, withdraws what
    /// nobody follows any more, and says whether it did either.
    pub(super) async fn tend(&self, reading: &Reading, window: &Window) -> Result<bool, Error> {
        let activity = reading.observation.activity();
        let mut has_changed = false;
        for waiting in &reading.inbox {
            let Some(mark) = self.mark_of(waiting) else { continue };
            match (&mark.place, window) {
                (Some(place), Window::After(boundary)) if place.boundary == boundary.message_id => {
                    // A wake makes it a steer, so one that OpenCode cannot run is not woken for ever.
                    let is_asleep =
                        activity == Activity::Idle && waiting.delivery == Delivery::Queue;
                    if !is_asleep || !self.wake(reading, waiting).await? {
                        continue;
                    }
                }
                // The next message is about to be placed, so the last one's exchange is over.
                (Some(_), Window::LastTurns(1)) => self.api.withdraw(self.id, &waiting.id).await?,
                // Words meant for one turn must not reach the next.
                (None, _) if !self.api.is_running(self.id).await? => {
                    self.api.withdraw(self.id, &waiting.id).await?;
                }
                _ => continue,
            }
            has_changed = true;
        }
        Ok(has_changed)
    }

    /// False if it may not run as things stand.
    async fn wake(&self, reading: &Reading, waiting: &Waiting) -> Result<bool, Error> {
        if Stopping::is_under_way(&self.sender.home) {
            return Ok(false);
        }
        // A server that has been started again has lost the session's variables.
        let env_file = self.server.env_files().last(self.id)?;
        let open = interfaces::all().await;
        if let Err(obstacle) = self.prepare(&reading.session, env_file.as_deref(), &open).await {
            tracing::warn!(obstacle.detail, "a stored prompt is not woken");
            return Ok(false);
        }
        self.api.wake(self.id, &waiting.id).await.map(|()| true)
    }

    /// Withdraws all of ours, which would otherwise run whenever the person next types.
    pub async fn release(&self) -> Result<Cleanup, Error> {
        let left = self.ours().await?;
        for id in &left {
            self.api.withdraw(self.id, id).await?;
        }
        let (released, proof) = match left.is_empty() {
            true => (true, "the session's inbox holds no prompt of Relay's"),
            false if self.ours().await?.is_empty() => {
                (true, "a prompt that had not run was withdrawn from the session's inbox")
            }
            false => {
                (false, "a prompt that has not run could not be withdrawn from the session's inbox")
            }
        };
        Ok(Cleanup { released, proof: proof.into() })
    }

    /// Withdraws `id`, and says whether it is now in neither the inbox nor the history.
    pub(super) async fn take_back(&self, id: &str) -> Result<bool, Error> {
        self.api.withdraw(self.id, id).await?;
        let is_waiting = self.api.inbox(self.id).await?.iter().any(|waiting| waiting.id == id);
        Ok(!is_waiting && self.api.row(self.id, id).await?.is_none())
    }

    async fn ours(&self) -> Result<Vec<String>, Error> {
        let inbox = match self.api.inbox(self.id).await {
            Err(Error::NotFound) => Vec::new(),
            inbox => inbox?,
        };
        Ok(inbox.into_iter().filter(|it| self.mark_of(it).is_some()).map(|it| it.id).collect())
    }
}
