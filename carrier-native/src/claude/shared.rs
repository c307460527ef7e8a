//! A [`Session`] as the calls that run at the same time share it.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use relay_proto::carrier::Obstacle;
use relay_service::lock;
use tokio::{
    task::spawn_blocking,
    time::{Instant, sleep},
};

use super::{changes::Changes, session::Session};
use crate::unavailable;

#[derive(Clone)]
pub struct Shared {
    session: Arc<Mutex<Session>>,
    pub changes: Arc<Changes>,
}

impl Shared {
    pub fn new(session: Session) -> Self {
        Self { changes: session.changes.clone(), session: Arc::new(Mutex::new(session)) }
    }

    pub fn is_in_use(&self) -> bool {
        Arc::strong_count(&self.session) > 1
    }

    /// Works on the session, off the runtime's threads since that reads files.
    pub async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Session) -> Result<T, Obstacle> + Send + 'static,
    ) -> Result<T, Obstacle> {
        let session = self.session.clone();
        let done = spawn_blocking(move || work(&mut lock(&session))).await;
        done.map_err(|cause| unavailable(cause.to_string()))?
    }

    /// Reads the session after each change, until a read `is_enough` or `at_most` has passed.
    pub async fn until<T: Send + 'static>(
        &self,
        at_most: Duration,
        read: impl Fn(&Session) -> T + Clone + Send + 'static,
        is_enough: impl Fn(&T) -> bool,
    ) -> Result<T, Obstacle> {
        let (started, mut changes) = (Instant::now(), self.changes.listen());
        loop {
            let (before, read) = (Instant::now(), read.clone());
            let look = move |session: &mut Session| {
                session.look()?;
                Ok((read(session), session.patience()))
            };
            let (found, patience) = self.with(look).await?;
            let left = at_most.saturating_sub(started.elapsed());
            if is_enough(&found) || left.is_zero() {
                return Ok(found);
            }
            // However much is written, reading it takes at most half of the time.
            tokio::join!(sleep(before.elapsed().min(left)), changes.wait(left.min(patience)));
        }
    }

    /// Sees the headless run to its end, and so erases its files even if nobody waits for its turn.
    pub async fn follow_run(&self) {
        let is_over = |session: &Session| session.run.as_ref().is_none_or(|run| run.is_over);
        if let Err(obstacle) = self.until(Duration::MAX, is_over, |is_over| *is_over).await {
            tracing::debug!(obstacle.detail, "cannot follow a headless run");
        }
    }
}
