//! The three steps of a round. Each can be begun again from the saved state at any point.

use std::path::Path;

use relay_kit::{Exit, Failure, Outcome, Reason, Secrets, render::word, sha256};
use relay_sdk::{
    Client,
    v1::{Delivery, Exchange, ExchangeState, Message},
};
use tokio::sync::watch;
use tracing::Instrument;

use crate::{
    advisor::Advisor,
    check,
    echo::Fingerprint,
    events, exchange,
    folder::{Folder, Text},
    goal::{Ending, Goal},
    handover,
    instruction::{Consumed, Past},
    lock::Locks,
    person::Person,
    state::{State, Step, session_binding},
    worker::Worker,
};

/// Said of an exchange that the coordinator once confirmed and no longer has.
const LOST: &str = "Relay's store was replaced, and has no record of it";

pub struct Loop {
    pub client: Client,
    pub advisor: Advisor,
    pub worker: Worker,
    pub person: Person,
    pub goal: Goal,
    pub secrets: Secrets,
    pub state: State,
    pub folder: Folder,
    pub _locks: Locks,
}

impl Loop {
    /// Returns when the goal is reached or `most` rounds are done. A round that is open is finished
    /// in any case.
    pub async fn rounds(&mut self, most: u32) -> Outcome<Ending> {
        loop {
            let round = self.state.round + u32::from(self.state.step == Step::Listening);
            let span = || {
                let span = tracing::info_span!("loop.round", round);
                if let Ok(traceparent) = std::env::var("TRACEPARENT") {
                    relay_service::trace::set_parent(&span, &traceparent);
                }
                span
            };

            let task = self.goal.task.as_ref().map(sha256);
            let ending = match self.state.step {
                Step::Listening if task.is_some() && task != self.state.task => {
                    self.open_with(task).await.map(|()| None)?
                }
                Step::Listening if self.state.rounds_in_run >= most => Some(self.at_cap().await?),
                Step::Opening => self.post().instrument(span()).await.map(|()| None)?,
                _ => self.round().instrument(span()).await?,
            };
            if let Some(ending) = ending {
                return Ok(ending);
            }
        }
    }

    /// Readies the message that tells the advisor the task with this digest.
    async fn open_with(&mut self, task: Option<String>) -> Outcome {
        self.ready_worker().await?;
        let opening = handover::redact(&self.goal.opening().unwrap_or_default(), &self.secrets)?;
        self.folder.keep(Text::Handover, &opening)?;
        (self.state.task, self.state.tasks) = (task, self.state.tasks + 1);
        self.person.out.quote("opening", &opening);
        self.enter(Step::Opening)
    }

    /// The advisor's reply to the last handover may still say that the job is done.
    async fn at_cap(&mut self) -> Outcome<Ending> {
        if self.goal.until.is_some() {
            let handover = self.folder.last_handover()?;
            let reply = self.advisor.present_instruction(self.past(handover.as_ref())).await?;
            if let Some(last) = reply.filter(|it| self.goal.is_declared_in(&it.text)) {
                return self.end_with(last);
            }
        }
        Ok(Ending::MaxRounds)
    }

    async fn round(&mut self) -> Outcome<Option<Ending>> {
        let is_resumed = self.state.step != Step::Listening;
        if is_resumed {
            self.person.out.note(format_args!("round {}: taking it up again", self.state.round));
        } else if let Some(ending) = self.listen().await? {
            return Ok(Some(ending));
        }
        if self.state.step == Step::Working
            && let Some(ending) = self.work(is_resumed).await?
        {
            return Ok(Some(ending));
        }
        self.post().await.map(|()| None)
    }

    fn past<'a>(&'a self, handover: Option<&'a Fingerprint>) -> Past<'a> {
        Past {
            consumed: self.state.consumed.as_ref(),
            after: self.state.after.as_deref(),
            handover,
        }
    }

    async fn listen(&mut self) -> Outcome<Option<Ending>> {
        self.ready_worker().await?;
        let handover = self.folder.last_handover()?;
        let instruction = self.advisor.next_instruction(self.past(handover.as_ref())).await?;
        if self.goal.is_declared_in(&instruction.text) {
            return self.end_with(instruction).map(Some);
        }

        let consumed = Consumed::new(&instruction, self.state.consumed.as_ref());
        if consumed.goes_in_circles() {
            events::instruction_rejected("repeated", Some(&instruction.id));
            let detail = "the advisor gave the same instruction three times running";
            let remedy = "Ask the advisor for another, and start the loop again.";
            return Err(Failure::new(Reason::InstructionRepeated, detail, remedy));
        }
        self.person.approve(self.state.round + 1, &instruction.text, &self.state.dir).await?;

        self.folder.keep(Text::Instruction, &instruction.text)?;
        self.state.round += 1;
        (self.state.consumed, self.state.after) = (Some(consumed), Some(instruction.id));
        self.enter(Step::Working).map(|()| None)
    }

