//! Telling a turn that has died from one that is between two steps.

use std::{
    collections::HashMap,
    sync::Mutex,
    time::{Duration, Instant},
};

use relay_service::lock;

/// How long a turn must stay idle and unfinished before the session counts as idle. OpenCode is
/// also idle just after it has stored a prompt, and just before it stores an error.
pub const STALL: Duration = Duration::from_secs(10);

/// For each session whose last turn is idle but unfinished: its newest message, and since when.
#[derive(Default)]
pub struct Stalls(Mutex<HashMap<String, (String, Instant)>>);

impl Stalls {
    /// Notes that `session` stands still at a message, or does not, and says for how long it has.
    pub fn note(&self, session: &str, at: Option<&str>) -> Duration {
        let mut stalls = lock(&self.0);
        let known = stalls.remove(session);
        let Some(at) = at else { return Duration::ZERO };
        let since = known.filter(|(id, _)| id == at).map_or_else(Instant::now, |(_, since)| since);
        stalls.insert(session.to_owned(), (at.to_owned(), since));
        since.elapsed()
    }
}
