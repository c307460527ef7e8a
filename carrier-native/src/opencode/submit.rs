//! Sending one prompt.

use std::time::{Duration, Instant};

use relay_carrier::{Action, Placement, Record};
use relay_opencode::{Api, Error, ID_PREFIX, part::Mark, wire::Prompt};
use relay_proto::carrier::{Fate, Obstacle, ObstacleCode, observe_request::Window};
use tokio::time;

use super::{
    OpenCodeHost, interfaces,
    observe::settled,
    placing::{ALREADY_HELD, FRESH, failed_post, images_refused, not_posted, objection},
};
use crate::{conversation_id, images};

const MARK_FORMAT: u32 = 1;

/// How long the stored prompt is looked for. Whoever observes next goes on looking.
const TIME_TO_APPEAR: Duration = Duration::from_secs(5);

impl OpenCodeHost {
    /// An error means that the post was never made.
    pub(super) async fn check_and_post(
        &self,
        api: &Api,
        action: &Action,
        record: &Record,
    ) -> Result<Fate, Error> {
        let session = conversation_id(&action.target);
        let id = format!("{ID_PREFIX}{}", action.attempt_id);
        let stored = api.session(session).await?;
        if api.message(session, &id).await?.is_some() {
            return Ok(Fate::acknowledged(ALREADY_HELD));
        }
        if !action.attachments.is_empty() && api.takes_no_images(&stored).await? {
            return Ok(images_refused());
        }
        let is_steer = matches!(action.placement, Placement::Steer { .. });
        // A steer joins a turn that is running here already.
        if !is_steer && let Some(interface) = interfaces::beside(api, &stored).await {
            let detail = format!("{interface}, and both servers would run its next message");
            let obstacle = Obstacle::new(ObstacleCode::OwnedElsewhere, detail);
            return Ok(not_posted(obstacle));
        }
        let read = || settled(|| self.read(api, session, &Window::LastTurns(1)));
        let mut reading = read().await?;
        if let Some(obstacle) = objection(&reading.observation, &action.placement) {
            return Ok(not_posted(obstacle));
        }

        if !is_steer
            && let Err(cause) =
                self.server.set_env_file(&reading.session.id, action.env_file.as_deref())
        {
            return Ok(not_posted(crate::environment_failed(cause)));
        }
        let began = Instant::now();
        if let Err(obstacle) = record.write().await {
            return Ok(not_posted(obstacle));
        }
        // The record waits for the disk, which may be slow.
        if began.elapsed() > FRESH {
            reading = read().await?;
            if let Some(obstacle) = objection(&reading.observation, &action.placement) {
                return Ok(not_posted(obstacle));
            }
        }
        let after = (!is_steer).then(|| reading.newest.unwrap_or_default());
        let (server, files) = (self.server_mark.clone(), action.attachments.len());
        let mark = Mark { format: MARK_FORMAT, server, after, files };
        let mut prompt = Prompt::new(&reading.session, &id, &action.text, mark);
        for image in &action.attachments {
            prompt.attach(&image.name, &image.media_type, images::data_url(image));
        }
        // Stored without a run, a steer that comes a moment too late cannot start a turn.
        let posted = if is_steer {
            api.store(session, prompt).await
        } else {
            api.start(session, prompt).await
        };
        Ok(match posted {
            Ok(()) if appears(api, session, &id).await => {
                Fate::acknowledged("OpenCode took the prompt and lists it")
            }
            Ok(()) => Fate::acknowledged("OpenCode took the prompt but does not list it yet"),
            Err(error) => failed_post(&error),
        })
    }
}

/// OpenCode answers before it stores a prompt. Waiting for that spares the coordinator a read
/// that shows nothing.
async fn appears(api: &Api, session: &str, id: &str) -> bool {
    let look = async {
        while api.message(session, id).await?.is_none_or(|message| message.parts.is_empty()) {
            time::sleep(Duration::from_millis(20)).await;
        }
        Ok::<_, Error>(())
    };
    matches!(time::timeout(TIME_TO_APPEAR, look).await, Ok(Ok(())))
}
