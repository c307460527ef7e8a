//! Sessions of OpenCode 2. Their targets, settings and descriptor are in [`crate::opencode`].
//!
//! A prompt is first stored in the session's inbox, and enters the history when the model is given
//! it. No row of the history names another, so [`turns`] goes by position alone. A prompt that is
//! left in the inbox runs whenever the person next types, so [`inbox`] wakes or withdraws ours.

mod dialogue;
#[cfg(feature = "fuzz")]
pub mod fuzz;
mod inbox;
mod items;
pub(crate) mod live;
mod observe;
mod own_session;
mod prepare;
mod read;
mod submit;
mod subscriptions;
#[cfg(test)]
mod tests;
mod turns;
mod verdict;

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    sync::Arc,
};

use relay_opencode::{
    Error, Server,
    v2::{Api, Session},
};
use relay_private_server::shown_variables;
use relay_proto::carrier::observe_request::Window;

pub use self::own_session::own_session;
use self::subscriptions::Subscriptions;
use crate::{
    RunningTurn,
    opencode::{
        interfaces::{self, Interface},
        naming::{KIND, short_digest},
        stalls::Stalls,
    },
};

/// This Relay, as one of those that may prompt a server.
pub struct Sender {
    /// Stored with each prompt. It tells ours from those of another Relay on the same server.
    name: String,
    home: PathBuf,
    stalls: Stalls,
    subscriptions: Subscriptions,
}

/// One session, on the server that was found for it.
pub struct Target<'a> {
    sender: &'a Sender,
    server: &'a Server,
    api: &'a Api,
    id: &'a str,
}

impl Sender {
    pub fn new(home: &Path, server: &Server) -> Self {
        let name = short_digest(format!("{}\n{}", home.display(), server.name()));
        Self {
            name,
            home: home.to_owned(),
            stalls: Stalls::default(),
            subscriptions: Subscriptions::default(),
        }
    }

    pub fn at<'a>(&'a self, server: &'a Server, api: &'a Api, id: &'a str) -> Target<'a> {
        Target { sender: self, server, api, id }
    }

    pub fn stop_following(&self, id: &str) {
        self.subscriptions.take(id);
    }

    pub async fn running_turns(
        &self,
        server: &Server,
        api: Api,
    ) -> Result<Vec<RunningTurn>, Error> {
        let (api, mut running) = (Arc::new(api), Vec::new());
        for session in api.running().await? {
            let mut last = self.at(server, &api, &session).read(&Window::LastTurns(1)).await?;
            let id = last.observation.turns.pop().map(|turn| turn.id).unwrap_or_default();
            let (api, target) = (api.clone(), format!("{KIND}:{session}"));
            let interrupt = Box::pin(async move { drop(api.interrupt(&session).await) });
            running.push(RunningTurn { target, id, interrupt });
        }
        Ok(running)
    }
}

pub async fn service_variables() -> Result<Vec<(String, OsString)>, String> {
    let settings = relay_service::Settings::load().map_err(|cause| cause.to_string())?;
    let server = Server::new(&settings).map_err(|cause| cause.to_string())?;
    let mut variables = server.service_variables().await.map_err(|cause| cause.to_string())?;
    // An interface gives its own to each session that it shows.
    let open = interfaces::all().await;
    variables.extend(open.iter().filter_map(|it| shown_variables(it.pid.as_u32())).flatten());
    Ok(variables)
}

/// Those of the `open` interfaces that could be showing `session`. The loop's sessions are nobody's
/// to type in.
fn showing<'a>(open: &'a [Interface], session: &Session) -> Vec<&'a Interface> {
    let may_show = |it: &&Interface| it.may_show(&session.id, &session.location.directory);
    open.iter().filter(|_| !session.is_loop_worker()).filter(may_show).collect()
}
