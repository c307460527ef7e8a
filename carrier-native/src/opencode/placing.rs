//! The checks before a post, and what its failure proves. They are the same for both versions.

use std::time::Duration;

use relay_carrier::Placement;
use relay_opencode::Error;
use relay_proto::carrier::{Activity, Fate, Observation, Obstacle, ObstacleCode};

use super::obstacles::obstacle;
use crate::boundary::last_message;

pub const ALREADY_HELD: &str = "OpenCode already holds this attempt's message";

/// A read that is no older than this is as recent as another one would be by the time of the post.
pub const FRESH: Duration = Duration::from_millis(20);

pub fn not_posted(obstacle: Obstacle) -> Fate {
    Fate::not_accepted(obstacle, "no prompt was posted to OpenCode")
}

/// OpenCode would store the images, and give the model an error note in their place.
pub fn images_refused() -> Fate {
    let detail = "OpenCode lists the session's model as one that takes no images; choose another, \
                  or correct its entry in opencode.json";
    not_posted(Obstacle::new(ObstacleCode::UnsupportedAttachment, detail))
}

/// Why the text may not go where it must. OpenCode itself refuses nothing.
pub fn objection(seen: &Observation, placement: &Placement) -> Option<Obstacle> {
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

pub fn failed_post(error: &Error) -> Fate {
    match error {
        Error::Unreachable { .. } => {
            Fate::not_accepted(obstacle(error), "no connection to OpenCode was made")
        }
        Error::Unauthorized | Error::NotFound | Error::Status(400 | 409 | 413) => {
            Fate::not_accepted(obstacle(error), "OpenCode refused the request itself")
        }
        _ => Fate::unknown(obstacle(error), "the prompt was posted without an answer"),
    }
}
