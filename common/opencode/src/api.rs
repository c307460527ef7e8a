//! The calls. Each has a deadline, and none is ever repeated.

use std::{collections::HashMap, path::Path, process::Command, time::Duration};

use relay_base::causes;
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode};
use serde::{Deserialize, de::DeserializeOwned, de::IgnoredAny};
use serde_json::json;
use url::Url;

use crate::{
    Error,
    names::Status,
    wire::{Message, Prompt, Rule, Session, WORKER_TITLE},
};

const DEADLINE: Duration = Duration::from_secs(60);
const MAX_ANSWER_MEBIBYTES: usize = 256;

/// OpenCode lists only a hundred unless it is told a number.
const MOST_SESSIONS: u64 = 100_000;

/// A server that has answered its health check.
pub struct Api {
    http: Client,
    url: Url,
    user: String,
    password: Option<String>,
    version: String,
}

/// Part of a session's history, oldest first.
pub struct Batch {
    pub messages: Vec<Message>,
    /// Leads to older messages, if there are any.
    pub older: Option<String>,
}

impl Api {
    pub(crate) fn new(http: Client, url: Url, user: &str, password: Option<String>) -> Self {
        Self { http, url, user: user.to_owned(), password, version: String::new() }
    }

    pub fn url(&self) -> &Url {
        &self.url
    }

    /// A worker's shell inherits it, so it has to be redacted from whatever a worker says.
    pub fn password(&self) -> Option<&str> {
        self.password.as_deref()
    }

    pub fn version(&self) -> &str {
        &self.version
    }

    /// OpenCode's own terminal interface, showing `session` and working through this server.
    pub fn interface(&self, program: &Path, session: &Session) -> Command {
        let mut command = Command::new(program);
        command.args(["attach", self.url.as_str().trim_end_matches('/')]);
        command.args(["--session", &session.id, "--dir", &session.directory]);
        // Every user of the machine can read a command's arguments.
        command.env("OPENCODE_SERVER_USERNAME", &self.user);
        command.env("OPENCODE_SERVER_PASSWORD", self.password().unwrap_or_default());
        command
    }

    /// Makes the health check, which gives the version.
    pub(crate) async fn greet(&mut self) -> Result<(), Error> {
        #[derive(Deserialize)]
        struct Info {
            version: String,
        }
        match self.read::<Info>(self.get(&["global", "health"])).await {
            Ok(info) => self.version = info.version,
            // OpenCode 2 serves a web page there, and has its version elsewhere.
            Err(Error::NotFound | Error::Unrecognised) => {
                return Err(match self.read::<Info>(self.get(&["api", "info"])).await {
                    Ok(info) => Error::TooNew { found: info.version },
                    Err(Error::NotFound) => Error::Unrecognised,
                    Err(error) => error,
                });
            }
            Err(error) => return Err(error),
        }
        Ok(())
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

    pub(crate) fn get(&self, path: &[&str]) -> RequestBuilder {
        self.request(Method::GET, path).timeout(DEADLINE)
    }

    pub(crate) fn get_beside(&self, session: &Session, path: &[&str]) -> RequestBuilder {
        self.get(path).query(&[("directory", &session.directory)])
    }

    pub(crate) fn post(&self, path: &[&str]) -> RequestBuilder {
        self.request(Method::POST, path).timeout(DEADLINE)
    }

    fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        let request = self.http.request(method, url);
        match &self.password {
            Some(password) => request.basic_auth(&self.user, Some(password)),
            None => request,
        }
    }

    pub(crate) async fn send(&self, request: RequestBuilder) -> Result<Response, Error> {
        let response = request.send().await.map_err(|error| {
            if error.is_connect() {
                Error::Unreachable { url: self.url.to_string(), cause: root_cause(&error) }
            } else {
                broken(error)
            }
        })?;
        match response.status() {
            status if status.is_success() => Ok(response),
            StatusCode::UNAUTHORIZED => Err(Error::Unauthorized),
            StatusCode::NOT_FOUND => Err(Error::NotFound),
            status => Err(Error::Status(status.as_u16())),
        }
    }

    pub(crate) async fn read<T: DeserializeOwned>(
        &self,
        request: RequestBuilder,
    ) -> Result<T, Error> {
        parse(self.send(request).await?).await
    }
}

async fn parse<T: DeserializeOwned>(mut response: Response) -> Result<T, Error> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(broken)? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_ANSWER_MEBIBYTES << 20 {
            return Err(Error::TooLarge { mebibytes: MAX_ANSWER_MEBIBYTES });
        }
    }
    serde_json::from_slice(&body).map_err(|_| Error::Unrecognised)
}

fn broken(error: reqwest::Error) -> Error {
    Error::Broken { cause: causes(&error.without_url()) }
}

fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
