//! One call to one carrier. Each has a deadline, and none is ever repeated.

use std::{pin::pin, time::Duration};

use relay_proto::{carrier as pb, time::span};
use relay_rules::{
    Answer, Attempt, Cause, Exchange, JournalPosition, LongPoll, Observation, Reason, Seal, Target,
    Window,
};
use relay_storage::Request;
use tonic::{Code, Response, Status, Streaming};

use super::{Carrier, SharedWait, Subject, agents, wire};

/// For a read or a send, beyond any time that the carrier was asked to wait.
const WORK: Duration = Duration::from_secs(120);
const RELEASE: Duration = Duration::from_secs(20);
pub(super) const HURRIED: Duration = Duration::from_secs(5);

/// One read of a conversation.
pub struct Read {
    target: Target,
    at_most: Duration,
    request: pb::ObserveRequest,
}

impl Read {
    /// It takes no hold, and does not wait.
    pub fn plain(subject: &Subject, window: &Window) -> Self {
        let request = pb::ObserveRequest {
            target: subject.target.to_string(),
            options: subject.options.clone(),
            binding: subject.is_being_bound,
            window: Some(wire::window(window)),
            wait: Some(span(Duration::ZERO)),
            ..Default::default()
        };
        Self { target: subject.target.clone(), at_most: Duration::ZERO, request }
    }

    pub fn of(exchange: &Exchange, window: &Window, hold: bool, wait: Option<LongPoll>) -> Self {
        let Self { target, request, .. } =
            Self::plain(&Subject::of(&exchange.frozen.binding), window);
        let starts_turn = !exchange.is_steer() && exchange.frozen.adoption.is_none();
        let needs_environment = starts_turn && exchange.frozen.binding.env_file.is_some();
        let (cursor, at_most) = wait.map(|wait| (wait.cursor, wait.at_most)).unwrap_or_default();
        let wait = Some(span(at_most));
        let request = pb::ObserveRequest { hold, needs_environment, cursor, wait, ..request };
        Self { target, at_most, request }
    }
}

impl Carrier {
    pub async fn describe(&self, advance: bool) -> Result<JournalPosition, Cause> {
        let mut client = self.client.clone();
        let answer = self.answer(HURRIED, client.describe(pb::DescribeRequest { advance })).await;
        self.learn(|known| match &answer {
            Ok(answer) => {
                let (declined, served) =
                    answer.routes.iter().cloned().partition(|it| it.declined.is_some());
                (known.routes, known.declined, known.trouble) = (Some(served), declined, None);
                known.journal = answer.journal.as_ref().map(|journal| journal.id.clone());
            }
            Err(cause) => known.trouble = Some(cause.detail.clone()),
        });
        Ok(wire::position(answer?.journal))
    }

    pub async fn observe(&self, read: Read) -> Result<(Observation, JournalPosition), Cause> {
        let Read { target, at_most, request } = read;
        // Pinned here, as a future that is passed on by value takes its room twice over.
        let mut client = self.client.clone();
        let answer = self.answer(self.work() + at_most, pin!(client.observe(request))).await?;
        let mut seen = wire::observation(answer.observation.unwrap_or_default());
        if !self.may_frame(&target) {
            wire::count_frames_as_text(&mut seen);
        }
        Ok((seen, wire::position(answer.journal)))
    }

    /// Has the carrier make a waiting read, and say only when that ends.
    pub fn share_wait(&self, read: Read) -> Option<SharedWait> {
        // The waiter keeps the time itself, or the host would be read twice when it is up.
        let wait = Some(span(read.at_most + WORK));
        self.shared_waits.begin(pb::ObserveRequest { wait, ..read.request })
    }

