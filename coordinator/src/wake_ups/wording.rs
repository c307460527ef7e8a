//! Gathers what a wake-up quotes, and takes the secrets out of it.

use std::sync::Arc;

use relay_redact::Redactor;
use relay_rules::{
    Binding, Exchange, Reason,
    route::{self, Need},
    wake_up::{self, Quoted},
};
use relay_storage::Part;

use crate::{Core, refusal::Result};

/// Only the question's first words are quoted, but a secret is known by all of it.
const QUESTION_BYTES: usize = 16 << 10;

/// Gathers the secrets that a conversation can come across, or says why it cannot. The folder and
/// the binding's environment file may be empty, or on another machine. It may block.
pub type FindSecrets =
    fn(target_kind: &str, folder: &str, env_file: &str) -> Result<Redactor, String>;

impl Core {
    pub(super) async fn redactor(&self, asked: &Binding) -> Result<Arc<Redactor>> {
        let stored = self.store.binding(&asked.name).await?.filter(|it| it.target == asked.target);
        let folder = stored.map(|it| it.label.folder).unwrap_or_default();
        let (find, env_file) = (self.wake_ups.find_secrets, asked.env_file.clone());
        let target = asked.target.clone();
        let found =
            blocking(move || find(target.kind(), &folder, &env_file.unwrap_or_default())).await?;
        Ok(Arc::new(found.map_err(|problem| Reason::RedactionFailed.because(problem))?))
    }

    /// `earlier` knows the secrets that there were before the turn.
    pub(super) async fn word_wake_up(
        &self,
        first: &Exchange,
        to: &Binding,
        earlier: Option<Arc<Redactor>>,
    ) -> Result<String> {
        let mut question =
            self.store.text(first.sequence, Part::Request).await?.unwrap_or_default();
        question.truncate(question.floor_char_boundary(QUESTION_BYTES));
        let reply = self.store.text(first.sequence, Part::Reply).await?;
        let present = match self.redactor(&first.frozen.binding).await {
            Err(refusal) if refusal.0.reason == Reason::RedactionFailed => {
                let (id, cause) = (&first.key().id, refusal.0.detail);
                return Ok(format!(
                    "This is Relay, not the user. There is news of the message {id}, but it cannot \
                     be redacted: {cause}. Call relay_wait with that id, or run: relay wait {id}"
                ));
            }
            present => present?,
        };
        let routes = self.carriers.routes_after_asking(&to.target).await;
        let (first, to) = (first.clone(), to.clone());
        blocking(move || {
            let redact = |text: &String| {
                let redactors = [&present].into_iter().chain(&earlier);
                redactors.fold(relay_redact::plain(text), |text, it| it.redact(&text).text)
            };
            let quoted = Quoted {
                question: redact(&question),
                reply: reply.as_ref().map(redact),
                notes: first.turn_notes.iter().map(redact).collect(),
                missing_proof: first.missing_proof().iter().map(redact).collect(),
            };
            wake_up::compose(&first, &quoted, |text| {
                route::senders(&to, &[], &routes, Need::Send, text, &[]).is_ok()
            })
        })
        .await
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    Ok(tokio::task::spawn_blocking(work).await.map_err(|_| Reason::ShuttingDown)?)
}