    /// The reply that ends a run is consumed, so that no later run gives it to the worker.
    fn end_with(&mut self, last: Message) -> Outcome<Ending> {
        self.person.out.quote("the advisor's last word", &last.text);
        (self.state.consumed, self.state.after) = (Some(Consumed::new(&last, None)), Some(last.id));
        self.finish(Ending::Until)
    }

    fn finish(&mut self, ending: Ending) -> Outcome<Ending> {
        (self.state.stopped, self.state.task) = (Some(ending.to_string()), None);
        self.enter(Step::Listening).map(|()| ending)
    }

    async fn work(&mut self, is_resumed: bool) -> Outcome<Option<Ending>> {
        let (report, halt) = self.run_instruction(is_resumed).await?;
        // The worker may have written secrets of its own.
        self.learn_secrets()?;
        let mut handover = handover::redact(&report, &self.secrets)?;
        let (round, out) = (self.state.round, self.person.out);
        if let Some(command) = self.goal.check.clone().filter(|_| halt.is_none()) {
            out.note(format_args!("round {round}: running the check"));
            let Some(failed) = check::run(&command, &self.state.dir).await? else {
                // Whatever the advisor said to a handover, the next run would take for an instruction.
                out.quote(&format!("round {round}: the worker's answer"), &handover);
                self.state.rounds_in_run += 1;
                return self.finish(Ending::CheckPassed).map(Some);
            };
            self.learn_secrets()?;
            handover = format!("{handover}\n\n{}", failed.report(&command, &self.secrets)?);
        }
        self.folder.keep(Text::Handover, &handover)?;
        self.enter(Step::Posting)?;
        out.quote(&format!("round {round}: handover"), &handover);
        halt.map_or(Ok(None), Err)
    }

    /// Returns what the advisor is to be told, not yet redacted, and any reason to stop first.
    async fn run_instruction(&mut self, is_resumed: bool) -> Outcome<(String, Option<Failure>)> {
        if !exchange::exists(&self.client, &self.state).await? {
            if self.state.frozen {
                return Ok((handover::unfinished(LOST), None));
            }
            let instruction = self.folder.kept(Text::Instruction)?;
            if is_resumed {
                self.approve_again(&instruction).await?;
            }
            let binding = self.ready_worker().await?;
            match exchange::start(&self.client, &self.state, &binding, instruction).await {
                Err(error) if handover::REWORDING_HELPS.contains(&error.reason()) => {
                    return Ok((handover::not_run(&error.to_string()), None));
                }
                started => started?,
            }
        }
        let work = self.follow().await?;
        let halt = self.state.bound_worker.as_ref().and_then(|_| handover::needs_a_person(&work));
        Ok((handover::of(&work), halt))
    }

    async fn approve_again(&mut self, instruction: &str) -> Outcome {
        let approval = self.person.approve(self.state.round, instruction, &self.state.dir).await;
        if approval.as_ref().is_err_and(|failure| failure.reason == Reason::Declined) {
            self.enter(Step::Listening)?;
        }
        approval
    }

    async fn post(&mut self) -> Outcome {
        if !exchange::exists(&self.client, &self.state).await? {
            if self.state.frozen {
                return self.give_up_post("exchange_lost", LOST);
            }
            self.advisor.check().await?;
            let (name, handover) = (&self.advisor.name, self.folder.kept(Text::Handover)?);
            if let Err(error) = exchange::start(&self.client, &self.state, name, handover).await {
                return Err(self.unsent(error.reason(), &error.to_string(), error.remedy()));
            }
        }
        let post = self.follow().await?;
        match post.delivery() {
            Delivery::Delivered => {
                if post.state() != ExchangeState::Completed {
                    self.person.out.note(format_args!("the handover arrived, but {}", post.detail));
                }
                self.state.after = post.remote_user_turn_id.or(self.state.after.take());
                self.end_round()
            }
            Delivery::NotSent => {
                let failure = self.unsent(&post.reason, &post.detail, "");
                (self.state.unsent_posts, self.state.frozen) = (self.state.unsent_posts + 1, false);
                self.folder.save(&self.state)?;
                self.advisor.check_reason(&post.reason, &post.detail).and(Err(failure))
            }
            _ => self.give_up_post(&post.reason, &post.detail),
        }
    }

