//! Choosing the way into a session for one attempt, or saying why there is none.

use std::sync::Arc;

use relay_carrier::{Action, Placement};
use relay_proto::carrier::{
    Activity, Fate, Obstacle, ObstacleCode, TurnEnd, observe_request::Window,
};
use uuid::Uuid;

use super::{launch::Grant, registry::Process, session::Session, shared::Shared};
use crate::{boundary::last_message, conversation_id, environment_failed, unavailable};

#[derive(Clone)]
pub struct Attempt {
    /// Written as a UUID, since Claude Code stores no other id.
    pub id: String,
    pub grant: Grant,
    pub action: Arc<Action>,
}

pub enum Way {
    AlreadyThere,
    Inbox(Box<Process>),
    Headless,
}

impl Attempt {
    pub fn of(action: &Action) -> Result<Self, Obstacle> {
        let id = Uuid::try_parse(&action.attempt_id).map_err(|it| unavailable(it.to_string()))?;
        let grant = Grant::of(&action.options)?;
        Ok(Self { id: id.to_string(), grant, action: Arc::new(action.clone()) })
    }

    pub fn session_id(&self) -> &str {
        conversation_id(&self.action.target)
    }

    pub fn is_steer(&self) -> bool {
        matches!(self.action.placement, Placement::Steer { .. })
    }

    /// Looks at the session afresh.
    pub async fn way(&self, session: &Shared) -> Result<Way, Obstacle> {
        let attempt = self.clone();
        session.with(move |session| session.look().and_then(|()| attempt.choose(session))).await
    }

    fn choose(&self, session: &Session) -> Result<Way, Obstacle> {
        // Claude Code would run it again after a kill or a compaction, and always from its inbox.
        if session.transcript.senders_ids.contains(&self.id) {
            return Ok(Way::AlreadyThere);
        }
        check_place(session, &self.action.placement)?;
        session.conflict().map_or(Ok(()), Err)?;
        let Some(process) = session.processes.first() else { return Ok(Way::Headless) };
        if self.action.env_file.is_some() && !self.is_steer() {
            return Err(environment_failed(
                "the session is open, and a running Claude Code cannot be given variables; quit it",
            ));
        }
        if !self.action.attachments.is_empty() {
            let detail = "the session is open, and a running Claude Code takes only text from \
                          outside; quit it, or give the image's path in the text for it to read";
            return Err(Obstacle::new(ObstacleCode::UnsupportedAttachment, detail));
        }
        Ok(Way::Inbox(process.clone().into()))
    }
}

/// Claude Code itself takes any message at any time.
fn check_place(session: &Session, placement: &Placement) -> Result<(), Obstacle> {
    let seen = session.observation(&Window::LastTurns(1));
    let newest = seen.turns.last().filter(|turn| turn.end() == TurnEnd::Unspecified);
    let (code, detail) = match (placement, seen.activity()) {
        (Placement::After(boundary), Activity::Idle) => {
            if last_message(&seen.turns) == boundary.as_deref() {
                return Ok(());
            }
            (ObstacleCode::BoundaryMoved, "the session no longer ends with the expected message")
        }
        (Placement::After(_), _) => (ObstacleCode::Busy, "a turn is running"),
        (Placement::Steer { turn_id }, Activity::Generating | Activity::Paused)
            if newest.is_some_and(|turn| turn.id == *turn_id) && session.is_working() =>
        {
            if !session.newest().is_some_and(|log| log.precedes_leaving) {
                return Ok(());
            }
            let detail =
                "a command such as /clear is queued, so the steer could land in another session";
            (ObstacleCode::SteerRefused, detail)
        }
        (Placement::Steer { .. }, _) => (ObstacleCode::NotGenerating, "that turn is not running"),
    };
    Err(Obstacle::new(code, detail))
}

pub fn busy(detail: &str) -> Obstacle {
    Obstacle::new(ObstacleCode::Busy, detail)
}

pub fn unknown(obstacle: Obstacle) -> Fate {
    Fate::unknown(obstacle, "Claude Code may have read the message")
}
