//! Sending one prompt.

use relay_carrier::{Action, Placement};
use relay_opencode::{
    Error, ID_PREFIX,
    v2::{Mark, Owner, Session},
};
use relay_proto::carrier::{Fate, Obstacle, ObstacleCode, observe_request::Window};

use super::{Target, interface, read::Reading};
use crate::{
    environment_failed,
    opencode::{
        observe::settled,
        placing::{ALREADY_HELD, failed_post, not_posted, objection},
    },
};

impl Target<'_> {
    /// An error means that the post was never made.
    pub async fn submit(&self, action: &Action) -> Result<Fate, Error> {
        let id = format!("{ID_PREFIX}{}", action.attempt_id);
        let read = || settled(|| self.read(&Window::LastTurns(1)));
        let mut reading = read().await?;
        // The inbox first, since a prompt moves from there to the history.
        let is_waiting = reading.inbox.iter().any(|waiting| waiting.id == id);
        if is_waiting || self.api.row(self.id, &id).await?.is_some() {
            return Ok(Fate::acknowledged(ALREADY_HELD));
        }
        if let Some(obstacle) = self.objection(&reading, action) {
            return Ok(not_posted(obstacle));
        }
        let mark = match &action.placement {
            Placement::Steer { .. } => Mark::steer(&self.sender.name),
            Placement::After(boundary) => {
                if let Some(obstacle) = self.prepare(&reading.session, action).await? {
                    return Ok(not_posted(obstacle));
                }
                // Loading plugins or a login shell can take seconds.
                if self.api.owner == Owner::Relay || action.env_file.is_some() {
                    reading = read().await?;
                    if let Some(obstacle) = self.objection(&reading, action) {
                        return Ok(not_posted(obstacle));
                    }
                }
                Mark::message(
                    &self.sender.name,
                    reading.newest,
                    boundary.clone().unwrap_or_default(),
                )
            }
        };
        Ok(match self.api.prompt(self.id, &id, &action.text, &mark).await {
            Err(error) => failed_post(&error),
            Ok(stored) if stored.payload.text != action.text => self.altered(&id).await,
            Ok(_) if mark.place.is_none() && self.came_too_late(&id).await.unwrap_or(false) => {
                let obstacle =
                    Obstacle::new(ObstacleCode::NotGenerating, "that turn has just ended");
                Fate::not_accepted(
                    obstacle,
                    "the steer was withdrawn from the inbox before any run took it",
                )
            }
            Ok(_) => Fate::acknowledged("OpenCode stored the prompt, with the same text"),
        })
    }

    fn objection(&self, reading: &Reading, action: &Action) -> Option<Obstacle> {
        let is_message = matches!(action.placement, Placement::After(_));
        let has_ours = reading.inbox.iter().any(|waiting| self.mark_of(waiting).is_some());
        objection(&reading.observation, &action.placement).or_else(|| {
            let detail = "an earlier prompt of Relay's is still in the session's inbox";
            (is_message && has_ours).then(|| Obstacle::new(ObstacleCode::Busy, detail))
        })
    }

    /// Sees to it that a new turn would run in one server only, and with the right variables.
    async fn prepare(&self, session: &Session, action: &Action) -> Result<Option<Obstacle>, Error> {
        if let Some(standalone) = interface(session, |it| it.is_standalone).await {
            let detail = format!("{standalone}, which would not see the turn running");
            return Ok(Some(Obstacle::new(ObstacleCode::OwnedElsewhere, detail)));
        }
        if action.env_file.is_some()
            && matches!(self.api.owner, Owner::Service { .. })
            && let Some(open) = interface(session, |_| true).await
        {
            return Ok(Some(environment_failed(format!(
                "`opencode` (process {}) is open in the session's project, and would replace the \
                 file's variables with its own; quit it, and use `relay attach`",
                open.pid
            ))));
        }
        self.api.check_guard(session).await?;
        let set = self.server.env_files().set(self.api, self.id, action.env_file.as_deref()).await;
        Ok(set.err().map(environment_failed))
    }

    /// A plugin may rewrite a prompt, and OpenCode keeps the first text that an id was given.
    async fn altered(&self, id: &str) -> Fate {
        let detail = "OpenCode stored another text than the one that it was given; see its plugins";
        let obstacle = Obstacle::new(ObstacleCode::DigestMismatch, detail);
        match self.take_back(id).await {
            Ok(true) => Fate::not_accepted(obstacle, "the other text was withdrawn before it ran"),
            _ => Fate::unknown(obstacle, "the other text could not be withdrawn"),
        }
    }

    async fn came_too_late(&self, steer: &str) -> Result<bool, Error> {
        Ok(!self.api.is_running(self.id).await? && self.take_back(steer).await?)
    }
}
