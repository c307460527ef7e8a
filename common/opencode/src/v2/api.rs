//! The calls of OpenCode 2.

use std::{collections::HashMap, ops::Deref, path::Path, process::Command, time::Duration};

use reqwest::{Method, RequestBuilder};
use serde::{Deserialize, de::DeserializeOwned, de::IgnoredAny};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{
    Delivery, Mark, Metadata, Row, Session, Waiting,
    session::{Location, Rule},
};
use crate::{Connection, Error, Events, wire::WORKER_TITLE};

/// The events after which a read can show something new. Steps are left out: no decision waits on
/// one, and a read competes with the turn for the server's one thread.
const EVENTS: &str = "session.inbox.delivered session.inbox.cancelled session.execution.succeeded \
    session.execution.failed session.execution.interrupted session.synthetic session.revert.staged \
    session.revert.cleared session.revert.committed session.archived session.unarchived \
    session.deleted permission.asked permission.replied form.created form.replied form.cancelled";

/// The events that make live text.
const TEXT_EVENTS: &str =
    "session.text.delta session.text.ended session.tool.input.started session.tool.called";

const STREAM_LIFE: Duration = Duration::from_secs(3600);
const TIME_TO_MIGRATE: Duration = Duration::from_secs(60);

/// A server of OpenCode 2.
pub struct Api {
    pub(crate) connection: Connection,
    pub(crate) owner: Owner,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Owner {
    /// The settings name it.
    Settings,
    /// It is the person's shared service. The `id` is new at each start.
    Service { pid: u32, id: String },
    /// It is Relay's private server.
    Relay,
}

/// Part of a session's history, oldest first.
pub struct Page {
    pub rows: Vec<Row>,
    /// Leads to older rows, if there may be any.
    pub older: Option<String>,
}

#[derive(Deserialize)]
struct Answer<T> {
    data: T,
    #[serde(default)]
    cursor: Cursor,
}

#[derive(Default, Deserialize)]
struct Cursor {
    next: Option<String>,
}

impl Deref for Api {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection
    }
}

impl Api {
    /// The process of the person's shared service, if that is what this is.
    pub fn service_pid(&self) -> Option<u32> {
        match self.owner {
            Owner::Service { pid, .. } => Some(pid),
            Owner::Settings | Owner::Relay => None,
        }
    }

    /// OpenCode's own terminal interface, showing `session`. Told of a server, it starts no service
    /// and replaces none, and it leaves the session's environment alone.
    pub fn interface(&self, program: &Path, session: &Session) -> Command {
        let mut command = Command::new(program);
        command.args(["--server", self.url().as_str().trim_end_matches('/')]);
        command.args(["--session", &session.id, &session.location.directory]);
        self.give_password(&mut command);
        command
    }

    pub async fn session(&self, id: &str) -> Result<Session, Error> {
        // Other routes share the path, such as `/api/session/active`.
        if !id.starts_with("ses") {
            return Err(Error::NotFound);
        }
        let deadline = Instant::now() + TIME_TO_MIGRATE;
        let read = || self.data(self.get(&["api", "session", id]));
        match read().await {
            Err(Error::NotFound) => {}
            found => return found,
        }
        while self.is_migrating().await? {
            if Instant::now() > deadline {
                return Err(Error::Status(503));
            }
            sleep(Duration::from_millis(100)).await;
        }
        read().await
    }

