//! What a carrier's author writes: the physical work on one family of hosts.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use relay_proto::carrier::{
    Attachment, Cleanup, Fate, FollowRequest, Observation, ObserveRequest, Route,
};

use crate::{Live, Record, Spelling};

/// The physical side of a carrier. The shell around it does the journalling, digests, tokens and
/// the lapsing of holds, and only passes on targets whose kind is among [`Host::routes`].
///
/// Nothing here returns an error: what stands in the way is an obstacle in the answer. Every call
/// to the outside needs a deadline of its own, and none that sends may be repeated.
#[async_trait::async_trait]
pub trait Host: Send + Sync + 'static {
    fn routes(&self) -> Vec<Route>;

    /// Which target `spelling` names, without asking the host. It may be of any kind.
    fn resolve(&self, _spelling: &str) -> Spelling {
        Spelling::Unknown
    }

    /// Reads the conversation. The future is dropped if the coordinator hangs up, and several may
    /// run at once for one target, also beside a [`Host::submit`].
    async fn observe(&self, request: ObserveRequest) -> Observation;

    /// Takes the hold if it is not held, checks target, activity and boundary as late as it can,
    /// and acts once. The attempt is already journalled; the future always runs to its end, and
    /// no other `submit` or `release` runs on the target meanwhile. Once it has returned, no part
    /// of the action may still be waiting to happen on our side.
    async fn submit(&self, action: Action) -> Fate;

    /// As [`Host::submit`], but with the attempt not yet journalled. This is what the shell calls.
    ///
    /// A host that has slow work to do before it sends overrides it: [`Record::check`], then that
    /// work, then [`Record::write`], then the send. If the carrier dies before the write, the attempt
    /// is reported as not accepted and is made again. So nothing before the write may hand the
    /// request to the host, or leave it where a person could send it.
    async fn prepare_and_submit(&self, action: Action, record: &Record) -> Fate {
        match record.write().await {
            Ok(()) => self.submit(action).await,
            Err(obstacle) => Fate::not_accepted(obstacle, "refused before the host was called"),
        }
    }

    /// Writes the reply to an attempt into `live` as it comes, until the future is dropped. It never
    /// sends, and takes no hold.
    ///
    /// It is started beside [`Host::submit`], with no `message_id`, for a host whose events cannot be
    /// replayed. If it has returned without writing, it is started again for a watcher, with that id.
    async fn follow(&self, _request: FollowRequest, _live: Arc<Live>) {}

    /// The attempt is being sealed. A host whose submit can wait long before it acts should give
    /// it up, if it has not acted yet.
    fn withdraw(&self, _target: &str, _attempt_id: &str) {}

    /// The attempt is being sealed, and the carrier that began it died before it knew the outcome.
    /// If the host itself shows that the text has not been sent, makes sure that it never will be,
    /// and returns that proof in a sentence. A message that is missing is no such proof.
    async fn prove_unsent(&self, _target: &str, _attempt_id: &str) -> Option<String> {
        None
    }

    /// Runs once, beside the first calls, to clear away what an earlier process has left behind.
    async fn tidy(&self) {}

    /// Gives back whatever is held on `target`, which may be nothing, and reads back that it is so.
    async fn release(&self, target: &str) -> Cleanup;
}

/// One attempt, with its digest checked.
#[derive(Clone, Debug)]
pub struct Action {
    pub target: String,
    pub attempt_id: String,
    pub text: String,
    /// Of the route's `attachment_types`, and with their digests checked. A steer has none.
    pub attachments: Vec<Attachment>,
    pub placement: Placement,
    /// Variables for the commands of the turn that this starts, for a route that `takes_env_file`.
    pub env_file: Option<PathBuf>,
    /// The binding's options: those that a person gave, over those that the host pinned.
    pub options: BTreeMap<String, String>,
}

/// Where the text must land.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Placement {
    /// As a new turn of an idle conversation that ends with this message, or has none.
    After(Option<String>),
    /// Inside this running turn.
    Steer { turn_id: String },
}
