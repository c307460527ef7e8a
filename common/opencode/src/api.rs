//! The calls of OpenCode 1.

use std::{collections::HashMap, ops::Deref, path::Path, process::Command};

use reqwest::RequestBuilder;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

use crate::{
    Connection, Error,
    connection::parse,
    names::Status,
    wire::{Message, Prompt, Rule, Session, WORKER_TITLE},
};

/// OpenCode lists only a hundred unless it is told a number.
const MOST_SESSIONS: u64 = 100_000;

/// A server of OpenCode 1.
pub struct Api(pub(crate) Connection);

impl Deref for Api {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.0
    }
}

/// Part of a session's history, oldest first.
pub struct Batch {
    pub messages: Vec<Message>,
    /// Leads to older messages, if there are any.
    pub older: Option<String>,
}

impl Api {
    /// OpenCode's own terminal interface, showing `session` and working through this server.
    pub fn interface(&self, program: &Path, session: &Session) -> Command {
        let mut command = Command::new(program);
        command.args(["attach", self.url().as_str().trim_end_matches('/')]);
        command.args(["--session", &session.id, "--dir", &session.directory]);
        self.give_password(&mut command);
        command
    }

    pub async fn session(&self, id: &str) -> Result<Session, Error> {
        // Other routes share the path, such as `/session/status`.
        if !id.starts_with("ses") {
            return Err(Error::NotFound);
        }
        self.read(self.get(&["session", id])).await
    }

    /// Makes the session of the loop's worker, whose model puts its questions into its reply and
    /// not into a dialog.
    pub async fn create_worker(&self, directory: &str, advisor: &str) -> Result<Session, Error> {
        let title = format!("{WORKER_TITLE}{advisor}");
        let body = json!({ "title": title, "permission": [Rule::no_questions()] });
        self.read(self.post(&["session"]).query(&[("directory", directory)]).json(&body)).await
    }

    /// The ids of the sessions that this process is running in `session`'s directory. Asked without
    /// the directory, it would call them all idle.
    pub async fn running_beside(&self, session: &Session) -> Result<Vec<String>, Error> {
        #[derive(Deserialize)]
        struct Entry {
            #[serde(rename = "type")]
            status: Status,
        }
        let all: HashMap<String, Entry> =
            self.read(self.get_beside(session, &["session", "status"])).await?;
        Ok(all.into_iter().filter(|(_, it)| it.status != Status::Idle).map(|(id, _)| id).collect())
    }

    /// The sessions that are running, in any folder, on a server that started at this Unix
    /// millisecond. OpenCode tells only of one folder at a time, and a prompt updates its session.
    pub async fn running_since(&self, started: u64) -> Result<Vec<Session>, Error> {
        let request = self.get(&["experimental", "session"]).query(&[("archived", true)]);
        let request = request.query(&[("start", started), ("limit", MOST_SESSIONS)]);
        let mut sessions: Vec<Session> = self.read(request).await?;
        let mut running = HashMap::new();
        for session in &sessions {
            if !running.contains_key(&session.directory) {
                running.insert(session.directory.clone(), self.running_beside(session).await?);
            }
        }
        sessions.retain(|it| running.get(&it.directory).is_some_and(|ids| ids.contains(&it.id)));
        Ok(sessions)
    }

    /// Stops the session's turn and its commands, as Escape does.
    pub async fn abort(&self, session: &Session) -> Result<(), Error> {
        let request = self.post(&["session", &session.id, "abort"]);
        self.send(request.query(&[("directory", &session.directory)])).await.map(drop)
    }

    /// The newest `limit` messages, or the newest before an earlier batch's `older`.
    pub async fn messages(
        &self,
        session: &str,
        limit: usize,
        before: Option<&str>,
    ) -> Result<Batch, Error> {
        let request = self.get(&["session", session, "message"]).query(&[("limit", limit)]);
        let response = self.send(request.query(&[("before", before)])).await?;
        let older = response.headers().get("x-next-cursor").and_then(|value| value.to_str().ok());
        let older = older.map(String::from);
        Ok(Batch { messages: parse(response).await?, older })
    }

    pub async fn message(&self, session: &str, id: &str) -> Result<Option<Message>, Error> {
        match self.read(self.get(&["session", session, "message", id])).await {
            Err(Error::NotFound) => Ok(None),
            message => message.map(Some),
        }
    }

    /// Whether `session` has been prompted through the unfinished `/api` routes, whose messages
    /// and runs the classic ones do not show.
    pub async fn has_hidden_history(&self, session: &str) -> Result<bool, Error> {
        #[derive(Deserialize)]
        struct Listing {
            data: Vec<IgnoredAny>,
        }
        let request = self.get(&["api", "session", session, "message"]).query(&[("limit", 1)]);
        match self.read::<Listing>(request).await {
            Err(Error::NotFound) => Ok(false),
            listing => Ok(!listing?.data.is_empty()),
        }
    }

    /// Whether the session's model is known to take only text.
    pub async fn takes_no_images(&self, session: &Session) -> Result<bool, Error> {
        let Some(model) = &session.model else { return Ok(false) };
        let listed: Value = self.read(self.get_beside(session, &["config", "providers"])).await?;
        let mut providers = listed["providers"].as_array().into_iter().flatten();
        let provider = providers.find(|provider| provider["id"] == model.provider_id);
        Ok(provider.is_some_and(|it| {
            it["models"][&model.model_id]["capabilities"]["input"]["image"] == false
        }))
    }

    /// Asks for `prompt` to be stored and run. Success does not mean that either has happened.
    #[tracing::instrument(name = "opencode.start", skip_all)]
    pub async fn start(&self, session: &str, prompt: Prompt) -> Result<(), Error> {
        self.send(self.post(&["session", session, "prompt_async"]).json(&prompt.0)).await.map(drop)
    }

    /// Stores `prompt` for a run in progress to pick up. It never starts one.
    #[tracing::instrument(name = "opencode.store", skip_all)]
    pub async fn store(&self, session: &str, mut prompt: Prompt) -> Result<(), Error> {
        prompt.0["noReply"] = true.into();
        self.send(self.post(&["session", session, "message"]).json(&prompt.0)).await.map(drop)
    }

    pub(crate) fn get_beside(&self, session: &Session, path: &[&str]) -> RequestBuilder {
        self.get(path).query(&[("directory", &session.directory)])
    }
}
