//! Typed calls to the page script in one tab.

mod answers;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32, Ordering},
    },
    time::Duration,
};

use base64::prelude::{BASE64_STANDARD, Engine};
use relay_carrier::Placement;
use relay_proto::carrier::{Attachment, Cleanup, Obstacle, ObstacleCode};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

pub(crate) use self::answers::*;
use crate::{
    chatgpt::selectors,
    config::Config,
    transport::{self, Channel, PROMPTLY, Tab},
};

/// An editor's work grows with the lines in it, and the page answers nothing meanwhile.
const PER_LINE: Duration = Duration::from_millis(10);
/// More lines than this earn no more time.
const MOST_LINES: u32 = 12_000;
/// A file goes to the page in pieces, so that no call keeps the tab or the connection busy for long.
pub(crate) const PIECE_BYTES: usize = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Transport(#[from] transport::Error),
    #[error(transparent)]
    Selectors(#[from] selectors::Error),
    #[error("these entries of the selector file are not valid CSS: {}", .0.join(", "))]
    BrokenSelectors(Vec<String>),
    #[error("the page script failed with {0}; `relay doctor` may say more")]
    Script(String),
}

impl From<&Error> for Obstacle {
    fn from(error: &Error) -> Self {
        let code = match error {
            Error::Transport(_) => ObstacleCode::Unavailable,
            Error::Selectors(_) | Error::BrokenSelectors(_) => ObstacleCode::UnknownLayout,
            Error::Script(_) => ObstacleCode::HostError,
        };
        Self::new(code, error.to_string())
    }
}

/// An answer, and the state of the page that it was given in.
#[derive(Deserialize)]
pub(crate) struct Stamped<T> {
    pub revision: u64,
    pub value: T,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Reply<T> {
    Done(Stamped<T>),
    BrokenSelectors(Vec<String>),
    Threw(String),
}

/// An attached tab. Dropping it detaches in the background.
pub(crate) struct Page {
    /// The tab's [`Tab::key`].
    pub key: String,
    channel: Arc<dyn Channel>,
    config: Arc<Config>,
    conversation: String,
    held: AtomicBool,
    detached: AtomicBool,
    /// How many lines were last inserted.
    lines: AtomicU32,
}

impl Page {
    pub async fn attach(
        tab: &Tab,
        config: Arc<Config>,
        conversation: String,
    ) -> Result<Self, Error> {
        let channel = tab.attach().await?;
        let (held, detached, lines) = Default::default();
        Ok(Self { key: tab.key(), channel, config, conversation, held, detached, lines })
    }

    /// Keeps the tab awake, and has the page script listen for Stop, until [`Self::release`]. The
    /// page script goes on listening if the carrier ends first.
    pub async fn hold(&self) -> Result<(), Error> {
        if !self.held.load(Ordering::Relaxed) {
            self.channel.hold().await?;
            self.held.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    /// Reads the newest `last` exchanges, and all from each message in `from` on.
    pub async fn snapshot(&self, from: &[&str], last: u32) -> Result<Stamped<Snapshot>, Error> {
        self.call(json!({ "verb": "snapshot", "from": from, "last": last }), PROMPTLY).await
    }

    /// Returns when the page is no longer at `revision`, is gone, or `longest` has passed.
    pub async fn changed(&self, revision: u64, longest: Duration) {
        // The caller looks again in any case, and learns then of whatever went wrong.
        let request = json!({ "verb": "await_change", "since": revision, "held": false });
        tokio::time::timeout(longest, self.call::<()>(request, longest)).await.ok();
    }

    /// The reply to the message `after`, as far as it is drawn.
    pub async fn live(&self, after: &str) -> Result<Stamped<Vec<LivePart>>, Error> {
        self.call(json!({ "verb": "live", "after": after, "held": false }), PROMPTLY).await
    }

    /// What the message's Copy button gives, if it has one.
    pub async fn copy(&self, message: &str) -> Result<Option<String>, Error> {
        self.channel.lend_clipboard().await?;
        Ok(self.call(json!({ "verb": "copy", "id": message }), PROMPTLY).await?.value)
    }

    #[tracing::instrument(name = "page.insert", skip_all)]
    pub async fn insert(&self, attempt: &str, text: &str) -> Result<Stamped<Verdict>, Error> {
        self.write("insert", attempt, text).await
    }

    /// Passes the next `piece` of a file to the page script, which keeps it in memory.
    pub async fn stage(
        &self,
        attempt: &str,
        (index, file): (usize, &Attachment),
        piece: &[u8],
    ) -> Result<(), Error> {
        let request = json!({
            "verb": "stage", "attempt": attempt, "index": index, "name": file.name,
            "type": file.media_type, "base64": BASE64_STANDARD.encode(piece),
        });
        self.call::<()>(request, PROMPTLY).await.map(drop)
    }

    /// Puts the staged files into the empty composer's file input.
    #[tracing::instrument(name = "page.attach_files", skip_all)]
    pub async fn attach_files(
        &self,
        attempt: &str,
        files: &[Attachment],
    ) -> Result<Stamped<Verdict>, Error> {
        let sizes: Vec<_> = files.iter().map(|file| file.content.len()).collect();
        self.call(json!({ "verb": "attach", "attempt": attempt, "sizes": sizes }), PROMPTLY).await
    }

    pub async fn upload_progress(&self, attempt: &str) -> Result<Stamped<Verdict>, Error> {
        let request = json!({ "verb": "complete_upload", "attempt": attempt, "text": null });
        self.call(request, PROMPTLY).await
    }

    /// Adds the text to the files, if they still show as uploaded.
    #[tracing::instrument(name = "page.insert", skip_all)]
    pub async fn complete_upload(
        &self,
        attempt: &str,
        text: &str,
    ) -> Result<Stamped<Verdict>, Error> {
        self.write("complete_upload", attempt, text).await
    }

    async fn write(
        &self,
        verb: &str,
        attempt: &str,
        text: &str,
    ) -> Result<Stamped<Verdict>, Error> {
        self.lines.store(text.lines().count().try_into().unwrap_or(u32::MAX), Ordering::Relaxed);
        self.call(json!({ "verb": verb, "attempt": attempt, "text": text }), 2 * PROMPTLY).await
    }

    #[tracing::instrument(name = "page.click_send", skip_all)]
    pub async fn click_send(
        &self,
        attempt: &str,
        placement: &Placement,
    ) -> Result<Stamped<Verdict>, Error> {
        let placement = match placement {
            Placement::After(boundary) => json!({ "after": boundary }),
            Placement::Steer { turn_id } => json!({ "steer": turn_id }),
        };
        let request = json!({ "verb": "click_send", "attempt": attempt, "placement": placement });
        self.call(request, PROMPTLY).await
    }

    pub async fn was_taken(&self) -> Result<Stamped<bool>, Error> {
        self.call(json!({ "verb": "was_taken" }), PROMPTLY).await
    }

    /// Removes whatever of our text and files is still in the composer.
    pub async fn withdraw(&self) -> Result<Withdrawal, Error> {
        Ok(self.call(json!({ "verb": "withdraw" }), PROMPTLY).await?.value)
    }

    /// As [`Page::withdraw`], but only if the composer holds that attempt, and nobody has sent it.
    pub async fn withdraw_unsent(&self, attempt: &str) -> Result<Option<Withdrawal>, Error> {
        let call = json!({ "verb": "withdraw_unsent", "attempt": attempt });
        Ok(self.call(call, PROMPTLY).await?.value)
    }

    pub async fn diagnose(&self, structure: bool) -> Result<Diagnosis, Error> {
        Ok(self.call(json!({ "verb": "diagnose", "structure": structure }), PROMPTLY).await?.value)
    }

    /// Ends the hold, if there is one, and detaches.
    pub async fn release(&self) -> Cleanup {
        self.detached.store(true, Ordering::Relaxed);
        leave(self.channel.clone(), self.held.load(Ordering::Relaxed)).await
    }

    async fn call<T: DeserializeOwned>(
        &self,
        mut request: Value,
        within: Duration,
    ) -> Result<Stamped<T>, Error> {
        request["origin"] = self.config.origin.as_str().into();
        request["conversation"] = self.conversation.as_str().into();
        // A watcher's calls say that they hold nothing, since one may arrive after the release.
        if request["held"].is_null() {
            request["held"] = self.held.load(Ordering::Relaxed).into();
        }
        request["selectors"] = json!(selectors::load(&self.config)?);
        let within =
            within.saturating_add(PER_LINE * self.lines.load(Ordering::Relaxed).min(MOST_LINES));
        let reply = self.channel.call(&request.to_string(), within).await?;
        // The parser's own error could quote the conversation.
        match serde_json::from_str(&reply).map_err(|_| Error::Script("an odd answer".into()))? {
            Reply::Done(answer) => Ok(answer),
            Reply::BrokenSelectors(keys) => Err(Error::BrokenSelectors(keys)),
            Reply::Threw(name) => Err(Error::Script(name)),
        }
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        if let (false, Ok(runtime)) =
            (*self.detached.get_mut(), tokio::runtime::Handle::try_current())
        {
            runtime.spawn(leave(self.channel.clone(), false));
        }
    }
}

async fn leave(channel: Arc<dyn Channel>, release: bool) -> Cleanup {
    let request = json!({ "verb": "leave", "release": release });
    let reply = channel.call(&request.to_string(), PROMPTLY).await;
    let script = match reply.map(|reply| serde_json::from_str(&reply)) {
        Ok(Ok(Reply::Done(Stamped { value: true, .. }))) => Ok("the page script watches nothing"),
        Ok(_) => Err("the page script did not stop watching".to_owned()),
        Err(error @ (transport::Error::Silent | transport::Error::Frozen)) => {
            Err(error.to_string())
        }
        Err(_) => Ok("the page is no longer there"),
    };
    match (script, channel.detach(release).await.map_err(|error| error.to_string())) {
        (Ok(script), Ok(tab)) => Cleanup { released: true, proof: format!("{script}, and {tab}") },
        (Err(proof), _) | (_, Err(proof)) => Cleanup { released: false, proof },
    }
}
