//! The variables that one session's commands get.
//!
//! OpenCode 2 takes a whole environment for a session, and keeps it until it stops. Without one, the
//! service gives commands that of whichever shell started it, which may be another project's. So the
//! session gets what a private server would, and the variables of the binding's file over that. A
//! note in `session-env-files/` lets them be taken away again, or given again after a restart.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs, io,
    path::{Path, PathBuf},
};

use relay_base::{env_file, if_found};
use relay_private_server::{Environment, Needs, PrivateServer, shown_variables, variables_of};
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Api, Owner};
use crate::environment::takes_no_env_file;

const NOTES: &str = "session-env-files";

pub struct EnvFiles<'a> {
    /// `None` for a server that the settings name. It may be on another machine, where this user's
    /// environment would be the wrong one.
    pub(crate) server: Option<&'a PrivateServer>,
    pub(crate) needs: &'a Needs,
}

/// What a session was last given.
#[derive(Default, Deserialize, PartialEq, Serialize)]
struct Note {
    /// The start of the service that was given it. The private server has none.
    service: Option<String>,
    file: Option<PathBuf>,
}

impl Note {
    fn new(api: &Api, file: Option<&Path>) -> Self {
        let service = match &api.owner {
            Owner::Service { id, .. } => Some(id.clone()),
            Owner::Settings | Owner::Relay => None,
        };
        Self { service, file: file.map(Path::to_owned) }
    }
}

impl EnvFiles<'_> {
    /// The file that `session` was last given.
    pub fn last(&self, session: &str) -> io::Result<Option<PathBuf>> {
        Ok(self.noted(session)?.file)
    }

    /// Gives the commands of `session` the login environment, and the variables in `file` over it.
    ///
    /// `interface` is the process of an interface that was opened on the session. It gives the
    /// session its own variables at moments that Relay cannot see, so the session gets the same
    /// ones here, and it makes no difference who comes last.
    pub async fn set(
        &self,
        api: &Api,
        session: &str,
        file: Option<&Path>,
        interface: Option<u32>,
    ) -> io::Result<()> {
        let note = Note::new(api, file);
        // A file may have been edited, so it is read for every turn.
        if file.is_none() && self.noted(session)? == note {
            return Ok(());
        }
        let server = self.server.ok_or_else(takes_no_env_file)?;
        server.create_dir()?;
        fs::create_dir_all(server.dir().join(NOTES))?;
        let write = || relay_base::replace_file(&path(server, session), serde_json::to_vec(&note)?);
        // In this order, a crash never leaves a file's variables in place without a note of them.
        if file.is_some() {
            write()?;
            return self.put(api, session, file, None).await;
        }
        self.put(api, session, None, interface).await.and_then(|()| write())
    }

    /// What a command on the service with that process id can come across, besides a file's.
    pub(crate) async fn visible_on_service(&self, pid: u32) -> io::Result<Vec<(String, OsString)>> {
        let login = Environment::of(self.needs).await?.into_variables();
        Ok(login.into_iter().chain(variables_of(pid)).collect())
    }

    fn noted(&self, session: &str) -> io::Result<Note> {
        let Some(server) = self.server else { return Ok(Note::default()) };
        let noted = if_found(fs::read(path(server, session)))?;
        Ok(noted.map(|noted| serde_json::from_slice(&noted)).transpose()?.unwrap_or_default())
    }

    async fn put(
        &self,
        api: &Api,
        session: &str,
        file: Option<&Path>,
        interface: Option<u32>,
    ) -> io::Result<()> {
        let base = match interface.and_then(shown_variables) {
            Some(own) => own,
            None => Environment::of(self.needs).await?.into_variables().into_iter().collect(),
        };
        let text = |(name, value): (String, OsString)| Some((name, value.into_string().ok()?));
        let mut variables: BTreeMap<_, _> = base.into_iter().filter_map(text).collect();
        variables.extend(
            file.map(env_file::read).transpose().map_err(io::Error::other)?.unwrap_or_default(),
        );
        let request = api.request(Method::PUT, &["api", "session", session, "environment"]);
        let put = api.send(request.json(&json!({ "variables": variables }))).await;
        put.map(drop).map_err(io::Error::other)
    }
}

/// A client may choose a session's id, so it is not fit to be a file's name as it is.
fn path(server: &PrivateServer, session: &str) -> PathBuf {
    let name: String = url::form_urlencoded::byte_serialize(session.as_bytes()).collect();
    server.dir().join(NOTES).join(name)
}
