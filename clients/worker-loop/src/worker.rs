//! The worker: checking one that the user has bound, or making and binding a session, and what
//! that asks of a person.

use std::{
    ffi::OsString,
    io::{self, IsTerminal},
};

use relay_kit::{Failure, Outcome, Output, Reason};
use relay_opencode::{Connected, Error, LOOK_EVERY, Major, Server};
use relay_sdk::{Client, v1::CreateBindingRequest};
use tokio::time::sleep;

use crate::{
    exchange::patiently,
    person::Person,
    state::{BoundWorker, State, session_binding},
};

const SAME_SERVER: &str = "Relay reads RELAY_OPENCODE_URL when it starts. If that has changed, \
                           run `relay restart`, and start the loop again.";

pub struct Worker {
    pub server: Server,
    pub home: relay_service::Home,
    pub env_file: Option<String>,
    pub client: Client,
    pub out: Output,
}

impl Worker {
    /// Fails if the name now stands for another conversation. Returns the server of an OpenCode
    /// worker, which has secrets of its own.
    pub async fn check_bound(&mut self, worker: &BoundWorker) -> Outcome<Option<Connected>> {
        let BoundWorker { name, conversation } = worker;
        let binding = match patiently(async || self.client.binding(name).await).await {
            Err(error) if error.is_not_found() => None,
            binding => Some(binding?).filter(|it| it.target == *conversation),
        };
        let Some(binding) = binding else {
            crate::events::conversation_changed(conversation, "identity_changed");
            let detail = format!("the worker `{name}` is no longer bound to {conversation}");
            let remedy = "Start the loop again with the worker that you mean.";
            return Err(Failure::new(Reason::ConversationChanged, detail, remedy));
        };
        self.env_file = Some(binding.env_file).filter(|file| !file.is_empty());
        if !conversation.starts_with("opencode:") {
            return Ok(None);
        }
        let pinned = binding.options.get(Major::OPTION);
        let major = Major::ALL.into_iter().find(|major| pinned == Some(&major.to_string()));
        self.server.connect(major).await.map(Some).map_err(unavailable)
    }

    /// The server that has the loop's session, or else whichever there is.
    pub async fn connect(&self, state: &State) -> Outcome<Connected> {
        match self.server.connect(state.session.as_ref().map(|_| state.major_version)).await {
            Err(Error::OtherMajor { .. } | Error::NoService { .. }) => {
                self.server.connect(None).await
            }
            connected => connected,
        }
        .map_err(unavailable)
    }

    /// What the worker's commands can come across, if `api` is the person's service.
    pub async fn service_variables(&self, api: &Connected) -> Outcome<Vec<(String, OsString)>> {
        let host = relay_kit::hosts::all().iter().find(|host| host.kind == "opencode");
        match host.and_then(|host| host.foreign_variables).filter(|_| api.service_pid().is_some()) {
            Some(find) => find().await.map_err(|cause| unavailable(io::Error::other(cause).into())),
            None => Ok(Vec::new()),
        }
    }

    /// The loop's session, or a new one if it has none that can be used.
    pub async fn session(&self, api: &Connected, state: &State) -> Outcome<String> {
        if let Some(id) = &state.session {
            let fate = match api.open(id).await {
                // The other version may have a copy, but the binding is not to that.
                _ if api.major() != state.major_version => "of another version of OpenCode",
                Ok(session) if !session.is_archived() => return Ok(id.clone()),
                Ok(_) | Err(Error::NotFound) => "archived or gone",
                Err(error) => return Err(unavailable(error)),
            };
            self.out.note(format_args!("the worker's session {id} is {fate}"));
        }
        api.create_worker(&state.dir, &state.advisor).await.map_err(unavailable)
    }

    pub async fn bind(&self, api: &Connected, session: &str, is_new: bool) -> Outcome {
        let request = CreateBindingRequest {
            name: session_binding(session),
            target: format!("opencode:{session}"),
            allow_send: true,
            options: [(Major::OPTION.into(), api.major().to_string())].into(),
            env_file: self.env_file.clone().unwrap_or_default(),
            evidence: "made by `relay loop` for its worker".to_owned(),
            ..Default::default()
        };
        let bound = patiently(async || self.client.bind(request.clone()).await).await;
        let bound = bound.map_err(|error| match Reason::of(&error) {
            Reason::TargetNotFound | Reason::Denied | Reason::CarrierUnavailable => {
                let detail = format!("Relay cannot use the worker on {}: {error}", api.url());
                Failure::new(Reason::WorkerUnavailable, detail, SAME_SERVER)
            }
            _ => error.into(),
        })?;
        // Servers share their sessions. It is no error, as a container has other addresses.
        let observed = bound.evidence.unwrap_or_default().observed;
        if is_new && !observed.contains(api.url().as_str()) {
            let url = api.url();
            self.out.note(format_args!("warning: the loop uses {url}, but Relay sees {observed}"));
            self.out.note(format_args!("  {SAME_SERVER}"));
        }
        Ok(())
    }

    /// Puts each of the worker's prompts to the person, for as long as it is polled.
    pub async fn attend(&self, session: &str, major: Major, person: &mut Person) {
        if let Err(error) = self.put_prompts(session, major, person).await {
            self.out.note(format_args!("cannot read what the worker is asking: {error}"));
        }
        std::future::pending().await
    }

    async fn put_prompts(&self, id: &str, major: Major, person: &mut Person) -> Result<(), Error> {
        let api = self.server.connect(Some(major)).await?;
        let session = api.open(id).await?;
        loop {
            let Some(ask) = session.asks().await?.into_iter().next() else {
                sleep(LOOK_EVERY).await;
                continue;
            };
            self.out.quote(&format!("the worker asks {}", ask.subject()), &ask.details);
            // Input from a pipe was written before the question was known.
            let is_settled = io::stdin().is_terminal()
                && session.put(&ask, async |it| person.keyboard.ask(it).await).await?;
            if !is_settled {
                let name = session_binding(id);
                self.out.note(format_args!("To answer it, run `relay attach {name}`."));
                session.until_answered(&ask).await?;
            }
        }
    }
}

fn unavailable(error: Error) -> Failure {
    Failure::new(Reason::WorkerUnavailable, error.to_string(), "Then start the loop again.")
}
