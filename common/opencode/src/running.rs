//! Finding and stopping everything that a server runs.

use std::collections::HashMap;

use crate::{Api, Error, wire::Session};

/// OpenCode lists only a hundred unless it is told a number.
const MOST_SESSIONS: u64 = 100_000;

impl Api {
    /// The sessions that are running, in any folder, on a server that started at this Unix
    /// millisecond. OpenCode tells only of one folder at a time, and a prompt updates its session.
    pub async fn running_since(&self, started: u64) -> Result<Vec<Session>, Error> {
        let request = self.get(&["experimental", "session"]).query(&[("archived", true)]);
        let request = request.query(&[("start", started), ("limit", MOST_SESSIONS)]);
        let mut sessions: Vec<Session> = self.read(request).await?;
        let mut running = HashMap::new();
        for session in &sessions {
            if !running.contains_key(&session.directory) {
                running.insert(session.directory.clone(), self.running_beside(session).await?);
            }
        }
        sessions.retain(|it| running.get(&it.directory).is_some_and(|ids| ids.contains(&it.id)));
        Ok(sessions)
    }

    /// Stops the session's turn and its commands, as Escape does.
    pub async fn abort(&self, session: &Session) -> Result<(), Error> {
        let request = self.post(&["session", &session.id, "abort"]);
        self.send(request.query(&[("directory", &session.directory)])).await.map(drop)
    }
}
