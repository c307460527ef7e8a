//! Reading, as far as it is the same for both versions: waiting for a session to settle or to
//! change, and the parts of an observation.

use std::time::Duration;

use prost::Message;
use relay_opencode::{Ask, Error, Events};
use relay_proto::carrier::{
    Activity, Observation, ObserveRequest, Obstacle, ObstacleCode, Turn, observe_request::Window,
};
use sha2::{Digest, Sha256};
use tokio::time::{self, Instant};

use super::interfaces::Interface;
use crate::boundary::keep_after;

/// How long a read of unknown activity is repeated before it is reported so.
const TIME_TO_SETTLE: Duration = Duration::from_secs(2);

/// Another OpenCode process can change the history without an event from this one.
pub const SAFETY_READ: Duration = Duration::from_secs(20);

pub fn window(request: &ObserveRequest) -> Window {
    request.window.clone().unwrap_or(Window::LastTurns(1))
}

/// How long to wait for a change, if at all.
pub fn wait(request: &ObserveRequest) -> Option<Duration> {
    let wait = Duration::try_from(request.wait?).ok()?;
    (!request.cursor.is_empty() && !wait.is_zero()).then_some(wait)
}

/// How long the event stream of such a wait has to last.
pub fn lasting(wait: Duration) -> Duration {
    wait + SAFETY_READ
}

/// Reads now and after each event, until a read no longer has `cursor`.
pub async fn until_changed<R: AsRef<Observation>, F: Future<Output = Result<R, Error>>>(
    cursor: &str,
    wait: Duration,
    events: &mut Events,
    read: impl Fn() -> F,
) -> Result<Observation, Error> {
    let (started, mut listening) = (Instant::now(), true);
    loop {
        let before = Instant::now();
        let observation = with_cursor(read().await?.as_ref().clone());
        let left = wait.saturating_sub(started.elapsed());
        if observation.cursor != cursor || left.is_zero() || !listening {
            return Ok(observation);
        }
        // However busy the session, reading it takes at most half of the server's time.
        time::sleep(before.elapsed().min(left)).await;
        let left = wait.saturating_sub(started.elapsed());
        listening = time::timeout(left.min(SAFETY_READ), events.changed()).await.unwrap_or(true);
    }
}

/// Reads past the moments in which OpenCode's status and its history disagree.
pub async fn settled<R: AsRef<Observation>, F: Future<Output = Result<R, Error>>>(
    read: impl Fn() -> F,
) -> Result<R, Error> {
    let mut reading = read().await?;
    let started = Instant::now();
    while reading.as_ref().activity() == Activity::Unspecified && started.elapsed() < TIME_TO_SETTLE
    {
        time::sleep(started.elapsed() / 2 + Duration::from_millis(10)).await;
        reading = read().await?;
    }
    Ok(reading)
}

/// The cursor is a digest of what was seen, so it needs no memory and outlives a restart.
pub fn with_cursor(mut observation: Observation) -> Observation {
    if observation.activity() != Activity::Unspecified {
        observation.cursor = hex::encode(&Sha256::digest(observation.encode_to_vec())[..16]);
    }
    observation
}

/// As an obstacle, the interface would bar the binding that `relay attach` needs.
pub fn with_interface(mut observation: Observation, interface: Option<&Interface>) -> Observation {
    if let Some(interface) = interface {
        let warning = &mut observation.host_warning;
        *warning += if warning.is_empty() { "" } else { "; " };
        *warning +=
            &format!("{interface}. Nothing is sent until you quit it; `relay attach` reopens it");
    }
    observation
}

/// Drops what lies before `window`, and says whether its boundary was found.
pub fn cut(turns: &mut Vec<Turn>, window: &Window) -> bool {
    match window {
        Window::LastTurns(count) => {
            let shown =
                turns.iter().enumerate().rev().filter(|(_, turn)| !turn.messages.is_empty());
            let first = shown.map(|(at, _)| at).nth(count.saturating_sub(1) as usize);
            turns.drain(..first.unwrap_or(0));
            false
        }
        Window::After(boundary) if boundary.message_id.is_empty() => true,
        Window::After(boundary) => keep_after(turns, &boundary.message_id),
    }
}

pub fn pending(asks: &[Ask]) -> String {
    let lines = asks.iter().map(|ask| format!("OpenCode asks {}: {}", ask.subject(), ask.details));
    lines.collect::<Vec<_>>().join("\n")
}

pub fn archived() -> Obstacle {
    Obstacle::new(ObstacleCode::TargetArchived, "the session is archived; restore it in OpenCode")
}
