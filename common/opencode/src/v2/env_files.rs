//! Giving one session's commands the variables of a binding's environment file.
//!
//! OpenCode 2 takes a whole environment for a session, and keeps it until it stops. So the session
//! gets what a private server would, and the file's variables over that. Which file it was is noted
//! in `session-env-files/`, so that they can be taken away again, or given again after a restart.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
};

use relay_base::{env_file, if_found};
use relay_private_server::{Environment, Needs, PrivateServer};
use reqwest::Method;
use serde_json::json;

use super::Api;
use crate::server::takes_no_env_file;

const NOTES: &str = "session-env-files";

pub struct EnvFiles<'a> {
    /// `None` for a server that the settings name. It may be on another machine, where this user's
    /// environment would be the wrong one.
    pub(crate) server: Option<&'a PrivateServer>,
    pub(crate) needs: &'a Needs,
}

impl EnvFiles<'_> {
    /// Gives the commands of `session` the variables in `file`, or takes an earlier file's away.
    pub async fn set(&self, api: &Api, session: &str, file: Option<&Path>) -> io::Result<()> {
        let Some(server) = self.server else {
            return file.map_or(Ok(()), |_| Err(takes_no_env_file()));
        };
        let (notes, note) = (server.dir().join(NOTES), note(server, session));
        match file {
            None if !note.try_exists()? => Ok(()),
            None => self.put(api, session, None).await.and_then(|()| fs::remove_file(note)),
            Some(file) => {
                server.create_dir()?;
                fs::create_dir_all(notes)?;
                relay_base::replace_file(&note, serde_json::to_vec(file)?)?;
                self.put(api, session, Some(file)).await
            }
        }
    }

    /// Gives `session` its last file's variables again, if it had one.
    pub async fn restore(&self, api: &Api, session: &str) -> io::Result<()> {
        let Some(server) = self.server else { return Ok(()) };
        let Some(noted) = if_found(fs::read(note(server, session)))? else { return Ok(()) };
        self.put(api, session, Some(&serde_json::from_slice::<PathBuf>(&noted)?)).await
    }

    async fn put(&self, api: &Api, session: &str, file: Option<&Path>) -> io::Result<()> {
        let login = Environment::of(self.needs).await?.into_variables().into_iter();
        let mut variables: BTreeMap<_, _> =
            login.filter_map(|(name, value)| Some((name, value.into_string().ok()?))).collect();
        variables.extend(
            file.map(env_file::read).transpose().map_err(io::Error::other)?.unwrap_or_default(),
        );
        let request = api.request(Method::PUT, &["api", "session", session, "environment"]);
        let put = api.send(request.json(&json!({ "variables": variables }))).await;
        put.map(drop).map_err(io::Error::other)
    }
}

/// A client may choose a session's id, so it is not fit to be a file's name as it is.
fn note(server: &PrivateServer, session: &str) -> PathBuf {
    let name: String = url::form_urlencoded::byte_serialize(session.as_bytes()).collect();
    server.dir().join(NOTES).join(name)
}
