//! Waiting for a session to settle, or to change.

use std::time::Duration;

use prost::Message;
use relay_opencode::{Api, Error};
use relay_proto::carrier::{Activity, Observation, ObserveRequest, observe_request::Window};
use sha2::{Digest, Sha256};
use tokio::time::{self, Instant};

use super::{OpenCodeHost, interfaces, read::Reading};
use crate::conversation_id;

/// How long a read of unknown activity is repeated before it is reported so.
const TIME_TO_SETTLE: Duration = Duration::from_secs(2);

/// Another OpenCode process can change the history without an event from this one.
const SAFETY_READ: Duration = Duration::from_secs(20);

impl OpenCodeHost {
    pub(super) async fn watch(&self, request: &ObserveRequest) -> Result<Observation, Error> {
        let (api, id) = (self.server.connect().await?, conversation_id(&request.target));
        let window = request.window.clone().unwrap_or(Window::LastTurns(1));
        let wait: Duration = request.wait.and_then(|wait| wait.try_into().ok()).unwrap_or_default();
        if request.cursor.is_empty() || wait.is_zero() {
            let reading = self.settled(&api, id, &window).await?;
            let interface =
                if request.hold { None } else { interfaces::beside(&api, &reading.session).await };
            let mut observation = with_cursor(reading);
            // As an obstacle it would bar the binding that `relay attach` needs.
            if let Some(interface) = interface {
                let warning = &mut observation.host_warning;
                *warning += if warning.is_empty() { "" } else { "; " };
                *warning += &format!(
                    "{interface}. Nothing is sent until you quit it; `relay attach` reopens it"
                );
            }
            return Ok(observation);
        }
        let started = Instant::now();
        let mut events = api.events(&api.session(id).await?, wait + SAFETY_READ).await?;
        let mut listening = true;
        loop {
            let before = Instant::now();
            let observation = with_cursor(self.settled(&api, id, &window).await?);
            let left = wait.saturating_sub(started.elapsed());
            if observation.cursor != request.cursor || left.is_zero() || !listening {
                return Ok(observation);
            }
            // However busy the session, reading it takes at most half of the server's time.
            time::sleep(before.elapsed().min(left)).await;
            let left = wait.saturating_sub(started.elapsed());
            listening =
                time::timeout(left.min(SAFETY_READ), events.changed()).await.unwrap_or(true);
        }
    }

    /// Reads past the moments in which OpenCode's status and its history disagree.
    pub(super) async fn settled(
        &self,
        api: &Api,
        id: &str,
        window: &Window,
    ) -> Result<Reading, Error> {
        let mut reading = self.read(api, id, window).await?;
        let started = Instant::now();
        while reading.observation.activity() == Activity::Unspecified
            && started.elapsed() < TIME_TO_SETTLE
        {
            time::sleep(started.elapsed() / 2 + Duration::from_millis(10)).await;
            reading = self.read(api, id, window).await?;
        }
        Ok(reading)
    }
}

/// The cursor is a digest of what was seen, so it needs no memory and outlives a restart.
fn with_cursor(reading: Reading) -> Observation {
    let mut observation = reading.observation;
    if observation.activity() != Activity::Unspecified {
        observation.cursor = hex::encode(&Sha256::digest(observation.encode_to_vec())[..16]);
    }
    observation
}
