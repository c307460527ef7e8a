//! The coordinator's side of the contract, reduced to what the checks need.

use std::{cell::RefCell, collections::BTreeMap};

use anyhow::{Context, Result, ensure};
use relay_proto::{
    MAX_MESSAGE_BYTES,
    carrier::{carrier_service_client::CarrierServiceClient as Client, observe_request::Window, *},
};
use relay_service::{Channel, Token, Trust};
use sha2::{Digest, Sha256};
use tonic::Request;

use super::Driver;
use crate::{PATIENCE, wait_for};

pub(super) struct Probe<'a> {
    pub(super) driver: &'a dyn Driver,
    pub(super) target: String,
    pub(super) route: Route,
    /// Where the conversation ended before the first check.
    pub(super) start: Boundary,
    /// Texts that must never arrive.
    pub(super) refused: RefCell<Vec<String>>,
    /// What the carrier pinned when the target was bound.
    options: BTreeMap<String, String>,
    url: &'a str,
    trust: &'a Trust,
    client: Client<Channel>,
}

/// A well-formed attempt, under a new id, at sending `text` after `boundary`.
pub fn attempt(target: &str, text: &str, boundary: &str, seen: JournalPosition) -> SubmitRequest {
    SubmitRequest {
        target: target.to_owned(),
        attempt_id: uuid::Uuid::new_v4().simple().to_string(),
        journal_seen: Some(seen),
        kind: SubmitKind::Message.into(),
        text: text.to_owned(),
        sha256: hex::encode(Sha256::digest(text)),
        expected_boundary: Some(Boundary { message_id: boundary.to_owned() }),
        ..SubmitRequest::default()
    }
}

pub(super) fn messages(observation: &Observation) -> impl Iterator<Item = &Message> {
    observation.turns.iter().flat_map(|turn| &turn.messages)
}

/// Words that every display leaves alone, and that no other check uses.
pub(super) fn unique_text() -> String {
    format!("Conformance check {}, please answer in one word", fastrand::u64(..))
}

fn timed<T>(message: T) -> Request<T> {
    let mut request = Request::new(message);
    request.set_timeout(PATIENCE);
    request
}

impl<'a> Probe<'a> {
    pub(super) async fn connect(
        url: &'a str,
        token: &Token,
        trust: &'a Trust,
        driver: &'a dyn Driver,
    ) -> Result<Self> {
        let channel = Channel::new(url, Some(token), trust)?;
        let mut client = Client::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES);
        let target = driver.conversation().await?;
        let described = client.describe(timed(DescribeRequest::default())).await;
        let described = described.with_context(|| format!("Describe at {url}"))?.into_inner();
        ensure!(described.journal.is_some_and(|at| !at.id.is_empty()), "Describe has no journal");
        let serves = |route: &Route| target.starts_with(&format!("{}:", route.target_kind));
        let route = described.routes.into_iter().find(serves);
        let route = route.with_context(|| format!("Describe has no route for {target}"))?;
        ensure!(route.can_observe && route.can_send, "the route must both read and send");
        let (start, refused, options) = Default::default();
        let mut probe = Self { driver, target, route, start, refused, options, url, trust, client };
        let bind =
            ObserveRequest { binding: true, hold: false, ..probe.request(Window::LastTurns(1)) };
        probe.options = probe.observe(bind).await?.0.pinned_options;
        probe.start = probe.prepare("").await?.expected_boundary.unwrap_or_default();
        Ok(probe)
    }

    pub(super) fn channel(&self, token: Option<&Token>) -> Result<Channel> {
        Ok(Channel::new(self.url, token, self.trust)?)
    }

    /// A read of `window` that takes the hold.
    pub(super) fn request(&self, window: Window) -> ObserveRequest {
        let (target, options) = (self.target.clone(), self.options.clone());
        ObserveRequest {
            target,
            options,
            window: Some(window),
            hold: true,
            ..ObserveRequest::default()
        }
    }

    pub(super) async fn observe(
        &self,
        request: ObserveRequest,
    ) -> Result<(Observation, JournalPosition)> {
        let answer = self.client.clone().observe(timed(request)).await?.into_inner();
        answer.observation.zip(answer.journal).context("Observe lacks observation or journal")
    }

    pub(super) async fn submit(&self, attempt: &SubmitRequest) -> Result<(Fate, JournalPosition)> {
        let attempt = SubmitRequest { options: self.options.clone(), ..attempt.clone() };
        let answer = self.client.clone().submit(timed(attempt)).await?.into_inner();
        answer.fate.zip(answer.journal).context("Submit lacks fate or journal")
    }

    pub(super) async fn release(&self, request: ReleaseRequest) -> Result<ReleaseResponse> {
        Ok(self.client.clone().release(timed(request)).await?.into_inner())
    }

    pub(super) async fn seal(&self, attempt: &SubmitRequest) -> Result<Fate> {
        let request = ReleaseRequest {
            target: attempt.target.clone(),
            attempt_id: attempt.attempt_id.clone(),
            journal_seen: attempt.journal_seen.clone(),
            keep_hold: true,
        };
        self.release(request).await?.fate.context("a seal has no fate")
    }

    /// Waits until the conversation is idle and settled, and makes an attempt that would succeed.
    pub(super) async fn prepare(&self, text: &str) -> Result<SubmitRequest> {
        wait_for("the conversation to be idle", async || {
            let (read, journal) = self.observe(self.request(Window::LastTurns(1))).await?;
            ensure!(read.obstacle.is_none(), "a read met {:?}", read.obstacle);
            let last = messages(&read).last();
            let ready = read.activity() == Activity::Idle && last.is_none_or(|m| !m.provisional);
            let boundary = last.map_or("", |message| &message.id);
            Ok(ready.then(|| attempt(&self.target, text, boundary, journal)))
        })
        .await
    }

    /// Waits for the turn that `attempt` began to complete, and returns the read that shows it.
    pub(super) async fn answered(&self, attempt: &SubmitRequest) -> Result<Observation> {
        let boundary = attempt.expected_boundary.clone().unwrap_or_default();
        wait_for("the message and a completed reply", async || {
            let (read, _) = self.observe(self.request(Window::After(boundary.clone()))).await?;
            let done = read.turns.iter().any(|turn| {
                turn.end() == TurnEnd::Completed
                    && turn.messages.iter().any(|message| message.text.trim() == attempt.text)
                    && turn.messages.iter().all(|message| !message.provisional)
            });
            Ok(done.then_some(read))
        })
        .await
    }

    /// Checks how often `text` arrived, by the carrier's read and by the host's log.
    pub(super) async fn expect_arrivals(&self, text: &str, expected: usize) -> Result<()> {
        let (read, _) = self.observe(self.request(Window::After(self.start.clone()))).await?;
        let is_it =
            |message: &&Message| message.role() == Role::User && message.text.trim() == text;
        let shown = messages(&read).filter(is_it).count();
        ensure!(shown == expected, "the text is shown {shown} times, not {expected}");
        let logged = self.driver.times_received(&self.target, text).await?.unwrap_or(shown);
        ensure!(logged == expected, "the host received the text {logged} times, not {expected}");
        Ok(())
    }
}
