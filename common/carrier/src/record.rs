//! The moment at which an attempt enters the journal.
//!
//! A carrier that dies before that moment can prove that it sent nothing: the seal finds no such
//! attempt, and records that it will never run. One that dies after it cannot, unless the message
//! shows at the host. So the record is written after the slow work, and just before the send.

use std::sync::{
    LazyLock,
    atomic::{AtomicBool, Ordering},
};

use relay_proto::carrier::{Fate, JournalPosition, Obstacle, ObstacleCode};

use crate::{
    JournalError,
    holds::Renewal,
    journal::{Entry, Journal},
};

/// Renews the target's hold and starts following the reply.
pub(crate) type Begin = Box<dyn FnOnce() -> Renewal + Send>;

/// The journal's record of one attempt, which [`crate::Host::prepare_and_submit`] has to write.
pub struct Record(Option<Journalled>);

struct Journalled {
    journal: Journal,
    attempt_id: String,
    seen: Option<JournalPosition>,
    /// Begun only once the attempt is known to be new, since a repeated one must touch nothing.
    begun: LazyLock<Renewal, Begin>,
    is_written: AtomicBool,
}

impl Record {
    /// For a [`crate::Host::submit`], whose attempt is in the journal already.
    pub fn already_written() -> Self {
        Self(None)
    }

    pub(crate) fn new(
        journal: Journal,
        attempt_id: String,
        seen: Option<JournalPosition>,
        begin: Begin,
    ) -> Self {
        let (begun, is_written) = (LazyLock::new(begin), AtomicBool::new(false));
        Self(Some(Journalled { journal, attempt_id, seen, begun, is_written }))
    }

    /// Fails if the attempt is a repeat or was sealed. Call it before touching the host at all.
    pub async fn check(&self) -> Result<(), Obstacle> {
        let Some(it) = &self.0 else { return Ok(()) };
        it.begin_if_new(it.journal.look(&it.attempt_id, it.seen.clone()).await)
    }

    /// Durably records that the attempt may have been sent. Nothing may be sent unless this has
    /// succeeded, which it does at most once.
    pub async fn write(&self) -> Result<(), Obstacle> {
        let Some(it) = &self.0 else { return Ok(()) };
        it.begin_if_new(it.journal.enter(&it.attempt_id, it.seen.clone(), begun()).await)?;
        it.is_written.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// Records what the host made of the attempt, and returns the answer for the coordinator.
    pub(crate) async fn close(self, fate: Fate) -> Result<Fate, JournalError> {
        let Some(Journalled { journal, attempt_id, seen, is_written, .. }) = &self.0 else {
            return Ok(fate);
        };
        if !is_written.load(Ordering::Relaxed) {
            // A refusal is a promise only once it is recorded, and an earlier record outranks it.
            return Ok(match journal.enter(attempt_id, seen.clone(), fate.clone()).await? {
                Entry::New => fate,
                Entry::Settled(earlier) => earlier,
            });
        }
        // Unrecorded, the fate is no less true; a later seal will only know less.
        let recorded = journal.settle(attempt_id, fate.clone()).await.is_ok();
        tracing::info!(attempt_id, outcome = ?fate.outcome(), recorded, "an attempt ended");
        Ok(fate)
    }
}

impl Journalled {
    fn begin_if_new(&self, entry: Result<Entry, JournalError>) -> Result<(), Obstacle> {
        match entry {
            Ok(Entry::New) => {
                LazyLock::force(&self.begun);
                Ok(())
            }
            Ok(Entry::Settled(_)) => {
                Err(Obstacle::new(ObstacleCode::Sealed, "the journal has settled this attempt"))
            }
            Err(error) => Err(Obstacle::new(ObstacleCode::Unavailable, unwritable(&error))),
        }
    }
}

/// What remains in the journal if the process dies during the action.
pub(crate) fn begun() -> Fate {
    Fate::unknown(
        Obstacle::new(ObstacleCode::HostError, "the carrier stopped in mid-action"),
        "the journal shows that the attempt began, but not how it ended",
    )
}

pub(crate) fn unwritable(error: &JournalError) -> String {
    format!("the carrier cannot write its journal, so it sends nothing: {error}")
}
