//! Sending one prompt.

use std::time::Duration;

use relay_carrier::{Action, Placement};
use relay_opencode::{Api, Error, ID_PREFIX, part::Mark, wire::Prompt};
use relay_proto::carrier::{
    Activity, Fate, Observation, Obstacle, ObstacleCode, observe_request::Window,
};
use tokio::time;

use super::{OpenCodeHost, interfaces, obstacle};
use crate::{boundary::last_message, conversation_id};

const MARK_FORMAT: u32 = 1;
pub const NOTHING_POSTED: &str = "no prompt was posted to OpenCode";

/// How long the stored prompt is looked for. Whoever observes next goes on looking.
const TIME_TO_APPEAR: Duration = Duration::from_secs(5);

impl OpenCodeHost {
    /// An error means that the post was never made.
    pub(super) async fn check_and_post(&self, action: &Action) -> Result<Fate, Error> {
        let (api, session) = (self.server.connect().await?, conversation_id(&action.target));
        let id = format!("{ID_PREFIX}{}", action.attempt_id);
        let stored = api.session(session).await?;
        if api.message(session, &id).await?.is_some() {
            return Ok(Fate::acknowledged("OpenCode already holds this attempt's message"));
        }
        let is_steer = matches!(action.placement, Placement::Steer { .. });
        // A steer joins a turn that is running here already.
        if !is_steer && let Some(interface) = interfaces::beside(&api, &stored).await {
            let detail = format!("{interface}, and both servers would run its next message");
            let obstacle = Obstacle::new(ObstacleCode::OwnedElsewhere, detail);
            return Ok(Fate::not_accepted(obstacle, NOTHING_POSTED));
        }
        let reading = self.settled(&api, session, &Window::LastTurns(1)).await?;
        if let Some(obstacle) = objection(&reading.observation, &action.placement) {
            return Ok(Fate::not_accepted(obstacle, NOTHING_POSTED));
        }

        if !is_steer
            && let Err(cause) =
                self.server.set_env_file(&reading.session.id, action.env_file.as_deref())
        {
            return Ok(Fate::not_accepted(crate::environment_failed(cause), NOTHING_POSTED));
        }
        let after = (!is_steer).then(|| reading.newest.unwrap_or_default());
        let mark = Mark { format: MARK_FORMAT, server: self.server_mark.clone(), after };
        let prompt = Prompt::new(&reading.session, &id, &action.text, mark);
        // Stored without a run, a steer that comes a moment too late cannot start a turn.
        let posted = if is_steer {
            api.store(session, prompt).await
        } else {
            api.start(session, prompt).await
        };
        Ok(match posted {
            Ok(()) if appears(&api, session, &id).await => {
                Fate::acknowledged("OpenCode took the prompt and lists it")
            }
            Ok(()) => Fate::acknowledged("OpenCode took the prompt but does not list it yet"),
            Err(error @ Error::Unreachable { .. }) => {
                Fate::not_accepted(obstacle(&error), "no connection to OpenCode was made")
            }
            Err(error @ (Error::Unauthorized | Error::NotFound | Error::Status(400 | 413))) => {
                Fate::not_accepted(obstacle(&error), "OpenCode refused the request itself")
            }
            Err(error) => {
                Fate::unknown(obstacle(&error), "the prompt was posted without an answer")
            }
        })
    }
}

/// Why the text may not go where it must. OpenCode itself refuses nothing.
fn objection(seen: &Observation, placement: &Placement) -> Option<Obstacle> {
    if seen.obstacle.is_some() {
        return seen.obstacle.clone();
    }
    let (code, detail) = match (placement, seen.activity()) {
        (Placement::After(boundary), Activity::Idle) => {
            if last_message(&seen.turns) == boundary.as_deref() {
                return None;
            }
            (ObstacleCode::BoundaryMoved, "the session no longer ends with the expected message")
        }
        (Placement::After(_), Activity::Unspecified) => {
            (ObstacleCode::Busy, "the last turn is unfinished; another process may be running it")
        }
        (Placement::After(_), _) => (ObstacleCode::Busy, "a turn is running"),
        (Placement::Steer { turn_id }, Activity::Generating | Activity::Paused)
            if seen.turns.last().is_some_and(|turn| turn.id == *turn_id) =>
        {
            return None;
        }
        (Placement::Steer { .. }, _) => (ObstacleCode::NotGenerating, "that turn is not running"),
    };
    Some(Obstacle::new(code, detail))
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