    /// Whether it is still copying the sessions of version 1, as it does on its first start.
    async fn is_migrating(&self) -> Result<bool, Error> {
        #[derive(Deserialize)]
        struct Progress {
            status: String,
        }
        match self.read::<Progress>(self.get(&["api", "experimental", "migration", "v1"])).await {
            Ok(progress) => Ok(["required", "running"].contains(&progress.status.as_str())),
            Err(Error::NotFound | Error::Unrecognised) => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Makes the session of the loop's worker, whose model puts its questions into its reply and
    /// not into a dialog.
    pub async fn create_worker(&self, directory: &str, advisor: &str) -> Result<Session, Error> {
        let body = json!({
            "title": format!("{WORKER_TITLE}{advisor}"),
            "location": { "directory": directory },
            "permissions": [Rule::no_questions()],
        });
        self.data(self.post(&["api", "session"]).json(&body)).await
    }

    /// The ids of the sessions that this process is running. It knows nothing of another's.
    pub async fn running(&self) -> Result<Vec<String>, Error> {
        let all: HashMap<String, IgnoredAny> =
            self.data(self.get(&["api", "session", "active"])).await?;
        Ok(all.into_keys().collect())
    }

    pub async fn is_running(&self, session: &str) -> Result<bool, Error> {
        Ok(self.running().await?.iter().any(|id| id == session))
    }

    /// Stops the session's turn and its commands for good, as Escape does.
    pub async fn interrupt(&self, session: &str) -> Result<(), Error> {
        self.send(self.post(&["api", "session", session, "interrupt"])).await.map(drop)
    }

    /// The newest `limit` rows, or the newest before an earlier page's `older`.
    pub async fn rows(
        &self,
        session: &str,
        limit: usize,
        before: Option<&str>,
    ) -> Result<Page, Error> {
        let request = self.get(&["api", "session", session, "message"]).query(&[("limit", limit)]);
        let answer: Answer<Vec<Row>> = self.read(request.query(&[("cursor", before)])).await?;
        let Answer { data: mut rows, cursor } = answer;
        rows.reverse();
        // The last page has a cursor too.
        Ok(Page { older: cursor.next.filter(|_| rows.len() >= limit), rows })
    }

    /// `None` also for a prompt that is still in the inbox.
    pub async fn row(&self, session: &str, id: &str) -> Result<Option<Row>, Error> {
        match self.data(self.get(&["api", "session", session, "message", id])).await {
            Err(Error::NotFound) => Ok(None),
            row => row.map(Some),
        }
    }

    pub async fn inbox(&self, session: &str) -> Result<Vec<Waiting>, Error> {
        self.data(self.get(&["api", "session", session, "inbox"])).await
    }

    /// Whether the session's model is known to take only text.
    pub async fn takes_no_images(&self, session: &Session) -> Result<bool, Error> {
        let get = |path| self.get_in(&session.location, path);
        let model: Option<Value> = match &session.model {
            None => self.data(get(&["api", "model", "default"])).await?,
            Some(own) => {
                let listed: Vec<Value> = self.data(get(&["api", "model"])).await?;
                listed
                    .into_iter()
                    .find(|it| it["providerID"] == own.provider_id && it["id"] == own.model_id)
            }
        };
        let inputs = model.as_ref().and_then(|model| model["capabilities"]["input"].as_array());
        Ok(inputs.is_some_and(|inputs| inputs.iter().all(|input| input != "image")))
    }

    /// Puts a prompt into the inbox, and returns what is stored under `id`, which may be an earlier
    /// text. A message starts a run; a steer only waits for one that is in progress. Each of
    /// `files` is a name and a URL that holds the file itself.
    #[tracing::instrument(name = "opencode.prompt", skip_all)]
    pub async fn prompt(
        &self,
        session: &str,
        id: &str,
        text: &str,
        files: &[(&str, String)],
        mark: &Mark,
    ) -> Result<Waiting, Error> {
        let is_message = mark.place.is_some();
        let body = json!({
            "id": id,
            "text": text,
            "files": Vec::from_iter(files.iter().map(|(name, uri)| json!({ "name": name, "uri": uri }))),
            "metadata": { "relay": mark },
            "delivery": if is_message { Delivery::Queue } else { Delivery::Steer },
            "resume": is_message,
        });
        self.data(self.post(&["api", "session", session, "prompt"]).json(&body)).await
    }

    /// Starts a run for a queued prompt that is still in the inbox, by making it a steer. Posting
    /// it again would do so too, but would also bring back one that had just been withdrawn.
    pub async fn wake(&self, session: &str, id: &str) -> Result<(), Error> {
        let request = self.request(Method::PATCH, &["api", "session", session, "inbox", id]);
        match self.send(request.json(&json!({ "delivery": Delivery::Steer }))).await {
            Ok(_) | Err(Error::Status(409)) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Takes a prompt out of the inbox. It also succeeds for one that the model has been given.
    pub async fn withdraw(&self, session: &str, id: &str) -> Result<(), Error> {
        self.send(self.request(Method::DELETE, &["api", "session", session, "inbox", id]))
            .await
            .map(drop)
    }

    /// Returns once nothing that happens to `session` can be missed.
    pub async fn events(&self, session: &str) -> Result<Events, Error> {
        self.events_of(session, EVENTS).await
    }

    /// Likewise for what its model writes.
    pub async fn text_events(&self, session: &str) -> Result<Events, Error> {
        self.events_of(session, TEXT_EVENTS).await
    }

    async fn events_of(&self, session: &str, kinds: &str) -> Result<Events, Error> {
        let types: Vec<_> = kinds.split_whitespace().map(|kind| ("types", kind)).collect();
        let response =
            self.send(self.get(&["api", "event"]).query(&types).timeout(STREAM_LIFE)).await?;
        // A subagent asks under its own session's id.
        let matters = |head: &str, session: &str| {
            [session, r#""type":"permission."#, r#""type":"form."#]
                .iter()
                .any(|it| head.contains(it))
        };
        Ok(Events::of(response, session, matters).await)
    }

    /// The session that runs a command as one of these processes.
    pub async fn session_of_command(&self, processes: &[u32]) -> Result<Option<String>, Error> {
        #[derive(Deserialize)]
        struct Shell {
            pid: Option<u32>,
            metadata: Metadata,
        }
        // Commands are listed by folder, and the command may have left its own.
        let folders: Vec<Location> = self.read(self.get(&["api", "debug", "location"])).await?;
        for folder in folders {
            let shells: Vec<Shell> = self.data(self.get_in(&folder, &["api", "shell"])).await?;
            let is_ours = |shell: &Shell| shell.pid.is_some_and(|pid| processes.contains(&pid));
            if let Some(shell) = shells.into_iter().find(is_ours) {
                return Ok(shell.metadata.job);
            }
        }
        Ok(None)
    }

    pub(super) fn get_in(&self, folder: &Location, path: &[&str]) -> RequestBuilder {
        self.get(path).query(&[("location[directory]", &folder.directory)])
    }

    pub(super) async fn data<T: DeserializeOwned>(
        &self,
        request: RequestBuilder,
    ) -> Result<T, Error> {
        Ok(self.read::<Answer<T>>(request).await?.data)
    }
}