    /// For a handover that provably did not leave, and so can be posted again.
    fn unsent(&self, reason: &str, detail: &str, remedy: &str) -> Failure {
        events::handover_failed(&self.state.exchange_id().unwrap_or_default(), reason, "not_sent");
        let remedy = format!(
            "{remedy}\nIt is kept in {}.\nPut that right and start the loop again: it posts the \
             handover, and does not repeat the work.",
            self.folder.path(Text::Handover).display()
        );
        let detail = format!("the handover was not posted: {detail} ({reason})");
        Failure::new(Reason::HandoverFailed, detail, remedy.trim_start())
    }

    /// For a handover that may have arrived. Only a person can tell whether to send it again.
    fn give_up_post(&mut self, reason: &str, detail: &str) -> Outcome {
        events::handover_failed(&self.state.exchange_id().unwrap_or_default(), reason, "unknown");
        self.end_round()?;
        let remedy = format!(
            "Read the conversation. If the handover is missing, send it yourself; it is kept in \
             {}.\nThen start the loop again.",
            self.folder.path(Text::Handover).display()
        );
        let detail = format!("the handover may or may not have arrived: {detail}");
        Err(Failure::new(Reason::HandoverUncertain, detail, remedy).with_exit(Exit::Uncertain))
    }

    /// Waits for the end of the present step's exchange, and keeps the person informed.
    async fn follow(&mut self) -> Outcome<Exchange> {
        self.state.frozen = true;
        self.folder.save(&self.state)?;
        let Self { client, worker, person, state, .. } = self;
        let id = state.exchange_id().unwrap_or_default();
        let is_own_worker = state.step == Step::Working && state.bound_worker.is_none();
        let session = state.session.as_deref().filter(|_| is_own_worker);
        let (latest, mut changes) = watch::channel(Exchange::default());
        let inform = async {
            while changes.changed().await.is_ok() {
                if let Some(session) = session {
                    tokio::select! {
                        biased;
                        _ = changes.wait_for(|exchange| exchange.reason != "paused") => {}
                        () = worker.attend(session, state.major_version, person) => {}
                    }
                }
                let exchange = changes.borrow_and_update().clone();
                let is_new_doubt =
                    exchange.state() == ExchangeState::Uncertain && !person.was_told_of_doubt;
                if is_new_doubt && state.step != Step::Working {
                    events::handover_failed(&id, &exchange.reason, &word(exchange.delivery()));
                }
                person.tell(&exchange);
            }
        };
        let (ended, ()) = tokio::join!(exchange::follow(client, &id, latest), inform);
        Ok(ended?)
    }

    /// Returns the worker's binding, and learns the secrets that the worker can come across.
    async fn ready_worker(&mut self) -> Outcome<String> {
        if let Some(bound) = self.state.bound_worker.clone() {
            if let Some(api) = self.worker.check_bound(&bound).await? {
                self.learn_server_secrets(&api).await?;
            }
            return self.learn_secrets().map(|()| bound.name);
        }
        let api = self.worker.connect(&self.state).await?;
        self.learn_server_secrets(&api).await?;
        self.learn_secrets()?;
        let session = self.worker.session(&api, &self.state).await?;
        self.state.major_version = api.major();
        let is_new = self.state.session.replace(session.clone()).as_ref() != Some(&session);
        if is_new {
            self.folder.save(&self.state)?;
            self.person.out.note(format_args!("the worker is `{}`", session_binding(&session)));
        }
        self.worker.bind(&api, &session, is_new).await?;
        Ok(session_binding(&session))
    }

    async fn learn_server_secrets(&mut self, api: &relay_opencode::Connected) -> Outcome {
        self.secrets.add(api.password().unwrap_or_default());
        self.secrets.add_variables(self.worker.service_variables(api).await?);
        Ok(())
    }

    /// The worker can quote a value long after it has changed or deleted the file that held it.
    fn learn_secrets(&mut self) -> Outcome {
        self.secrets.add_workers(self.worker.home.path())?;
        if let Some(file) = &self.worker.env_file {
            self.secrets.add_dotenv_file(Path::new(file))?;
        }
        let present = Secrets::dotenv_files(Path::new(&self.state.dir))?;
        for text in self.folder.remember_dotenv(present)? {
            self.secrets.add_dotenv(&text);
        }
        Ok(())
    }

    fn end_round(&mut self) -> Outcome {
        self.state.rounds_in_run += u32::from(self.state.step == Step::Posting);
        self.enter(Step::Listening)
    }

    fn enter(&mut self, step: Step) -> Outcome {
        (self.state.step, self.state.frozen, self.state.unsent_posts) = (step, false, 0);
        self.folder.save(&self.state)
    }
}
