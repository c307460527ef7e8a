//! Sending one prompt.

use std::time::{Duration, Instant};

use relay_carrier::{Action, Placement, Record};
use relay_opencode::{Error, ID_PREFIX, v2::Mark};
use relay_proto::carrier::{Fate, Obstacle, ObstacleCode, observe_request::Window};

use tokio::time::timeout;

use super::{Target, read::Reading, subscriptions::Subscription};
use crate::{
    images,
    opencode::{
        interfaces,
        observe::settled,
        placing::{ALREADY_HELD, FRESH, failed_post, images_refused, not_posted, objection},
    },
};

/// How long a stored prompt is given to enter the history. Whoever observes next goes on looking.
const TIME_TO_ENTER: Duration = Duration::from_millis(500);

impl Target<'_> {
    /// An error means that the post was never made.
    pub async fn submit(&self, action: &Action, record: &Record) -> Result<Fate, Error> {
        let id = format!("{ID_PREFIX}{}", action.attempt_id);
        let files: Vec<_> =
            action.attachments.iter().map(|it| (it.name.as_str(), images::data_url(it))).collect();
        let read = || settled(|| self.read(&Window::LastTurns(1)));
        let look = async {
            self.api.load_folder(&self.api.session(self.id).await?).await?;
            // The inbox first, since a prompt moves from there to the history.
            let reading = read().await?;
            let is_waiting = reading.inbox.iter().any(|waiting| waiting.id == id);
            Ok::<_, Error>((is_waiting || self.api.row(self.id, &id).await?.is_some(), reading))
        };
        let (looked, open, events) =
            tokio::join!(look, interfaces::all(), self.api.events(self.id));
        let ((is_held, mut reading), mut events) = (looked?, events?);
        if is_held {
            return Ok(Fate::acknowledged(ALREADY_HELD));
        }
        if let Some(obstacle) = self.objection(&reading, action) {
            return Ok(not_posted(obstacle));
        }
        let began = Instant::now();
        if let Placement::After(_) = action.placement {
            let file = action.env_file.as_deref();
            if let Err(obstacle) = self.prepare(&reading.session, file, &open).await {
                return Ok(not_posted(obstacle));
            }
            if !files.is_empty() && self.api.takes_no_images(&reading.session).await? {
                return Ok(images_refused());
            }
        }
        // Loading plugins or a login shell can take seconds.
        if let Some(obstacle) = self.refresh(&mut reading, began, action).await? {
            return Ok(not_posted(obstacle));
        }
        let began = Instant::now();
        if let Err(obstacle) = record.write().await {
            return Ok(not_posted(obstacle));
        }
        // The record waits for the disk, which may be slow.
        if let Some(obstacle) = self.refresh(&mut reading, began, action).await? {
            return Ok(not_posted(obstacle));
        }
        let mark = match &action.placement {
            Placement::Steer { .. } => Mark::steer(&self.sender.name),
            Placement::After(boundary) => Mark::message(
                &self.sender.name,
                reading.newest,
                boundary.clone().unwrap_or_default(),
            ),
        };
        Ok(match self.api.prompt(self.id, &id, &action.text, &files, &mark).await {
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
            Ok(_) => {
                if mark.place.is_some() {
                    // That spares the coordinator a read which shows it only in the inbox.
                    timeout(TIME_TO_ENTER, events.changed()).await.ok();
                    self.sender.subscriptions.keep(self.id, Subscription { events, cursor: None });
                }
                Fate::acknowledged("OpenCode stored the prompt, with the same text")
            }
        })
    }

    /// Reads again if `reading` has grown stale `since` then, and returns what now stands in the way.
    async fn refresh(
        &self,
        reading: &mut Reading,
        since: Instant,
        action: &Action,
    ) -> Result<Option<Obstacle>, Error> {
        if since.elapsed() > FRESH {
            *reading = settled(|| self.read(&Window::LastTurns(1))).await?;
        }
        Ok(self.objection(reading, action))
    }

    fn objection(&self, reading: &Reading, action: &Action) -> Option<Obstacle> {
        let is_message = matches!(action.placement, Placement::After(_));
        let has_ours = reading.inbox.iter().any(|waiting| self.mark_of(waiting).is_some());
        objection(&reading.observation, &action.placement).or_else(|| {
            let detail = "an earlier prompt of Relay's is still in the session's inbox";
            (is_message && has_ours).then(|| Obstacle::new(ObstacleCode::Busy, detail))
        })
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