    pub async fn submit(
        &self,
        exchange: &Exchange,
        attempt: &Attempt,
        Request { text, attachments }: Request,
    ) -> Result<Answer, Cause> {
        let kind =
            if exchange.is_steer() { pb::SubmitKind::Steer } else { pb::SubmitKind::Message };
        // A steer joins a turn that has its environment already.
        let env_file = exchange.frozen.binding.env_file.clone().filter(|_| !exchange.is_steer());
        if env_file.is_some() && !self.takes_env_file(exchange.target()) {
            let detail = format!("carrier {} cannot apply an environment file", self.name);
            let obstacle = pb::Obstacle::new(pb::ObstacleCode::EnvironmentFailed, detail);
            return self.fate(Some(pb::Fate::not_accepted(obstacle, "the carrier was not called")));
        }
        let attachments = exchange.frozen.attachments.iter().zip(attachments);
        let request = pb::SubmitRequest {
            env_file: env_file.unwrap_or_default(),
            target: exchange.target().to_string(),
            attempt_id: attempt.id.clone(),
            journal_seen: Some(wire::cite(&attempt.journal)),
            kind: kind.into(),
            text,
            sha256: exchange.frozen.request.exact.to_string(),
            expected_boundary: attempt.boundary.as_ref().map(wire::boundary),
            expected_turn_id: attempt.turn.clone().unwrap_or_default(),
            options: exchange.frozen.binding.options.merged(),
            attachments: attachments
                .map(|(file, content)| wire::attachment(file, content))
                .collect(),
        };
        let answer = self.answer(self.work(), self.client.clone().submit(request)).await?;
        self.fate(answer.fate)
    }

    /// Its failure says nothing of the carrier's health, since a live view decides nothing.
    pub async fn follow(
        &self,
        request: pb::FollowRequest,
    ) -> Result<Streaming<pb::FollowResponse>, Status> {
        let answer = tokio::time::timeout(HURRIED, self.client.clone().follow(request)).await;
        Ok(answer.map_err(|late| Status::deadline_exceeded(late.to_string()))??.into_inner())
    }

    pub async fn seal(&self, target: &Target, seal: Seal, hurry: bool) -> Result<Answer, Cause> {
        let request = pb::ReleaseRequest { keep_hold: true, ..release(target, Some(seal)) };
        let deadline = if hurry { HURRIED } else { self.work() };
        let answer = self.answer(deadline, self.client.clone().release(request)).await?;
        self.fate(answer.fate)
    }

    pub async fn release(&self, target: &Target, seal: Option<Seal>) -> Result<Answer, Cause> {
        let answer =
            self.answer(RELEASE, self.client.clone().release(release(target, seal))).await?;
        let pb::Cleanup { released, proof } = answer.cleanup.unwrap_or_default();
        let (fate, proof) = (answer.fate.map(wire::fate), wire::brief(proof));
        Ok(Answer::Released { fate, released, proof })
    }

    fn work(&self) -> Duration {
        if self.works_through_agent() { agents::WORK } else { WORK }
    }

    fn fate(&self, fate: Option<pb::Fate>) -> Result<Answer, Cause> {
        let silent = || Reason::HostError.because(format!("carrier {} gave no fate", self.name));
        fate.map(|fate| Answer::Fate(wire::fate(fate))).ok_or_else(silent)
    }

    async fn answer<T>(
        &self,
        deadline: Duration,
        call: impl Future<Output = Result<Response<T>, Status>>,
    ) -> Result<T, Cause> {
        answer_of(&self.name, deadline, call).await.inspect_err(|cause| {
            if cause.reason == Reason::CarrierUnavailable {
                self.learn(|known| known.trouble = Some(cause.detail.clone()));
            }
        })
    }
}

pub(super) async fn answer_of<T>(
    carrier: &str,
    deadline: Duration,
    call: impl Future<Output = Result<Response<T>, Status>>,
) -> Result<T, Cause> {
    let problem = match tokio::time::timeout(deadline, call).await {
        Ok(Ok(answer)) => return Ok(answer.into_inner()),
        Ok(Err(status)) if status.code() == Code::OutOfRange => {
            return Err(Reason::ReadCutOff.because("the read is over the limit of 96 MiB"));
        }
        Ok(Err(status)) => wire::brief(relay_service::explain(&status)),
        Err(_) => format!("no answer within {deadline:?}"),
    };
    Err(Reason::CarrierUnavailable.because(format!("carrier {carrier}: {problem}")))
}

fn release(target: &Target, seal: Option<Seal>) -> pb::ReleaseRequest {
    pb::ReleaseRequest {
        target: target.to_string(),
        journal_seen: seal.as_ref().map(|seal| wire::cite(&seal.journal)),
        attempt_id: seal.map(|seal| seal.attempt_id).unwrap_or_default(),
        keep_hold: false,
    }
}
